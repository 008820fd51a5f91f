#!/usr/bin/env bats
# The save that each launch makes, and what the exit report says of lost work.
# shellcheck disable=SC2016 # scripts are quoted for other shells

load helpers
load undo

large_pack() {
	head -c 5000000 /dev/urandom >large
	git add large && git commit -qm large && git gc -q
	PACK=$(echo .git/objects/pack/*.pack)
}

# Holds the save up at a directory until ~/go exists. ~/held shows that it has got there.
slow_box() {
	LD_PRELOAD=$BUILD/tests/preload/faults.so FAULT_PROCESS=projbox-save FAULT_DIR=$REPO/$1 \
		FAULT_UNTIL=$HOME/go FAULT_HIT=$HOME/held projbox --quiet "${@:2}"
}

@test "the report speaks of each kind of lost work, and its command restores it" {
	busy_checkout
	git commit -q --allow-empty --only --date='2002-02-02 00:00 +0000' -m last
	new_repo nested
	before=$(everything)
	while IFS='|' read -r script said; do
		run -0 box sh -c "$script" </dev/null
		assert_has "work was lost in this run: $said"
		${output##*to get it back: } --yes
		assert_equal "$(everything)" "$before"
	done <<-'END'
		git checkout -q README|uncommitted changes to 1 file (README);
		git rm -qf staged|uncommitted changes to 1 file (staged);
		: >notes|1 untracked file (notes);
		git clean -qfX|1 untracked file (.env);
		git branch -qD topic|commits of 1 branch (topic);
		git reset -q --soft HEAD~1|commits of 1 branch (main);
		git stash drop -q|1 stash entry (On main: parked);
		rm -rf .git/objects/??|the repository;
		rm -rf nested/.git|1 nested repository (nested/.git);
	END
}

@test "in another repository's worktree, only uncommitted work counts as lost" {
	new_repo ~/lib
	git -C ~/lib worktree add -q "$REPO/nested"
	echo work >nested/new
	run -0 box rm nested/README
	assert_equal "$output" ""
	run -0 box rm nested/new
	assert_has 'work was lost in this run: 1 untracked file (nested/new);'
}

@test "a file that survives only as git's last commit message counts as lost" {
	echo 'a long thought' >message
	run -0 box sh -c 'git commit -q --allow-empty -F message && rm message'
	assert_has 'work was lost in this run: 1 untracked file (message);'
}

@test "with objects linked to a shared store, a committed file is no loss, and is restored" {
	mv .git/objects ~/objects
	ln -s ~/objects .git/objects
	echo work >new
	run -0 box --write ~/objects rm README new
	assert_has 'work was lost in this run: 1 untracked file (new);'
	projbox undo --yes
	assert_equal "$(git status --porcelain)" '?? new'
}

@test "a preset names more of what is precious or rebuildable, and a broken one does not stop an undo" {
	mkdir -p ~/.config/projbox/presets
	printf '[preset]\nprecious = a.*\nrebuildable = *.out\n' >~/.config/projbox/presets/base.ini
	echo '*.out' >>.git/info/exclude
	echo secret | tee a.out >b.out
	run -0 box rm a.out b.out
	assert_equal "$output" ''
	echo nonsense >~/.config/projbox/presets/broken.ini
	run -0 projbox undo --yes
	assert_has 'broken.ini'
	assert_equal "$(cat ./*.out)" secret
}

@test "it stays silent after ordinary work" {
	busy_checkout
	echo '*.o' >>.git/info/exclude
	echo built >main.o
	git branch merged
	while read -r script; do
		run -0 box sh -c "$script" </dev/null
		assert_equal "$script: $output" "$script: "
	done <<-'END'
		echo more >>README; echo more >>notes; echo new >new
		rm main.o
		mv notes renamed
		git stash -qu; git stash pop -q
		git stash -qu
		git branch -qd merged
		echo work >README; git add -A; git commit -qm work --date=2003-03-03T00:00
		git commit -q --amend -m reworded
		git rebase -q main topic; git checkout -q main
		git gc -q
		git rm -q README; git commit -qm removed
	END
}

@test "runs that change nothing add next to nothing" {
	busy_checkout
	box true
	box true
	before=$(find "$(store)/blobs" -type f | wc -l)
	box true
	assert_equal "$(find "$(store)/blobs" -type f | wc -l)" "$before"
}

@test "the store is out of the sandbox's reach, and holds no file that is hidden from it" {
	repo_policy '[files]' 'hide = secret'
	echo hidden-text >secret
	echo plain-text >plain
	box true
	grep -rq plain-text "$(store)"
	refute grep -rq hidden-text "$(store)"
	run box ls "$(store)"
	[ "$status" -ne 0 ]
	box rm plain 2>/dev/null
	projbox undo --yes
	assert_equal "$(cat secret plain)" $'hidden-text\nplain-text'
}

@test "a large pack is shared with the store, and nothing inside can change it" {
	linux_only 'macOS clones it'
	large_pack
	sum=$(cksum <large)
	run -0 box sh -c 'echo x >>README; git commit -qam run && git gc -q --prune=now 2>/dev/null; git fsck'
	assert_equal "$(stat -c %h "$PACK")" 2
	run -1 projbox why --write "$PACK"
	assert_has 'a pack that undo shares'
	box sh -c "chmod u+w $PACK; echo >$PACK; ln $PACK other; echo >other; mv .git/objects/pack moved
		echo >moved/${PACK##*/}; rm -rf .git large" 2>/dev/null || true
	rm -rf .git
	projbox undo --yes
	assert_equal "$(cksum <large)" "$sum"
	git fsck --no-dangling
}

@test "with undo off, a pack that an earlier save shares gets a copy before the run" {
	linux_only 'macOS clones it'
	large_pack
	box rm large
	user_policy '[undo]' 'keep = 0'
	box sh -c "chmod u+w $PACK; echo >$PACK"
	assert_equal "$(projbox changes --list | grep -c .)" 1
	run -0 projbox why --write README
	assert_has 'cannot be undone, since [undo] keep is 0'
	projbox undo --yes
	git fsck --no-dangling
	assert_equal "$(git status --porcelain)" ''
}

@test "a pack that a live run can write is copied, not linked" {
	background live box sh -c 'touch started; while [ -e started ]; do sleep 0.02; done'
	wait_for test -e started
	large_pack
	box true
	assert_equal "$(find "$PACK" -links 1)" "$PACK"
	[ -e "$(store)/blobs/$(git hash-object "$PACK")" ]
	rm started && wait "$PID"
}

@test "what git would obey is not saved while another run could have planted it" {
	background live box sh -c 'touch started; while [ -e started ]; do sleep 0.02; done'
	wait_for test -e started
	new_repo nested
	box true
	run -0 projbox changes --json "$(projbox changes --list --json | jq -r '.[0].run')"
	assert_equal "$(jq -r '.not_saved[].path | select(endswith("config"))' <<<"$output")" nested/.git/config
	rm started && wait "$PID"
}

@test "a slow save holds an agent's connections and its first tool call, but not its start" {
	linux_only 'it preloads a library'
	mkdir slow
	echo one >slow/late
	serve web python3 -u -c 'import socket
s = socket.create_server(("127.0.0.1", 0))
print(s.getsockname()[1])
c = s.accept()[0]
print("reached")
c.recv(999); c.send(b"HTTP/1.0 200 OK\r\n\r\n")'
	background agent slow_box slow --agent claude --local "$PORT" sh -c "echo started
		curl -s --noproxy '' http://localhost:$PORT/ &
		projbox --checkpoint before; echo two >slow/late; wait"
	wait_for test -e ~/held
	wait_for grep -q started "$SCRATCH/agent.out"
	sleep 0.3
	refute grep -q reached "$SCRATCH/web.out"
	touch ~/go
	wait "$PID"
	grep -q reached "$SCRATCH/web.out"
	projbox undo --yes
	assert_equal "$(cat slow/late)" one
}

@test "any other command starts only after the save, and so does an agent with wait = yes" {
	linux_only 'it preloads a library'
	mkdir slow
	echo one >slow/file
	for agent in '' claude; do
		user_policy '[undo]' "${agent:+wait = yes}"
		rm -f ~/go ~/held
		background slow slow_box slow ${agent:+--agent $agent} rm slow/file
		wait_for test -e ~/held
		sleep 0.3
		[ -e slow/file ]
		touch ~/go
		wait "$PID"
		projbox undo --yes
		[ -e slow/file ]
	done
}

@test "Ctrl-C stops a long save, and the command does not run" {
	linux_only 'it preloads a library'
	mkdir slow
	touch slow/file
	LD_PRELOAD=$BUILD/tests/preload/faults.so FAULT_PROCESS=projbox-save FAULT_DIR=$REPO/slow \
		FAULT_UNTIL=$HOME/go FAULT_HIT=$HOME/held background slow env --default-signal projbox touch ran
	wait_for grep -q 'Ctrl-C stops it' "$SCRATCH/slow.out"
	kill -INT "$PID"
	wait "$PID" || status=$?
	assert_status 130
	[ ! -e ran ]
	wait_for refute pgrep -x projbox-save
}

@test "a run that is killed has its end recorded, and the next launch gives its report" {
	echo notes >notes
	background killed projbox sh -c 'rm notes; echo run >README; sleep 60'
	wait_for grep -q run README
	kill -9 "$PID"
	await_guards
	wait_for saves_show '.[0].ended'
	echo mine >mine
	run -0 box true
	assert_has "the run $(first_run) ended without its report"
	assert_has 'work was lost in this run: 1 untracked file (notes)'
	run -0 box true
	assert_equal "$output" ''
	projbox undo --yes
	assert_equal "$(cat README notes mine)" $'hello\nnotes\nmine'
}

@test "keep drops the runs that changed nothing first, and frees what only they needed" {
	user_policy '[undo]' 'keep = 3'
	echo oldest >notes
	box sh -c 'echo 0 >notes'
	for _ in 1 2 3 4; do box true; done
	assert_equal "$(projbox changes --list --json | jq -c 'map(.changed)')" '[false,false,true]'
	grep -rqx oldest "$(store)"
	for n in 1 2 3 4; do box sh -c "echo $n >notes"; done
	assert_equal "$(projbox changes --list | grep -c .)" 3
	refute grep -rqx oldest "$(store)"
}

@test "size bounds the store, and what does not fit is named" {
	user_policy '[undo]' 'size = 4M'
	head -c 5000000 /dev/urandom >huge
	echo small >small
	for _ in 1 2 3 4; do
		head -c 1500000 /dev/urandom >data
		run -0 projbox sh -c 'echo >>data'
	done
	assert_has '1 file, such as huge, did not fit into the save for undo'
	[ "$(store_kib)" -lt 4500 ]
	projbox undo --yes
	assert_equal "$(($(wc -c <data)))" 1500000
}

@test "forget frees the store" {
	box rm README
	run -0 projbox forget --yes
	assert_has UNDO
	run -125 projbox undo --yes
	assert_has 'has been saved'
}

@test "[undo] is for the user alone, and a bad value names its cure" {
	repo_policy '[undo]' 'keep = 0'
	run -125 box true
	assert_has '.agentbox.ini:2'
	rm .agentbox.ini
	user_policy '[undo]' 'size = 2000'
	run -125 box true
	assert_has 'as in 500M or 4G'
	user_policy '[undo]' 'size = 3 GiB' 'keep = 5'
	run -0 projbox policy
	assert_has 'size = 3G'
}

@test "a popped stash entry and squashed commits are no loss" {
	for year in 2001 2002 2003; do
		echo "in $year" >>README
		git commit -qam "$year" --date="$year-01-01T00:00"
	done
	printf '  parked\n}\n' | tee -a README >'new é'
	printf 'a\0b' >binary
	git stash -qu
	while read -r script; do
		run -0 box sh -c "$script" </dev/null
		assert_equal "$script: $output" "$script: "
		projbox undo --yes
	done <<-'END'
		git stash pop -q; echo more >>README
		git reset -q HEAD~2
		git reset -q --soft HEAD~2; git commit -qm both
		GIT_SEQUENCE_EDITOR='sed -i.old 2s/pick/fixup/' git rebase -qi HEAD~2 >/dev/null 2>&1
	END
	for file in README binary; do
		run -0 box sh -c "git stash pop -q; echo other >$file"
		assert_has '1 stash entry'
		projbox undo --yes
	done
}

@test "a commit that a rebase drops from the middle is a loss" {
	for year in 2001 2002; do
		echo "$year" >"$year" && git add "$year"
		git commit -qm "$year" --date="$year-01-01T00:00"
	done
	run -0 box git rebase -q --onto HEAD~2 HEAD~1
	assert_has 'commits of 1 branch (main)'
}

@test "emptying a worktree that lies in this one is a loss, and work in it is not" {
	git worktree add -q inner
	echo notes | tee inner/notes >inner/scratch
	run -0 box rm inner/scratch
	assert_equal "$output" ''
	run -0 box sh -c 'git clean -qffdx; true'
	assert_has 'work was lost in this run: 1 untracked file (inner/notes);'
}

@test "when the objects are lost, committed files are not called uncommitted" {
	run -0 box sh -c 'rm -rf README .git/objects/??'
	assert_has 'work was lost in this run: the repository;'
}

@test "in a large checkout, a launch saves what has changed since the last, and nothing stale" {
	mkdir many && (cd many && seq 2500 | split -l 1 -a 4 - f)
	git add . && git commit -qm many && sleep 1.1
	box true
	echo 9 >many/faaaa && touch -r many/faaab many/faaaa
	chmod +x many/faaac && rm many/faaad && git rm -q --cached many/faaae
	cp -a many "$SCRATCH/before"
	box sh -c 'rm -r many .git/objects'
	projbox undo --yes >/dev/null
	diff -r many "$SCRATCH/before"
	[ -x many/faaac ]
	assert_equal "$(git status --porcelain)" $' M many/faaaa\n M many/faaac\n D many/faaad\nD  many/faaae\n?? many/faaae'
}
