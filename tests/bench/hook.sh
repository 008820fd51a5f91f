#!/bin/sh
# What the hook adds to a person's commit, and to a fetch of 300 new refs.
#
#   tests/isolate.sh user sh tests/bench/hook.sh
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git config --global user.name Bench
git config --global user.email bench@example.com
git config --global init.defaultBranch main
git config --global maintenance.auto false

git init -q origin
git -C origin commit -q --allow-empty -m first
seq 300 | sed 's,.*,create refs/heads/b& main,' | git -C origin update-ref --stdin
for name in plain hooked; do
	git init -q $name
	git -C $name remote add origin ../origin
done
(cd hooked && projbox hook install 2>/dev/null)

# compare LABEL RUNS BEFORE-EACH ARGUMENT...: medians, with the two repositories taking turns.
compare() {
	python3 - "$@" <<'END'
import statistics, subprocess, sys, time

label, runs, before, *command = sys.argv[1:]
times = {"plain": [], "hooked": []}
for _ in range(int(runs)):
    for name, taken in times.items():
        subprocess.run(before, shell=True, cwd=name, check=True)
        start = time.perf_counter()
        subprocess.run(command, cwd=name, check=True)
        taken.append((time.perf_counter() - start) * 1000)
plain, hooked = map(statistics.median, times.values())
print(f"{label:32} {plain:8.1f} ms without {hooked:8.1f} ms with {hooked - plain:+8.1f} ms")
END
}

for dir in "$(dirname "$(command -v git)")" "$DEPS/conda/bin"; do
	[ -x "$dir/git" ] || continue
	PATH=$dir:$PATH
	version=$(git version | cut -d' ' -f3)
	compare "git $version, commit" 41 : git commit -q --allow-empty -m change
	compare "git $version, 300-ref fetch" 5 'rm -rf .git/refs/remotes .git/logs/refs/remotes' git fetch -q
done
