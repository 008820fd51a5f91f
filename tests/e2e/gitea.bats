#!/usr/bin/env bats
# git, LFS and signatures against a real Gitea.

load helpers
load gitea
load push

setup() {
	common_setup
	start_gitea
	git config --global credential.helper store
	echo "${GITEA_HTTPS/:\/\//://me:$GITEA_PASSWORD@}" >~/.git-credentials
}

use_remote() {
	git remote add origin "$1/team/app.git"
	git push -q origin main
}

check_signed_branch_with_lfs() {
	sign_with_ssh_key
	demand_signatures
	git lfs install >/dev/null
	git switch -qc work
	run ! projbox sh -c 'git commit --allow-empty -m unsigned && git push origin work'
	assert_has "protected from unverified commit"
	assert_has "projbox allow --lend signing"
	git reset -q --hard main

	projbox allow --lend signing
	head -c 100000 /dev/urandom >"$SCRATCH/data.bin"
	cp "$SCRATCH/data.bin" .
	box sh -c 'git lfs track "*.bin" && git add . && git commit -m signed && git push origin work'
	gitea_has_branch work
	rm -r data.bin .git/lfs/objects
	run -0 box env GIT_TRACE=1 GIT_CURL_VERBOSE=1 LFS_DEBUG_HTTP=1 git lfs pull
	assert_lacks "$(printf 'me:%s' "$GITEA_PASSWORD" | base64)"
	cmp data.bin "$SCRATCH/data.bin"
}

@test "over https, a branch that demands signatures takes a lent one, with its LFS files" {
	use_remote "$GITEA_HTTPS"
	git config "lfs.$GITEA_HTTPS/team/app.git/info/lfs.access" basic
	check_signed_branch_with_lfs
}

@test "and over ssh" {
	use_remote "$GITEA_SSH"
	check_signed_branch_with_lfs
}

@test "LFS that is first used inside stops the push, until its hook is installed" {
	use_remote "$GITEA_HTTPS"
	git lfs install --skip-repo >/dev/null
	echo content >data.bin
	run ! box sh -c 'git lfs track "*.bin" && git add . && git commit -m large && git push origin HEAD:work'
	assert_has "run outside the sandbox: git lfs update"
	refute gitea_has_branch work

	projbox hook install
	run ! box git push origin HEAD:work
	assert_has "run outside the sandbox: projbox hook uninstall && git lfs update; projbox hook install"
	projbox hook uninstall && git lfs update
	projbox hook install
	box git push origin HEAD:work
	git clone -q --branch work "$GITEA_HTTPS/team/app.git" "$SCRATCH/copy"
	cmp data.bin "$SCRATCH/copy/data.bin"
}

@test "a repository that was renamed names the command that follows it" {
	use_remote "$GITEA_HTTPS"
	gitea_api PATCH /repos/team/app '{"name": "renamed"}' >/dev/null
	run ! box git fetch origin
	assert_has "git remote set-url origin $GITEA_HTTPS/team/renamed"
	git remote set-url origin "$GITEA_HTTPS/team/renamed"
	box git fetch origin
}

@test "with https rewritten to ssh, a public repository is cloned without the identity" {
	git config --global "url.$GITEA_SSH/.insteadOf" "$GITEA_HTTPS/"
	use_remote "$GITEA_HTTPS"
	gitea_api POST /orgs/team/repos '{"name": "public", "auto_init": true, "readme": "Default"}' >/dev/null
	gitea_api POST /orgs/team/repos '{"name": "private", "auto_init": true, "private": true}' >/dev/null
	run -0 projbox git clone "$GITEA_HTTPS/team/public.git"
	assert_lacks refused
	[ -f public/README.md ]
	run ! box git clone "$GITEA_HTTPS/team/private.git"
	assert_has "projbox allow --fetch"
	box git fetch origin
}

check_pushes() {
	check_own_rewrites
	check_others_commits
	git push -q origin HEAD:refs/heads/develop
	wait_for gitea_api PATCH /repos/team/app '{"default_branch": "develop"}' >/dev/null
	check_default_branch
}

@test "over https, own commits are rewritten, and others' and the default branch need a grant" {
	use_remote "$GITEA_HTTPS"
	check_pushes
}

@test "over ssh, likewise" {
	use_remote "$GITEA_SSH"
	check_pushes
}
