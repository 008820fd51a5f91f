#!/usr/bin/env bats
# `projbox changes` and `projbox undo`.
# shellcheck disable=SC2016 # scripts are quoted for other shells
# shellcheck disable=SC2030,SC2031 # each test has its own PATH

load helpers
load undo
load mac

@test "after rm -rf .git and git clean, log and changes work, and undo brings all back" {
	busy_checkout
	before=$(everything)
	run -0 box sh -c 'git clean -qfdx; git reset -q --hard; rm -rf .git 2>/dev/null; true'
	assert_has 'work was lost in this run: the repository, uncommitted changes to 2 files (README, staged), 2 untracked files (.env, notes)'
	run -125 box true
	run -0 projbox log
	assert_has 'work was lost'
	run -0 projbox changes
	assert_has 'git cannot read the repository any more'
	assert_has 'deleted   notes  (untracked)'
	assert_has 'deleted   refs/heads/topic'
	assert_has 'an entry of refs/stash  (On main: parked)'
	run -0 projbox undo --yes
	assert_equal "$(everything)" "$before"
	git fsck --no-dangling
}

@test "so it does when .git has gone altogether, in a checkout that lies in another" {
	new_repo inner
	cd inner
	busy_checkout
	mkdir below
	before=$(everything)
	box rm notes
	rm -rf .git
	cd below
	run -0 projbox log
	assert_has 'work was lost'
	projbox undo --yes
	cd "$REPO/inner"
	assert_equal "$(everything)" "$before"
}

@test "names that resemble the guard's are saved, and only a quarantined file is passed over" {
	names=(page.aside-nav.css v.aside-1-2 dir.aside-x/file .projbox-copy-notes .projbox-copy-0
		tracked.aside-0123456789ab-1 dir.aside-0123456789ab-2/file)
	mkdir dir.aside-x dir.aside-0123456789ab-2
	touch "${names[@]}"
	git add . && git commit -qm names
	echo edited | tee "${names[@]}" untracked.aside-nav.css
	before=$(everything)
	run -0 box sh -c 'git checkout -q -- .; git rm -q --cached tracked.*; rm untracked.*'
	assert_has 'work was lost in this run'
	projbox undo --yes
	assert_equal "$(everything)" "$before"
	box touch hook.aside-0123456789ab-3
	run -0 projbox changes
	assert_lacks hook.aside
}

@test "a sparse file keeps its holes in the store, and when it is restored" {
	echo data | dd of=sparse bs=1 seek=30000000 2>/dev/null
	[ "$(du -k sparse | cut -f1)" -lt 1000 ] || skip "this file system has no holes"
	before=$(everything)
	box rm sparse
	projbox undo --yes
	assert_equal "$(everything)" "$before"
	[ "$(du -k sparse | cut -f1)" -lt 1000 ]
	[ "$(store_kib)" -lt 5000 ]
}

@test "a file with terabytes of holes holds up neither a save nor an undo" {
	before=$(everything)
	box python3 -c 'for name in "README", "image": open(name, "ab").truncate(1 << 41)'
	projbox undo --yes
	[ ! -e image ]
	assert_equal "$(everything)" "$before"
}

@test "the macOS back end saves and undoes too" {
	linux_only 'the other tests run on the real one there'
	busy_checkout
	before=$(everything)
	run -0 mac --quiet sh -c 'rm -rf notes .git/objects .git/refs'
	assert_has 'work was lost in this run: the repository'
	projbox undo --yes
	assert_equal "$(everything)" "$before"
}

@test "undo shows and asks, and a second undo reverses it" {
	box sh -c 'echo run >README; echo new >new'
	run -125 projbox undo </dev/null
	assert_has 'add --yes'
	run -1 projbox undo <<<n
	assert_has 'modified  README'
	assert_equal "$(cat README)" run
	run -0 projbox undo <<<y
	assert_equal "$(cat README) $(ls)" 'hello README'
	projbox undo --yes
	assert_equal "$(cat README new)" $'run\nnew'
}

@test "undo by path or by ref leaves the rest, and a mistyped name changes nothing" {
	busy_checkout
	mkdir dir && echo one >dir/one && echo two >dir/two
	box sh -c 'rm -r dir notes; git branch -qD topic; git stash clear; echo run >README'
	run -125 projbox undo --yes dir/one nots
	assert_has "'nots' is neither a path"
	[ ! -e dir ]
	projbox undo dir/one --yes
	run=$(first_run)
	assert_equal "$(ls dir) $(cat README)" 'one run'
	(cd dir && projbox undo --yes "$run" two)
	projbox undo --yes "$run" topic
	git rev-parse topic
	assert_equal "$(git stash list)" ''
	projbox undo --yes "$run" refs/stash
	assert_equal "$(git stash list)" 'stash@{0}: On main: parked'
	assert_equal "$(cat dir/two README) $(echo not*)" $'two\nrun not*'
}

@test "what the user changed after the run is shown as such, and kept unless named" {
	busy_checkout
	box sh -c 'echo run >README; rm notes; git branch -qD topic; mkdir made; echo run >made/run'
	echo mine >README
	echo mine >made/mine
	git commit -qm mine
	mine=$(git rev-parse HEAD)
	run -0 projbox changes
	assert_has 'README  (had uncommitted changes; undo keeps it: changed after the run)'
	assert_equal "$(projbox changes --json | jq -c '[.refs[] | [.name, .later]]')" \
		'[["refs/heads/main",true],["refs/heads/topic",false]]'
	run -0 projbox undo --yes
	assert_has 'to undo a change that is kept, name it, or add --all'
	assert_equal "$(cat README notes; ls made; git rev-parse HEAD)" $'mine\nnotes\nmine\n'"$mine"
	git reflog exists refs/heads/topic
	projbox undo --yes "$(first_run)" README
	assert_equal "$(cat README)" $'hello\nedited'
}

@test "a git status after the run does not keep the run's index" {
	box sh -c 'echo new >new; git add new'
	touch README
	git status
	projbox undo --yes
	assert_equal "$(git status --porcelain)" ''
}

@test "the default is the last run that changed something, and --list has the others" {
	box rm README
	run=$(first_run)
	box true
	assert_equal "$(projbox changes --json | jq -r .run)" "$run"
	run -0 projbox changes --list
	assert_has 'true (changed nothing)'
	run -0 projbox changes "${run:0:6}"
	assert_has 'deleted   README'
	run -125 projbox changes 0123456789ab
	assert_has "no save of a run '0123456789ab'"
}

@test "the patch applies, with modes, links, odd names and binary files" {
	printf 'a\0b' >binary
	echo text | tee mode both gone $'odd\n"name' >becomes-link
	ln -s README link
	cp -a . ../copy
	box sh -c 'printf "a\0c" >binary; chmod +x mode both; echo more | tee -a both odd* >>README
		rm gone link becomes-link; ln -s x link; ln -s y becomes-link; echo new >new; chmod +x new; : >empty' 2>/dev/null
	projbox changes --patch >../patch
	git -C ../copy apply ../patch
	diff -r --no-dereference -x .git . ../copy
	[ -x ../copy/mode ]
	[ -x ../copy/both ]
	[ -x ../copy/new ]
	run -0 projbox changes --patch README
	assert_has '+more'
	assert_lacks binary
}

@test "names and text from the run stay text on a terminal" {
	box sh -c 'printf "\033[2J\n" >"$(printf "a\033[31m")"'
	run -0 projbox changes
	assert_has 'a\x1b[31m'
	run -0 python3 -c 'import pty; pty.spawn(["projbox", "changes", "--patch"])' </dev/null
	assert_has '+\x1b[2J'
}

@test "only what a build makes again is left out, and it is named" {
	printf '%s\n' node_modules data cache .env >.gitignore
	mkdir node_modules data cache
	touch node_modules/{1,2} cache/CACHEDIR.TAG
	(cd data && seq 1100 | xargs touch && head -c 9000000 /dev/urandom >large)
	echo small >.env
	before=$(cksum data/* .env)
	box sh -c 'rm -r node_modules/1 data .env .gitignore; echo .venv >.gitignore; mkdir .venv; touch .venv/1'
	run -0 projbox changes
	assert_has $'Not saved:\n  cache/  (rebuildable)\n  node_modules/  (rebuildable)'
	assert_has 'added     .venv/  (ignored; undo keeps it: not saved)'
	run -0 projbox why --write node_modules/2
	assert_has 'undo leaves it out as rebuildable'
	run -125 projbox undo --yes node_modules/1
	assert_has 'lies in node_modules, which was not saved'
	projbox undo --yes
	assert_equal "$(cksum data/* .env)" "$before"
	[ -e node_modules/2 ]
	[ -e .venv/1 ]
}

@test "a file comes back with its own bytes, though a filter or assume-unchanged hides them" {
	git config filter.upper.smudge 'tr a-z A-Z'
	git config filter.upper.clean 'tr A-Z a-z'
	echo 'filtered filter=upper' >.gitattributes
	echo TEXT >filtered
	git add . && git commit -qm more
	git update-index --assume-unchanged README
	echo local >README
	box rm filtered README
	projbox undo --yes
	assert_equal "$(cat filtered README)" $'TEXT\nlocal'
}

@test "saving, changes and undo run nothing of the repository's, and write through no link" {
	busy_checkout
	git worktree add -q ../other
	mkdir dir bin ../outside
	echo file >dir/file
	printf '#!/bin/sh\ntouch "%s/ran"\n' "$HOME" >bin/git
	chmod +x bin/git
	for hook in reference-transaction post-index-change post-checkout; do cp bin/git ".git/hooks/$hook"; done
	echo '* filter=x diff=x' >.gitattributes
	for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv core.pager; do
		git config "$key" "$REPO/bin/git"
	done
	PATH=$REPO/bin:$PATH
	box sh -c 'rm -r dir README .git/refs/heads/topic .git/refs/stash; ln -s ../outside dir; ln -s ../outside/new README'
	projbox changes --patch
	projbox undo --yes
	[ ! -e ~/ran ]
	assert_equal "$(ls ../outside; cat dir/file)" file
	[ -f .git/refs/heads/topic ]
	git
	[ -e ~/ran ]
}

@test "undo runs no git that a sandbox of another repository could have written" {
	needs strace
	busy_checkout
	git init -q ../tools
	mkdir ../tools/bin ../mine
	cp "$(command -v git)" ../mine/git
	cp ../mine/git ../tools/bin/git
	(cd ../tools && box true)
	box git branch -qD topic
	PATH=$REPO/../tools/bin:$PATH strace -f -qq -e trace=execve -o ~/ran projbox changes
	refute grep -q tools/bin/git ~/ran
	PATH=$REPO/../mine:$PATH strace -f -qq -e trace=execve -o ~/ran projbox changes
	grep -q 'execve(".*/mine/git"' ~/ran
}

@test "a wrapper round git, which a confined process could not run, leads to the git behind it" {
	needs strace
	busy_checkout
	mkdir ~/bin ~/helpers
	cp "$(command -v git)" ~/helpers/git
	printf '#!/bin/sh\nexec %s --exec-path=%s "$@"\n' "$(command -v git)" ~/helpers >~/bin/git
	chmod +x ~/bin/git
	run box git branch -qD topic
	assert_has 'commits of 1 branch (topic)'
	PATH=~/bin:$PATH run -0 strace -f -qq -e trace=execve -o ~/ran projbox changes
	assert_has topic
	grep -q 'execve(".*/helpers/git"' ~/ran
}

@test "a git that fails is reported, and undo then leaves other worktrees' branches alone" {
	busy_checkout
	git worktree add -q ../other -b other
	mkdir ~/bin
	cp /bin/false ~/bin/git
	PATH=~/bin:$PATH run box sh -c 'rm README .git/refs/heads/topic'
	assert_has 'cannot tell whether commits were lost'
	PATH=~/bin:$PATH run -0 projbox changes
	assert_has 'changes to branches and tags cannot be listed'
	PATH=~/bin:$PATH run -125 projbox undo --yes
	assert_has 'those of other worktrees'
	git -C ../other commit -q --allow-empty -m mine
	mine=$(git rev-parse other)
	PATH=~/bin:$PATH run projbox doctor
	assert_has 'bin/git failed'
	projbox undo --yes
	git rev-parse -q --verify topic
	[ "$(git rev-parse other)" = "$mine" ]
}

@test "changes fails when its output cannot be written" {
	box rm README
	for form in '' --json --patch --list; do
		run -125 sh -c "projbox changes $form >/dev/full"
		assert_has 'cannot write the output'
		run -0 sh -c "projbox changes $form >/dev/null"
	done
}

@test "undo is refused inside" {
	box rm README
	run -125 box projbox undo --yes
	assert_has 'does not work inside a sandbox'
	projbox undo --yes
	[ -e README ]
}

@test "undo does not disturb another worktree's run, but restores its branch if that was lost" {
	readable_home
	busy_checkout
	git worktree add -q ../other
	git worktree add -q ../third
	cd ../other
	background other box sh -c 'touch started; until [ -e go ]; do sleep 0.02; done
		git commit -q --allow-empty -m one; git branch side; echo x >README; git stash -q; touch committed
		until [ -e again ]; do sleep 0.02; done; git commit -q --allow-empty -m two'
	wait_for test -e started
	cd "$REPO"
	main=$(git rev-parse main)
	box sh -c 'git commit -qam run; git branch -qD topic; git update-ref -d refs/heads/third; touch started
		until [ -e ../other/committed ]; do sleep 0.02; done' 2>../report &
	wait_for test -e started
	touch ../other/go
	wait $!
	run -0 projbox undo --yes
	assert_has "may be another worktree's"
	touch ../other/again
	wait "$PID"
	assert_equal "$(git rev-parse main third)" "$main"$'\n'"$main"
	assert_equal "$(git log --format=%s other)" $'two\none\nfirst'
	assert_equal "$(git stash list | grep -c .)" 2
	git rev-parse side topic
	assert_equal "$(git -C ../other status --porcelain -uno)" ''
	git fsck --no-dangling
}

@test "undo does not bring back what the guards quarantined, and restores the hook that was the user's" {
	new_repo nested
	echo 'echo mine' >nested/.git/hooks/post-commit
	run -0 box sh -c 'for hook in pre-commit post-commit; do echo planted >nested/.git/hooks/$hook; done'
	assert_has 'moved aside'
	for _ in 1 2 3; do
		projbox undo --yes
		refute grep -r planted nested/.git/hooks
	done
	assert_equal "$(cat nested/.git/hooks/post-commit)" 'echo mine'
}

@test "a hook that the user installs during the run stays" {
	box sh -c 'rm README; touch started; while [ -e started ]; do sleep 0.02; done' &
	wait_for test -e started
	echo 'echo mine' >.git/hooks/pre-commit
	rm started
	wait $!
	run -0 projbox undo --yes
	assert_has 'the sandbox could not write it'
	[ -e README ]
	[ -e .git/hooks/pre-commit ]
}

@test "a damaged store is named, and nothing is restored" {
	echo precious >notes
	box sh -c 'rm notes README; echo new >new'
	damaged=0
	for file in "$(store)"/saves/* "$(store)/blobs/$(echo precious | git hash-object --stdin)" \
		"$(store)/blobs/$(jq -r .start "$(store)"/saves/*)" \
		"$(store)/blobs/$(git hash-object ".git/objects/$(git rev-parse HEAD:README | sed 's|..|&/|')")"; do
		cp "$file" ~/whole
		for damage in 'printf Z 1<>' ': >'; do
			eval "$damage \"\$file\""
			run -125 projbox undo --yes
			assert_has "$file is damaged or missing, so nothing was restored"
			assert_equal "$(ls)" new
			damaged=$((damaged + 1))
		done
		[[ $file != */saves/* ]] || { run -1 projbox doctor && assert_has 'FAIL  the latest save for undo is whole'; }
		cp ~/whole "$file"
	done
	assert_equal "$damaged" 8
	projbox undo --yes
	assert_equal "$(echo ./*)" './README ./notes'
}

@test "a save of a newer format is refused, and no launch removes it" {
	user_policy '[undo]' 'keep = 1'
	box rm README
	file=$(echo "$(store)"/saves/*)
	jq '.format += 1' "$file" >~/newer && cp ~/newer "$file"
	run -125 projbox undo --yes
	assert_has 'upgrade projbox'
	box touch new
	[ -e "$file" ]
}

@test "a branch with a name like git's temporary files comes back" {
	git branch tmp_idea
	box git branch -qD tmp_idea
	projbox undo --yes
	git rev-parse --verify tmp_idea
}

@test "an index that is kept keeps the shared index that it needs" {
	box git update-index --split-index
	echo mine >mine
	git -c splitIndex.maxPercentChange=100 add mine
	projbox undo --yes
	assert_equal "$(git status --porcelain)" 'A  mine'
}

@test "in a worktree of a bare repository, the default branch is this worktree's" {
	git commit -q --allow-empty -m second --date=2002-02-02T00:00
	git clone -q --bare . ../bare.git
	git -C ../bare.git worktree add -q ../main main
	cd ../main
	before=$(git rev-parse main)
	run -0 box git reset -q --hard HEAD~
	assert_has 'commits of 1 branch (main)'
	projbox undo --yes
	assert_equal "$(git rev-parse main)" "$before"
}

@test "the user stays on a branch of the run's that they have gone on with" {
	box sh -c 'git checkout -qb fix; echo run >README; git commit -qam run; git checkout -q main'
	git checkout -q fix
	run -0 projbox undo --yes
	assert_has 'it goes with something that is kept'
	assert_equal "$(git status -sb)" '## fix'
	box sh -c 'git checkout -qb more; echo more >README; git commit -qam more'
	git commit -q --allow-empty -m mine
	run -0 projbox undo --yes
	assert_has "refs/heads/more keeps its commits, the agent's too"
	assert_equal "$(git status -sb)" $'## more\n M README'
}

@test "a checkout that is gone comes back from the newest run, though an older one changed more" {
	box sh -c 'echo run >README; git commit -qam run'
	echo mine >notes && git add notes && git commit -qm mine
	box true
	local before
	before=$(git log --oneline && cat README notes)
	# The second time, the newest save is an undo's, which began with nothing.
	for _ in 1 2; do
		cd .. && rm -rf repo && mkdir repo && cd repo
		projbox undo --all --yes
		assert_equal "$(git log --oneline && cat README notes)" "$before"
	done
}

@test "HEAD does not go back to a branch that is gone, or that another worktree has now" {
	box git checkout -qb one
	git branch -qD main
	projbox undo --yes
	assert_equal "$(git status -sb)" '## one'
	box git checkout -qb two
	git worktree add -q ../other one
	projbox undo --yes
	assert_equal "$(git status -sb)" '## two'
}

@test "a merge or rebase that the run finished is not begun again under later commits" {
	git checkout -qb topic
	echo topic >README && git commit -qam topic
	git checkout -q main
	echo main >README && git commit -qam main
	for verb in merge rebase; do
		git checkout -qfb "$verb" main
		refute git "$verb" topic
		box sh -c "echo both >README; git add README; GIT_EDITOR=true git $verb --continue"
		git commit -q --allow-empty -m mine
		projbox undo --yes
		refute git "$verb" --abort
		assert_equal "$(git log -1 --format=%s)" mine
	done
}

@test "a worktree that was removed after the run comes back usable" {
	git worktree add -q ../other
	(cd ../other && echo notes >notes && box rm notes)
	git worktree remove ../other
	mkdir ../other && cd ../other
	projbox undo --yes
	projbox undo --yes "$(first_run)" .
	assert_equal "$(git status -sb)" $'## other\n?? notes'
}

@test "a ref whose name a kept one has taken does not stop the others" {
	git branch idea
	git branch other
	box git branch -qD idea other
	git branch idea/new
	run -0 projbox undo --yes
	assert_has 'something that is kept is in the way'
	git rev-parse other idea/new
}

@test "after an undo by path, another path is pointed to the run" {
	echo notes >notes && echo draft >draft
	box sh -c 'rm notes draft; echo run >README'
	projbox undo --yes draft
	run -0 projbox undo --yes README
	assert_has "projbox undo $(first_run) PATH"
	run -125 projbox undo --yes notes
	assert_has "projbox changes $(first_run)"
}

@test "what was not saved is not removed from where the run moved it" {
	echo /.venv >.gitignore
	mkdir .venv
	(cd .venv && seq 100 | while read -r n; do echo "$n" >"$n"; done && touch empty && mkdir dir)
	touch -t 200101010000 README .venv/*
	box sh -c 'mv .venv moved; mv README moved; echo new >moved/new'
	run -0 projbox undo --yes
	assert_has 'undo keeps it: not saved'
	assert_equal "$(find moved/* | wc -l | tr -d ' ') $(cat README)" '102 hello'
	projbox undo --yes "$(first_run)" moved
	[ ! -e moved ]
}

@test "a change of the sparse checkout is undone, in the index too" {
	mkdir one two && touch one/file two/file
	git add . && git commit -qm more
	git sparse-checkout set --cone one
	box git sparse-checkout set two
	projbox undo --yes
	assert_equal "$(git status --porcelain; git ls-files -t one two)" $'H one/file\nS two/file'
}
