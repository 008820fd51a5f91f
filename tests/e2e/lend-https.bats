#!/usr/bin/env bats
# git over https with the user's credential, against git's own http-backend.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load lend

store_password() { echo "${HTTPS/:\/\//://me:$1@}" >"$HOME/.git-credentials"; }

setup() {
	common_setup
	make_server_repos
	start_https
	git remote add origin "$HTTPS/repo.git"
	git config --global credential.helper store
	store_password "$PASSWORD"
}

@test "a private remote fetches and pushes, in protocols 0 and 2" { check_fetch_and_push; }
@test "a large push, a shallow clone and a push from it arrive whole" { check_large_and_shallow; }
@test "main, another's branch, a tag, a deletion and an option each need their line" { check_push_limits; }
@test "later runs may update a branch that a sandbox created, and the one checked out" { check_own_branches; }
@test "push = none leaves fetching" { check_push_none; }
@test "a submodule is lent once approved, and only for fetching" { check_submodule; }
@test "it works with git's helper settings blanked" { check_blanked_settings; }
@test "Gemini CLI pushes" { check_gemini; }
@test "LFS works, and the credential that its server repeats is masked" { check_lfs; }

@test "the credential is nowhere inside" {
	assert_equal "$(find_leaks "$PASSWORD")" ""
	assert_equal "$(find_leaks "$(printf 'me:%s' "$PASSWORD" | base64)")" ""
	assert_equal "$(find_leaks test@example.com)" inside
}

@test "another repository on the server gets no credential until a fetch line names it" {
	refute box git ls-remote "$HTTPS/other.git"
	refute box git ls-remote "$HTTPS/repo.git/../other.git"
	refute grep -q user=me "$SCRATCH/https.out"

	user_policy '[git]' "fetch = $HTTPS/other.git"
	box git ls-remote "$HTTPS/other.git"
}

@test "lend = no lends nothing" {
	user_policy '[git]' 'lend = no'
	refute box git fetch origin
	grep -q user=- "$SCRATCH/https.out"
	refute grep -q user=me "$SCRATCH/https.out"
}

@test "a missing or rejected credential says what to do, and the cure works in the same run" {
	rm "$HOME/.git-credentials"
	run box git fetch origin
	assert_status 128
	assert_has "no credential helper of yours has one without a prompt"
	assert_has "git ls-remote $HTTPS/repo.git"

	store_password wrong
	background run projbox --quiet sh -c 'until git fetch origin; do sleep 0.1; done'
	wait_for grep -q "did not accept your credential" "$SCRATCH/run.out"
	# The helper is told to erase the rejected one, and an old git erases whichever it finds.
	wait_for test ! -s ~/.git-credentials
	store_password "$PASSWORD"
	wait "$PID"
}

@test "the user's includeIf chooses the helper, and the repository's helper never runs outside" {
	rm "$HOME/.git-credentials"
	git config -f "$HOME/work.inc" credential.helper "!echo username=me; echo password=\$(cat $HOME/.secrets); :"
	echo "$PASSWORD" >"$HOME/.secrets"
	git config credential.helper "!touch $SCRATCH/ran; :"
	refute box git fetch origin
	[ ! -e "$SCRATCH/ran" ]

	git config --global "includeIf.gitdir:$REPO/.path" "$HOME/work.inc"
	box git fetch origin
}

@test "a helper that lies in the checkout is not run" {
	printf '#!/bin/sh\ntouch %s/ran\n' "$SCRATCH" >helper
	chmod +x helper
	git config --global credential.helper "$REPO/helper"
	run box git fetch origin
	assert_has "which the agent can write"
	[ ! -e "$SCRATCH/ran" ]
}

@test "a password in the remote's URL is used, and its pushes are limited too" {
	git remote set-url origin "$(cat "$HOME/.git-credentials")/repo.git"
	rm "$HOME/.git-credentials"
	commit
	box git push origin HEAD:refs/heads/new
	push_refused main main
	linux_only "macOS has no private copy of git's configuration"
	assert_equal "$(find_leaks "$PASSWORD")" ""
}

@test "a public remote over plain http needs no credential" {
	serve http python3 "$TOP/tests/servers/githttp.py" "$SERVED"
	git remote set-url origin "http://git.test:$PORT/repo.git"
	commit
	box git push origin HEAD:refs/heads/new
	push_refused main main
}

@test "a push of no refs may have nothing after it, where it would pass for the next request" {
	post='curl -s -o /dev/null -w %{http_code} -m 5 --cacert "$GIT_SSL_CAINFO" -x "$(git config http.proxy)" -H "Content-Type: application/x-git-receive-pack-request"'
	assert_equal "$(box sh -c "$post -d 0000 $HTTPS/repo.git/git-receive-pack")" 200
	assert_equal "$(box sh -c "$post -d 0000padding $HTTPS/repo.git/git-receive-pack")" 400
	assert_equal "$(grep -c git-receive-pack "$SCRATCH/https.out")" 1
}

@test "a remote whose push URL leads elsewhere is lent for fetching only, and quietly" {
	git remote set-url --push origin DISABLED
	run box git fetch -q origin
	assert_status 0
	assert_equal "$output" ""
	refute box git push "$HTTPS/repo.git" HEAD:refs/heads/new
	git config --unset remote.origin.pushurl
	box git push "$HTTPS/repo.git" HEAD:refs/heads/new
}

@test "a branch may not shadow another name, nor write its own line for the user to paste" {
	for name in tags/v1 origin/main; do refute box git push origin "HEAD:refs/heads/$name"; done
	box git push origin HEAD:refs/heads/tagsoup/v1
	user_policy '[git]' 'push = agent/*'
	run box git push origin HEAD:refs/heads/a,main
	assert_has "without commas"
	assert_lacks "--push a,main"
}

@test "a token that has been replaced is asked for again, and the request goes through" {
	echo "$PASSWORD" >"$SCRATCH/next"
	echo stale >"$SCRATCH/token"
	git config --global credential.helper \
		"!echo username=me; echo password=\$(cat $SCRATCH/token); cp $SCRATCH/next $SCRATCH/token; :"
	box git fetch origin
	assert_equal "$(grep -c user=- "$SCRATCH/https.out")" 1
}

@test "a token is kept for the run, unless it says that it expires" {
	# git passes the expiry on from version 2.40.
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
	git config --global credential.helper \
		"!f() { [ \$1 != get ] || echo >>$SCRATCH/asked; echo username=me; echo password=$PASSWORD; cat $SCRATCH/more; }; f"
	touch "$SCRATCH/more"
	box sh -c 'git fetch origin && git fetch origin'
	assert_equal "$(wc -l <"$SCRATCH/asked")" 1
	echo "password_expiry_utc=$(($(date +%s) + 20))" >"$SCRATCH/more"
	box sh -c 'git fetch origin && git fetch origin'
	[ "$(wc -l <"$SCRATCH/asked")" -gt 2 ]
}

@test "a push for review suggests every such ref" {
	commit
	push_refused "'refs/for/*'" HEAD:refs/for/main%topic=x
	projbox allow --push 'refs/for/*'
	box git push origin HEAD:refs/for/main
}

@test "the token in an LFS batch answer stays outside, and opens only its transfer" {
	start_https --lfs-token dummy-token-for-one-transfer
	git remote set-url origin "$HTTPS/repo.git"
	store_password "$PASSWORD"
	check_lfs
	assert_lacks dummy-token-for-one-transfer
	grep -q 'GET /store/.* user=token' "$SCRATCH/https.out"
}

@test "helpers are told what the server made of a token, so a cache drops a stale one" {
	printf '#!/bin/sh\n[ "$1" != get ] || printf "username=me\\npassword=%s\\n"\n' "$PASSWORD" >~/oauth
	chmod +x ~/oauth
	git config --global --add credential.helper ~/oauth
	store_password stale
	box git -c http.extraHeader='X-Other: 1' fetch origin || true
	grep -q stale ~/.git-credentials
	box git fetch origin
	refute grep -q stale ~/.git-credentials
	grep -q "$PASSWORD" ~/.git-credentials
}
