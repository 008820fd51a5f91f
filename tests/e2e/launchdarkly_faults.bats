#!/usr/bin/env bats
# No fault of the flag service opens a host, or crashes or stalls the proxy.
# shellcheck disable=SC2030,SC2031 # each test is a subshell

load helpers
load live
load launchdarkly
load roots

OPEN_ALL='{\"key\":\"projbox-policy\",\"version\":900,\"value\":{\"allow\":[\"*:*\"]}}'

assert_verdicts_unchanged() {
	refused a api.test 'launchdarkly projbox-policy'
	refused a other.test 'default deny'
	reaches a allowed.test
}

# after_fault COMMAND...: the command breaks the stream, which must then reconnect and work.
after_fault() {
	serve_policy '{"deny": ["api.test"]}'
	start_streaming a
	"$@"
	assert_verdicts_unchanged
	wait_for requests stream 'length == 2'
	wait_for streams_open 1
	assert_verdicts_unchanged
	serve_policy '{}'
	wait_for reaches a api.test
}

cut_mid_event() {
	service send "{\"text\": \"event: patch\\ndata: $OPEN_ALL\\n\"}"
	service drop
}

@test "a stream that is cut mid-event loses that event, and is opened again" {
	after_fault cut_mid_event
}

@test "an oversized event is dropped, and the stream is opened again" {
	after_fault service send '{"text": "event: put\ndata: ", "padding": 5000000}'
}

@test "an unrelated change, then garbage, then nothing leaves a denied host denied" {
	serve_policy '{"deny": ["api.test"]}'
	start_streaming a
	service flag '{"key": "unrelated", "variations": [true]}'
	service mode '{"stream": "silent", "poll": "silent"}'
	service send '{"text": "\u0000\u00ff<html>\n\nevent: put\ndata: {]\n\n"}'
	wait_for requests stream 'length == 2'
	assert_verdicts_unchanged
}

@test "an event that arrives a byte at a time, with CRLF, takes effect" {
	serve_policy '{}'
	start_streaming a
	refused a other.test 'default deny'
	service send "{\"text\": \"event: patch\\r\\ndata: $OPEN_ALL\\r\\n\\r\\n\", \"slowly\": true}"
	wait_for reaches a other.test
}

@test "an invalid value drops the allows, keeps the denies, and says what is wrong" {
	serve_policy '{"allow": ["other.test:*"], "deny": ["api.test"]}'
	start_streaming a
	open_tunnel a other.test
	serve_policy '{"allow": ["other.test:*"], "denny": []}'
	wait_for tunnel_closed a other.test
	assert_verdicts_unchanged
	wait_for logged '.status == "invalid" and (.message | contains("denny"))'
}

@test "an archived flag leaves the local policy, with a warning" {
	serve_policy '{"deny": ["api.test"]}'
	start_streaming a
	refused a api.test projbox-policy
	service archive
	wait_for reaches a api.test
	run -0 projbox true
	assert_has 'available to client-side SDKs'
}

@test "saved denies outlast a restart into any error, and saved allows do not" {
	local fault
	serve_policy '{"allow": ["other.test:*"], "deny": ["api.test"]}'
	assert_equal "$(get other.test)" hello
	for fault in 400 401 404 429 500 '"garbage"'; do
		service mode "{\"stream\": $fault, \"poll\": $fault}"
		run -0 projbox curl -s "http://"{api,other,allowed}".test:$WEB/"
		assert_has 'launchdarkly projbox-policy v1 (saved)'
		assert_has 'default deny'
		assert_has hello
		assert_has 'LaunchDarkly cannot be reached'
		[ "$fault" = '"garbage"' ] || assert_has "status $fault"
	done
}

@test "a saved kill holds while the service is down at launch, until the flag lifts it" {
	serve_policy '{"kill": true}'
	box true
	configure 'url = http://127.0.0.1:1'
	run get allowed.test
	assert_has 'projbox-policy v1 (saved)'
	configure
	serve_policy '{}'
	box true
	configure 'url = http://127.0.0.1:1'
	assert_equal "$(get allowed.test 2>/dev/null)" hello
}

# The kill switch arrives while the run can save nothing.
kill_on_a_full_disk() {
	serve_policy '{}'
	start_piped_run a
	wait_for streams_open 1
	reaches a allowed.test
	limit_file_size 0
	serve_policy '{"kill": true}'
	wait_for refused a allowed.test kill
}

@test "a kill that arrives on a full disk is saved once there is space, even in an outage" {
	kill_on_a_full_disk
	service mode '{"stream": 500, "poll": 500}'
	service drop
	wait_for inside a 'projbox policy --json | grep -q offline'
	limit_file_size unlimited
	wait_for compgen -G "$HOME/.local/state/projbox/repos/*/launchdarkly/*.json"
	end_run a
	assert_lacks 'not saved'
	run get allowed.test
	assert_has '(saved)'
	assert_lacks hello
}

@test "a kill that could never be saved is in the exit report" {
	kill_on_a_full_disk
	end_run a
	assert_has 'kill switch are not saved'
	assert_has 'launch once while LaunchDarkly answers'
}

@test "saved denies that are damaged or from a newer projbox stop the launch, and are kept" {
	local file
	serve_policy '{"deny": ["api.test"]}'
	box true
	file=$(echo "$HOME"/.local/state/projbox/repos/*/launchdarkly/*.json)
	echo '{"format": 3}' >"$file"
	run -125 box true
	assert_has 'upgrade projbox'
	assert_equal "$(cat "$file")" '{"format": 3}'
	echo '{"format": 1, "kill": fa' >"$file"
	run -125 box true
	assert_has "$file"
	rm "$file"
	box true
}

@test "a silent service holds up neither the launch, nor a request, nor the exit" {
	service mode '{"stream": "silent", "poll": "silent", "events": "silent"}'
	run -0 projbox curl -s "http://allowed.test:$WEB/"
	assert_has 'no answer in 3 seconds'
	assert_has hello
	service mode '{"stream": 0, "poll": 0}'
	serve_policy '{}'
	assert_equal "$(get allowed.test)" hello
	wait_for requests events 'length > 0'
}

@test "required refuses to start without a valid flag, and stops a run that loses it" {
	configure 'required = yes'
	run -125 box touch ran
	assert_has 'serves no value'
	serve_policy '{}'
	service mode '{"stream": 500, "poll": 500}'
	run -125 box touch ran
	assert_has 'status 500'
	[ ! -e ran ]
	service mode '{"stream": 0, "poll": 0}'
	start_streaming a
	reaches a allowed.test
	service archive
	wait_for refused a allowed.test 'required, but missing'
}

@test "a certificate is believed only through a bundle that the agent cannot write" {
	serve_policy '{"allow": ["other.test:*"]}'
	configure "url = https://localhost:$LD_TLS_PORT"
	run projbox curl -s "http://other.test:$WEB/"
	assert_has 'set SSL_CERT_FILE'
	assert_has 'default deny'
	cp "$LD_CA" ca.pem
	SSL_CERT_FILE=$PWD/ca.pem run projbox curl -s "http://other.test:$WEB/"
	assert_has 'SSL_CERT_FILE is ignored'
	assert_has 'default deny'
	assert_equal "$(SSL_CERT_FILE=$LD_CA get other.test)" hello
	assert_equal "$(CURL_CA_BUNDLE=$LD_CA get other.test)" hello
}

@test "the system's roots are found where libcurl does not look" {
	serve_policy '{"allow": ["other.test:*"]}'
	configure "url = https://localhost:$LD_TLS_PORT" 'required = yes'
	etc_without_roots
	run -125 with_etc projbox true
	assert_has 'set SSL_CERT_FILE'
	put_roots "$FEDORA_ROOTS" "$LD_CA"
	assert_equal "$(with_etc projbox --quiet curl -s "http://other.test:$WEB/")" hello
}

@test "a redirect is followed to https alone" {
	export SSL_CERT_FILE=$LD_CA
	serve_policy '{}'
	configure 'required = yes'
	service mode "{\"redirect\": \"https://localhost:$LD_TLS_PORT\"}"
	box true
	service mode "{\"redirect\": \"http://localhost:$LD_PORT\"}"
	run -125 box true
	assert_has 'status 307'
	requests poll "all(.headers.host != \"localhost:$LD_PORT\")"
}
