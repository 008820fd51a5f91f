#!/usr/bin/env bats
# The process that parses the sandbox's traffic: its confinement, and a run that loses it.

load helpers
load live
load terminal

setup() {
	common_setup
	start_web
}

# Starts the run "a", which may reach allowed.test. Sets $RUN and $WORKER.
start_with_worker() {
	start_run a --allow 'allowed.test:*'
	RUN=$PID
	WORKER=$(pgrep -x -P "$RUN" projbox-proxy)
}

status_of() { awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status" 2>/dev/null; }
is_stopped() { [ "$(status_of "$1" State)" = T ]; }
has_ended() { [[ $(status_of "$1" State) != [RSDT] ]]; }
tunnels_open() { ss -Htn state established "sport = :$WEB" | wc -l; }
no_tunnel_open() { [ "$(tunnels_open)" = 0 ]; }

# lose_worker SIGNAL PROBLEM: sends it with a tunnel open and a hook planted.
lose_worker() {
	new_repo inner
	start_with_worker
	open_tunnel a allowed.test
	assert_equal "$(tunnels_open)" 1
	inside a 'echo planted >hook && chmod +x hook && mv hook inner/.git/hooks/pre-commit'
	kill "-$1" "$WORKER"

	local ended=0
	wait "$RUN" || ended=$?
	assert_equal "$ended" 125
	wait_for no_tunnel_open
	has_ended "$WORKER"
	[ ! -e inner/.git/hooks/pre-commit ]
	run cat "$SCRATCH/a.out"
	assert_has "the proxy's worker process $2, so every connection was cut and the run was ended"
	assert_has 'moved aside inner/.git/hooks/pre-commit'
	logged '.event == "connect" and .host == "allowed.test"'
	logged '.event == "exit" and .status == 125'
}

@test "the confinement leaves only the use of sockets that are already connected" {
	local attempt refused=(open socket connect sendto sendmsg bind listen exec)
	serve counter python3 "$TOP/tests/servers/counter.py" 127.0.0.1
	run -0 "$BUILD/tests/tools/linux/as_worker" confined "$REPO/README" "$PORT"
	assert_has $'recv worked\nsend worked'
	for attempt in "${refused[@]}"; do assert_has "$attempt refused"; done
	wait_for grep -q counted "$SCRATCH/counter.out"
	assert_equal "$(grep -c counted "$SCRATCH/counter.out")" 1

	run -0 "$BUILD/tests/tools/linux/as_worker" free "$REPO/README" "$PORT"
	for attempt in "${refused[@]}"; do assert_has "$attempt worked"; done
}

@test "the worker has no mounts, network or capabilities, and a seccomp filter" {
	start_with_worker
	reaches a allowed.test
	assert_equal "$(awk '{ print $5, substr($6, 1, 2), $(NF - 2) }' "/proc/$WORKER/mountinfo")" '/ ro tmpfs'
	grep -q 192.0.2.10 "/proc/$RUN/net/fib_trie"
	refute grep -q '[0-9]\.[0-9]' "/proc/$WORKER/net/fib_trie"
	assert_equal "$(status_of "$WORKER" Seccomp) $(status_of "$WORKER" NoNewPrivs)" '2 1'
	local set
	for set in CapInh CapPrm CapEff CapAmb; do assert_equal "$(status_of "$WORKER" $set)" 0000000000000000; done
}

@test "the worker has an empty root, no environment and no open file, which only root can see" {
	export PLAIN_VARIABLE=visible
	start_with_worker
	grep -qa PLAIN_VARIABLE "/proc/$RUN/environ"
	if ! cat "/proc/$WORKER/environ" >"$SCRATCH/environ"; then
		skip "the worker cannot be inspected without CAP_SYS_PTRACE"
	fi
	assert_equal "$(tr -d '\0' <"$SCRATCH/environ")" ''
	run -0 ls -A "/proc/$WORKER/root/"
	assert_equal "$output" ''
	[ "$(readlink "/proc/$WORKER/ns/net")" != "$(readlink "/proc/$RUN/ns/net")" ]
	assert_equal "$(readlink "/proc/$WORKER"/fd/* | grep / | sort -u)" /dev/null
}

@test "the worker has no terminal, and is suspended with the run" {
	open_terminal
	echo 'echo $$ >pid; exec projbox --quiet sh -c "echo started; exec sleep 100"' >start.sh
	enter 'sh start.sh'
	await_screen started
	local supervisor worker
	supervisor=$(cat pid)
	worker=$(pgrep -x -P "$supervisor" projbox-proxy)
	[[ $(ps -o tty= -p "$supervisor") == pts/* ]]
	assert_equal "$(ps -o tty= -p "$worker")" '?'

	press C-z
	await_screen Stopped
	wait_for is_stopped "$worker"
	kill -9 "$supervisor"
	wait_for has_ended "$worker"
}

@test "a worker that dies ends the run, and the checkout is still made safe" {
	lose_worker KILL 'has died'
}

@test "so does a worker that has not answered for 10 seconds" {
	lose_worker STOP 'has not answered for 10 seconds'
}

@test "a shorter pause costs nothing, and the worker ends with the run" {
	start_with_worker
	open_tunnel a allowed.test
	kill -STOP "$WORKER"
	sleep 2
	kill -CONT "$WORKER"
	reaches a allowed.test
	refute tunnel_closed a allowed.test
	echo exit 1<>"$SCRATCH/a.in"
	wait "$RUN"
	[ ! -e "/proc/$WORKER" ]
}

@test "neither the worker nor a tunnel outlives a projbox that is killed" {
	start_with_worker
	open_tunnel a allowed.test
	kill -9 "$RUN"
	wait_for has_ended "$WORKER"
	wait_for no_tunnel_open
}
