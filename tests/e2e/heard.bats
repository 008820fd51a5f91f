#!/usr/bin/env bats
# Notifications, `ask`, the picker, `runs`, and the report's advice.
# shellcheck disable=SC2016 # other shells expand these

load helpers
load lend
load live
load terminal

setup() {
	common_setup
	mkdir -p ~/.config/projbox/presets
	printf '[preset]\nkind = agent\nbackground = second.test\n' >~/.config/projbox/presets/mock.ini
}

# fake_notifier DIR NAME [LAST LINE]: a program on PATH that adds a line of its arguments to $TOLD.
fake_notifier() {
	TOLD=$SCRATCH/told
	touch "$TOLD"
	mkdir -p "$1"
	printf '#!/bin/sh\necho "$(printf "[%%s]" "$@")" >>"%s"\n%s\n' "$TOLD" "${3-}" >"$1/$2"
	chmod +x "$1/$2"
	PATH=$1:$PATH
}
notifier() { fake_notifier "$SCRATCH/bin" notify-send "$@"; }
told() { grep -qF -- "$1" "$TOLD"; }

# hold NAME HOST: starts a request, whose reply goes to the file got.HOST, and waits until it is held.
hold() {
	inside "$1" "curl -s http://$2:$WEB/ >got.$2 2>&1 &"
	wait_for runs_show "any(.[].held[]; .host == \"$2\")"
}

# report_of SCRIPT [OPTION]...: starts a run that is not quiet. After the script it waits for finish.
report_of() {
	mkfifo go
	background report projbox "${@:2}" sh -c "{ $1; } >/dev/null 2>&1; touch ready; read -r _ <go"
	wait_for test -e ready
}
finish() {
	echo >go
	wait "$PID"
	rm go ready
	run cat "$SCRATCH/report.out"
}

@test "a host's first refusal brings one notification, and an allowed or background host none" {
	start_web
	notifier
	start_run a --agent mock --allow "allowed.test:$WEB"
	reaches a allowed.test
	refute inside a 'curl -s https://second.test/'
	refused a other.test 'default deny'
	wait_for told "[--][projbox refused other.test:$WEB][To decide, open another terminal in ~/repo and run: projbox allow]"
	refused a other.test 'default deny'
	refused a api.test 'default deny'
	wait_for told "[projbox refused api.test:$WEB]"
	assert_equal "$(wc -l <"$TOLD")" 2
}

@test "notify = no is obeyed mid-run, and only the user may set it or ask" {
	start_web
	notifier
	user_policy '[network]' 'notify = no'
	start_run a
	refused a other.test 'default deny'
	user_policy '[network]' 'notify = yes'
	wait_for logged '.event == "policy"'
	refused a api.test 'default deny'
	wait_for told "[projbox refused api.test:$WEB]"
	refute told other.test
	for line in 'notify = no' 'ask = 5'; do
		repo_policy '[network]' "$line"
		run -125 box true
		assert_has .agentbox.ini:2
	done
	rm .agentbox.ini
	for value in -1 3601 1m yes; do
		user_policy '[network]' "ask = $value"
		run -125 box true
		assert_has "config.ini:2: '$value' is not a number of seconds"
	done
}

@test "a flood of refused hosts brings three notifications, and a hung notifier delays nothing" {
	start_web
	notifier
	start_run a
	for i in 1 2 3; do
		inside a "curl -s 'http://h$i-[1-340].test/' >/dev/null"
		wait_for awk "END { exit NR < $i }" "$TOLD"
		wait_for runs_show ".[0].refusals == $((i * 340))"
	done
	refused a last.test 'default deny'
	wait_for runs_show '.[0].refusals == 1021'
	assert_equal "$(wc -l <"$TOLD")" 3
	told ' more]'
	refute told last.test

	notifier 'echo $$ >"$HOME/hung"; exec sleep 600'
	start_run b --allow "allowed.test:$WEB"
	refused b other.test 'default deny'
	wait_for test -s ~/hung
	reaches b allowed.test
	kill -0 "$(cat ~/hung)"
	echo exit 1<>"$SCRATCH/b.in"
	wait "$PID"
	refute kill -0 "$(cat ~/hung)"
}

@test "a notifier that the agent can write is never run, and its text stays text" {
	start_web
	new_repo "$HOME/<b>\"a\\n&"
	cd "$HOME/<b>\"a\\n&"
	fake_notifier "$SCRATCH/bin" osascript
	fake_notifier "$PWD/bin" osascript "touch $SCRATCH/planted"
	user_policy '[inspect]' "download = allowed.test:$WEB"
	start_run a --allow "allowed.test:$WEB"
	inside a "curl -s -d x 'http://allowed.test:$WEB/<i>chosen'"
	wait_for told projbox
	assert_equal "$(cat "$TOLD")" "[-e][on run argv][-e][display notification (item 2 of argv) with title (item 1 of argv)][-e][end run][projbox refused a request to allowed.test:$WEB][To see why, run in ~/?b?\"a?n?: projbox log --denied $(log_lines | jq -r 'select(.event == "request").run' | tail -1)]"
	[ ! -e "$SCRATCH/planted" ]
}

@test "without a notifier that works the bell rings, and nothing else reaches the screen" {
	start_web
	cat >"$SCRATCH/screen.py" <<-'END'
		import os, pty, sys
		pid, terminal = pty.fork()
		if not pid:
		    os.execvp(sys.argv[1], sys.argv[1:])
		print(os.read(terminal, 1000), flush=True)
		os.kill(pid, 15)
		os.wait()
	END
	script='curl -s http://other.test/ >/dev/null; read -r _'
	if ! command -v notify-send; then
		assert_equal "$(python3 "$SCRATCH/screen.py" projbox --quiet sh -c "$script")" "b'\\x07'"
	fi
	notifier 'echo no desktop; echo no desktop >&2; exit 1'
	assert_equal "$(python3 "$SCRATCH/screen.py" projbox --quiet sh -c "$script")" "b'\\x07'"
	told other.test
}

@test "ask holds an unlisted connection until allow or deny settles it" {
	start_web
	notifier
	user_policy '[network]' 'ask = 600'
	start_run a
	hold a allowed.test
	wait_for told "projbox is holding allowed.test:$WEB"
	hold a other.test
	inside a "projbox why other.test:$WEB" | grep -q 'wait 600 seconds'
	wait_for sh -c "projbox log --denied | grep -q 'hold .*other.test:$WEB .*waits up to 600 s'"
	projbox allow "allowed.test:$WEB"
	wait_for grep -q hello got.allowed.test
	[ ! -s got.other.test ]
	projbox deny other.test
	wait_for grep -q "refused by 'deny = other.test'" got.other.test
	wait_for runs_show '.[0] | .held == [] and .refusals == 1'

	inside a "curl -sp http://api.test:$WEB/ >got.tunnel 2>&1 &"
	inside a "curl -s -x socks5h://\${http_proxy#http://} http://api.test:$WEB/ >got.socks 2>&1 &"
	wait_for runs_show '.[0].held | length == 1'
	projbox allow "api.test:$WEB"
	wait_for grep -q hello got.tunnel
	wait_for grep -q hello got.socks
}

@test "a held connection is refused when its time is up, when ask is withdrawn, and when the run ends" {
	start_web
	user_policy '[network]' 'ask = 1'
	run get other.test
	assert_has "projbox allow other.test:$WEB"
	logged '.event == "hold" and .seconds == 1'

	user_policy '[network]' 'ask = 600'
	start_run a
	hold a other.test
	user_policy '[network]' 'ask = 0'
	wait_for grep -q 'default deny' got.other.test

	user_policy '[network]' 'ask = 600'
	report_of "curl -s http://api.test:$WEB/ & true"
	wait_for runs_show 'any(.[].held[]; .host == "api.test")'
	finish
	assert_has "refused api.test:$WEB (default deny)"
}

@test "ask never holds a denied host, a guarded address or a background host, nor over 64 connections" {
	start_web
	serve sink python3 "$TOP/tests/servers/sink.py" tcp 127.0.0.1 0
	user_policy '[network]' 'ask = 600' 'deny = denied.test' "allow = *.wild.test:$PORT"
	start_run a --agent mock
	refused a denied.test 'deny = denied.test'
	inside a "curl -s http://loopback.wild.test:$PORT/" | grep -q 'loopback address'
	inside a "curl -s --noproxy '' http://localhost:$PORT/" | grep -q 'loopback address'
	refute inside a 'curl -s https://second.test/'
	refute logged '.event == "hold"'
	inside a "curl -s -Z --parallel-immediate --parallel-max 70 'http://h[1-70].test/' >/dev/null 2>&1 &"
	wait_for runs_show '.[0] | (.held | length) == 64 and .refusals == 10'
	refused a other.test 'default deny'
	projbox deny test
	wait_for runs_show '.[0].held == []'
	hold a room.invalid
}

@test "allow with no argument lists what is held or was refused, and saves what is picked" {
	start_web
	open_terminal
	step outside 'projbox allow'
	screen_has 'nothing is held'
	projbox deny denied.test
	serve sink python3 "$TOP/tests/servers/sink.py" tcp 127.0.0.1 0
	box --allow "*.wild.test:$PORT" curl -s "http://loopback.wild.test:$PORT/"
	for host in denied.test wild.test other.test api.test other.test; do get $host; done
	projbox allow "wild.test:$WEB"
	user_policy '[network]' 'ask = 600' "allow = *.wild.test:$PORT"
	start_run a
	hold a allowed.test
	repo_policy 'broken by the agent'

	enter 'clear; projbox allow; echo status=$?'
	await_screen 'allow which'
	screen_has " 1  allowed.test:$WEB +held now, for sh in repo"
	screen_has " 2  other.test:$WEB +refused \(default deny\)"
	screen_has " 3  api.test:$WEB"
	screen_has " 4  127.0.0.1:$PORT +refused \(loopback address\)"
	refute screen_has 'denied.test|wild.test'
	rm .agentbox.ini
	enter '1 5'
	await_screen "'5' is not one of the numbers"
	wait_for last_line_has 'none\) *$'
	[ ! -s got.allowed.test ]
	enter '1 d3'
	await_screen status=0
	wait_for grep -q hello got.allowed.test
	refused a api.test "deny = api.test:$WEB"

	enter 'clear; projbox allow'
	wait_for last_line_has 'none\) *$'
	press Enter
	await_screen 'nothing was changed'
	refute projbox why "other.test:$WEB"
	step outside 'projbox projbox allow; test $? = 125'
	screen_has 'does not work inside'
	run -125 projbox allow </dev/null
	assert_has "'allow' needs a host"
}

@test "runs lists the live runs of every repository, from anywhere, and no dead one" {
	start_web
	run -0 projbox runs
	assert_has 'no sandbox is running'
	# The kernel does not suspend a process group that has no parent in its session, as ours may not.
	set -m
	start_run a
	set +m
	first=$PID
	refused a other.test 'default deny'
	new_repo "$HOME/"$'two\033[2J'
	cd "$HOME/"$'two\033[2J'
	start_run b --agent mock
	cd /
	wait_for runs_show 'any(.refusals == 1)'
	assert_equal "$(projbox runs --json | jq -c ".[] | select(.pid == $first) | [.id, .worktree, .command, .refusals, .ports, .suspended, .age >= 0]")" \
		"[\"$(inside a 'printenv PROJBOX')\",\"$REPO\",\"sh\",1,[],false,true]"
	run -0 projbox runs
	assert_equal "${#lines[@]}" 3
	assert_has ' ~/two\x1b[2J'
	run -125 inside a 'projbox runs'
	refute inside a 'cat ~/.local/state/projbox/repos/*/runs/$PROJBOX/status.json'

	kill -TSTP "$first"
	wait_for runs_show 'any(.suspended)'
	kill -9 "$first"
	wait_for runs_show 'map(.agent) == ["mock"]'
	echo '{"format": 2, "pid": "later"}' | tee "$HOME"/.local/state/projbox/repos/two*/runs/*/status.json
	runs_show '.[0] | keys == ["id", "suspended"]'
	projbox runs | grep -q '?'
	run -125 projbox runs --jsno
	assert_has 'did you mean --json'
}

@test "the report leaves out what was allowed mid-run, and gives today's rule for the rest" {
	start_web
	serve sink python3 "$TOP/tests/servers/sink.py" tcp 127.0.0.1 0
	user_policy '[inspect]' "route = GET git.test:$WEB/one"
	report_of "for host in allowed.test other.test denied.test git.test; do curl http://\$host:$WEB/two; done
		curl http://git.test:$WEB/three; curl http://loopback.wild.test:$PORT/; curl https://second.test/" \
		--agent mock --allow "*.wild.test:$PORT" --allow "git.test:$WEB"
	user_policy '[inspect]' "route = GET git.test:$WEB/two"
	projbox allow "allowed.test:$WEB" second.test "localhost:$PORT"
	projbox deny denied.test
	finish
	output=$(grep refused <<<"$output")
	assert_has "refused other.test:$WEB (default deny)"
	assert_has "refused denied.test:$WEB (deny = denied.test)"
	assert_has "refused GET git.test:$WEB/three"
	assert_equal "$(wc -l <<<"$output")" 3
}

@test "the report leaves out a push that was allowed mid-run" {
	linux_only "the test network's names and addresses"
	make_server_repos
	start_https
	git remote add origin "${HTTPS/git.test/me:$PASSWORD@git.test}/repo.git"
	commit
	report_of 'git push origin main; git push origin HEAD:theirs'
	user_policy '[git]' 'push = main'
	finish
	assert_has 'refused the push of refs/heads/theirs to git.test (push = main)'
	assert_lacks refs/heads/main

	user_policy '[git]' 'push = none'
	report_of 'git push origin main'
	wait_for logged '.verdict == "deny" and .rule == "push = none"'
	user_policy
	finish
	assert_lacks refused
}

@test "the report names a withheld token after a 401 from its host, and only then" {
	linux_only "the test network's names and addresses"
	serve origin python3 "$TOP/tests/servers/origin.py" allowed.test
	reply() { echo "curl -s 'http://$1:$PORT/raw?HTTP/1.1%20$2%20X%0d%0aContent-Length:0%0d%0a%0d%0a'"; }
	export REGISTRY_TOKEN=value-of-the-token OTHER_TOKEN=another-value API_KEY=a-third-value
	script="$(reply registry.test 401); $(reply other.test 404); $(reply api.test 401)"
	user_policy '[network]' "allow = registry.test:$PORT other.test:$PORT api.test:$PORT"
	run -0 projbox sh -c "$script"
	assert_has 'registry.test answered 401, and $REGISTRY_TOKEN stays outside'
	assert_has 'projbox allow --pass REGISTRY_TOKEN'
	assert_equal "$(grep -c 'answered 401' <<<"$output")" 1
	refute grep -q value-of <(log_lines)
	projbox allow --pass REGISTRY_TOKEN
	run -0 projbox sh -c "$script"
	assert_lacks 'answered 401'

	make_server_repos
	start_https
	user_policy '[inspect]' 'hosts = other.test'
	run -0 projbox --allow "other.test:$PORT" curl -s "https://other.test:$PORT/repo.git/info/refs"
	assert_has 'other.test answered 401, and $OTHER_TOKEN'
}

@test "the report names commits that were left unsigned, and its command signs them" {
	needs ssh-keygen
	commit='git commit -q --allow-empty -m'
	run -0 projbox sh -c "$commit before"
	assert_lacks unsigned
	ssh-keygen -q -t ed25519 -N '' -f "$SCRATCH/key"
	git config --global gpg.format ssh
	git config --global user.signingKey "$SCRATCH/key"
	git config --global commit.gpgSign true
	run -0 projbox sh -c "$commit gone; git reset -q --hard HEAD^"
	assert_lacks unsigned

	run -0 projbox sh -c "git switch -qc 'a;b'; $commit one; $commit \"\$(seq 9000)\"; git switch -q main"
	assert_has '2 new commits on a;b are unsigned'
	assert_lacks 'on main'
	eval "$(sed -n 's/.*to sign, run outside the sandbox: //p' <<<"$output")"
	assert_equal "$(git log --format=raw | grep -c '^gpgsig')" 2
	git merge-base --is-ancestor main HEAD

	report_of true
	$commit outside
	finish
	assert_lacks unsigned
	run -0 projbox sh -c 'git switch -q main; git merge -q --no-ff -m merged "a;b"'
	assert_has '1 new commit on main is unsigned'
	assert_has 'by hand'
	run -0 projbox sh -c "git switch -q --detach; $commit loose"
	assert_has '1 new commit on HEAD is unsigned'
}
