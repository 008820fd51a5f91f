#!/usr/bin/env bats
# [lend] signing, with the real ssh-keygen, ssh-agent and gpg.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load lend
load mac

setup() {
	common_setup
	mkdir -m 700 ~/.ssh
	git config --global commit.gpgSign true
	user_policy '[lend]' 'signing = yes'
}

teardown() {
	[ ! -d ~/.gnupg ] || gpgconf --kill all
	common_teardown
}

ssh_key() {
	ssh-keygen -qt ed25519 -N "${1-}" -f ~/.ssh/key
	echo "test@example.com $(cat ~/.ssh/key.pub)" >~/.ssh/signers
	git config --global gpg.format ssh
	git config --global user.signingKey ~/.ssh/key.pub
	git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers
}

openpgp_key() {
	needs gpg
	mkdir -m 700 ~/.gnupg
	echo 's2k-count 65536' >~/.gnupg/gpg-agent.conf
	gpg -q --batch --pinentry-mode loopback --passphrase "${1-}" \
		--quick-generate-key 'Test <test@example.com>' ed25519 sign never 3>&-
}

# check_signing LAUNCHER...
check_signing() {
	"$@" sh -ec 'git commit --allow-empty -m one; git commit --allow-empty -m two
		git rebase --force-rebase HEAD~2; git tag -s -m tag v1
		git verify-commit HEAD HEAD~1; git verify-tag v1; ! git verify-commit HEAD~2'
	git verify-commit HEAD HEAD~1
	git verify-tag v1
	assert_logged lend "the commit 'two'" '"verdict":"allow"'
	assert_logged lend "the tag 'v1'"
}

@test "an ssh key in a file signs commits, a rebase and a tag, and stays hidden" {
	ssh_key
	check_signing box
	refute box cat ~/.ssh/key
	run -0 projbox log --all
	assert_has "to sign the commit 'one'"
}

@test "so does one in the agent, named outright or by a command" {
	ssh_key
	start_agent
	ssh-add -q ~/.ssh/key
	rm ~/.ssh/key
	git config --global user.signingKey "key::$(cat ~/.ssh/key.pub)"
	check_signing box
	git config --global --unset user.signingKey
	run projbox why --lend signing
	assert_has "names no ssh key"
	git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'
	box git commit --allow-empty -m three
	git verify-commit HEAD
	refute box ssh-add -L
}

@test "so does an OpenPGP key" {
	openpgp_key
	check_signing box
	run box gpg --list-secret-keys
	assert_lacks test@example.com
}

@test "gpg outside does not read a GNUPGHOME in the checkout" {
	openpgp_key
	mkdir -m 700 gnupg
	echo "log-file $SCRATCH/obeyed" >gnupg/gpg.conf
	GNUPGHOME=$REPO/gnupg box git commit --allow-empty -m one
	[ ! -e "$SCRATCH/obeyed" ]
	git verify-commit HEAD
}

@test "the macOS back end signs too" {
	ssh_key
	check_signing mac --quiet
}

@test "a key that needs its passphrase gives the cure, which works" {
	ssh_key dummy-phrase
	run ! projbox git commit --allow-empty -m one
	assert_has "start an ssh-agent before projbox"
	start_agent
	run ! projbox git commit --allow-empty -m one
	assert_has "run outside the sandbox: ssh-add $HOME/.ssh/key"
	printf '#!/bin/sh\necho dummy-phrase\n' >"$SCRATCH/askpass"
	chmod +x "$SCRATCH/askpass"
	SSH_ASKPASS=$SCRATCH/askpass SSH_ASKPASS_REQUIRE=force ssh-add -q ~/.ssh/key
	box git commit --allow-empty -m one
	git verify-commit HEAD
}

@test "an OpenPGP key that needs its passphrase does as well" {
	openpgp_key dummy-phrase
	gpgconf --kill gpg-agent
	wait_for test ! -S "$(gpgconf --list-dirs agent-socket)"
	run ! projbox git commit --allow-empty -m one
	assert_has "run outside the sandbox: echo | gpg -su"
	echo | gpg --batch --pinentry-mode loopback --passphrase dummy-phrase -su test@example.com >/dev/null 3>&-
	box git commit --allow-empty -m one
}

@test "nothing else is signed: no other text, no other name, and with no other key or program" {
	ssh_key
	ssh-keygen -qt ed25519 -N '' -f ~/.ssh/other
	echo 'pay the bearer' >text
	run ! box sh -c '"$(git config gpg.ssh.program)" -Y sign -n file -f ~/.ssh/key text'
	assert_has "neither a git commit nor a tag"
	[ ! -e text.sig ]
	run ! projbox git -c user.email=boss@example.com commit --allow-empty -m one
	assert_has "it is in the name of Test <boss@example.com>"
	assert_logged lend '"verdict":"deny"'

	git config gpg.ssh.program "$REPO/own"
	printf '#!/bin/sh\ntouch %s/ran\n' "$SCRATCH" >own
	chmod +x own
	box git -c user.signingKey=~/.ssh/other commit --allow-empty --author 'Other <other@example.com>' -m one
	[ ! -e "$SCRATCH/ran" ]
	git -c gpg.ssh.program=ssh-keygen verify-commit HEAD
}

@test "it is off by default, the report offers it, and allow --lend turns it on and off" {
	ssh_key
	user_policy ''
	run -0 projbox git commit --allow-empty -m one
	assert_has "projbox allow --lend signing"
	refute git verify-commit HEAD
	run -1 projbox why --lend signing
	assert_has "projbox allow --lend signing"
	git cat-file commit HEAD >payload
	refute box projbox --sign ssh -Y sign payload
	# While it is off, the text is not even parsed.
	echo junk >payload
	run ! box projbox --sign ssh -Y sign payload
	assert_has "your login and keys stay outside the sandbox"

	run -0 projbox allow --lend signing
	assert_has "from the next launch"
	run -0 projbox git commit --allow-empty -m two
	assert_lacks unsigned
	git verify-commit HEAD
	box projbox why --lend signing
	run projbox doctor
	assert_has "[lend] signing = yes"

	projbox allow --remove --lend signing
	user_policy '[lend]' 'signing = no'
	run -0 projbox git commit --allow-empty -m three
	assert_has unsigned
	assert_lacks "allow --lend"
}

@test "the supervisor parses a payload only once signing is lent" {
	ssh_key
	git commit -q --no-gpg-sign --allow-empty -m "a telling subject"
	git cat-file commit HEAD >payload
	user_policy ''
	run -124 box projbox --sign ssh -Y sign payload
	assert_has "projbox allow --lend signing"
	assert_logged lend '"operation":"to sign a text"'
	run -0 log_lines
	assert_lacks "a telling subject"

	projbox allow --lend signing
	box projbox --sign ssh -Y sign payload
	assert_logged lend "a telling subject"
}

@test "a repository cannot lend, and a misspelt name gets the choices" {
	user_policy ''
	repo_policy '[lend]' 'signing = yes'
	run -125 box true
	assert_has ".agentbox.ini:2"
	rm .agentbox.ini
	run -125 projbox allow --lend everything
	assert_has "signing, pulls, registries"
}
