#!/usr/bin/env bats
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

@test "the command's output, input and exit status are its own" {
	run --separate-stderr projbox sh -c 'cat; echo problem >&2; exit 7' <<<typed
	assert_status 7
	assert_equal "$output" typed
	# shellcheck disable=SC2154
	[[ $stderr == "projbox: sh is confined to ~/repo,"*$'\n'problem ]]
}

@test "a signal gives 128 and its number; a missing or unusable command 127 and 126" {
	run box sh -c 'kill -TERM $$'
	assert_status 143
	run -127 box no-such-command
	assert_has "no-such-command: command not found"
	run -127 box polcy
	assert_has "did you mean 'projbox policy'?"
	run box ./README
	assert_status 126
}

@test "arguments arrive byte for byte, and options end at the command" {
	run box printf '[%s]' --quiet '' 'a b' $'\xff\n' '$HOME' --
	assert_equal "$output" "[--quiet][][a b]["$'\xff\n'"][\$HOME][--]"
}

@test "-- lets the command share a subcommand's name" {
	mkdir bin
	printf '#!/bin/sh\necho mine\n' >bin/log
	chmod +x bin/log
	PATH=$PWD/bin:$PATH run box -- log
	assert_equal "$output" mine
}

@test "a quiet run with nothing to report prints nothing" {
	run box sh -c 'echo more >>README && git commit -qam more'
	assert_status 0
	assert_equal "$output" ""
}

@test "a signal sent to projbox reaches the command" {
	background run projbox sh -c 'trap "exit 9" TERM; touch ready; while :; do sleep 0.05; done'
	wait_for test -e ready
	kill -TERM "$PID"
	status=0
	wait "$PID" || status=$?
	assert_status 9
}

@test "no process outlives the command" {
	run box sh -c 'nohup sleep 98765 >/dev/null 2>&1 & (sleep 98765 &); echo started'
	assert_has started
	wait_for none_running 'sleep 98765'
}

@test "git status is the same before, inside, outside during, and after kill -9" {
	echo '*.log' >.gitignore
	touch build.log new
	before=$(git status --porcelain --ignored)
	open_session
	inside 'sleep 98764 >/dev/null 2>&1 &'
	assert_equal "$(inside 'git status --porcelain --ignored')" "$before"
	assert_equal "$(git status --porcelain --ignored)" "$before"
	refute none_running 'sleep 98764'
	kill -9 "$SESSION"
	wait_for none_running 'sleep 98764'
	assert_equal "$(git status --porcelain --ignored)" "$before"
	box true
	assert_equal "$(ls "$HOME"/.local/state/projbox/repos/*/runs)" ""
}

@test "from a subdirectory, the whole worktree is writable" {
	mkdir -p deep/er
	cd deep/er
	run box sh -c 'pwd; echo x >../../top && git add -A .. ../.. && git commit -qm top'
	assert_status 0
	assert_equal "$output" "$REPO/deep/er"
	assert_equal "$(git log -1 --format=%s)" top
}

@test "in a linked worktree, the main checkout and the shared hooks and config stay read-only" {
	git worktree add -q ../linked
	git worktree add -q ../third
	cd ../linked
	box sh -c 'echo x >new && git add -A && git commit -qm linked'
	assert_equal "$(git log -1 --format=%s)" linked
	for path in README .git/hooks/pre-commit .git/worktrees/third/HEAD .git/worktrees/linked/commondir ../linked/.git; do
		run box sh -c 'echo x >"$0"' "$REPO/$path"
		[ "$status" -ne 0 ] || fail "$path was written"
	done
	run box git config core.fsmonitor planted
	refute git config core.fsmonitor
}

@test "in a linked worktree of a bare repository, add and commit work" {
	git clone -q --bare . ../bare.git
	git -C ../bare.git worktree add -q ../work main
	cd ../work
	box sh -c 'echo x >new && git add -A && git commit -qm bare'
	assert_equal "$(git log -1 --format=%s)" bare
	run box touch ../bare.git/hooks/pre-commit
	assert_status 1
}

@test "in a submodule, add and commit work and the superproject is read-only" {
	new_repo ../library
	git -c protocol.file.allow=always submodule -q add ../library lib
	cd lib
	box sh -c 'echo x >new && git add -A && git commit -qm sub'
	assert_equal "$(git log -1 --format=%s)" sub
	run box touch ../new
	assert_status 1
}

@test "temporary files work in every spelling, and no other run sees them" {
	open_session
	file=$(inside 'f=$(mktemp "$TMPDIR/x.XXXXXX") && echo private >$f && echo $f')
	assert_equal "$(inside "cat $file")" private
	run box bash -c $'mktemp >/dev/null && cat <<END\nhere\nEND\necho x >/tmp/projbox-literal.$$ && rm /tmp/projbox-literal.$$'
	assert_status 0
	assert_equal "$output" here
	run box cat "$file"
	assert_status 1
}

@test "a worktree and a home under /tmp work, and their neighbours do not show" {
	linux_only "macOS has one /tmp for all"
	dir=$(mktemp -d /tmp/projbox-test.XXXXXX)
	cp -R "$HOME" "$dir/home"
	new_repo "$dir/work"
	echo neighbour >"$dir/other"
	cd "$dir/work"
	HOME=$dir/home run box sh -c 'echo x >new && git add -A && git commit -qm tmp && echo committed
		cat ../other; touch ../stray || echo refused; mv "$0" /tmp/moved || echo pinned' "$dir"
	rm -rf "$dir"
	assert_has committed
	assert_has refused
	assert_has pinned
	assert_lacks neighbour
}

@test "secrets and host sockets leave the environment, unless passed" {
	user_policy '[env]' 'pass = WANTED_TOKEN' 'set = GREETING="hello there"'
	GITHUB_TOKEN=one AWS_SECRET_ACCESS_KEY=two SSH_AUTH_SOCK=/three DATABASE_URL=postgres://u:four@db/x \
		WANTED_TOKEN=five MAX_TOKENS=six run box env
	for dropped in GITHUB_TOKEN AWS_SECRET SSH_AUTH_SOCK four; do assert_lacks "$dropped"; done
	for kept in WANTED_TOKEN=five MAX_TOKENS=six 'GREETING=hello there' PROJBOX= https_proxy=http://127.0.0.1:; do
		assert_has "$kept"
	done
}

@test "a value that sets a password is withheld and counted, and a setting about one is neither" {
	local secrets=('STORAGE=AccountName=a;AccountKey=dummy-value' 'DB=Server=db;Password=dummy-value'
		'JDBC=jdbc:mysql://db/x?password=dummy-value' 'OTEL_HEADERS=Authorization=Bearer dummy-value'
		SSHPASS=dummy-value 'QUOTED_OPTS=-Da.password="a dummy-value"')
	local plain=(AUTH_MODE=sso PASSWORD_MIN_LENGTH=8 NEXT_PUBLIC_API_KEY=shown SKIP_AUTH=true)
	run -0 env -i HOME="$HOME" PATH="$PATH" XDG_RUNTIME_DIR=/run/user/1 "${secrets[@]}" "${plain[@]}" \
		JAVA_OPTS='-Xmx1g -Ddb.password=dummy-value -Da=b' projbox env
	assert_has "${#secrets[@]} variables withheld"
	assert_lacks dummy-value
	for kept in "${plain[@]}" 'JAVA_OPTS=-Xmx1g -Da=b'; do assert_has "$kept"; done
}

@test "policy and the log name the dropped variables, never their values" {
	export DATABASE_URL=postgres://u:dummy-password@db/x PLAIN_URL=postgres://db/x
	box true
	for listing in "$(projbox policy)" "$(log_lines)"; do
		output=$listing
		assert_has DATABASE_URL
		assert_lacks PLAIN_URL
		assert_lacks dummy-password
	done
}

@test "dropped variables cannot be read from any other process" {
	linux_only "it reads /proc"
	SOME_TOKEN=dummy-value KEPT=plain-value run box sh -c 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1 | tr "\0" "\n"'
	assert_has plain-value
	assert_lacks dummy-value
}

@test "only the three standard descriptors are inherited" {
	run box sh -c 'echo x >&7' 7>../outside
	[ "$status" -ne 0 ]
	[ ! -s ../outside ]
	box sh -c 'echo x >/dev/stdout' >../outside
	[ -s ../outside ]
	run box true <"$HOME"
	assert_status 125
	assert_has "is a directory"
}

@test "commit signing is off inside" {
	git config --global commit.gpgsign true
	git config --global gpg.program false
	refute git commit -q --allow-empty -m signed
	box git commit -q --allow-empty -m unsigned
}

@test "it starts with 300 linked worktrees, which stay locked" {
	for i in $(seq 300); do
		mkdir -p ".git/worktrees/w$i"
		echo "$HOME/w$i/.git" >".git/worktrees/w$i/gitdir"
		echo ../.. >".git/worktrees/w$i/commondir"
		echo "ref: refs/heads/main" >".git/worktrees/w$i/HEAD"
	done
	box git commit -q --allow-empty -m many
	run box touch .git/worktrees/w299/config.worktree
	assert_status 1
}

@test "--auto adds the preset's flag, and needs a preset" {
	mkdir -p "$HOME/bin" "$HOME/.config/projbox/presets"
	printf '#!/bin/sh\necho "$@"\n' >"$HOME/bin/mine"
	chmod +x "$HOME/bin/mine"
	printf '[preset]\nkind = agent\ncommand = mine\nargs = --plain\nauto = --go\n' >"$HOME/.config/projbox/presets/mine.ini"
	assert_equal "$(box "$HOME/bin/mine" task)" "--plain task"
	assert_equal "$(box --auto "$HOME/bin/mine" task)" "--plain --go task"
	assert_equal "$(box --auto --agent mine echo task)" "task --go"
	run box --auto touch ran
	assert_status 125
	[ ! -e ran ]
}

@test "the exit report lists each refused host once, with the command that allows it" {
	run projbox sh -c 'for i in 1 2 3; do curl -s http://denied.test/; done >/dev/null; curl -s https://other.test:8443/'
	assert_has "refused denied.test:80 3 times (default deny)"
	assert_has "projbox allow denied.test"
	assert_has "projbox allow other.test:8443"
}

@test "projbox's git settings hold in this checkout and its worktrees, and not in a test's own repository" {
	needs ssh-keygen
	git config commit.gpgsign true
	run -0 box sh -ec 'git commit -q --allow-empty -m unsigned
		git worktree add -q other && git -C other commit -q --allow-empty -m unsigned
		echo "here: $(git config gc.reflogExpire)"
		cd "$TMPDIR" && git init -q fixture && cd fixture && ssh-keygen -qt ed25519 -N "" -f key
		git config gpg.format ssh && git config user.signingkey "$PWD/key" && git config commit.gpgsign true
		git commit -q --allow-empty -m signed && git cat-file commit HEAD
		echo "there: $(git config gc.reflogExpire)."'
	assert_has 'here: never'
	assert_has 'BEGIN SSH SIGNATURE'
	assert_has 'there: .'
}
