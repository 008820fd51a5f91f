#!/usr/bin/env bats
# No write through a hard link changes a file outside.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

links() { python3 -c 'import os, sys; print(os.stat(sys.argv[1]).st_nlink)' "$1"; }
has_links() { [ "$(links "$1")" -eq "$2" ]; }

# Enough files that a launch remembers the tree.
large_tree() {
	python3 -c 'import os
for n in range(1000):
    os.makedirs(f"tree/{n // 20}", exist_ok=True); open(f"tree/{n // 20}/{n}", "w").write("original\n")'
	box true
}

@test "a package that pnpm installed outside can be edited, and its store stays as it was" {
	with_tools conda/bin npm/node_modules/.bin
	needs pnpm
	mkdir ../package
	echo '{"name": "left", "version": "1.0.0"}' >../package/package.json
	echo 'module.exports = 1' >../package/index.js
	tar -C .. -czf ../left.tgz package
	echo '{}' >package.json
	pnpm add --offline --store-dir ../store --package-import-method hardlink ../left.tgz
	has_links node_modules/left/index.js 2
	run projbox sh -c 'echo planted >>node_modules/left/index.js'
	assert_has "hard-linked to files outside"
	grep -q planted node_modules/left/index.js
	refute grep -rq planted ../store
	run projbox true
	assert_lacks hard-linked
}

@test "emptying the objects of a local clone leaves its source whole, and the other way round" {
	wipe='find .git/objects -type f -exec sh -c "chmod u+w \$0 && : >\$0" {} \;'
	large_tree
	git clone -q . ../first
	git clone -q . ../second
	(cd ../first && box sh -c "$wipe" && refute git fsck)
	git fsck
	box sh -c "$wipe"
	git -C ../second fsck
}

@test "a copy keeps its mode, time and attributes, and links within the checkout stay links" {
	mkdir -p locked a b
	echo original | tee ../outside >a/twin
	chmod 551 ../outside
	touch -t 200102030405 ../outside
	[ "$(uname)" != Linux ] || (chmod u+w ../outside && python3 -c 'import os; os.setxattr("../outside", "user.note", b"kept")' && chmod u-w ../outside)
	ln ../outside locked/file
	ln a/twin b/twin
	chmod 555 locked
	run projbox why --write locked/file
	assert_has "a copy of its own"
	describe='import os, sys; print([(s.st_mode, s.st_mtime_ns) for s in [os.stat("locked/file")]], os.stat("locked").st_mode,
	os.listdir("locked"), os.getxattr("locked/file", "user.note") if sys.platform == "linux" else "")'
	before=$(python3 -c "$describe")
	box true
	assert_equal "$(python3 -c "$describe")" "$before"
	has_links locked/file 1
	has_links a/twin 2
}

@test "in a tree that a launch remembers, later links are found, whichever way they were made" {
	large_tree
	echo original >../store
	ln ../store tree/7/linked
	ln tree/1/20 tree/2/twin
	box sh -c 'echo planted >tree/7/linked'
	has_links tree/1/20 2
	mkdir ../backup
	ln tree/30/* ../backup
	box sh -c 'for file in tree/30/*; do echo planted >$file; done'
	refute grep -r planted ../store ../backup
}

@test "a damaged record of the tree is no reason to trust it" {
	large_tree
	ln tree/3/65 ../one
	ln tree/3/66 ../two
	record=$(echo ~/.local/state/projbox/repos/*/trees/*)
	head -c 900 "$record" >../short && mv ../short "$record"
	box sh -c 'echo planted | tee tree/3/65 >tree/3/66'
	refute grep planted ../one ../two
}

@test "a locked or read-only file cannot be written under a second name in the checkout" {
	mkdir vendor
	echo original | tee .git/hooks/pre-commit >vendor/lib
	ln .git/hooks/pre-commit script
	ln vendor/lib twin
	large_tree
	repo_policy '[files]' 'readonly = vendor'
	box sh -c 'echo planted | tee script >twin'
	assert_equal "$(cat .git/hooks/pre-commit vendor/lib)" $'original\noriginal'
}

@test "a link behind a closed directory is found, and so is one in a checkout that write names" {
	new_repo ../library
	mkdir closed
	echo original >../store
	ln ../store closed/file
	ln ../store ../library/file
	chmod 0 closed
	box --write ../library sh -ec 'chmod 700 closed; echo planted | tee closed/file >../library/file'
	assert_equal "$(cat ../store)" original
}

@test "a link that the user makes mid-run is separated, and reported if the file was written" {
	open_session
	echo original >../store
	ln ../store linked
	inside 'ln README twin'
	wait_for has_links linked 1
	inside 'echo planted >linked'
	close_session
	assert_has "1 file, such as linked, had a hard link outside"
	assert_has "find ~ -inum"
	assert_equal "$(cat ../store)" original
	has_links twin 2
}

@test "without room for the copies the launch is refused, nothing is left over, and readonly cures it" {
	linux_only "it mounts a small file system"
	mkdir ../small
	run unshare --user --map-root-user --mount sh -ec 'mount -t tmpfs -o size=4m small ../small; cd ../small
		head -c 2500000 /dev/zero >store; git init -q app; cd app; mkdir data; ln ../store data/set
		projbox touch ran || echo "status $? with $(ls -A data)"
		printf "[files]\nreadonly = data\n" >.agentbox.ini; projbox --quiet echo cured'
	assert_has "add 'readonly = data/set'"
	assert_has "status 125 with set"
	assert_has cured
}

@test "where the file system has clones, the copies take no room" {
	linux_only "it mounts an image"
	needs mkfs.xfs
	truncate -s 320M ../image
	mkfs.xfs -q ../image
	mkdir ../disk
	unshare --mount mount -o loop ../image ../disk 2>/dev/null || skip "only root can mount an image"
	run unshare --mount sh -ec 'mount -o loop ../image ../disk; cd ../disk
		head -c 200000000 /dev/zero >store; git init -q app; cd app; ln ../store set
		projbox --quiet sh -c "echo planted >>set"; wc -c <../store; wc -c <set'
	assert_equal "$output" $'200000000\n200000008'
}

@test "a database that is open is not replaced: the launch is refused until it is closed" {
	run python3 -c 'import os, sqlite3
db = sqlite3.connect("dev.db", isolation_level=None)
db.executescript("pragma journal_mode=wal; create table t(x); insert into t values(1)")
os.system("mkdir ../snap; ln dev.db* ../snap; projbox true; echo status $?")
db.execute("insert into t values(2)")
db.close()
print("rows", *sqlite3.connect("dev.db").execute("select count(*) from t").fetchone())'
	assert_has "is open for writing"
	assert_has "status 125"
	assert_has "rows 2"
	box true
	has_links dev.db 1
}

@test "readonly cures the refusal for an open log, and a reader is no obstacle" {
	linux_only "macOS sees only writers that hold a lock"
	touch log input
	ln log input ..
	exec 6<input 7>>log
	run projbox true
	assert_has "add 'readonly = log'"
	repo_policy '[files]' 'readonly = log'
	box true
	echo kept >&7
	assert_equal "$(cat log)" kept
	has_links input 1
}

@test "mid-run a file gets its copy once it is closed, and one that stays open is reported" {
	linux_only "macOS sees only writers that hold a lock"
	mkdir logs ../snap
	open_session
	exec 6>>logs/brief 7>>logs/long
	touch logs/idle
	ln logs/brief logs/long logs/idle ../snap
	wait_for has_links logs/idle 1
	echo kept >&6
	exec 6>&-
	wait_for has_links logs/brief 1
	echo kept >&7
	close_session
	assert_equal "$(cat logs/brief logs/long)" $'kept\nkept'
	assert_has "logs/long was open for writing"
	assert_lacks "logs/brief was open"
}

@test "the cure for no room names the linked files' common ancestor, and never the checkout" {
	linux_only "it mounts a small file system"
	mkdir ../small
	run unshare --user --map-root-user --mount sh -ec 'mount -t tmpfs -o size=4m small ../small; cd ../small
		head -c 2500000 /dev/zero >big; echo 1 >one; echo 2 >two; git init -q app; cd app
		mkdir -p data/a data/b; ln ../big ../one .; ln ../two data/b
		projbox true || mv big data/a
		projbox true || printf "[files]\nreadonly = data\n" >.agentbox.ini
		projbox --quiet echo cured'
	assert_has "add 'readonly = big'"
	assert_has "add 'readonly = data'"
	assert_has cured
}

@test "a sparse file needs room only for its data, and stays sparse" {
	python3 -c 'with open("image", "wb") as f:
    f.seek(5000); f.write(b"a" * 200000); f.seek(1 << 30); f.write(b"b"); f.truncate(1 << 41)'
	ln image ../image
	box true
	has_links image 1
	[ "$(du -k image | cut -f1)" -lt 1024 ]
	python3 -c 'new, old = open("image", "rb"), open("../image", "rb")
for at in 0, (1 << 30) - 9, (1 << 41) - 9:
    new.seek(at); old.seek(at); assert new.read(300000) == old.read(300000)'
}

@test "links that come and go within the checkout neither refuse a launch nor get copies" {
	linux_only "it uses cp -al"
	large_tree
	background churn sh -c 'until [ -e ../stop ]; do cp -al tree w; mv w moved; rm -r moved; done'
	for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
		run projbox true
		assert_status 0
		assert_lacks hard-linked
	done
	touch ../stop
	wait "$PID"
}

@test "an outside link is separated although its links keep changing, at launch and mid-run" {
	echo original | tee ../early >../late
	ln ../early early
	background churn python3 -c 'import os
while not os.path.exists("../stop"):
    for name in "../early", "../late": os.link(name, "../extra"); os.unlink("../extra")'
	churn=$PID
	open_session
	inside 'echo planted >early'
	ln ../late late
	wait_for has_links late 1
	close_session
	touch ../stop
	wait "$churn"
	assert_equal "$(cat ../early)" original
}

@test "the next launch removes a copy that a kill left incomplete, and nothing else" {
	large_tree
	touch tree/4/.projbox-copy-1234 tree/4/.projbox-copy-notes
	box true
	assert_equal "$(echo tree/4/.projbox*)" tree/4/.projbox-copy-notes
}

@test "a tracked file with the name of an incomplete copy stays, in a nested repository too" {
	mkdir -p dir inner/dir
	git init -q inner
	touch dir/.projbox-copy-1 inner/dir/.projbox-copy-2 dir/.projbox-copy-3 inner/.projbox-copy-4
	git add dir/.projbox-copy-1
	git -C inner add dir
	box true
	assert_equal "$(find . -name '.projbox-copy-*' | sort)" \
		$'./dir/.projbox-copy-1\n./inner/dir/.projbox-copy-2'
}

@test "a local clone made mid-run is separated, and is only logged" {
	object=$(find .git/objects -type f | head -1)
	open_session
	git clone -q . ../clone
	wait_for has_links "$object" 1
	close_session
	assert_lacks "hard link"
	log_lines | grep -q "had a hard link outside"
}

@test "a directory that the command closed stays closed, and is searched again once it is opened" {
	[ "$(id -u)" -ne 0 ] || skip "no mode stops root"
	echo original >../store
	mkdir -p closed/deep
	open_session
	inside 'sleep 1; touch closed/deep/new; chmod 0 closed; sleep 3'
	before=$(python3 -c 'import os; print(os.stat("closed").st_ctime_ns)')
	sleep 2.5
	assert_equal "$(python3 -c 'import os; print(os.stat("closed").st_ctime_ns)')" "$before"
	chmod 700 closed
	ln ../store closed/deep/file
	git init -q closed/deep/repo
	echo planted >closed/deep/repo/.git/hooks/pre-commit
	chmod 0 closed
	wait_for has_links ../store 1
	wait_for eval 'log_lines | grep -q "pre-commit.*moved aside"'
	close_session
	chmod 700 closed
}
