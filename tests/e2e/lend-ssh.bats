#!/usr/bin/env bats
# git over ssh with the user's identity, against a real OpenSSH server.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load lend

# The server notes each command, and plays the parts of LFS that a forge would.
write_server_shell() {
	cat >"$SCRATCH/shell" <<-EOF
		echo "\$SSH_ORIGINAL_COMMAND agent=\${SSH_AUTH_SOCK-none}" >>"$SCRATCH/commands"
		case \$SSH_ORIGINAL_COMMAND in
		git-lfs-authenticate*) exec cat "$SCRATCH/grant" ;;
		git-lfs-transfer*) exec sh "$SCRATCH/transfer" ;;
		esac
		exec sh -c "\$SSH_ORIGINAL_COMMAND"
	EOF
	touch "$SCRATCH/commands"
}

# As root sshd wants a system directory and account of its own, so there it runs as another user.
start_sshd() {
	local as=()
	SSH_USER=$(id -un) SSH_PORT=$((22000 + BATS_SUITE_TEST_NUMBER))
	if [ "$(id -u)" = 0 ]; then
		linux_only "sshd is run as root"
		SSH_USER=forge as=(unshare --map-user=4343 --map-group=4343)
		grep -q '^forge:' /etc/passwd || echo 'forge:*:4343:4343::/:/bin/sh' >>/etc/passwd
	fi
	printf '%s\n' "ListenAddress git.test:$SSH_PORT" "HostKey $SCRATCH/host" "PidFile none" \
		"AuthorizedKeysFile $HOME/.ssh/key.pub" "StrictModes no" "AcceptEnv GIT_PROTOCOL" \
		"ForceCommand sh $SCRATCH/shell" "LogLevel VERBOSE" >"$SCRATCH/sshd_config"
	background sshd ${as[@]+"${as[@]}"} "$(command -v sshd)" -De -f "$SCRATCH/sshd_config"
	wait_for grep -qs listening "$SCRATCH/sshd.out"
}

ssh_config() {
	printf '%s\n' "$@" "Host forge" "HostName git.test" "Port $SSH_PORT" "Host *" "User $SSH_USER" \
		"IdentityFile $HOME/.ssh/key" "UserKnownHostsFile $HOME/.ssh/known_hosts" \
		"KexAlgorithms curve25519-sha256" >"$HOME/.ssh/config"
}

setup() {
	common_setup
	needs_test_network
	needs sshd ssh
	mkdir -m 700 "$HOME/.ssh"
	ssh-keygen -qt ed25519 -N '' -f "$HOME/.ssh/key"
	ssh-keygen -qt ed25519 -N '' -f "$SCRATCH/host"
	echo "* $(cat "$SCRATCH/host.pub")" >"$HOME/.ssh/known_hosts"
	make_server_repos
	write_server_shell
	start_sshd
	ssh_config
	git remote add origin "forge:$SERVED/repo.git"
}

# What git would run in place of ssh.
box_ssh() { box sh -c "\$GIT_SSH_COMMAND \"\$@\"" sh "$@"; }

@test "an alias on an odd port fetches and pushes, in protocols 0 and 2" {
	check_fetch_and_push
	assert_logged connect '"host":"git.test"' "\"port\":$SSH_PORT" '"verdict":"allow"' '"source":"remote origin"'
}

@test "a large push, a shallow clone and a push from it arrive whole" { check_large_and_shallow; }
@test "main, another's branch, a tag, a deletion and an option each need their line" { check_push_limits; }
@test "later runs may update a branch that a sandbox created, and the one checked out" { check_own_branches; }
@test "push = none leaves fetching" { check_push_none; }
@test "a submodule is lent once approved, and only for fetching" { check_submodule; }
@test "it works with git's helper settings blanked" { check_blanked_settings; }
@test "Gemini CLI pushes" { check_gemini; }

@test "a URL with a user and a port works, with SHA-256 objects too" {
	git init -q --bare --object-format=sha256 "$SERVED/wide.git"
	git init -q --object-format=sha256 "$HOME/wide"
	cd "$HOME/wide"
	commit
	git remote add origin "ssh://$SSH_USER@git.test:$SSH_PORT$SERVED/wide.git"
	box git push origin HEAD:refs/heads/new
	git -C "$SERVED/wide.git" rev-parse --verify new
}

@test "a jump host works" {
	ssh_config "Host forge" "ProxyJump other.test:$SSH_PORT"
	box git fetch origin
	assert_equal "$(grep -c '^Accepted publickey' "$SCRATCH/sshd.out")" 2
}

@test "a key with a passphrase says what to do, and works from the ssh agent, which is not forwarded" {
	cp "$HOME/.ssh/key" "$SCRATCH/key"
	ssh-keygen -qp -a 1 -N passphrase -f "$HOME/.ssh/key"
	ssh_config "ForwardAgent yes" "PermitLocalCommand yes" "LocalCommand touch $SCRATCH/ran" "RequestTTY force"
	run box git fetch origin
	assert_status 128
	assert_has "Permission denied"
	assert_has "load the key with ssh-add"

	start_agent
	ssh-add -q "$SCRATCH/key"
	box git fetch origin
	assert_equal "$(cat "$SCRATCH/commands")" "git-upload-pack '$SERVED/repo.git' agent=none"
	[ ! -e "$SCRATCH/ran" ]
	refute box env SSH_AUTH_SOCK="$SSH_AUTH_SOCK" ssh-add -l
}

@test "the key is not handed to an agent, though the user's settings ask for it" {
	ssh_config "AddKeysToAgent yes"
	start_agent
	box git fetch origin
	run -1 ssh-add -l
	ssh -F "$HOME/.ssh/config" forge true
	ssh-add -l
}

@test "the key is nowhere inside" {
	assert_equal "$(find_leaks "$(sed -n 4p "$HOME/.ssh/key")")" ""
	assert_equal "$(find_leaks test@example.com)" inside
}

@test "another repository on the server is refused until a fetch line names it" {
	run box git ls-remote "forge:$SERVED/other.git"
	assert_status 128
	assert_has "projbox allow --fetch forge:$SERVED/other.git"
	[ ! -s "$SCRATCH/commands" ]
	assert_logged connect '"verdict":"deny"' '"rule":"remotes only"'

	sh -c "$(grep -o 'projbox allow .*' <<<"$output")"
	box git ls-remote "forge:$SERVED/other.git"
}

@test "no other remote command runs, and ssh options from inside are dropped" {
	run box_ssh forge id
	assert_status 255
	assert_has "only for git's fetch, push and LFS"
	refute box_ssh forge
	refute box git archive --remote=origin HEAD
	refute box git fetch --upload-pack='id; git-upload-pack' origin
	[ ! -s "$SCRATCH/commands" ]

	box_ssh -o "ProxyCommand=touch $SCRATCH/ran" forge "git-upload-pack '$SERVED/repo.git'" <<<0000
	[ -s "$SCRATCH/commands" ]
	[ ! -e "$SCRATCH/ran" ]
}

@test "a malformed push is refused with nothing forwarded" {
	run box_ssh forge "git-receive-pack '$SERVED/repo.git'" <<<"no packet"
	assert_status 255
	assert_has "not made of git's packets"
	assert_logged connect '"sent":0'
	box_ssh forge "git-receive-pack '$SERVED/repo.git'" <<<0000
}

@test "a wrong token, and lend = no, borrow nothing" {
	run box sh -c 'GIT_SSH_COMMAND="${GIT_SSH_COMMAND}0" git fetch origin'
	assert_status 128
	assert_has "did not accept this run's token"
	user_policy '[git]' 'lend = no'
	assert_equal "$(box sh -c 'echo "${GIT_SSH_COMMAND-unset}"')" unset
	[ ! -s "$SCRATCH/commands" ]
}

@test "git-lfs-transfer is relayed with its standard error and exit status" {
	echo 'cat; echo aside >&2; exit 7' >"$SCRATCH/transfer"
	run --separate-stderr box_ssh forge "git-lfs-transfer $SERVED/repo.git download" <<<hello
	assert_status 7
	assert_equal "$output" hello
	# shellcheck disable=SC2154
	assert_equal "$stderr" aside
}

@test "LFS by git-lfs-authenticate reaches the server that it names, and the header stays outside" {
	start_https
	printf '{"href":"https://other.test:%s/repo.git/info/lfs","header":{"Authorization":"Basic %s"}}' \
		"$PORT" "$(printf 'me:%s' "$PASSWORD" | base64)" >"$SCRATCH/grant"
	check_lfs
	run box sh -c "git lfs fetch && git ls-remote https://other.test:$PORT/repo.git"
	assert_status 128
	refute grep -q info/refs "$SCRATCH/https.out"
}

# Starts a transfer that never ends by itself.
start_endless() {
	echo "trap '' PIPE; while echo started; do sleep 0.05; done; touch $SCRATCH/cut" >"$SCRATCH/transfer"
	background run projbox --quiet sh -c "sleep 600 | {
		\$GIT_SSH_COMMAND forge 'git-lfs-transfer $SERVED/repo.git download'; echo status \$?; }"
	wait_for grep -qs started "$SCRATCH/run.out"
}

@test "denying the host ends a running ssh, and refuses the next" {
	start_endless
	projbox deny git.test
	wait_for grep -q "status 255" "$SCRATCH/run.out"
	wait_for test -e "$SCRATCH/cut"
	run box git fetch origin
	assert_has "refused by 'deny = git.test'"
}

@test "a remote that resolves into a denied range is refused, and one outside it is not" {
	user_policy '[network]' 'deny = 192.0.2.128/25, 192.0.2.0/24:443'
	box git fetch origin
	: >"$SCRATCH/commands"
	projbox deny 192.0.2.0/28
	run -128 box git fetch origin
	assert_has "refused by 'deny = 192.0.2.0/28'"
	assert_has 'projbox deny --remove 192.0.2.0/28'
	assert_logged connect '"verdict":"deny"' '"host":"git.test"' '"remedy":"to lift it'
	[ ! -s "$SCRATCH/commands" ]
}

@test "any one denied address of a remote refuses it, since ssh could pick that" {
	ssh_config "Host forge" "HostName twice.test"
	box git fetch origin
	projbox deny 192.0.2.11
	run -128 box git fetch origin
	assert_has "refused by 'deny = 192.0.2.11'"
}

@test "denying its address range ends a running ssh, and denying another does not" {
	start_endless
	projbox deny 198.51.100.0/24
	seen=$(wc -l <"$SCRATCH/run.out")
	wait_for awk -v seen="$seen" '/started/ { n++ } END { exit n < seen + 3 }' "$SCRATCH/run.out"
	projbox deny 192.0.2.0/24
	wait_for grep -q "status 255" "$SCRATCH/run.out"
	wait_for test -e "$SCRATCH/cut"
}

@test "beside a denied range, a name that only the proxy command knows works, as does one on loopback" {
	user_policy '[network]' 'deny = 198.51.100.0/24'
	for name in behind.invalid loopback.test; do
		ssh_config "Host forge" "HostName $name" "ProxyCommand ssh -F $HOME/.ssh/config -p %p -W git.test:%p other.test"
		box git fetch origin
	done
	projbox deny localhost
	run -128 box git fetch origin
	assert_has "refused by 'deny = localhost'"
}

@test "ssh ends with the run" {
	start_endless
	kill "$PID"
	wait_for test -e "$SCRATCH/cut"
	wait "$PID" || true
	assert_logged connect '"verdict":"allow"'
}

@test "the repository's own ssh command is named, and used once it is approved" {
	mv ~/.ssh/key ~/.ssh/second
	cp ~/.ssh/key.pub ~/.ssh/second.pub
	git config core.sshCommand "ssh -F $HOME/.ssh/config -i $HOME/.ssh/second"
	run ! box git fetch origin
	assert_has "core.sshCommand is not used"
	run -0 projbox trust --yes
	assert_has ".ssh/second"
	box git fetch origin

	printf '#!/bin/sh\ntouch %s/ran\n' "$SCRATCH" >own-ssh
	chmod +x own-ssh
	git config core.sshCommand "$REPO/own-ssh"
	projbox trust --yes
	refute box git fetch origin
	[ ! -e "$SCRATCH/ran" ]
}
