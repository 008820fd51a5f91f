#!/usr/bin/env bats
# Checkpoints during a run, and whose change each was. A shell calls the hooks in the agent's place.
# shellcheck disable=SC2016 # scripts are quoted for other shells

load helpers
load session
load undo

open_agent() { open_session --quiet --agent claude && inside 'projbox --checkpoint turn </dev/null'; }

# tool SCRIPT: one tool call of the agent's.
tool() {
	jq -nc --arg script "$1" '{tool_name: "Bash", tool_input: {command: $script}}' >"$MAIL/event"
	inside "projbox --checkpoint before <$MAIL/event; $1; projbox --checkpoint after <$MAIL/event"
}

# Prints the name of the checkpoint that follows a tool call.
after() { projbox changes --list --json | jq -r --arg call "Bash: $1" '[.[].checkpoints[] | select(.kind == "after tool" and .call == $call)][0].checkpoint'; }

# Unlike `changes`, this does not ask the run for a checkpoint.
is_stored() { [ -e "$(store)/blobs/$(echo "$1" | git hash-object --stdin)" ]; }

sql() { python3 -c 'import sqlite3, sys; print(*(r[0] for r in sqlite3.connect("app.db", isolation_level=None).execute(sys.argv[1])))' "$1"; }

@test "work that either side makes during any command is reported when it goes, and comes back" {
	open_session --quiet
	inside 'echo agent >>README'
	echo user >notes
	wait_for is_stored user
	wait_for is_stored $'hello\nagent'
	sleep 5 # what lasts less is taken for a command's temporary files, as this one is
	inside 'echo lock >lock'
	wait_for is_stored lock
	inside 'git checkout -q .; git clean -qfd'
	close_session
	assert_has 'work was lost in this run: uncommitted changes to 1 file (README), 1 untracked file (notes)'
	${output##*to get it back: } --yes
	assert_equal "$(cat README notes)" $'hello\nagent\nuser'
}

@test "each tool call can be had back, and the timeline names it" {
	open_agent
	for n in 1 2 3; do tool "echo $n >file"; done
	echo mine >mine
	tool 'rm file'
	close_session
	run -0 projbox changes --list
	assert_has 'Bash: echo 2 >file  (file)'
	assert_has 'by you  (mine)'
	for n in 2 3 1; do
		projbox undo --yes "$(after "echo $n >file")"
		assert_equal "$(cat file mine)" "$n"$'\nmine'
	done
	run -125 projbox changes "$(first_run).99"
	assert_has "has no checkpoint 99"
}

@test "undo keeps what the user did between tool calls, and --all does not" {
	git clone -q --bare . ../origin.git
	git remote add origin ../origin.git
	git fetch -q
	git config core.fsmonitor false
	open_agent
	tool 'echo agent >agent; echo one >both'
	echo mine | tee -a both >mine
	git add mine && git commit -qm mine && git push -q origin main && git branch idea
	git config user.email me@example.com
	git config --unset core.fsmonitor
	tool 'echo three >>both; git branch junk'
	close_session
	mine=$(git rev-parse HEAD)
	assert_equal "$(projbox changes --json | jq -r '.files[] | select(.status != "git") | "\(.path) \(.by) \(.kept)"')" \
		$'agent agent null\nboth agent null\nmine user yours'
	projbox undo --yes
	assert_equal "$(git status --porcelain; cat both)" $'?? both\none\nmine'
	assert_equal "$(git for-each-ref --format='%(refname:short) %(objectname)' refs/heads refs/remotes/origin/main)" \
		"idea $mine"$'\n'"main $mine"$'\n'"origin/main $mine"
	assert_equal "$(git config user.email; git config core.fsmonitor)" me@example.com
	projbox undo --yes --all "$(first_run)"
	assert_equal "$(ls; git log --format=%s --branches)" $'README\nfirst'
}

@test "without hooks, undo keeps the user's config and what has been pushed" {
	git clone -q --bare . ../origin.git
	git remote add origin ../origin.git
	git fetch -q
	open_session --quiet
	inside 'echo agent >agent'
	echo mine >mine
	git add mine && git commit -qm mine && git push -q origin main
	git config user.email me@example.com
	close_session
	projbox undo --yes
	assert_equal "$(ls; git status --porcelain; git config user.email)" $'README\nmine\nme@example.com'
	assert_equal "$(git log -1 --format=%s main) $(git log -1 --format=%s origin/main)" 'mine mine'
}

@test "undo pauses a live run, which then goes on" {
	open_agent
	tool 'rm README'
	inside 'while :; do echo x >>/tmp/ticks; sleep 0.01; done >/dev/null 2>&1 &'
	mkfifo ../answer
	background undo sh -c 'exec projbox undo 0<>../answer'
	wait_for grep -q 'undo these changes' "$SCRATCH/undo.out"
	grep -q 'is paused meanwhile' "$SCRATCH/undo.out"
	pgrep -r T -f 'while :; do echo x'
	echo y >../answer
	wait "$PID"
	tool 'cat README >copy'
	close_session
	assert_equal "$(cat copy)" hello
	projbox undo --yes "$(first_run)"
	assert_equal "$(ls)" README
}

@test "a flood of hooks pushes out neither the launch nor a loss, and skipped hooks leave timed checkpoints" {
	echo first >first
	open_agent
	tool 'echo precious >notes'
	tool 'rm notes'
	inside 'for n in $(seq 200); do echo $n >first; projbox --checkpoint after </dev/null; done'
	inside 'echo unhooked >late'
	wait_for is_stored unhooked
	close_session
	saves_show '.[0].checkpoints | length < 150'
	${output##*to get it back: } --yes
	projbox undo --yes "$(first_run)" first
	assert_equal "$(cat first notes)" $'first\nprecious'
}

@test "a call's text stays text in the timeline" {
	open_agent
	inside 'printf %s "{\"tool_name\": \"a\\u001b[2J\\nb\"}" | projbox --checkpoint before; touch new; echo nonsense | projbox --checkpoint before'
	close_session
	run -0 projbox changes --list
	assert_has new
	assert_lacks $'\033'
}

@test "--new shows what changed since the last look, and --stat counts lines" {
	open_agent
	tool 'seq 3 >one; echo other >README'
	run -0 projbox changes --stat
	assert_has 'README  (+1 -1; by the agent)'
	assert_has '2 files, +4 -1 lines'
	tool 'seq 2 >two'
	assert_equal "$(projbox changes --new --stat --json | jq -c '[.files[] | [.path, .lines.added]]')" '[["two",2]]'
	run -0 projbox changes --new
	assert_has 'nothing has changed'
	close_session
}

@test "an open database and an open log are left whole, and a closed database goes back as one" {
	sql 'pragma journal_mode = wal' && sql 'create table t (n)' && sql 'insert into t values (1)'
	echo before >log
	box sh -c 'echo run >>log; rm README; python3 -c "
import os, sqlite3
db = sqlite3.connect(\"app.db\", isolation_level=None); db.execute(\"insert into t values (2)\"); os._exit(0)"'
	[ -s app.db-wal ]
	mkfifo ../rows
	background server python3 -uc 'import sqlite3
db, log = sqlite3.connect("app.db", isolation_level=None), open("log", "a")
print(db.execute("select count(*) from t").fetchall())
n = open("../rows").read()
db.execute("insert into t values (?)", [n]); log.write(n)'
	wait_for grep -q 2 "$SCRATCH/server.out"
	run -0 projbox undo --yes
	assert_has 'log  (untracked; undo keeps it: open for writing)'
	printf 3 >../rows
	wait "$PID"
	assert_equal "$(sql 'select n from t'; sql 'pragma integrity_check'; cat README log)" $'1 2 3\nok\nhello\nbefore\nrun\n3'
	projbox undo --yes --all "$(first_run)"
	assert_equal "$(sql 'select n from t'; sql 'pragma integrity_check')" $'1\nok'
}

@test "what an undo replaces is kept outside size and keep, for 30 days" {
	user_policy '[undo]' 'size = 2M' 'keep = 2'
	box sh -c 'head -c 5000000 /dev/urandom >only; : >empty; mkdir dir'
	sum=$(cksum only)
	run -0 projbox undo --yes
	undo=${output##*projbox undo }
	assert_equal "$(ls)" README
	for n in 1 2 3; do box sh -c "echo $n >README"; done
	projbox undo --yes "$undo"
	assert_equal "$(cksum only; ls)" "$sum"$'\nREADME\ndir\nempty\nonly'
	for file in "$(store)"/saves/*; do jq '.time -= 31 * 86400' "$file" >~/old && cp ~/old "$file"; done
	box rm only
	saves_show 'all(.undoes == null)'
	assert_equal "$(ls "$(store)/aside")" ''
}

@test "a loss that cannot be undone is reported as such" {
	user_policy '[undo]' 'size = 2M'
	echo data >>.git/info/exclude
	mkdir data
	head -c 5000000 /dev/urandom | tee data/model >huge
	echo small >data/NOTES.md
	run -0 box git clean -qfdx
	assert_has 'work was lost in this run: 1 untracked file (data/NOTES.md)'
	assert_has 'undo CANNOT bring it back: 2 files or directories (data/model, huge)'
	projbox undo --yes
	assert_equal "$(cat data/*)" small
}

@test "a save with a loss outlasts large files and other runs, and ignored output does not hide it" {
	user_policy '[undo]' 'size = 8M' 'keep = 4'
	printf '%s\n' '*.db' out >>.git/info/exclude
	echo precious >notes
	box rm notes
	for n in 1 2 3 4 5 6; do
		head -c 4500000 /dev/urandom >big.db
		box sh -c "mkdir -p out; echo $n >out/report"
	done
	[ "$(store_kib)" -lt 9000 ]
	projbox undo --yes
	assert_equal "$(cat notes)" precious
}

@test "old versions in Git LFS do not take the room of an edit" {
	user_policy '[undo]' 'size = 4M'
	mkdir -p .git/lfs/objects/aa/aa
	for n in $(seq 12); do head -c 500000 /dev/urandom >".git/lfs/objects/aa/aa/$n"; done
	head -c 1500000 /dev/urandom >README
	sum=$(cksum README)
	run -0 projbox git checkout -q README
	assert_has 'did not fit into the save'
	projbox undo --yes
	assert_equal "$(cksum README)" "$sum"
}

@test "work in a worktree that the agent added is undone, from there or from the top" {
	box git worktree add -q .claude/worktrees/x
	for place in . .claude/worktrees/x; do
		box sh -c 'cd .claude/worktrees/x; echo run >README; echo new >new'
		(cd $place && projbox undo --yes)
		assert_equal "$(git -C .claude/worktrees/x status --porcelain)" ''
	done
}

@test "the user's rebase goes on after an undo" {
	git checkout -qb topic
	echo topic >README && git commit -qam topic
	git checkout -q main
	echo main >README && git commit -qam main
	box sh -c 'echo run >run; git branch junk'
	refute git rebase main topic
	projbox undo --yes
	[ ! -e run ]
	echo both >README && git add README
	GIT_EDITOR=true git rebase --continue
	assert_equal "$(git log --format=%s topic)" $'topic\nmain\nfirst'
}

@test "commits made after git refs migrate are kept" {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
	box sh -c 'echo run >run; git branch junk'
	git refs migrate --ref-format=reftable
	git commit -q --allow-empty -m mine
	projbox undo --yes
	assert_equal "$(ls; git log --format=%s; git branch)" $'README\nmine\nfirst\n* main'
	git fsck --no-dangling
}

@test "undo goes on past a file that it cannot restore" {
	[ "$KERNEL,$UID" = Linux,0 ] || skip "only root can mount over a file"
	echo notes >notes
	box sh -c 'echo run | tee README >notes'
	echo run >../cover
	mount --bind ../cover README
	run projbox undo --yes --all
	umount README
	assert_status 125
	assert_has 'cannot restore README'
	assert_equal "$(cat notes)" notes
}

@test "git gc in each run does not grow the store" {
	head -c 6000000 /dev/urandom >large
	# Were it as new as the index, git would store it again, and a checkpoint might catch that copy.
	touch -t 200101010000 large
	git add large && git commit -qm large && git gc -q
	for n in 1 2 3 4; do
		box sh -c "echo $n >README; git commit -qam $n; git gc -q 2>/dev/null"
		sizes[n]=$(store_kib)
	done
	[ $((sizes[4] - sizes[2])) -lt 2000 ]
}

@test "a patch of a binary file applies with SHA-256" {
	git init -q --object-format=sha256 ../new
	cd ../new
	printf 'a\0b' >binary
	git add . && git commit -qm first
	cp -a . ../copy
	box sh -c 'printf "a\0c" >binary'
	projbox changes --patch | git -C ../copy apply
	cmp binary ../copy/binary
}

@test "the saves of a checkout that is gone are dropped after 30 days, and those of a moved one follow it" {
	echo TOKEN=1 >.env
	box true
	new_repo ../kept
	(cd ../kept && box rm README)
	cd ..
	rm -rf repo
	mv kept moved
	cd moved
	for _ in found dropped; do
		grep -rq TOKEN=1 "$(store)"
		find ~/.local/state/projbox \( -name swept -o -name gone \) -exec touch -t 200101010000 {} +
		box true
		box true
	done
	refute grep -rq TOKEN=1 ~/.local/state/projbox
	projbox undo --yes
	[ -e README ]
}

@test "the report of a run whose terminal was closed is shown by the next launch" {
	echo notes >notes
	python3 -c 'import os, pty, time
pid, terminal = pty.fork()
if not pid:
    os.execvp("projbox", ["projbox", "sh", "-c", "rm notes; sleep 60"])
while os.path.exists("notes"):
    time.sleep(0.02)
os.close(terminal)
os.waitpid(pid, 0)'
	run -0 box true
	assert_has 'work was lost in this run: 1 untracked file (notes)'
}

@test "a database that is named goes back with its journals" {
	sql 'pragma journal_mode=wal'
	sql 'create table t as select 1 as x'
	box python3 -c 'import os, sqlite3
db = sqlite3.connect("app.db", isolation_level=None)
for i in range(60):
    db.execute("pragma wal_checkpoint(truncate)" if i == 50 else "insert into t values(zeroblob(1000))")
open("other", "w").close()
os._exit(0)'
	[ -s app.db-wal ]
	projbox undo --yes app.db
	assert_equal "$(sql 'select count(*) from t')" 1
	[ -e other ]
}

@test "an undone commit does not stay staged beside what the user staged" {
	open_agent
	tool 'echo agent >>README; git commit -qam agent'
	echo mine >mine
	git add mine
	close_session
	projbox undo --yes
	assert_equal "$(git status --porcelain; git log --format=%s; cat mine)" $'?? mine\nfirst\nmine'
}

@test "what the user has committed of the agent's stays, and a file of both says so" {
	open_agent
	tool 'echo agent >>README; echo new >new; echo agent >both'
	git add README new && git commit -qm reviewed
	echo mine >>both
	tool 'echo bad >>README; echo bad >bad'
	close_session
	run -0 projbox undo --yes
	assert_has 'new  (by the agent; undo keeps it: you have committed it)'
	assert_has 'both  (by the agent, then by you; undo keeps it'
	assert_equal "$(git status --porcelain; git log --format=%s)" $'?? both\nreviewed\nfirst'
}

@test "an undo during a run is no loss, and the run is the default again once it goes on" {
	open_agent
	tool 'echo 1 >one'
	tool 'echo 2 >two'
	projbox undo --yes "$(after 'echo 1 >one')"
	tool 'echo 3 >three'
	close_session
	assert_lacks 'was lost'
	projbox undo --yes
	assert_equal "$(ls)" README
}

@test "what a guard mends in the agent's repository is not taken for the user's work" {
	open_agent
	tool 'git init -q sub; git -C sub config alias.s status'
	wait_for refute grep -q status sub/.git/config
	tool 'echo 1 >file'
	close_session
	projbox undo --yes
	assert_equal "$(ls)" README
	run -125 projbox changes README "$(first_run)"
	assert_has 'a run comes before any name'
}

@test "a stash and its pop, or a look at another branch, leaves the agent's work the agent's" {
	open_agent
	tool 'git switch -qc feature; echo one >first; git add first; git commit -qm one; echo two >>README'
	local step
	# Each look has the run make a checkpoint.
	for step in 'stash -q' 'switch -q main' 'switch -q feature' 'stash pop -q'; do
		# shellcheck disable=SC2086 # the words of a command
		git $step
		projbox changes >/dev/null
	done
	echo mine >notes
	close_session
	projbox undo --yes
	assert_equal "$(git status -sb)" $'## main\n?? notes'
	refute git rev-parse -q --verify feature
}

@test "the hooks of an agent that has no preset tell its work from the user's" {
	open_session --quiet
	tool 'echo agent >first'
	echo mine >notes
	tool 'echo agent >second'
	close_session
	projbox undo --yes
	assert_equal "$(git status -s)" '?? notes'
}

@test "what an undo writes straight after a change of the user's does not become theirs" {
	open_agent
	tool 'echo 1 >one'
	tool 'echo 2 >one'
	echo mine >notes
	projbox undo --yes "$(after 'echo 1 >one')" one
	assert_equal "$(cat one)" 1
	tool 'echo 3 >three'
	close_session
	projbox undo --yes
	assert_equal "$(git status -s)" '?? notes'
}
