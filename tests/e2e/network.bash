# Shared by the suites that test the proxy.
# shellcheck disable=SC2034,SC2154 # the suites use these variables, and helpers.bash sets the others

WIRE=$TOP/tests/tools/wire.py

# Makes a test CA, ca.pem, and site.pem: a key and a certificate from that CA for the test hosts.
make_certificates() {
	local new='openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
	export CERTS=$BATS_FILE_TMPDIR
	(
		cd "$CERTS" || exit
		$new -x509 -subj /CN=test-authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem
		$new -subj /CN=site -keyout site.pem -out site.csr
		echo 'subjectAltName=DNS:allowed.test,DNS:api.test,DNS:other.test,DNS:only.corp,DNS:localhost,IP:127.0.0.1,IP:192.0.2.10' >names
		openssl x509 -req -in site.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names >>site.pem
	) 2>/dev/null
}

# Has the user trust the test CA, from a file that the sandbox can read too.
trust_test_ca() {
	cp "$CERTS/ca.pem" "$HOME/ca.pem"
	export SSL_CERT_FILE=$HOME/ca.pem
}

# These set $PORT. What a server was sent is in $SCRATCH/NAME.out.
start_origin() { serve origin python3 "$TOP/tests/servers/origin.py" "${1-allowed.test}"; }
start_tls_origin() { serve origin python3 "$TOP/tests/servers/origin.py" "${1-allowed.test}" --tls "$CERTS/site.pem"; }
start_counter() { serve counter python3 "$TOP/tests/servers/counter.py" "${@-allowed.test}"; }

# Runs a command that may reach allowed.test and api.test.
box_with_test_hosts() { box --allow 'allowed.test:*' --allow 'api.test:*' "$@"; }

# wire STEP...: runs the raw client there. tests/tools/wire.py documents the steps.
wire() { box_with_test_hosts python3 "$WIRE" "$@"; }
fetch() { box_with_test_hosts curl -sS --max-time 20 "$@"; }

# Starts wire.py in the background, with its output in $SCRATCH/wire.out. Sets $PID to projbox's.
start_wire() { background wire projbox --quiet --allow 'allowed.test:*' --allow 'api.test:*' python3 "$WIRE" "$@"; }

# Waits for it, and leaves its output for the assertions.
finish_wire() {
	wait "$PID"
	run cat "$SCRATCH/wire.out"
}

# These check the output of `run wire` or finish_wire.

# assert_connection_closed [TEXT]: the peer closed cleanly, directly after sending TEXT.
assert_connection_closed() { assert_has "${1-}[end]"; }
assert_connection_reset() { assert_has '[reset]'; }

# assert_http_replies STATUS COUNT: exactly that many responses had the status.
assert_http_replies() { assert_equal "$(grep -c "^HTTP/1.1 $1" <<<"$output")" "$2"; }

# assert_tls_alert NAME: the peer sent that fatal alert, and then closed.
assert_tls_alert() {
	local alert_record='<21><3><3><0><2>' fatal='<2>'
	case $1 in
	access_denied) assert_connection_closed "$alert_record${fatal}1" ;; # 49 prints as "1"
	*) fail "unknown TLS alert: $1" ;;
	esac
}

# assert_socks_reply NAME [COUNT]: a SOCKS5 request got that reply, or exactly COUNT of them did.
assert_socks_reply() {
	local code
	case $1 in
	general_failure) code=1 ;;
	not_allowed) code=2 ;;
	*) fail "unknown SOCKS5 reply: $1" || return ;;
	esac
	assert_has "socks $code" || return
	[ -z "${2-}" ] || assert_equal "$(grep -c "^socks $code" <<<"$output")" "$2"
}

# origin_saw TEXT: whether the origin server received the text.
origin_saw() { grep -aqF -- "$1" "$SCRATCH/origin.out"; }

# events NAME FIELD...: those fields of each such event, a line for each.
events() {
	log_lines | python3 -c 'import json, sys
for event in map(json.loads, sys.stdin):
    if event["event"] == sys.argv[1]:
        print(*(event.get(field, "-") for field in sys.argv[2:]))' "$@"
}

sha256() { openssl dgst -sha256 -r | cut -d' ' -f1; }

# peak_kib PID: the peak resident memory of a process.
peak_kib() { awk '$1 == "VmHWM:" { print $2 }' "/proc/$1/status"; }
