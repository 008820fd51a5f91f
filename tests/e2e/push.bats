#!/usr/bin/env bats
# What a push with the user's identity may drop and carry.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load lend
load push

SECRET=dummy-4f1b9e27c6a35d80aa

setup() {
	common_setup
	needs_test_network
	if [[ $BATS_TEST_DESCRIPTION == *reftable* ]]; then
		with_tools conda/bin
		needs "$DEPS/conda/bin/git"
		REPO=$HOME/wide
		GIT_DEFAULT_HASH=sha256 GIT_DEFAULT_REF_FORMAT=reftable new_repo "$REPO"
		cd "$REPO" || return
	fi
	make_server_repos
	serve http python3 "$TOP/tests/servers/githttp.py" "$SERVED"
	git remote add origin "http://git.test:$PORT/repo.git"
}

# The remote's `shared` has the user's commit, a colleague's, and the user's again.
share_branch() {
	git switch -qc shared
	change one
	git push -q origin shared
	colleague_pushes shared "$@"
	git pull -q origin shared
	change two
	git push -q origin shared
}

# leak_refused TEXT COMMAND: commits what the command leaves, pushes, and goes back.
leak_refused() {
	run ! box sh -c "$2 && git add -A && git commit -qm leak && git push origin HEAD:refs/heads/new"
	assert_has "refused by 'no secrets in a push' (built-in); $1; take it out"
	assert_lacks "$SECRET"
	refute served_ref new
	git reset -q --hard origin/main
}

ignore_env() {
	echo .env >.gitignore
	change README
	git add .gitignore
	git commit -qm ignore
	git push -q origin main
	echo "API_TOKEN=$SECRET" >.env
}

@test "with reftable and SHA-256, the agent amends its branch and rebases the user's" { check_own_rewrites; }
@test "with reftable and SHA-256, a colleague's commit stays" { check_others_commits; }

@test "a colleague's commit stays whatever the agent says of the history" {
	share_branch GIT_AUTHOR_EMAIL=test@example.com
	export THEIRS
	local push='git push origin +HEAD~2:shared'
	keeps_theirs shared "git config user.email colleague@example.com
		git update-ref -m 'commit: mine' HEAD \$THEIRS && git update-ref HEAD origin/shared && $push"
	# A copy on a branch of its own does not make it the agent's.
	keeps_theirs shared "git push origin \$THEIRS:refs/heads/copy && $push"

	export TIP BASE NEW
	TIP=$(git rev-parse HEAD) BASE=$(git rev-parse HEAD~2) NEW=$(git commit-tree -p HEAD~2 -m new 'HEAD^{tree}')
	push='git push origin +$NEW:refs/heads/shared'
	keeps_theirs shared 'git replace --graft $TIP $BASE && '"$push"
	git replace -d "$TIP"
	keeps_theirs shared 'echo $NEW $TIP >.git/info/grafts && '"$push"
	rm -f .git/info/grafts
	keeps_theirs shared 'echo $TIP >.git/shallow && '"$push"
	rm .git/shallow
	keeps_theirs shared 'git commit-graph write --reachable && python3 -c "
import os, struct
path = \".git/objects/info/commit-graph\"
graph = open(path, \"rb\").read()
tree = bytes.fromhex(os.popen(\"git rev-parse HEAD^{tree}\").read())
at = graph.index(tree) + 20
os.remove(path)
open(path, \"wb\").write(graph[:at] + struct.pack(\">I\", 0x70000000) + graph[at + 4:])" && '"$push"
	rm -f .git/objects/info/commit-graph

	# The tip's file now holds a commit whose parent is the base.
	THEIRS=$TIP
	keeps_theirs shared 'file() { echo .git/objects/$(echo $1 | sed "s,..,&/,"); }
		cp -f $(file $(git commit-tree -p $BASE -m forged HEAD^{tree})) $(file $TIP) && '"$push"
}

@test "a shallow line cannot cut a colleague's commit off, nor a wrong old id delete it" {
	share_branch
	keeps_theirs shared 'git commit -q --allow-empty -m cut && git rev-parse HEAD >.git/shallow && git push -f origin shared'
	rm .git/shallow
	projbox allow --push :shared
	local line
	line="$(git rev-parse HEAD) 0000000000000000000000000000000000000000 refs/heads/shared"
	printf '%04x%s\0report-status0000' $((${#line} + 18)) "$line" >request
	run box sh -c 'curl -s -x "$(git config http.proxy)" -H "Content-Type: application/x-git-receive-pack-request" \
		--data-binary @request "$(git remote get-url origin)/git-receive-pack"'
	assert_has "is not where the push expects it"
	served_ref shared
	projbox allow --push :gone
	run box git push origin :refs/heads/gone
	assert_has "the remote has no refs/heads/gone"
}

@test "in a fork, the advice after a refusal fetches from where the push went" {
	share_branch
	colleague_pushes shared
	local fork
	fork=$(git remote get-url origin)
	git remote add upstream "${fork%/*}/other.git"
	git fetch -q upstream && git branch -qu upstream/main
	keeps_theirs shared 'git commit -q --allow-empty -m mine && git push -f origin shared'
	builds_on_theirs

	colleague_pushes shared
	git remote set-url origin "${fork%/*}/other.git"
	git remote set-url --push origin "$fork"
	keeps_theirs shared 'git commit -q --allow-empty -m mine && git push -f origin shared'
	builds_on_theirs
}

@test "the user's commit from another clone stays, and so does a merged one whose branch is gone" {
	share_branch GIT_COMMITTER_EMAIL=test@example.com
	keeps_theirs shared 'git push origin +HEAD~2:shared'
	colleague_pushes theirs
	box sh -c 'git fetch -q && git push origin origin/theirs:refs/heads/mine'
	git push -q origin :theirs
	keeps_theirs mine 'git push origin +main:mine'
}

@test "stacked branches are rebased and deleted, from a linked worktree that borrows its objects" {
	colleague_pushes main
	git clone -q --reference "$SCRATCH/colleague" "$(git remote get-url origin)" ~/borrower
	git -C ~/borrower worktree add -q ~/linked -b lower
	cd ~/linked
	projbox allow --push :upper
	box sh -ec 'git commit -q --allow-empty -m lower && git push -q origin lower
		git switch -qc upper && git commit -q --allow-empty -m upper && git push -q origin upper
		git switch -q lower && git commit -q --allow-empty --amend -m again
		git push -qf origin lower lower:upper
		git push -q origin :upper'
	assert_equal "$(served_ref lower)" "$(git rev-parse HEAD)"
	refute served_ref upper
}

@test "the agent amends its branch in a checkout whose objects are linked to a shared store" {
	mv .git/objects ~/objects
	ln -s ~/objects .git/objects
	box --write ~/objects sh -ec 'git switch -qc topic && git commit -q --allow-empty -m one && git push -q origin topic
		git commit -q --allow-empty --amend -m two && git push -qf origin topic'
	assert_equal "$(served_ref topic)" "$(git rev-parse HEAD)"
}

@test "the agent amends its branch in a shallow clone, and an inspected host takes the push" {
	colleague_pushes main
	git clone -q --depth 1 "$(git remote get-url origin)" ~/shallow
	cd ~/shallow
	user_policy '[inspect]' 'hosts = git.test'
	head -c 2000000 /dev/urandom >large
	box sh -ec 'git switch -qc mine && git add large && git commit -qm first && git push -q origin mine
		git commit -q --amend -m second && git push -qf origin mine'
	assert_equal "$(served_ref mine)" "$(git rev-parse HEAD)"
}

@test "pushes at once, and pushes that are killed, leave nothing behind that stops the next" {
	box bash -c 'for i in $(seq 20); do timeout -s KILL 0.$((i % 4))5 git push -q origin HEAD:refs/heads/killed$i & done
		wait
		until git push -q origin HEAD:refs/heads/last; do ((++tries < 100)) || exit; sleep 0.1; done'
	served_ref last
	refute compgen -G "$HOME/.local/state/projbox/repos/*/pack.*"
}

@test "the listing of the remote's refs that a push needs is logged" {
	box git push -q origin HEAD:refs/heads/new
	assert_logged lend '"operation":"git ls-remote"' "\"repository\":\"http://git.test:$PORT/repo.git\"" '"verdict":"allow"'
}

@test "a push that cannot be checked is refused with its cure" {
	git config --global protocol.http.allow never
	run ! box git -c protocol.http.allow=always push origin HEAD:refs/heads/new
	assert_has "refused by 'a push must be checked'"
	assert_has "git -C / ls-remote http://git.test"
	git config --global --unset protocol.http.allow

	box sh -ec 'git clone -q "$(git remote get-url origin)" copy && cd copy
		seq 2000 >long && git add long && git commit -qm long && git push -q origin HEAD:refs/heads/new
		echo more >>long && git commit -qam more'
	run ! box git -C copy push origin HEAD:new
	assert_has "run git fetch --all in $REPO, and push again"
	box sh -c 'git fetch --all && git -C copy push origin HEAD:new'
}

@test "a secret of an ignored .env file or of the environment is not pushed" {
	ignore_env
	leak_refused "env.example has the value of API_TOKEN in .env" 'cp .env env.example'
	leak_refused ".env.example has the value of API_TOKEN in .env" 'cp .env .env.example'
	leak_refused "notes has the value of API_TOKEN in .env" 'cp .env notes && git add notes && git commit -qm notes && rm notes'
	leak_refused "moved has the value of API_TOKEN in .env" 'mv .env moved'
	leak_refused "api/.env has the value of API_TOKEN in api/.env" "mkdir api && echo API_TOKEN=$SECRET >api/.env && git add -f api"
	TEST_API_TOKEN=$SECRET leak_refused 'key has the value of $TEST_API_TOKEN' "echo $SECRET >key"
	refute grep -qF "$SECRET" <(log_lines | grep '"push"')
}

@test "a placeholder, a tracked .env file and a value that the remote has had are pushed" {
	ignore_env
	cp .env once
	git add once
	git commit -qm once
	git rm -q once
	git commit -qm gone
	git push -q origin main
	echo DB_PASSWORD=changeme-123 | tee .env.example >>.env
	echo TEST_TOKEN=dummy-77c1e0b95a2f4d36 >.env.test
	colleague_pushes main
	box sh -c 'cp .env again && git add -A && git commit -qm more && git push origin HEAD:refs/heads/new'
	served_ref new
}

@test "a password stays a secret once a template has it, and the refusal's command pushes it" {
	ignore_env
	echo 'SMTP_PASSWORD=Winter-2026!mail' | tee .env >.env.example
	git add .env.example
	git commit -qm example
	run ! box git push origin HEAD:refs/heads/new
	refute served_ref new
	eval "$(sed -n 's/.*remote rejected.*outside the sandbox: \(.*\))$/\1/p' <<<"$output")"
	served_ref new
}

@test "names, paths and stand-ins from a .env file are pushed" {
	ignore_env
	printf '%s\n' API_KEY_HEADER=X-API-Key PASSWORD_HASH_ALGO=argon2id PRIVATE_KEY_PATH=certs/dev.pem \
		JWT_SECRET_NAME=prod/app/jwt OPENAI_API_KEY=your-openai-api-key-here APP_SECRET=replaceWithYourOwnSecret >.env
	box sh -c 'cp .env env.example && git add -A && git commit -qm example && git push origin HEAD:refs/heads/new'
	served_ref new
}

@test "a URL that insteadOf would rewrite twice is pushed to" {
	git clone -q --bare . "$SERVED/git/deep.git"
	git config --global "url.http://git.test:$PORT/git/.insteadOf" "http://git.test:$PORT/"
	git remote set-url origin "http://git.test:$PORT/deep.git"
	box git push origin HEAD:refs/heads/new
	git -C "$SERVED/git/deep.git" rev-parse new
}
