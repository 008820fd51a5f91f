# Shared by the suites that test the proxy.
# shellcheck disable=SC2034,SC2154 # the suites use these variables, and helpers.bash sets the others

WIRE=$TOP/tests/tools/wire.py

# Makes an authority, ca.pem, and under it site.pem, with its key, for the names that tests use.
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

# The user trusts the tests' authority, from a file that the sandbox can read too.
trust_authority() {
	cp "$CERTS/ca.pem" "$HOME/ca.pem"
	export SSL_CERT_FILE=$HOME/ca.pem
}

# These set $PORT. What a server was sent is in $SCRATCH/NAME.out.
start_origin() { serve origin python3 "$TOP/tests/servers/origin.py" "${1-allowed.test}"; }
start_tls_origin() { serve origin python3 "$TOP/tests/servers/origin.py" "${1-allowed.test}" --tls "$CERTS/site.pem"; }
start_counter() { serve counter python3 "$TOP/tests/servers/counter.py" "${@-allowed.test}"; }

# Runs a command that may reach allowed.test and api.test.
reaching() { box --allow 'allowed.test:*' --allow 'api.test:*' "$@"; }
wire() { reaching python3 "$WIRE" "$@"; }
fetch() { reaching curl -sS --max-time 20 "$@"; }

# Starts wire.py in the background, with its output in $SCRATCH/wire.out. Sets $PID to projbox's.
start_wire() { background wire projbox --quiet --allow 'allowed.test:*' --allow 'api.test:*' python3 "$WIRE" "$@"; }

# Waits for it, and leaves its output for the assertions.
finish_wire() {
	wait "$PID"
	run cat "$SCRATCH/wire.out"
}

origin_saw() { grep -aqF -- "$1" "$SCRATCH/origin.out"; }

# events NAME FIELD...: those fields of each such event, a line for each.
events() {
	log_lines | python3 -c 'import json, sys
for event in map(json.loads, sys.stdin):
    if event["event"] == sys.argv[1]:
        print(*(event.get(field, "-") for field in sys.argv[2:]))' "$@"
}

sha256() { openssl dgst -sha256 -r | cut -d' ' -f1; }
peak_kib() { awk '$1 == "VmHWM:" { print $2 }' "/proc/$1/status"; }
