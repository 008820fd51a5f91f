# What a push may drop, against any server. `origin` has `main`, and the user can push there.
# shellcheck disable=SC2154 # bats sets $status and $output

remote_tip() { git ls-remote origin "refs/heads/$1" | cut -f1; }
change() { echo "$1" >"$1" && git add "$1" && git commit -qm "$1"; }

# colleague_pushes BRANCH [NAME=VALUE]...: adds a commit from another clone. Sets $THEIRS.
colleague_pushes() {
	local clone=$SCRATCH/colleague
	[ -d "$clone" ] || git clone -q "$(git remote get-url origin)" "$clone"
	git -C "$clone" fetch -q
	git -C "$clone" checkout -q --detach "origin/$1"
	env GIT_COMMITTER_EMAIL=colleague@example.com "${@:2}" git -C "$clone" commit -q --allow-empty -m "theirs $RANDOM"
	git -C "$clone" push -q origin "HEAD:refs/heads/$1"
	THEIRS=$(git -C "$clone" rev-parse HEAD)
}

# keeps_theirs BRANCH COMMAND: a sandbox that runs the command is refused, and told the cure.
keeps_theirs() {
	local before
	before=$(remote_tip "$1")
	run ! box sh -c "$2"
	assert_has "refused by 'others' commits stay' (built-in); it would drop ${THEIRS:0:12}"
	assert_has "projbox allow --force $1"
	assert_equal "$(remote_tip "$1")" "$before"
}

# Follows the advice of that refusal, for the branch `shared`.
builds_on_theirs() {
	box sh -ec "$(grep -o -m1 'git fetch [^;]*' <<<"$output"); git rebase -q FETCH_HEAD; git push -q origin shared"
	git merge-base --is-ancestor "$THEIRS" HEAD
}

check_own_rewrites() {
	git switch -qc users
	change one
	change two
	git push -q origin users
	colleague_pushes main
	box sh -c 'git fetch -q && git rebase -q origin/main && git push -qf origin users'
	assert_equal "$(remote_tip users)" "$(git rev-parse HEAD)"

	# The agent's commits count under any name, and with no reflog.
	box sh -ec 'export GIT_COMMITTER_EMAIL=agent@example.com
		git switch -qc agents
		git commit -q --allow-empty -m first && git push -q origin agents
		git rev-parse HEAD >.git/first
		git reflog expire --expire=all --all
		git commit -q --allow-empty --amend -m second && git push -qf origin agents'
	assert_equal "$(remote_tip agents)" "$(git rev-parse HEAD)"
	log_lines | grep -F "\"old\":\"$(cat .git/first)\",\"new\":\"$(git rev-parse HEAD)\""
}

check_others_commits() {
	git switch -qc shared
	change base
	git push -q origin shared
	colleague_pushes shared
	keeps_theirs shared 'git commit -q --allow-empty -m mine && git push -f origin shared'
	assert_has "cannot be read here"
	keeps_theirs shared 'git fetch -q && git push --force-with-lease origin shared'
	assert_has "was not made in this clone"
	builds_on_theirs
	keeps_theirs shared 'git push origin +HEAD~2:shared'
	projbox allow --push :shared
	keeps_theirs shared 'git push origin :shared'

	projbox allow --force shared
	box git push origin +HEAD~2:shared
	assert_equal "$(remote_tip shared)" "$(git rev-parse HEAD~2)"
}

# The remote's default branch is `develop` by now.
check_default_branch() {
	git switch -qC develop
	change feature
	run ! box sh -c 'git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main && git push origin develop'
	assert_has "it is the remote's default branch; to allow it, run outside the sandbox: projbox allow --push develop"
	run -1 projbox why --push develop
	assert_has "default branch"
	projbox allow --push develop
	box git push origin develop
	assert_equal "$(remote_tip develop)" "$(git rev-parse HEAD)"
}
