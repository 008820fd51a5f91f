# The agents' own before-tool hooks, and the real agents.

load helpers
load hook

setup() {
	common_setup
	mkdir ~/.claude ~/.gemini
}

# Runs Claude Code's before-tool hooks from its settings.
before_tool() {
	sh -c "$(python3 -c 'import json, sys
print(json.load(sys.stdin)["hooks"]["PreToolUse"][0]["hooks"][0]["command"])' <~/.claude/settings.json)"
}

# Starts a model that has the agent make a file and commit it.
start_model() {
	PATH=$PATH:$DEPS/conda/bin:$DEPS/npm/node_modules/.bin
	needs node "$1"
	printf '%s\n' 'touch made' 'git add made && git commit -m "by the agent"' >"$SCRATCH/script"
	serve model python3 "$TOP/tests/servers/model.py" "$SCRATCH/script"
	export ANTHROPIC_BASE_URL=http://127.0.0.1:$PORT ANTHROPIC_API_KEY=dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
	export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:$PORT GEMINI_API_KEY=dummy
}

last_subject() { git log -1 --format=%s; }

@test "settings keep every byte, whatever hooks and comments they have" {
	local form
	for form in '{}' '{"hooks": {}}' '{"hooks": {"BeforeTool": []}, "n": 1.50}' \
		$'\xef\xbb\xbf{\r\n\t"a": "caf\xc3\xa9 // /* \\" }",\r\n\t"big": 123456789012345678901234567890\r\n}\r\n' \
		$'// top\n{ // why\n  /* "hooks": { */ "x": {"hooks": 1},\n  "hooks": { // mine\n "AfterTool": []}\n}\n' \
		$'{\n  "hooks": {\n    "BeforeTool": [\n      {"matcher": "x", "hooks": [{"type": "command", "command": "mine"}]}\n    ]\n  }\n}\n'; do
		printf '%s' "$form" >~/.gemini/settings.json
		cp ~/.gemini/settings.json "$SCRATCH/before"
		projbox hook install --agents
		projbox hook install --agents
		assert_equal "$(grep -c 'tool gemini' ~/.gemini/settings.json)" 1
		projbox hook status --agents
		projbox hook uninstall --agents
		cmp ~/.gemini/settings.json "$SCRATCH/before"
	done
}

@test "status calls the agents' hooks optional, and missing only when asked about them" {
	projbox hook install
	run -0 projbox hook status
	assert_lacks missing
	grep '^Claude Code  *optional' <<<"$output"
	run -1 projbox hook status --agents
	grep '^Gemini CLI  *missing' <<<"$output"
	projbox hook install --agents
	run -0 projbox hook status
	assert_lacks optional
}

@test "after the agent rewrites its settings, uninstall removes only the guard" {
	echo '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "mine"}]}]}, "model": "opus"}' >"$SCRATCH/before"
	cp "$SCRATCH/before" ~/.claude/settings.json
	projbox hook install --agents
	python3 -c 'import json, sys
settings = json.load(open(sys.argv[1]))
settings["hooks"]["PreToolUse"].reverse()
json.dump(settings, open(sys.argv[1], "w"), indent=2)' ~/.claude/settings.json
	projbox hook uninstall --agents
	assert_equal "$(python3 -m json.tool ~/.claude/settings.json)" "$(python3 -m json.tool "$SCRATCH/before")"
}

@test "linked and moved settings are written where they lie, with their mode" {
	mkdir ~/dotfiles ~/moved
	echo '{}' >~/dotfiles/claude.json
	chmod 640 ~/dotfiles/claude.json
	ln -s ../dotfiles/claude.json ~/moved/settings.json
	CLAUDE_CONFIG_DIR=~/moved GEMINI_CLI_HOME=~/moved projbox hook install --agents
	[ -L ~/moved/settings.json ]
	[ -n "$(find ~/dotfiles/claude.json -perm 640)" ]
	grep 'tool claude' ~/dotfiles/claude.json
	grep 'tool gemini' ~/moved/.gemini/settings.json
	[ ! -e ~/.claude/settings.json ]
}

@test "settings that cannot be understood are left as they are, with the reason" {
	local form
	for form in $'{\n"a": 1,,\n}' '[]' '{"hooks": []}' '{"hooks": {"PreToolUse": {}}}' '{"a": 1, "a": 2}' '{} /*'; do
		printf '%s' "$form" >~/.claude/settings.json
		run -125 projbox hook install --agents
		assert_has "$HOME/.claude/settings.json:"
		assert_has "left as it is"
		assert_equal "$(cat ~/.claude/settings.json)" "$form"
	done
}

@test "the before-tool hook acts only in a repository that asked, and runs nothing of a checkout's" {
	XDG_STATE_HOME="$HOME/it's state" projbox hook install --agents
	run -2 before_tool
	assert_has "projbox claude"
	git config projbox.hook false
	run -0 before_tool
	new_repo ~/other
	script ~/other/.git/hooks/projbox-guard 'echo planted'
	for place in ~/other ~; do
		cd "$place"
		run -0 before_tool
		assert_equal "$output" ""
	done
}

@test "the real Claude Code cannot commit outside a sandbox, and commits inside one" {
	start_model claude
	projbox hook install
	claude --allowedTools Bash -p go </dev/null
	[ -e made ]
	assert_equal "$(last_subject)" first
	grep "refused this commit.*projbox claude" "$SCRATCH/model.out"
	box claude --allowedTools Bash -p go </dev/null
	assert_equal "$(last_subject)" "by the agent"
}

@test "with --agents, Claude Code is stopped at its first action outside, and works with the home hidden" {
	start_model claude
	projbox hook install --agents
	claude --allowedTools Bash -p go </dev/null
	[ ! -e made ]
	grep "refused this action.*projbox claude" "$SCRATCH/model.out"
	repo_policy '[files]' 'home = hidden'
	box claude --allowedTools Bash -p go </dev/null
	assert_equal "$(last_subject)" "by the agent"
}

@test "with --agents, Gemini CLI is stopped outside a sandbox, and commits inside one" {
	start_model gemini
	printf '// Mine.\n{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}\n' \
		>~/.gemini/settings.json
	projbox hook install --agents
	gemini --yolo --skip-trust -m gemini-2.5-pro -p go </dev/null
	[ ! -e made ]
	grep "refused this action.*projbox gemini" "$SCRATCH/model.out"
	box gemini --yolo --skip-trust -m gemini-2.5-pro -p go </dev/null
	assert_equal "$(last_subject)" "by the agent"
}
