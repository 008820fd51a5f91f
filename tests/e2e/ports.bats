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

@test "a port that the host uses is skipped, and the log says so" {
	linux_only "macOS shares the host's ports"
	serve host python3 "$SINK" tcp 127.0.0.1 0
	open_session
	serve_inside 127.0.0.1 "$PORT"
	wait_for eval 'log_lines | grep -q "skipped"'
	python3 "$PING" tcp 127.0.0.1 "$PORT"
	grep -q arrived "$SCRATCH/host.out"
	refute grep -q arrived port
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
