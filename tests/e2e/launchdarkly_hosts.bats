#!/usr/bin/env bats
# The per-host boolean flag. Variation 0 is true.

load helpers
load live
load launchdarkly

# host_flag [MEMBERS]: other.test and *.wild.test are chosen to be allowed, and api.test to be denied.
host_flag() {
	local more=${1-}
	service flag "$(jq ". + {$more}" <<-'FLAG'
		{"key": "egress-allowlist", "variations": [true, false], "offVariation": 1,
		 "targets": [{"variation": 0, "values": ["other.test", "denied.test"]}, {"variation": 1, "values": ["api.test"]}],
		 "rules": [{"id": "r", "variation": 0, "clauses": [{"attribute": "key", "op": "endsWith", "values": [".wild.test"]}]}]}
	FLAG
	)"
}

lookups() { requests poll "map(select(.context.key == \"$1\")) | length"; }

@test "a host that targeting chose is allowed or denied, and any other follows the local policy" {
	configure 'host_flag = egress-allowlist'
	host_flag
	start_run a
	reaches a other.test
	reaches a A.Wild.Test
	refused a api.test host_flag
	reaches a allowed.test
	refused a git.test 'default deny'
	wait_for logged '.flag == "egress-allowlist" and .reason == "RULE_MATCH" and .version == 1'
	assert_equal "$(requests poll 'map(.context | select(.key == "a.wild.test"))[0]')" \
		"{\"kind\":\"user\",\"key\":\"a.wild.test\",\"username\":\"$USER\"}"
}

@test "a host that is denied locally stays denied, and its name is not sent" {
	configure 'host_flag = egress-allowlist'
	host_flag
	run get denied.test
	assert_has config.ini
	assert_equal "$(lookups denied.test)" 0
}

@test "a flag that is off, or false by default, denies only with strict" {
	local members
	for members in 'on: false' 'fallthrough: {variation: 1}'; do
		host_flag "$members"
		configure 'host_flag = egress-allowlist'
		run projbox curl -s "http://allowed.test:$WEB/"
		assert_has hello
		assert_lacks 'no value'
		configure 'host_flag = egress-allowlist' 'strict = yes'
		run get allowed.test
		assert_has host_flag
	done
}

@test "requests for one host share one look-up" {
	configure 'host_flag = egress-allowlist'
	host_flag
	start_streaming a
	run -0 inside a "curl -sZ --parallel-immediate 'http://other.test:$WEB/[1-8]' 2>/dev/null | grep -c hello"
	assert_equal "$output" 8
	assert_equal "$(lookups other.test)" 1
}

@test "a change to the flag closes a tunnel, and an outage then keeps the deny and drops the allow" {
	configure 'host_flag = egress-allowlist'
	host_flag
	start_streaming a
	open_tunnel a allowed.test
	open_tunnel a other.test
	host_flag 'targets: [{variation: 1, values: ["allowed.test"]}, {variation: 0, values: ["other.test"]}]'
	wait_for tunnel_closed a allowed.test
	refute tunnel_closed a other.test
	service mode '{"poll": 500}'
	host_flag
	wait_for tunnel_closed a other.test
	refused a allowed.test host_flag
	reaches a api.test
}

@test "a look-up that gets no answer leaves the request to the local policy" {
	configure 'host_flag = egress-allowlist'
	host_flag
	service mode '{"poll": "silent"}'
	run box curl -sZ --parallel-immediate "http://"{allowed,other}".test:$WEB/"
	assert_has hello
	assert_has 'default deny'
}

@test "why asks the flag about the host" {
	configure 'host_flag = egress-allowlist'
	host_flag
	run -0 projbox why other.test
	assert_has host_flag
	run -1 projbox why "api.test:$WEB"
	assert_has host_flag
}
