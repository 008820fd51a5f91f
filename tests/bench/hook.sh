#!/bin/sh
# What the hook adds to a person's commit, and to a fetch of 300 new refs. The last column is for
# hooks that do nothing, which is what git itself costs.
#
#   sh tests/isolate.sh user sh tests/bench/hook.sh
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
for name in plain hooked empty; do
	git init -q $name
	git -C $name remote add origin ../origin
done
(cd hooked && projbox hook install 2>/dev/null)
(cd empty && projbox hook install 2>/dev/null && git config hook.projbox.command ':;:')
for name in pre-commit reference-transaction; do
	echo '#!/bin/sh' >empty/.git/hooks/$name
done

# compare LABEL RUNS BEFORE-EACH ARGUMENT...: medians, with the repositories taking turns.
compare() {
	python3 - "$@" <<'END'
import resource, statistics, subprocess, sys, time

def clocks():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), usage.ru_utime + usage.ru_stime

label, runs, before, *command = sys.argv[1:]
samples = {"plain": [], "hooked": [], "empty": []}
for _ in range(int(runs)):
    for name, taken in samples.items():
        subprocess.run(before, shell=True, cwd=name, check=True)
        start = clocks()
        subprocess.run(command, cwd=name, check=True)
        taken.append([(now - then) * 1000 for now, then in zip(clocks(), start)])
(plain, plain_cpu), (hooked, hooked_cpu), (_, empty_cpu) = (
    map(statistics.median, zip(*s)) for s in samples.values()
)
figures = plain, hooked - plain, hooked_cpu - plain_cpu, empty_cpu - plain_cpu
print("|", label, *(f"| {figure:,.0f} ms" for figure in figures), "|")
END
}

echo '| git | Command | Without the hook | Added elapsed time | Added CPU time | Of that, for empty hooks |'
echo '|---|---|---|---|---|---|'
for dir in "$(dirname "$(command -v git)")" "$DEPS/conda/bin"; do
	[ -x "$dir/git" ] || continue
	PATH=$dir:$PATH
	version=$(git version | cut -d' ' -f3)
	compare "$version | A person's commit" 41 : git commit -q --allow-empty -m change
	compare "$version | A fetch of 300 new refs" 5 'rm -rf .git/refs/remotes .git/logs/refs/remotes' git fetch -q
	compare "$version | The same, with \`--atomic\`" 5 'rm -rf .git/refs/remotes .git/logs/refs/remotes' git fetch -q --atomic
done
