#!/usr/bin/env bats
# The monitor trusts nothing that the worker sends. tests/tools/fake_worker.c documents the steps,
# and include/ipc/protocol.h the fields.

load helpers

SSH_REMOTE=git@git.test:repo.git
HTTPS_REMOTE=https://git.test/repo.git

# Three listeners: $OPEN and $CLOSED on the address of the *.test names, and $LOOPBACK.
setup() {
	common_setup
	linux_only "the test network's names and addresses"
	serve open python3 "$TOP/tests/servers/counter.py" allowed.test
	OPEN=$PORT
	serve closed python3 "$TOP/tests/servers/sink.py" tcp allowed.test 0
	CLOSED=$PORT
	serve loopback python3 "$TOP/tests/servers/sink.py" tcp 127.0.0.1 0
	LOOPBACK=$PORT
	policy
}

policy() {
	user_policy '[network]' "allow = allowed.test:$OPEN" "allow = api.test:$OPEN" \
		'allow = loopback.test:*' 'allow = git.test:*' 'deny = denied.test' "$@"
}

# Remotes, and an ssh and a credential helper that leave a mark in $MARKS.
lend() {
	MARKS=$SCRATCH/marks
	mkdir ~/bin
	cat >~/bin/ssh <<-EOF
		#!/bin/sh
		case " \$* " in *" -G "*) exit 1 ;; esac
		echo "ssh \$*" >>"$MARKS"
		echo hello
		exec cat
	EOF
	printf '#!/bin/sh\necho helper >>"%s"\necho username=me\necho password=dummy\n' "$MARKS" >~/bin/helper
	chmod +x ~/bin/*
	PATH=~/bin:$PATH
	git config --global credential.helper ~/bin/helper
	git remote add origin "$SSH_REMOTE"
	git remote add web "$HTTPS_REMOTE"
}

# worker STEP...: the monitor must survive them. Its log and its CA bundle are in $SHARED.
worker() {
	SHARED=$(mktemp -d "$SCRATCH/shared.XXXXXX")
	run -0 "$BUILD/tests/tools/fake_worker" "$SHARED" "$@"
}

assert_serving() { assert_equal "${lines[-1]}" serving; }
monitor_log() { cat "$SHARED"/*.jsonl; }
repeated() { head -c "$2" /dev/zero | tr '\0' "$1"; }

# dropped WHY STEP...: the monitor stops serving, and so ignores a request that it would allow.
dropped() {
	worker "${@:2}" "OPEN 99 $OPEN 0 0 1|allowed.test"
	assert_equal "${lines[-1]}" "the proxy's worker process $1"
	assert_lacks ' 99 '
}

# Each listener takes its clients in order, so ours must be the first that it reports.
assert_nothing_dialled() {
	local pong
	read -r pong <"/dev/tcp/allowed.test/$CLOSED"
	read -r pong <"/dev/tcp/127.0.0.1/$LOOPBACK"
	assert_equal "$pong $(cat "$SCRATCH"/{closed,loopback}.out | grep -c arrived)" 'pong 2'
}

@test "a refused host or port is not dialled, however it is spelled" {
	local host flags
	for flags in '0 0 1' '1 1 1'; do
		for host in allowed.test ALLOWED.test. other.test denied.test Denied.Test. 192.0.2.10 '[::ffff:192.0.2.10]'; do
			worker "OPEN 1 $CLOSED $flags|$host" wait 'DIAL 1'
			assert_has 'REFUSED 1 403'
			assert_serving
		done
		for host in localhost LOCALHOST. 127.0.0.1 ::ffff:127.0.0.1 '[::ffff:7f00:1]' 0.0.0.0 loopback.test.evil.test; do
			worker "OPEN 1 $LOOPBACK $flags|$host" wait 'DIAL 1'
			assert_has 'REFUSED 1 403'
		done
	done
	assert_nothing_dialled

	policy "allow = other.test:$CLOSED" "local = $LOOPBACK"
	worker "OPEN 1 $CLOSED 0 0 1|OTHER.test." wait read "OPEN 2 $LOOPBACK 0 0 1|127.0.0.1" wait read
	assert_equal "$(grep -c 'read pong' <<<"$output")" 2
}

@test "an allowed name is not dialled at an address that is guarded" {
	policy 'allow = *.wild.test:*'
	worker "OPEN 1 $LOOPBACK|loopback.wild.test" wait 'DIAL 1' wait "OPEN 2 $OPEN|a.wild.test" wait 'DIAL 2' wait
	assert_has 'ADMITTED 1'
	assert_has 'REFUSED 1 403'
	assert_has 'CONNECTED 2'
	assert_nothing_dialled
}

@test "a host that the real worker would never send ends the service" {
	local host
	for host in '' 'allowed.test ' $'allowed.test\r\nHost: x' "allowed.test:$OPEN" me@allowed.test allowed.test.. \
		127.1 2130706433 0x7f.0.0.1 0177.0.0.1 '*'; do
		dropped 'sent OPEN with an invalid host or id' "OPEN 1 $LOOPBACK 0 0 1|$host"
	done
	dropped 'sent OPEN with an invalid host or id' 'OPEN 1 0 0 0 1|allowed.test'
	dropped 'sent CHECK_NAME with an invalid host' "OPEN 1 $OPEN 0 0 1|allowed.test" wait $'CHECK_NAME 1|a\nb'
	assert_nothing_dialled
}

@test "DIAL works once, and only on a flow that is admitted" {
	worker 'DIAL 1' "OPEN 1 $CLOSED|other.test" 'DIAL 1' wait 'DIAL 1' 'DIAL 0' 'DIAL 32767' \
		"OPEN 2 $OPEN|allowed.test" wait 'DIAL 0x100000002' 'turns 50' 'EXPLAIN|not yet' wait \
		'DIAL 2' 'DIAL 2' wait 'DIAL 2' read
	assert_equal "$(cut -d' ' -f1,2 <<<"$output" | xargs)" 'REFUSED 1 ADMITTED 2 RESULT 0 CONNECTED 2 read welcome serving'

	policy "allow = other.test:$CLOSED"
	worker "OPEN 1 $CLOSED|other.test" wait 'sh projbox deny other.test' reload 'DIAL 1' wait 'turns 50'
	assert_has 'ADMITTED 1'
	assert_has 'REFUSED 1 403'
	assert_nothing_dialled
}

@test "an id is in range, and names one flow at a time" {
	local open="$OPEN|allowed.test"
	dropped 'sent OPEN with an invalid host or id' "OPEN 0 $open"
	dropped 'sent OPEN with an invalid host or id' "OPEN 1 $open" "OPEN 1 $CLOSED 0 0 1|other.test"
	dropped 'sent OPEN with an invalid host or id' "OPEN 1 $open" "OPEN 0x100000001 $open"
	dropped 'sent SSH with an invalid id' "OPEN 1 $open" "SSH 1|$SSH_REMOTE"
	dropped 'sent SSH with an invalid id' "SSH 0|$SSH_REMOTE"
	dropped 'sent OPEN with an id out of range' "OPEN 32768 $open"
	dropped 'sent END with an id out of range' 'END 0xffffffffffffffff|||||'
	worker "OPEN 32767 $open" 'END 7|||||' 'CHECK_NAME 7|api.test' 'END 32767|||||' 'END 32767|||||' "OPEN 32767 $open"
	assert_equal "$(grep -c 'ADMITTED 32767' <<<"$output")" 2
	assert_serving
	assert_nothing_dialled
}

@test "after a deny, the worker's copy of the socket passes no more bytes" {
	local open=("OPEN 1 $OPEN 0 0 1|allowed.test" wait read 'write abc')
	worker "${open[@]}" 'sh projbox deny other.test' reload 'write defg'
	assert_lacks 'write failed'
	wait_for grep -q 'counted' "$SCRATCH/open.out"

	worker "${open[@]}" 'sh projbox deny allowed.test' reload 'write defgh' read wait
	assert_has $'written\n'
	assert_has $'write failed\nread ended\nREFUSED 1 403'
	assert_serving
	wait_for grep -q 'counted [03]$' "$SCRATCH/open.out"
	monitor_log | grep -q '"verdict":"deny"'
}

@test "nor does it after END, a refused server name, or a bad request" {
	local open=("OPEN 1 $OPEN 0 0 1|allowed.test" wait read) step
	for step in 'END 1|||||' 'CHECK_NAME 1|denied.test' 'CHECK_NAME 1 1|other.test' 'DIAL 1 1'; do
		worker "${open[@]}" "$step" 'turns 5' 'write abc'
		assert_has 'write failed'
	done
	worker "${open[@]}" 'CHECK_NAME 1|api.test' wait 'write abc'
	assert_has $'NAME_PASSED 1 0\nwritten'
}

@test "the log has the monitor's refusal, whatever the worker reports" {
	worker "OPEN 1 $OPEN 0 0 1|allowed.test" wait 'CHECK_NAME 1|denied.test' wait 'END 1 0|api.test|fine|||'
	assert_equal "$(monitor_log | jq -r 'select(.event == "connect") | "\(.host) \(.verdict)"')" 'denied.test deny'
}

@test "ssh runs only for a lent remote, with the policy's arguments" {
	lend
	local remote
	for remote in '' origin git@git.test:other.git git@other.test:repo.git "$SSH_REMOTE " "$SSH_REMOTE;true" \
		"$SSH_REMOTE"$'\n' -V "-oProxyCommand=touch $MARKS" -- "$HTTPS_REMOTE"; do
		worker "SSH 1 0|$remote" wait "SSH 2 3 1|$remote" wait 'DIAL 1'
		assert_has 'REFUSED 1 403|remotes only'
		assert_has 'REFUSED 2 403|remotes only'
		assert_serving
	done
	policy 'deny = git.test'
	worker "SSH 1 0|$SSH_REMOTE" wait
	assert_has 'REFUSED 1 403|deny = git.test'
	[ ! -e "$MARKS" ]

	policy
	worker "SSH 1 1|$SSH_REMOTE" wait read 'DIAL 1' 'CHECK_NAME 1|api.test' 'write abc' read \
		'sh projbox deny git.test' reload 'write abc'
	assert_has $'SSH_STARTED 1 0\nread hello\nwritten\nread abc'
	assert_has 'write failed'
	grep -q -- "-- git@git.test git-receive-pack 'repo.git'\$" "$MARKS"
}

@test "ssh does not write to a remote that is lent for fetching" {
	lend
	policy '[git]' 'push = none'
	worker "SSH 1 1|$SSH_REMOTE" "SSH 2 2 1|$SSH_REMOTE" "SSH 3 3 1|$SSH_REMOTE"
	assert_equal "$(grep -c '^REFUSED . 403|push = none' <<<"$output")" 3
	[ ! -e "$MARKS" ]
	worker "SSH 1 0|$SSH_REMOTE" wait read
	grep -q git-upload-pack "$MARKS"
}

@test "the credential helper is asked only about a lent https remote" {
	lend
	local remote
	for remote in '' web https://git.test/other.git https://other.test/repo.git http://git.test/repo.git \
		"$HTTPS_REMOTE"$'\nhost=other.test' "$SSH_REMOTE" --help; do
		worker "CREDENTIAL|$remote" wait
		assert_has '||yours is not lent to that repository'
	done
	policy 'deny = git.test'
	worker "CREDENTIAL|$HTTPS_REMOTE" wait
	assert_has '||yours is not lent while its host is refused'
	policy '[git]' 'lend = no'
	worker "CREDENTIAL|$HTTPS_REMOTE" wait
	assert_has '||yours is not lent to that repository'
	[ ! -e "$MARKS" ]

	policy
	worker "CREDENTIAL|$HTTPS_REMOTE" wait
	assert_has "|Basic $(printf me:dummy | base64)|"
	[ -e "$MARKS" ]
}

@test "a push is judged, and a branch remembered, only for valid refs of a lent remote" {
	lend
	local command zero one
	zero=$(repeated 0 40) one=$(repeated 1 40)
	local create="$zero $one " update="$one ${one//1/2} "
	for command in '' "$create" "$zero ${one}1 refs/heads/new" "${create}HEAD" "${create}refs/heads/../new" \
		"${create}refs/heads//new" "$create"$'refs/heads/a\nrefs/heads/b' "${create}refs/heads/$(repeated a 1100)"; do
		worker "PUSH_CHECK|$SSH_REMOTE|${create}refs/heads/good|$command" "PUSH_DONE|$SSH_REMOTE|$command"
		assert_equal "$output" $'RESULT 0 2\nserving'
	done
	worker "PUSH_CHECK|git@git.test:other.git|${create}refs/heads/new" "PUSH_DONE|git@git.test:other.git|${create}refs/heads/new" \
		"PUSH_DONE|$SSH_REMOTE|${update}refs/heads/main|${create}refs/tags/v1" "PUSH_CHECK|$SSH_REMOTE|${update}refs/heads/theirs"
	assert_has $'RESULT 0 3\nRESULT 0 1|push = default'
	refute compgen -G "$HOME/.local/state/projbox/repos/*/branches/*"

	worker "PUSH_DONE|$SSH_REMOTE|${create}refs/heads/mine" "PUSH_HELD 7|" "PUSH_CHECK|$SSH_REMOTE|${update}refs/heads/mine"
	assert_equal "$output" $'RESULT 0 0\nserving'
}

@test "a push on another host's flow does not have a denied remote listed" {
	lend
	local steps=("OPEN 1 $OPEN 0 0 1|allowed.test" wait
		"PUSH_CHECK 1|$SSH_REMOTE|$(repeated 0 40) $(repeated 1 40) refs/heads/new" wait 'PUSH_HELD 1|' wait)
	worker "${steps[@]}"
	grep -q git-upload-pack "$MARKS"
	rm "$MARKS"

	policy 'deny = git.test'
	worker "${steps[@]}"
	assert_has "its host is refused by 'deny = git.test'"
	monitor_log | grep -F '"operation":"git ls-remote"' | grep -qF '"verdict":"deny"'
	[ ! -e "$MARKS" ]
}

@test "secrets are sent only if the policy has them searched for, and only once" {
	export TEST_API_TOKEN=dummy-4f1b9e27c6a35d80aa
	worker SECRETS
	assert_equal "$output" $'RESULT 0 0|\nserving'
	policy '[inspect]' 'hosts = api.test'
	worker SECRETS SECRETS
	assert_has "$TEST_API_TOKEN"
	assert_equal "${lines[-2]}" 'RESULT 0 0|'
}

@test "a run takes one certificate authority, and none if nothing is inspected" {
	local first second refusal='RESULT 0 0|this run takes no further certificate authority'
	trusted_certificate first.test && first=$(cat "$SCRATCH/tls.pem")
	trusted_certificate second.test && second=$(cat "$SCRATCH/tls.pem")
	trusted_certificate root.test
	worker "AUTHORITY|$first"
	assert_has "$refusal"
	[ ! -e "$SHARED/ca-bundle.pem" ]

	policy '[inspect]' 'hosts = api.test'
	worker "AUTHORITY|$first" "AUTHORITY|$second" ROOTS
	assert_has $'RESULT 0 0|\n'"$refusal"$'\nRESULT 0 0|-----BEGIN CERTIFICATE'
	run cat "$SHARED/ca-bundle.pem"
	assert_has "$first"
	assert_lacks "$second"
}

@test "control characters neither forge a line of the log nor reach it raw" {
	local text=$'\e[2J\r\n{"event":"exit"}\xff'
	worker "LOG_NOTE|$text" "LOG_REQUEST 0 80|api.test|$text|$text|$text|$text|$text" "LOG_BAD_PUSH 0 80|api.test|$text" \
		"END 0 1 0 0 0 80|$text|$text|$text|$text|$text" "LOG_REQUEST 0 80|$text|||||" "LOG_BAD_PUSH 0 0|api.test|x" \
		"EXPLAIN|$text" PONG 'READY|'
	assert_serving
	assert_equal "$(monitor_log | jq -r .event | xargs)" 'proxy request push connect'
	refute grep -q $'[\e\r]' "$SHARED"/*.jsonl
	dropped 'cannot start: no reason' 'READY|no reason'
}

@test "every request is held to its bounds" {
	local name numbers texts longest number frame i
	while read -r name texts longest numbers; do
		read -ra numbers <<<"$numbers"
		frame=$(repeated '|' "$texts")
		for i in 0 1 2 3 4; do
			number=(0 0 0 0 0)
			number[i]=$(printf %u $((${numbers[i]-0} + 1)))
			dropped "sent $name with a number out of range" "$name 1 ${number[*]}$frame"
		done
		dropped "sent $name that is too long" 'claim 0xffffffff' "$name 1$frame"
		((texts)) || continue
		dropped "sent $name with the wrong number of texts" "$name 1${frame%|}"
		dropped "sent $name with the wrong number of texts" "$name 1$frame$(repeated '|' $((longest < 999 ? 1 : longest)))"
		((longest < 100000)) || continue
		worker "$name 1$frame$(repeated a $((longest + 1)))"
		assert_has "sent $name "
		assert_has 'too long'
		worker "$name 1 ${numbers[*]}$frame$(repeated a "$longest")"
		assert_lacks 'too long'
		assert_lacks 'out of range'
	done <<-EOF
		OPEN 1 253 65535 1 1 1
		DIAL 0 0
		CHECK_NAME 1 253 1
		SSH 1 16384 3 1 3
		END 5 16384 2 1 0x7fffffffffffffff 0x7fffffffffffffff 65535
		CREDENTIAL 1 16384
		CREDENTIAL_USED 1 16384 1
		PUSH_HELD 1 100000
		PUSH_DONE 2 2048
		LOG_NOTE 1 4096
		LOG_REQUEST 6 100000 65535 1
		LOG_BAD_PUSH 2 1024 65535
		GATEWAY_PORT 1 253 65535 0xffffffff
		MISS 1 253 65535
		READY 1 1024
		PONG 0 0
		PUSH_CHECK 1 2048 1
		EXPLAIN 1 65536
		BROWSE 1 4096
		AUTHORITY 1 4096
		ROOTS 0 0
		SECRETS 0 0
	EOF
}

@test "the monitor's own types of message, and unknown ones, end the service" {
	local type
	for type in {23..48} 4294967295; do dropped 'sent a message that is no request' "$type 1"; done
	worker 22
	assert_serving
}

@test "a frame that is cut short is never acted on" {
	local bytes frame="OPEN 1 $OPEN 0 0 1|allowed.test"
	for bytes in 1 55 56 68; do
		worker "only $bytes" "$frame" 'turns 20' hangup
		assert_equal "$output" "the proxy's worker process has died"
		assert_equal "$(monitor_log)" ''
	done
	dropped 'sent OPEN with a text that is too long' 'claim 12' "$frame"
	worker 'only 69' "$frame" wait
	assert_has 'CONNECTED 1'
}

@test "the monitor takes no descriptor from the worker" {
	worker attach "OPEN 1 $OPEN|allowed.test"
	assert_has $'descriptor dropped\nthe proxy\'s worker process sent a descriptor'
	assert_lacks 'ADMITTED 1'
	worker "OPEN 1 $OPEN|allowed.test"
	assert_has 'ADMITTED 1'
}

@test "a worker that floods without reading is held back, and a deny still takes effect" {
	worker "OPEN 1 $OPEN 0 0 1|allowed.test" wait read 'flood 20000' "EXPLAIN|$(repeated a 1000)" \
		'sh projbox deny allowed.test' reload 'write abc' hangup
	assert_has 'held back'
	assert_has 'write failed'
	worker 'flood 100' "EXPLAIN|$(repeated a 1000)"
	assert_has 'all taken'
	assert_serving
}

@test "a connection for which no descriptor is left fails alone" {
	worker "OPEN 1 $OPEN 0 0 1|allowed.test" wait 'flood 20' "EXPLAIN|$(repeated a 60000)" 'turns 20' \
		'descriptors 1' "OPEN 2 $OPEN 0 0 1|allowed.test" 'turns 50' 'write abc'
	assert_has written
	assert_has 'REFUSED 2 503'
	assert_serving
}
