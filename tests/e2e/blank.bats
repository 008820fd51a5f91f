#!/usr/bin/env bats
# [files] blank, on Linux. profile.bats has macOS.

load helpers
load session

setup() {
	common_setup
	linux_only "on macOS a blank file looks absent"
	echo VITE_KEY=dummy-secret >.env
}

@test "blank files and directories read as empty and cannot be changed, without approval" {
	mkdir -p keys web
	echo dummy-secret | tee keys/a web/.env.local >web/plain
	ln -s web/.env.local link
	repo_policy '[files]' 'blank = .env, **/.env.*, keys'
	run -0 box sh -ec 'cat .env web/.env.local link; ls -A keys; test -f .env; test -d keys'
	assert_equal "$output" ""
	run -0 box cat web/plain
	assert_has dummy-secret
	for change in 'echo x >.env' 'rm .env' 'mv .env moved' 'ln .env linked' 'chmod 600 .env' 'touch keys/b' 'mv web moved'; do
		run ! box sh -c "$change"
	done
	assert_equal "$(cat .env)" VITE_KEY=dummy-secret
}

@test "git inside adds no blank file, and a tracked one gets a warning" {
	repo_policy '[files]' 'blank = .env'
	run -0 box git add -A
	assert_equal "$(git ls-files | xargs)" '.agentbox.ini README'
	git add .env
	run -0 box true
	assert_has 'warning: git tracks .env'
}

@test "a blank file that the user replaces or makes mid-run is blank again" {
	repo_policy '[files]' 'blank = .env, .env.local'
	open_session
	echo dummy-secret | tee .env.local >new
	mv new .env
	wait_for inside 'cat .env .env.local && test ! -s .env && test ! -s .env.local'
}

@test "in the home, what exists is blank, and a later version never shows" {
	mkdir ~/.tool
	echo dummy-secret | tee ~/.toolrc ~/.tool/token >~/.other
	user_policy '[files]' 'blank = ~/.toolrc, ~/.tool, ~/.missing'
	open_session
	mv ~/.other ~/.toolrc
	echo dummy-secret >~/.missing
	run -0 inside 'cat ~/.toolrc && ls -A ~/.tool && test ! -e ~/.missing'
	assert_equal "$output" ""
	refute inside 'echo x >~/.toolrc'
}

@test "in an overlay they are empty and cannot be changed either, until the line goes" {
	readable_home
	mkdir -p ~/.config/tool ~/.cache/keys
	echo dummy-secret | tee ~/.config/tool/rc ~/.cache/keys/a >~/.cache/token
	box sh -c 'echo >>~/.cache/token'
	user_policy '[files]' 'blank = ~/.config/tool/rc, ~/.cache/keys, ~/.cache/token'
	run -0 box sh -ec 'cd ~/.cache; cat ~/.config/tool/rc token; ls -A keys; test -f token'
	assert_equal "$output" ""
	run -1 box sh -c 'cd ~/.cache; echo x >token || rm -f token || touch keys/b || rmdir keys'
	run -1 projbox why --write ~/.cache/token
	user_policy ''
	run -0 box cat ~/.config/tool/rc ~/.cache/keys/a ~/.cache/token
	assert_equal "$(grep -c dummy-secret <<<"$output")" 3
}

@test "hide beats blank in either order, and blank stops a file from being carried in" {
	for lines in $'hide = .env\nblank = .env' $'blank = .env\nhide = .env'; do
		user_policy '[files]' "$lines"
		run -1 box cat .env
		assert_has 'Permission denied'
	done
	echo fund=false >~/.npmrc
	user_policy '[files]' 'blank = ~/.npmrc'
	run -0 box true
	refute grep -rq fund ~/.cache/projbox
	user_policy ''
	run -0 box true
	grep -rq fund ~/.cache/projbox
}

@test "why and policy name the line, and the agent cannot take it away" {
	repo_policy '[files]' 'blank = .env'
	run -1 projbox why ./.env
	assert_has "blank = .env"
	assert_has 'it reads as empty'
	run -0 projbox policy
	assert_has 'blank = .env'
	box rm .agentbox.ini
	run -0 box cat .env
	assert_lacks dummy-secret
	projbox trust --yes
	run -0 box cat .env
	assert_has dummy-secret
}

@test "blank cannot take the working directory, and a bad pattern names its line" {
	user_policy '[files]' 'blank = .'
	run -125 box true
	assert_has 'hides the working directory'
	user_policy '[files]' 'blank = {a,b}'
	run -125 box true
	assert_has 'config.ini:2'
}

@test "after init, Vite starts and serves the project without what .env holds" {
	with_tools conda/bin npm/node_modules/.bin
	needs node vite
	echo 'console.log(import.meta.env.VITE_KEY, "served")' >main.js
	# shellcheck disable=SC2016
	local fetch='vite --host 127.0.0.1 --port 5199 --strictPort & pid=$!
		until curl -sf http://127.0.0.1:5199/main.js; do kill -0 $pid || exit 1; sleep 0.1; done; kill $pid'
	run -0 box sh -c "$fetch"
	assert_has dummy-secret
	run -0 projbox init
	assert_has 'the agent can read .env;'
	take_offered_blanks
	run -0 box sh -c "$fetch"
	assert_has '"served"'
	assert_lacks dummy-secret
}
