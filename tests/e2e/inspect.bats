#!/usr/bin/env bats
# [inspect] and [credentials]: what the proxy reads, refuses and swaps.
# shellcheck disable=SC2016,SC2030,SC2031 # the sandbox expands those, and each test has its own exports

load helpers
load network

REAL=r3al-value-of-the-users-own-0123456789

setup_file() { make_certificates; }

setup() {
	common_setup
	trust_test_ca
	start_tls_origin
	URL=https://api.test:$PORT
}

inspect() { user_policy '[inspect]' "$@"; }
restart_origin() { rm "$SCRATCH/origin.out" && "$@"; }

@test "an inspected host's requests are logged without their query, and other hosts stay unopened" {
	inspect 'hosts = api.test'
	run fetch -v "$URL/a/../one?private" "$URL/two" --path-as-is
	assert_has 'issuer: CN=projbox run authority'
	assert_has 'GET /two'
	run fetch -v "https://allowed.test:$PORT/three"
	assert_has 'issuer: CN=test-authority'
	assert_equal "$(events request host method path verdict rule)" \
		"api.test GET /one allow hosts = api.test
api.test GET /two allow hosts = api.test"
	refute grep -q private <(log_lines)
}

@test "without a key that names a host, nothing is told to trust projbox" {
	run box env
	assert_has "SSL_CERT_FILE=$HOME/ca.pem"
	assert_lacks NODE_EXTRA_CA_CERTS
}

@test "with a remote to lend, git's bundle gains the authority at its first connection, and others' trust is untouched" {
	unset SSL_CERT_FILE
	git remote add origin "$URL/app.git"
	run box sh -c 'count() { grep -c "BEGIN CERTIFICATE" "$GIT_SSL_CAINFO"; }
		count; git ls-remote 2>/dev/null; count; env'
	[ "${lines[0]}" -gt 0 ]
	assert_equal "${lines[1]}" $((lines[0] + 1))
	assert_lacks SSL_CERT_FILE
}

@test "Python, even when strict, Node, git and Java trust the run's authority" {
	needs java
	inspect 'hosts = api.test'
	run wire connect "api.test:$PORT" start_tls api.test send "GET /python HTTP/1.0\r\nHost: api.test\r\n\r\n" read_to_end
	assert_has 'GET /python 0'
	run box_with_test_hosts sh -c "java $TOP/tests/tools/Fetch.java $URL/java; git ls-remote $URL/git"
	assert_has 'GET /java 0'
	origin_saw /git/info/refs
	with_tools conda/bin
	needs node
	run box_with_test_hosts node -e "fetch('$URL/node').then(r => r.text()).then(console.log)"
	assert_has 'GET /node 0'
}

@test "Go, pip and cargo download from an inspected registry" {
	with_tools conda/bin
	needs go pip cargo
	inspect 'download = api.test'
	serve registry python3 "$TOP/tests/servers/registry.py" api.test --tls "$CERTS/site.pem" "$CERTS/site.pem"
	url=https://api.test:$PORT
	mkdir src && touch src/lib.rs
	printf '%s\n' '[package]' 'name = "app"' '[dependencies]' 'greet = { version = "1", registry = "own" }' >Cargo.toml
	run -0 box_with_test_hosts sh -ec "GOPROXY=$url/go GOSUMDB=off go mod download example.test/greet@v1.0.0
		pip download -q --disable-pip-version-check -i $url/pypi/ greet
		cargo --config 'registries.own.index=\"sparse+$url/cargo/\"' fetch"
	run events request path
	assert_has .zip
	assert_has .whl
	assert_has /download
}

@test "the bundle has the user's certificates and no key" {
	inspect 'hosts = api.test'
	cat "$CERTS/ca.key" >>"$SSL_CERT_FILE"
	run box sh -c 'cat "${SSL_CERT_FILE%/*}"/*.pem'
	assert_has "$(cat "$CERTS/ca.pem")"
	assert_lacks 'PRIVATE KEY'
}

@test "a server with an untrusted certificate, or another host's, gets nothing and is a 502" {
	inspect 'hosts = api.test, wild.test'
	run box --allow 'wild.test:*' curl -si "https://wild.test:$PORT/"
	assert_has '502 Bad Gateway'
	assert_has 'hostname mismatch'
	cp "$SSL_CERT_FILE" ca.pem
	for SSL_CERT_FILE in '' "$REPO/ca.pem"; do
		run fetch "$URL/"
		assert_has 'its certificate is not trusted: unable to get local issuer'
	done
	refute origin_saw GET
	git config --global "http.$URL.sslCAInfo" "$HOME/ca.pem"
	run fetch "$URL/"
	assert_has 'GET / 0'
}

@test "download admits reads, those by POST too, and refuses writes with the line to add" {
	inspect 'download = api.test'
	run box_with_test_hosts sh -c "curl -sS $URL/read; curl -sS -d x $URL/-/npm/v1/security/advisories/bulk; curl -sS -d x $URL/r.git/git-upload-pack
		curl -sS -H 'X-HTTP-Method-Override: DELETE' $URL/disguised; curl -sSi -X PUT -d x $URL/package"
	assert_has 'GET /read'
	assert_has 'POST /-/npm'
	assert_has 'POST /r.git/git-upload-pack'
	assert_has 'X-Projbox-Rule: download = api.test'
	assert_has "--route 'PUT api.test:$PORT/package'"
	refute origin_saw PUT
	refute origin_saw DELETE
	run events request method verdict
	assert_has 'PUT deny'
}

@test "route admits only what is listed, however the path is spelled" {
	inspect 'route = POST api.test/v1/search*'
	run fetch -d x "$URL/v1/search/all"
	assert_has 'POST /v1/search/all'
	run fetch -d x --path-as-is "$URL/v1/search/../admin" "$URL/v1/search/%2e%2e/admin" "$URL/v1/search%2f..%2fadmin"
	assert_equal "$(grep -c 'request to api.test is refused' <<<"$output")" 3
	refute origin_saw admin
	run fetch -d x --path-as-is "$URL/admin/../v1/search/a%20b?q=/../x"
	assert_has 'POST /v1/search/a%20b'
	refute origin_saw admin
}

@test "inspection holds for plain HTTP, inside CONNECT, over SOCKS5 and on a local port" {
	inspect 'download = api.test, 127.0.0.1'
	restart_origin start_origin 127.0.0.1
	local_port=$PORT
	serve plain python3 "$TOP/tests/servers/origin.py" allowed.test
	run box_with_test_hosts --local "$local_port" sh -c "for method in GET PUT; do
		curl -sSX \$method http://api.test:$PORT/; curl -sSpX \$method http://api.test:$PORT/
		curl -sSX \$method --socks5-hostname \${http_proxy#http://} http://api.test:$PORT/
		curl -sSX \$method http://localhost:$local_port/; done"
	assert_equal "$(grep -c '^GET / 0' <<<"$output") $(grep -c 'request to .* is refused' <<<"$output")" '4 4'
}

@test "TLS on a local port is inspected under each spelling of this machine" {
	linux_only "macOS has no listener between the sandbox and a local port"
	inspect 'hosts = localhost'
	restart_origin start_tls_origin 127.0.0.1
	run box --local "$PORT" curl -sS "https://localhost:$PORT/name" "https://127.0.0.1:$PORT/address"
	assert_has 'GET /address'
	assert_equal "$(events request path | xargs)" '/name /address'
}

@test "an inspected host is not reached under another's name, nor another under its name" {
	inspect 'hosts = api.test'
	run wire connect "allowed.test:$PORT" send_client_hello api.test 9999 read_to_end
	run events connect host verdict remedy
	assert_has 'api.test deny it is inspected, so connect to it by its own name'
	run fetch -i -H 'Host: allowed.test' "$URL/"
	assert_has '421 Misdirected'
	run wire connect "api.test:$PORT" send 'SSH-2.0-x\r\n\r\n' read_to_end
	assert_has '400 Bad Request'
	refute origin_saw GET
}

@test "inspection that begins mid-run closes blind tunnels and admits no new ones" {
	start_wire connect "api.test:$PORT" start_tls api.test touch ready wait_for_file go new_connection connect "api.test:$PORT" read_to_end
	wait_for test -e ready
	inspect 'hosts = api.test'
	wait_for eval 'events connect verdict | grep -q deny'
	touch go
	finish_wire
	assert_has '403 Forbidden'
	assert_has 'start projbox again'
}

@test "events stream as they come, and large bodies pass intact both ways" {
	user_policy '[inspect]' 'hosts = api.test' '[credentials]' 'SERVICE_TOKEN = api.test'
	export SERVICE_TOKEN=$REAL
	run wire connect "api.test:$PORT" start_tls api.test send "GET /events?$REPO/go HTTP/1.1\r\nHost: api.test\r\n\r\n" \
		read_until 'first\n\n' touch go read_until second
	assert_has 'data: second'
	openssl rand -hex 10000000 >data
	run fetch -T data "$URL/upload"
	assert_has "PUT /upload 20000001 $(sha256 <data)"
	assert_equal "$(fetch "$URL/bytes/30000001" | sha256)" "$(curl -s "$URL/bytes/30000001" | sha256)"
}

@test "a secret in the URL, a header or the body is refused by its kind, and never sent" {
	inspect 'hosts = api.test'
	echo "DB_PASSWORD=$REAL" >.env
	{ openssl rand -hex 200000 && cat .env; } >late
	gzip -k late
	run box_with_test_hosts sh -c "curl -sS $URL/$REAL; curl -sS -H 'X-Note: $REAL' $URL/; curl -sS -T late $URL/
		curl -sS -H 'Content-Encoding: gzip' -T late.gz $URL/; base64 <.env | curl -sS -T - $URL/
		curl -sS -T README $URL/"
	assert_equal "$(grep -c 'is refused by.*carries.*DB_PASSWORD' <<<"$output")" 5
	assert_has 'PUT /README 6'
	assert_lacks "$REAL"
	refute origin_saw "${REAL:0:12}"
	refute grep -q "$REAL" <(log_lines)
}

@test "a .env that is renamed before the first request is still known, as is one made since the launch" {
	inspect 'hosts = api.test'
	echo "DB_PASSWORD=$REAL" >.env
	run box_with_test_hosts sh -c "mv .env moved; echo NEW_TOKEN=an0ther-dummy-v4lue >.env.local
		curl -sS -T moved $URL/; curl -sS -T .env.local $URL/; curl -sS -T README $URL/"
	assert_has 'DB_PASSWORD in .env'
	assert_has 'NEW_TOKEN in .env.local'
	assert_has 'PUT /README 6'
	refute origin_saw "$REAL"
}

@test "a .env that is renamed before inspection begins mid-run is still known" {
	restart_origin start_origin
	echo "DB_PASSWORD=$REAL" >.env
	background run box_with_test_hosts sh -c "mv .env moved; until projbox policy | grep -q 'hosts.*api.test'; do sleep 0.05; done
		curl -sS -T moved http://api.test:$PORT/; curl -sS -T README http://api.test:$PORT/"
	wait_for test -e moved
	inspect 'hosts = api.test'
	wait "$PID"
	run cat "$SCRATCH/run.out"
	assert_has 'DB_PASSWORD in .env'
	assert_has 'PUT /README 6'
}

@test "a .env that cannot be searched for is named at launch and at exit, if anything is inspected" {
	head -c 1100000 /dev/zero | tr '\0' '#' >.env
	printf 'A=1' | iconv -t UTF-16 >.env.local
	run -0 box_with_test_hosts true
	assert_equal "$output" ""
	inspect 'hosts = api.test'
	run -0 box_with_test_hosts true
	assert_has "warning: requests are not searched for the values in $REPO/.env: "
	assert_has 'at most 1 MiB'
	assert_has 'save it as UTF-8'
	run -0 fetch "$URL/"
	assert_has "projbox: requests are not searched for the values in $REPO/.env: "
}

@test "a secret is found in a linked .env, and when it is itself a Basic login" {
	inspect 'hosts = api.test'
	echo "DB_PASSWORD=$REAL" | tee values >../outside
	ln -s values .env
	ln -s ../outside .env.shared
	NPM_AUTH_TOKEN=$(printf me:dummy-Pa55w0rd-1 | base64)
	export NPM_AUTH_TOKEN
	run box_with_test_hosts sh -c "curl -sS $URL/$REAL; curl -sS -u me:dummy-Pa55w0rd-1 $URL/; curl -sS -u me:other $URL/fine"
	assert_has 'DB_PASSWORD in .env'
	assert_has 'the value of $NPM_AUTH_TOKEN'
	assert_has 'GET /fine'
	run events error message
	assert_has '.env.shared: it is a link that leaves the worktree'
}

@test "a server that speaks first is refused at once on an inspected host" {
	inspect 'hosts = api.test'
	start_counter
	run wire connect "allowed.test:$PORT" read_until welcome new_connection connect "api.test:$PORT" read_to_end
	assert_equal "$(grep -c welcome <<<"$output")" 1
	run events connect host message
	assert_has 'api.test the host is inspected, and its server speaks neither'
}

@test "a secret split between chunks is refused" {
	inspect 'hosts = api.test'
	export DEPLOY_TOKEN=$REAL
	run wire connect "api.test:$PORT" start_tls api.test send "POST / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n" \
		send "10\r\n${REAL:0:16}\r\n" send "16\r\n${REAL:16}\r\n" send '0\r\n\r\n' read_to_end
	assert_has 'carries the value of $DEPLOY_TOKEN'
	refute origin_saw POST
}

@test "WebSocket messages pass, until one carries a secret" {
	inspect 'hosts = api.test'
	export DEPLOY_TOKEN=$REAL
	run wire connect "api.test:$PORT" start_tls api.test \
		send "GET /socket HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n" \
		read_until '\r\n\r\n' send_websocket 81 hello read_until HELLO send_websocket 01 "${REAL:0:16}" send_websocket 80 "${REAL:16}" read_to_end
	assert_has HELLO
	run events request remedy
	assert_has 'carries the value of $DEPLOY_TOKEN'
	refute origin_saw VALUE
	refute origin_saw deflate
}

with_credential() {
	user_policy '[credentials]' "SERVICE_TOKEN = $1"
	export SERVICE_TOKEN=$REAL
}

@test "a placeholder becomes the real value toward its host alone, and comes back as the placeholder" {
	with_credential api.test
	run box_with_test_hosts sh -c "echo \$SERVICE_TOKEN; curl -sSi --compressed -H \"X-Key: \$SERVICE_TOKEN\" $URL/mirror
		curl -sS -H \"X-Other: \$SERVICE_TOKEN\" -d \$SERVICE_TOKEN https://allowed.test:$PORT/"
	assert_equal "$(grep -c "X-Key: ${lines[0]}" <<<"$output")" 2
	assert_lacks "$REAL"
	origin_saw "X-Key: $REAL"
	origin_saw "X-Other: ${lines[0]}"
	refute origin_saw gzip
}

@test "a placeholder works inside Basic authentication" {
	with_credential api.test
	encoded=$(printf %s "me:$REAL" | base64)
	run box_with_test_hosts sh -c "curl -sSi -u me:\$SERVICE_TOKEN $URL/mirror"
	origin_saw "Authorization: Basic $encoded"
	assert_has 'Authorization: Basic'
	assert_lacks "$encoded"
}

@test "a real value goes over plain HTTP only to a port that its line names" {
	restart_origin start_origin
	get="curl -sS -H \"X-Key: \$SERVICE_TOKEN\" http://api.test:$PORT/"
	with_credential api.test
	run box_with_test_hosts sh -c "$get"
	assert_has 'would be sent unencrypted'
	refute origin_saw X-Key
	with_credential "api.test:$PORT"
	box_with_test_hosts sh -c "$get"
	origin_saw "X-Key: $REAL"
}

@test "the real value is nowhere in the sandbox or the log" {
	with_credential api.test
	COPY="a $REAL b" run box_with_test_hosts sh -c 'curl -sS -H "X-Key: $SERVICE_TOKEN" "$0/"; env
		cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline "${SSL_CERT_FILE%/*}"/* 2>/dev/null | tr -d "\0"' "$URL"
	origin_saw "X-Key: $REAL"
	assert_has 'COPY=a projbox-'
	assert_lacks "$REAL"
	refute grep -rq "$REAL" "$HOME"
}

@test "a value that cannot travel in a header stops the launch" {
	with_credential api.test
	SERVICE_TOKEN=$'two\nlines of it' run box true
	assert_status 125
	assert_has 'config.ini:2: $SERVICE_TOKEN'
}

@test "a whole URL in an inspected tunnel is judged by its path, and only for the tunnel's host" {
	inspect 'route = GET api.test/open*'
	run fetch --request-target "https://API.test:$PORT/open?a=b" "$URL"
	origin_saw 'GET /open?a=b HTTP'
	run fetch --request-target http://api.test/open/portless "$URL"
	assert_has 'GET /open/portless'
	run fetch -i --request-target "$URL/open/../closed" "$URL"
	assert_has '403 Forbidden'
	for target in "https://allowed.test:$PORT/open/closed" https://api.test:1/open/closed; do
		run fetch -i --request-target "$target" "$URL"
		assert_has '421 Misdirected'
	done
	run fetch -i -H 'Host: allowed.test' --request-target "$URL/open/closed" "$URL"
	assert_has '421 Misdirected'
	for target in "https://user@api.test:$PORT/open/closed" ftp://api.test/open/closed open/closed; do
		run fetch -i --request-target "$target" "$URL"
		assert_has '400 Bad Request'
	done
	refute origin_saw closed
	refute origin_saw ://
}
