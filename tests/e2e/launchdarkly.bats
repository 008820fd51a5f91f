#!/usr/bin/env bats
# The policy flag.
# shellcheck disable=SC2016,SC2030,SC2031 # jq has variables too, and each test is a subshell

load helpers
load live
load launchdarkly

@test "a flag allows and denies hosts, and never beats a local deny" {
	serve_policy '{"v": 1, "allow": ["other.test:*", "denied.test:*"], "deny": ["api.test"]}'
	start_run a
	reaches a allowed.test
	reaches a other.test
	refused a api.test 'launchdarkly projbox-policy v1'
	refused a denied.test config.ini
	refused a wild.test 'projbox allow'
	wait_for logged '.host == "other.test" and .source == "launchdarkly projbox-policy v1"'
	wait_for logged '.event == "flag" and .version == 1 and .reason == "FALLTHROUGH" and .status == "ok"'
}

@test "a new deny closes the open tunnel to its host, and no other" {
	serve_policy '{}'
	start_streaming a
	open_tunnel a allowed.test
	open_tunnel a api.test
	serve_policy '{"deny": ["api.test"]}'
	wait_for tunnel_closed a api.test
	refused a api.test 'projbox-policy v2'
	refute tunnel_closed a allowed.test
}

@test "switching the documented flag off stops all traffic, and switching it on resumes it" {
	local flag
	flag=$(awk '/```json/ { on = 1; next } /```/ { on = 0 } on' "$TOP/docs/team.md" |
		jq -s '{variations: .[:2], offVariation: 1}')
	service flag "$flag"
	start_streaming a
	open_tunnel a allowed.test
	service flag "$(jq '.on = false' <<<"$flag")"
	wait_for tunnel_closed a allowed.test
	refused a allowed.test kill
	wait_for logged '.event == "flag" and .reason == "OFF"'
	service flag "$flag"
	wait_for reaches a allowed.test
}

@test "the kill switch cuts a client that knows no proxy" {
	serve_policy '{}'
	start_streaming a
	inside a "curl -sSN --noproxy '*' http://allowed.test:$WEB/forever >direct 2>&1 &"
	wait_for grep -qs hello direct
	serve_policy '{"kill": true}'
	wait_for grep -q 'reset by peer' direct
	wait_for logged '.host == "allowed.test" and .rule == "kill"'
}

@test "a flag can open a port of the host's loopback during a run, and the kill switch shuts it" {
	local request="curl -fs -d '' -o /dev/null http://127.0.0.1:$LD_PORT/control/state"
	serve_policy '{}'
	start_streaming a
	refute inside a "$request"
	serve_policy "{\"allow\": [\"localhost:$LD_PORT\"]}"
	wait_for inside a "$request"
	serve_policy "{\"allow\": [\"localhost:$LD_PORT\"], \"kill\": true}"
	wait_for refused a allowed.test kill
	refute inside a "$request"
	wait_for logged ".port == $LD_PORT and .rule == \"kill\""
}

@test "targeting sees the user, the repository without its password, and the agent" {
	git remote add origin https://someone:hunter2@git.test/acme/app.git
	service flag '{"variations": [{}, {"kill": true}], "rules": [{"id": "r", "variation": 1, "clauses": [
		{"contextKind": "repo", "attribute": "key", "op": "in", "values": ["git.test/acme/app"]},
		{"contextKind": "agent", "attribute": "key", "op": "in", "values": ["codex"]}]}]}'
	assert_equal "$(get allowed.test)" hello
	run box --agent codex curl -s "http://allowed.test:$WEB/"
	assert_has kill
	wait_for logged '.event == "flag" and .reason == "RULE_MATCH"'
	assert_equal "$(requests poll '.[0].context')" \
		"{\"kind\":\"multi\",\"user\":{\"key\":\"$USER\"},\"repo\":{\"key\":\"git.test/acme/app\"},\"agent\":{\"key\":\"other\"}}"
}

@test "after each event of a script, projbox and the official client SDK hold the same value" {
	local step=0 event value expected
	serve_policy '{"deny": ["start.test"]}'
	start_streaming a
	background sdk node "$TOP/tests/tools/launchdarkly_client.mjs" "http://127.0.0.1:$LD_PORT" \
		"$CLIENT_ID" "$SCRATCH/sdk"
	wait_for streams_open 2
	while read -r expected event value; do
		step=$((step + 1))
		service send "{\"event\": \"$event\", \"value\": $value}"
		service send "{\"event\": \"patch\", \"value\": {\"key\": \"step\", \"value\": $step, \"version\": $((1000 + step))}}"
		wait_for grep -q "\"step\":$step," "$SCRATCH/sdk.out"
		assert_equal "$(jq -r "select(.step == $step) | .value.deny[0] // \"none\"" "$SCRATCH/sdk.out")" "$expected"
		wait_for first_flag_deny_is "$expected"
	done <<-'SCRIPT'
		newer.test patch {"key": "projbox-policy", "value": {"deny": ["newer.test"]}, "version": 200}
		newer.test patch {"key": "projbox-policy", "value": {"deny": ["equal.test"]}, "version": 200}
		newer.test patch {"key": "projbox-policy", "value": {"deny": ["older.test"]}, "version": 199}
		newer.test patch {"key": "unrelated", "value": {"deny": ["unrelated.test"]}, "version": 300}
		newer.test delete {"key": "projbox-policy", "version": 200}
		newer.test novelty {"key": "projbox-policy", "value": {}, "version": 400}
		none delete {"key": "projbox-policy", "version": 210}
		none patch {"key": "projbox-policy", "value": {"deny": ["stale.test"]}, "version": 205}
		back.test patch {"key": "projbox-policy", "value": {"deny": ["back.test"]}, "version": 211}
		lower.test put {"projbox-policy": {"value": {"deny": ["lower.test"]}, "version": 5}}
		none put {}
		fresh.test patch {"key": "projbox-policy", "value": {"deny": ["fresh.test"]}, "version": 1}
	SCRIPT
	# One event in the log for the start, and one for each of the six that changed the value.
	assert_equal "$(log_lines | jq -s 'map(select(.event == "flag")) | length')" 7
}

first_flag_deny_is() {
	[ "$(inside a 'projbox policy --json' | jq -r '.launchdarkly.deny[0] // "none"')" = "$1" ]
}

@test "a Relay Proxy's pings bring the change" {
	service mode '{"relay": true}'
	serve_policy '{}'
	start_streaming a
	open_tunnel a allowed.test
	serve_policy '{"deny": ["allowed.test"]}'
	wait_for tunnel_closed a allowed.test
	refused a allowed.test 'projbox-policy v2'
}

@test "polls bring the flag, and its changes, while the stream is down" {
	serve_policy '{}'
	start_streaming a
	reaches a allowed.test
	service flag '{"variations": [{"deny": ["allowed.test"]}], "quietly": true}'
	service mode '{"stream": 500}'
	service drop
	wait_for refused a allowed.test 'projbox-policy v2'
	run get allowed.test
	assert_has 'projbox-policy v2'
	assert_lacks saved
}

@test "an older answer to a poll does not undo what the stream said" {
	serve_policy '{"deny": ["allowed.test"]}'
	start_streaming a
	wait_for refused a allowed.test 'projbox-policy v1'
	polls=$(requests poll length)
	service mode '{"stream": 500, "poll": "stale"}'
	service drop
	wait_for requests poll "length > $polls"
	reaches a api.test
	refused a allowed.test 'projbox-policy v1'
}

@test "each region has its own hosts, reached through the user's corporate proxy" {
	local pair
	serve_policy '{"deny": ["allowed.test"]}'
	use_corporate_proxy
	for pair in us=launchdarkly.com eu=eu.launchdarkly.com federal=launchdarkly.us; do
		service mode "{\"domain\": \"${pair#*=}\"}"
		configure_without_url "region = ${pair%=*}" 'required = yes'
		start_run "${pair%=*}"
		refused "${pair%=*}" allowed.test 'projbox-policy v1'
		wait_for requests proxy "map(.target) | contains([\"clientsdk.${pair#*=}:443\",
			\"clientstream.${pair#*=}:443\", \"events.${pair#*=}:443\"])"
	done
}

@test "policy and why show the flag's rules and version, with one poll each and nothing else" {
	serve_policy '{"allow": ["other.test"], "deny": ["api.test"]}'
	run -0 projbox policy
	assert_has 'api.test'
	assert_has 'launchdarkly projbox-policy v1'
	run -0 projbox why other.test
	assert_has 'launchdarkly projbox-policy v1'
	run -1 projbox why api.test
	assert_has 'deny = api.test'
	assert_equal "$(service state | jq -c '.requests | map(.kind)')" '["poll","poll","poll"]'
}

@test "analytics name the context and count the flag, unless events = no" {
	service flag '{"variations": [{"kill": false}], "trackEvents": true}'
	box true
	wait_for requests events 'length > 0'
	run -0 requests events '.[-1].headers'
	assert_has '"x-launchdarkly-event-schema":"4"'
	assert_has '"x-launchdarkly-payload-id":"'
	assert_has '"user-agent":"projbox/'
	assert_equal "$(requests events '.[-1].body | map(.kind)')" '["identify","feature","summary"]'
	assert_equal "$(requests events '.[-1].body[0].context.repo.key')" '"repo"'
	assert_equal "$(requests events '.[-1].body[2].features["projbox-policy"].counters')" \
		'[{"value":{"kill":false},"variation":0,"version":1,"count":1}]'
	service reset
	serve_policy '{}'
	configure 'events = no'
	box true
	assert_equal "$(requests events length)" 0
}

@test "changing [launchdarkly] during a run switches to the new flag" {
	serve_policy '{}'
	service flag '{"key": "stricter", "variations": [{"deny": ["allowed.test"]}]}'
	start_streaming a
	reaches a allowed.test
	configure 'flag = stricter'
	wait_for refused a allowed.test 'launchdarkly stricter v1'
	user_policy '[network]' 'allow = allowed.test:*'
	wait_for reaches a allowed.test
	wait_for streams_open 0
}

@test "libcurl is loaded only when LaunchDarkly is configured" {
	serve_policy '{}'
	start_run with
	grep -q libcurl "/proc/$PID/maps"
	user_policy '[network]' 'allow = allowed.test'
	start_run without
	grep -q libuv "/proc/$PID/maps"
	refute grep -q libcurl "/proc/$PID/maps"
}

@test "an SDK key is refused with the reason, and neither sent nor shown" {
	configure 'client_id = sdk-00000000-dummy'
	run -125 box true
	assert_has 'it is a secret'
	assert_lacks dummy
	assert_equal "$(service state | jq '.requests | length')" 0
}

@test "doctor says whether the ID, the region or the flag is wrong" {
	use_corporate_proxy
	service mode '{"domain": "eu.launchdarkly.com"}'
	configure_without_url 'client_id = ffffffffffffffffffffffff'
	run -1 projbox doctor
	assert_has 'the ID is wrong'
	configure_without_url
	run -1 projbox doctor
	assert_has "set 'region = eu'"
	requests poll 'map(select(.headers.host != "clientsdk.launchdarkly.com").context.key) | unique == ["projbox-doctor"]'
	configure_without_url 'region = eu' 'flag = projbox-policy' 'host_flag = egress-allowlist'
	service flag '{"variations": [{}], "clientSideAvailability": {"usingEnvironmentId": false}}'
	run -1 projbox doctor
	assert_has 'the flag is wrong: projbox-policy does not exist'
	assert_has 'the host flag is wrong'
	serve_policy '{"deny": ["https://example.com"]}'
	service mode '{"stream": 403}'
	run -1 projbox doctor
	assert_has 'the flag is wrong: projbox-policy: in "deny"'
	assert_has 'the stream is down'
	serve_policy '{"deny": ["example.com"]}'
	service flag '{"key": "egress-allowlist", "variations": [true, false]}'
	service mode '{"stream": 0}'
	run -0 projbox doctor
	assert_has 'projbox-policy v3 is valid: 0 allowed, 1 denied'
}
