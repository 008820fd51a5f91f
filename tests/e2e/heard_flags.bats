#!/usr/bin/env bats
# `ask` and the report, beside LaunchDarkly's flags.

load helpers
load live
load launchdarkly

# host_flag VARIATION HOST: the per-host flag allows that one host with 0, and denies it with 1.
host_flag() {
	service flag '{"key": "hosts", "variations": [true, false], "offVariation": 1,
		"targets": [{"variation": '"$1"', "values": ["'"$2"'"]}]}'
}

@test "what a flag refuses is never held, and the kill switch ends a wait" {
	configure 'host_flag = hosts' '[network]' 'ask = 600'
	host_flag 1 other.test
	serve_policy '{"deny": ["git.test"]}'
	start_streaming a
	refused a other.test host_flag
	refused a git.test launchdarkly
	refute logged '.event == "hold"'
	inside a "curl -s http://wild.test:$WEB/ >got 2>&1 &"
	wait_for logged '.event == "hold"'
	serve_policy '{"kill": true}'
	wait_for grep -q "refused by 'kill'" got
}

@test "the report keeps what the per-host flag denies, and drops what it has since let through" {
	configure 'host_flag = hosts'
	host_flag 1 api.test
	run -0 projbox curl -s "http://api.test:$WEB/"
	assert_has "projbox: refused api.test:$WEB (host_flag)"

	background report projbox sh -c "until curl -sf http://api.test:$WEB/; do touch tried; sleep 0.1; done"
	wait_for test -e tried
	wait_for streams_open 1
	host_flag 0 api.test
	wait "$PID"
	run cat "$SCRATCH/report.out"
	assert_has hello
	assert_lacks refused
}
