#!/usr/bin/env bats
# Runs the commands on the manual's task pages, with a script in the place of the agent.
# shellcheck disable=SC2016 # the agent's shell expands these

load helpers

setup() {
	common_setup
	mkdir -p ~/tools/bin
	printf '#!/bin/sh\necho "${PROJBOX:?}" >"by-$PROJBOX"\n[ ! -d ../lib ] || touch ../lib/by-agent || :\n' >~/tools/bin/claude
	chmod +x ~/tools/bin/claude
	PATH=$HOME/tools/bin:$PATH
	git remote add origin https://allowed.test/app.git
}

# commands PAGE [NUMBER]: the page's blocks of shell commands, or one of them.
commands() { awk -v only="${2-}" '/^```sh/ { on = ++n == only || !only; next } /^```/ { on = 0 } on' "$TOP/docs/$1.md"; }

# follow COMMANDS: every one must succeed. Each question is answered with yes.
follow() {
	[ -n "$1" ]
	run -0 bash -exc "$1" < <(yes)
}

@test "every page that has commands is followed here" {
	run grep -l '^```sh' "$TOP"/docs/*.md
	for page in "${lines[@]}"; do
		[[ $page == */performance.md ]] || grep -q "commands $(basename "$page" .md)" "$BATS_TEST_FILENAME"
	done
}

@test "the first day" {
	follow "$(commands first-day)"
	assert_has "added     by-"
	assert_has "allowed: write $HOME/notes"
}

@test "unattended and parallel agents" {
	new_repo ~/lib
	follow "$(commands unattended)"
	assert_equal "$(git ls-files 'by-*' | wc -l)" 1
	git rev-parse --verify projbox/docs
	[ -e ~/lib/by-agent ]
}

@test "going back" {
	follow "$(commands going-back 1)"
	id=$(projbox changes --json | jq -r .run)
	follow "$(commands going-back 2)"
	follow "$(commands going-back 3 | sed "s/3f9c/$id/; s/\$/\\ncat README/")"
	assert_equal "$(grep -x 'hello\|oops' <<<"$output" | paste -sd' ' -)" "oops hello oops"
	assert_equal "$(cat plan.md)" draft
	follow "$(commands going-back 4)"
	run -125 projbox changes "$id"
}

@test "editors" {
	follow "$(commands editors)"
	cat by-*
	projbox why --lend browser
}

@test "CI" {
	follow "$(commands ci)"
	assert_equal "${lines[-1]}" 0
}

@test "a team" {
	follow "$(commands team)"
	run ! env CLAUDECODE=1 git commit --allow-empty -m unconfined
	assert_has "outside a sandbox"
}

@test "private registries and pull requests" {
	follow "$(commands private)"
	projbox why --lend pulls
}

@test "databases and containers" {
	follow "$(commands databases 1)"
	linux_only "Seatbelt does not nest"
	[ "$UID" -ne 0 ] || skip "root may not nest"
	needs podman crun busybox
	trusted_certificate registry.test
	serve images python3 "$TOP/tests/servers/images.py" registry.test "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	cp "$SSL_CERT_FILE" ca.pem
	projbox allow "registry.test:$PORT"
	SSL_CERT_FILE=$REPO/ca.pem follow "$(commands databases 2 | sed "s|docker.io/library/busybox|registry.test:$PORT/box|")"
}

@test "troubleshooting" {
	printf 'all:\n\t-cat ~/.toolrc\n' >Makefile
	touch ~/.toolrc
	box true
	follow "$(commands troubleshooting)"
	assert_has "projbox allow --read"
}
