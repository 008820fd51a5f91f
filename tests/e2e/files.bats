#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2088 # the sandbox's shell expands these; ~ is policy syntax

load helpers
load session

@test "dotfiles that are links work, and secrets stay hidden under both names" {
	mkdir -p ../dotfiles/ssh ../dotfiles/aws ../.aws
	mv ../.gitconfig ../dotfiles/gitconfig
	ln -s dotfiles/gitconfig ../.gitconfig
	ln -s dotfiles/ssh ../.ssh
	ln -s ../dotfiles/aws/credentials ../.aws/credentials
	echo dummy-secret | tee ../dotfiles/ssh/id >../dotfiles/aws/credentials
	run box sh -c 'git config user.name; cd; cat .ssh/id dotfiles/ssh/id .aws/credentials dotfiles/aws/credentials'
	assert_has Test
	assert_lacks dummy-secret
}

@test "a secret made or replaced mid-run stays hidden, beside a readable file" {
	echo old-secret >../.netrc
	echo notes >../notes
	open_session
	echo new-secret >../fresh && mv ../fresh ../.netrc
	mkdir ../.aws && echo new-secret >../.aws/credentials
	run inside 'cat ~/notes ~/.netrc ~/.aws/credentials'
	assert_has notes
	assert_lacks secret
}

@test "a hidden file in the worktree, and .git/config, stay guarded when the user replaces them" {
	echo old-secret >.env
	repo_policy '[files]' 'hide = .env, later.key'
	open_session
	echo new-secret >fresh && mv fresh .env
	echo new-secret >later.key
	git config user.name Outside
	wait_for fails_inside 'cat .env'
	wait_for fails_inside 'cat later.key'
	[ "$(uname)" != Linux ] || wait_for inside 'test -L .git/config'
	wait_for inside 'git config user.name | grep -q Outside'
	inside 'echo "[core] fsmonitor = planted" >>.git/config' || true
	close_session
	refute grep -q planted .git/config
	assert_equal "$(cat .env)" new-secret
}

@test "hide takes patterns, and git add -A passes over what is hidden" {
	mkdir -p a/b
	echo dummy-secret | tee .env a/b/c.secret >top.secret
	echo plain >a/b/c.txt
	repo_policy '[files]' 'hide = .env, **/*.secret'
	run box sh -c 'cat a/b/c.txt .env a/b/c.secret top.secret; git add -A && git commit -qm all && echo committed'
	assert_has plain
	assert_has committed
	assert_lacks dummy-secret
	assert_equal "$(git ls-files | tr '\n' ' ')" ".agentbox.ini README a/b/c.txt "
}

@test "a pattern can hide a file in each of hundreds of the home's directories" {
	mkdir -p ~/many/{1..600}
	echo dummy-secret | tee ~/many/{1..600}/key >/dev/null
	user_policy '[files]' 'hide = ~/many/*/key'
	run box sh -c 'cat ~/many/*/key; git config user.name Inside && echo configured'
	assert_has configured
	assert_lacks dummy-secret
}

@test "the directory of a hidden file cannot be moved, but files move in and out of it" {
	mkdir -p conf/deep other
	echo dummy-secret >conf/deep/key
	echo x >conf/deep/plain
	git add conf/deep/plain
	repo_policy '[files]' 'hide = conf/deep/key'
	for command in 'mv conf moved' 'mv conf/deep other' 'mv conf/deep/key key' 'rm conf/deep/key' 'ln conf/deep/key key'; do
		run box sh -c "$command"
		[ "$status" -ne 0 ] || fail "it could: $command"
	done
	box git mv conf/deep/plain other/plain
	assert_equal "$(cat conf/deep/key)" dummy-secret
}

@test "readonly can be read and not changed, and warns of tracked files" {
	mkdir vendor
	echo library >vendor/lib
	git add vendor
	repo_policy '[files]' 'readonly = vendor'
	run box sh -c 'cat vendor/lib; touch vendor/new || echo refused; touch beside'
	assert_status 0
	assert_has library
	assert_has refused
	assert_has "git tracks vendor"
}

@test "readonly on a link to a secret does not show the secret" {
	mkdir ../.ssh
	echo dummy-secret >../.ssh/id
	ln -s ../.ssh vendor
	repo_policy '[files]' 'readonly = vendor, ~/.ssh/id'
	run box sh -c 'cat README vendor/id ~/.ssh/id'
	assert_has hello
	assert_lacks dummy-secret
}

@test "write opens one more directory, and hide still wins below it" {
	mkdir -p ../sibling/private
	run box touch ../sibling/a
	assert_status 1
	box --write ../sibling touch ../sibling/a
	approved_policy '[files]' 'write = ../sibling, ../not-yet' 'hide = ../sibling/private'
	box touch ../sibling/b ../not-yet/c
	run box --write ../sibling/private touch ../sibling/private/d
	assert_status 1
}

@test "a granted path that the agent has turned into a link stops the launch" {
	mkdir -p ../sibling/out ../target
	approved_policy '[files]' 'write = ../sibling, ../sibling/out'
	box sh -c 'rmdir ../sibling/out && ln -s ../target ../sibling/out'
	run box touch ../target/x
	assert_status 125
	assert_has "which the agent could redirect"
	[ ! -e ../target/x ]
}

@test "read lifts one built-in hide, and never projbox's own state" {
	mkdir ../.aws
	echo region >../.aws/config
	echo dummy-secret >../.aws/credentials
	user_policy '[files]' 'read = ~/.aws/config'
	run box cat ../.aws/config ../.aws/credentials
	assert_has region
	assert_lacks dummy-secret
	user_policy '[files]' 'read = ~/.local/state/projbox'
	run box true
	assert_status 125
}

@test "with home = hidden, tools on PATH and git config remain" {
	mkdir -p ../.manager/1.0/{bin,lib} ../.local/bin ../documents
	echo 'echo from-library' >../.manager/1.0/lib/tool.sh
	printf '#!/bin/sh\n. %s\n' "$HOME/.manager/1.0/lib/tool.sh" >../.manager/1.0/bin/tool
	chmod +x ../.manager/1.0/bin/tool
	ln -s ../../.manager/1.0/bin/tool ../.local/bin/tool
	echo diary >../documents/diary
	readable_home
	assert_equal "$(box cat ../documents/diary)" diary
	repo_policy '[files]' 'home = hidden'
	PATH=$HOME/.local/bin:$PATH run box sh -c 'tool; git config user.name; cat ~/documents/diary >&- || echo unreadable'
	assert_has from-library
	assert_has Test
	assert_has unreadable
}

@test "with the whole home writable, secrets, git config and projbox's files are still guarded" {
	mkdir ../.ssh
	echo dummy-secret >../.ssh/id
	user_policy '[files]' 'write = ~'
	run box sh -c 'cd; touch new && echo wrote; cat .ssh/id
		for f in .gitconfig .config/projbox/config.ini .local/state/projbox/format; do echo "#" >>$f && echo "changed $f"; done
		mv .config moved && echo changed'
	assert_has wrote
	assert_lacks dummy-secret
	assert_lacks changed
}

@test "in a dotfiles checkout, the user's own policy is locked" {
	mkdir projbox ../.config
	printf '[network]\n' >projbox/config.ini
	ln -s "$REPO/projbox" ../.config/projbox
	run box sh -c 'touch other && echo wrote; echo "allow = *" >>projbox/config.ini'
	assert_has wrote
	refute grep -q allow projbox/config.ini
}

@test "a device shows only when the user names it" {
	linux_only "macOS has one /dev"
	[ -e /dev/ptmx ] && device=$(find /dev -maxdepth 1 -type c ! -name 'tty' ! -name '*random' ! -name null ! -name zero \
		! -name full ! -name ptmx ! -name console | head -n 1)
	[ -n "$device" ] || skip "this machine has no other device"
	refute box test -e "$device"
	user_policy '[files]' "device = $device"
	box test -c "$device"
}

@test "another checkout that is made writable has its hooks and config locked too" {
	new_repo ../library
	box --write ../library git -C ../library commit -q --allow-empty -m allowed
	run box --write ../library sh -c 'git -C ../library config core.pager planted; touch ../library/.git/hooks/pre-commit'
	assert_status 1
	refute git -C ../library config core.pager
}

@test "a protected path that was missing cannot be created unnoticed" {
	repo_policy '[files]' 'readonly = .github/workflows, unused'
	run box sh -c 'touch plain; mkdir -p .github/workflows'
	assert_lacks unused
	[ -e plain ]
	[ ! -e .github/workflows ] || assert_has "was created during the run, which 'readonly = .github/workflows' cannot prevent"
}

@test "a pattern that would hide the git directory is refused" {
	user_policy '[files]' 'hide = .*'
	run box true
	assert_status 125
	assert_has "hides the git directory"
	user_policy '[files]' 'hide = .e*'
	box git status
}

@test "in a checkout of ~/.config, the user can write a first policy mid-run, and the agent cannot" {
	new_repo ../.config
	cd ../.config
	open_session
	fails_inside 'mkdir -p projbox && touch projbox/config.ini'
	user_policy '[network]' 'allow = allowed.test'
	wait_for inside 'projbox why allowed.test'
}
