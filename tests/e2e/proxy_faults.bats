#!/usr/bin/env bats
# The proxy under slow and stalled clients, scarce descriptors and a resolver that hangs.

load helpers
load network

setup_file() { make_certificates; }

# Reads a download only after the sender has filled every buffer, and checks it and the memory used.
check_backpressure() {
	local size=$1 expected=$2 before
	shift 2
	start_wire "$@" read_until '\r\n\r\n' touch ready wait_for_file go read_sha256 "$size" touch read wait_for_file leave
	wait_for test -e ready
	before=$(peak_kib "$PID")
	sleep 0.3
	touch go
	wait_long_for test -e read
	[ $(($(peak_kib "$PID") - before)) -lt 4096 ]
	touch leave
	finish_wire
	assert_has "$expected"
	rm ready go read leave
}

@test "a slow reader gets a 512 MiB download intact, with flat memory" {
	linux_kernel_only "it reads /proc"
	start_origin
	size=$((512 << 20))
	expected=$(curl -s "http://allowed.test:$PORT/bytes/$size" | sha256)
	check_backpressure $size "$expected" connect "allowed.test:$PORT" send "GET /bytes/$size HTTP/1.1\r\n\r\n"
}

@test "memory stays flat over plain HTTP and inspected TLS too" {
	linux_kernel_only "it reads /proc"
	trust_test_ca
	user_policy '[inspect]' 'hosts = api.test'
	start_origin
	size=$((64 << 20))
	expected=$(curl -s "http://allowed.test:$PORT/bytes/$size" | sha256)
	check_backpressure $size "$expected" send "GET http://allowed.test:$PORT/bytes/$size HTTP/1.1\r\n\r\n"
	rm "$SCRATCH/origin.out"
	start_tls_origin
	check_backpressure $size "$expected" connect "api.test:$PORT" start_tls api.test send "GET /bytes/$size HTTP/1.1\r\nHost: api.test\r\n\r\n"
}

@test "more stalled downloads than there are pipes hold up no other, and mix no bytes into it" {
	start_origin
	steps=()
	for _ in {1..24}; do
		steps+=(connect "allowed.test:$PORT" send 'GET /bytes/999999999 HTTP/1.1\r\n\r\n' read_until '\r\n\r\n' new_connection)
	done
	get=(connect "allowed.test:$PORT" send 'GET /bytes/9000000 HTTP/1.1\r\n\r\n' read_until '\r\n\r\n' read_sha256 9000000)
	run wire "${steps[@]}" "${get[@]}" new_connection close_earlier "${get[@]}"
	assert_equal "$(grep -c "$(curl -s "http://allowed.test:$PORT/bytes/9000000" | sha256)" <<<"$output")" 2
}

@test "a client that pauses still gets all that a server sent before it reset" {
	linux_kernel_only "the server asks what is undelivered"
	serve cut python3 "$TOP/tests/servers/abrupt.py" allowed.test cut
	start_wire connect "allowed.test:$PORT" send 'GET / HTTP/1.0\r\n\r\n' read_until '\r\n\r\n' wait_for_file go read_sha256 3000000 read_to_end
	sleep 6
	touch go
	finish_wire
	assert_has "$(head -c 3000000 /dev/zero | tr '\0' x | sha256)"
	assert_connection_reset
}

@test "a head that never ends is timed out, while a silent tunnel lives on" {
	start_counter
	background tunnel projbox --quiet --allow 'allowed.test:*' python3 "$WIRE" \
		connect "allowed.test:$PORT" send a touch ready wait_for_file go send b half_close read_to_end
	wait_for test -e ready
	run wire send 'CONNECT allowed.test:80 HTTP/1.1\r\nSlow' read_to_end
	assert_has '408 Request Timeout'
	touch go
	wait "$PID"
	grep -q 'counted 2' "$SCRATCH/tunnel.out"
}

@test "with no descriptor left clients are told so, and later ones are served" {
	start_counter
	steps=()
	for _ in {1..80}; do steps+=(new_connection); done
	# The client has the same limit, but fewer descriptors in use than the supervisor.
	ulimit -n 90
	run wire "${steps[@]}" read_to_end close_earlier new_connection half_close read_to_end new_connection connect "allowed.test:$PORT" read_until welcome
	assert_has '503 Service Unavailable'
	assert_has 'out of file descriptors'
	assert_has welcome
}

@test "a deny takes effect while the agent holds every descriptor that it can" {
	start_counter
	steps=()
	for _ in {1..190}; do steps+=(new_connection); done
	ulimit -n 200
	start_wire connect "api.test:$PORT" read_until welcome "${steps[@]}" read_to_end touch full wait_for_file go close_earlier
	wait_for test -e full
	projbox deny api.test
	wait_for grep -q counted "$SCRATCH/counter.out"
	touch go
	finish_wire
	assert_has 'out of file descriptors'
}

@test "clients that ask for ssh and then say nothing are limited" {
	cat >crowd <<-'END'
		login=$(printf 'projbox:%s' "${PROJBOX_PROXY#*:}" | base64)
		for _ in $(seq 129); do
			set -- "$@" send "GET /ssh HTTP/1.1\r\nProxy-Authorization: Basic $login\r\n\r\n" read_until '\r\n\r\n' new_connection
		done
		exec python3 "$@"
	END
	run box sh crowd "$WIRE"
	assert_equal "$(grep -c ' 101 ' <<<"$output") $(grep -c ' 503 ' <<<"$output")" '128 1'
}

@test "unfinished WebSocket messages cannot fill memory, and other requests go on" {
	user_policy '[inspect]' 'hosts = api.test'
	start_origin
	# Each announces 31 MiB, and sends 30.
	message=(send "GET http://api.test:$PORT/socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n" read_until '\r\n\r\n'
		send '\x82\xff\0\0\0\0\x01\xf0\0\0    ' send_filler $((30 << 20)))
	steps=()
	for _ in {1..8}; do steps+=("${message[@]}" new_connection); done
	run wire "${steps[@]}" send "GET http://api.test:$PORT/small HTTP/1.1\r\n\r\n" read_until '/small' new_connection "${message[@]}" read_to_end
	assert_has 'GET /small'
	assert_connection_reset
	assert_equal "$(events connect message | grep -c '256 MiB are waiting')" 1
}

@test "a resolver that hangs holds up neither addresses nor the end of the run" {
	linux_only "a lease on /etc/hosts makes look-ups hang"
	start_counter
	counter=$PORT
	serve lease python3 -c 'import fcntl, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
hosts = open("/etc/hosts", "r+")
fcntl.fcntl(hosts, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print(0, flush=True)
time.sleep(600)'
	steps=()
	for n in {1..64}; do steps+=(send "CONNECT n$n.wild.test:80 HTTP/1.1\r\n\r\n" new_connection); done
	run box --allow '*.wild.test' --allow '192.0.2.10:*' python3 "$WIRE" "${steps[@]}" \
		connect "192.0.2.10:$counter" read_until welcome new_connection connect a.wild.test:80 read_to_end
	assert_status 0
	assert_has welcome
	assert_has '64 look-ups are running'
	assert_equal "$(events connect verdict | grep -c error)" 65
}
