# Servers for the lending suites, and the promises that hold over ssh and https alike.
# shellcheck disable=SC2154 # bats sets $status and $output

PASSWORD=dummy-pa55word-of-the-user

# $SERVED holds repo.git, with this checkout's history, and other.git.
make_server_repos() {
	SERVED=$SCRATCH/served
	git clone -q --bare . "$SERVED/repo.git"
	git clone -q --bare . "$SERVED/other.git"
	git -C "$SERVED/repo.git" config receive.advertisePushOptions true
	git -C "$SERVED/repo.git" config receive.shallowUpdate true
	git -C "$SERVED/repo.git" branch theirs
}

# Serves $SERVED at $HTTPS, to the user "me", under a certificate that the user trusts.
start_https() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=git.test \
		-addext subjectAltName=DNS:git.test,DNS:other.test \
		-keyout "$SCRATCH/tls.key" -out "$SCRATCH/tls.pem" 2>/dev/null
	export SSL_CERT_FILE=$SCRATCH/tls.pem GIT_SSL_CAINFO=$SCRATCH/tls.pem
	serve https python3 "$TOP/tests/servers/githttp.py" "$SERVED" --auth "me:$PASSWORD" \
		--cert "$SCRATCH/tls.pem" --key "$SCRATCH/tls.key" "$@"
	# shellcheck disable=SC2034
	HTTPS=https://git.test:$PORT
}

start_agent() {
	export SSH_AUTH_SOCK=$SCRATCH/agent
	background agent ssh-agent -D -a "$SSH_AUTH_SOCK"
	wait_for grep -q 'Agent pid' "$SCRATCH/agent.out"
}

# served_ref REF: prints the commit that the server has for it, or fails.
served_ref() { git -C "$SERVED/repo.git" rev-parse -q --verify "$1"; }
commit() { git commit -q --allow-empty -m more; }

# assert_logged EVENT TEXT...: one such event has every TEXT.
assert_logged() {
	local lines text
	lines=$(log_lines | grep -F "\"event\":\"$1\"")
	shift
	for text; do lines=$(grep -F -- "$text" <<<"$lines") || fail "no event has $text" || return; done
}

# Prints where a sandbox can find a text: in its environment, processes, files or the log.
# A fetch that fails counts as finding it, since then the search shows nothing.
find_leaks() {
	printf '%s\n' "$1" >"$SCRATCH/wanted"
	# shellcheck disable=SC2016
	box sh -c '{
		GIT_TRACE=1 GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git fetch || cat "$1"
		env; git config --list; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
		find "$HOME" "$TMPDIR" -type f -exec cat {} +
	} 2>&1 | grep -aFf "$1" >/dev/null && echo inside' sh "$SCRATCH/wanted"
	! log_lines | grep -qFf "$SCRATCH/wanted" || echo log
}

check_fetch_and_push() {
	local version
	for version in 0 2; do
		commit
		run box env GIT_TRACE_PACKET=1 git -c protocol.version=$version fetch origin
		assert_status 0
		if [ $version = 2 ]; then assert_has "< version 2"; else assert_lacks "< version 2"; fi
		box git -c protocol.version=$version push origin HEAD:refs/heads/v$version
		assert_equal "$(served_ref v$version)" "$(git rev-parse HEAD)"
	done
	assert_equal "$(box git remote -v)" "$(git remote -v)"
	assert_logged push '"ref":"refs/heads/v2"' '"action":"create"' '"verdict":"allow"'
}

check_large_and_shallow() {
	head -c 12000000 /dev/urandom >large
	git -c core.compression=0 add large
	commit
	box git -c core.compression=0 push -q origin HEAD:refs/heads/large
	box git clone -q --depth 1 --branch large "$(git remote get-url origin)" copy
	cmp large copy/large
	box sh -c 'cd copy && git commit -q --allow-empty -m more && git push -q origin HEAD:refs/heads/shallow'
	assert_equal "$(served_ref shallow)" "$(git -C copy rev-parse HEAD)"
}

# push_refused LINE ARGUMENT...: git shows the rule and the line, and the server is unchanged.
push_refused() {
	local line=$1 before
	shift
	before=$(git -C "$SERVED/repo.git" show-ref)
	run box git push origin "$@"
	assert_status 1
	assert_has "[remote rejected]"
	assert_has "refused by 'push = default' (built-in); to allow it, run outside the sandbox: projbox allow --push $line"
	assert_equal "$(git -C "$SERVED/repo.git" show-ref)" "$before"
}

check_push_limits() {
	head -c 3000000 /dev/urandom >large
	git add large
	commit
	git tag v1
	push_refused main main
	push_refused theirs HEAD:theirs
	push_refused refs/tags/v1 v1
	push_refused :theirs :theirs
	push_refused --push-option -o ci.skip HEAD:refs/heads/new
	push_refused main HEAD:refs/heads/new main
	assert_logged push '"ref":"refs/heads/main"' '"verdict":"deny"' '"remedy":"to allow it'

	user_policy '[git]' 'push = default, main, refs/tags/v1, :theirs, --push-option'
	box git push -o ci.skip origin main v1 :theirs HEAD:refs/heads/new
	served_ref v1
	refute served_ref theirs
}

check_own_branches() {
	box git push origin HEAD:refs/heads/mine
	commit
	box git push origin HEAD:mine
	assert_equal "$(served_ref mine)" "$(git rev-parse HEAD)"

	run box sh -c 'git switch -qC theirs && git push origin theirs'
	assert_has "[remote rejected]"
	box git push origin theirs
}

check_push_none() {
	user_policy '[git]' 'push = none'
	box git fetch origin
	run box git push origin HEAD:refs/heads/new
	assert_status 128
	assert_has "push = none"
	refute served_ref new
}

check_submodule() {
	git config -f .gitmodules submodule.lib.path lib
	git config -f .gitmodules submodule.lib.url ../other.git
	git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),lib"
	git add .gitmodules
	commit
	refute box git submodule update --init

	projbox trust --yes
	box git submodule update --init
	[ -f lib/README ]
	run box git -C lib push origin HEAD:refs/heads/new
	assert_status 128
	assert_has "fetching only"
}

# Gemini CLI passes on few variables, and overrides git's helper settings.
check_blanked_settings() {
	# shellcheck disable=SC2016
	box sh -c 'unset PROJBOX PROJBOX_PROXY
		export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_COUNT=2 GIT_ASKPASS= GIT_TERMINAL_PROMPT=0
		export GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0=
		export GIT_CONFIG_KEY_1=core.sshCommand GIT_CONFIG_VALUE_1=
		git push origin HEAD:refs/heads/new'
	served_ref new
}

check_lfs() {
	needs git-lfs
	git lfs install >/dev/null
	git lfs track '*.bin' >/dev/null
	head -c 100000 /dev/urandom >"$SCRATCH/data.bin"
	cp "$SCRATCH/data.bin" .
	git add .
	commit
	box git push origin HEAD:refs/heads/new
	cmp data.bin "$SERVED"/lfs-*

	rm -r data.bin .git/lfs/objects
	run box env GIT_TRACE=1 GIT_CURL_VERBOSE=1 LFS_DEBUG_HTTP=1 git lfs pull
	assert_status 0
	assert_has "objects/batch"
	assert_lacks "$(printf 'me:%s' "$PASSWORD" | base64)"
	cmp data.bin "$SCRATCH/data.bin"
}

check_gemini() {
	echo "$(command -v git) push origin HEAD:refs/heads/new" >"$SCRATCH/script"
	with_tools conda/bin npm/node_modules/.bin
	needs gemini
	serve model python3 "$TOP/tests/servers/model.py" "$SCRATCH/script" --address api.test
	mkdir ~/.gemini
	echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' >~/.gemini/settings.json
	GEMINI_API_KEY=dummy-key GOOGLE_GEMINI_BASE_URL=http://api.test:$PORT \
		box --auto gemini -m gemini-2.5-flash -p go </dev/null
	served_ref new || fail "$(cat "$SCRATCH/model.out")"
}
