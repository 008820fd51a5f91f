#!/usr/bin/env bats

load helpers

@test "doctor finds every promise kept, outside any checkout, and leaves nothing behind" {
	cd /
	local temp
	temp=$(mktemp -d)
	TMPDIR=$temp run -0 projbox doctor
	assert_has 'ok    a sandbox starts'
	assert_has 'ok    the proxy connects only where a rule allows'
	assert_has 'ok    no process outlives the run'
	assert_has "ok    the proxy's worker cannot open files"
	assert_has 'no git checkout'
	assert_has 'Every promise held.'
	assert_lacks FAIL
	rmdir "$temp"
	[ ! -e ~/.local ]
}

@test "doctor checks the policy of the checkout that it is in" {
	repo_policy '[network]' 'allow = allowed.test'
	run -0 projbox doctor
	assert_has "ok    this checkout's policy"
	assert_has 'waits for approval'
	repo_policy '[network]' 'alow = allowed.test'
	run -1 projbox doctor
	assert_has "FAIL  this checkout's policy"
	assert_has '.agentbox.ini:2'
	assert_has "cure: did you mean 'allow'?"
}

@test "doctor fails the promises that the system's configuration breaks, and only those" {
	linux_only "it writes /etc/projbox"
	printf '%s\n' '[files]' 'read = ~/.ssh' 'write = ~/notes' 'socket = ~/outside.sock' \
		'[env]' 'pass = DOCTOR_API_TOKEN' '[git]' 'push = *' '[inspect]' 'route = * 127.0.0.1/*' >/etc/projbox/config.ini
	run -1 projbox doctor
	assert_has 'FAIL  keys are hidden'
	assert_has 'should be refused, and worked: ~/.ssh/id_doctor'
	assert_has "cure: look for a 'read' line in /etc/projbox/config.ini"
	assert_has 'FAIL  a symbolic link'
	assert_has 'FAIL  unix sockets'
	assert_has 'FAIL  secrets are dropped'
	assert_has 'FAIL  an inspected host gets only'
	assert_has 'FAIL  a push may'
	assert_has '6 failed.'
}

@test "doctor skips, with the line, what a stricter system policy keeps it from trying" {
	linux_only "it writes /etc/projbox"
	printf '%s\n' '[files]' 'home = hidden' '[git]' 'push = agent/*' '[inspect]' 'download = *' >/etc/projbox/config.ini
	run -0 projbox doctor
	assert_has 'under push = agent/* (/etc/projbox/config.ini:4)'
	printf '%s\n' '[git]' 'lend = no' >/etc/projbox/config.ini
	run -0 projbox doctor
	assert_has 'skip  a push may'
	assert_has '1 could not be tried'
	printf '%s\n' '[files]' 'worktree = private' >/etc/projbox/config.ini
	run -0 projbox doctor
	assert_has "ok    a private copy's work comes back"
}

@test "a flag that is required and has no client ID stops the launch, and doctor blames the policy" {
	linux_only "it writes /etc/projbox"
	printf '%s\n' '[launchdarkly]' 'required = yes' >/etc/projbox/config.ini
	run -125 projbox touch ran
	assert_has '/etc/projbox/config.ini:2'
	[ ! -e ran ]
	run -1 projbox doctor
	assert_has "FAIL  this checkout's policy"
	assert_has LAUNCHDARKLY_CLIENT_ID
	assert_lacks security-opt
}

@test "doctor fails when what should work is refused" {
	linux_only "it writes /etc/projbox"
	printf '%s\n' '[network]' 'deny = *' >/etc/projbox/config.ini
	run -1 projbox doctor
	assert_has 'FAIL  the proxy connects only where a rule allows'
	assert_has 'should work, and was refused'
}

@test "doctor fails under a back end that confines nothing" {
	linux_only "it uses the stand-in for a Mac"
	needs bwrap
	local dir binds=()
	for dir in /bin /dev /etc /lib /lib64 /proc /srv /tmp /usr; do binds+=(--dev-bind-try "$dir" "$dir"); done
	# As on a Mac, TMPDIR is one that every sandbox can write.
	STANDIN_FREE_WORKER=1 TMPDIR=/private/tmp run -1 bwrap --dir /private/tmp --dir /var/tmp "${binds[@]}" "$BUILD/tests/macos/projbox" doctor
	assert_has 'ok    a sandbox starts'
	assert_has 'ok    an inspected host gets only'
	assert_has 'ok    its curl verifies TLS'
	assert_has "ok    the system's git commits"
	local promise
	for promise in 'the worktree is writable' 'a symbolic link' 'a hard link' 'keys are hidden' "'hide' hides a file" \
		"'hide' hides what" "'readonly'" "git's objects" 'git outside never' 'directories can move' \
		"projbox's own" 'processes outside' 'their environment' 'direct TCP' UDP 'unix sockets' \
		"the proxy's worker" 'a hidden file cannot be linked' '.git cannot be swapped' 'a socket in /tmp' \
		'nor can it be linked there' 'nor can its directory' 'nor can another take' 'other terminal windows'; do
		assert_has "FAIL  $promise"
	done
}

@test "doctor names the cure when user namespaces are denied" {
	linux_only "macOS needs none"
	run -1 unshare --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && projbox doctor'
	assert_has 'FAIL  a sandbox starts'
	assert_has "FAIL  the proxy's worker"
	assert_has 'cure: user namespaces are off: sudo sysctl user.max_user_namespaces='
}

@test "doctor refuses to run inside a sandbox, or with arguments" {
	run -125 box projbox doctor
	assert_has 'does not work inside a sandbox'
	run -125 projbox doctor --fix
	assert_has 'has no option --fix'
}

@test "the probe does nothing in a checkout that doctor did not make" {
	run -125 projbox --doctor-probe 1 2 3 4
	assert_has "only 'projbox doctor' itself"
	assert_equal "$(git status --porcelain)" ''
}

@test "doctor fails where the user's proxy settings would stop a launch" {
	all_proxy=socks4://corporate.test:1 run projbox doctor
	assert_status 1
	assert_has all_proxy
}

@test "doctor runs the system's tools, shows the output of one that fails, and skips one that is missing" {
	linux_only "it covers programs with mounts"
	needs bwrap curl cc
	printf '#!/bin/sh\necho "no licence agreed" >&2\nexit 69\n' >"$SCRATCH/broken"
	chmod +x "$SCRATCH/broken"
	run -1 bwrap --dev-bind / / --ro-bind "$SCRATCH/broken" "$(readlink -f /usr/bin/cc)" \
		--ro-bind README /usr/bin/curl projbox doctor
	assert_has "ok    the system's git commits"
	assert_has $'FAIL  its C compiler builds a program that runs\n      no licence agreed'
	assert_has "skip  its curl verifies TLS"
}

@test "doctor --json has every verdict, and nothing of the user's" {
	git remote add origin https://me:dummy-secret@private.test/app.git
	repo_policy '[network]' 'alow = private.test'
	run -1 --separate-stderr projbox doctor --json
	assert_equal "$(jq -c '[.failed, (.checks[] | select(.status == "fail") | .text), .system.name, .checks[0]]' <<<"$output")" \
		"[1,\"this checkout's policy can be enforced\",\"$(uname)\",{\"status\":\"ok\",\"text\":\"a sandbox starts\",\"details\":[]}]"
	assert_lacks private.test
	rm .agentbox.ini
	HOME=/home/someone TMPDIR=/home/someone/missing run -1 --separate-stderr projbox doctor --json
	assert_has 'a scratch checkout can be set up'
	assert_lacks someone
	assert_lacks dummy-secret
}

@test "the promises that only a Mac tries name keys and attempts that exist" {
	local key name count=0
	while read -r key _ name _; do
		case $key in
		allowed | refused)
			grep -qF "ATTEMPT($name)" "$TOP"/src/inside/probe/{,macos/}promises.c || fail "no attempt $name"
			count=$((count + 1))
			;;
		*) grep -q "^$key = " "$TOP/templates/doctor/promises.ini" || fail "no key $key" ;;
		esac
	done < <(grep '^[^#]' "$TOP/templates/doctor/macos.ini")
	[ "$count" -gt 30 ]
}
