#!/usr/bin/env bats
# [lend] pulls: the real gh and glab, against a stand-in API.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load lend
load gitea
load mac

TOKEN=dummy-token-of-the-forge

# The API has to be on port 443.
setup_file() { export BATS_NO_PARALLELIZE_WITHIN_FILE=true; }

setup() {
	common_setup
	linux_only "forge.test exists only in the test network"
	needs "$DEPS/forge/bin/gh" "$DEPS/forge/bin/glab"
	mkdir -p ~/bin && ln -s "$DEPS/forge/bin/gh" "$DEPS/forge/bin/glab" ~/bin
	PATH=$HOME/bin:$PATH
	OPENSSL_CONF=/dev/null openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
		-subj /CN=forge.test -addext subjectAltName=DNS:forge.test,DNS:registry.test \
		-keyout "$SCRATCH/tls.key" -out "$SCRATCH/tls.pem" 2>/dev/null
	export SSL_CERT_FILE=$SCRATCH/tls.pem
	serve api python3 "$TOP/tests/servers/forge_api.py" "$SCRATCH/tls.pem" "$SCRATCH/tls.key" "$TOKEN"
	git remote add origin git@forge.test:team/app.git
	git update-ref refs/remotes/origin/main HEAD
	git switch -qc work
	git commit -q --allow-empty -m "The subject" -m "The details"
	user_policy '[lend]' 'pulls = yes'
}

log_in_gh() {
	mkdir -p ~/.config/gh
	printf '%s\n' 'forge.test:' "    oauth_token: $TOKEN" '    user: me' '    users:' '        me:' \
		"            oauth_token: $TOKEN" >~/.config/gh/hosts.yml
	echo 'version: "1"' >~/.config/gh/config.yml
}

log_in_glab() {
	mkdir -p ~/.config/glab-cli
	printf '%s\n' 'telemetry: false' 'hosts:' '    forge.test:' "        token: $TOKEN" \
		'        api_protocol: https' >~/.config/glab-cli/config.yml
	chmod 600 ~/.config/glab-cli/config.yml
}

assert_sent() { grep -qF -- "$1" "$SCRATCH/api.out" || fail "not sent: $1; but: $(cat "$SCRATCH/api.out")"; }

# sends_nothing TEXT COMMAND...
sends_nothing() {
	local before
	before=$(cat "$SCRATCH/api.out")
	run ! box "${@:2}"
	assert_has "$1"
	assert_lacks "$TOKEN"
	assert_equal "$(cat "$SCRATCH/api.out")" "$before"
}

@test "gh creates, views, edits and comments on a pull request, and reads its checks" {
	log_in_gh
	echo 'From a file' >body.md
	run -0 box gh pr create --title 'A title' --body-file body.md
	assert_has https://forge.test/team/app/pull/2
	assert_sent '"body": "From a file\n"'
	assert_sent '"headRefName": "work"'
	run -0 box gh pr view
	assert_has 'A title'
	box gh pr edit --title 'Another title'
	assert_equal "$(box gh pr view 2 --json title --jq .title)" 'Another title'
	echo 'From a pipe' | box gh pr comment https://forge.test/team/app/pull/1 -F -
	assert_sent 'From a pipe'
	run -0 box gh pr checks --watch --interval 1
	assert_has unit-tests
	run -0 box gh pr list
	assert_has 'Their work'
	box gh pr status
	run box gh run list --workflow 'CI (linux)'
	assert_sent /repos/team/app/actions/workflows
	box gh run watch 7 --exit-status
	assert_sent /repos/team/app/actions/runs/7
	assert_logged lend '"operation":"gh pr create"' '"verdict":"allow"'
	assert_equal "$(find_leaks_in_files)" ""
}

find_leaks_in_files() {
	box sh -c 'env; cat /proc/[0-9]*/environ; grep -rsah "" ~/.config "$TMPDIR"' | grep -a "$TOKEN"
	log_lines | grep "$TOKEN"
}

@test "--fill takes the title and the body from the commits" {
	log_in_gh
	box gh pr create --fill
	assert_sent '"title": "The subject"'
	assert_sent '"body": "The details"'

	git switch -qc other main
	git commit -q --allow-empty -m '--force is gone'
	git switch -q --detach main
	box gh pr create --fill --head other
	assert_sent '"title": "--force is gone"'

	git switch -q work
	git update-ref refs/remotes/origin/renamed work
	box gh pr create --fill --head renamed
	sends_nothing "give --title and --body" gh pr create --fill
}

@test "the shim reads a command as gh does" {
	log_in_gh
	box gh pr create -t title -b body
	git tag work
	assert_equal "$(box gh pr view --json number --jq .number)" 2
	assert_equal "$(box gh pr list --json number --jq '.[5].number # none')" ""
	assert_equal "$(CLICOLOR_FORCE=1 box gh -R team/app pr view 1 --json number --jq .number)" 1
	box gh pr --repo=team/app list
	sends_nothing "only these are lent" gh -R team/other pr list
	git switch -qc 1
	sends_nothing "would be read as a pull request's number" gh pr comment -b text
}

@test "a fork's pull request goes upstream, or where the user has set gh's default" {
	log_in_gh
	git remote set-url origin git@forge.test:me/app.git
	git remote add upstream git@forge.test:team/app.git
	box gh pr create -t title -b body
	assert_sent '"headRefName": "me:work"'
	box gh pr view team:theirs --repo git@forge.test:team/app.git
	sends_nothing "no branch of this repository's remotes" gh pr create -t title -b body -H other:work
	refute grep -q '"owner": "me"' "$SCRATCH/api.out"
	git config remote.origin.gh-resolved base
	box gh pr list
	assert_sent '"owner": "me"'
}

@test "the fork may be any remote, named by its owner" {
	log_in_gh
	git remote add mine git@forge.test:me/app.git
	box gh pr create -t title -b body --head me:work
	assert_sent '"headRefName": "me:work"'
}

@test "gh sends nothing for what is not listed" {
	log_in_gh
	printf '%s\n' 'aliases:' '    land: pr merge' >>~/.config/gh/config.yml
	mkdir -p ~/.local/share/gh/extensions/gh-mine ~/.ssh
	printf '#!/bin/sh\ntouch %s/ran\n' "$SCRATCH" >~/.local/share/gh/extensions/gh-mine/gh-mine
	chmod +x ~/.local/share/gh/extensions/gh-mine/gh-mine
	echo dummy-private-key >~/.ssh/key
	sends_nothing "login: pr create, pr edit" gh pr merge 1
	for words in 'auth token' 'land 1' mine 'secret list' 'release create v1' 'repo delete'; do
		# shellcheck disable=SC2086
		sends_nothing "not lent" gh $words
	done
	[ ! -e "$SCRATCH/ran" ]
	sends_nothing "this subcommand takes: one argument, --comments" gh pr view 1 --web
	sends_nothing "only these are lent: https://forge.test/team/app" gh pr view 1 -R team/other
	sends_nothing "only these are lent" gh pr view https://forge.test/team/other/pull/1
	sends_nothing "only these are lent" gh pr view https://other.test/team/app/pull/1
	sends_nothing "other repositories" gh pr list --search 'repo:team/other'
	sends_nothing "cannot read" gh pr comment 1 --body-file ~/.ssh/key
	sends_nothing "reads as a command" gh pr comment 1 --body $'fine\n/merge'
	sends_nothing "can be read and commented on" gh pr edit 1 --title mine
	box gh pr view 1 -R team/app
	assert_logged lend '"operation":"gh pr merge"' '"verdict":"deny"'
}

@test "the tool outside takes nothing from the checkout or from the agent's environment" {
	log_in_gh
	printf '#!/bin/sh\ntouch %s/ran\n' "$SCRATCH" >gh
	chmod +x gh
	cp gh git
	git config core.fsmonitor "$REPO/git"
	mkdir .github && echo 'The template' >.github/pull_request_template.md
	PATH=$REPO:$PATH box env GH_REPO=team/other GH_PAGER="$REPO/gh" gh pr create -t title -b body -H work
	[ ! -e "$SCRATCH/ran" ]
	refute grep -q 'other\|The template' "$SCRATCH/api.out"
	mkdir config && echo 'http_unix_socket: /nonexistent' >config/config.yml
	GH_HOST=forge.test GH_ENTERPRISE_TOKEN=$TOKEN GH_CONFIG_DIR=$REPO/config box gh pr view 1
	run -0 box gh pr view 1 --json title --jq env
	assert_lacks "$TOKEN"
}

@test "a deny of the forge's host stops the tool" {
	log_in_gh
	projbox deny forge.test
	sends_nothing "deny" gh pr view 1
}

@test "it is off by default, the report offers it, and it starts within the run" {
	log_in_gh
	user_policy ''
	run ! projbox gh pr view 1
	assert_has "projbox allow --lend pulls"
	run ! projbox gh repo delete
	assert_lacks "allow --lend pulls"
	run -0 box gh --version
	background run projbox --quiet sh -c 'until gh pr view 1; do sleep 0.1; done'
	wait_for grep -q "allow --lend pulls" "$SCRATCH/run.out"
	projbox allow --lend pulls
	wait "$PID"
	grep -q 'Their work' "$SCRATCH/run.out"
}

@test "glab creates, views, updates and comments on a merge request, and reads its pipeline" {
	log_in_glab
	sends_nothing "name the branch to merge into with --target-branch" glab mr create -t title -d text
	git remote set-head origin main
	run -0 box glab mr create --title 'A title' --description 'The text'
	assert_lacks WARNING
	assert_sent '"target_branch": "main"'
	assert_has https://forge.test/team/app/-/merge_requests/2
	assert_sent '"source_branch": "work"'
	box glab mr update --title 'Another title'
	run -0 box glab mr view
	assert_has 'Another title'
	box glab mr note 1 -m 'A remark'
	assert_sent 'A remark'
	run -0 box glab ci status
	assert_has unit-tests
	assert_equal "$(find_leaks_in_files)" ""
}

@test "glab opens a merge request from a fork" {
	log_in_glab
	git remote set-url origin git@forge.test:me/app.git
	git remote add upstream https://forge.test/team/app
	box glab mr create -t title -d text -b main
	assert_sent 'POST /api/v4/projects/me%2Fapp/merge_requests'
	box glab mr update -t 'Another title'
}

@test "glab sends nothing for what is not listed" {
	log_in_glab
	for words in 'mr merge 1' 'auth status --show-token' 'config get token' 'variable list'; do
		# shellcheck disable=SC2086
		sends_nothing "not lent" glab $words
	done
	sends_nothing "only these are lent" glab mr view 1 --repo team/other
	sends_nothing "reads as a command" glab mr note 1 -m /approve
	sends_nothing "can be read and commented on" glab mr update 1 --title mine
	box glab mr view 1
}

@test "the tools have every option that the presets list, in each spelling" {
	local preset tool group verb rest word help
	for preset in github gitlab; do
		tool=$(sed -n 's/^tool = //p' "$TOP/templates/presets/$preset.ini")
		while read -r group verb rest; do
			[ "$group" != api ] || verb=
			help=$(GLAB_CHECK_UPDATE=false "$tool" "$group" ${verb:+"${verb%|*}"} --help | tr -s ', ' ' ')
			for word in $rest; do
				word=${word#+} word=${word%%[=$]*}
				[[ $help == *" ${word/|/ } "* || -z $word ]] || fail "$tool $group $verb has no $word"
			done
		done < <(sed -n 's/^call = //p' "$TOP/templates/presets/$preset.ini")
	done
}

@test "the tool outside ends with the shim, and leaves nothing behind" {
	log_in_gh
	rm ~/bin/gh
	printf '#!/bin/sh\necho $$ "$GIT_DIR" >%s/started\nexec sleep 600\n' "$SCRATCH" >~/bin/gh
	chmod +x ~/bin/gh
	background run projbox sh -c 'gh pr checks 1 --watch & until [ -e stop ]; do sleep 0.05; done; kill $!; sleep 600'
	wait_for test -s "$SCRATCH/started"
	local pid dir
	read -r pid dir <"$SCRATCH/started"
	touch stop
	wait_for test ! -e "/proc/$pid" -a ! -e "$dir"
}

@test "the macOS back end lends them too" {
	log_in_gh
	run -0 mac --quiet gh pr view 1
	assert_has 'Their work'
	refute mac --quiet gh pr merge 1
}

@test "Claude Code installs a private package, signs, pushes and opens a pull request, with no credential" {
	with_tools conda/bin npm/node_modules/.bin
	needs claude npm
	log_in_gh
	start_gitea
	git remote set-url origin "$GITEA_SSH/team/app.git"
	git reset -q --hard main
	git push -q origin main
	sign_with_ssh_key
	demand_signatures
	serve registry python3 "$TOP/tests/servers/registry.py" registry.test --token "$TOKEN-npm" \
		--tls "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	printf '%s\n' "registry=https://registry.test:$PORT/npm/" update-notifier=false \
		"//registry.test:$PORT/npm/:_authToken=$TOKEN-npm" >~/.npmrc
	echo '{"name": "app"}' >package.json
	printf '%s\n' 'npm install greet' 'node -p "require(\"greet\")" >>README' \
		'git commit -qam "Greet the reader"' 'git push -u origin work' 'gh pr create --fill' \
		'(env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find ~ "$TMPDIR" -type f ! -name seen -exec cat {} +) >seen 2>&1; true' \
		>"$SCRATCH/script"
	serve model python3 "$TOP/tests/servers/model.py" "$SCRATCH/script" --address api.test
	projbox allow --lend signing pulls registries
	ANTHROPIC_BASE_URL=http://api.test:$PORT ANTHROPIC_API_KEY=dummy-key \
		CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 run -0 projbox --auto claude -p go </dev/null

	git show HEAD:README | grep -q 'hello from the registry' || fail "$(cat "$SCRATCH/model.out")"
	gitea_has_branch work
	assert_sent '"title": "Greet the reader"'
	grep -aq test@example.com seen
	log_lines >>seen
	refute grep -aq -e "$TOKEN" -e "$(sed -n 4p ~/.ssh/key)" seen "$SCRATCH/script.requests"
}

@test "gh api and glab api read this repository, and nothing else" {
	log_in_gh
	box gh api 'repos/{owner}/{repo}/pulls/1/comments?per_page=100' --paginate -H 'Accept: application/json'
	assert_sent 'GET /api/v3/repos/team/app/pulls/1/comments?per_page=100'
	assert_equal "$(box gh api /repos/Team/App/actions/runs/7 --jq .conclusion)" success
	sends_nothing "not of this repository" gh api repos/team/app2/pulls
	sends_nothing "not of this repository" gh api https://other.test/repos/team/app/pulls
	sends_nothing "not among the paths" gh api repos/team/app/pulls/../../other/pulls
	sends_nothing "not among the paths" gh api repos/team/app/hooks
	sends_nothing "only reading is lent" gh api -X PUT repos/team/app/pulls/1
	sends_nothing "is not lent" gh api repos/team/app/issues -f title=x
	sends_nothing "may only be Accept" gh api repos/team/app/issues -H 'X-HTTP-Method-Override: POST'
	sends_nothing "use a path below" gh api graphql -f query=x
	log_in_glab
	box glab api projects/:id/merge_requests/1/discussions
	assert_sent 'GET /api/v4/projects/team%2Fapp/merge_requests/1/discussions'
	sends_nothing "not among the paths" glab api projects/:id/pipelines/5/variables
	sends_nothing "'sudo' is not lent" glab api 'projects/:id/issues?sudo=root'
}

@test "the repository, its labels and the login's status can be read, and pr checkout names the way" {
	log_in_gh
	assert_equal "$(box gh repo view --json name --jq .name)" app
	box gh label list
	run box gh auth status
	assert_has forge.test
	assert_lacks "$TOKEN"
	sends_nothing "is not lent" gh auth status --show-token
	sends_nothing "not of this repository" gh repo view team/other
	sends_nothing "git fetch origin pull/NUMBER/head" gh pr checkout 1
}

@test "the repository, the base and the head are those that the tool would choose outside" {
	log_in_gh
	git remote add fork git@forge.test:me/app.git
	git config branch.work.remote fork && git config branch.work.merge refs/heads/work
	git config branch.work.gh-merge-base develop
	box gh pr create --fill
	assert_sent '"baseRefName": "develop"'
	assert_sent '"headRefName": "me:work"'
	git config remote.origin.gh-resolved parent/app
	sends_nothing "'parent/app' is not of this repository" gh pr list
	git config --unset remote.origin.gh-resolved
	new_repo inner && git -C inner remote add origin git@forge.test:team/inner.git
	sends_nothing "not of this repository" sh -c 'cd inner && gh pr list'
}

@test "on a forge that the tool is not logged in to, it gives the cure" {
	sends_nothing "log the tool in" gh pr list
	user_policy ''
	run ! box gh pr list
	assert_has "projbox allow --lend pulls"
}
