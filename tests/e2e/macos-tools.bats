#!/usr/bin/env bats
# What tools meet under the macOS back end: variables, cloned caches, ps, and the loopback.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load mac

put() { mkdir -p "$(dirname "$1")" && printf '%s\n' "${@:2}" >"$1"; }

@test "programs are told of root certificates, unless the user has done so or opened the keychain" {
	mac --quiet sh -c 'grep -q "BEGIN CERTIFICATE" "$SSL_CERT_FILE"'
	SSL_CERT_FILE=/etc/mine.pem run -0 mac --quiet printenv SSL_CERT_FILE
	assert_equal "$output" /etc/mine.pem
	user_policy '[macos]' 'keychain = yes'
	run -1 mac --quiet printenv SSL_CERT_FILE
}

@test "caches that ignore XDG_CACHE_HOME, xcrun's and Claude's scratch files become private" {
	run -0 mac --quiet --agent claude sh -ec 'test "$CLAUDE_CODE_TMPDIR" = "$TMPDIR"
		for dir in "$npm_config_devdir" "$DENO_DIR" "$GOLANGCI_LINT_CACHE" "$xcrun_db" "$CLANG_MODULE_CACHE_PATH"; do
			test "${dir%/*}" = "$XDG_CACHE_HOME"
		done; echo "$CARGO_NET_GIT_FETCH_WITH_CLI"'
	assert_equal "$output" true
	run -0 mac --quiet --agent cursor-agent printenv AGENT_CLI_CREDENTIAL_STORE
	[ "$(uname)" = Darwin ] || run -1 box --agent claude printenv CLAUDE_CODE_TMPDIR xcrun_db
}

@test "registries that are set below Application Support are allowed, and carried without passwords" {
	local support=~/Library/Application\ Support
	touch go.mod requirements.txt poetry.lock
	put "$support/go/env" GOPROXY=https://me:dummy-secret@api.test GOPRIVATE=corp.test
	put "$support/pip/pip.conf" '[global]' 'index-url = https://me:dummy-secret@git.test/simple'
	put "$support/pypoetry/config.toml" '[virtualenvs]' 'in-project = true'
	mac why api.test
	mac why git.test
	run -0 mac --quiet sh -c 'cat "$GOENV" "$PIP_CONFIG_FILE" "$POETRY_CONFIG_DIR/config.toml"'
	assert_has GOPRIVATE=corp.test
	assert_has https://git.test/simple
	assert_has 'in-project = true'
	assert_lacks dummy-secret
}

@test "a private cache starts as a clone of the user's, once, and less what the user hides" {
	touch package.json pom.xml Cargo.toml
	put ~/.npm/_cacache/index/entry real
	ln -s index/entry ~/.npm/_cacache/link
	put ~/.m2/repository/lib.jar real
	put ~/.m2/settings.xml '<password>dummy-secret</password>'
	put ~/.cargo/registry/private/crate real
	put ~/.cache/uv/unused real
	user_policy '[files]' 'hide = ~/.cargo/registry/private'
	run -0 mac --quiet sh -ec 'cat "$npm_config_cache/_cacache/link" "$MAVEN_USER_HOME/repository/lib.jar"
		test ! -e "$CARGO_HOME/registry"; test ! -e "$UV_CACHE_DIR"; ! grep -r dummy-secret "$XDG_CACHE_HOME"
		echo mine >"$npm_config_cache/_cacache/index/entry"'
	assert_equal "${lines[*]}" "real real"
	run -0 mac --quiet sh -c 'cat "$npm_config_cache/_cacache/link" ~/.npm/_cacache/link'
	assert_equal "${lines[*]}" "mine real"
}

@test "where the disk has no clones, the cache starts empty and nothing is left half made" {
	linux_only "APFS has clones"
	touch package.json
	put ~/.npm/_cacache/index/entry real
	! cp --reflink=always README "$SCRATCH/clone" 2>/dev/null || skip "this file system has clones"
	use_standin
	run -0 "${MAC[@]}" --quiet sh -c 'find "$XDG_CACHE_HOME" -name "_cacache*"'
	assert_equal "$output" ""
}

@test "ps, pgrep and pkill see the run's own processes, and no other" {
	if [ "$(uname)" != Darwin ]; then
		# This is the awk that macOS has.
		needs original-awk
		mkdir "$SCRATCH/bin"
		ln -s "$(command -v original-awk)" "$SCRATCH/bin/awk"
		PATH=$SCRATCH/bin:$PATH
	fi
	background outside sleep 4321
	run -0 mac --quiet sh -ec 'sleep 1234 & child=$!; sleep 1235 &
		for try in $(seq 50); do pgrep -qxf "sleep 1235" && pgrep -qxf "sleep 1234" && break; sleep 0.1; done
		test "$(ps -o ppid= -p $child)" -eq $$
		test "$(ps -p $child -o command=)" = "sleep 1234"
		test "$(pgrep -P $$ -x sleep | wc -l)" -eq 2
		test "$(pgrep -o -x sleep) $(pgrep -n -x sleep)" = "$child $!"
		ps aux | grep -q "^$(id -un) *$child .* sleep 1234$"
		ps -ef | head -1 | xargs; ps -axo pid,stat,comm | head -1 | xargs
		ps -A -o args= | grep -x "sleep 432[1]" || pgrep -f "sleep 432[1]" || ps -o pid= -p 1 || echo unseen
		if pkill -f "" 2>/dev/null; then exit 1; fi
		# bash 3.2 reports a killed job after whichever command it happens to be running.
		{ pkill -KILL -f "sleep 1234"; wait $child || echo $?; } 2>/dev/null
		pgrep -lf "^sleep" | cut -d " " -f 2-
		ps -E || echo $?'
	assert_equal "${lines[*]:0:5}" "UID PID PPID C STIME TTY TIME CMD PID STAT COMM unseen 137 sleep 1235"
	assert_has "ps: the option -E is not supported inside projbox"
	assert_equal "${lines[${#lines[@]} - 1]}" 2
}

@test "the report names a server that could not be reached, until its command or the dev ports open it" {
	local server=(python3 "$TOP/tests/servers/brief.py")
	# A port that changes, as for a login, comes first.
	run -0 mac sh -c '"$@" 55173; exec "$@" 5173' sh "${server[@]}"
	assert_has "listened on port 5173"
	assert_has "'loopback = dev' below [macos]"
	assert_has "projbox allow localhost:5173"
	run -1 mac why localhost:5173
	assert_has "'loopback = dev'"
	user_policy '[macos]' 'loopback = dev'
	run -0 mac "${server[@]}" 5173
	assert_lacks "listened on"
	run -0 mac why http://localhost:5173/
	assert_has "loopback = dev"
	run -1 mac why localhost:5432
}

@test "the briefing names the loopback's setting" {
	local read=(--quiet --agent codex sh -c 'cat "$CODEX_HOME/AGENTS.md"')
	run -0 mac "${read[@]}"
	assert_has 'or sets `loopback = dev`'
	user_policy '[macos]' 'loopback = dev'
	run -0 mac "${read[@]}"
	assert_has "usual development ports"
}

@test "init offers the dev ports where there is a dev server, and they need approval" {
	run -0 mac init
	refute grep -q loopback .agentbox.ini
	rm .agentbox.ini
	mkdir web
	touch web/vite.config.ts
	run -0 mac init
	assert_has "remove the # from 'loopback = dev'"
	sed 's/^# loopback/loopback/' .agentbox.ini >edited
	mv edited .agentbox.ini
	run -1 mac why localhost:5173
	mac trust --yes
	mac why localhost:5173
}

@test "a locked name that appears after all is reported" {
	linux_only "Seatbelt would refuse it"
	run -0 mac --quiet true
	assert_equal "$output" ""
	run -0 mac --quiet touch .git/config.worktree
	assert_has ".git/config.worktree was created during the run"
}
