#!/usr/bin/env bats
# The merge of the private git config with the real one.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

setup() {
	common_setup
	linux_only "macos-git.bats covers the shim"
	git remote add origin ../origin
	git remote add other ../other
	add_branches agents b
}

# add_branches NAME...: makes any number at once, as packed refs.
add_branches() { printf "$(git rev-parse HEAD) refs/heads/%s\n" "$@" >>.git/packed-refs; }

# Opens a session, and sets $COPY to the private file's path inside it.
open_config_session() {
	open_session
	COPY=$(inside 'readlink .git/config')
}

# Waits until the copy has all the edits that were made outside.
await_refresh() {
	git config test.mark "$((++MARK))"
	wait_for inside "test -L .git/config && git config -f $COPY test.mark | grep -qx $MARK"
}

values() { git config --local --get-all "$1" | tr '\n' ' '; }

# Runs the commands of the last report, from outside any repository.
follow_advice() {
	local commands
	commands=$(sed -nE 's/.*(to keep it|to remove it|remove the lock|was not you): //p' <<<"$output")
	(cd / && bash -ec "$commands")
}

# branches PREFIX COUNT: makes that many branches, and prints a section with an upstream for each.
branches() {
	# shellcheck disable=SC2046 # a list of names
	add_branches $(seq -f "$1%g" "$2")
	seq -f "$1%g" "$2" | awk '{ printf "[branch \"%s\"]\n\tremote = origin\n\tmerge = refs/heads/%s\n", $0, $0 }'
}

@test "the user's keys and the agent's all last when both write in a loop" {
	open_config_session
	inside "(n=0; until [ -e stop ]; do git branch -f a\$n; git config -f $COPY branch.a\$n.remote origin && n=\$((n + 1)); done; echo \$n >count) >/dev/null 2>&1 &"
	for n in $(seq 50); do
		git config "branch.u$n.description" mine
		sleep 0.02
	done
	touch stop
	wait_for test -s count
	close_session
	assert_lacks "git config"
	assert_equal "$(git config --get-regexp '^branch\.u' | wc -l)" 50
	assert_equal "$(git config --get-regexp '^branch\.a' | wc -l)" "$(cat count)"
}

@test "a copy that is written from an older text undoes none of the user's edits" {
	git config branch.changed.remote origin
	git config branch.removed.remote origin
	open_config_session
	inside "cp $COPY old"
	git config branch.added.remote origin
	git config branch.changed.remote other
	git config --unset branch.removed.remote
	await_refresh
	inside "cp old $COPY && git config branch.agents.remote origin"
	close_session
	assert_equal "$(git config --get-regexp '^branch' | sort | tr '\n' ' ')" \
		"branch.added.remote origin branch.agents.remote origin branch.changed.remote other "
	assert_has "branch.added.remote was removed only inside (it was also changed outside)"
}

@test "when both change a key the user wins, inside too, and the report's command reverses that" {
	git config branch.main.merge refs/heads/main
	open_config_session
	inside 'git config branch.main.merge refs/heads/agents; git config branch.same.remote other'
	git config --add branch.main.merge refs/heads/users
	git config branch.same.remote other
	await_refresh
	assert_equal "$(inside 'git config branch.main.merge')" refs/heads/users
	close_session
	assert_equal "$(values branch.main.merge)" "refs/heads/main refs/heads/users "
	assert_has "branch.main.merge was dropped (it was also changed outside)"
	assert_lacks branch.same
	follow_advice
	assert_equal "$(values branch.main.merge)" "refs/heads/agents "
}

@test "a branch that the user renames or deletes gets no settings back" {
	for name in renamed deleted kept; do
		git branch $name
		git config branch.$name.remote origin
	done
	open_config_session
	inside 'for name in renamed deleted kept; do git config branch.$name.merge refs/heads/x; done'
	git branch -m renamed new
	git branch -qD deleted
	close_session
	refute git config --get-regexp '^branch\.(renamed|deleted)'
	assert_equal "$(values branch.new.remote)$(values branch.kept.merge)" "origin refs/heads/x "
	assert_has "branch.deleted.merge was dropped"
}

check_branches_that_are_gone() {
	local packed=$'caf\xe9'
	git branch users
	open_config_session
	inside "git branch renamed; git branch deleted; git branch nested; git branch $packed; git pack-refs --all; git branch loose"
	inside 'git switch -q --orphan unborn'
	inside "for name in users renamed deleted nested $packed loose unborn; do git config branch.\$name.remote origin; done"
	git branch -m renamed new
	git branch -m nested nested/below
	git branch -qD deleted users
	close_session
	assert_equal "$(git config --name-only --get-regexp '^branch' | sort | xargs)" \
		"branch.$packed.remote branch.loose.remote branch.unborn.remote"
	assert_has "branch.renamed.remote was dropped (there is no such branch)"
}

@test "a branch that is gone by the end does not get its first settings" { check_branches_that_are_gone; }

@test "with reftable, a branch that is gone does not either" {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
	GIT_DEFAULT_REF_FORMAT=reftable new_repo ~/tables
	cd ~/tables
	git remote add origin ../origin
	seq -f "create refs/heads/a%g HEAD" 5000 | git update-ref --stdin
	check_branches_that_are_gone
}

@test "a locked or damaged copy blocks nothing, and costs the user no key" {
	echo untouched >../victim
	head -c 4194304 /dev/zero | tr '\0' x >junk
	open_config_session
	inside "git config branch.agents.remote origin"
	count=0
	for damage in 'touch $c.lock' 'ln -s ~/victim $c.lock' 'rm $c; mkfifo $c' 'rm $c; ln -s ~/victim $c' \
		'rm $c; mkdir $c' 'cp junk $c; echo ! >>$c' 'echo [ >$c'; do
		inside "c=$COPY; cp \$c good; $damage"
		git config "branch.u$((++count)).remote" origin
		sleep 0.15
		inside "c=$COPY; rm -rf \$c; cp good \$c.new; mv \$c.new \$c; rm -f \$c.lock"
		await_refresh
	done
	inside "touch $COPY.lock"
	git config branch.last.remote origin
	close_session
	assert_lacks "git config"
	assert_equal "$(git config --get-regexp '^branch' | wc -l) $(cat ../victim)" "9 untouched"
}

@test "a copy that is damaged at the end is reported, and the real file stays" {
	before=$(cat .git/config)
	for damage in 'rm $c; mkfifo $c' 'rm $c' 'echo [ >>$c'; do
		run box sh -c "c=\$(readlink .git/config); $damage"
		assert_has "changes to git config inside were dropped"
		assert_equal "$(cat .git/config)" "$before"
	done
}

@test "six runs that end together all keep their upstreams" {
	pids=()
	add_branches b{1..6}
	for n in 1 2 3 4 5 6; do
		background "run$n" projbox --quiet sh -ec 'git config branch.b$0.remote origin; git config branch.b$0.merge refs/heads/b
			touch ready$0; until [ -e go ]; do sleep 0.01; done; touch done$0' $n
		pids+=("$PID")
		wait_for test -e ready$n
	done
	touch .git/config.lock go
	for n in 1 2 3 4 5 6; do wait_for test -e done$n; done
	sleep 0.2
	rm .git/config.lock
	wait "${pids[@]}"
	assert_equal "$(cat "$SCRATCH"/run?.out)" ""
	assert_equal "$(git config --get-regexp '^branch' | wc -l)" 12
}

@test "a stale lock is left alone, and reported with the commands that make the changes" {
	open_session
	touch .git/config.projbox/config.lock
	run box git config user.name Dropped
	assert_lacks locked
	run box sh -ec 'git config branch.b.remote origin; git config branch.b.merge refs/heads/b'
	assert_has "$REPO/.git/config stayed locked"
	refute git config branch.b.remote
	follow_advice
	close_session
	assert_equal "$(values branch.b.remote)$(values branch.b.merge)" "origin refs/heads/b "
}

@test "all changes go in with one rename, which keeps the file's comments, layout and mode" {
	needs strace
	printf '# mine\n[Branch "a"] Remote=origin ; why\n\n[x]\n  long = a\\\n b\r\n  flag\n' >>.git/config
	chmod 640 .git/config
	before=$(cat .git/config)
	strace -f -qq -o ../calls -e trace=/rename projbox --quiet sh -ec 'git config branch.b.remote origin
		git config --add branch.b.merge refs/heads/1; git config --add branch.b.merge refs/heads/2'
	assert_equal "$(grep -c config.lock ../calls) $(stat -c %a .git/config)" "1 640"
	assert_equal "$(cat .git/config)" "$before"$'\n[branch "b"]\n\tremote = origin\n\tmerge = refs/heads/1\n\tmerge = refs/heads/2'
}

@test "a full disk or a kill leaves the old file and no lock" {
	needs strace
	before=$(cat .git/config)
	for fault in signal=KILL error=ENOSPC; do
		run strace -f -qq -o /dev/null -P "$REPO/.git/config.projbox/config.lock" -e trace=write \
			-e inject=write:$fault projbox git config branch.b.remote origin
		assert_equal "$(echo .git/config*)" .git/config
		assert_equal "$(cat .git/config)" "$before"
	done
	assert_has "No space left on device"
	follow_advice
	assert_equal "$(values branch.b.remote)" "origin "
}

@test "thousands of keys are added to and removed from 20,000 branches" {
	branches old 20000 >>.git/config
	branches new 3000 >added
	open_config_session
	inside "sed -i '/\"old1....\"/,+2d' $COPY && cat added >>$COPY"
	await_refresh
	close_session
	assert_lacks "git config"
	assert_equal "$(grep -c '"old' .git/config) $(grep -c '"new' .git/config)" "10000 3000"
}

@test "what a run can store in the real file is bounded" {
	before=$(cat .git/config)
	branches b 5001 >many
	branches "$(printf %0200d 0)" 1500 >long
	branches b 10001 >unread
	for case in "many:at most 10000 values" "long:at most 512 KiB" "unread:the private copy: it has over"; do
		run box sh -c 'cat $0 >>.git/config' "${case%%:*}"
		assert_has "${case#*:}"
		assert_equal "$(cat .git/config)" "$before"
	done
	printf '#%3145728s\n' '' >>.git/config
	run box git config branch.b.remote origin
	assert_has "past 3 MiB"
}

@test "the report's commands are exact for several values and for dashes, from any directory" {
	for key in grown shrunk reordered gone; do
		git config --add m.$key 1
		git config --add m.$key 2
	done
	run box sh -ec 'git config --add m.grown 3; git config --unset m.shrunk 1; git config --unset-all m.gone
		git config --unset m.reordered 1; git config --add m.reordered 1
		git config --add m.new --global; git config --add m.new ""; git config -- -f.key -x
		git config --local --list | sort -st= -k1,1 >wanted'
	refute git config m.new
	follow_advice
	assert_equal "$(git config --local --list | sort -st= -k1,1)" "$(cat wanted)"
}

@test "no command is cut short, shows a password or strips one" {
	git remote set-url origin https://me:hunter2@git.test/a
	run box sh -ec 'git remote set-url --add origin https://git.test/b'
	follow_advice
	assert_equal "$(values remote.origin.url)" "https://me:hunter2@git.test/a https://git.test/b "
	run box sh -ec 'git config --unset remote.origin.url /b; git config a.long $(printf %04000d 0)
		git config a.url https://me:hunter2@git.test/c'
	assert_lacks hunter2
	assert_equal "$(grep -c 'git config --edit$' <<<"$output")" 3
}

@test "husky that is set up inside lints the commits of later runs, and none outside" {
	with_tools conda/bin npm/node_modules/.bin
	needs node husky
	run -0 box sh -c 'husky; echo "echo linted" >.husky/pre-commit'
	assert_has 'core.hookspath holds for later runs inside, and not outside'
	for _ in 1 2; do
		run -0 box git commit -q --allow-empty -m inside
		assert_equal "$output" linted
	done
	refute git config core.hooksPath
	assert_equal "$(git commit -q --allow-empty -m outside 2>&1)" ""
	box git config --unset core.hooksPath
	refute box git config core.hooksPath
}

@test "a kept hooks path yields to the user's own, and to a worktree that lacks it" {
	mkdir hooks
	box git config core.hooksPath hooks
	git worktree add -q ../feature
	(cd ../feature && refute box git config core.hooksPath)
	open_config_session
	await_refresh
	assert_equal "$(inside 'git config core.hooksPath')" hooks
	git config core.hooksPath mine
	await_refresh
	assert_equal "$(inside 'git config core.hooksPath')" mine
	close_session
	run -0 box git config core.hooksPath hooks
	assert_has 'core.hookspath was dropped'
	assert_equal "$(box git config core.hooksPath)" mine
}

@test "a run that never had the hooks path does not remove it, and the report's command sets it outside" {
	mkdir hooks
	open_config_session
	run -0 box git config core.hooksPath hooks
	local command=${output##*outside too: }
	inside 'git config pull.rebase true'
	close_session
	assert_equal "$(box git config core.hooksPath)" hooks
	bash -ec "$command"
	assert_equal "$(git config core.hooksPath)" hooks
}

@test "a hooks path outside the worktree is dropped, and a damaged record is reported" {
	for value in /tmp ../repo '~' 'a"b'; do
		run -0 box git config core.hooksPath "$value"
		assert_has 'core.hookspath was dropped'
		refute box git config core.hooksPath
	done
	box git config core.hooksPath .
	echo '{' >"$(echo ~/.local/state/projbox/repos/*/hooks-path.json)"
	run -1 box git config core.hooksPath
	assert_has 'hooks-path.json is damaged'
}
