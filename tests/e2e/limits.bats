#!/usr/bin/env bats
# [limits].

load helpers
load mac

# Prints how many of that many processes could be started.
SPAWN='import os, sys, time
made = 0
try:
    while made < int(sys.argv[1]):
        if not os.fork():
            time.sleep(60)
        made += 1
except OSError:
    pass
print(made)'

@test "a runaway stops at the limit on processes, and the report names the key" {
	linux_only 'a Mac counts the processes outside too'
	if projbox doctor | grep -q 'processes does not hold'; then skip 'this kernel cannot limit this user'; fi
	repo_policy '[limits]' 'processes = 40'
	run -0 box python3 -c "$SPAWN" 20
	assert_equal "$output" 20
	run -0 box python3 -c "$SPAWN" 500
	[ "${lines[0]}" -ge 35 ]
	[ "${lines[0]}" -le "$((UID ? 40 : 340))" ]
	assert_has 'limit on processes and threads, [limits] processes = 40; to raise it, edit .agentbox.ini:2'
}

@test "so it does with the macOS back end" {
	repo_policy '[limits]' 'processes = 40'
	run -0 mac --quiet python3 -c "$SPAWN" 20
	assert_equal "$output" 20
	run -0 mac --quiet python3 -c "$SPAWN" 100
	assert_has '[limits] processes = 40'
	# Linux exempts root, as macOS does.
	[ "$UID" -eq 0 ] || [ "${lines[0]}" -lt 100 ]
}

@test "the temporary directories share one limit, and the report names the key" {
	linux_only 'macOS cannot bound a directory'
	repo_policy '[limits]' 'tmp = 8M'
	run -0 box sh -c 'head -c 5000000 /dev/zero >/tmp/one'
	assert_equal "$output" ''
	run -1 box sh -c 'head -c 5000000 /dev/zero >/tmp/one; head -c 5000000 /dev/zero >/dev/shm/two'
	assert_has 'No space left'
	assert_has 'filled its temporary space, [limits] tmp = 8M'
	run box sh -c 'cd /var/tmp && seq 7000 | xargs touch 2>/dev/null'
	assert_has '[limits] tmp = 8M'
	run -0 projbox why --write /tmp/new
	assert_has 'may take 8 MiB in all, by [limits] tmp'
}

@test "the lowest value of any layer holds, and only the user can exceed the default" {
	limits() { projbox doctor | grep -o 'processes = [0-9]*'; }
	repo_policy '[limits]' 'processes = 100000'
	assert_equal "$(limits)" 'processes = 16384'
	user_policy '[limits]' 'processes = 50000'
	assert_equal "$(limits)" 'processes = 50000'
	repo_policy '[limits]' 'processes = 3000'
	assert_equal "$(limits)" 'processes = 3000'
	repo_policy '[limits]' 'processes = lots'
	run -125 box true
	assert_has 'as in: processes = 2000'
}

@test "a limit that the agent raises or removes holds until the user approves" {
	linux_only 'it reads the size of a tmpfs'
	repo_policy '[limits]' 'tmp = 8M'
	box sed -i s/8M/64M/ .agentbox.ini 2>/dev/null
	assert_equal "$(box df --output=size /tmp 2>/dev/null | tail -1 | tr -d ' ')" 8192
	projbox trust --yes
	assert_equal "$(box df --output=size /tmp | tail -1 | tr -d ' ')" 65536
}
