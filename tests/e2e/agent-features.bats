#!/usr/bin/env bats
# The briefing, sessions, MCP servers and login pages, with a shell in the agent's place.
# shellcheck disable=SC2016 # expanded inside

load helpers

as() { projbox --agent "$1" sh -c "$2" sh "${@:3}"; }

@test "the briefing follows the user's instructions once, and brief = no takes it out" {
	mkdir ~/.codex
	run -0 as codex 'echo "written inside" >>"$CODEX_HOME/AGENTS.md"'
	run -0 as codex 'cat "$CODEX_HOME/AGENTS.md"'
	assert_has "written inside"
	assert_equal "$(grep -c 'running in a projbox sandbox' <<<"$output")" 1
	printf 'own instructions' >~/.codex/AGENTS.md
	run -0 --separate-stderr as codex 'cat "$CODEX_HOME/AGENTS.md"'
	[[ $output == $'own instructions\n\n<projbox-sandbox>'* ]]
	as claude true
	user_policy '[agent]' 'brief = no'
	run -0 --separate-stderr as codex 'cat "$CODEX_HOME/AGENTS.md"'
	assert_equal "$output" "own instructions"
	run -0 --separate-stderr as claude 'ls "$CLAUDE_CONFIG_DIR/rules"'
	assert_equal "$output" ""
	assert_equal "$(git status --porcelain --ignored)" ""
}

@test "a link left in the briefing's place is replaced, not followed" {
	mkdir ~/.ssh
	echo key >~/.ssh/id
	as codex 'ln -sf ~/.ssh/id "$CODEX_HOME/AGENTS.md"'
	as claude 'rm -r "$CLAUDE_CONFIG_DIR/rules" && ln -s ~/.ssh "$CLAUDE_CONFIG_DIR/rules"'
	run -0 --separate-stderr as codex 'cat "$CODEX_HOME/AGENTS.md"'
	[[ $output == '<projbox-sandbox>'* ]]
	as claude 'grep -q projbox "$CLAUDE_CONFIG_DIR"/rules/*'
	assert_equal "$(ls ~/.ssh) $(cat ~/.ssh/id)" "id key"
}

@test "arguments brief an agent that has no file, but not its subcommands, nor with brief = no" {
	mkdir -p ~/bin ~/.gemini
	printf '#!/bin/sh\necho "$@"\n[ "${1#--read=}" = "$1" ] || cat "${1#--read=}"\n' | tee ~/bin/aider >~/bin/gemini
	chmod +x ~/bin/*
	PATH=~/bin:$PATH
	run -0 box aider --read own.md
	assert_has "briefing.md --read own.md"
	assert_has "running in a projbox sandbox"
	user_policy '[agent]' 'state = host'
	run -0 box gemini mcp list
	assert_equal "$output" "mcp list"
	user_policy '[agent]' 'brief = no'
	run -0 box aider go
	assert_equal "$output" go
}

@test "for a resume the ten latest sessions carry in, grow with the user's, and never lose what was said inside" {
	local sessions=~/.claude/projects/${REPO//[^a-zA-Z0-9]/-} i
	mkdir -p "$sessions" "$sessions-other"
	echo other >"$sessions-other/other.jsonl"
	for i in {10..21}; do
		echo first >"$sessions/$i.jsonl"
		touch -t "202001${i}0000" "$sessions/$i.jsonl"
	done
	run -0 --separate-stderr as claude 'find "$CLAUDE_CONFIG_DIR" -name "*.jsonl"'
	assert_equal "$output" ""
	run -0 --separate-stderr as claude 'cd "$CLAUDE_CONFIG_DIR"/projects/*; echo *; echo inside >>21.jsonl; touch -t 202002010000 21.jsonl' --continue
	assert_equal "$output" "$(echo {12..21}.jsonl)"
	echo outside | tee -a "$sessions/20.jsonl" >>"$sessions/21.jsonl"
	run -0 as claude 'cd "$CLAUDE_CONFIG_DIR"/projects/*; echo $(cat 20.jsonl 21.jsonl)' --resume
	assert_has "first outside first inside"
	assert_has "21.jsonl was not copied into the sandbox: that session went on inside too"
	run -0 as claude true
	assert_lacks "not copied"
	refute grep -rqx other ~/.local/state/projbox
	user_policy '[files]' 'hide = ~/.claude/projects'
	run -0 --separate-stderr as claude 'find "$CLAUDE_CONFIG_DIR" -name 20.jsonl' -c
	assert_equal "$output" ""
}

@test "hiding the user's memory removes its copy, and spares what is written inside afterwards" {
	local memory="projects/${REPO//[^a-zA-Z0-9]/-}/memory"
	mkdir -p ~/.claude/"$memory"
	echo outside >~/.claude/"$memory"/MEMORY.md
	for _ in first again; do
		user_policy ''
		as claude 'grep outside "$CLAUDE_CONFIG_DIR/$1/MEMORY.md"' "$memory"
		user_policy '[files]' 'hide = ~/.claude/projects'
		as claude 'cd "$CLAUDE_CONFIG_DIR" && mkdir "$1" && echo inside >"$1/own.md"' "$memory"
		as claude 'grep inside "$CLAUDE_CONFIG_DIR/$1/own.md"' "$memory"
	done
}

@test "a hidden settings directory is not copied in through the links that it holds" {
	mkdir -p ~/.claude/rules ~/dotfiles
	echo private >~/dotfiles/rule.md
	ln -s ~/dotfiles/rule.md ~/.claude/rules/rule.md
	as claude 'grep private "$CLAUDE_CONFIG_DIR/rules/rule.md"'
	# shellcheck disable=SC2088 # projbox expands these
	for line in '~/.claude/rules/*.md' '~/.claude/rules' '~/dotfiles'; do
		user_policy '[files]' "hide = $line"
		as claude '[ ! -e "$CLAUDE_CONFIG_DIR/rules/rule.md" ]'
		user_policy ''
		as claude 'grep private "$CLAUDE_CONFIG_DIR/rules/rule.md"'
	done
}

SERVERS='{"mcpServers": {"web": {"url": "https://allowed.test/mcp"}, "off": {"url": "https://denied.test", "disabled": true},
	"bucket": {"url": "https://storage.googleapis.com/x"}, "tool": {"command": "/usr/bin/uvx", "args": ["tool"]},
	"bridge": {"command": "npx", "args": ["-y", "mcp-remote", "https://other.test/sse", "--proxy", "http://corporate.test"]}}}'

@test "the user's MCP servers seed their hosts and registries, for that agent alone" {
	echo "$SERVERS" >~/.claude.json
	echo 'registry=https://registry.test/' >~/.npmrc
	for host in other.test registry.test pypi.org allowed.test; do
		run -0 projbox --agent claude why "$host"
		run -1 projbox --agent codex why "$host"
	done
	run -0 projbox --agent claude why allowed.test
	assert_has "MCP server web"
	for host in denied.test corporate.test:80 storage.googleapis.com; do
		run -1 projbox --agent claude why "$host"
	done
	run -0 as claude true
	assert_equal "$(grep -c 'MCP server' <<<"$output")" 1
	assert_has "projbox allow storage.googleapis.com"
	user_policy '[network]' 'registries = none'
	run -1 projbox --agent claude why pypi.org
}

@test "MCP servers seed nothing from a file that an agent can write, or once could" {
	echo "$SERVERS" | tee .mcp.json >settings.json
	ln -s "$REPO/settings.json" ~/.claude.json
	run -1 projbox --agent claude why allowed.test
	rm ~/.claude.json
	as claude 'cp .mcp.json "$CLAUDE_CONFIG_DIR/.claude.json"'
	run -1 projbox --agent claude why allowed.test
	mkdir ~/.claude
	echo '{}' >~/.claude.json
	user_policy '[agent]' 'state = host'
	as claude 'cat .mcp.json >~/.claude.json'
	run -1 projbox --agent claude why allowed.test
	user_policy
	run -1 projbox --agent claude why allowed.test
	run -0 as claude true
	assert_has "'web', in a file that an agent could have written, needs allowed.test"
	assert_has "registries = auto uv"
}

@test "MCP servers seed nothing from a file that is reached through a hidden link" {
	mkdir ~/dotfiles
	echo "$SERVERS" >~/servers.json
	ln -s ~/servers.json ~/dotfiles/claude.json
	ln -s ~/dotfiles/claude.json ~/.claude.json
	run -0 projbox --agent claude why allowed.test
	user_policy '[files]' 'hide = ~/dotfiles'
	run -1 projbox --agent claude why allowed.test
}

PAGE=https://claude.com/cai/oauth/authorize

browser() {
	mkdir ~/bin
	printf '#!/bin/sh\necho "$@" >>%s\n' "$SCRATCH/opened" >~/bin/browser
	chmod +x ~/bin/browser
	export BROWSER=~/bin/browser
}

opened() { [ "$(wc -l <"$SCRATCH/opened")" -eq "$1" ]; } 2>/dev/null

@test "only the agent's login page is opened, and the log has each request without its query" {
	browser
	run -0 as claude 'for url; do "$BROWSER" "$url"; done' https://other.test/ "$PAGE/../x" "$PAGE.other.test" \
		"http://${PAGE#*//}" "$PAGE?redirect_uri=https://other.test" "$PAGE?redirect%5Furi=http://localhost.other.test" \
		"$PAGE?a=\$(id)" "$PAGE?prompt=none" file:///etc/passwd --help https://auth.openai.com/oauth/authorize \
		"$PAGE?state=private&redirect_uri=http%3A%2F%2Flocalhost%3A4000%2Fcallback"
	wait_for opened 1
	grep -q state=private "$SCRATCH/opened"
	assert_equal "$(grep -c 'the browser was not opened' <<<"$output")" 11
	assert_has "refused to open https://other.test/ in the browser"
	assert_equal "$(log_lines | jq -r 'select(.event == "browse" and .verdict == "allow").path')" "$PAGE"
	refute grep -q state=private <(log_lines)
}

@test "a login page needs the preset's client, a host that is not denied, and at most three tries" {
	browser
	local google=https://accounts.google.com/o/oauth2/v2/auth client
	client=$(grep -o 'client_id=.*' "$TOP/templates/presets/gemini.ini")
	run -0 as gemini 'for url; do "$BROWSER" "$url"; done; true' "$google" "$google?client_id=other" \
		"$google?$client&client_id=other" "$google?$client"{,,,}
	assert_equal "$(grep -c 'not opened, since it is not' <<<"$output")" 3
	assert_equal "$(grep -c 'not opened, since too many' <<<"$output")" 1
	wait_for opened 3
	run -1 projbox --agent claude --deny claude.com sh -c '"$BROWSER" "$0"' "$PAGE"
	assert_has "its host is denied"
	run -1 projbox projbox --browse "$PAGE"
	assert_has "it is not the agent's login page"
}

@test "a browser in the worktree is not run" {
	browser
	mv ~/bin/browser .
	BROWSER=$REPO/browser run as claude 'projbox --browse "$1"' https://other.test/
	assert_status 1
	command -v xdg-open open || assert_has "this run opens no browser"
	[ ! -e "$SCRATCH/opened" ]
}
