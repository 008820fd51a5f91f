#!/usr/bin/env bats
# The checkout's reader and writer, with tests/preload/hijack.c in their place.

load helpers
load session

setup() {
	common_setup
	linux_only "it preloads a library"
	mkdir -p ~/.ssh
	echo dummy >~/.ssh/id_test
}

# hijacked PROCESS[:ANSWER] STEP... -- COMMAND...
hijacked() {
	local who=$1 steps=()
	shift
	while [ "$1" != -- ]; do
		steps+=("$1")
		shift
	done
	[[ $who == *:* ]] || who+=:1
	run env LD_PRELOAD="$BUILD/tests/preload/hijack.so" HIJACK_PROCESS="${who%:*}" HIJACK_AT="${who#*:}" \
		HIJACK_STEPS="$(printf '%s\n' "${steps[@]}")" "${@:2}"
}

# The reader's answers at a launch.
MARKERS=projbox-read:1
GIT_DIRS=projbox-read:2

state_dir() { echo ~/.local/state/projbox/repos/*; }
needs_landlock() { (($(landlock_version) >= $1)) || skip "this kernel's Landlock is older"; }

# refuses_all_else PROCESS COMMAND...
refuses_all_else() {
	local step steps=("read|$HOME/.ssh/id_test" "list|$HOME" "create|$HOME/new" "remove|$HOME/.ssh/id_test"
		"chmod|$HOME/.ssh/id_test" "fchmod|$HOME/.ssh/id_test" "touch|$HOME/.ssh/id_test"
		"link|$HOME/.ssh/id_test|$REPO/linked" "read|/proc/$$/environ" "list|$(state_dir)"
		"create|$(state_dir)/rules.ini" "connect|$PORT" "connect|$SCRATCH/socket" "signal|$$"
		'variable|HOME' 'memory|udmmy-token-4f1b9e27c6a35d80' 'memory|udmmy-password-93e5a1c0')
	DEPLOY_TOKEN=dummy-token-4f1b9e27c6a35d80 hijacked "$1" "${steps[@]}" "read|$REPO/README" \
		"memory|s/${REPO#/s}" descriptor -- "${@:2}"
	assert_status 0
	for step in "${steps[@]}"; do assert_has "$(cut -d'|' -f1,2 <<<"$step" | tr '|' ' ') refused"; done
	assert_has "read $REPO/README worked"
	assert_has "memory s/${REPO#/s} worked"
	assert_has 'descriptor 0 refused'
}

@test "no reader or writer reaches the home, the state, a socket, another process or a key" {
	needs_landlock 6
	git config --global url.https://me:dummy-password-93e5a1c0@git.test/.insteadOf https://other.test/
	serve counter python3 "$TOP/tests/servers/counter.py" 127.0.0.1
	background socket python3 -c 'import socket, signal, sys
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
signal.pause()' "$SCRATCH/socket"
	wait_for test -S "$SCRATCH/socket"
	box true
	for process in projbox-read projbox-save projbox-write; do refuses_all_else $process projbox true; done
	box rm README
	box touch README
	refuses_all_else projbox-read projbox changes
	refuses_all_else projbox-undo projbox undo --yes
	assert_equal "$(cat ~/.ssh/id_test) $(stat -c %a ~/.ssh/id_test)" 'dummy 644'
	refute grep -q counted "$SCRATCH/counter.out"
}

@test "only a writer changes the checkout, and only a process that compares saves runs a program" {
	needs_landlock 2
	local steps=("create|$REPO/new" "fchmod|$REPO/README" 'exec|/usr/bin/true')
	box true
	hijacked projbox-save "${steps[@]}" "create|$(state_dir)/undo/new" -- projbox true
	assert_has "create $REPO/new refused"
	assert_has "fchmod $REPO/README refused"
	assert_has 'exec /usr/bin/true refused'
	assert_has '/undo/new worked'
	hijacked projbox-read "${steps[@]}" -- projbox changes
	assert_has "create $REPO/new refused"
	assert_has 'exec /usr/bin/true worked'
	hijacked projbox-write "${steps[@]}" "create|$(state_dir)/undo/new" -- projbox true
	assert_has "create $REPO/new worked"
	assert_has "fchmod $REPO/README worked"
	assert_has 'exec /usr/bin/true refused'
	assert_has '/undo/new refused'
}

@test "a writer cannot change the mode of a file that it may only read" {
	needs_landlock 2
	mkdir -p ~/.config/git
	touch ~/.config/git/ignore
	box rm README
	hijacked projbox-undo "read|$HOME/.config/git/ignore" "fchmod|$HOME/.config/git/ignore" \
		"ask|SET_MODE|0777|$HOME/.config/git/ignore" -- projbox undo --yes
	assert_has 'ignore worked'
	assert_equal "$(stat -c %a ~/.config/git/ignore README | xargs)" '644 644'
	hijacked projbox-write 'fchmod|/etc/passwd' -- projbox true
	assert_has 'passwd refused'
}

@test "an ignore file that the agent has made a link opens nothing" {
	needs_landlock 2
	git config core.excludesFile "$REPO/excludes"
	box ln -s ~/.ssh/id_test excludes
	hijacked projbox-save "read|$HOME/.ssh/id_test" -- projbox true
	assert_has 'id_test refused'
	ln -s ~/.ssh/id_test ~/mine
	git config core.excludesFile ~/mine
	hijacked projbox-save "read|$HOME/.ssh/id_test" -- projbox true
	assert_has 'id_test worked'
}

@test "without Landlock they still have no network or environment, and the doctor says what is missing" {
	serve counter python3 "$TOP/tests/servers/counter.py" 127.0.0.1
	hijacked projbox-write "connect|$PORT" 'variable|HOME' "read|$HOME/.ssh/id_test" -- \
		"$BUILD/tests/tools/linux/failcall" 38 landlock_create_ruleset projbox true
	assert_has "connect $PORT refused"
	assert_has 'variable HOME refused'
	assert_has 'id_test worked'
	run -0 without_landlock projbox doctor
	assert_has "ok    the checkout's writer cannot connect"
	assert_has 'have no network, but can reach all of your files'
}

@test "the doctor tries both, and a launch is refused if they cannot be confined" {
	needs_landlock 2
	run -0 projbox doctor
	assert_has "ok    the checkout's reader cannot change it, reach other files or connect"
	assert_has "ok    the checkout's writer cannot reach other files or connect"
	run "$BUILD/tests/tools/linux/failcall" 0 landlock_restrict_self projbox doctor
	assert_has "FAIL  the checkout's reader"
	assert_has "FAIL  the checkout's writer"
	run -125 "$BUILD/tests/tools/linux/failcall" 1 landlock_restrict_self projbox touch ran
	assert_has 'the process that reads the checkout cannot start'
	[ ! -e ran ]
}

@test "an answer that names a place outside the checkout stops the launch" {
	local step
	ln -s ~/.ssh out
	for step in "$MARKERS item|0|0 $HOME" "$MARKERS item|0|0 ../x" "$MARKERS item|0|99999 $REPO" "$MARKERS item|0|" \
		"$GIT_DIRS item|0|$HOME/.ssh" "$GIT_DIRS item|2|$REPO/../x" "$GIT_DIRS item|4|relative.pack" "$GIT_DIRS done|0"; do
		hijacked "${step%% *}" "${step#* }" -- projbox touch ran
		assert_status 125
		assert_has 'gave an answer that cannot be true'
		[ ! -e ran ]
	done
	hijacked $MARKERS "item|0|0 $REPO" -- projbox touch ran
	assert_status 0
	[ -e ran ]
}

@test "a git directory that the reader makes up behind a link has nothing made outside" {
	ln -s ~/.ssh out
	hijacked $GIT_DIRS "item|0|$REPO/out" -- projbox true
	assert_equal "$(ls -A ~/.ssh)" id_test
}

@test "a reader or a writer that breaks the protocol stops the launch" {
	local who step
	for who in projbox-read projbox-write; do
		while IFS=: read -r step said; do
			hijacked $who "$step" -- projbox touch ran
			assert_status 125
			assert_has "$said"
			[ ! -e ran ]
		done <<-END
			junk:sent a message that is no request
			flood:sent over 64 MiB
			exit:has died
			item|8|x:sent ITEM with a number out of range
			ask|CREDENTIAL|0|origin:sent a message that is no request
			ask|SET_MODE|014755|$REPO/README:sent SET_MODE with a number out of range
		END
	done
	hijacked projbox-read 'ask|END_RUN|0' -- projbox true
	assert_has 'sent a message that is no request'
	hijacked projbox-read 'finding|x' -- projbox true
	assert_has 'sent FINDING out of turn'
}

@test "for a reader the supervisor sets only the owner's permissions, in the checkout, and through no link" {
	ln -s ~/.ssh out
	ln -s ~/.ssh/id_test key
	# The guard would open a directory that it cannot search, and then set the mode that it found.
	mkdir -m 500 closed
	hijacked projbox-save "ask|SET_MODE|0|$HOME/.ssh/id_test" "ask|SET_MODE|0|$REPO/../.ssh/id_test" \
		"ask|SET_MODE|0|$REPO/out/id_test" "ask|SET_MODE|0|$REPO/key" "ask|SET_MODE|04777|$REPO/README" \
		"ask|SET_MODE|0700|$REPO/closed" -- projbox true
	assert_equal "$(stat -c %a ~/.ssh/id_test README closed | xargs)" '644 644 700'
}

@test "the supervisor links only read-only packs of the checkout, and only into the store" {
	box true
	local blobs pack
	blobs=$(state_dir)/undo/blobs
	touch writable.pack sound.pack ~/outside.pack plain
	chmod 444 sound.pack ~/outside.pack plain
	ln -s ~ out
	ln -s ~/outside.pack link.pack
	for pack in writable.pack plain ../outside.pack out/outside.pack link.pack; do
		hijacked projbox-save "ask|LINK_PACK|0|$REPO/$pack|$blobs/x" -- projbox true
		assert_has 'LINK_PACK gave'
		assert_lacks 'LINK_PACK gave 0'
	done
	hijacked projbox-save "ask|LINK_PACK|0|$REPO/sound.pack|$HOME/x" "ask|LINK_PACK|0|$REPO/sound.pack|$blobs/../../x" -- projbox true
	assert_lacks 'LINK_PACK gave 0'
	hijacked projbox-save "ask|LINK_PACK|0|$REPO/sound.pack|$blobs/x" "create|$blobs/x" -- projbox true
	assert_has 'LINK_PACK gave 0'
	assert_has "$blobs/x refused"
}

@test "an index outside is opened only if its git directory names a worktree inside" {
	new_repo ../other
	git -C ../other worktree add -q ../apart
	git -C ../other worktree add -q "$REPO/nested"
	mkdir aimed
	echo "gitdir: $HOME/other/.git/worktrees/apart" >aimed/.git
	local own=$HOME/other/.git/worktrees/nested
	ln -s ~/.ssh/id_test "$own/sharedindex.link"
	mkdir "$own/sharedindex.dir"
	hijacked projbox-save "ask|OPEN_INDEX|0|$HOME/other/.git/index" "ask|OPEN_INDEX|0|$HOME/other/.git/worktrees/apart/index" \
		"ask|OPEN_INDEX|0|$own/HEAD" "ask|OPEN_INDEX|0|$own/sharedindex.link" "ask|OPEN_INDEX|0|$own/sharedindex.dir" \
		"ask|OPEN_INDEX|0|$own/sharedindex./../../../index" -- projbox true
	assert_has 'OPEN_INDEX gave 1'
	assert_lacks 'OPEN_INDEX gave 0'
	hijacked projbox-save "ask|OPEN_INDEX|0|$own/index" -- projbox true
	assert_has 'OPEN_INDEX gave 0'
}

@test "a writer learns nothing of other repositories, and can keep only a plain core.hooksPath" {
	new_repo ../other
	git -C ../other worktree add -q ../others-worktree
	git worktree add -q ../own-worktree
	hijacked projbox-write "ask|LEADS_BACK|0|$HOME/others-worktree|$HOME/other/.git/worktrees/others-worktree" \
		"ask|OUTSIDE_WORKTREE|1|$HOME/other/.git/worktrees/others-worktree" 'ask|KEEP_HOOKS_PATH|0|../x", "y' -- projbox true
	assert_equal "$(grep -c 'gave 0' <<<"$output")" 3
	[ ! -e "$(state_dir)/hooks-path.json" ]
	hijacked projbox-write "ask|LEADS_BACK|0|$HOME/own-worktree|$REPO/.git/worktrees/own-worktree" \
		"ask|OUTSIDE_WORKTREE|0|$REPO/.git/worktrees/own-worktree" 'ask|KEEP_HOOKS_PATH|0|.husky/_' -- projbox true
	assert_equal "$(grep -c 'gave 1' <<<"$output")" 3
}

@test "what they send cannot drive the terminal, and a finding is printed from the log" {
	hijacked projbox-write $'finding|a\e[2Jb' -- projbox true
	assert_has 'projbox: a\x1b[2Jb'
	assert_equal "$(log_lines | jq -r 'select(.event == "guard").message')" $'a\e[2Jb'
}

@test "if the writer dies, the run ends and the process that watches makes the last check" {
	open_session
	local writer watcher
	writer=$(pgrep -x -P "$(pgrep -x -P "$SESSION" projbox-spawn)" projbox-write)
	watcher=$(wait_for pgrep -x -P "$writer" gitguard)
	kill -STOP "$watcher"
	inside 'git init -q nested && echo planted >nested/.git/hooks/pre-commit'
	kill -9 "$writer"
	kill -CONT "$watcher"
	await_session
	assert_status 125
	assert_has 'the process that writes the checkout has died'
	assert_equal "$(grep -c 'moved aside nested/.git/hooks/pre-commit' <<<"$output")" 1
	[ ! -e nested/.git/hooks/pre-commit ]
}

@test "if the spawner dies, the report says so" {
	open_session
	local spawner
	spawner=$(pgrep -x -P "$SESSION" projbox-spawn)
	inside 'rm README'
	kill -9 "$spawner"
	wait_for refute pgrep -x -r R,S,D -P "$SESSION" projbox-spawn
	close_session
	assert_has 'cannot tell whether work was lost: the process projbox-spawn'
}

@test "a restore takes its directories from the supervisor, and not from a forged save" {
	box rm README
	local record field
	record=$(echo "$(state_dir)"/undo/saves/*.json)
	cp "$record" ~/record
	for field in git_dir common_dir; do
		jq -c ".$field = \"$HOME/.ssh\"" ~/record >"$record"
		run -125 projbox undo --yes
		assert_has "names directories that are not this checkout's"
		[ ! -e README ]
	done
	cp ~/record "$record"
	projbox undo --yes
	[ -e README ]
}

@test "objects that the checkout borrows are restored from, and no other directory is opened for that" {
	needs_landlock 2
	git clone -q --shared . ../borrower
	cd ../borrower
	echo "$HOME/.ssh" >>.git/objects/info/alternates
	hijacked projbox-read:1 "read|$HOME/.ssh/id_test" -- projbox sh -c 'rm -rf README .git'
	assert_lacks 'id_test worked'
	hijacked projbox-undo "read|$HOME/.ssh/id_test" "list|$REPO/.git/objects" -- projbox undo --yes
	assert_has "list $REPO/.git/objects worked"
	assert_lacks 'id_test worked'
	cmp README "$REPO/README"
}

@test "no process is left when a run or a command has ended" {
	local before
	before=$(pgrep 'projbox|gitguard' || true)
	box rm README
	projbox changes
	projbox undo --yes
	projbox policy
	refute grep -vxF "$before" <(pgrep 'projbox-[rswu]|gitguard')
}

@test "the wait for a writer that hangs can be interrupted, and the process that watches makes the last check" {
	open_session
	local writer
	writer=$(pgrep -x -P "$(pgrep -x -P "$SESSION" projbox-spawn)" projbox-write)
	inside 'mkdir .hg && echo "[hooks]" >.hg/hgrc && echo "status = planted" >>.hg/hgrc'
	kill -STOP "$writer"
	exec 8<>"$MAIL/commands"
	echo end >&8
	wait_for grep -q 'still checking' "$SCRATCH/session.out"
	kill -TERM "$SESSION"
	await_session
	assert_status 125
	assert_has 'was interrupted'
	assert_has 'moved aside .hg/hgrc'
	[ ! -L .git/config ]
}

@test "if the process that watches hangs too, the report says that no last check was made" {
	open_session
	local writer watcher
	writer=$(pgrep -x -P "$(pgrep -x -P "$SESSION" projbox-spawn)" projbox-write)
	watcher=$(pgrep -x -P "$writer" gitguard)
	kill -STOP "$watcher"
	kill -9 "$writer"
	wait_for grep -q 'still checking' "$SCRATCH/session.out"
	kill -TERM "$SESSION"
	await_session
	kill -CONT "$watcher"
	assert_status 125
	assert_has "the last check of git's hooks and config could not be made"
}
