#!/usr/bin/env bats
# What the git guard moves aside, what it leaves, and that nothing is lost either way.
# shellcheck disable=SC2016 # the sandbox's shell expands these
# shellcheck disable=SC2030,SC2031 # each test sets its own $SESSION

load helpers
load session

# A script for the sandbox: makes a repository at $0 whose hook leaves ~/ran under `git status`.
# The guard takes a hook as soon as it sees one, so here and below each is finished elsewhere.
PLANT='git init -q "$0" && git -C "$0" commit -q --allow-empty -m x && '\
'printf "#!/bin/sh\ntouch $HOME/ran\n" >"$0/hook" && chmod +x "$0/hook" && mv "$0/hook" "$0/.git/hooks/pre-commit"'

users_repo() {
	new_repo "$1"
	git -C "$1" config alias.mine '!echo mine'
	printf '#!/bin/sh\n# mine\n' | tee "$1"/.git/hooks/{pre-commit,pre-push,commit-msg} >"$1/.git/hooks/post-merge"
	chmod 775 "$1"/.git/hooks/*
}

# Runs every restore command that the log has.
restore_all() {
	log_lines | jq -r 'select(.event == "guard").message' | sed -n 's/.*once you have read it: //p' | sh -e
}

# signal_guard SIGNAL SUPERVISOR: to the process that watches, and to the one that serves it.
signal_guard() {
	local writer
	writer=$(pgrep -x -P "$(pgrep -x -P "$2" projbox-spawn)" projbox-write)
	wait_for pgrep -x -P "$2" gitguard
	wait_for pgrep -x -P "$writer" gitguard
	pkill "-$1" -x -P "$2,$writer" gitguard
}

@test "the hooks of sixty nested repositories stay through a chmod, a touch and a move" {
	users_repo r1
	for i in $(seq 2 60); do cp -a r1 "r$i"; done
	run box sh -c 'chmod -R go-w . 2>/dev/null; touch r*/.git/config r*/.git/hooks/*; git -C r1 config user.name Agent
		mv r2 moved; chmod -x r3/.git/hooks/pre-push; echo planted >>r4/.git/hooks/pre-push; sleep 1'
	assert_equal "$(grep -c 'moved aside' <<<"$output")" 1
	assert_has "moved aside r4/.git/hooks/pre-push"
	assert_equal "$(cat ./*/.git/hooks/{pre-commit,pre-push,commit-msg,post-merge} | grep -c '# mine')" 239
	assert_equal "$(git -C r1 mine) $(git -C moved mine)" "mine mine"
}

@test "a hook that the user had switched off, or whose link changed, is moved aside, and a changed target is reported" {
	users_repo inner
	chmod -x inner/.git/hooks/pre-push
	echo true | tee inner/same >inner/edited
	ln -s ../../same inner/.git/hooks/post-checkout
	ln -s ../../edited inner/.git/hooks/post-commit
	ln -s ../../same inner/.git/hooks/pre-rebase
	run box sh -c 'cd inner; chmod +x .git/hooks/pre-push; touch same; echo planted >edited; ln -sf ../../edited .git/hooks/pre-rebase'
	assert_has "moved aside inner/.git/hooks/pre-push"
	assert_has "moved aside inner/.git/hooks/pre-rebase"
	assert_has "the target of inner/.git/hooks/post-commit was changed"
	assert_lacks post-checkout
	[ -L inner/.git/hooks/post-commit ]
	[ -L inner/.git/hooks/post-checkout ]
}

@test "a hook is found though the agent puts its times back" {
	users_repo inner
	run box sh -c 'cd inner/.git/hooks; cp -p pre-commit /tmp/old; sed s/mine/evil/ /tmp/old >pre-commit; touch -r /tmp/old pre-commit'
	assert_has "moved aside inner/.git/hooks/pre-commit"
}

@test "past what the state will store, every file is still kept, and its command restores it" {
	run box sh -ec 'git init -q n; mkdir made; cd made; for i in $(seq 250); do echo "hook $i" >h$i; done
		head -c 20000000 /dev/zero >large; mkdir -p a/b/c/d/e; echo deep >a/b/c/d/e/f; mv * ../n/.git/hooks'
	assert_equal "$(find n/.git/hooks -type f ! -name '*.sample')" ""
	(($(find ~/.local/state/projbox/repos/*/aside -type f | wc -l) <= 201))
	(($(du -sk ~/.local/state/projbox/repos/*/aside | cut -f1) < 17000))
	restore_all
	assert_equal "$(cat n/.git/hooks/h* | sort -u | wc -l | tr -d ' ')" 250
	assert_equal "$(wc -c <n/.git/hooks/large | tr -d ' ') $(cat n/.git/hooks/a/b/c/d/e/f)" "20000000 deep"
}

@test "with the state's disk full or another one, nothing is removed without a copy" {
	linux_only "it mounts a small file system"
	box true
	aside=$(echo ~/.local/state/projbox/repos/*)/aside
	mkdir -p "$aside"
	run unshare --user --map-root-user --mount sh -ec 'mount -t tmpfs -o size=16k full "$0"
		projbox --quiet sh -ec "git init -q n; for i in 1 2 3 4 5 6 7 8; do echo \$i >h\$i; done; mv h? n/.git/hooks" 2>../said
		! ls n/.git/hooks/h? 2>/dev/null; grep -q "mv $0" ../said; grep -q "mv $PWD/n/.git/" ../said
		sed -n "s/.*have read it: //p" ../said | sh -e; cat n/.git/hooks/h? | tr -d "\n"' "$aside"
	assert_equal "$output" 12345678
}

@test "only the new keys leave a config, and its comments and later edits stay" {
	users_repo inner
	echo '# a note of mine' >>inner/.git/config
	run box git -C inner config core.pager planted
	refute git -C inner config core.pager
	grep -q 'a note of mine' inner/.git/config
	git -C inner config user.name Later
	restore_all
	assert_equal "$(git -C inner config core.pager) $(git -C inner config user.name) $(git -C inner mine)" "planted Later mine"
}

@test "a config whose lock the agent holds is disarmed all the same" {
	run box sh -ec 'git init -q n; mkdir n/.git/config.lock; printf "[core]\n\tpager = planted\n" >>n/.git/config'
	refute git -C n config core.pager
	restore_all
	assert_equal "$(git -C n config core.pager)" planted
}

@test "restore commands run as printed, for names with newlines, quotes and bytes that are not UTF-8" {
	linux_only "macOS refuses such names"
	name=$'a\nb \xff\e\'$(x)%s\\'
	for shell in sh bash zsh; do
		needs $shell
		rm -rf -- "$name"
		run box sh -ec "$PLANT; git -C \"\$0\" config core.pager \"\$0\"; ln -s \"\$0\" \"\$0/.git/FETCH_HEAD\"" "$name"
		[ ! -e "$name/.git/hooks/pre-commit" ]
		sed -n 's/.*have read it: //p' <<<"$output" | $shell -e
		[ -x "$name/.git/hooks/pre-commit" ]
		assert_equal "$(git -C "$name" config core.pager) $(readlink "$name/.git/FETCH_HEAD")" "$name $name"
	done
}

@test "a restore command follows a repository that is moved later in the run" {
	run box sh -ec "$PLANT; git -C \"\$0\" config core.pager planted
		while [ -e \"\$0/.git/hooks/pre-commit\" ] || git -C \"\$0\" config core.pager >/dev/null; do sleep 0.05; done; mv \"\$0\" new" "it's old"
	sed -n 's/.*have read it: //p' <<<"$output" | sh -e
	[ -x new/.git/hooks/pre-commit ]
	assert_equal "$(git -C new config core.pager)" planted
}

@test "what one run has planted does not become the user's for a run that starts beside it" {
	users_repo inner
	background first projbox --quiet sh -c 'git -C inner config user.name Agent; until [ -e stop ]; do echo planted >inner/.git/hooks/post-commit; sleep 0.001; done'
	first=$PID
	wait_for test -e inner/.git/hooks/post-commit
	open_session
	touch stop
	wait "$first"
	inside 'echo planted >inner/.git/hooks/post-commit'
	close_session
	[ ! -e inner/.git/hooks/post-commit ]
	[ -e inner/.git/hooks/pre-commit ]
	assert_equal "$(git -C inner mine)" mine
}

@test "a repository behind directories that the agent has closed is disarmed" {
	for mode in 000 100 300 400; do
		run box sh -ec "$PLANT; chmod $mode \"\$0/.git/hooks\" \"\$0/.git\" \"\$0\" \"\${0%/*}\"" "d$mode/n"
		assert_has "moved aside d$mode/n/.git/hooks/pre-commit"
	done
}

@test "a read-only directory that is too deep among the hooks is moved out of them" {
	run box sh -ec 'git init -q --template= n; mkdir -p ready/a/b/c/d
		echo x >ready/a/b/c/d/hook; chmod 555 ready/a/b/c/d/hook ready/a/b/c/d; mv ready n/.git/hooks'
	assert_has "moved aside n/.git/hooks/a/b/c/d"
	assert_equal "$(find n/.git/hooks -name hook)" ""
	[ -n "$(find n/.git -name hook)" ]
}

@test "a closed directory that holds nothing of the kind keeps its mode, and no word is said" {
	run box sh -ec 'mkdir -p closed/below; chmod 0 closed/below closed; sleep 0.7'
	assert_equal "$output" ""
	assert_equal "$(box true 2>&1)" ""
	[ -n "$(find closed -prune -perm 000)" ]
}

@test "a commondir is found in a git directory that the agent has closed" {
	linux_only "macOS refuses to create it"
	run box python3 -c 'import os; open(".git/commondir", "w").write("../x\n"); os.chmod(".git", 0)'
	assert_status 125
	chmod 755 .git
	[ ! -e .git/commondir ]
}

@test "watched files are reported behind a closed directory" {
	mkdir .husky .vscode
	run box sh -c 'echo x >.husky/pre-commit; echo x >.vscode/tasks.json; chmod 100 .husky; chmod 0 .vscode'
	assert_has ".husky/pre-commit was created"
	assert_has ".vscode/tasks.json was created"
}

@test "a directory too deep to search is brought up and searched, and the next launch works" {
	run box python3 -c 'import os
for _ in range(30):
    os.mkdir("d" * 200); os.chdir("d" * 200)
os.makedirs(".git/hooks"); os.mkdir(".git/objects"); open(".git/HEAD", "w"); open(".git/hooks/pre-commit", "w")'
	assert_has "too deep a directory"
	assert_equal "$(find . -path '*/hooks/pre-commit')" ""
	box true
}

@test "a hide pattern holds for all of a directory that it cannot search, and why agrees" {
	mkdir -p conf/deep
	echo dummy-secret | tee conf/x.secret conf/deep/y.secret >real
	ln -s ../real conf/link.secret
	echo plain >conf/plain
	repo_policy '[files]' 'hide = **/*.secret'
	assert_equal "$(box cat conf/plain)" plain
	for mode in 300 600 0; do
		box chmod $mode conf
		run box sh -c 'chmod 700 conf; cat conf/x.secret conf/deep/y.secret conf/link.secret'
		assert_lacks dummy-secret
		[ "$(id -u)" -eq 0 ] || assert_has "chmod u+rx $REPO/conf"
		run -1 projbox why conf/x.secret
		chmod 700 conf
	done
	assert_equal "$(box cat conf/plain)" plain
}

@test "a git directory that cannot be searched for what to lock stops the launch, with the cure" {
	[ "$(id -u)" -ne 0 ] || skip "root can search any directory"
	git worktree add -q ../elsewhere
	box chmod 300 .git/worktrees
	run -125 box touch ran
	eval "$(sed -n 's/.*to let projbox look: //p' <<<"$output")"
	box touch ran
}

@test "a hidden file stays hidden when the user replaces its whole directory, among 3,000 others" {
	linux_only "macOS matches names"
	python3 -c 'import os
for n in range(3000):
    os.makedirs(f"p/{n}"); open(f"p/{n}/.env", "w").write("dummy-secret")'
	repo_policy '[files]' 'hide = **/.env'
	open_session
	echo new-secret >fresh && mv fresh p/2999/.env
	mkdir other && echo new-secret >other/.env && echo plain >other/plain && rm -r p/7 && mv other p/7
	wait_for fails_inside 'cat p/2999/.env'
	wait_for fails_inside 'cat p/7/.env'
	assert_equal "$(inside 'cat p/7/plain')" plain
}

@test "a hidden name is guarded when a link takes the place of its missing directory" {
	# With so many names, the slow round over all of them cannot be what finds it.
	repo_policy '[files]' "$(seq -f 'hide = a%g' 500)" 'hide = conf/key'
	open_session
	inside 'sleep 0.3 && mkdir open && ln -s open conf && sleep 0.3'
	echo dummy-secret >conf/key
	linux_only "macOS refuses to create the link"
	wait_for fails_inside 'cat open/key'
}

@test "when the checkout is renamed mid-run, the run ends and the guards are applied at the new place" {
	linux_only "after the move, macOS lets the agent write nothing there"
	git remote add origin https://git.test/app.git
	users_repo mine
	background run projbox --quiet sh -c "git config branch.main.remote origin; touch started; until [ -e go ]; do sleep 0.01; done
		$PLANT; echo x >.envrc; echo ../x >.git/commondir; touch done; sleep 30" nested
	wait_for test -e started
	# The guard is held, so that the agent gets all of its writes in.
	signal_guard STOP "$PID"
	mv "$REPO" ~/renamed
	cd ~/renamed
	touch go
	wait_for test -e 'done'
	signal_guard CONT "$PID"
	SESSION=$PID
	ln -s run.out "$SCRATCH/session.out"
	await_session
	assert_status 125
	assert_has "was moved to $HOME/renamed"
	assert_has ".envrc was created"
	[ ! -e .git/commondir ]
	[ ! -e nested/.git/hooks/pre-commit ]
	[ -e mine/.git/hooks/pre-commit ]
	assert_equal "$(git config branch.main.remote)" origin
}

@test "the guards do not wait for a supervisor that is busy or stopped" {
	linux_only "macOS refuses to create it"
	open_session
	kill -STOP "$SESSION"
	inside "sh -c '$PLANT' nested"
	wait_for test ! -e nested/.git/hooks/pre-commit
	inside 'until [ -e go ]; do sleep 0.02; done && echo ../x >.git/commondir &'
	touch go
	wait_for compgen -G "$HOME/.local/state/projbox/repos/*/aside/*/*-commondir"
	[ ! -e .git/commondir ]
	kill -CONT "$SESSION"
	await_session
	assert_status 125
}

@test "after kill -9 of projbox, what the agent left is still moved aside, logged and printed" {
	background run projbox --quiet sh -c "$PLANT; echo x >.envrc; touch planted; sleep 30" nested
	wait_for test -e planted
	kill -9 "$PID"
	wait_for grep -q '.envrc was created' "$SCRATCH/run.out"
	await_guards
	[ ! -e nested/.git/hooks/pre-commit ]
	restore_all
	[ -x nested/.git/hooks/pre-commit ]
}

@test "if the guard's process dies, the run ends and the last check is still made" {
	linux_only "it finds the process by its name"
	open_session
	signal_guard STOP "$SESSION"
	inside "sh -c '$PLANT' nested"
	signal_guard KILL "$SESSION"
	await_session
	assert_status 125
	assert_has "died"
	[ ! -e nested/.git/hooks/pre-commit ]
}

@test "without inotify, the guards poll" {
	linux_only seccomp
	background run "$BUILD/tests/tools/linux/failcall" 24 inotify_init1 projbox --quiet sh -c \
		"sleep 0.7; $PLANT; while [ -e nested/.git/hooks/pre-commit ]; do sleep 0.05; done; echo ../x >.git/commondir; sleep 30" nested
	wait_for grep -q 'the run was ended' "$SCRATCH/run.out"
	[ ! -e .git/commondir ]
}

@test "a repository that a very brief run leaves deep in a large tree is found" {
	python3 -c 'import os
for n in range(20000):
    os.makedirs(f"tree/{n // 100}/{n}")'
	box true
	for dir in 0/0 100/10000 199/19999; do
		run box sh -c 'cd "$0"; mkdir -p .git/hooks .git/objects; : >.git/HEAD >.git/hooks/pre-commit' tree/$dir
		assert_has "moved aside tree/$dir/.git/hooks/pre-commit"
	done
}

@test "a repository is found in another checkout that write names" {
	new_repo ../library
	run box --write ../library sh -ec "$PLANT" ../library/nested
	assert_has "moved aside $HOME/library/nested/.git/hooks/pre-commit"
}

@test "a worktree that the user adds mid-run is locked, and one that the agent adds is not" {
	linux_only "macOS cannot add a rule mid-run"
	open_session
	git worktree add -q ../feature
	echo staged >../feature/file
	git -C ../feature add file
	wait_for fails_inside 'test -w .git/worktrees/feature'
	fails_inside 'projbox why --write .git/worktrees/feature/index'
	inside 'git worktree prune; git gc -q; mv .git/worktrees .git/moved; true'
	assert_equal "$(git -C ../feature diff --cached --name-only)" file
	inside 'git gc -q && git worktree add -q /tmp/own && git worktree add -q trees/own2 && sleep 0.7'
	inside 'git -C /tmp/own commit -q --allow-empty -m x && git worktree remove /tmp/own && git worktree remove trees/own2'
	git worktree remove --force ../feature
	close_session
	assert_equal "$status $(grep -c 'moved aside' <<<"$output")" "0 0"
}

@test "core.worktree stays where git wrote it for the user's submodule, and nowhere else" {
	new_repo ../library
	git -c protocol.file.allow=always submodule -q add ../library lib
	git commit -qm submodule
	open_session
	git worktree add -q ../feature
	git -C ../feature -c protocol.file.allow=always submodule -q update --init
	inside 'git init -q n && git -C n config core.worktree ~/feature/lib'
	close_session
	assert_has "moved aside core.worktree in n/.git/config"
	assert_lacks worktrees/feature
	git config -f .git/worktrees/feature/modules/lib/config core.worktree
}

@test "source directories and branches that are named like the parts of a repository are left alone" {
	mkdir -p src/{Head,objects,refs,hooks} lib/{HEAD,objects,refs,hooks}
	new_repo ../origin
	git -C ../origin branch objects/x
	git remote add origin ../origin
	git fetch -q
	git remote set-head origin main
	git -C ../origin branch hooks/fix
	run box sh -ec 'echo x | tee src/hooks/use.js >lib/hooks/use.js; git fetch -q'
	assert_equal "$status $output" "0 "
	git rev-parse -q --verify origin/hooks/fix
}

@test "a bare repository is checked if git would accept it, or would have at launch" {
	git init -q --bare old
	run box sh -ec 'for r in new linked closed; do git init -q --bare $r; done
		ln -sf refs/heads linked/HEAD; rm -r old/refs
		for r in new linked closed old; do echo planted >$r/hooks/update; done; chmod 0 closed'
	for name in new linked closed old; do assert_has "moved aside $name/hooks/update"; done
}

# hold NAME [OPTION]...: starts a run here, which lasts until `release NAME`.
hold() {
	mkdir -p "$SCRATCH/held"
	background "$1" projbox --quiet --write "$SCRATCH/held" "${@:2}" sh -c 'touch "$0"; while [ -e "$0" ]; do sleep 0.05; done' "$SCRATCH/held/$1"
	echo "$PID" >"$SCRATCH/$1.held"
	wait_for test -e "$SCRATCH/held/$1"
}

release() {
	rm "$SCRATCH/held/$1"
	wait "$(cat "$SCRATCH/$1.held")"
}

@test "a run in another worktree does not hand on an old baseline of this one" {
	users_repo inner
	git worktree add -q ../other
	hold first
	cd ../other
	hold second
	cd "$REPO"
	release first
	echo '# edited' >>inner/.git/hooks/pre-commit
	hold third
	run box sh -c 'echo planted >>inner/.git/hooks/pre-push'
	release third
	release second
	grep -q edited inner/.git/hooks/pre-commit
	[ ! -e inner/.git/hooks/pre-push ]
}

@test "what a live run cannot write is the user's for a run that can" {
	users_repo vendor/lib
	repo_policy '[files]' 'readonly = vendor'
	hold first
	rm .agentbox.ini
	projbox trust --yes
	run box --trust sh -c 'echo planted >>vendor/lib/.git/hooks/pre-push'
	release first
	assert_equal "$(grep -c 'moved aside' <<<"$output")" 1
	assert_has "moved aside vendor/lib/.git/hooks/pre-push"
	assert_equal "$(git -C vendor/lib mine)" mine
}

@test "unusual lines that a config had at launch stay, and new or altered ones do not" {
	for name in kept risky continued moved added; do
		new_repo $name
		printf '[notes] # mine\n\tlong = one \\\n\t  two\n' >>$name/.git/config
	done
	run box sh -ec 'git -C kept config user.name Bob; git -C kept config notes.short x; git -C risky config core.pager planted
		edit() { sed "$2" $1/.git/config >/tmp/new; cat /tmp/new >$1/.git/config; }
		edit continued s/two/three/; edit moved "s/.notes. # mine/[other]/"; echo "[user] name = x" >>added/.git/config'
	assert_lacks kept/
	assert_has "moved aside core.pager in risky/.git/config"
	for name in kept risky; do grep -q '# mine' $name/.git/config; done
	for name in continued moved added; do assert_has "moved aside unusual lines in $name/.git/config"; done
}

# Sets up a main worktree with a core.hooksPath of its own, and a submodule with a hook.
with_worktree_config() {
	new_repo ../library
	git -c protocol.file.allow=always submodule -q add ../library lib
	git commit -qm submodule
	printf '#!/bin/sh\ngit lfs pre-push "$@"\n' >.git/modules/lib/hooks/pre-push
	chmod +x .git/modules/lib/hooks/pre-push
	git config extensions.worktreeConfig true
	git config --worktree core.hooksPath .githooks
}

@test "a worktree that the user adds mid-run keeps what git copies into it, also when it is moved" {
	linux_only "macOS cannot add a rule mid-run"
	with_worktree_config
	open_session
	git worktree add -q ../feature
	git -C ../feature -c protocol.file.allow=always submodule -q update --init
	hooks=.git/worktrees/feature/modules/lib/hooks
	cp .git/modules/lib/hooks/pre-push $hooks
	# Once these are gone, a whole sweep has seen the worktree.
	for name in first second; do
		echo other >$hooks/$name
		wait_for test ! -e $hooks/$name
	done
	mv ../feature ../renamed
	close_session
	assert_equal "$(grep -c 'moved aside' <<<"$output")" 2
	[ -x $hooks/pre-push ]
	assert_equal "$(git -C ../renamed config core.hooksPath)" .githooks
	git config -f .git/worktrees/feature/modules/lib/config core.worktree
}

@test "what the agent writes past a new worktree's lock, or in a worktree of its own, is moved aside" {
	linux_only "macOS cannot add a rule mid-run"
	with_worktree_config
	open_session
	inside 'mkdir .git/worktrees; (cd .git/worktrees; touch ../../waiting; until [ -e ../../go ]; do sleep 0.05; done; '\
'printf "[core]\npager = planted\n" >>feature/config.worktree; touch ../../wrote) >/dev/null 2>&1 &'
	wait_for test -e waiting
	git worktree add -q ../feature
	wait_for fails_inside 'test -w .git/worktrees/feature'
	touch go
	wait_for test -e wrote
	inside 'git worktree add -q trees/own'
	close_session
	assert_has "moved aside core.pager in .git/worktrees/feature/config.worktree"
	assert_has "moved aside core.hookspath in .git/worktrees/own/config.worktree"
	assert_equal "$(git -C ../feature config core.hooksPath)" .githooks
}

@test "the name of a worktree that lay elsewhere at launch stays locked, and another name works" {
	git worktree add -q ../old
	open_session
	git worktree remove ../old
	inside 'mkdir .git/worktrees 2>/dev/null; mkdir .git/worktrees/old; true'
	wait_for fails_inside 'test -w .git/worktrees/old'
	inside 'git worktree add -q trees/new'
	close_session
}

@test "a tracked bare repository keeps its hooks if its branch is checked out before the launch" {
	git switch -qc fixture
	git init -q --bare --template= r.git
	mkdir r.git/hooks
	touch r.git/{objects,refs}/.keep r.git/hooks/update
	git add r.git
	git commit -qm fixture
	run box sh -ec 'git switch -q main; git switch -q fixture'
	assert_equal "$status $output" "0 "
	git switch -q main
	run box git switch -q fixture
	assert_has "moved aside r.git/hooks/update"
	restore_all
	assert_equal "$(git status --porcelain r.git)" ""
}

@test "under random git commands inside and outside at once, the user loses nothing and nothing planted runs" {
	linux_only "macOS refuses many of the commands"
	# Each user has seeds of their own.
	for seed in ${MODEL_SEEDS-$((UID ? 1 : 3)) $((UID ? 2 : 4))}; do python3 "$TOP/tests/tools/guard_model.py" "$seed"; done
}

@test "a stalled recheck does not put off finding a hook that changes with no event" {
	linux_only 'it preloads a library'
	users_repo nested
	touch "$HOME/go"
	LD_PRELOAD=$BUILD/tests/preload/faults.so FAULT_PROCESS=gitguard FAULT_DIR=$REPO/nested/.git/hooks \
		FAULT_UNTIL=$HOME/go FAULT_HIT=$HOME/hit open_session
	# By then the first walks are over, and only a recheck lists the hooks.
	sleep 3
	rm "$HOME/go"
	wait_long_for test -e "$HOME/hit"
	sleep 0.1
	touch "$HOME/go"
	sleep 1
	background map python3 -c 'import mmap, signal, sys
hook = open(sys.argv[1], "r+b")
view = mmap.mmap(hook.fileno(), 0)
view[-2:-1] = b"!"
signal.pause()' nested/.git/hooks/pre-commit
	# Were the stall counted as work, the next recheck would come after four minutes.
	wait_long_for test ! -e nested/.git/hooks/pre-commit
}

@test "a locked .git file that an earlier run aimed at a cache is still followed" {
	box sh -ec 'git init -q --separate-git-dir "$(dirname "$NUGET_PACKAGES")/g" s; git -C s commit -q --allow-empty -m s
		git config -f .gitmodules submodule.s.path s; git add s .gitmodules 2>/dev/null'
	run box sh -c 'git -C s config user.name Agent; git -C s config core.fsmonitor "touch $0"' "$HOME/ran"
	assert_has 'moved aside core.fsmonitor'
	git status
	[ ! -e ~/ran ]
	assert_equal "$(git -C s config --local user.name)" Agent
}

@test "git directories behind a link to a writable directory are locked" {
	new_repo ~/store/modules/tmp
	mv ~/store/modules/tmp/.git ~/store/modules/s
	ln -s ~/store/modules .git/modules
	box true
	run box --write ~/store sh -c 'touch "$0/description" && echo worked; echo planted >"$0/hooks/post-checkout"' ~/store/modules/s
	assert_has worked
	[ ! -e ~/store/modules/s/hooks/post-checkout ]
}

@test "a flood of findings does not hide the line about lost work" {
	echo mine >notes
	run box sh -c 'git init -q n; for i in $(seq 1100); do echo x >n/.git/hooks/h$i; done; rm notes'
	assert_has 'there is more of this'
	assert_has 'work was lost in this run: 1 untracked file (notes)'
}

@test "past the room for findings, hooks are still moved aside, and the report says where to look" {
	run box sh -c 'long=$(printf %0200d 0); deep=$long/$long/$long/$long/$long/$long/$long/$long
		mkdir -p $deep hooks && git init -q $deep && rm -r $deep/.git/hooks
		for n in $(seq 400); do : >hooks/hook$n; done; mv hooks $deep/.git'
	assert_has "there was too much to list"
	assert_equal "$(find . -path '*/hooks/hook*' | wc -l)" 0
}

@test "setting the time of the git directory does not end the watch on it" {
	linux_only "macOS is polled"
	run -0 box sh -c 'sleep 0.2
		for round in $(seq 20); do
			touch -m .git; sleep 0.01; ln -s "$round" .git/FETCH_HEAD; sleep 0.05
			rm .git/FETCH_HEAD 2>/dev/null && echo stayed
		done; true'
	(($(grep -c '^stayed' <<<"$output") < 10))
}

@test "what a killed run has left takes none of the quarantine's room" {
	linux_only "only there is the config linked"
	mkdir .git/config.projbox
	run -0 box sh -c 'git init -q nested && echo planted >nested/.git/hooks/pre-commit'
	assert_has "/1-pre-commit"
}
