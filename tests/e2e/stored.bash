# The scene in which tests/fixtures/make.bats writes state, and stored.bats reads it.
# shellcheck disable=SC2016,SC2034 # the scripts expand later, and the suites use the variables

REMOTE=git@git.test:repo.git
STATE_ROOT=.local/state/projbox

# Scripts stand in for Claude Code, and for an ssh that reaches a forge with repo.git.
set_scene() {
	mkdir "$SCRATCH/bin"
	printf '%s\n' '#!/bin/sh' 'for script; do :; done' 'cd "$CLAUDE_CONFIG_DIR" && eval "$script"' >"$SCRATCH/bin/claude"
	printf '%s\n' '#!/bin/sh' 'case " $* " in *" -G "*) exit ;; esac' 'for command; do :; done' \
		"cd '$SCRATCH'"' && eval "git ${command#git-}"' >"$SCRATCH/bin/ssh"
	chmod +x "$SCRATCH"/bin/*
	PATH=$SCRATCH/bin:$PATH
	git clone -q --bare . "$SCRATCH/repo.git"
	git remote add origin "$REMOTE"
}
