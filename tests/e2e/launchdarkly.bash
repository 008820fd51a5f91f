# For suites that use the stand-in for LaunchDarkly. One serves a whole file, and each test resets it.

CLIENT_ID=0123456789abcdef01234567

setup_file() {
	local dir=$BATS_FILE_TMPDIR names=DNS:localhost domain
	PATH=$PATH:$DEPS/conda/bin
	command -v node >/dev/null && [ -d "$DEPS/npm/node_modules/@launchdarkly" ] || return 0
	for domain in launchdarkly.com eu.launchdarkly.com launchdarkly.us; do
		names="$names,DNS:*.$domain"
	done
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=stand-in \
		-addext "subjectAltName=$names" -keyout "$dir/key.pem" -out "$dir/ca.pem" 2>/dev/null
	node "$TOP/tests/servers/launchdarkly.mjs" "$dir/key.pem" "$dir/ca.pem" >"$dir/ports" 3>&- &
	export LD_PID=$! LD_CA=$dir/ca.pem
	wait_long_for test -s "$dir/ports"
	read -r LD_PORT LD_TLS_PORT LD_PROXY_PORT <"$dir/ports"
	export LD_PORT LD_TLS_PORT LD_PROXY_PORT
}

teardown_file() { [ -z "${LD_PID-}" ] || kill "$LD_PID"; }

setup() {
	common_setup
	[ -n "${LD_PID-}" ] || needs "LaunchDarkly's SDK for Node"
	start_web
	service reset
	configure '# the defaults'
}

# service CONTROL [JSON]: sends a command to the mock; tests/servers/launchdarkly.mjs lists them.
service() { curl -fsS --noproxy '*' -d "${2-}" "http://127.0.0.1:$LD_PORT/control/$1"; }

# serve_policy JSON: the policy flag serves that value to everyone.
serve_policy() { service flag "{\"variations\": [$1]}"; }

# configure [LINE]...: locally, allowed.test and api.test are allowed and denied.test is denied.
configure() { configure_without_url "url = http://127.0.0.1:$LD_PORT" "$@"; }

configure_without_url() {
	user_policy '[network]' 'allow = allowed.test:*, api.test:*' 'deny = denied.test' \
		'[launchdarkly]' "client_id = $CLIENT_ID" "$@"
}

# LaunchDarkly's own names then lead to the stand-in, through its corporate proxy.
use_corporate_proxy() {
	export https_proxy=http://user:secret@127.0.0.1:$LD_PROXY_PORT SSL_CERT_FILE=$LD_CA
}

# requests KIND FILTER: applies a jq filter to the array of the requests of one kind.
requests() { service state | jq -ce "[.requests[] | select(.kind == \"$1\")] | $2"; }
streams_open() { [ "$(service state | jq .streams)" -eq "$1" ]; }

# start_streaming NAME: start_run, and wait until it is the one listener.
start_streaming() { start_run "$1" && wait_for streams_open 1; }
