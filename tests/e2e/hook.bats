# Whom the hook stops, and whom it lets through.
# shellcheck disable=SC2016,SC2030,SC2031 # scripts are quoted for other shells; PATH is per test

load helpers
load hook

setup() {
	common_setup
	projbox hook install 2>/dev/null
}

use_recent_git() {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
}

@test "an agent's commit is refused with the command to use, and a person's is not" {
	refused agent commit
	assert_has "refused this commit"
	assert_has "CLAUDECODE is set"
	assert_has "projbox claude"
	run -0 commit
	assert_equal "$output" ""
}

@test "--no-verify, merge, cherry-pick and update-ref do not get an agent past the hook" {
	git switch -qc topic
	commit
	git switch -q main
	refused agent commit --no-verify
	refused agent git merge --ff-only topic
	refused agent git merge --no-ff --no-verify -m merge topic
	git reset -q --hard
	refused agent git update-ref refs/heads/main topic
	refused agent git update-ref --stdin <<<$'create refs/tags/a HEAD\ncreate refs/tags/b HEAD\ncreate refs/heads/c HEAD'
	refused agent git cherry-pick --allow-empty topic
	git cherry-pick --abort
	git merge -q --no-ff -m merge topic
}

@test "an agent's push is refused, and its fetch, status and tag are not" {
	add_origin
	refused agent git push origin main
	assert_has "refused this push"
	assert_equal "$(git ls-remote origin)" ""
	git push -q origin main main:other
	git update-ref -d refs/remotes/origin/other
	agent git fetch -q
	git rev-parse -q --verify origin/other
	agent git status -s
	agent git tag v1
}

@test "each agent is known by its variable, and people's own settings are not mistaken for one" {
	local pair
	for pair in CODEX_THREAD_ID=1:codex GEMINI_CLI=1:gemini OPENCODE=1:opencode PI_CODING_AGENT=true:pi \
		COPILOT_CLI=1:copilot CURSOR_AGENT=1:cursor-agent AGENT=amp:amp GOOSE_TERMINAL=1:goose; do
		refused env "${pair%:*}" git commit --allow-empty -m x
		assert_has "projbox ${pair#*:}"
	done
	CODEX_HOME=x COPILOT_HOME=x CLAUDE_CONFIG_DIR=x AGENT=1 CLAUDECODE=0 commit
}

@test "an agent that sets no variable is known as an ancestor" {
	local body='import subprocess, sys; sys.exit(subprocess.call(["sh", "-c", "git commit --allow-empty -m x; exit"]))'
	script "$SCRATCH/bin/aider" '#!/usr/bin/env python3' "$body"
	script "$SCRATCH/aider/odd) S (name" "#!$(command -v python3)" "$body"
	refused "$SCRATCH/bin/aider"
	assert_has "is aider"
	"$SCRATCH/aider/odd) S (name" aider claude
}

@test "an agent that is a node script is known by its path, and other node programs are not" {
	with_tools conda/bin
	needs node
	local body='process.exit(require("child_process").spawnSync("git", ["commit", "--allow-empty", "-mx"], {stdio: "inherit"}).status)'
	script "$SCRATCH/my tools/@google/gemini-cli/dist/index.js" "$body"
	script "$SCRATCH/claude/release.js" "$body"
	linux_only "ps does not show where an argument with a space ends"
	refused node --no-warnings "$SCRATCH/my tools/@google/gemini-cli/dist/index.js"
	assert_has "is gemini"
	node "$SCRATCH/claude/release.js" gemini
}

@test "inside a sandbox the agent commits and pushes" {
	git init -q --bare .git/origin.git
	agent box sh -ec 'git commit -q --allow-empty -m inside; git push -q .git/origin.git HEAD:topic'
	assert_equal "$(git log -1 --format=%s)" inside
	assert_equal "$(git -C .git/origin.git log -1 --format=%s topic)" inside
}

@test "neither the PROJBOX variable nor a lookalike mount passes for a sandbox" {
	PROJBOX=0123456789ab refused agent commit
	linux_only "it makes a mount namespace"
	refused agent unshare -rm sh -ec 'mount -t tmpfs none /run; mkdir /run/projbox
		mount -t tmpfs projbox /run/projbox; git commit --allow-empty -m x'
}

@test "from inside, the hook can be neither removed nor turned off" {
	run ! box sh -c 'echo exit >.git/hooks/projbox-guard'
	run -125 box projbox hook uninstall
	assert_has "does not work inside a sandbox"
	run box sh -c 'git config projbox.hook false; git config --remove-section hook.projbox'
	refused agent commit
}

@test "projbox.hook = false turns it off, and status says so" {
	git config projbox.hook false
	agent commit
	run -1 projbox hook status
	assert_has "Turned off"
	git config projbox.hook true
	refused agent commit
	run -0 projbox hook status
}

@test "it needs no projbox, and a person is not stopped when its files are gone" {
	PATH=$(dirname "$(command -v git)"):/usr/bin:/bin
	refused agent commit
	rm -r .git/hooks/projbox-guard "$HOME/.local"
	run -0 commit
	assert_equal "$output" ""
}

@test "it holds in a linked worktree, from a subdirectory, and after the repository moves" {
	git worktree add -q ../linked
	mkdir ../linked/sub
	cd ../linked/sub
	refused agent commit --no-verify
	commit
	mv "$REPO" "$HOME/it's moved"
	cd "$HOME/it's moved"
	refused agent commit
	commit
}

@test "a git that reads hooks from config refuses once, even with hook files turned off" {
	use_recent_git
	add_origin
	refused agent commit
	refused agent commit --no-verify
	refused agent git push origin main
	git config core.hooksPath ""
	refused agent commit
	refused agent commit --no-verify
	refused agent git push origin main
	assert_has "refused this push"
	refused agent git update-ref --stdin <<<"$(seq 9 | sed 's,.*,create refs/a/& HEAD,' && echo create refs/heads/c HEAD)"
	agent git tag v1
	run -0 commit
	assert_equal "$output" ""
	run -0 agent box git commit -q --allow-empty -m inside
	assert_equal "$output" ""
}

@test "a fetch of 300 refs starts neither projbox nor the guard" {
	add_origin
	git push -q "$SCRATCH/origin.git" main
	seq 300 | sed 's,.*,create refs/heads/b& main,' | git -C "$SCRATCH/origin.git" update-ref --stdin
	script "$SCRATCH/bin/projbox" '#!/bin/sh' "echo projbox >>'$SCRATCH/started'"
	echo "echo guard >>'$SCRATCH/started'" >.git/hooks/projbox-guard
	PATH=$SCRATCH/bin:$PATH agent git fetch -q
	assert_equal "$(git for-each-ref 'refs/remotes/origin/b*' | grep -c .)" 300
	[ ! -e "$SCRATCH/started" ]
	git branch twin
	assert_equal "$(cat "$SCRATCH/started")" guard
}

@test "without /proc, as on macOS, ancestors come from one ps" {
	linux_only "it hides /proc, and stands in for ps"
	script "$SCRATCH/bin/ps" '#!/bin/sh' "echo >>'$SCRATCH/ps-runs'" 'echo "    1     0 /sbin/launchd"' \
		'echo "  900     1 claude"' 'echo "  800     1 $ANCESTOR"' 'echo "$SHELL_PID 800 -zsh"'
	guard_below() {
		ANCESTOR=$1 PATH=$SCRATCH/bin:$PATH unshare -rm sh -ec \
			'mount -t tmpfs none /proc; SHELL_PID=$$ bash --posix .git/hooks/projbox-guard pre-commit; exit'
	}
	refused guard_below "node --no-warnings /opt/homebrew/bin/gemini -p hello"
	assert_has "process 800 is gemini"
	guard_below "vim claude"
	assert_equal "$(wc -l <"$SCRATCH/ps-runs")" 2
}

# Runs a function in a repository of its own with each git that there is.
with_each_git() {
	"$1"
	[ -x "$DEPS/conda/bin/git" ] || return 0
	new_repo ~/second
	cd ~/second && with_tools conda/bin
	projbox hook install
	"$1"
}

check_stash() {
	echo changed >README
	run -0 agent git stash
	assert_lacks fatal
	agent git stash pop
	assert_equal "$(cat README)" changed
	git branch keep
	refused agent git branch -D keep
	local tags same
	tags=$(seq 9 | sed 's,.*,create refs/a/& HEAD,') same='update refs/heads/keep HEAD HEAD'
	refused agent git update-ref --stdin <<<"$tags"$'\ndelete refs/heads/keep'
	agent git update-ref --stdin <<<"$tags"$'\n'"$same"
}

@test "a stash, which leaves the branch where it is, passes, and a deletion does not" {
	with_each_git check_stash
}

check_rename() {
	git branch topic/keep
	local before
	before=$(snapshot .git/logs)
	refused agent git branch -m topic/keep other
	assert_equal "$(snapshot .git/logs)" "$before"
	git pack-refs --all
	refused agent git branch -m main other
	assert_equal "$(snapshot .git/logs)" "$before"
	git branch -m topic/keep other
}

@test "a refused rename keeps the branch's reflog" {
	with_each_git check_rename
}

@test "AI_AGENT is repeated in the hint only when it names a program" {
	script "$SCRATCH/bin/foo" '#!/bin/sh'
	PATH=$SCRATCH/bin:$PATH AI_AGENT=foo refused commit
	assert_has "with: projbox foo"
	local value
	for value in foo true 'sh; rm x'; do
		AI_AGENT=$value refused commit
		assert_has "with 'projbox' before the usual command"
	done
}

@test "a person's own goose, pi or copilot is no agent" {
	local name body='import subprocess, sys; sys.exit(subprocess.call(["git", "commit", "--allow-empty", "-mx"]))'
	for name in goose pi copilot; do
		script "$SCRATCH/bin/$name" "#!$(command -v python3)" "$body"
		"$SCRATCH/bin/$name"
	done
	script "$SCRATCH/pi-coding-agent/cli" '#!/usr/bin/env python3' "$body"
	refused "$SCRATCH/pi-coding-agent/cli"
	assert_has "is pi"
}

@test "a person's commit starts no shell beyond those that git starts" {
	script "$SCRATCH/bin/sh" '#!/bin/sh' "echo >>'$SCRATCH/started'" 'exec /bin/sh "$@"'
	PATH=$SCRATCH/bin:$PATH commit
	[ ! -e "$SCRATCH/started" ]
	script .git/hooks/pre-commit '#!/bin/sh' 'true'
	projbox hook install
	PATH=$SCRATCH/bin:$PATH commit
	[ -e "$SCRATCH/started" ]
}
