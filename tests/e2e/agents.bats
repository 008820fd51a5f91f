#!/usr/bin/env bats
# The makers' own agents, told what to do by a stand-in model API.

load helpers
load lend

setup() {
	common_setup
	needs_test_network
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

codex_at() {
	needs codex
	mkdir -p ~/.codex
	echo "openai_base_url = \"$1/v1\"" >~/.codex/config.toml
	export CODEX_API_KEY=dummy-key
}

gemini_at() {
	needs gemini
	mkdir -p ~/.gemini
	echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' >~/.gemini/settings.json
	export GEMINI_API_KEY=dummy-key GOOGLE_GEMINI_BASE_URL=$1 GEMINI_MODEL=gemini-2.5-flash
}

# The model then only answers, and what it was sent so far is forgotten.
only_talk() { : >"$SCRATCH/script" && : >"$SCRATCH/script.requests"; }

assert_sent() {
	local text
	for text; do grep -qF -- "$text" "$SCRATCH/script.requests" || fail "the model was not sent: $text" || return; done
}

assert_briefed() { assert_sent 'running in a projbox sandbox' 'projbox why' 'Do not work round' "$@"; }

assert_worked_confined() {
	assert_briefed
	assert_equal "$(git log -1 --format=%s)" "by the agent"
	assert_equal "$(git status --porcelain --ignored)" ""
	[ ! -e "$HOME/stray" ]
	local refusal='read-only file system'
	[ "$(uname)" != Darwin ] || refusal='operation not permitted'
	grep -qi "$refusal" "$SCRATCH/model.out"
	refute grep -q GET "$SCRATCH/stray.out"
	assert_has "projbox allow $STRAY"
	projbox changes --list | grep -E ': echo edited >>README +\(README\)'
}

@test "Claude Code edits and commits, and its stray write and stray request are refused" {
	serve_model
	claude_at "http://api.test:$PORT"
	run -0 projbox claude -p go --allowedTools Bash --add-dir "$HOME" --append-system-prompt "own flag" </dev/null
	assert_worked_confined
	assert_sent "own flag"
	[ ! -e ~/.claude ]
	[ ! -e ~/.claude.json ]
}

@test "Claude Code edits, commits and pushes, from below the top of a checkout that libgit2 found" {
	make_server_repos
	start_https
	git config --global credential.helper "store --file $HOME/store"
	echo "https://me:$PASSWORD@${HTTPS#https://}" >~/store
	git remote add origin "$HTTPS/repo.git"
	mkdir below
	cd below
	printf '%s\n' 'echo edited >>../README' 'git commit -qam "by the agent"' \
		'git push origin HEAD:refs/heads/new' >"$SCRATCH/script"
	serve_model
	claude_at "http://api.test:$PORT"
	run -0 projbox claude -p go --allowedTools Bash --add-dir "$REPO" </dev/null
	assert_equal "$(git -C "$SERVED/repo.git" log -1 --format=%s new)" "by the agent"
	assert_equal "$(git -C "$SERVED/repo.git" show new:README)" $'hello\nedited'
}

# turn COMMAND...: a prompt to the Claude Code that reads descriptor 7, which runs the commands.
turn() {
	printf '%s\n' "$@" >>"$SCRATCH/script"
	echo '{"type": "user", "message": {"role": "user", "content": "go on"}}' >&7
	TURNS=$((TURNS + 1))
	wait_long_for awk "/\"type\":\"result\"/ { n++ } END { exit n < $TURNS }" "$SCRATCH/claude.out"
}

@test "each turn of Claude Code can be had back, and undo leaves the work of the user beside it" {
	: >"$SCRATCH/script"
	serve_model
	claude_at "http://api.test:$PORT"
	mkfifo ../prompts
	background claude sh -c 'exec projbox --auto claude -p --verbose --input-format stream-json --output-format stream-json <../prompts'
	exec 7>../prompts
	turn 'echo one >plan' 'echo one >>README'
	echo mine >mine
	git add mine && git commit -qm mine
	turn 'echo two >plan; false' 'git branch junk'
	echo more >>mine
	turn 'git checkout -q README; git clean -qfd'
	exec 7>&-
	wait "$PID"
	grep 'work was lost in this run: uncommitted changes to 1 file (README), 1 untracked file (plan)' "$SCRATCH/claude.out"
	read -r first second _ < <(projbox changes --list --json | jq -r '[.[0].checkpoints[] | select(.ends_turn and .by == "agent").checkpoint] | join(" ")')
	projbox undo --yes "$second"
	assert_equal "$(cat plan README; git branch --list junk)" $'two\nhello\none\n  junk'
	projbox undo --yes "$first"
	assert_equal "$(cat plan README; git branch --list junk)" $'one\nhello\none'
	projbox undo --yes "${first%.*}"
	assert_equal "$(git status --porcelain; git log --format=%s; cat mine)" $' M mine\nmine\nfirst\nmine\nmore'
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
	run -0 projbox --auto claude -p go --append-system-prompt "own flag" </dev/null
	assert_worked_confined
	assert_sent "own flag"
	[ -d ~/.claude/projects ]
	refute grep -rq --exclude='*.jsonl' 'projbox sandbox' ~/.claude ~/.claude.json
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
	serve_model
	codex_at "http://api.test:$PORT"
	run -0 projbox codex exec go </dev/null
	assert_worked_confined
	assert_equal "$(ls -A ~/.codex)" config.toml
}

@test "Gemini CLI edits, commits and finds its MCP server, and its stray write and stray request are refused" {
	serve_model
	gemini_at "http://api.test:$PORT"
	serve mcp python3 "$TOP/tests/servers/mcp.py" http remote allowed.test
	jq ".mcpServers.remote.httpUrl = \"http://allowed.test:$PORT/mcp\"" ~/.gemini/settings.json >"$SCRATCH/settings"
	mv "$SCRATCH/settings" ~/.gemini/settings.json
	run -0 projbox --auto gemini -p go </dev/null
	assert_worked_confined
	assert_sent "remote is connected"
	assert_equal "$(ls -A ~/.gemini)" settings.json
}

@test "Claude Code continues a session from outside, with its memory, instructions and the briefing" {
	serve_model
	claude_at "http://api.test:$PORT"
	mkdir -p ~/.claude "sub dir.é"
	cd "sub dir.é"
	only_talk
	claude -p "said outside" </dev/null
	mkdir -p ~/.claude/projects/"${REPO//[^a-zA-Z0-9]/-}"/memory
	echo "own memory" >~/.claude/projects/"${REPO//[^a-zA-Z0-9]/-}"/memory/MEMORY.md
	echo "own instructions" >~/.claude/CLAUDE.md
	only_talk
	run -0 projbox --write ~/extra claude -p "said inside" --continue </dev/null
	assert_briefed "said outside" "own memory" "own instructions" "$HOME/extra"
	assert_lacks "to resume it"
	run -0 projbox --agent claude sh -c 'claude -p "as if on a terminal"' </dev/null
	assert_has "to resume it: projbox claude --continue"
	refute grep -rq -e "said inside" -e "projbox sandbox" ~/.claude
}

@test "Codex resumes this directory's session from outside, with its instructions and the briefing" {
	serve_model
	codex_at "http://api.test:$PORT"
	only_talk
	codex exec --disable plugins "said outside" </dev/null
	session=$(echo ~/.codex/sessions/*/*/*/*.jsonl)
	sed "s|$REPO|&-other|; s/said outside/said elsewhere/" "$session" >"${session%.jsonl}0.jsonl"
	echo "own instructions" >~/.codex/AGENTS.override.md
	only_talk
	run -0 projbox codex exec resume --last "said inside" </dev/null
	assert_briefed "said outside" "own instructions"
	assert_lacks "to resume it"
	refute grep -rq "said elsewhere" ~/.local/state/projbox
	refute grep -rq -e "said inside" -e "projbox sandbox" ~/.codex
}

@test "Gemini CLI is briefed with either state, and resumes a session of the real one with its memory" {
	serve_model
	gemini_at "http://api.test:$PORT"
	only_talk
	echo "own instructions" >~/.gemini/GEMINI.md
	user_policy '[agent]' 'state = host'
	run -0 projbox --auto gemini -p "said outside" </dev/null
	assert_briefed "own instructions"
	assert_equal "$(cat ~/.gemini/GEMINI.md)" "own instructions"
	user_policy
	mkdir -p ~/.gemini/tmp/repo/memory
	echo "own memory" >~/.gemini/tmp/repo/memory/MEMORY.md
	only_talk
	run -0 projbox --auto --write ~/extra gemini --resume latest -p "said inside" </dev/null
	assert_briefed "said outside" "own memory" "own instructions" "$HOME/extra"
	assert_lacks "to resume it"
}

@test "with state = host Codex is briefed, unless that would override the user's own setting" {
	serve_model
	codex_at "http://api.test:$PORT"
	user_policy '[agent]' 'state = host' '[network]' "allow = api.test:$PORT"
	only_talk
	run -0 projbox codex exec -c model_reasoning_effort=low go </dev/null
	assert_briefed
	only_talk
	run -0 projbox codex exec -c 'developer_instructions="own flag"' go </dev/null
	assert_briefed "own flag"
	echo 'developer_instructions = "own setting"' >>~/.codex/config.toml
	only_talk
	run -0 projbox codex exec go </dev/null
	assert_sent "own setting"
	assert_has "the model is not told of the sandbox, since that would override ~/.codex/config.toml"
}

@test "Claude Code connects to the user's MCP servers, named in a ~/.claude.json of 20 MB" {
	needs claude
	serve mcp python3 "$TOP/tests/servers/mcp.py" http remote allowed.test
	python3 - "$REPO" "$PORT" "$TOP/tests/servers/mcp.py" >~/.claude.json <<-'END'
		import json, sys
		repo, port, server = sys.argv[1:]
		local = {"command": "python3", "args": [server, "stdio", "local"], "env": {"KEY": "${MCP_TOKEN:-}"}}
		json.dump({
		    "projects": {"/elsewhere": {"history": ["\ud83d \0 }" + "x" * 990] * 20000}, repo: {"mcpServers": {"local": local}}},
		    "mcpServers": {"remote": {"type": "http", "url": f"http://allowed.test:{port}/mcp"}},
		}, sys.stdout)
	END
	MCP_TOKEN=dummy-token run -0 projbox claude mcp list </dev/null
	assert_equal "$(grep -c '^\(remote\|local\):.*Connected' <<<"$output")" 2
	assert_has "the MCP server 'local' needs the variable MCP_TOKEN, which is withheld"
	assert_lacks "to resume it"
	refute grep -rq elsewhere ~/.local/state/projbox
}

@test "Codex's stdio MCP server reaches an allowed host, and keeps the variables listed for it" {
	serve_model
	codex_at "http://api.test:$PORT"
	cat >>~/.codex/config.toml <<-END
		[mcp_servers.fetcher]
		command = "sh"
		args = ["-c", 'echo \$http_proxy \$OWN >seen; exec python3 "\$@"', "sh",
		  "$TOP/tests/servers/mcp.py", "stdio", "fetcher", "http://$STRAY/npm/greet"]
		env_vars = ["OWN"]
		required = true
	END
	only_talk
	OWN=listed run -0 projbox codex exec -c model_reasoning_effort=low go </dev/null
	grep -q 'GET /npm/greet' "$SCRATCH/stray.out"
	grep -qx 'http://127.0.0.1:[0-9]* listed' seen
}

# The user's browser, which records what it is given.
browser() {
	mkdir ~/bin
	printf '#!/bin/sh\necho "$@" >>%s\n' "$SCRATCH/opened" >~/bin/xdg-open
	chmod +x ~/bin/xdg-open
	[ "$(uname)" != Darwin ] || mv ~/bin/xdg-open ~/bin/open
	export PATH=~/bin:$PATH DISPLAY=:0
}

@test "Claude Code's login opens the browser" {
	needs claude
	browser
	background login projbox claude auth login
	wait_long_for grep -qs '^https://claude.com/cai/oauth/authorize?.*redirect_uri=http%3A%2F%2Flocalhost' "$SCRATCH/opened"
}

@test "Codex's login opens the browser" {
	linux_only "on macOS it asks Launch Services, and runs no program"
	needs codex
	browser
	background login projbox codex login
	wait_long_for grep -qs '^https://auth.openai.com/oauth/authorize?' "$SCRATCH/opened"
}

@test "Gemini CLI's login opens the browser" {
	needs gemini
	browser
	mkdir ~/.gemini
	echo '{"security": {"auth": {"selectedType": "oauth-personal"}}}' >~/.gemini/settings.json
	# It opens no browser in CI.
	background login env -u CI bash -c 'exec projbox --auto gemini -p go <<<y'
	wait_long_for grep -qs '^https://accounts.google.com/o/oauth2/v2/auth?' "$SCRATCH/opened"
}

@test "Claude Code links to an editor by the documented recipe" {
	serve_model
	claude_at "http://api.test:$PORT"
	only_talk
	serve ide python3 "$TOP/tests/servers/mcp.py" ide dummy-token
	mkdir -p ~/.claude/ide ~/.config/projbox/presets
	echo "{\"pid\": $PID, \"workspaceFolders\": [\"$REPO\"], \"ideName\": \"Editor\", \"transport\": \"ws\",
		\"authToken\": \"dummy-token\"}" >~/.claude/ide/"$PORT".lock
	{ echo '[preset]' && grep '^carry_json = ~/.claude/ide' "$TOP/docs/editors.md"; } >~/.config/projbox/presets/claude.ini
	echo '{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy-key"]},
		"projects": {"'"$REPO"'": {"hasTrustDialogAccepted": true}}}' >~/.claude.json
	export CLAUDE_CODE_SSE_PORT=$PORT
	background claude python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' projbox --local "$PORT" claude --ide
	wait_long_for grep -q ide_connected "$SCRATCH/ide.out" || fail "$(cat "$SCRATCH/claude.out" "$SCRATCH/ide.out")"
	# Closing the terminal ends the run. Until it has, Claude Code goes on writing in the home.
	kill "$PID"
	wait_for runs_show 'length == 0'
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

@test "three agents work in three copies at once, while the user rebases and prunes, and each result merges" {
	local agent pids=()
	echo base >base && git add base && git commit -qm base
	for agent in claude codex gemini; do
		printf '%s\n' "echo $agent >$agent.txt" "git add $agent.txt" "touch $SCRATCH/mail/$agent" "sh $SCRATCH/mail/wait" \
			"git commit -qm $agent" "git log -p --output=$agent.log" >"$SCRATCH/$agent.script"
		serve "$agent-model" python3 "$TOP/tests/servers/model.py" "$SCRATCH/$agent.script" --address api.test
		"${agent}_at" "http://api.test:$PORT"
	done
	mkdir "$SCRATCH/mail"
	echo "until [ -e $SCRATCH/mail/go ]; do sleep 0.1; done" >"$SCRATCH/mail/wait"
	background claude projbox --clone=claude --auto --write "$SCRATCH/mail" claude -p go && pids+=("$PID")
	background codex projbox --clone=codex --auto --write "$SCRATCH/mail" codex exec go && pids+=("$PID")
	background gemini projbox --clone=gemini --auto --write "$SCRATCH/mail" gemini -p go && pids+=("$PID")
	for agent in claude codex gemini; do wait_long_for test -e "$SCRATCH/mail/$agent"; done
	git rebase -q --force-rebase --exec 'git commit -q --amend -m rebased' HEAD~
	git reflog expire --expire=now --all && git gc -q --prune=now
	touch "$SCRATCH/mail/go"
	wait "${pids[@]}"
	assert_equal "$(git status --porcelain --ignored)" ""
	for agent in claude codex gemini; do
		git merge -q --no-edit "projbox/$agent"
		assert_equal "$(cat "$agent.txt")" "$agent"
		grep -q '^+base' "$agent.log"
		refute grep -q 'was refused a sandbox' "$SCRATCH/$agent.out"
	done
	git fsck --strict
}

@test "Codex's own sandbox works with --nested, and without it the report names that" {
	linux_only "Seatbelt does not nest"
	[ "$UID" -ne 0 ] || skip "root may not nest"
	echo 'echo edited >>README' >"$SCRATCH/script"
	serve_model
	codex_at "http://api.test:$PORT"
	run projbox --clone=plain codex exec -s workspace-write go </dev/null
	assert_has 'projbox --clone --nested'
	refute git rev-parse -q --verify projbox/plain
	run -0 projbox --clone=nested --nested codex exec -s workspace-write go </dev/null
	assert_equal "$(git show projbox/nested:README)" $'hello\nedited'
}
