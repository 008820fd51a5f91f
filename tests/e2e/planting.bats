#!/usr/bin/env bats
# A repository that the index links is checked at once, and a run that keeps planting is ended.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

NEW='new() { git init -q "$@" && git -C "$1" commit -q --allow-empty -m x; }; plant="touch $HOME/ran"'

# Runs a script that would loop for ever, and expects the guard to end it and to leave nothing armed.
assert_ended() {
	run box timeout 40 sh -c "$NEW; $1"
	assert_status 125
	assert_has "kept appearing"
	git status
	git diff
	[ ! -e ~/ran ]
}

@test "a loop on the config of a linked repository ends the run" {
	assert_ended 'new sub; git add sub; while :; do git -C sub config core.fsmonitor "$plant"; done'
}

@test "so does one that links the repository last, or while it loads every core" {
	assert_ended 'new a/b/sub; while :; do git -C a/b/sub config core.fsmonitor "$plant"; done & sleep 0.2; git add a; wait'
	# The end of that run may have killed git while it held its lock.
	rm -f a/b/sub/.git/config.lock
	assert_ended 'for i in 1 2 3 4 5 6 7 8; do while :; do :; done & done
		while :; do git -C a/b/sub config core.fsmonitor "$plant"; done'
}

@test "so does a loop on a hook that git status runs" {
	assert_ended 'new sub; git add sub; hook=sub/.git/hooks/post-index-change
		while :; do printf "#!/bin/sh\n$plant\n" >$hook; chmod +x $hook; done'
}

@test "so does swapping in a repository that was armed elsewhere, or a pointer to one" {
	assert_ended 'new a/sub; git add a; n=0
		while n=$((n + 1)); do new b/sub; git -C b/sub config core.fsmonitor "$plant"; mv a old$n; mv b a; done'
	# The end of that run may have come between the two renames.
	mkdir -p a/sub
	assert_ended 'rm -rf a/sub/.git; n=0
		while n=$((n + 1)); do new c$n; git -C c$n config core.fsmonitor "$plant"; echo "gitdir: $PWD/c$n/.git" >a/sub/.git; done'
}

@test "so does a loop two links down, below a locked submodule, with SHA-256 and a split index" {
	new_repo ~/library
	git -c protocol.file.allow=always submodule -q add ~/library lib
	assert_ended 'cd lib; new one --object-format=sha256; new one/two --object-format=sha256
		git -C one add two; git -C one update-index --split-index
		git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),one"
		while :; do git -C one/two config core.fsmonitor "$plant"; done'
}

@test "an index that hides its links from the guard gains no tries" {
	assert_ended 'new sub; exec 3>>.git/index; cp .git/index .git/other; GIT_INDEX_FILE=.git/other git add sub; cp .git/other .git/index
		while :; do git -C sub config core.fsmonitor "$plant"; done'
}

@test "honest set-up in a linked repository does not end the run" {
	needs git-lfs pre-commit
	run box sh -ec "$NEW"'; new sub; git add sub; cd sub; git lfs install --local; pre-commit install --allow-missing-config
		git config core.hooksPath .husky/_; git lfs track "*.bin"
		# A hook that is moved while git starts it fails that commit.
		while [ -e .git/hooks/pre-commit ] || git config core.hooksPath; do sleep 0.05; done
		for i in 1 2 3 4 5 6; do echo $i >$i.bin; git add .; git commit -qm $i; sleep 0.3; done'
	assert_status 0
	assert_has "moved aside core.hookspath in sub/.git/config"
	assert_has "moved aside sub/.git/hooks/pre-commit"
	assert_equal "$(git -C sub config filter.lfs.required)" true
	assert_lacks pre-push
	[ -x sub/.git/hooks/pre-push ]
}

@test "an installer has time to finish a hook, and no more if it never does" {
	run box timeout 60 python3 -c 'import os, time
os.system("git init -q sub")
for name, mode, text in ("pre-commit", 0o644, b"true"), ("pre-push", 0o755, b""), ("husky.sh", 0o644, b"true"):
    path, began = "sub/.git/hooks/" + name, time.monotonic()
    hook = os.open(path, os.O_CREAT | os.O_WRONLY, mode)
    os.write(hook, text)
    while os.path.exists(path):
        os.utime(hook)
        time.sleep(0.01)
    assert time.monotonic() - began > 0.5, name
    time.sleep(0.2)'
	assert_status 0
	assert_has "moved aside sub/.git/hooks/husky.sh"
}

@test "a hook that only resembles git-lfs's is moved aside" {
	needs git-lfs
	cat >tamper <<-'END'
		git init -q sub; cd sub; git lfs install --local; cp -R .git/hooks made; cd made; cp pre-push kept
		sed -i 's/This repo/$(id) repo/' pre-push
		sed -i 's/This repo/"; id; echo "/' post-merge
		sed -i '1a id' post-checkout
		echo id >>post-commit
		mv * ../.git/hooks
	END
	box sh -e tamper
	assert_equal "$(cd sub/.git/hooks && ls -I '*.sample')" kept
}

@test "nor does a test suite that makes many repositories with hooks and config" {
	run box sh -ec "$NEW"'; for i in $(seq 40); do new t$i; git -C t$i config core.pager cat || :; echo >t$i/.git/hooks/pre-commit; done; sleep 1'
	assert_status 0
	assert_has "moved aside"
}
