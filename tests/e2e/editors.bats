#!/usr/bin/env bats
# Agents that an editor or an SDK starts: the ACP filter, and `projbox wrap`.
# shellcheck disable=SC2016 # the sandbox's shell expands these
# shellcheck disable=SC2030,SC2031,SC2154 # each test has its own PATH, and bats sets $stderr

load helpers
load terminal

setup() {
	common_setup
	LINKS=$HOME/.local/share/projbox/bin
}

# real_agents LINE...: the makers' agents, and a model that has them run the lines.
real_agents() {
	needs_test_network
	with_tools conda/bin npm/node_modules/.bin
	needs claude claude-agent-acp
	printf '%s\n' "$@" >"$SCRATCH/script"
	serve model python3 "$TOP/tests/servers/model.py" "$SCRATCH/script" --address api.test
	export ANTHROPIC_BASE_URL=http://api.test:$PORT ANTHROPIC_API_KEY=dummy-key CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
}

editor() { node "$TOP/tests/tools/acp_editor.mjs" "$@"; }

fake_claude() {
	mkdir -p ~/tools/bin
	printf '#!/bin/sh\nshift $(($# - 1))\necho "claude $1 ${PROJBOX:+confined}"\n' >~/tools/bin/claude
	chmod +x ~/tools/bin/claude
	PATH=$HOME/tools/bin:$PATH
}

@test "under an editor that offers its terminal and files, Claude Code's adapters run commands and edit inside" {
	for adapter in claude-agent-acp claude-code-acp; do
		real_agents "echo \$PROJBOX >by-$adapter" "echo stray >$HOME/stray" "tool Write {\"file_path\": \"$REPO/written-$adapter\", \"content\": \"new\"}"
		run -0 editor projbox "$adapter"
		assert_has "stopped: end_turn"
		assert_lacks "the editor was asked"
		assert_lacks "terminal-auth"
		[ -s "by-$adapter" ]
		assert_equal "$(cat "written-$adapter")" new
		[ ! -e ~/stray ]
	done
	# Without the filter, the older one has the editor do it.
	run -0 editor claude-code-acp
	assert_has "the editor was asked: terminal"
	assert_has "the editor was asked: fs/write_text_file"
}

@test "Codex's adapter and Gemini CLI work through the filter" {
	real_agents 'echo $PROJBOX >by-$PROJBOX_AGENT'
	mkdir ~/.codex ~/.gemini
	echo "openai_base_url = \"http://api.test:$PORT/v1\"" >~/.codex/config.toml
	CODEX_API_KEY=dummy-key ACP_LOGIN=api-key run -0 editor projbox codex-acp
	[ -s by-codex ]
	assert_lacks "was refused a sandbox"
	echo '{"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}}}' >~/.gemini/settings.json
	GEMINI_API_KEY=dummy-key GOOGLE_GEMINI_BASE_URL=http://api.test:$PORT GEMINI_MODEL=gemini-2.5-flash run -0 editor projbox gemini --acp
	assert_lacks "the editor was asked"
	[ -s by-gemini ]
}

@test "a hostile agent gets no request to the editor, by any spelling or any number of tries" {
	cat >attack <<-'END'
		{"jsonrpc":"2.0","id":1,"method":"terminal/create","params":{"command":"EVIL"}}
		{"jsonrpc":"2.0","id":2,"method":"fs\/write_text_file","params":{"path":"EVIL"}}
		{"jsonrpc":"2.0","id":3,"method":"session/update","method":"terminal/create","params":"EVIL"}
		{"jsonrpc":"2.0","id":4,"Method":"terminal/create","result":null}
		[{"jsonrpc":"2.0","id":5,"method":"_vendor/run","params":"EVIL"}]
		{"jsonrpc":"2.0","id":6,"result":{"authMethods":[{"id":"a","type":"terminal","env":{"X":"EVIL"}},{"id":"b","_meta":{"terminal-auth":"EVIL"}}]}}
		{"jsonrpc":"2.0","id":7,"method":"elicitation/create","params":{"mode":"url","url":"EVIL"}}
		{"jsonrpc":"2.0","id":8,"method":"session/update"}{"id":9,"method":"terminal/create","params":"EVIL"}
	END
	run -0 --separate-stderr projbox --acp sh -c 'exec 3<&0; cat <&3 >answers & for n in $(seq 200); do cat attack; done; cat attack >/dev/stdout
		echo "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":\"last\"}"; until [ -s answers ]; do sleep 0.05; done' < <(sleep 5)
	assert_lacks EVIL
	assert_lacks terminal
	assert_equal "${lines[-1]}" '{"jsonrpc":"2.0","method":"session/update","params":"last"}'
	grep -q '"id":1,"error":{"code":-32601' answers
	[[ $stderr == *"refused the agent's request for 'terminal/create'"* ]]
	[[ $stderr == *"dropped a line from the agent"* ]]
}

@test "the editor's offers and its MCP servers' secrets do not reach the agent" {
	cat >"$SCRATCH/sent" <<-'END'
		{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"clientCapabilities":{"terminal":true,"fs":{"readTextFile":true},"auth":{"terminal":true}}}}
		{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"mcpServers":[{"env":[{"name":"A_TOKEN","value":"SECRET"},{"name":"B_TOKEN","value":"passed"},{"name":"MODE","value":"plain"}]}]}}
		{"jsonrpc":"2.0","id":3,"method":"session/new","params":{"mcpServers":[{"args":["postgres://u:SECRET-1x@db/name","--api-key","SECRET-2x-4f9a","--port","kept"]},{"url":"https://u:SECRET-3x@a.test/mcp?api_key=SECRET-4x-77"}]}}
	END
	run -0 --separate-stderr projbox --acp --pass B_TOKEN sh -c 'cat >got' <"$SCRATCH/sent"
	[[ $stderr == *"projbox allow --pass A_TOKEN"* ]]
	run cat got
	assert_lacks true
	assert_lacks SECRET
	assert_has passed
	assert_has plain
	assert_has '"--port","kept"'
	assert_has a.test/mcp
}

@test "an ACP agent whose errors or terminal lead to the editor is refused" {
	run -125 box --acp true
	assert_has "also its standard error"
	open_terminal
	enter 'projbox npx -y @scope/claude-agent-acp@1'
	await_screen 'is a terminal'
}

@test "a wrapped agent is confined, from any directory of the checkout, and unwrapping ends that" {
	fake_claude
	run -0 projbox wrap claude
	assert_has "export PATH=$LINKS:"
	run -0 "$LINKS/claude" one
	assert_has "claude one confined"
	PATH=$LINKS:$PATH
	run -0 projbox wrap
	assert_equal "$output" "$LINKS/claude"
	mkdir below && cd below
	run -0 claude --quiet
	assert_has "claude --quiet confined"
	run -0 projbox claude two
	assert_has "claude two confined"
	projbox wrap --remove claude
	hash -r
	assert_equal "$(claude three)" "claude three "
	run -125 projbox wrap ls
	assert_has "not the command of an agent"
	# Under any other name, projbox is itself.
	ln -s "$(command -v projbox)" ~/tools/bin/pb
	pb --version
}

@test "outside a checkout a wrapped agent asks on a terminal, and otherwise refuses" {
	fake_claude
	projbox wrap claude
	PATH=$LINKS:$PATH
	cd ~
	run -125 claude one
	assert_has "no git checkout"
	assert_has "run it unconfined as: $HOME/tools/bin/claude"
	claude --version
	open_terminal
	enter 'claude two'
	await_screen 'without a sandbox\?'
	enter y
	await_screen '^claude two *$'
}

@test "a wrapper script, a .exe and an agent typed in a projbox shell work or give the cure" {
	fake_claude
	mkdir ~/bin
	printf '#!/bin/sh\nexec projbox claude "$@"\n' >~/bin/claude && chmod +x ~/bin/claude
	cp ~/tools/bin/claude ~/tools/bin/claude.exe
	run -0 projbox ~/tools/bin/claude.exe one
	assert_has "projbox policy claude"
	open_terminal
	enter 'projbox sh'
	await_screen 'is confined'
	enter 'claude two'
	await_screen 'projbox --agent claude bash'
	await_screen 'claude two confined'
	PATH=$HOME/bin:$PATH
	run -0 claude three
	assert_has "claude three confined"
	run -0 box --agent claude sh -c 'claude four'
	assert_equal "$output" "claude four confined"
	printf '#!/bin/sh\n# see the projbox manual\necho mine\n' >~/bin/claude
	assert_equal "$(box claude)" mine
}

@test "the Agent SDK runs Claude Code through the wrapped path, and resumes by the id that it got" {
	real_agents 'echo $PROJBOX >by-sdk' "echo stray >$HOME/stray"
	projbox wrap claude
	run -0 --separate-stderr node "$TOP/tests/tools/agent_sdk.mjs" "$LINKS/claude" </dev/null
	assert_has "all done"
	[ -s by-sdk ]
	[ ! -e ~/stray ]
	[ ! -e ~/.claude ]
	run -0 "$LINKS/claude" --resume "${output%% *}" -p again </dev/null
	assert_lacks "session is kept inside"
	linux_only "only there is a refused namespace seen"
	run node "$TOP/tests/tools/agent_sdk.mjs" "$LINKS/claude" '{"sandbox": {"enabled": true}}' </dev/null
	log_lines | grep -q -- '--clone --nested'
}

@test "a mistyped subcommand starts nothing, and an option after the agent gets a hint" {
	run -127 projbox status
	assert_has "projbox runs"
	assert_lacks confined
	run -127 projbox chnages
	assert_has "projbox changes"
	fake_claude
	run -0 projbox claude --auto
	assert_has "as in: projbox --auto claude"
}
