# How the hook lives with what is there already.
# shellcheck disable=SC2016,SC2030,SC2031 # scripts are quoted for other shells; PATH is per test

load helpers
load hook

@test "install twice changes nothing more, and uninstall restores every byte" {
	script .git/hooks/pre-commit '#!/bin/sh' 'echo mine'
	script .git/hooks/pre-push '#!/usr/bin/env python3' 'print("mine")'
	echo '# a last line' >>.git/config
	local before once
	before=$(snapshot .git/hooks .git/config)
	run -1 projbox hook status
	assert_has "projbox hook install"
	run -0 projbox hook install
	once=$(snapshot .git/hooks .git/config)
	projbox hook install
	assert_equal "$(snapshot .git/hooks .git/config)" "$once"
	assert_equal "$(git status --porcelain --ignored)" ""
	run -0 projbox hook status
	projbox hook uninstall
	projbox hook uninstall
	assert_equal "$(snapshot .git/hooks .git/config)" "$before"
	agent commit
}

# Pushes as an agent, then as a person with the hook failing and passing. The hook writes to ./seen.
check_chained_push() {
	add_origin
	run -0 projbox hook install
	refused agent git push origin main
	[ ! -e seen ]
	STATUS=3 run -1 git push origin main
	assert_equal "$(git ls-remote origin)" ""
	STATUS=0 git push -q origin main
	run cat seen
	assert_has "$1 origin $SCRATCH/origin.git"
	assert_has "refs/heads/main $(git rev-parse HEAD) refs/heads/main"
}

@test "a shell hook keeps its name, directory, arguments, input and status" {
	echo 'NEIGHBOUR=found' >.git/hooks/library
	script .git/hooks/pre-push '#!/usr/bin/env bash' 'set -eu' '. "$(dirname "$0")/library"' \
		'{ echo "$NEIGHBOUR $(basename "$0") $*"; cat; } >seen' 'exit "$STATUS"'
	check_chained_push "found pre-push"
}

@test "a hook in another language keeps its directory, arguments, input and status" {
	script .git/hooks/pre-push '#!/usr/bin/env python3' 'import os, sys' \
		'print(os.path.dirname(__file__), *sys.argv[1:], sys.stdin.read(), file=open("seen", "w"))' \
		'sys.exit(int(os.environ["STATUS"]))'
	check_chained_push .git/hooks
}

@test "a link to a script that serves several hooks keeps its name, and the script is not edited" {
	script tools/dispatch '#!/bin/sh' '{ echo "${0##*/} $*"; cat; } >seen' 'exit "$STATUS"'
	ln -s ../../tools/dispatch .git/hooks/pre-push
	local before
	before=$(snapshot tools .git/hooks)
	check_chained_push pre-push
	projbox hook uninstall
	assert_equal "$(snapshot tools .git/hooks)" "$before"
}

@test "a reference-transaction hook gets the same input as before, in every state" {
	script .git/hooks/reference-transaction '#!/bin/sh -eu' '{ echo "$1"; cat; } >>seen'
	transactions() {
		git branch one && git branch -qD one
		seq 2000 | sed 's,.*,create refs/heads/b& HEAD,' | git update-ref --stdin
		git -c core.hooksPath=/dev/null pack-refs --all
		rm .git/packed-refs && git -c core.hooksPath=/dev/null update-ref refs/heads/main "$1"
	}
	transactions "$(git rev-parse HEAD)"
	mv seen expected
	projbox hook install
	transactions "$(git rev-parse HEAD)"
	cmp seen expected
	refused agent commit --no-verify
}

@test "a hook that was not executable stays off, and edits made after install survive uninstall" {
	printf '#!/bin/sh\nexit 1\n' >.git/hooks/pre-commit
	projbox hook install
	commit
	echo 'echo added' >>.git/hooks/pre-push
	git config hook.projbox.enabled false
	projbox hook uninstall
	[ -f .git/hooks/pre-commit ]
	[ ! -x .git/hooks/pre-commit ]
	assert_equal "$(.git/hooks/pre-push)" added
	assert_equal "$(git config --get-regexp '^hook')" "hook.projbox.enabled false"
}

@test "a hook that could not be moved safely is left alone, with the lines to add" {
	script .git/hooks/pre-push '#!/usr/bin/env python3' 'import os, sys' \
		'print(os.path.dirname(sys.argv[0]), os.path.basename(sys.argv[0]))'
	local before
	before=$(snapshot .git/hooks/pre-push)
	run -1 projbox hook install
	assert_has "Add this to ~/repo/.git/hooks/pre-push"
	assert_equal "$(snapshot .git/hooks/pre-push)" "$before"
	refused agent commit
}

@test "committed hooks are not edited, and the lines that it prints work" {
	script .githooks/pre-commit '#!/bin/sh' 'echo theirs'
	git add . && commit
	git config core.hooksPath .githooks
	run -1 projbox hook install
	assert_equal "$(git status --porcelain --ignored)" ""
	assert_has "Add this to ~/repo/.githooks/pre-commit"
	assert_has "Make an executable file ~/repo/.githooks/reference-transaction"
	run -1 projbox hook status
	assert_has "core.hooksPath is relative"
	local name
	for name in reference-transaction pre-commit pre-push; do
		script ".githooks/$name" '#!/bin/sh' "$(sed -n "\,githooks/$name,,/projbox: end/p" <<<"$output" | sed -n '/projbox: begin/,$p')"
	done
	run -0 projbox hook install
	run -0 projbox hook status
	refused agent commit
	refused agent commit --no-verify
	agent box git commit -q --allow-empty -m inside
	commit
}

@test "a hooks directory that links into the worktree gets no files" {
	mkdir hooks
	rm -r .git/hooks
	ln -s ../hooks .git/hooks
	run -1 projbox hook install
	assert_has "Make an executable file ~/repo/hooks/pre-commit"
	assert_equal "$(ls -A hooks)" ""
}

@test "core.hooksPath = /dev/null is reported" {
	git config core.hooksPath /dev/null
	run -1 projbox hook install
	assert_has "turns hook files off"
	run -0 projbox hook uninstall
}

@test "a global core.hooksPath guards only the repositories that ask, until the last one leaves" {
	script ~/hooks/pre-commit '#!/bin/sh' 'echo global'
	# shellcheck disable=SC2088 # git expands it
	git config --global core.hooksPath '~/hooks'
	local before
	before=$(snapshot ~/hooks)
	new_repo ~/second
	run -0 projbox hook install
	refused agent commit --no-verify
	assert_equal "$(commit 2>&1)" global
	cd ~/second
	agent commit
	projbox hook install
	(cd "$REPO" && projbox hook uninstall && agent commit)
	refused agent commit
	projbox hook uninstall
	assert_equal "$(snapshot ~/hooks)" "$before"
}

@test "a global core.hooksPath in a dotfiles repository is not edited" {
	new_repo ~/dotfiles
	mkdir ~/dotfiles/hooks
	git config --global core.hooksPath ~/dotfiles/hooks
	run -1 projbox hook install
	assert_equal "$(ls -A ~/dotfiles/hooks)" ""
}

@test "husky's hooks still run, and the guard outlasts husky's reinstall" {
	with_tools npm/node_modules/.bin
	PATH=$PATH:$DEPS/conda/bin
	needs node husky
	husky
	script .husky/pre-commit 'echo from husky'
	git add . && commit
	local before
	before=$(git status --porcelain)
	run -0 projbox hook install
	assert_equal "$(git status --porcelain)" "$before"
	refused agent commit
	assert_equal "$(commit 2>&1)" "from husky"
	husky
	refused agent commit --no-verify
	projbox hook uninstall
	assert_equal "$(agent commit 2>&1)" "from husky"
}

@test "the lines that it prints for husky outlast husky's first install, and harm nobody" {
	with_tools npm/node_modules/.bin
	PATH=$PATH:$DEPS/conda/bin
	needs node husky
	mkdir .husky
	add_origin
	run -0 projbox init
	assert_has "top of ~/repo/.husky/pre-commit"
	run -0 projbox hook status
	local name
	for name in pre-commit pre-push; do
		sed -n "\,top of .*/$name,,/projbox: end/p" <<<"$output" | sed -n '/projbox: begin/,$p' >".husky/$name"
	done
	run -0 projbox hook status
	assert_lacks husky
	husky
	run ! agent commit
	assert_has "refused this commit"
	run ! agent git push origin main
	assert_has "refused this push"
	run -1 projbox hook status
	grep '^pre-commit  *installed' <<<"$output"
	grep '^reference-transaction  *missing' <<<"$output"
	commit
	rm -r "$HOME/.local/state/projbox"
	run -0 agent commit
	assert_equal "$output" ""
}

@test "a worktree that husky has not run in is reported, and install guards it" {
	git config core.hooksPath .husky/_
	git worktree add -q ../linked
	cd ../linked
	run -1 projbox hook status
	assert_has "core.hooksPath is relative"
	run -0 projbox hook install
	assert_has "missing in a new worktree"
	assert_equal "$(git status --porcelain)" ""
	refused agent commit --no-verify
	commit
}

# add_submodule PATH: adds ~/lib, with its own submodules.
add_submodule() {
	git -c protocol.file.allow=always submodule -q add ~/lib "$1"
	git -c protocol.file.allow=always submodule -q update --init --recursive
}

@test "submodules get the hook and lose it with their superproject, which can turn it off" {
	new_repo ~/lib
	add_submodule sub
	(cd sub && add_submodule nested)
	local before dir
	before=$(snapshot .git/modules/sub/{hooks,config} .git/modules/sub/modules/nested/{hooks,config})
	run -0 projbox hook install
	run -0 projbox hook status
	assert_has modules/nested/hooks/pre-push
	for dir in sub sub/nested; do
		refused agent git -C "$dir" commit --allow-empty -m x
		git -C "$dir" commit --allow-empty -m x
	done
	git config projbox.hook false
	agent git -C sub/nested commit --allow-empty -m x
	projbox hook uninstall
	assert_equal "$(snapshot .git/modules/sub/{hooks,config} .git/modules/sub/modules/nested/{hooks,config})" "$before"
}

@test "a later submodule shows as missing, and the agents' own hooks hold there" {
	new_repo ~/lib
	projbox hook install --agents
	add_submodule sub
	run -1 projbox hook status
	cd sub
	run -2 sh ~/.local/state/projbox/projbox-guard tool claude
	cd ~/lib
	run -0 sh ~/.local/state/projbox/projbox-guard tool claude
}

@test "a submodule's path that leads to another repository is not written to" {
	new_repo ~/lib
	git -C ~/lib worktree add -q "$REPO/borrowed"
	ln -s ~/lib linked
	printf '[submodule "%s"]\npath = %s\n' a borrowed b linked c ../lib d . >.gitmodules
	run -1 projbox hook install
	assert_has "borrowed belongs to another repository"
	refute grep -r projbox ~/lib/.git/hooks ~/lib/.git/config
	refused agent commit
}

@test "a link planted in husky's directory is not written through" {
	mkdir -p .husky/_
	echo '*' >.husky/_/.gitignore
	git config core.hooksPath .husky/_
	script ~/.profile '#!/bin/sh' 'true'
	ln -s ~/.profile .husky/_/pre-commit
	ln -s ~/.profile .husky/_/projbox-guard
	run -0 projbox hook install
	assert_equal "$(cat ~/.profile)" $'#!/bin/sh\ntrue'
}

# Installs a hook manager before or after projbox. Its pre-commit step makes ./ran.
check_manager() {
	local first second
	git add . && commit
	for first in "projbox hook install" "$1"; do
		second=$1
		[ "$first" != "$1" ] || second="projbox hook install"
		rm -rf .git/hooks/* ran
		$first
		$second
		refused agent commit
		date >>README
		commit -a
		rm ran
		projbox hook uninstall
		refute grep -r projbox .git/hooks
		echo more >>README
		agent commit -a
		[ -e ran ]
	done
}

@test "lefthook works, installed before or after" {
	with_tools npm/node_modules/.bin
	PATH=$PATH:$DEPS/conda/bin
	needs node lefthook
	printf 'pre-commit:\n  commands:\n    mark:\n      run: touch ran\n' >lefthook.yml
	check_manager "lefthook install"
}

@test "pre-commit works, installed before or after" {
	needs pre-commit
	echo 'repos: [{repo: local, hooks: [{id: m, name: m, entry: touch ran, language: system, pass_filenames: false}]}]' \
		>.pre-commit-config.yaml
	check_manager "pre-commit install"
}

@test "a kill at any write leaves each file old or new, and a second install finishes the job" {
	linux_only "it uses strace's fault injection"
	needs strace
	script .git/hooks/pre-commit '#!/bin/sh' 'echo mine'
	script .git/hooks/pre-push '#!/usr/bin/env python3' 'print("mine")'
	mkdir ~/.claude
	echo '{"model": "opus"}' >~/.claude/settings.json
	local files=(.git/config .git/hooks/pre-commit .git/hooks/pre-push ~/.claude/settings.json) old new call nth
	old=$(sha256sum "${files[@]}")
	projbox hook install --agents
	new=$(sha256sum "${files[@]}")
	for call in write /^rename; do
		for ((nth = 1; ; nth++)); do
			projbox hook uninstall --agents 2>/dev/null
			assert_equal "$(sha256sum "${files[@]}")" "$old"
			run strace -o /dev/null -e "inject=$call:signal=KILL:when=$nth" projbox hook install --agents
			[ "$status" -ne 0 ] || break
			assert_status 137
			assert_equal "$(sha256sum "${files[@]}" | grep -vxF "$old"$'\n'"$new")" ""
			rm -f .git/config.lock
			projbox hook install --agents 2>/dev/null
			assert_equal "$(sha256sum "${files[@]}")" "$new"
		done
		[ "$nth" -gt 8 ]
	done
}

@test "a preset of the user's adds an agent to hook install, and a short line is refused" {
	mkdir -p ~/.config/projbox/presets
	printf '%s\n' '[preset]' 'before_tool = "Helper CLI" Before .helper/rc.json HELPER_HOME rc.json' \
		>~/.config/projbox/presets/helper.ini
	run -0 projbox hook install --agents
	assert_has "installed Helper CLI's before-tool hook in ~/.helper/rc.json"
	grep -q '"Before".* tool helper' ~/.helper/rc.json
	printf '%s\n' '[preset]' 'before_tool = Helper Before' >~/.config/projbox/presets/helper.ini
	run -125 projbox hook status
	assert_has helper.ini:2
	assert_has 'EVENT FILE VARIABLE'
}

@test "git's lock on its config is respected" {
	touch .git/config.lock
	run -125 projbox hook install
	assert_has "remove $REPO/.git/config.lock"
	[ -e .git/config.lock ]
	[ ! -e .git/hooks/pre-commit ]
}

@test "a wrong action or option gets the right ones" {
	run -125 projbox hook
	assert_has "install|uninstall|status"
	run -125 projbox hook instal
	assert_has "no action 'instal'"
	run -125 projbox hook install --agent
	assert_has "did you mean --agents?"
}
