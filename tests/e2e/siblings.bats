#!/usr/bin/env bats
# Several checkouts in one run, and worktrees that an earlier run made.

load helpers
load session
load lend

setup() {
	common_setup
	new_repo ~/lib
}

@test "a sibling checkout has checkpoints, a report of its losses, and undo" {
	echo mine >~/lib/notes
	run -0 projbox --write ../lib sh -c 'cd ../lib; rm notes; echo changed >README'
	assert_has "in ~/lib, work was lost in this run"
	assert_has "to see them, run there: projbox changes"
	cd ~/lib
	projbox undo --yes
	assert_equal "$(cat notes README)" $'mine\nhello'
}

@test "a sibling keeps its own limits on files and the user's, and its files that run code are reported" {
	echo SECRET | tee ~/lib/.env ~/lib/key.pem >/dev/null
	printf '%s\n' '[files]' 'hide = .env' 'readonly = README' >~/lib/.agentbox.ini
	user_policy '[files]' 'hide = **/*.pem'
	run -125 box --strict --write ../lib sh -c 'cd ../lib; for n in 1 2 3; do cat .env key.pem; echo x >README; echo >.agentbox.ini; rm -f .agentbox.ini; done; echo x >.envrc'
	assert_lacks SECRET
	assert_has "lib/.envrc was created"
	assert_equal "$(cat ~/lib/README)" hello
	grep -q hide ~/lib/.agentbox.ini
	echo 'worktree = private' >>~/lib/.agentbox.ini
	run -1 box --write ../lib touch ../lib/new
}

@test "a writable directory that only holds checkouts gets a warning" {
	new_repo ~/ws/one
	run -0 box --write ~/ws true
	assert_has "holds checkouts, such as one"
	run -0 box --write ~/ws --write ~/ws/one true
	assert_equal "$output" ""
	run ! box --write ~/ws --write ~/ws/one touch ~/ws/one/.git/hooks/pre-commit
}

@test "undo in a sibling pauses the run that writes it" {
	open_session --write ../lib
	inside 'echo changed >../lib/README'
	cd ~/lib
	run -125 projbox forget --yes
	assert_has "is running"
	run -0 projbox undo --yes
	assert_has "is paused meanwhile"
	assert_equal "$(inside 'cat ../lib/README')" hello
}

@test "another worktree of the same repository has a save of its own" {
	git worktree add -q ../second
	box --write ../second sh -c 'echo one >README; echo two >../second/README'
	(cd ../second && projbox undo --yes)
	assert_equal "$(cat README ../second/README)" $'one\nhello'
}

@test "a sibling's remote is lent once approved, within the limits on pushes" {
	needs_test_network
	cd ~/lib
	make_server_repos
	start_https
	git remote add origin "https://me:$PASSWORD@${HTTPS#https://}/repo.git"
	git fetch -q && commit
	cd "$REPO"
	git remote add origin https://allowed.test/app.git
	projbox allow --write ../lib
	run -1 box sh -c 'cd ../lib; projbox why --push new'
	assert_has "projbox trust"
	run ! box git -C ../lib push origin HEAD:refs/heads/new
	run -0 projbox trust --yes
	assert_has "remote origin of ~/lib"
	box sh -c 'cd ../lib; projbox why --push new && git push -q origin HEAD:refs/heads/new'
	assert_equal "$(served_ref new)" "$(git -C ~/lib rev-parse HEAD)"
	run -1 box git -C ../lib push origin HEAD:main
	projbox allow --remove --write ../lib
	run -1 projbox why "${HTTPS#https://}"
}

@test "a worktree that an earlier run made can be removed, and stays guarded, and the user's own stays locked" {
	linux_only "the locks are mounts"
	git worktree add -q .claude/worktrees/users
	box sh -c 'git worktree add -q .claude/worktrees/x && git worktree add -q .claude/worktrees/y'
	box git worktree remove .claude/worktrees/x
	[ ! -e .claude/worktrees/x ]
	[ ! -e .git/worktrees/x ]
	run ! box rm .claude/worktrees/users/.git
	git config extensions.worktreeConfig true
	run box git config -f .git/worktrees/y/config.worktree core.fsmonitor "touch $HOME/ran; false"
	git -C .claude/worktrees/y status
	[ ! -e ~/ran ]
}
