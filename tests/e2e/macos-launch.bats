#!/usr/bin/env bats
# The macOS back end's launch, statuses and clean-up, run on Linux with Apple's calls replaced by
# tests/macos/standin.c. On a Mac the other suites run the real thing.
# shellcheck disable=SC2016 # scripts for the shell inside

load helpers
load mac

setup() {
	common_setup
	linux_only "it stands in for a Mac"
	export STANDIN_LAUNCHER=$TOP/tests/macos/sandbox-exec
	use_standin
	MAC+=(--quiet)
}

is_gone() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }
is_stopped() { grep -qs '^State:.T' "/proc/$1/status"; }

@test "the command gets its arguments, streams and status, by either launcher" {
	for STANDIN_LAUNCHER in "$STANDIN_LAUNCHER" ''; do
		run -7 --separate-stderr "${MAC[@]}" sh -c 'cat; printf "[%s]" "$@"; echo said >&2; exit 7' \
			sh '' 'a b' . <<<'in'
		assert_equal "$output" $'in\n[][a b][.]'
		# shellcheck disable=SC2154
		assert_equal "$stderr" said
	done
}

@test "why and the report say that a client of another port than the web's needs the proxy" {
	local loud=("${MAC[@]:0:${#MAC[@]}-1}" --allow allowed.test:5432)
	run -0 "${loud[@]}" why allowed.test:5432
	assert_has "must use the proxy"
	run -0 "${loud[@]}" true
	assert_has "nothing used 'allow = allowed.test:5432'"
	run "${loud[@]}" curl -s http://allowed.test:5432
	assert_lacks "nothing used"
}

@test "the statuses that sandbox-exec uses are still the command's own" {
	run -71 "${MAC[@]}" sh -c 'exit 71'
	assert_equal "$output" ''
	run -143 "${MAC[@]}" sh -c 'kill $$'
	run -127 "${MAC[@]}" no-such-program
	assert_has 'command not found'
	run -126 "${MAC[@]}" ./README
}

@test "a profile that fails to apply gives 125 and the reason, and the command never runs" {
	printf '#!/bin/sh\necho "unbound variable: x" >&2\nexit 65\n' >"$SCRATCH/failing"
	printf '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nshift\nexec "$@"\n' >"$SCRATCH/idle"
	chmod +x "$SCRATCH/failing" "$SCRATCH/idle"
	STANDIN_LAUNCHER=$SCRATCH/failing run -125 "${MAC[@]}" touch ran
	assert_has 'cannot apply the Seatbelt profile: unbound variable: x'
	STANDIN_LAUNCHER=$SCRATCH/idle run -125 "${MAC[@]}" touch ran
	assert_has 'the kernel shows no sandbox'
	STANDIN_LAUNCHER='' STANDIN_PROBLEM='not permitted' run -125 "${MAC[@]}" touch ran
	assert_has 'cannot apply the Seatbelt profile: not permitted'
	[ ! -e ran ]
}

@test "the profile that is launched names the live proxy and the run's temporary directory" {
	run -0 "${MAC[@]}" sh -c 'echo "${https_proxy##*:}"; echo "$TMPDIR"; curl -si http://denied.test/'
	assert_has 403
	local port=${lines[0]%/} temp=${lines[1]} model=(python3 -B "$TOP/tests/macos/seatbelt.py" launched.sb)
	assert_equal "$("${model[@]}" network-outbound protocol=tcp "remote=localhost:$port")" allow
	assert_equal "$("${model[@]}" network-outbound protocol=tcp "remote=localhost:$((port + 1))")" deny
	assert_equal "$("${model[@]}" file-write-create "path=${temp%/}/x")" allow
	[ ! -e "$SCRATCH$temp" ]
}

@test "the supervisor keeps the proxy's listener open, so that macOS cannot collect it in flight" {
	run -0 "${MAC[@]}" sh -c 'port=${https_proxy##*:}; ss -Hltnp "sport = :${port%/}" | grep -c "pid=$PPID,"'
	assert_equal "$output" 2
}

@test "anonymous files are made in projbox's hidden state, and have no name" {
	needs strace
	strace -f -qq -o ../calls -e trace=openat,unlink "${MAC[@]}" true
	local file
	run -0 sed -n 's/.*openat(AT_FDCWD, "\([^"]*projbox-anonymous[^"]*\)".*/\1/p' ../calls
	[[ $output == *"$HOME"/.local/state/projbox/repos/*/projbox-anonymous.* ]]
	for file in $output; do
		grep -qF "unlink(\"$file\"" ../calls
		assert_equal "$(python3 -B "$TOP/tests/macos/seatbelt.py" launched.sb file-read-data "path=${file/#\/tmp//private/tmp}")" deny
	done
}

@test "a checkout in /tmp keeps its own directories and sockets movable" {
	new_repo "$SCRATCH/private/tmp/checkout"
	"${MAC[0]}" --chdir /private/tmp/checkout "${MAC[@]:1}" true
	local model=(python3 -B "$TOP/tests/macos/seatbelt.py" "$SCRATCH/private/tmp/checkout/launched.sb" file-write-unlink)
	assert_equal "$("${model[@]}" path=/private/tmp/checkout/sub vnode-type=DIRECTORY)" allow
	assert_equal "$("${model[@]}" path=/private/tmp/beside vnode-type=DIRECTORY)" deny
}

@test "gh starts though its settings are hidden, and no hidden file can be read" {
	with_tools forge/bin
	needs gh
	mkdir -p ~/.config/gh
	echo 'editor: mine' >~/.config/gh/config.yml
	STANDIN_LAUNCHER=$TOP/tests/macos/files.py run -0 "${MAC[@]}" sh -c \
		'"$0" --version && ! cat ~/.config/gh/config.yml && cat README' "$(command -v gh)"
	assert_has 'gh version'
	assert_has 'config.yml: No such file'
	assert_has hello
}

@test "the command inherits three descriptors, DYLD variables and no blocked signal" {
	DYLD_LIBRARY_PATH=/x run -0 "${MAC[@]}" sh -c 'ls /proc/$$/fd; echo "$DYLD_LIBRARY_PATH"' 8<README
	assert_equal "${lines[*]}" '0 1 2 /x'
	run -0 "${MAC[@]}" grep SigBlk /proc/self/status
	assert_equal "$output" "$(grep SigBlk /proc/self/status)"
}

@test "a daemon ends with the run, and a process outside does not" {
	background bystander sleep 60
	"${MAC[@]}" sh -c 'setsid sleep 60 </dev/null >/dev/null 2>&1 & echo $! >daemon'
	is_gone "$(cat daemon)"
	refute is_gone "$PID"
}

@test "nothing survives when the supervisor is killed" {
	background run "${MAC[@]}" sh -c 'setsid sleep 60 & echo $PPID $$ $! >pids.new; mv pids.new pids; wait'
	wait_for test -e pids
	read -r supervisor command daemon <pids
	refute is_gone "$daemon"
	kill -9 "$supervisor"
	wait_for is_gone "$command"
	wait_for is_gone "$daemon"
}

@test "a request to suspend stops every process of the run, and continuing resumes them" {
	# The kernel does not suspend a process group that has no parent in its session, as ours may not.
	set -m
	background run "${MAC[@]}" sh -c 'setsid sleep 60 & echo $PPID $$ $! >pids.new; mv pids.new pids; wait'
	set +m
	wait_for test -e pids
	read -r supervisor command daemon <pids
	STARTED+=("$supervisor")
	kill -TSTP "$supervisor"
	wait_for is_stopped "$supervisor"
	wait_for is_stopped "$command"
	wait_for is_stopped "$daemon"
	kill -CONT "$supervisor"
	wait_for grep -q '^State:.S' "/proc/$daemon/status"
}

@test "a directory for temporary files that others can write is refused" {
	mkdir -m 777 "$SCRATCH/private/tmp/projbox-$(id -u)"
	run -125 "${MAC[@]}" true
	assert_has 'is not your private directory'
}

@test "hard links are separated, and a new repository's hook is moved aside, after kill -9 too" {
	echo original >../store
	ln ../store linked
	background run "${MAC[@]}" sh -c 'echo planted >linked; git init -q n; touch n/.git/hooks/pre-commit; echo $PPID >pid; sleep 30'
	wait_for test -s pid
	kill -9 "$(cat pid)"
	wait_for grep -q 'moved aside n/.git/hooks/pre-commit' "$SCRATCH/run.out"
	assert_equal "$(cat ../store)" original
}
