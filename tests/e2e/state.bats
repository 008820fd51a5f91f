#!/usr/bin/env bats
# An agent's private state: what is carried in, what is shared, and what stays hidden.
# shellcheck disable=SC2016 # the scripts expand inside the sandbox

load helpers

# A script stands in for Claude Code, and runs its last argument in its state directory.
setup() {
	common_setup
	mkdir "$SCRATCH/bin" ~/.claude
	write_agent "$SCRATCH/bin/claude"
	PATH=$SCRATCH/bin:$PATH
}

write_agent() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' '#!/bin/sh' 'for script; do :; done' \
		'cd "${CLAUDE_CONFIG_DIR:-$HOME/.claude}" && eval "$script"' >"$1"
	chmod +x "$1"
}

# The same JSON, whatever its layout.
assert_json() {
	python3 -c 'import json, sys; sys.exit(json.loads(sys.argv[1]) != json.loads(sys.argv[2]))' \
		"$output" "$1" || fail "expected the JSON $1"
}

in_other_repo() {
	[ -d "$HOME/other" ] || new_repo "$HOME/other"
	(cd "$HOME/other" && "$@")
}

@test "instructions and skills carry in at each launch, and never out" {
	mkdir -p ~/.claude/skills/review
	echo first >~/.claude/CLAUDE.md
	printf '#!/bin/sh\necho skill\n' >~/.claude/skills/review/run
	chmod +x ~/.claude/skills/review/run
	run -0 box claude 'cat CLAUDE.md; skills/review/run; echo agent >CLAUDE.md; touch skills/new'
	assert_equal "${lines[*]:0:2}" 'first skill'
	assert_has 'CLAUDE.md was changed inside'
	run -1 sh -c "${output##*is kept: }"
	assert_has '> agent'
	assert_equal "$(cat ~/.claude/CLAUDE.md)" first
	[ ! -e ~/.claude/skills/new ]
	run -0 box claude 'cat CLAUDE.md'
	assert_equal "$output" first
	echo later >~/.claude/CLAUDE.md
	run -0 box claude 'cat CLAUDE.md'
	assert_equal "$output" later
}

@test "the user's changes to settings carry in, and answers given inside stay" {
	echo '{"model": "a", "theme": "dark", "hooks": {}}' >~/.claude/settings.json
	box claude "echo '{\"model\": \"a\", \"theme\": \"light\", \"hooks\": {}, \"seen\": true}' >settings.json"
	echo '{"model": "b", "theme": "dark"}' >~/.claude/settings.json
	run -0 box claude 'cat settings.json'
	assert_json '{"model": "b", "theme": "light", "seen": true}'
}

@test "only the listed members of ~/.claude.json carry in, and only this project's" {
	printf '{"theme": "dark", "primaryApiKey": "dummy", "projects": {"/else": {}, "%s": %s}}' \
		"$REPO" '{"hasTrustDialogAccepted": true, "history": []}' >~/.claude.json
	run -0 box claude 'cat .claude.json'
	assert_json "{\"theme\": \"dark\", \"projects\": {\"$REPO\": {\"hasTrustDialogAccepted\": true}}}"
}

@test "a damaged ~/.claude.json is left out with a notice, and settings with comments are copied" {
	echo '{"primaryApiKey": "dummy"' >~/.claude.json
	echo '{} // a comment' >~/.claude/settings.json
	run -0 box claude 'cat settings.json; [ ! -e .claude.json ]'
	assert_has '// a comment'
	assert_has '.claude.json was not copied into the sandbox: it is not a JSON object'
}

@test "Codex's config.toml is replaced only when the user's is newer" {
	mkdir ~/.codex
	echo 'a = 1' >~/.codex/config.toml
	touch -t 202001010000 ~/.codex/config.toml
	local show='cat "$CODEX_HOME/config.toml"'
	box --agent codex sh -c 'echo "b = 2" >>"$CODEX_HOME/config.toml"'
	run -0 box --agent codex sh -c "$show"
	assert_equal "$output" $'a = 1\nb = 2'
	echo 'a = 3' >~/.codex/config.toml
	run -0 --separate-stderr box --agent codex sh -c "$show"
	assert_equal "$output" 'a = 3'
}

@test "the real state is hidden from the agent and from any other command" {
	readable_home
	echo '{"token": "real"}' | tee ~/.claude/.credentials.json >~/.claude.json
	echo visible >~/notes
	run box claude 'cat ~/notes ~/.claude.json ~/.claude/.credentials.json .credentials.json'
	assert_has visible
	assert_lacks real
	run box cat ~/notes ~/.claude.json ~/.claude/.credentials.json
	assert_has visible
	assert_lacks real
}

@test "state that the user's own variable has moved is carried from there, and hidden there" {
	export CLAUDE_CONFIG_DIR=$HOME/work-claude
	mkdir "$CLAUDE_CONFIG_DIR"
	echo moved >"$CLAUDE_CONFIG_DIR/CLAUDE.md"
	echo real >"$CLAUDE_CONFIG_DIR/.credentials.json"
	run box claude 'cat CLAUDE.md ~/work-claude/.credentials.json'
	assert_has moved
	assert_lacks real
}

@test "hooks and plugins that settings name by path are readable, but not writable" {
	mkdir ~/.claude/hooks
	echo hook >~/.claude/hooks/check
	run ! box claude 'cat ~/.claude/hooks/check; echo changed >~/.claude/hooks/check'
	assert_has hook
	assert_equal "$(cat ~/.claude/hooks/check)" hook
}

@test "the user's links are followed, but not a link that the agent left in its state" {
	mkdir -p ~/dotfiles/skills ~/victim
	echo linked >~/dotfiles/skills/one
	echo mine | tee ~/victim/one >~/.claude/CLAUDE.md
	ln -s ~/dotfiles/skills ~/.claude/skills
	box claude 'rm -r skills CLAUDE.md; ln -s ~/victim skills; ln -s ~/victim/one CLAUDE.md'
	echo changed >~/.claude/CLAUDE.md
	run -0 box claude 'cat skills/one CLAUDE.md'
	assert_equal "$output" $'linked\nchanged'
	assert_equal "$(cat ~/victim/*)" mine
}

@test "a link that an agent left in a dotfiles checkout carries no key into a later run" {
	mkdir ~/.ssh skills
	echo dummy-private-key >~/.ssh/id_ed25519
	echo honest >skills/one
	ln -s "$REPO/skills" ~/.claude/skills
	box ln -s ~/.ssh/id_ed25519 skills/two
	run -0 in_other_repo box claude 'cat skills/*'
	assert_has honest
	assert_has 'an agent could have made the link'
	assert_lacks dummy-private-key
}

@test "nor does a link to a readable directory that has a key below it" {
	readable_home
	mkdir -p ~/.config/gh skills
	echo dummy-private-key >~/.config/gh/hosts.yml
	echo honest >~/.config/plain
	ln -s "$REPO/skills" ~/.claude/skills
	box ln -s ~/.config skills/two
	run -0 in_other_repo box claude 'grep -r "" skills/'
	assert_has honest
	assert_has 'an agent could have made the link'
	assert_lacks dummy-private-key
}

@test "what the user hides is not carried, and an earlier copy goes" {
	mkdir ~/.claude/skills
	touch ~/.claude/skills/open ~/.claude/skills/private.md
	run -0 box claude 'echo skills/*'
	assert_equal "$output" "skills/open skills/private.md"
	user_policy '[files]' 'hide = ~/.claude/**/private.*'
	run -0 box claude 'echo skills/*'
	assert_equal "$output" skills/open
}

@test "a file over the limit, or a loop of links, is left out with a notice" {
	mkdir ~/.claude/skills
	dd if=/dev/zero of="$HOME/.claude/skills/big" bs=1 count=1 seek=17000000 2>/dev/null
	echo small >~/.claude/CLAUDE.md
	mkdir ~/.claude/agents
	ln -s . ~/.claude/agents/loop
	run -0 box claude 'cat CLAUDE.md; [ ! -e skills/big ]'
	assert_has small
	assert_has 'big was not copied into the sandbox: it is over 16 MiB'
	assert_has 'more than 16 directories deep'
}

@test "an agent gets its own key and no other, and with it is not told to log in" {
	export ANTHROPIC_API_KEY=for-claude OPENAI_API_KEY=for-codex
	run -0 projbox claude env
	assert_has for-claude
	assert_lacks for-codex
	assert_lacks 'log in'
}

@test "with state = host the agent uses its real state, and the report names a changed setting" {
	user_policy '[agent]' 'state = host'
	mkdir ~/.codex
	echo other >~/.codex/auth.json
	run projbox claude 'echo "{}" >settings.json; cat ~/.codex/auth.json'
	assert_equal "$(cat ~/.claude/settings.json)" '{}'
	assert_has .claude/settings.json
	assert_lacks other
}

@test "a link that an agent left in its real state shows no key to a later run" {
	mkdir -p ~/.ssh/keys
	echo dummy-private-key | tee ~/.ssh/keys/id >~/.ssh/id
	user_policy '[agent]' 'state = host'
	box claude 'ln -s ~/.ssh/keys hooks; ln -s ~/.ssh/id CLAUDE.md'
	user_policy ''
	run ! box claude 'cat ~/.ssh/keys/id ~/.claude/hooks/id CLAUDE.md'
	assert_has 'No such file'
	assert_lacks dummy-private-key
}

@test "an agent and its interpreter in a version manager's directory start" {
	local prefix=$HOME/.nvm/versions/node/v22
	write_agent "$prefix/lib/node_modules/agent/cli.js"
	mkdir "$prefix/bin"
	printf '#!/bin/sh\nexec sh "$@"\n' >"$prefix/bin/node"
	printf '#!/usr/bin/env node\n. %s\n' "$prefix/lib/node_modules/agent/cli.js" \
		>"$prefix/lib/node_modules/agent/start"
	chmod +x "$prefix/bin/node" "$prefix/lib/node_modules/agent/start"
	ln -s ../lib/node_modules/agent/start "$prefix/bin/claude"
	echo private >~/notes
	echo carried >~/.claude/CLAUDE.md
	PATH=$prefix/bin:$PATH run box claude 'cat CLAUDE.md ~/notes'
	assert_has carried
	assert_lacks private
}

@test "an agent that is installed inside its real state starts, with the rest hidden" {
	write_agent ~/.claude/bin/claude
	echo real >~/.claude/.credentials.json
	local home
	for home in readable hidden; do
		user_policy '[files]' "home = $home"
		PATH=~/.claude/bin:$PATH run box claude 'echo "$0"; cat ~/.claude/.credentials.json'
		assert_has .claude/bin/claude
		assert_has 'cat: '
		assert_lacks real
	done
}

@test "a preset in the user's directory adds an agent" {
	mkdir -p ~/.config/projbox/presets ~/.helper
	sed -n '/^## Presets/,$p' "$TOP/docs/keys.md" | sed -n '/^```ini/,/^```$/p' | sed -n '2,/^```$/p' | sed '$d' \
		>~/.config/projbox/presets/helper.ini
	printf '#!/bin/sh\necho "$@"; cat "$HELPER_HOME/config.toml"\n' >"$SCRATCH/bin/helper"
	chmod +x "$SCRATCH/bin/helper"
	echo 'a = 1' >~/.helper/config.toml
	run -0 box --auto helper task
	assert_equal "$output" $'--no-sandbox --yes task\na = 1'
	run -0 projbox policy helper
	assert_has api.helper.example
}

@test "a preset that carries a file to outside the sandbox's directories stops the launch" {
	mkdir -p ~/.config/projbox/presets
	printf '[preset]\ncarry = ~/.gitconfig ~/copy\n' >~/.config/projbox/presets/claude.ini
	run -125 box claude true
	assert_has 'is not below ${STATE} or ${CACHE}'
	[ ! -e ~/copy ]
}

@test "state follows a repository that moves, and neither a copy nor a later one at its path" {
	approved_policy '[network]' 'allow = allowed.test'
	projbox allow other.test
	box claude 'echo said >session'
	cd ~
	cp -R repo copy
	mv repo moved
	new_repo repo
	git -C repo remote add origin https://git.test/r.git
	cp moved/.agentbox.ini repo
	for dir in repo copy; do
		cd ~/$dir
		box claude '[ ! -e session ]'
		run -1 projbox why allowed.test
		run -1 projbox why other.test
	done
	cd ~/repo
	projbox why git.test
	cd ~/moved
	projbox why allowed.test
	projbox why other.test
	run -0 box claude 'cat session'
	assert_equal "$output" said
	assert_equal "$(git status --porcelain --ignored)" '?? .agentbox.ini'
}

@test "a repository that is cloned again is told of the old state, and can be given it" {
	projbox allow other.test
	cd ~
	rm -rf repo
	new_repo repo
	cd repo
	run -0 box true
	assert_has 'another repository was at this path'
	local cure=${output##*cloned again: }
	run -1 projbox why other.test
	assert_lacks 'another repository'
	eval "$cure"
	projbox why other.test
}

@test "a .git that undo has restored keeps the state" {
	projbox allow other.test
	box true
	rm -rf .git
	projbox undo --yes "$(projbox changes --list --json | jq -r '.[0].run')" .git
	git log
	projbox why other.test
}

@test "a run that may write the home says what follows, and so do other repositories until it is taken back" {
	new_repo ~/other
	git -C ~/other remote add origin https://git.test/r.git
	run -0 box --write ~ true
	assert_has "a sandbox was let write $HOME,"
	run -1 in_other_repo projbox why git.test
	run -0 in_other_repo box true
	assert_has "a sandbox was let write $HOME,"
	eval "${output##*did there: }"
	in_other_repo projbox why git.test
}
