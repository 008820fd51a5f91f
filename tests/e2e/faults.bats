#!/usr/bin/env bats
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

FAILCALL=$BUILD/tests/tools/linux/failcall
STATE=.local/state/projbox

@test "where user namespaces are denied, the command never runs and the cure is named" {
	linux_only namespaces
	run unshare --user --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && projbox touch ran'
	assert_status 125
	assert_has "user namespaces"
	[ ! -e ran ]
	unshare --user --map-root-user projbox touch ran
}

@test "whichever set-up call the kernel refuses, the command never runs" {
	linux_only namespaces
	for call in clone unshare setns socketpair signalfd4 ioctl mount open_tree mount_setattr move_mount fsopen fsconfig fsmount \
		openat2 mknodat symlinkat mkdirat fchdir pivot_root umount2 chdir capset prctl seccomp bind listen \
		landlock_add_rule landlock_restrict_self sendmsg recvmsg epoll_create1 flock; do
		# libseccomp falls back on prctl, and a kernel may have no Landlock to fail.
		[ $call != seccomp ] || call=seccomp,prctl
		[[ $call != landlock* ]] || ! projbox doctor | grep -q "no usable Landlock" || continue
		run "$FAILCALL" 1 $call projbox touch ran
		[ "$status" -eq 125 ] && [ ! -e ran ] && [[ $output == projbox:* ]] || fail "status $status with $call refused: $output"
	done
	"$FAILCALL" 1 acct projbox touch ran
}

@test "the same holds if only one process is refused a step of its confinement" {
	linux_only "it preloads a library"
	calls=(capset)
	projbox doctor | grep -q "no usable Landlock" || calls+=(landlock_add_rule landlock_restrict_self)
	for process in projbox projbox-write; do
		for call in "${calls[@]}"; do
			run -125 env LD_PRELOAD="$BUILD/tests/preload/faults.so" FAULT_PROCESS=$process FAULT="$call" projbox touch ran
			[ ! -e ran ]
		done
	done
	LD_PRELOAD=$BUILD/tests/preload/faults.so FAULT_PROCESS=other FAULT=capset projbox touch ran
}

@test "whichever single mount fails, the command is fully confined or never runs" {
	linux_only namespaces
	needs strace
	mkdir ../.ssh
	echo dummy-secret | tee .env >../.ssh/id
	repo_policy '[files]' 'hide = .env'
	refused=0
	for nth in $(seq 32); do
		run strace -fqq --seccomp-bpf -o /dev/null -e trace=move_mount -e inject=move_mount:error=EIO:when="$nth" projbox --quiet \
			sh -c 'cat .env ~/.ssh/id; for f in .git/hooks/x ../x; do touch $f && echo wrote; done; mv .git g && echo wrote; test -L .git/config || echo wrote'
		assert_lacks dummy-secret
		assert_lacks wrote
		[ "$status" -ne 125 ] || refused=$((refused + 1))
	done
	[ "$refused" -gt 15 ]
}

@test "however few descriptors there are, the command is confined or never runs" {
	ran=0
	for limit in $(seq 4 2 40); do
		run sh -c "ulimit -n $limit; exec projbox --quiet sh -c 'touch ../stray; echo ran'" 3>&- 4>&-
		[ ! -e ../stray ]
		[[ $output != *ran ]] || ran=$((ran + 1))
	done
	[ "$ran" -gt 0 ]
	[ "$ran" -lt 19 ]
}

@test "twenty runs at once in one repository all work, and lose no rule" {
	pids=()
	for i in $(seq 20); do
		(projbox deny "host$i.test" && projbox sh -c "echo $i >file$i; projbox why host$i.test | grep -q 'deny = '") >"$SCRATCH/$i.out" 2>&1 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid" || fail "$(cat "$SCRATCH"/*.out)"; done
	assert_equal "$(cat file* | wc -l | tr -d ' ')" 20
	assert_equal "$(projbox policy | grep -c '^deny = host')" 20
	assert_equal "$(log_lines | grep -c '"event":"exit"')" 20
}

@test "a kill while state is being written leaves the old state whole" {
	linux_only strace
	needs strace
	approved_policy '[network]' 'allow = allowed.test'
	projbox deny denied.test
	before=$(cat "$HOME/$STATE"/repos/*/{approval.json,rules.ini})
	repo_policy '[network]' 'allow = allowed.test other.test'
	for call in fchmod fsync renameat; do
		for command in 'trust --yes' 'deny second.test'; do
			# shellcheck disable=SC2086
			run strace -qq -o /dev/null -e trace="$call" -e inject="$call":signal=KILL projbox $command
			assert_status 137
			assert_equal "$(cat "$HOME/$STATE"/repos/*/{approval.json,rules.ini})" "$before"
		done
	done
	projbox trust --yes
	projbox why other.test
}

@test "with the disk full under the log, rules still hold and the report says what was lost" {
	linux_only "it mounts a small file system"
	box true
	logs=$(echo "$HOME/$STATE"/repos/*/logs)
	run unshare --user --map-root-user --mount sh -c 'mount -t tmpfs -o size=4k full "$0" &&
		projbox sh -c "curl -s -o /dev/null -w %{http_code}, http://denied.test/[1-60] | tr , \"\n\" | grep -c 403" &&
		python3 -c "import json, sys; [json.loads(line) for line in open(sys.argv[1])]" "$0"/*' "$logs"
	assert_status 0
	assert_has $'\n60\n'
	assert_has "events could not be logged"
}

@test "an agent that breaks the policy file cannot hold off the user's deny" {
	open_session --allow allowed.test
	inside 'echo nonsense >.agentbox.ini; projbox why allowed.test'
	projbox deny allowed.test
	fails_inside 'projbox why allowed.test'
	close_session
	assert_has ".agentbox.ini:1"
}
