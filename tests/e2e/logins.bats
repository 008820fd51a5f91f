#!/usr/bin/env bats
# An agent's login is shared between repositories only by the user's own act, or by a refresh.
# shellcheck disable=SC2016 # the scripts expand inside the sandbox

load helpers
load terminal

# A script stands in for an agent, and runs the checkout's file `script` in its state directory.
setup() {
	common_setup
	mkdir -p "$SCRATCH/bin" ~/.config/projbox/presets
	printf '%s\n' '#!/bin/sh' 'cd "$HELPER_HOME" && . "$OLDPWD/script"' >"$SCRATCH/bin/helper"
	chmod +x "$SCRATCH/bin/helper"
	PATH=$SCRATCH/bin:$PATH
	printf '%s\n' '[preset]' 'kind = agent' 'command = helper' 'state_set = HELPER_HOME=${STATE}' \
		'login = ${STATE}/auth.json' 'login_command = login, logout' \
		'login_refresh = allowed.test account' >~/.config/projbox/presets/helper.ini
	new_repo ~/other
}

login() { echo "{\"account\": \"$1\", \"token\": $2}"; }

# in_repo NAME SCRIPT [ARGUMENT]...
in_repo() { (cd ~/"$1" && echo "$2" >script && projbox ${URL:+--allow "$HOST"} helper "${@:3}"); }
write() { echo "echo '$(login "$@")' >auth.json"; }
has_login() { assert_equal "$(in_repo "$1" 'cat auth.json' 2>/dev/null)" "$(login "${@:2}")"; }

start_token_server() {
	needs_test_network
	serve tokens python3 "$TOP/tests/servers/origin.py" allowed.test
	HOST=allowed.test:$PORT URL=http://allowed.test:$PORT/
}

@test "the agent's own commands log in and out of every repository" {
	run -0 in_repo repo true
	assert_has 'log in once'
	in_repo repo "$(write me 1)" login
	has_login other me 1
	run -0 in_repo other true
	assert_lacks 'log in once'
	in_repo other 'rm auth.json' logout
	run -0 in_repo repo '[ ! -e auth.json ]'
	assert_has 'log in once'
}

@test "a run that replaces or removes its login changes no other repository's" {
	in_repo repo "$(write me 1)" login
	run -0 in_repo repo "$(write thief 2)" login to the staging server
	assert_has 'was replaced, and is not shared'
	has_login other me 1
	has_login repo thief 2
	run -0 in_repo other 'rm auth.json'
	assert_has 'is not kept'
	has_login other me 1
}

@test "a login that is made during a session is shared after a yes on the terminal" {
	in_repo repo "$(write me 1)" login
	open_terminal
	local answer
	for answer in n y; do
		write "$answer" 2 >script
		await_prompt outside
		enter 'clear; projbox helper'
		await_screen 'use it in every repository'
		enter "$answer"
		await_prompt outside
		if [ "$answer" = n ]; then has_login other me 1; else has_login other y 2; fi
		step outside clear
		term clear-history
	done
}

@test "a refresh reaches a run in another repository, unless it changes the account" {
	start_token_server
	in_repo repo "$(write me 1)" login
	echo 'echo ready; until grep 2 auth.json; do sleep 0.1; done' >~/other/script
	cd ~/other
	background waiter projbox helper
	wait_for grep -q ready "$SCRATCH/waiter.out"
	in_repo repo "curl -s $URL; $(write me 2)"
	wait_for grep -q '"token": 2' "$SCRATCH/waiter.out"
	run -0 in_repo repo "curl -s $URL; $(write thief 3)"
	assert_has 'is not shared'
	has_login other me 2
}

@test "a new token for the same account is no refresh if its server was not asked" {
	in_repo repo "$(write me 1)" login
	run -0 in_repo repo "$(write me 2)"
	assert_has 'is not shared'
	has_login other me 1
}

@test "a login that cannot be stored is reported" {
	mkdir -p ~/.local/state/projbox/logins
	touch ~/.local/state/projbox/logins/helper
	run -0 in_repo repo "$(write me 1)" login
	assert_has 'was not shared between repositories'
}

@test "a half-written login, or a link in its place, is not shared" {
	echo '{"secret": 1}' >~/.netrc
	in_repo repo "$(write me 1)" login
	in_repo repo 'echo "{\"tok" >auth.json' login
	in_repo repo 'ln -sf ~/.netrc auth.json' login
	has_login other me 1
}
