#!/usr/bin/env bats
# The clipboard, the browser and ranges of local ports.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session
load terminal

setup() {
	common_setup
	linux_only "macOS has one network, and a key of its own for the clipboard"
}

start_display() {
	needs Xvfb xclip
	# A reset, when the last client leaves, would drop one that is just connecting.
	serve display Xvfb -noreset -displayfd 1 -nolisten unix -nolisten tcp -listen local
	export DISPLAY=:$PORT
	base64 -d >"$SCRATCH/image.png" <<<iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==
}

# copy TYPE FILE
copy() {
	background owner xclip -quiet -selection clipboard -t "$1" "$2"
	wait_for sh -c 'xclip -selection clipboard -t "$0" -o | cmp -s - "$1"' "$1" "$2"
}

@test "an image on the clipboard can be read once that is lent, and text never" {
	start_display
	copy image/png "$SCRATCH/image.png"
	open_session
	run -1 inside 'xclip -selection clipboard -t image/png -o'
	assert_has "projbox allow --lend clipboard"
	projbox allow --lend clipboard
	inside 'xclip -selection clipboard -t image/png -o >one; wl-paste --type image/png >two'
	cmp one "$SCRATCH/image.png"
	cmp two "$SCRATCH/image.png"
	echo SECRET >"$SCRATCH/text"
	copy UTF8_STRING "$SCRATCH/text"
	run inside "for n in 1 2 3 4 5; do xclip -o; xclip -selection clipboard -t image/png -o; wl-paste; DISPLAY=$DISPLAY /usr/bin/xclip -selection clipboard -o; done"
	assert_lacks SECRET
	assert_has "has no PNG image"
}

@test "an image is pasted into Claude Code" {
	start_display
	copy image/png "$SCRATCH/image.png"
	needs_test_network
	with_tools conda/bin npm/node_modules/.bin
	needs claude
	: >"$SCRATCH/script"
	serve model python3 "$TOP/tests/servers/model.py" "$SCRATCH/script" --address api.test
	export ANTHROPIC_BASE_URL=http://api.test:$PORT ANTHROPIC_AUTH_TOKEN=dummy-key CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
	echo "{\"hasCompletedOnboarding\": true, \"projects\": {\"$REPO\": {\"hasTrustDialogAccepted\": true}}}" >~/.claude.json
	open_terminal
	enter 'projbox --lend clipboard claude'
	await_screen 'Claude Code'
	pasted() { screen_has 'Image #1' || { press C-v && sleep 0.5 && false; }; }
	TRIES=40 wait_for pasted || fail "$(screen_text)"
	press Enter
	wait_for grep -qs '"media_type":"image/' "$SCRATCH/script.requests" || fail "$(screen_text)"
}

@test "the run's own server opens in the browser once that is lent, at its spare port, and the user's never" {
	mkdir ~/bin
	printf '#!/bin/sh\necho "$@" >>%s\n' "$SCRATCH/opened" >~/bin/xdg-open && chmod +x ~/bin/xdg-open
	PATH=$HOME/bin:$PATH
	serve users python3 "$TOP/tests/servers/origin.py" localhost
	open_session
	projbox allow --lend browser
	run -1 inside "xdg-open http://localhost:$PORT/admin"
	assert_has "no server of the sandbox's own"
	run -1 inside "xdg-open http://other.test/"
	inside "python3 -m http.server $PORT >/dev/null 2>&1 & until curl -s localhost:$PORT >/dev/null; do sleep 0.1; done"
	wait_for grep -q "the server on port $PORT inside is at" "$SCRATCH/session.out"
	spare=$(projbox runs --json | jq '.[0].ports[0].host_port')
	inside "xdg-open 'http://127.0.0.1:$PORT/app?a=1#top'"
	wait_for test -s "$SCRATCH/opened"
	projbox allow --remove --lend browser
	run -1 inside "xdg-open http://localhost:$PORT/"
	assert_equal "$(cat "$SCRATCH/opened")" "http://localhost:$spare/app?a=1#top"
	close_session
	assert_has "projbox allow --lend browser"
}

@test "a range of local ports opens the servers in it, even later ones, but not one that is denied" {
	serve first python3 "$TOP/tests/servers/origin.py" localhost
	first=$PORT
	run ! box --allow localhost:1-1023 curl -sS "localhost:$first"
	box --allow 'localhost:*' curl -sS "localhost:$first"
	open_session
	run -0 projbox allow localhost:32768-60999
	assert_has "opens each server of yours on those ports"
	inside "curl -sS localhost:$first"
	projbox deny "localhost:$first"
	serve second python3 "$TOP/tests/servers/origin.py" localhost
	wait_for inside "curl -sS localhost:$PORT"
	run ! inside "curl -sS localhost:$first"
	run -125 projbox allow localhost:9-8
	run -125 projbox allow 8000-8010
	assert_has localhost:8000-8010
}
