# For the suites on copy-on-write directories.

# put FILE LINE...
put() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' "${@:2}" >"$1"
}

# A checksum of the names, modes and contents in the home, but for the checkout and projbox's own.
home_checksum() {
	mkdir -p ~/.cache ~/.local/state
	tar -C ~ --sort=name --mtime=@0 --exclude=./repo --exclude=./.cache/projbox \
		--exclude=./.local/state/projbox -cf - . | cksum
}

# untouched COMMAND...: it succeeds, and the real home is the same afterwards.
untouched() {
	local before
	before=$(home_checksum)
	run -0 "$@"
	assert_equal "$(home_checksum)" "$before"
}

# File times are coarse, and what changed in the tick of a launch counts as changed after it.
settle() { sleep 0.02; }

without_overlays() { "$BUILD/tests/tools/linux/no_overlays" "$@"; }
