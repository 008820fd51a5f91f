# For the suites of undo.

# Gives the checkout each kind of work that can be lost.
busy_checkout() {
	echo .env >.git/info/exclude
	git checkout -qb topic
	GIT_AUTHOR_DATE='2001-01-01 00:00 +0000' git commit -q --allow-empty -m unpushed
	git checkout -q main
	echo parked >>README
	git stash push -qm parked
	echo staged >staged
	git add staged
	echo edited >>README
	echo notes >notes
	echo TOKEN=1 >.env
}

everything() {
	git status --porcelain --ignored
	git for-each-ref
	git stash list
	git reflog --all
	find . -name .git -prune -o -type f -exec cksum {} + | sort
}

model() { python3 "$TOP/tests/tools/undo_model.py" "$@"; }

store() { echo "$HOME"/.local/state/projbox/repos/repo-*/undo; }
first_run() { projbox changes --list --json | jq -r '.[-1].run'; }
# saves_show FILTER: jq finds it true of the list of saves.
saves_show() { projbox changes --list --json | jq -e "$1" >/dev/null; }
store_kib() { du -sk "$(store)" | cut -f1; }
