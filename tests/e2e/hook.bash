# Shared by the hook's suites.

# agent COMMAND...: runs it as Claude Code's shell would, outside a sandbox.
agent() { CLAUDECODE=1 "$@"; }

commit() { git commit -q --allow-empty -m change "$@"; }

# script PATH LINE...: writes an executable file.
script() {
	local path=$1
	shift
	mkdir -p "$(dirname "$path")"
	printf '%s\n' "$@" >"$path"
	chmod +x "$path"
}

add_origin() {
	git init -q --bare "$SCRATCH/origin.git"
	git remote add origin "$SCRATCH/origin.git"
}

# refused COMMAND...: it fails with the hook's message, once, and no branch moves.
refused() {
	local before
	before=$(git for-each-ref refs/heads)
	run ! "$@"
	# shellcheck disable=SC2154 # bats sets $output
	assert_equal "$(grep -c 'at work outside a sandbox' <<<"$output")" 1
	assert_equal "$(git for-each-ref refs/heads)" "$before"
}

# Prints the name, kind, mode and content of everything below some paths.
snapshot() {
	python3 - "$@" <<'END'
import hashlib, os, pathlib, sys
for top in map(pathlib.Path, sys.argv[1:]):
    for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        print(path, oct(path.lstat().st_mode), hashlib.sha256(repr(content).encode()).hexdigest())
END
}
