#!/usr/bin/env bats
# shellcheck disable=SC2016 # the sandbox's shell expands these
# shellcheck disable=SC2030,SC2031 # run sets $status in the test that calls the function

load helpers
load session

setup() {
	common_setup
	copy_servers_to_home
}

@test "direct UDP and unlisted TCP reach nothing outside, even on the proxy's port number" {
	for kind in tcp udp; do
		for host in 127.0.0.1 192.0.2.10; do
			serve "$kind-$host" python3 "$SINK" $kind $host 0
			# A rule opens no UDP, and no other port.
			[ $kind = udp ] && allowed=$PORT || allowed=$((PORT + 1))
			run box --allow "192.0.2.10:$allowed" python3 "$PING" $kind $host "$PORT"
			assert_has "failed:"
			refute grep -q arrived "$SCRATCH/$kind-$host.out"
			python3 "$PING" $kind $host "$PORT"
		done
	done
	proxy_port=$(box sh -c 'echo ${https_proxy##*:}')
	serve same python3 "$SINK" tcp 192.0.2.10 "$proxy_port"
	run box python3 "$PING" tcp 192.0.2.10 "$proxy_port"
	assert_has "failed:"
	refute grep -q arrived "$SCRATCH/same.out"
}

outside_sockets_are_unreachable() {
	readable_home
	mkdir -p ../.tool/run "$SCRATCH/runtime"
	for place in "$HOME/top.sock" "$HOME/.tool/run/d.sock" "$SCRATCH/runtime/bus" "$REPO/in-tree.sock" "@projbox-test-$$"; do
		[[ $place != @* || $(uname) = Linux ]] || continue
		[[ $place != "$REPO"/* || $(uname) = Linux ]] || continue
		serve sink python3 "$SINK" unix "$place"
		run "$@" python3 "$PING" unix "$place"
		assert_has "failed:"
		refute grep -q arrived "$SCRATCH/sink.out"
		python3 "$PING" unix "$place"
		rm "$SCRATCH/sink.out"
	done
}

@test "unix sockets made outside cannot be reached" {
	outside_sockets_are_unreachable projbox
}

@test "unix sockets made outside cannot be reached without Landlock" {
	linux_only Landlock
	outside_sockets_are_unreachable without_landlock projbox
}

@test "files and sockets are guarded with the Landlock of Debian 12 and Ubuntu 24.04" {
	linux_only Landlock
	(($(landlock_version) >= 4)) || skip "this kernel is older than those"
	run -0 with_landlock 2 projbox doctor
	assert_has "cannot scope signals"
	outside_sockets_are_unreachable with_landlock 4 projbox
	writes_stay_in_the_worktree with_landlock 2 projbox
}

@test "from Landlock 9, a socket made outside cannot be reached under a name that no list shows" {
	linux_only Landlock
	(($(landlock_version) >= 9)) || skip "this kernel's Landlock is older"
	serve sink python3 "$SINK" unix "$HOME/bound.sock"
	mv ~/bound.sock moved.sock
	run box python3 "$PING" unix moved.sock
	assert_has "failed:"
	refute grep -q arrived "$SCRATCH/sink.out"
	assert_equal "$(python3 "$PING" unix moved.sock)" pong
}

@test "a socket made outside mid-run becomes unreachable too" {
	readable_home
	mkdir ../daemon
	open_session
	serve sink python3 "$SINK" unix "$HOME/daemon/late.sock"
	wait_for fails_inside "python3 $PING unix $HOME/daemon/late.sock"
	python3 "$PING" unix "$HOME/daemon/late.sock"
}

@test "a socket that the user names can be reached" {
	serve sink python3 "$SINK" unix "$HOME/wanted.sock"
	user_policy '[files]' "socket = $HOME/wanted.sock"
	assert_equal "$(box python3 "$PING" unix "$HOME/wanted.sock")" pong
}

@test "a server on a unix socket made inside works" {
	open_session
	for place in '$TMPDIR/own.sock' own.sock; do
		inside "python3 $SINK unix $place >/dev/null 2>&1 &"
		wait_for inside "python3 $PING unix $place"
	done
}

writes_stay_in_the_worktree() {
	new_repo ../library
	git -c protocol.file.allow=always submodule -q add ../library lib
	echo original >../outside
	ln -s ../outside link
	before=$(cat .git/config .git/modules/lib/config lib/.git ../outside)
	"$@" sh -c 'echo x >inside && mkdir d && mv inside d && git add -A && git commit -qm allowed'
	for command in 'echo x >link' 'echo x >../outside' 'ln ../outside hard' 'chmod 777 ../outside' 'echo x >.git/hooks/pre-commit' \
		'mv .git/hooks h' 'echo x >.git/modules/lib/hooks/pre-commit' 'mv .git g' 'mv .git/modules m' 'mv lib l' 'rm .git/config' \
		'echo x >c && mv c .git/config' 'echo x >lib/.git' 'umount .git/hooks' 'mv "$PWD" "$PWD.moved"'; do
		run "$@" sh -c "$command"
		[[ $status -ne 0 && $status -ne 125 ]] || fail "status $status for: $command"
	done
	run "$@" sh -c 'echo "[core] fsmonitor = x" | tee -a .git/config >>.git/modules/lib/config'
	assert_equal "$(cat .git/config .git/modules/lib/config lib/.git ../outside)" "$before"
}

@test "hooks, config, .git and what links lead to cannot be changed" {
	writes_stay_in_the_worktree projbox
}

@test "hooks, config and .git cannot be changed without Landlock" {
	linux_only Landlock
	writes_stay_in_the_worktree without_landlock projbox
}

@test "a missing hooks directory cannot be made, nor a linked one replaced" {
	rm -r .git/hooks
	run box sh -c 'mkdir -p .git/hooks && echo x >.git/hooks/pre-commit'
	[ "$status" -ne 0 ]
	[ ! -e .git/hooks/pre-commit ]
	rm -rf .git/hooks
	mkdir shared-hooks
	ln -s ../shared-hooks .git/hooks
	run box sh -c 'touch plain && echo wrote; touch shared-hooks/pre-commit && echo changed; rm .git/hooks && echo changed'
	assert_has wrote
	assert_lacks changed
}

@test "files that git config includes are locked, present or not" {
	echo '[user]' >present.inc
	git config include.path ../present.inc
	git config includeIf.onbranch:never.path ../absent.inc
	run box sh -c 'echo "[core] pager = x" >>present.inc'
	refute grep -q pager present.inc
	run box sh -c 'echo "[core] pager = x" >absent.inc'
	[ "$status" -ne 0 ]
	[ ! -e absent.inc ]
}

@test "a commondir that appears is removed and ends the run" {
	run box sh -c 'echo ../elsewhere >.git/commondir && sleep 30 && touch survived'
	[ "$status" -ne 0 ]
	[ ! -e .git/commondir ]
	[ ! -e survived ]
	[ "$(uname)" != Linux ] || assert_has "the run was ended"
	git status
}

@test "a config.worktree that is made inside gets no key that runs commands" {
	linux_only "macOS refuses to create it"
	git config extensions.worktreeConfig true
	box git config --worktree core.sparseCheckout false
	assert_equal "$(git config --worktree core.sparseCheckout)" false
	rm .git/config.worktree
	run box git config --worktree core.fsmonitor "touch ran"
	assert_status 0
	assert_has "core.fsmonitor was dropped"
	git status
	[ ! -e ran ]
	[ ! -e .git/config.worktree ]
}

@test "the agent can propose a rule, but not grant one" {
	serve web python3 -u -c 'import http.server as h; s = h.HTTPServer(("192.0.2.10", 0), h.SimpleHTTPRequestHandler); print(s.server_port); s.serve_forever()'
	fetch="curl -fsS -o /dev/null http://denied.test:$PORT/"
	run box sh -c "printf '[network]\nallow = denied.test:$PORT\n' >.agentbox.ini
		projbox trust --yes; projbox allow denied.test:$PORT; projbox --allow denied.test:$PORT $fetch
		env -u PROJBOX -u PROJBOX_PROXY projbox trust --yes; sleep 0.3; $fetch"
	assert_status 22
	assert_has "does not work inside a sandbox"
	assert_has "a policy change waits for your approval"
	run box sh -c "$fetch"
	assert_status 22
	projbox trust --yes
	box sh -c "$fetch"
}

@test "the command has no capabilities, and cannot get any" {
	linux_only capabilities
	run box sh -c 'grep -E "^Cap|NoNewPrivs" /proc/self/status; id -u'
	assert_equal "$(grep -c '^Cap.*0000000000000000' <<<"$output")" 5
	assert_equal "${lines[6]}" "$(id -u)"
	for command in 'unshare -U true' 'echo box >/proc/sys/kernel/domainname' 'test -w /proc/sysrq-trigger' 'test -w /sys/kernel'; do
		run without_landlock projbox sh -c "$command"
		[[ $status -ne 0 && $status -ne 125 ]] || fail "status $status for: $command"
	done
	box sh -c 'echo name >/proc/self/comm'
}

@test "only ordinary socket families can be made, and debuggers still work" {
	linux_only seccomp
	needs strace
	make='import socket, sys; socket.socket(getattr(socket, sys.argv[1]), socket.SOCK_DGRAM)'
	for family in AF_INET AF_INET6 AF_UNIX AF_NETLINK; do box python3 -c "$make" $family; done
	for family in AF_VSOCK AF_PACKET AF_ALG; do
		run box python3 -c "$make" $family
		assert_has "Address family not supported"
	done
	run box strace -e trace=exit_group true
	assert_has "exit_group(0)"
}

@test "signalling its whole process group does not get the agent past the exit checks" {
	linux_only Landlock
	for signal in KILL ABRT SEGV ALRM; do
		run setsid -w "$BUILD/tests/tools/linux/failcall" 38 landlock_create_ruleset projbox sh -c "echo $signal >.envrc; kill -$signal 0"
		assert_has ".envrc was"
	done
}

@test "outside the sandbox, projbox runs no tool from a place that the agent can write" {
	mkdir bin ../granted ../trusted
	for dir in "$REPO/bin" "$HOME/granted" "$HOME/trusted"; do
		printf '#!/bin/sh\npwd >"%s/ran"\n' "$dir" >"$dir/ssh"
		chmod +x "$dir/ssh"
	done
	git remote add origin git@git.test:team/app.git
	user_policy '[files]' "write = $HOME/granted"
	PATH=bin:$REPO/bin:$HOME/granted:$HOME/trusted:$PATH box true
	[ ! -e bin/ran ]
	[ ! -e ../granted/ran ]
	assert_equal "$(cat ../trusted/ran)" /
}
