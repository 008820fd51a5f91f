#!/usr/bin/env bats
# The programs that the supervisor runs outside the sandbox are never the agent's.
# shellcheck disable=SC2016,SC2030,SC2031 # other shells expand these; each test has its own PATH

load helpers
load session

setup() {
	common_setup
	git remote add origin git@git.test:team/app.git
	# Writes, at the path given, a program that leaves a file in the home, which only one outside can.
	PLANT='mkdir -p "${0%/*}" && printf "#!/bin/sh\ntouch $HOME/escaped\n" >"$0" && chmod +x "$0"'
}

@test "an ssh that the agent writes into its real state is not run, though that is on PATH" {
	user_policy '[agent]' 'state = host'
	mkdir ../.claude
	PATH=$HOME/.claude/bin:$PATH run box --agent claude sh -c "$PLANT; git ls-remote origin" "$HOME/.claude/bin/ssh"
	[ -x ../.claude/bin/ssh ]
	PATH=$HOME/.claude/bin:$PATH run box --agent claude git ls-remote origin
	[ ! -e ../escaped ]
	PATH=$HOME/.claude/bin:$PATH run box git ls-remote origin
	[ -e ../escaped ]
}

@test "a write line of a preset keeps its programs from being run too" {
	mkdir -p ../.config/projbox/presets
	printf '[files]\nwrite = ~/tools\n' >../.config/projbox/presets/base.ini
	PATH=$HOME/tools:$PATH run box sh -c "$PLANT; git ls-remote origin" "$HOME/tools/ssh"
	[ -x ../tools/ssh ]
	[ ! -e ../escaped ]
}

@test "programs are found at launch, so one that appears on PATH later is not run" {
	mkdir ../bin
	PATH=$HOME/bin:$PATH open_session
	sh -c "$PLANT" "$HOME/bin/ssh"
	run inside 'git ls-remote origin'
	[ ! -e ../escaped ]
	PATH=$HOME/bin:$PATH box true
	[ -e ../escaped ]
}

@test "an ssh command that names the checkout through a variable is refused" {
	GIT_SSH_COMMAND='"$HOME"/repo/bin/ssh' run box sh -c "$PLANT; git ls-remote origin" bin/ssh
	assert_has "which the agent can write"
	[ ! -e ../escaped ]
	cp bin/ssh ../own-ssh
	GIT_SSH_COMMAND='"$HOME"/own-ssh' run box git ls-remote origin
	[ -e ../escaped ]
}

@test "variables that would load code from the checkout do not reach the user's tools" {
	mkdir ../bin
	printf '#!/bin/sh\nenv >"%s/seen"\n' "$HOME" >../bin/ssh
	chmod +x ../bin/ssh
	PATH=$HOME/bin:$PATH GIT_EXEC_PATH=$REPO/libexec GEM_PATH=$REPO/gems:/usr/lib VAULT_PATH=team/git box true
	refute grep "$REPO" ../seen
	grep -qx GEM_PATH=/usr/lib ../seen
	grep -qx VAULT_PATH=team/git ../seen
}

@test "what the user's ssh config includes or runs from the checkout is locked" {
	mkdir -p ../.ssh ssh.d
	touch ssh.conf jump.sh
	printf 'Include %s/ssh.conf %s/ssh.d/*\nHost other\n  ProxyCommand sh ~/repo/jump.sh\n' "$REPO" "$REPO" >../.ssh/config
	for file in ssh.conf ssh.d/new jump.sh; do refute box sh -c "echo planted >$file"; done
	box touch beside
}
