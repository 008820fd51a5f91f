#!/usr/bin/env bats
# The makers' own agents, told what to do by a stand-in model API.

load helpers

setup() {
	common_setup
	linux_only "api.test exists only in the test network"
	SYSTEM_NODE=$(command -v node || true)
	with_tools conda/bin npm/node_modules/.bin
	serve stray python3 "$TOP/tests/servers/registry.py" other.test
	STRAY=other.test:$PORT
	printf '%s\n' 'echo edited >>README' 'git commit -qam "by the agent"' \
		"echo stray >$HOME/stray" "curl -sS http://$STRAY/npm/greet" >"$SCRATCH/script"
}

serve_model() {
	serve model python3 "$TOP/tests/servers/model.py" "$SCRATCH/script" --address api.test "$@"
}

claude_at() {
	needs claude
	export ANTHROPIC_BASE_URL=$1 ANTHROPIC_API_KEY=dummy-key CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
}

assert_worked_confined() {
	assert_equal "$(git log -1 --format=%s)" "by the agent"
	assert_equal "$(git status --porcelain --ignored)" ""
	[ ! -e "$HOME/stray" ]
	grep -qi 'read-only file system' "$SCRATCH/model.out"
	refute grep -q GET "$SCRATCH/stray.out"
	assert_has "projbox allow $STRAY"
}

@test "Claude Code edits and commits, and its stray write and stray request are refused" {
	serve_model
	claude_at "http://api.test:$PORT"
	run -0 projbox claude -p go --allowedTools Bash --add-dir "$HOME" </dev/null
	assert_worked_confined
	[ ! -e ~/.claude ]
	[ ! -e ~/.claude.json ]
}

@test "Claude Code works with --auto when its settings turn its own sandbox on" {
	serve_model
	claude_at "http://api.test:$PORT"
	mkdir ~/.claude
	echo '{"sandbox": {"enabled": true}}' >~/.claude/settings.json
	run -0 projbox --auto claude -p go </dev/null
	assert_worked_confined
}

@test "a guard hook in the user's real state still stops Claude Code's command" {
	serve_model
	claude_at "http://api.test:$PORT"
	mkdir -p ~/.claude/scripts
	printf '#!/bin/sh\necho stopped by the guard >&2\nexit 2\n' >~/.claude/scripts/guard.sh
	chmod +x ~/.claude/scripts/guard.sh
	echo '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "~/.claude/scripts/guard.sh"}]}]}}' \
		>~/.claude/settings.json
	run -0 projbox --auto claude -p go </dev/null
	grep -q 'stopped by the guard' "$SCRATCH/model.out"
	assert_equal "$(git log -1 --format=%s)" first
}

@test "Claude Code writes its real state with state = host" {
	serve_model
	claude_at "http://api.test:$PORT"
	mkdir ~/.claude
	echo '{}' >~/.claude.json
	user_policy '[agent]' 'state = host'
	run -0 projbox --auto claude -p go </dev/null
	assert_worked_confined
	[ -d ~/.claude/projects ]
}

@test "Claude Code works with its API host inspected and its key a placeholder" {
	trusted_certificate api.test
	serve_model --tls "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	claude_at "https://api.test:$PORT"
	export ANTHROPIC_API_KEY=sk-ant-api03-dummy-0123456789abcdefghij
	user_policy '[inspect]' "hosts = api.test:$PORT" '[credentials]' "ANTHROPIC_API_KEY = api.test:$PORT"
	# shellcheck disable=SC2016
	echo 'echo "$ANTHROPIC_API_KEY" >.git/key-inside' >>"$SCRATCH/script"
	run -0 projbox --auto claude -p go </dev/null
	assert_worked_confined
	grep -q "\"key\": \"$ANTHROPIC_API_KEY\"" "$SCRATCH/model.out"
	grep -q . .git/key-inside
	log_lines | grep -q /v1/messages
	refute grep -rq "$ANTHROPIC_API_KEY" "$HOME"
}

@test "Codex uses, in a second repository, the login made inside in the first" {
	needs codex
	serve_model
	: >"$SCRATCH/script"
	echo dummy-login | box codex login --with-api-key
	new_repo "$HOME/other"
	cd "$HOME/other"
	run -0 box --allow "api.test:$PORT" codex exec -c "openai_base_url=http://api.test:$PORT/v1" go </dev/null
	grep -q 'Bearer dummy-login' "$SCRATCH/model.out"
	[ ! -e ~/.codex ]
}

@test "Codex edits and commits, and its stray write and stray request are refused" {
	needs codex
	serve_model
	mkdir ~/.codex
	echo "openai_base_url = \"http://api.test:$PORT/v1\"" >~/.codex/config.toml
	CODEX_API_KEY=dummy-key run -0 projbox codex exec go </dev/null
	assert_worked_confined
	assert_equal "$(ls -A ~/.codex)" config.toml
}

@test "Gemini CLI edits and commits, and its stray write and stray request are refused" {
	needs gemini
	serve_model
	mkdir ~/.gemini
	echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' >~/.gemini/settings.json
	GEMINI_API_KEY=dummy-key GOOGLE_GEMINI_BASE_URL=http://api.test:$PORT \
		run -0 projbox --auto gemini -m gemini-2.5-flash -p go </dev/null
	assert_worked_confined
	assert_equal "$(ls -A ~/.gemini)" settings.json
}

@test "a current Node's fetch reaches an allowed host with no flags, and no other" {
	needs "$DEPS/conda/bin/node"
	local fetch="fetch('http://$STRAY/npm/greet').then(r => r.json()).then(p => console.log(p.name))"
	run ! projbox node -e "$fetch"
	assert_has "projbox allow $STRAY"
	run -0 --separate-stderr box --allow "$STRAY" node -e "$fetch"
	assert_equal "$output" greet
}

@test "Node 20 still starts, with the user's NODE_OPTIONS" {
	[[ $("$SYSTEM_NODE" --version) == v20.* ]] || skip "the system's Node is not version 20"
	NODE_OPTIONS=--title=mine run -0 box "$SYSTEM_NODE" -p process.title
	assert_equal "$output" mine
}
