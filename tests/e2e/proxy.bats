#!/usr/bin/env bats
# Tunnels, plain HTTP and SOCKS5, the guards on them, and the user's own proxy.

load helpers
load network

setup_file() { make_certificates; }

@test "an allowed host answers over plain HTTP, CONNECT and SOCKS5, and each is logged" {
	start_origin
	run box_with_test_hosts sh -c "curl -sS http://allowed.test:$PORT/plain?private
		curl -sS --proxytunnel http://allowed.test:$PORT/tunnel
		curl -sS --socks5-hostname \${http_proxy#http://} http://allowed.test:$PORT/socks"
	assert_has 'GET /plain 0'
	assert_has 'GET /tunnel 0'
	assert_has 'GET /socks 0'
	run events connect host port verdict rule source
	assert_equal "$(uniq -c <<<"$output" | xargs)" "3 allowed.test $PORT allow allow = allowed.test:* --allow"
	refute grep -q private <(log_lines)
}

@test "a denied host gets a 403 that names the rule and the remedy, whichever way it asks" {
	start_origin
	run wire send "GET http://denied.test:$PORT/ HTTP/1.1\r\n\r\n" read_to_end \
		new_connection connect "DENIED.test.:$PORT" read_to_end new_connection socks_connect denied.test "$PORT" \
		new_connection connect "allowed.test.evil.test:$PORT"
	assert_http_replies 403 3
	assert_has 'X-Projbox-Rule: default deny'
	assert_has "projbox allow denied.test:$PORT"
	assert_socks_reply not_allowed
	refute origin_saw GET
	run events connect host verdict remedy
	assert_has "denied.test deny to allow it, run outside the sandbox: projbox allow denied.test:$PORT"
}

@test "a kept-alive connection is judged again for each request" {
	start_origin
	run wire send "GET http://allowed.test:$PORT/one HTTP/1.1\r\nHost: denied.test\r\n\r\n" \
		send "HEAD http://allowed.test:$PORT/two HTTP/1.1\r\n\r\nGET http://api.test:$PORT/three HTTP/1.1\r\n\r\n" \
		send "GET http://denied.test:$PORT/four HTTP/1.1\r\n\r\n" read_to_end
	assert_equal "$(grep -o '^HTTP/1.1 ...' <<<"$output" | xargs)" 'HTTP/1.1 200 HTTP/1.1 200 HTTP/1.1 200 HTTP/1.1 403'
	assert_has 'GET /three'
	refute origin_saw denied.test
	refute origin_saw /four
	assert_equal "$(events connect host verdict | xargs)" 'allowed.test allow api.test allow denied.test deny'
}

@test "chunks, Expect, PATCH and HTTP/1.0 pass intact" {
	start_origin
	head -c 3000000 /dev/urandom >data
	run box_with_test_hosts sh -c "curl -sS -H 'Transfer-Encoding: chunked' --data-binary @data http://allowed.test:$PORT/posted
		curl -sSi -X PATCH -H 'Expect: 100-continue' --expect100-timeout 60 -T data http://allowed.test:$PORT/patched
		curl -sS http://allowed.test:$PORT/chunks; curl -sS --http1.0 --raw http://allowed.test:$PORT/chunks"
	assert_has "POST /posted 3000000 $(sha256 <data)"
	assert_has '100 Continue'
	assert_has "PATCH /patched 3000000 $(sha256 <data)"
	assert_has $'one two\none two'
}

@test "a ws:// upgrade becomes a tunnel" {
	start_origin
	run wire send "GET ws://allowed.test:$PORT/socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nearly" \
		read_until early send late half_close read_to_end
	assert_has 'HTTP/1.1 101'
	assert_connection_closed earlylate
}

@test "an IPv6 literal works once a rule names it" {
	start_origin 2001:db8::10
	run fetch "http://[2001:db8::10]:$PORT/six"
	assert_has 'is refused'
	run box --allow "[2001:db8::10]:$PORT" sh -c "curl -sS 'http://[2001:db8::10]:$PORT/six'; curl -sSp 'http://[2001:db8::10]:$PORT/tunnel'"
	assert_has 'GET /six'
	assert_has 'GET /tunnel'
}

@test "the server may speak first, and answer after the client has half closed" {
	start_counter
	run wire connect "allowed.test:$PORT" read_until welcome send_filler 5000000 half_close read_to_end
	assert_has 'counted 5000000'
	assert_equal "$(events connect sent received)" '5000000 24'
}

@test "a client's half close reaches the server of a plain request too" {
	start_origin
	run wire send "GET http://allowed.test:$PORT/poll HTTP/1.1\r\n\r\n" half_close read_to_end
	assert_connection_closed gone
}

@test "a hello in the packet of the CONNECT arrives whole, also in many records" {
	start_counter
	for size in 9999 7; do
		run wire send_with_next "CONNECT allowed.test:$PORT HTTP/1.1\r\n\r\n" send_client_hello allowed.test $size half_close read_to_end
		assert_has "counted ${lines[0]#hello }"
	done
}

@test "a hello that names a host which is not allowed ends the tunnel" {
	start_counter
	run wire connect "allowed.test:$PORT" send_client_hello api.test 9999 half_close read_to_end
	assert_has counted
	run wire connect "allowed.test:$PORT" read_until welcome send_client_hello denied.test 7 half_close read_to_end
	assert_tls_alert access_denied
	wait_for grep -qx 'counted 0' "$SCRATCH/counter.out"
	run events connect host verdict
	assert_has 'denied.test deny'
}

@test "a new deny closes open tunnels, by their host or by the name in their hello" {
	start_counter
	start_wire connect "allowed.test:$PORT" send_client_hello api.test 9999 read_until welcome touch ready read_to_end
	wait_for test -e ready
	wait_for eval 'events open host | grep -q allowed.test'
	projbox deny api.test
	finish_wire
	assert_connection_reset
	assert_equal "$(events connect host verdict rule)" 'api.test deny deny = api.test'
}

@test "a bad name is refused with its cause, by CONNECT and by SOCKS5" {
	long=$(printf 'a%.0s' {1..250}).test
	run wire connect 'allowed.test\0.evil.test:80' read_to_end new_connection connect "$long:80" read_to_end new_connection connect 2130706433:80 read_to_end \
		new_connection connect allowed.test read_to_end new_connection socks_connect 'allowed.test\0.x' 80 new_connection socks_connect 'allowed.test\n' 80 new_connection socks_connect "$long" 80
	assert_http_replies 400 4
	assert_socks_reply general_failure 3
	assert_has 'control byte'
	assert_has 'longer than 253'
	assert_has 'not a valid address'
	assert_has 'a port must be'
}

@test "an ambiguous or oversized request is refused, and nothing of it is forwarded" {
	start_origin
	post="POST http://allowed.test:$PORT/ HTTP/1.1\r\n"
	run wire send "${post}Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" read_to_end \
		new_connection send "${post}Transfer-Encoding: chunked\r\n\r\nzz\r\n" read_to_end new_connection send "${post}A : b\r\n\r\n" read_to_end \
		new_connection send "${post}A: " send_filler 70000 read_to_end new_connection send 'GET /ask?policy HTTP/1.1\r\n\r\n' read_to_end
	assert_equal "$(grep -o '^HTTP/1.1 ...' <<<"$output" | cut -c10- | xargs)" '400 400 400 431 400'
	assert_has 'Content-Length or Transfer-Encoding'
	assert_has 'this is a proxy'
	refute origin_saw POST
}

@test "a failed look-up, a failed dial and a malformed response are 502s that say why" {
	start_origin
	run box_with_test_hosts --allow missing.test sh -c "curl -si http://missing.test/; curl -si http://allowed.test:1/
		curl -si 'http://allowed.test:$PORT/raw?HTTP/1.1%20200%20OK%0d%0aContent-Length:%20x%0d%0a%0d%0a'"
	assert_equal "$(grep -c '^HTTP/1.1 502' <<<"$output")" 3
	run events connect verdict message
	assert_has 'error cannot look up missing.test'
	assert_has 'error cannot connect to allowed.test:1: Connection refused'
	assert_has 'error the response is malformed: Content-Length is not a number'
}

@test "a response that is cut short does not pass for complete" {
	start_origin
	run fetch "http://allowed.test:$PORT/raw?HTTP/1.1%20200%20OK%0d%0a%0d%0awhole"
	assert_equal "$status $output" '0 whole'
	run fetch "http://allowed.test:$PORT/raw?HTTP/1.1%20200%20OK%0d%0aTransfer-Encoding:%20chunked%0d%0a%0d%0a9%0d%0ahalf"
	[ "$status" -ne 0 ]
}

@test "a server's reset reaches the client as a reset, after all that it sent" {
	linux_kernel_only "the server asks what is undelivered"
	serve reset python3 "$TOP/tests/servers/abrupt.py" allowed.test reset
	run wire connect "allowed.test:$PORT" touch connected read_to_end
	assert_connection_reset
	serve cut python3 "$TOP/tests/servers/abrupt.py" allowed.test cut
	run fetch -p --limit-rate 5M -o body "http://allowed.test:$PORT/"
	assert_status 56
	assert_equal "$(wc -c <body)" 3000000
}

@test "an upload goes on after an early success, and a line break after it is no request" {
	serve early python3 "$TOP/tests/servers/abrupt.py" allowed.test early
	run wire send "POST http://allowed.test:$PORT/ HTTP/1.1\r\nContent-Length: 2000\r\n\r\n" send_filler 1000 read_until '\r\n\r\n' \
		send_filler 1000 send '\r\n' half_close read_to_end
	assert_has '202 Accepted'
	wait_for grep -q 'received 2000' "$SCRATCH/early.out"
	assert_equal "$(events connect verdict)" allow
}

@test "after an early success, either side may leave the upload unfinished" {
	for manner in early leave; do
		serve $manner python3 "$TOP/tests/servers/abrupt.py" allowed.test $manner
		steps=(read_until '\r\n\r\n')
		[ $manner = leave ] || steps+=(half_close)
		run wire send "POST http://allowed.test:$PORT/ HTTP/1.1\r\nContent-Length: 2000\r\n\r\n" "${steps[@]}" read_to_end
		assert_connection_closed
	done
	assert_equal "$(events connect verdict | sort -u)" allow
}

@test "the next address is tried when one refuses or hangs" {
	for addresses in 192.0.2.10 192.0.2.11 '192.0.2.10 192.0.2.11' '192.0.2.11 192.0.2.10'; do
		# shellcheck disable=SC2086
		serve "counter-$addresses" python3 "$TOP/tests/servers/counter.py" $addresses
		run box --allow 'twice.test:*' python3 "$WIRE" connect "twice.test:$PORT" read_until welcome
		assert_has welcome
	done
}

@test "a name that leads to loopback needs that port to be opened" {
	start_origin 127.0.0.1
	run box --allow '*.wild.test:*' curl -sS "http://loopback.wild.test:$PORT/"
	assert_has "refused by 'loopback address'"
	run box --allow '*.wild.test:*' --local "$PORT" curl -sS "http://loopback.wild.test:$PORT/"
	assert_has 'GET / 0'
}

@test "localhost through the proxy finds a server on either loopback, if it is opened" {
	start_origin ::1
	run box curl -sS --noproxy '' "http://localhost:$PORT/"
	assert_has "refused by 'loopback address'"
	run box --local "$PORT" curl -sS --noproxy '' "http://localhost:$PORT/"
	assert_has 'GET / 0'
}

@test "a redirect to an unlisted host names it, and allowing it helps without a restart" {
	start_origin
	get="curl -sSL 'http://allowed.test:$PORT/redirect?http://other.test:$PORT/moved'"
	background wire projbox --quiet --allow 'allowed.test:*' sh -c "$get; touch ready; until [ -e go ]; do sleep 0.02; done; $get"
	wait_for test -e ready
	projbox allow "other.test:$PORT"
	touch go
	finish_wire
	assert_has "projbox allow other.test:$PORT"
	assert_has 'GET /moved'
}

@test "curl, Python and Java reach an allowed host over TLS with no flags, and keep the user's options" {
	needs java
	trust_test_ca
	start_tls_origin
	url=https://allowed.test:$PORT
	run box_with_test_hosts sh -c "curl -sS $url/curl; python3 -c 'from urllib.request import *; print(urlopen(\"$url/python\").read())'"
	assert_has 'GET /curl'
	assert_has 'GET /python'
	serve plain python3 "$TOP/tests/servers/origin.py" allowed.test
	JAVA_TOOL_OPTIONS='-Dmine=kept -Dhttp.proxyPassword=hunter2' run box_with_test_hosts java "$TOP/tests/tools/Fetch.java" "http://allowed.test:$PORT/java"
	assert_has 'GET /java'
	assert_has -Dmine=kept
	assert_lacks hunter2
}

behind_corporate_proxy() {
	ORIGIN=$PORT
	serve corporate python3 "$TOP/tests/servers/corporate.py" corporate.test 'me:s3cret/word'
	export https_proxy=http://me:$1@corporate.test:$PORT
	export HTTP_PROXY=$https_proxy NPM_CONFIG_PROXY=$https_proxy SOME_TOOL_UPSTREAM=$https_proxy
}

@test "allowed requests go through the user's proxy, denied ones never reach it, and its password stays outside" {
	start_origin
	behind_corporate_proxy s3cret%2Fword
	no_proxy=.api.test run box_with_test_hosts --allow 'only.corp:*' sh -c "env; for url in only.corp:$ORIGIN/inner denied.test:$ORIGIN api.test:$ORIGIN/exempt; do
		curl -sS http://\$url; curl -sSp http://\$url; done"
	assert_equal "$(grep -c 'GET /inner' <<<"$output") $(grep -c 'GET /exempt' <<<"$output")" '2 2'
	assert_lacks s3cret
	assert_equal "$(sed 1d "$SCRATCH/corporate.out" | xargs)" "GET http://only.corp:$ORIGIN/inner HTTP/1.1 CONNECT only.corp:$ORIGIN HTTP/1.1"
	refute origin_saw Proxy-
}

@test "a wrong password for the user's proxy is a 502 that does not repeat it" {
	start_origin
	behind_corporate_proxy wrong
	run wire connect "allowed.test:$ORIGIN" read_to_end new_connection send "GET http://allowed.test:$ORIGIN/ HTTP/1.1\r\n\r\n" read_to_end
	assert_has 'check the password in https_proxy'
	assert_has 'check the password in http_proxy'
	assert_lacks Basic
}

@test "the password is masked in an error page of the user's proxy" {
	start_origin
	behind_corporate_proxy s3cret%2Fword
	run box --allow broken.corp curl -sS http://broken.corp/
	assert_has 'Proxy-Authorization: Basic *******************='
}

@test "an inspected host is reached through the user's proxy too" {
	trust_test_ca
	start_tls_origin
	behind_corporate_proxy s3cret%2Fword
	user_policy '[inspect]' 'hosts = only.corp'
	run box --allow 'only.corp:*' curl -sS "https://only.corp:$ORIGIN/inner"
	assert_has 'GET /inner'
	assert_equal "$(events request path)" /inner
}

@test "a SOCKS proxy of the user's is chained, alone or beside an HTTP one, and its refusals are told" {
	start_origin
	behind_corporate_proxy s3cret%2Fword
	export all_proxy=socks5h${https_proxy#http}
	unset HTTP_PROXY
	run box --allow 'only.corp:*' --allow broken.corp sh -c "env; curl -sS http://only.corp:$ORIGIN/inner http://broken.corp/ http://denied.test/"
	assert_has 'GET /inner'
	assert_has 'refused the connection with code 4'
	assert_lacks s3cret
	unset https_proxy
	run -0 box --allow '192.0.2.77:*' curl -sSp "http://192.0.2.77:$ORIGIN/tunnel"
	assert_has 'GET /tunnel'
	assert_equal "$(sed 1d "$SCRATCH/corporate.out" | xargs)" "SOCKS only.corp:$ORIGIN SOCKS broken.corp:80 SOCKS 192.0.2.77:$ORIGIN"
	all_proxy=${all_proxy/s3cret/wrong} run box --allow only.corp curl -sS http://only.corp/
	assert_has 'check the password'
}

@test "a proxy that projbox cannot chain to stops the launch" {
	https_proxy=socks4://me:s3cret@corporate.test:1080 run box touch ran
	assert_status 125
	assert_has 'names a socks4:// proxy'
	assert_lacks s3cret
	[ ! -e ran ]
}
