#!/usr/bin/env bats

load helpers
load session

setup() {
	common_setup
	copy_servers_to_home
}

# Starts a server inside, and sets $INNER to its port.
serve_inside() {
	inside "rm -f port; python3 $SINK tcp $1 ${2:-0} >port 2>&1 &"
	wait_for grep -qs '^[0-9]' port
	INNER=$(head -n 1 port)
}

@test "of two listeners on the host's loopback, only the one in local answers" {
	serve closed python3 "$SINK" tcp 127.0.0.1 0
	closed=$PORT
	serve open python3 "$SINK" tcp 127.0.0.1 0
	approved_policy '[network]' "local = $PORT"
	assert_equal "$(box python3 "$PING" tcp 127.0.0.1 "$PORT")" pong
	refute box python3 "$PING" tcp 127.0.0.1 "$closed"
	refute grep -q arrived "$SCRATCH/closed.out"
	linux_only "on macOS the client must use the server's own family"
	assert_equal "$(box python3 "$PING" tcp ::1 "$PORT")" pong
}

@test "a local port opens and closes while the run lasts" {
	linux_only "on macOS local ports are fixed at launch"
	serve open python3 "$SINK" tcp ::1 0
	open_session
	fails_inside "python3 $PING tcp 127.0.0.1 $PORT"
	projbox allow "localhost:$PORT"
	inside "python3 $PING tcp 127.0.0.1 $PORT"
	projbox deny localhost
	fails_inside "python3 $PING tcp 127.0.0.1 $PORT"
}

@test "a server on a random port inside is reached from the host, on loopback only" {
	linux_only "macOS shares the host's ports"
	open_session
	for address in 127.0.0.1 0.0.0.0 ::1; do
		serve_inside $address
		wait_for python3 "$PING" tcp 127.0.0.1 "$INNER"
		python3 "$PING" tcp ::1 "$INNER"
		refute python3 "$PING" tcp 192.0.2.10 "$INNER"
		log_lines | grep '"event":"publish"' | grep -q "\"port\":$INNER"
	done
	inside 'pkill -f sink[.]py'
	wait_for python3 -c "import socket; s = socket.socket(); s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1); s.bind(('127.0.0.1', $INNER))"
}

@test "a port that the host uses goes to a spare one, which runs, the log and the report show" {
	linux_only "macOS shares the host's ports"
	serve host python3 "$SINK" tcp 127.0.0.1 3000
	serve first-spare python3 "$SINK" tcp ::1 23000
	open_session
	serve_inside 127.0.0.1 3000
	wait_for eval 'projbox runs | grep -q " 33000->3000 "'
	python3 "$PING" tcp 127.0.0.1 3000
	grep -q arrived "$SCRATCH/host.out"
	refute grep -q arrived port
	python3 "$PING" tcp 127.0.0.1 33000
	python3 "$PING" tcp ::1 33000
	grep -q arrived port
	refute python3 "$PING" tcp 192.0.2.10 33000
	projbox log | grep -q "port 3000 .*host's port 33000"

	inside 'pkill -f sink[.]py'
	wait_for runs_show '.[0].ports == []'
	serve_inside 127.0.0.1 3000
	wait_for python3 "$PING" tcp 127.0.0.1 33000
	close_session
	assert_has 'port 3000 inside was published on port 33000'
}

@test "a taken port with no spare above it gets any free one" {
	linux_only "macOS shares the host's ports"
	serve host python3 "$SINK" tcp 127.0.0.1 65000
	open_session
	serve_inside 127.0.0.1 65000
	wait_for runs_show '.[0].ports[0].port == 65000'
	python3 "$PING" tcp 127.0.0.1 "$(projbox runs --json | jq '.[0].ports[0].host_port')"
	grep -q arrived port
}

@test "publish names the ports that appear, and none closes them all" {
	linux_only "macOS shares the host's ports"
	user_policy '[network]' 'publish = 28001'
	open_session
	serve_inside 127.0.0.1 28002
	serve_inside 127.0.0.1 28001
	wait_for python3 "$PING" tcp 127.0.0.1 28001
	refute python3 "$PING" tcp 127.0.0.1 28002
	repo_policy '[network]' 'publish = none'
	wait_for refute python3 "$PING" tcp 127.0.0.1 28001
	inside "python3 $PING tcp 127.0.0.1 28001"
}

@test "128 local ports are opened, and more are refused with the line" {
	user_policy '[network]' "local = $(seq -s ' ' 20001 20128)"
	box true
	user_policy '[network]' "local = $(seq -s ' ' 20001 20129)"
	run -125 box true
	assert_has 'config.ini:2: more than 128 local ports'
}
