#!/usr/bin/env bats
# Clients that know no proxy. allowed.test is in /etc/hosts, and *.dns.test only in the DNS.
# shellcheck disable=SC2016 # other shells expand these

load helpers
load network

setup_file() { make_certificates; }

setup() {
	linux_only "macOS cannot redirect connections"
	common_setup
	with_tools servers/bin
	cp /etc/nsswitch.conf /etc/resolv.conf /etc/hosts "$SCRATCH"
	sed -i 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf
	serve dns python3 "$TOP/tests/servers/dns.py" 192.0.2.11 192.0.2.10
}

teardown() {
	[ -z "${SCRATCH-}" ] || cp --remove-destination "$SCRATCH"/{nsswitch.conf,resolv.conf} /etc
	[ -z "${SCRATCH-}" ] || common_teardown
}

NAMES=(allowed.test db.dns.test)

# reach PORT COMMAND...: runs a command that may reach that port of both names.
reach() { projbox --allow "allowed.test:$1" --allow "db.dns.test:$1" "${@:2}"; }

# assert_refused HOST PORT: the output is of a run that was refused this, and looked nothing up for it.
assert_refused() {
	assert_has "refused $1:$2"
	assert_has "projbox allow $1:$2"
	events connect host port verdict | grep -qx "$1 $2 deny"
	[ "$1" != other.dns.test ] || refute grep -q other.dns.test "$SCRATCH/dns.out"
}

start_redis() {
	needs redis-server
	background redis redis-server --bind "${1-192.0.2.10}" --protected-mode no --save '' --loglevel verbose
	wait_for grep -q 'Ready to accept' "$SCRATCH/redis.out"
}

redis_clients() { grep -c Accepted "$SCRATCH/redis.out"; }

# Without the driver, as the kernel sees it.
without_veth() {
	cc -D_GNU_SOURCE -shared -fPIC -o "$SCRATCH/no_veth.so" "$TOP/tests/preload/no_veth.c"
	export LD_PRELOAD=$SCRATCH/no_veth.so
}

@test "psql reaches PostgreSQL by name, and an unlisted name or port reaches nothing" {
	needs psql
	# PostgreSQL refuses to run as root.
	local nobody=(unshare --map-user=65534 --map-group=65534)
	"${nobody[@]}" initdb --no-sync -A trust -U tester "$SCRATCH/data" >/dev/null
	echo "host all all all trust" >>"$SCRATCH/data/pg_hba.conf"
	background postgres "${nobody[@]}" postgres -D "$SCRATCH/data" -h 192.0.2.10 -k '' -c log_connections=on
	wait_long_for grep -q 'ready to accept' "$SCRATCH/postgres.out"
	for name in "${NAMES[@]}"; do
		run -0 reach 5432 psql -h "$name" -U tester -Atc 'select 6 * 7' postgres
		assert_has 42
		events connect host port verdict | grep -qx "$name 5432 allow"
	done
	run -2 reach 5432 psql -h other.dns.test -U tester postgres
	assert_refused other.dns.test 5432
	run -2 reach 5433 psql -h allowed.test -U tester postgres
	assert_refused allowed.test 5432
	assert_equal "$(grep -c 'connection received' "$SCRATCH/postgres.out")" 2
	kill -INT "$PID"
	wait "$PID"
}

@test "redis-cli reaches Redis by name, and an unlisted name or port reaches nothing" {
	start_redis
	for name in "${NAMES[@]}"; do
		run -0 reach 6379 redis-cli -h "$name" ping
		assert_has PONG
	done
	run -1 reach 6379 redis-cli -h other.dns.test ping
	assert_refused other.dns.test 6379
	run -1 reach 6380 redis-cli -h db.dns.test ping
	assert_refused db.dns.test 6379
	assert_equal "$(redis_clients)" 2
}

@test "ssh reaches OpenSSH by name, and an unlisted name or port reaches nothing" {
	needs ssh sshd
	ssh-keygen -q -t ed25519 -N '' -f "$SCRATCH/host_key"
	ssh-keygen -q -t ed25519 -N '' -f key
	# As root, sshd would want its privilege separation directory.
	local as=() user=$USER
	if [ "$user" = root ]; then
		user=forge as=(unshare --map-user=4343 --map-group=4343)
		grep -q '^forge:' /etc/passwd || echo 'forge:*:4343:4343::/:/bin/sh' >>/etc/passwd
	fi
	background sshd "${as[@]}" "$(command -v sshd)" -De -f /dev/null -h "$SCRATCH/host_key" -o PidFile=none \
		-o ListenAddress=192.0.2.10:2222 -o LogLevel=VERBOSE -o StrictModes=no -o "AuthorizedKeysFile=$PWD/key.pub"
	wait_for grep -q 'listening' "$SCRATCH/sshd.out"
	local ssh=(ssh -l "$user" -p 2222 -i key -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null)
	for name in "${NAMES[@]}"; do
		run -0 reach 2222 "${ssh[@]}" "$name" 'echo "$SSH_CONNECTION"'
		assert_has "192.0.2.10 2222"
	done
	run -255 reach 2222 "${ssh[@]}" other.dns.test true
	assert_refused other.dns.test 2222
	run -255 reach 22 "${ssh[@]}" allowed.test true
	assert_refused allowed.test 2222
	assert_equal "$(grep -c 'Connection from' "$SCRATCH/sshd.out")" 2
}

@test "Node 20's fetch connects by name, and a refused one reads why" {
	needs node
	[[ $(node --version) == v20.* ]]
	start_origin
	local get='fetch(process.argv[1]).then(async r => console.log(r.status, await r.text()))'
	for name in "${NAMES[@]}"; do
		run -0 reach "$PORT" node -e "$get" "http://$name:$PORT/"
		assert_has "200 "
	done
	run -0 reach "$PORT" node -e "$get" "http://other.dns.test/forbidden"
	assert_has "403 projbox: other.dns.test:80 is refused by 'default deny'"
	run -1 reach "$PORT" node -e "$get" "http://other.dns.test:$PORT/forbidden"
	assert_has ECONNREFUSED
	assert_refused other.dns.test "$PORT"
	refute origin_saw forbidden
}

@test "a Go program connects by name, with Go's own resolver" {
	needs "$BUILD/tests/tools/dial"
	start_redis
	for name in "${NAMES[@]}"; do
		run -0 reach 6379 "$BUILD/tests/tools/dial" "$name:6379"
		assert_has +PONG
	done
	run -1 reach 6379 "$BUILD/tests/tools/dial" other.dns.test:6379
	assert_refused other.dns.test 6379
	assert_equal "$(redis_clients)" 2
}

@test "a Java program connects by name" {
	needs java
	start_redis
	run -0 reach 6379 java "$TOP/tests/tools/Dial.java" 6379 "${NAMES[@]}" other.dns.test
	assert_has "allowed.test +PONG"
	assert_has "db.dns.test +PONG"
	assert_has "other.dns.test Connection refused"
	assert_refused other.dns.test 6379
	assert_equal "$(redis_clients)" 2
}

@test "an address needs a rule that names it, however soon the client dials it" {
	start_redis
	local ping='exec 3<>/dev/tcp/192.0.2.10/6379 && echo PING >&3 && head -1 <&3'
	run -0 projbox --allow 192.0.2.10:6379 bash -c "$ping"
	assert_has +PONG
	for wait in : 'getent hosts ready.test'; do
		run projbox --allow '*:*' bash -c "$wait; $ping"
		assert_lacks +PONG
		assert_refused 192.0.2.10 6379
	done
	assert_equal "$(redis_clients)" 1
}

@test "the guards on addresses hold: a wildcard does not lead to loopback" {
	kill "$PID" && wait "$PID" || true
	serve dns python3 "$TOP/tests/servers/dns.py" 192.0.2.11 127.0.0.1
	start_redis 127.0.0.1
	run -1 projbox --allow '*.dns.test:6379' redis-cli -h db.dns.test ping
	assert_has "projbox allow 127.0.0.1:6379"
	run -0 projbox --allow '*.dns.test:6379' --local 6379 redis-cli -h db.dns.test ping
	assert_equal "$(redis_clients)" 1
}

@test "connect fails for a refused host, port or address, until it is allowed and once it is denied" {
	start_redis
	cat >probe <<-'END'
		for target in allowed.test/6379 db.dns.test/6379 allowed.test/443 192.0.2.10/6379; do
			(exec 3<>"/dev/tcp/$target") 2>&1 | grep -q 'Connection refused' && echo -n 'no ' || echo -n 'yes '
		done
		echo
	END
	run -0 reach 6379 bash probe
	assert_has "yes yes no no"
	assert_refused 192.0.2.10 6379
	background client projbox --quiet --allow allowed.test:6379 sh -c 'while bash probe; do sleep 0.02; done'
	wait_for grep -q 'yes no no no' "$SCRATCH/client.out"
	projbox allow db.dns.test:6379
	wait_for grep -q 'yes yes no no' "$SCRATCH/client.out"
	projbox deny allowed.test
	wait_for grep -q 'no yes no no' "$SCRATCH/client.out"
}

@test "a client that is refused after it has connected gets a TLS alert or a reset; UDP fails at once" {
	run -35 projbox curl -sS --noproxy '*' https://denied.test:80
	assert_has "access denied"
	run -1 box python3 -c 'import socket; socket.create_connection(("denied.test", 80)).recv(1)'
	assert_has ConnectionResetError
	run -1 box --allow 'allowed.test:*' python3 -c 'import socket
socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("allowed.test", 53))'
	assert_has "Network is unreachable"
}

@test "a client that looks a name up and gives the proxy its address is judged by the name" {
	start_origin
	run reach "$PORT" bash -c '
		for name in allowed.test other.dns.test; do
			address=$(getent hosts $name | cut -d" " -f1)
			curl -s --socks5 "${http_proxy#http://}" "http://$name:$0/$name/socks"
			curl -s --proxytunnel "http://$address:$0/$name/tunnel"
			curl -s "http://$address:$0/$name/plain"
		done' "$PORT"
	for way in socks tunnel plain; do origin_saw "/allowed.test/$way"; done
	refute origin_saw other.dns.test
	assert_refused other.dns.test "$PORT"
	assert_lacks 28.113.
}

@test "why and the report give the cause when an allowed host is down, until it is reached" {
	run -0 reach 6379 sh -c '! redis-cli -h allowed.test ping && projbox why allowed.test:6379'
	assert_has "note:   the last connection failed: "
	[[ ${lines[-1]} == *"the last connection to allowed.test:6379 failed: "*"Connection refused"* ]]
	background client reach 6379 sh -c 'until redis-cli -h allowed.test ping; do sleep 0.02; done'
	local client=$PID
	wait_for grep -q reset "$SCRATCH/client.out"
	start_redis
	wait "$client"
	refute grep -q failed "$SCRATCH/client.out"
}

@test "deny cuts an open connection" {
	start_redis
	background client projbox --allow db.dns.test:6379 redis-cli -h db.dns.test subscribe news
	wait_for grep -q news "$SCRATCH/client.out"
	projbox deny db.dns.test
	wait_for grep -q 'reset by peer' "$SCRATCH/client.out"
}

@test "inspection holds, and so does the check of a TLS hello's name" {
	trust_test_ca
	start_tls_origin
	user_policy '[network]' "allow = allowed.test:$PORT api.test:$PORT" '[inspect]' 'download = allowed.test'
	run -0 box curl -sS --noproxy '*' "https://allowed.test:$PORT/read"
	origin_saw "GET /read"
	run -0 box curl -sS --noproxy '*' -d x "https://allowed.test:$PORT/written"
	assert_has "is refused by"
	for name in allowed.test other.test; do
		run -35 box curl -sS --noproxy '*' --connect-to "::api.test:" -d x "https://$name:$PORT/written"
	done
	refute origin_saw written
}

@test "the agent's own server keeps its port, whichever comes first" {
	start_redis
	run -0 reach 6379 bash -c '
		redis-cli -h allowed.test set where outside
		redis-server --save "" >/dev/null &
		until redis-cli set where inside 2>/dev/null; do sleep 0.02; done
		redis-cli -h db.dns.test get where
		redis-cli get where'
	assert_has $'outside\ninside'
	run -0 reach 6379 bash -c '
		redis-server --save "" >/dev/null &
		until redis-cli ping 2>/dev/null; do sleep 0.02; done
		redis-cli -h db.dns.test get where'
	assert_has outside
}

@test "a server inside is reached by any of the machine's names, with or without the proxy, on port 443 too" {
	user_policy '[network]' 'publish = none'
	run -0 projbox bash -c '
		python3 -m http.server 443 2>/dev/null >&2 &
		until curl -so /dev/null localhost:443; do sleep 0.02; done
		for host in 127.0.0.2 "$(hostname)" app.localhost loopback.test; do
			curl -sS "http://$host:443/README"
			curl -sS --proxytunnel "http://$host:443/README"
			curl -sS --noproxy "*" "http://$host:443/README"
		done'
	assert_equal "$(grep -c ^hello <<<"$output")" 12
	assert_lacks refused
}

@test "a rule for a loopback address still leads outside through the proxy, and without one nothing does" {
	serve origin python3 "$TOP/tests/servers/origin.py" 127.0.0.2
	run -0 box curl -sS "http://127.0.0.2:$PORT/unlisted"
	assert_has "is refused"
	run -0 box --allow "127.0.0.2:$PORT" curl -sS "http://127.0.0.2:$PORT/listed"
	origin_saw /listed
	refute origin_saw /unlisted
}

@test "the report names a port of localhost that listens outside, and no other" {
	start_redis 127.0.0.1
	run -1 projbox redis-cli -p 6380 ping
	assert_lacks "projbox allow"
	run -1 projbox redis-cli -h localhost ping
	assert_refused localhost 6379
	assert_equal "$(redis_clients)" 0
	projbox allow localhost:6379
	run -0 projbox redis-cli -h localhost ping
	assert_lacks "projbox allow"
}

@test "why knows the agent's own server, and says where only the proxy leads" {
	run -0 box bash -c '
		projbox why localhost:3000 >before
		python3 -m http.server 3000 2>/dev/null >&2 &
		until curl -so /dev/null localhost:3000; do sleep 0.02; done
		for host in localhost app.localhost 0.0.0.0; do projbox why "http://$host:3000/" || exit; done'
	assert_has "a server inside the sandbox"
	assert_lacks "projbox allow"
	grep -q "^denied" before
	grep -q "none has this port now" before
	run -0 projbox --allow '[2001:db8::10]:6379' why '[2001:db8::10]:6379'
	assert_has "must use the proxy"
	run -0 projbox --local 6379 why localhost:6379
	assert_lacks note:
	start_redis 127.0.0.1
	run -0 box --allow 'localhost:*' redis-cli ping
	start_redis 127.0.0.2
	run -1 box --allow 127.0.0.2:6379 redis-cli -h 127.0.0.2 ping
	events connect message | grep -q "only the proxy"
}

@test "the report is silent about such a port once the agent's own server has it" {
	start_redis 127.0.0.1
	background run projbox bash -c 'redis-cli ping; until [ -e go ]; do sleep 0.02; done; exec redis-server --save ""'
	wait_for eval 'events connect port | grep -q 6379'
	touch go
	wait_for redis-cli -p 26379 shutdown
	wait "$PID"
	refute grep -q 'projbox allow' "$SCRATCH/run.out"
}

@test "ask holds a client until the user allows its host" {
	start_redis
	user_policy '[network]' 'ask = 60'
	background client projbox redis-cli -h db.dns.test ping
	wait_for eval 'events hold host | grep -q db.dns.test'
	projbox allow db.dns.test:6379
	wait "$PID"
	grep -q PONG "$SCRATCH/client.out"
}

@test "ssh reads the system's included files" {
	needs ssh
	run -0 box ssh -G included.test
	assert_has "port 2222"
}

@test "names resolve whatever nsswitch.conf says, when resolv.conf is a dangling link, and after it is replaced" {
	start_redis
	echo 'hosts: files' >/etc/nsswitch.conf
	ln -sf ../run/resolver/resolv.conf /etc/resolv.conf
	background client projbox --allow allowed.test:6379 bash -c '
		redis-cli -h allowed.test echo before
		until [ -e replaced ] && redis-cli -h allowed.test echo after; do sleep 0.1; done'
	wait_for grep -q before "$SCRATCH/client.out"
	echo "nameserver 192.0.2.99" >/etc/resolv.conf.new
	mv /etc/resolv.conf.new /etc/resolv.conf
	touch replaced
	wait_for grep -q ^after "$SCRATCH/client.out"
	assert_equal "$(cat /etc/resolv.conf)" "nameserver 192.0.2.99"
}

@test "a short name stays as it is written, on a machine whose own name has a domain" {
	start_redis
	run -0 unshare --map-current-user --uts --keep-caps sh -c '
		python3 -c "import socket; socket.sethostname(\"box.corp.test\")"
		projbox --allow db:6379 redis-cli -h db ping'
	assert_has PONG
	assert_equal "$(events connect host)" db
}

@test "floods of names, ports and SYNs get refusals, memory stays flat, and allowed hosts still answer" {
	start_redis
	background flood projbox --quiet --allow allowed.test:6379 bash -c '
		redis-cli -h allowed.test ping
		flood() { python3 "$TOP/tests/tools/flood.py" "$@"; }
		for round in first second; do
			flood names 5000; flood ports 400; flood syns 20000
			redis-cli -h allowed.test echo "$round round"
			until [ -e $round ]; do sleep 0.02; done
		done'
	wait_long_for grep -q 'first round' "$SCRATCH/flood.out"
	local worker supervisor_kib worker_kib
	worker=$(pgrep -P "$PID" projbox-proxy)
	supervisor_kib=$(peak_kib "$PID") worker_kib=$(peak_kib "$worker")
	touch first
	wait_long_for grep -q 'second round' "$SCRATCH/flood.out"
	(($(peak_kib "$PID") < supervisor_kib + 1024 && $(peak_kib "$worker") < worker_kib + 1024))
	(($(find "/proc/$worker/fd" 2>/dev/null | wc -l) < 1000))
	run cat "$SCRATCH/flood.out"
	assert_has "names refused=906 resolved=4094"
	assert_has "ports refused=400"
	events proxy message | grep -q '4096 names are in use'
	assert_equal "$(cat "$SCRATCH/dns.out")" 53
}

@test "without veth the run has the proxy alone, and the report, why and doctor say so" {
	start_origin
	run -0 projbox doctor
	assert_has "ok    clients that ignore the proxy"
	without_veth
	run -0 reach "$PORT" curl -sS "http://allowed.test:$PORT/proxied"
	assert_lacks veth
	run -6 reach "$PORT" curl -sS --noproxy '*' "http://allowed.test:$PORT/direct"
	assert_has "a program looked up allowed.test"
	assert_has "cannot make a veth device"
	origin_saw /proxied
	refute origin_saw /direct
	run -0 reach "$PORT" why "allowed.test:$PORT"
	assert_has "cannot make a veth device"
	run -0 reach "$PORT" bash -c "getent hosts allowed.test; projbox why allowed.test:$PORT >why"
	grep -q "cannot make a veth device" why
	run -0 projbox doctor
	assert_has "cannot make a veth device"
}

@test "transparent = no leaves the proxy alone, and needs no approval" {
	start_origin
	run -0 reach "$PORT" why "allowed.test:$PORT"
	assert_lacks "must use the proxy"
	repo_policy '[network]' 'transparent = no'
	run -7 reach "$PORT" curl -sS --noproxy '*' "http://allowed.test:$PORT/direct"
	run -0 reach "$PORT" curl -sS "http://allowed.test:$PORT/proxied"
	refute origin_saw /direct
	run -0 reach "$PORT" why "allowed.test:$PORT"
	assert_has "must use the proxy"
	assert_has "'transparent = no' is set (.agentbox.ini:2)"
}

@test "a run that ends while its gateway is being made does not report that as a failure" {
	# The query starts the gateway, which takes a few milliseconds.
	for pause in $(seq 0 100 2900); do
		projbox --quiet bash -c 'echo >/dev/udp/127.0.0.1/53; for ((i = 0; i < $0; i++)); do :; done' "$pause"
	done
	refute grep -r "did not finish" ~/.local/state/projbox
}

@test "Node and Java say nothing of a proxy, unless they need one" {
	with_tools conda/bin
	needs node java
	start_origin
	local get="fetch('http://allowed.test:$PORT/').then(r => console.log(r.status))"
	unset _JAVA_OPTIONS
	run -0 box --allow "allowed.test:$PORT" sh -c 'node -e "$0" && java "$1" "$2" >/dev/null' \
		"$get" "$TOP/tests/tools/Fetch.java" "http://allowed.test:$PORT/"
	assert_equal "$output" 200
	run -0 box --allow '[2001:db8::1]' printenv NODE_USE_ENV_PROXY JAVA_TOOL_OPTIONS
	without_veth
	run -0 box --allow "allowed.test:$PORT" node -e "$get"
	assert_has 200
}

@test "nock answers for axios and fetch, as it does outside" {
	with_tools conda/bin
	needs node
	[ -d "$DEPS/npm/node_modules/nock" ] || needs nock
	NODE_PATH=$DEPS/npm/node_modules run -0 box node -e "const url = 'https://api.test'
		require('nock').default(url).get('/').twice().reply(200, 'mocked')
		require('axios').get(url).then(async r => console.log(r.data, await (await fetch(url)).text()))"
	assert_equal "$output" 'mocked mocked'
}
