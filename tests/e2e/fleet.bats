#!/usr/bin/env bats
# `only`, in policy files and in LaunchDarkly's flag, and what refusals advise.

load helpers
load live
load launchdarkly

@test "no grant of any layer opens a host outside the machine's list" {
	linux_kernel_only "only the test network has a system file to change"
	printf '%s\n' '[network]' 'only = allowed.test' 'only = *.wild.test, flags.test' >/etc/projbox/config.ini
	serve_policy '{"allow": ["other.test:*"]}'
	approved_policy '[network]' 'allow = second.test:*' 'only = second.test allowed.test api.test other.test'
	assert_equal "$(get allowed.test)" hello
	for host in api.test other.test second.test 192.0.2.10 localhost; do
		run box --allow "$host:$WEB" curl -s --noproxy '' "http://$host:$WEB/"
		assert_lacks hello
		assert_has "ask whoever manages this machine"
	done
	run -1 projbox allow other.test
	# The list grants nothing itself.
	run -1 projbox why a.wild.test
}

@test "an agent that adds to the repository's list, or removes it, widens nothing" {
	repo_policy '[network]' 'only = allowed.test'
	box sh -c 'echo "only = api.test" >>.agentbox.ini'
	run -1 projbox why "api.test:$WEB"
	assert_has "projbox trust"
	assert_equal "$(get allowed.test 2>/dev/null)" hello
	mv .agentbox.ini ../wider
	run -1 projbox why "api.test:$WEB"
	mv ../wider .agentbox.ini && projbox trust --yes
	assert_equal "$(get api.test)" hello
	repo_policy '[network]' 'only ='
	run -125 box true
}

@test "the flag's list takes hold at once, shows its note, and outlasts an outage and an invalid value" {
	serve_policy '{}'
	start_streaming a
	reaches a api.test
	serve_policy '{"only": ["allowed.test"], "note": "ask in #security\u001b[2J"}'
	wait_for refused a api.test 'its note says: ask in #security\x1b[2J'
	reaches a allowed.test
	serve_policy '{"only": ["allowed.test", "api.test"], "dney": []}'
	wait_for inside a 'projbox policy --json | grep -q invalid'
	refused a api.test only
	kill "$PID" && wait "$PID" || true
	configure 'url = http://127.0.0.1:1'
	run get api.test
	assert_has '(saved)'
	assert_lacks hello
	assert_equal "$(get allowed.test 2>/dev/null)" hello
	jq -e '.format == 2' ~/.local/state/projbox/repos/*/launchdarkly/*.json
	configure
	serve_policy '{}'
	assert_equal "$(get api.test)" hello
}

@test "the start line tells of the kill switch, and a refusal of the line that waits for approval" {
	serve_policy '{"kill": true, "note": "back at noon"}'
	run -0 projbox true
	assert_has "with 0 hosts allowed"
	assert_has "the kill switch is on"
	assert_has "back at noon"
	serve_policy '{}'
	repo_policy '[network]' 'allow = other.test:*'
	run get other.test
	assert_has ".agentbox.ini:2 allows it once approved; run outside the sandbox: projbox trust"
	assert_lacks "projbox allow"
}
