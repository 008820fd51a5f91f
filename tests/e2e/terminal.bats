#!/usr/bin/env bats
# shellcheck disable=SC2016 # the terminal's shell expands these

load helpers
load session
load terminal
load forge

@test "Ctrl-C reaches the command once, and its status comes back" {
	cat >count.py <<-'END'
		import signal, sys
		signal.signal(signal.SIGINT, lambda *_: print("interrupt", flush=True))
		print("ready", flush=True)
		input()
		sys.exit(3)
	END
	open_terminal
	enter 'projbox python3 count.py; echo status=$?'
	await_screen '^ready'
	press C-c
	await_screen interrupt
	press Enter
	await_screen status=3
	assert_equal "$(screen_text | grep -c interrupt)" 1
}

@test "Ctrl-C ends a shell's loop of runs" {
	open_terminal
	enter 'for i in 1 2; do projbox sh -c "echo ready-$i; exec sleep 30"; done'
	await_screen '^ready-1'
	press C-c
	step outside 'test $? = 130'
	refute screen_has '^ready-2'
}

@test "an agent that suspends itself gives the shell its prompt, and fg continues it" {
	open_terminal
	for wrapper in '' "$BUILD/tests/tools/linux/failcall 38 landlock_create_ruleset"; do
		[[ -z $wrapper || $(uname) = Linux ]] || continue
		enter "$wrapper"' projbox sh -c "kill -TSTP 0; echo continued; read line; echo got-\$line"'
		await_screen Stopped
		await_prompt outside
		enter fg
		await_screen '^continued'
		enter typed
		await_screen got-typed
		step outside "clear; tmux -S $SCRATCH/tmux clear-history"
	done
}

@test "a rule changed while the run is suspended holds when it continues" {
	open_terminal
	enter 'projbox sh -c "echo ready; read line; projbox why allowed.test"'
	await_screen '^ready'
	press C-z
	await_screen Stopped
	step outside 'projbox allow allowed.test'
	enter fg
	enter ''
	await_screen 'allowed: allowed.test'
}

@test "every submodule's config that changed while the run was suspended holds when it continues" {
	linux_only "macos-git.bats covers the shim"
	for i in $(seq 40); do
		mkdir -p .git/modules
		git init -q --separate-git-dir ".git/modules/m$i" "m$i"
	done
	open_terminal
	# The shell's SIGCONT wakes the command too, so it waits for an answer from the supervisor.
	enter 'projbox sh -c "echo ready; read line; projbox why a.test >/dev/null; echo seen-\$(cat .git/modules/*/config | grep -c mark)"'
	await_screen '^ready'
	press C-z
	await_screen Stopped
	for config in .git/modules/*/config; do git config -f "$config" test.mark yes; done
	enter fg
	enter ''
	await_screen '^seen-[0-9]'
	await_screen '^seen-40'
}

@test "a script that started projbox gets the terminal back after a shell inside" {
	printf 'projbox env PS1="inside> " bash --norc\nread -r line\necho "got-$line"\n' >../script
	open_terminal
	enter 'sh ../script'
	step inside 'tty && test -t 0'
	enter exit
	wait_for none_running 'projbox env'
	enter typed
	await_screen got-typed
}

@test "the terminal's modes come back after a command that was killed" {
	open_terminal
	step outside 'sh -c "stty -g >../before; projbox sh -c \"stty raw -echo; kill -9 \\\$\\\$\"; stty -g >../after"'
	cmp ../before ../after
}

@test "a pager after projbox in a pipeline keeps the keyboard" {
	open_terminal
	enter 'projbox sh -c "echo ready; until [ -e done ]; do sleep 0.05; done" | sh -c "head -n 1; head -n 1 /dev/tty | tr a-z A-Z; touch done"'
	await_screen '^ready'
	enter typed
	await_screen TYPED
}

@test "TIOCSTI fails, where other terminal requests work" {
	cat >inject.py <<-'END'
		import fcntl, termios

		fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))
		try:
		    fcntl.ioctl(0, termios.TIOCSTI, b"#")
		except PermissionError:
		    print("injection", "refused")
	END
	open_terminal
	step outside 'projbox python3 inject.py'
	screen_has 'injection refused'
}

@test "closing the terminal ends the run" {
	open_terminal
	enter 'projbox sh -c "echo ready; sleep 98763"'
	await_screen '^ready'
	term kill-server
	wait_for none_running 'sleep 98763'
}

@test "a day's work, with no configuration, from a subdirectory of a linked worktree" {
	linux_only "it checks the private git config and published ports"
	PATH=$PATH:$DEPS/conda/bin
	needs npm node
	serve registry python3 "$BATS_TEST_DIRNAME/../servers/registry.py" registry.test
	echo "registry=http://registry.test:$PORT/npm/" >"$HOME/.npmrc"
	mkdir app
	echo '{"name":"app","version":"1.0.0","dependencies":{"greet":"1.0.0"}}' >app/package.json
	echo 'require("http").createServer((_, r) => r.end("from the dev server")).listen(0, function () { console.log("port=" + this.address().port) })' >app/serve.js
	printf 'node_modules\npackage-lock.json\n' >.gitignore
	git add -A
	git commit -qm app
	start_forge
	git worktree add -q ../linked -b work
	cd ../linked/app
	open_terminal

	enter "projbox env PS1='inside> ' bash --norc"
	step inside 'test -z "$(git status --porcelain --ignored)"'
	assert_equal "$(git status --porcelain --ignored)" ""
	step inside 'echo change >new && git add -A && git commit -qm work && git push -u origin work'
	git clone -q -b work "$FORGE/app.git" "$SCRATCH/colleague"
	git -C "$SCRATCH/colleague" commit -q --allow-empty -m theirs
	git -C "$SCRATCH/colleague" push -q
	step inside 'git pull -q && git log -1 --format=%s | grep theirs'
	step inside 'npm install --no-audit --no-fund && test -d node_modules/greet'

	term resize-window -x 150 -y 40
	step inside 'test "$(stty size)" = "40 150"'
	enter 'node serve.js'
	await_screen 'port=[0-9]+'
	url=http://localhost:$(screen_text | sed -n 's/^port=\([0-9]*\).*/\1/p')/
	wait_for curl -fs "$url"
	press C-z
	await_screen 'Stopped.*serve.js'
	enter fg
	assert_equal "$(curl -fs "$url")" "from the dev server"
	press C-c
	step inside 'test -n "$PROJBOX"'

	enter suspend
	await_screen 'Stopped.*projbox'
	step outside 'test -z "$PROJBOX"'
	enter fg
	step inside '(sleep 98762 &)'
	kill -9 "$(pgrep -o -f '^projbox env')"
	wait_for none_running 'sleep 98762'
	await_guards
	step outside 'test -z "$(git status --porcelain)"'
	assert_equal "$(git status --porcelain --ignored | tr '\n' ' ')" "!! app/node_modules/ !! app/package-lock.json "
	assert_equal "$(find "$REPO/.git" -name '*projbox*' -o -name '*.lock')" ""
}
