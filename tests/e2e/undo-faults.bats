#!/usr/bin/env bats
# A save and an undo that are stopped at each of their steps, or that meet other commands.

load helpers
load session
load undo

@test "a kill at each step of an undo loses nothing, and another undo finishes it" {
	linux_only 'it preloads a library'
	model faults kill
}

@test "so does a full disk" {
	linux_only 'it preloads a library'
	model faults full
}

@test "a kill or a full disk at each step of a save is a warning, and harms no earlier save" {
	linux_only 'it preloads a library'
	model saving kill
	rm -rf ~/small ~/.local
	model saving full
}

# repeat STATUS COMMAND...: runs it until told to stop, or until it ends with a higher status.
repeat() {
	until [ -e "$SCRATCH/stop" ]; do
		"${@:2}" || (($? <= $1)) || return
	done
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

@test "runs, undo, forget and trimming at once never wait for each other" {
	user_policy '[undo]' 'keep = 1' 'size = 1M'
	local pids=()
	for name in one two; do
		background $name repeat 0 box sh -c "head -c 300000 /dev/urandom >$name"
		pids+=("$PID")
	done
	background undo repeat 125 projbox undo --yes --all
	pids+=("$PID")
	background forget repeat 125 projbox forget --yes
	pids+=("$PID")
	sleep 2
	touch "$SCRATCH/stop"
	for pid in "${pids[@]}"; do
		wait_for has_ended "$pid"
		wait "$pid" || fail "$(tail "$SCRATCH"/*.out)"
	done
	box rm README
	projbox undo --yes
	assert_equal "$(cat README)" hello
}

# Leaves an undo stopped between its listing and its restoring, as one that asks is. Sets $UNDO.
stop_an_undo() {
	linux_kernel_only flock
	box rm README
	exec 7<"$(store)/.."
	flock 7
	background undo projbox undo --yes
	UNDO=$PID
	wait_for grep -q README "$SCRATCH/undo.out"
	kill -STOP "$UNDO"
	wait_for grep -q '^State:.T' "/proc/$UNDO/status"
	flock -u 7
}

@test "an undo that waits for a run does not hold the lock that the run needs to start" {
	stop_an_undo
	open_session
	kill -STOP "$SESSION"
	kill -CONT "$UNDO"
	sleep 0.2
	run flock -w 5 "$(store)/.." true
	kill -CONT "$SESSION"
	assert_status 0
	wait "$UNDO"
	assert_equal "$(cat README)" hello
	close_session
}

@test "forget leaves the saves to an undo that is under way" {
	stop_an_undo
	run ! projbox forget --yes
	assert_has "are in use"
	kill -CONT "$UNDO"
	wait "$UNDO"
	assert_equal "$(cat README)" hello
	projbox forget --yes
}
