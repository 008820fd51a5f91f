#!/usr/bin/env bats
# The real git config stays out of the agent's reach, whatever is done to it outside.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

setup() {
	common_setup
	linux_only "Seatbelt denies the names themselves; profile.bats covers that"
}

add_submodule() {
	new_repo ~/library
	git -c protocol.file.allow=always submodule -q add ~/library sub
	git commit -qm submodule
	git config extensions.worktreeConfig true
}

# race SAVES [OPTION]...: each keeps a core busy, so root, whose pass runs at the same time, makes fewer.
race() {
	local saves=$1
	[ "$(id -u)" -ne 0 ] || saves=$((saves / 5))
	needs "$DEPS/conda/bin/git"
	add_submodule
	python3 "$TOP/tests/tools/config_race.py" "$saves" /usr/bin/git "$DEPS/conda/bin/git" "${@:2}"
}

config_files() { find .git -name 'config*' -printf '%p %y %i %m %T@\n' | sort; }

@test "no loop inside gets a key into the saves outside, and none is lost" {
	race 2000
}

@test "the same with every core loaded" {
	race 400 --load
}

@test "the same while runs start, end and are killed" {
	race 600 --churn
}

@test "the same beside a writer that replaces the links, once each file has been checked" {
	race 600 --churn --sed
}

@test "the repository is as it was when the last of several runs ends" {
	add_submodule
	git worktree add -q ../elsewhere
	chmod 640 .git/config
	before=$(config_files)
	open_session
	(cd ../elsewhere && box true)
	box true
	[ -L .git/config ]
	[ -L .git/modules/sub/config ]
	assert_equal "$(inside 'ls -A .git/config.projbox; git config core.bare')" false
	close_session
	assert_lacks config
	assert_equal "$(config_files)" "$before"
}

@test "the guard puts the files back after kill -9, and so does a launch that fails" {
	before=$(config_files)
	background run projbox sh -c 'touch started; sleep 100'
	wait_for test -e started
	kill -9 "$PID"
	await_guards
	[ ! -e .git/config.projbox ]
	assert_equal "$(config_files)" "$before"
	run -127 box no-such-program
	assert_equal "$(config_files)" "$before"
}

@test "any key can be set outside, and neither ends the run nor is undone" {
	add_submodule
	open_session
	git config --worktree core.fsmonitor true
	git config core.sshCommand 'ssh -v'
	git -C sub config alias.up '!git pull'
	git worktree add -q ../elsewhere
	wait_for inside 'git config core.fsmonitor && git -C sub config alias.up'
	close_session
	assert_status 0
	assert_lacks "moved aside"
	assert_equal "$(git config core.fsmonitor) $(git config core.sshCommand) $(git -C sub config alias.up)" \
		'true ssh -v !git pull'
}

@test "a copy of the checkout that is made mid-run is a repository of its own" {
	open_session
	cp -a . ~/copy
	cp -a ~/copy nested
	git -C ~/copy config user.name Copy
	close_session
	assert_lacks "moved aside"
	assert_equal "$(git config user.name) $(git -C nested config core.bare)" "Test false"
	cd ~/copy
	box true
	assert_equal "$(echo .git/config*) $(git config user.name)" ".git/config Copy"
}

@test "a file that an editor saves over the link goes behind it, and the backup has the old text" {
	git config user.name Before
	open_session
	sed -i.bak s/Before/After/ .git/config
	wait_for test -L .git/config
	mv .git/config .git/config~
	{ sleep 0.4 && cat .git/config~ && printf '[slow]\nkey = true\n'; } >.git/config
	wait_for test -L .git/config
	wait_for inside 'git config slow.key'
	close_session
	assert_lacks "moved aside"
	assert_equal "$(git config user.name) $(git config slow.key) $(git config -f .git/config.bak user.name)" \
		"After true Before"
}

@test "a replaced file with a new command loses that key alone, and can remove nothing" {
	git config user.name Mine
	open_session
	printf '[core]\nfsmonitor = touch ran\n[pull]\nrebase = true\n' >new
	mv new .git/config
	wait_for test -L .git/config
	assert_equal "$(git config user.name) $(git config pull.rebase)" "Mine true"
	refute git config core.fsmonitor
	close_session
	assert_status 0
	eval "$(sed -n 's/.*fsmonitor.*have read it: //p' <<<"$output")"
	assert_equal "$(git config core.fsmonitor)" "touch ran"
}

@test "what an agent left under the directory's name is never linked in" {
	box sh -ec 'git init -q --separate-git-dir fresh other; mkdir .git/modules; mv fresh .git/modules/s; rm other/.git
		git config -f .git/modules/s/config extensions.worktreeConfig true; mkdir .git/modules/s/config.projbox
		git config -f .git/modules/s/config.projbox/config.worktree core.fsmonitor planted'
	run box true
	assert_has "had files that git does not read"
	refute git --git-dir .git/modules/s config core.fsmonitor
}

@test "a lock that is held, or a user's own link, stops neither a launch nor an exit" {
	touch .git/config.lock
	box true
	assert_equal "$(echo .git/config*)" ".git/config .git/config.lock"
	rm .git/config.lock
	mv .git/config ~/shared-config
	ln -s ~/shared-config .git/config
	run box git config user.name Agent
	assert_equal "$(readlink .git/config) $(git config user.name)" "$HOME/shared-config Test"
}

@test "a submodule that is removed and added again mid-run is checked as a new repository" {
	add_submodule
	open_session
	git submodule -q deinit sub
	rm -rf .git/modules/sub
	git -c protocol.file.allow=always submodule -q update --init
	git -C sub config core.fsmonitor planted
	wait_for sh -c '! git -C sub config core.fsmonitor'
	close_session
	assert_status 0
	git -C sub status
}

@test "a file system without symbolic links is refused, with the reason" {
	needs strace
	run strace -f -qq -o /dev/null -e trace=symlinkat -e inject=symlinkat:error=EPERM projbox touch ran
	assert_status 125
	assert_has "symbolic links and hard links"
	assert_equal "$(echo .git/config* ran*)" ".git/config ran*"
}

@test "why gives one answer for the config, with or without a live run" {
	run projbox why --write .git/config
	before=$output
	assert_has "locked git config"
	open_session
	run projbox why --write .git/config
	assert_equal "$output" "$before"
}

@test "an included file that is replaced mid-run is reported" {
	git config include.path ../.gitconfig
	git config -f .gitconfig pull.rebase true
	run box true
	assert_lacks .gitconfig
	open_session
	git config -f .gitconfig core.pager planted
	close_session
	assert_has ".gitconfig was changed, and can run code"
}

@test "git init outside leaves the config's mode and core.filemode as it would with no run" {
	chmod 640 .git/config
	open_session
	git init -q
	wait_for sh -c '[ "$(stat -Lc %a .git/config) $(git config core.filemode)" = "640 true" ]'
	git init -q
	close_session
	assert_equal "$(stat -c %a .git/config) $(git config core.filemode)" "640 true"
}

@test "an editor that has a swap file can save after the run has ended" {
	open_session
	file=$(GIT_EDITOR="echo" git config --edit)
	touch "${file%/*}/.config.swp"
	close_session
	printf '[user]\nname = Edited\n' >>"$file"
	rm "${file%/*}/.config.swp"
	box true
	assert_equal "$(echo .git/config*) $(git config user.name)" ".git/config Edited"
}

@test "a launch that fails before it has heard from the writer leaves no links" {
	before=$(config_files)
	box true
	logs=$(echo ~/.local/state/projbox/repos/*/logs)
	rm -r "$logs" && touch "$logs"
	# These keep the writer busy.
	mkdir many && (cd many && seq 20000 | xargs touch)
	run -125 box true
	assert_equal "$(config_files)" "$before"
}

@test "the links stay while an agent outlives every process that guards its run" {
	open_session
	writer=$(pgrep -x -P "$(pgrep -x -P "$SESSION" projbox-spawn)" projbox-write)
	watcher=$(wait_for pgrep -x -P "$writer" gitguard)
	keeper=$(pgrep -x -P "$SESSION" gitguard)
	kill -STOP "$SESSION" "$writer" "$watcher" "$keeper"
	kill -9 "$writer" "$watcher" "$keeper"
	await_guards
	box true
	[ -L .git/config ]
	kill -9 "$SESSION"
	wait_for sh -c 'projbox --quiet true && [ ! -L .git/config ]'
}

@test "a save that takes the outer lock and ends after the agent is checked, or fails" {
	open_session
	cp .git/config .git/config.lock
	inside 'git config -f .git/config.lock core.fsmonitor planted'
	exec 8<>"$MAIL/commands"
	echo end >&8
	sleep 0.2
	mv .git/config.lock .git/config || true
	await_session
	assert_has "moved aside"
	refute git config core.fsmonitor
}

@test "a lock that the agent leaves does not stop the user's git config" {
	run box touch .git/config.lock
	assert_has "moved aside .git/config.lock"
	git config user.name After
}
