# A sandbox that stays open while the test acts outside it.
# shellcheck disable=SC2154,SC2034 # bats sets $status and $output; the suites read these variables

SINK=$BATS_TEST_DIRNAME/../servers/sink.py
PING=$BATS_TEST_DIRNAME/../servers/ping.py

# Copies both scripts into the scratch home, and points $SINK and $PING there.
copy_servers_to_home() {
	mkdir -p ~/.local/bin
	cp "$SINK" "$PING" ~/.local/bin
	SINK=~/.local/bin/sink.py PING=~/.local/bin/ping.py
}

# without_landlock COMMAND...: runs it as on a kernel without Landlock.
without_landlock() {
	"$BUILD/tests/tools/linux/failcall" 38 landlock_create_ruleset,landlock_add_rule,landlock_restrict_self "$@"
}

# Prints the version of Landlock that this kernel has, or -1.
landlock_version() { python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))'; }

# with_landlock VERSION COMMAND...: fakes the result of each process's Landlock version query.
with_landlock() {
	strace -f --seccomp-bpf -o /dev/null -e trace=landlock_create_ruleset \
		-e "inject=landlock_create_ruleset:retval=$1:when=1" "${@:2}"
}

# open_session [OPTION]...: starts projbox on a shell that `inside` sends commands to. Sets $SESSION.
open_session() {
	MAIL=$SCRATCH/mail
	mkdir -p "$MAIL"
	mkfifo "$MAIL/commands" "$MAIL/status"
	# shellcheck disable=SC2016
	background session projbox --write "$MAIL" "$@" sh -c '
		while IFS= read -r line <"$0/commands"; do
			[ "$line" != end ] || exit 0
			sh -c "$line" >"$0/output" 2>&1
			echo $? >"$0/status"
		done' "$MAIL"
	SESSION=$PID
	inside true
}

# inside COMMAND: runs one line of shell in the open sandbox.
inside() {
	local result
	exec 8<>"$MAIL/commands" 9<>"$MAIL/status"
	printf '%s\n' "$1" >&8
	read -r -t 20 result <&9 || fail "the sandbox did not answer: $(cat "$SCRATCH/session.out")" || return 99
	cat "$MAIL/output"
	return "$result"
}

# Ends the session. Sets $status, and $output to what projbox printed.
close_session() {
	exec 8<>"$MAIL/commands"
	echo end >&8
	await_session
}

# Waits for the session to end by itself. Sets $status and $output.
await_session() {
	status=0
	wait "$SESSION" || status=$?
	output=$(cat "$SCRATCH/session.out")
}

# For wait_for: whether a command fails inside.
fails_inside() { ! inside "$1" >/dev/null; }

# Whether no process has the word in its command line.
none_running() { ! pgrep -f "$1" >/dev/null; }
