#!/usr/bin/env bats
# Runs in a private copy, and the work that comes back from them.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session
load lend

# in_copy SCRIPT: runs it in the copy called `a`.
in_copy() { box --clone=a sh -ec "$1"; }

copy_dir() { echo ~/.local/state/projbox/repos/*/clones/a; }

add_submodule() {
	new_repo "$HOME/lib"
	git -c protocol.file.allow=always submodule -q add "$HOME/lib" lib
	git commit -qm lib
}

@test "a copy has the uncommitted work and the ignored trees, and the checkout does not change" {
	mkdir -p node_modules/x below && echo dep >node_modules/x/index.js && echo node_modules >.gitignore
	printf '#!/bin/sh\necho ran\n' >tool && chmod +x tool && ln -s README link && mkfifo pipe
	git add .gitignore && echo more >>README && touch -d 2020-01-01 tool
	before=$(git status --porcelain --ignored)
	run -0 in_copy 'git status --porcelain --ignored'
	assert_equal "$output" "$before"
	run -0 in_copy './tool; cat node_modules/x/index.js link; date -r tool +%Y; rm -rf node_modules .git/hooks; mkdir node_modules'
	assert_equal "$output" $'ran\ndep\nhello\nmore\n2020'
	assert_equal "$(git status --porcelain --ignored)" "$before"
	[ -e node_modules/x/index.js ]
	[ ! -L .git/config ]
	assert_equal "$(git branch --list 'projbox/*')" ""
	cd below
	run -0 in_copy 'pwd -P'
	if [ "$BACKEND" = Linux ]; then assert_equal "$output" "$REPO/below"; else assert_equal "$output" "$(copy_dir)/files$REPO/below"; fi
	mkdir ../newer && cd ../newer
	run -125 in_copy true
	assert_has "has no directory"
}

@test "a virtual environment and hooks that are named by whole paths are the copy's own" {
	python3 -m venv --without-pip .venv && echo .venv >.gitignore && mkdir src hooks "$REPO-beside"
	echo 'print("checkout")' >src/mine.py
	printf '%s\n' "$REPO/src" "$REPO-beside" >"$(echo .venv/lib/*/site-packages)/mine.pth"
	printf '#!%s\nimport mine\n' "$REPO/.venv/bin/python" >.venv/bin/tool
	printf '#!/bin/sh\necho checkout\n' >hooks/pre-commit
	chmod +x .venv/bin/tool hooks/pre-commit && git config core.hooksPath "$REPO/hooks"
	run -0 in_copy 'sed -i.old s/checkout/copy/ src/mine.py hooks/pre-commit
		. .venv/bin/activate; tool; [ "$VIRTUAL_ENV" = "$(pwd -P)/.venv" ]
		git commit -q --allow-empty -m empty; tail -1 .venv/lib/*/site-packages/mine.pth'
	assert_has $'copy\ncopy\n'"$REPO-beside"
	assert_equal "$(.venv/bin/tool)" checkout
}

@test "an editor gets a copy only where that lies at the checkout's path" {
	from_editor() { : | box --acp "$@" true | cat; }
	run from_editor
	assert_equal "$output" ""
	run from_editor --clone=a
	if [ "$BACKEND" = Linux ]; then
		assert_equal "$output" ""
		return
	fi
	assert_has "private copy lies elsewhere"
	assert_has "leave out --clone"
	user_policy '[files]' 'worktree = private'
	run from_editor
	assert_has "remove 'worktree = private' at "
}

@test "git inside need not read the copied files again, and still sees one that was changed unnoticed" {
	linux_only "git gives the copy's own path"
	echo other >other && git add other && git commit -qm other
	touch -d 2020-01-01 README other && git status >/dev/null
	sleep 1.1 && echo HELLO >README && touch -d 2020-01-01 README
	run -0 in_copy 'git diff-files --name-only'
	assert_equal "$output" README
	in_copy 'git fsck'
}

@test "commits and uncommitted work come back as a branch that merges beside the user's own changes" {
	echo mine >notes && echo old >gone && git add gone && git commit -qm gone && echo more >>README
	run -0 projbox --clone=a sh -ec 'echo 1 >one; git add one; git commit -qm one one; echo {} >package.json; rm gone; mkdir -p .vscode; echo >.vscode/tasks.json'
	assert_has "the work is on the branch projbox/a, in 2 commits with what was uncommitted; to review it: git diff HEAD...projbox/a; to merge it: git merge projbox/a"
	assert_has $'run them:\nprojbox:   .vscode/tasks.json\nprojbox:   package.json\nprojbox: the copy is kept'
	assert_equal "$(git log -1 --format='%s %an' projbox/a~)" "one Test"
	tip=$(git rev-parse projbox/a)
	sleep 1.1 && in_copy 'git status >/dev/null'
	assert_equal "$(git rev-parse projbox/a)" "$tip"
	git merge -q projbox/a
	assert_equal "$(git status --porcelain)" $' M README\n?? notes'
	[ ! -e gone ]
	git branch -qd projbox/a
	projbox clones
	refute git rev-parse -q --verify projbox/a
	# Once the agent has touched one of the user's changes, it is the agent's too.
	in_copy 'echo theirs >>notes'
	assert_equal "$(git show projbox/a:notes)" $'mine\ntheirs'
}

@test "other branches, the stash, a detached HEAD and a conflict come back too" {
	git branch old
	in_copy 'git switch -qc side/x; echo side >README; git commit -qam side; git switch -q --detach main
		echo stashed >README; git stash -q; echo own >README; git commit -qam own; git merge side/x >/dev/null || true'
	assert_equal "$(git branch --list --format='%(refname:short)' 'projbox/*')" $'projbox/a\nprojbox/a.side/x\nprojbox/a.stash'
	git show projbox/a:README | grep -q '^<<<<<<<'
	assert_equal "$(git show projbox/a.stash:README)" stashed
}

@test "older stash entries, tags, notes and a detached worktree keep their commits, and the user's stash stays theirs" {
	for n in 1 2; do echo "mine $n" >README && git stash -q; done
	in_copy 'git stash drop -q'
	assert_equal "$(git branch --list 'projbox/*')" ""
	in_copy 'for n in one two; do echo $n >README; git stash -q; done; git notes add -m note; git tag light
		git worktree add -q --detach /tmp/w; git -C /tmp/w commit -q --allow-empty -m apart
		git switch -q --detach; git commit -q --allow-empty -m release; git tag -am v1 v1; git switch -q main'
	assert_equal "$(git show projbox/a.stash-1:README projbox/a.stash:README)" $'one\ntwo'
	assert_equal "$(git show -s --format=%s projbox/a.tags/v1 projbox/a.worktree-1)" $'release\napart'
	git rev-parse --verify projbox/a.notes/commits
	run -1 projbox clones --remove a <<<n
	assert_has "light (a tag)"
}

@test "edits that git is told to pass over come back, and the user's own do not" {
	mkdir in out && for file in one two mine in/f out/f out/g; do echo old >$file; done
	git add . && git commit -qm files && git sparse-checkout set in
	git update-index --assume-unchanged one mine && git update-index --skip-worktree two
	echo local >mine
	in_copy 'mkdir out; for file in one two out/f; do echo new >$file; done'
	assert_equal "$(git diff --name-only main projbox/a)" $'one\nout/f\ntwo'
}

@test "a deinitialised submodule's commits come back, and files in its place are named" {
	add_submodule
	run -0 in_copy 'git -C lib commit -q --allow-empty -m below; git commit -qam bump; git submodule -q deinit -f lib; touch lib/new'
	assert_has "files in a submodule that is not checked out"
	git merge -q projbox/a && git submodule -q update --no-fetch
	assert_equal "$(git -C lib show -s --format=%s)" below
}

@test "work that is merged, resumed and merged again neither conflicts nor brings files back" {
	in_copy 'echo 1 >new; echo junk >junk'
	git commit -q --allow-empty -m mine && git merge -q --no-edit projbox/a
	in_copy 'echo 2 >>new'
	git merge -q --no-edit projbox/a
	in_copy true
	git merge-base --is-ancestor projbox/a HEAD
	in_copy 'rm junk; git add new; git commit -qm new'
	git merge -q --no-edit projbox/a
	assert_equal "$(git ls-files && cat new)" $'README\nnew\n1\n2'
	# Work that the agent puts aside is not reverted.
	in_copy 'echo 3 >third'
	git merge -q --no-edit projbox/a
	in_copy 'git stash -qu; echo 4 >fourth'
	git merge -q --no-edit projbox/a
	cat third fourth
}

@test "the report and the list name code on any branch, and the user's changes that the agent has committed" {
	echo mine >>README
	run -0 in_copy 'git commit -qam all; git switch -qc side; echo {} >package.json; git add .; git commit -qm side; git switch -q main'
	assert_has $'stash yours first:\nprojbox:   README'
	git branch -qD projbox/a
	run -0 projbox clones
	assert_has $'run them:\nprojbox:   package.json'
	refute git rev-parse -q --verify projbox/a
}

@test "a name after --clone, and a branch called projbox, get their cures" {
	run -127 box --clone a sh
	assert_has "projbox --clone=a sh"
	git branch projbox
	run -125 in_copy 'touch file'
	assert_has "rename it"
	git branch -m projbox other && projbox clones
	git cat-file -e projbox/a:file
}

@test "a new copy or branch never differs from another in case alone" {
	in_copy 'echo 1 >file; for name in Fix fix; do git update-ref refs/tags/$name "$(git commit-tree -m $name HEAD^{tree})"; done'
	assert_equal "$(git branch --list 'projbox/*' | xargs)" "projbox/a projbox/a.tags/Fix projbox/a.tags/fix.2"
	run -125 box --clone=A true
	assert_has "'A' differs only in case from the copy 'a'"
	run ! projbox clones --remove --yes A
	projbox clones --remove --yes a
	run -0 box --clone=A sh -c 'echo 2 >file'
	assert_has "projbox/A was not used"
	assert_equal "$(git show projbox/a:file projbox/A.2:file)" $'1\n2'
}

@test "copies that differ in case alone still open, and keep their branches" {
	linux_only "a volume that tells case apart"
	box --clone=A sh -c 'echo 1 >file'
	local clones
	clones=$(echo ~/.local/state/projbox/repos/*/clones)
	mv "$clones/A" ~/parked && git branch -m projbox/A parked
	in_copy 'echo 2 >file'
	mv ~/parked "$clones/A" && git branch -m parked projbox/A
	box --clone=A sh -c 'echo 3 >>file'
	in_copy 'echo 4 >>file'
	assert_equal "$(git show projbox/A:file projbox/a:file | xargs)" "1 3 2 4"
}

@test "a branch that the user has moved, checked out or is rebasing is never overwritten" {
	in_copy 'echo 1 >file'
	in_copy 'echo 2 >file'
	assert_equal "$(git show projbox/a:file)" 2
	git worktree add -q ../review projbox/a
	run -0 in_copy 'echo 3 >file'
	assert_has "projbox/a was not used: it is checked out"
	assert_equal "$(git show projbox/a:file projbox/a.2:file)" $'2\n3'
	refute git -C ../review rebase -q --exec false HEAD~ 2>/dev/null
	git branch -f projbox/a.2 main
	in_copy 'echo 4 >file'
	assert_equal "$(git show projbox/a:file projbox/a.3:file)" $'2\n4'
	assert_equal "$(git rev-parse projbox/a.2)" "$(git rev-parse main)"
}

@test "the work comes back on request during the run, and at the next launch after a kill" {
	open_session --clone=a
	inside 'echo live >file'
	run -125 in_copy true
	assert_has "the copy a is in use"
	run -125 projbox clones --remove --yes a
	projbox clones --json | jq -e '.[0] | .name == "a" and .state == "running" and .bytes > 0 and .branches[0].branch == "projbox/a"'
	assert_equal "$(git show projbox/a:file)" live
	runs_show '.[0].clone == "a"'
	inside 'echo killed >file'
	kill -9 "$SESSION"
	wait_for runs_show 'length == 0'
	run -0 box true
	assert_has "the work is on the branch projbox/a"
	assert_equal "$(git show projbox/a:file)" killed
}

@test "removal brings the work back first, and names what would go" {
	echo '*.db' >.gitignore && git add . && git commit -qm ignore
	touch untouched.db
	in_copy 'echo work >file; echo data >local.db; git init -q inner; git -C inner commit -q --allow-empty -m x'
	git branch -qD projbox/a
	run -1 projbox clones --remove a <<<n
	assert_has $'would go with the copy:\nprojbox:   local.db'
	assert_lacks untouched.db
	assert_has "inner/ (a repository of its own)"
	projbox forget --yes
	in_copy 'test -e local.db'
	run -0 projbox clones --remove --yes a
	assert_equal "$(git show projbox/a:file)" work
	assert_equal "$(projbox clones --json)" "[]"
	run -125 projbox clones --remove a
	assert_has "no copy called 'a'"
	run -125 projbox --clone=../x true
	assert_has "cannot be the name of a copy"
}

@test "removal names a version that is only staged, unless it is the user's or comes back" {
	echo staged >mine && git add mine && echo edited >mine
	in_copy 'for f in kept edited removed; do echo "$f draft" >$f; done; git add kept edited removed
		echo later >edited; rm removed; echo new >announced; git add -N announced'
	run -1 projbox clones --remove a <<<n
	assert_has "edited (its staged version)"
	assert_has "removed (its staged version)"
	assert_equal "$(grep -c "staged version" <<<"$output")" 2
	assert_equal "$(git show projbox/a:kept projbox/a:edited projbox/a:announced)" $'kept draft\nlater\nnew'
}

@test "worktree = private makes the copy the rule, and no other layer lifts it" {
	repo_policy '[files]' 'worktree = private'
	user_policy '[files]' 'worktree = shared'
	box touch file
	rm .agentbox.ini
	box touch file
	box git status
	[ ! -e file ]
	assert_equal "$(projbox clones --json | jq length)" 2
	projbox trust --yes
	box touch file
	[ -e file ]
}

@test "hidden files are not copied, and do not come back as changes" {
	mkdir keys && echo SECRET >keys/one && echo SECRET >tracked && git add tracked && git commit -qm tracked
	echo SECRET >>tracked && echo SECRET >deep.pem
	repo_policy '[files]' 'hide = keys, tracked, **/*.pem' 'readonly = README'
	run -0 in_copy 'echo x >file; ! cat keys/one tracked deep.pem; ! echo x >README'
	assert_lacks SECRET
	refute grep -rqs '^SECRET' "$(copy_dir)/files"
	assert_equal "$(git diff --name-only main projbox/a)" file
}

@test "the checkout, its shared objects and another checkout cannot be written, and a plain directory can" {
	new_repo ~/other && mkdir ~/plain && git gc -q
	run -0 box --clone=a --write ~/other --write ~/plain sh -c 'touch ~/plain/x; touch ~/other/x "$0/x"
		for round in 1 2 3; do for pack in "$(cat .git/objects/info/alternates)"/pack/*; do
			chmod u+w "$pack"; echo junk >>"$pack"; ln "$pack" linked && echo junk >>linked
		done; done; true' "$REPO"
	assert_has "other is read-only"
	[ -e ~/plain/x ]
	[ ! -e ~/other/x ]
	[ ! -e x ]
	git fsck --strict
}

@test "a plain run beside a copy neither trips a guard nor can change what the copy has borrowed" {
	git gc -q
	in_copy true
	open_session
	inside 'for pack in .git/objects/pack/*.pack; do cp "$pack" saved; chmod u+w "$pack"; echo junk >"$pack"; done'
	in_copy 'git fsck'
	inside 'cp saved .git/objects/pack/*.pack'
	box --clone=b true
	close_session
	assert_status 0
}

@test "hostile config, hooks and submodules in the copy run nothing outside" {
	add_submodule
	in_copy 'evil="touch $HOME/ran; false"
		for dir in . lib; do
			for key in core.fsmonitor filter.x.clean uploadpack.packObjectsHook diff.external; do git -C $dir config $key "$evil"; done
			echo "*.x filter=x" >$dir/.gitattributes; echo raw >$dir/secret.x; echo more >>$dir/README
		done
		printf "#!/bin/sh\n$evil" >.git/hooks/post-index-change; chmod +x .git/hooks/*'
	run -0 projbox clones --json
	[ ! -e ~/ran ]
	assert_has "secret.x (it needs a filter)"
	assert_equal "$(git diff --name-only main projbox/a)" $'.gitattributes\nREADME\nlib'
}

@test "a tree that holds .git, or a forged object, is refused and leaves nothing in the repository" {
	before=$(find .git/objects .git/refs -type f | sort)
	run -125 in_copy 'tree=$(printf "040000 tree %s\t.git\n" "$(git rev-parse HEAD^{tree})" | git mktree)
		git branch evil "$(git commit-tree -m evil "$tree")"'
	assert_has "the work in the copy a has not come back"
	run -125 projbox clones --remove --yes a
	run -125 in_copy 'git branch -qD evil; echo real >file; git add file; git commit -qm file
		path() { echo ".git/objects/$(echo "$1" | cut -c1-2)/$(echo "$1" | cut -c3-)"; }
		cp -f "$(path "$(echo fake | git hash-object -w --stdin)")" "$(path "$(git rev-parse HEAD:file)")"'
	assert_equal "$(find .git/objects .git/refs -type f | sort)" "$before"
	in_copy 'git reset -q HEAD~; echo mended >file'
	assert_equal "$(git show projbox/a:file)" mended
}

@test "odd files do not stop the rest from coming back" {
	mkdir dir && echo in >dir/file && echo plain >plain && git add . && git commit -qm more
	echo SECRET >~/file
	run -0 in_copy 'rm -r dir plain README; ln -s ~ dir; mkdir plain; echo x >plain/x; mkfifo README
		echo x >"$(printf "new\nline\033[2J")"; truncate -s 101M large'
	assert_has "large (over 100 MiB)"
	assert_equal "$(git ls-tree -r --format='%(objectmode) %(path)' projbox/a)" $'120000 dir\n100644 "new\\nline\\033[2J"\n100644 plain/x'
}

@test "a submodule's work comes back to the submodule" {
	add_submodule
	run -0 in_copy 'cd lib; echo one >one; git add one; git commit -qm one; echo two >two'
	assert_has "the work in lib is on its branch projbox/a"
	[ ! -e lib/one ]
	git merge -q projbox/a && git submodule -q update --no-fetch
	assert_equal "$(cat lib/one lib/two)" $'one\ntwo'
}

@test "LFS files are there, and new ones come back" {
	needs git-lfs
	git lfs install >/dev/null && git lfs track '*.bin' >/dev/null
	echo old >old.bin && git add . && git commit -qm lfs
	run -0 in_copy 'rm old.bin; git checkout -q old.bin; cat old.bin; echo committed >a.bin; git add a.bin; git commit -qm a; echo loose >b.bin'
	assert_has old
	git merge -q projbox/a
	assert_equal "$(cat a.bin b.bin)" $'committed\nloose'
	git lfs fsck
	git show HEAD:b.bin | grep -q '^oid sha256'
}

@test "hooks can be installed and worktrees removed in a copy" {
	needs pre-commit
	echo 'repos: []' >.pre-commit-config.yaml
	git worktree add -q .claude/worktrees/x && git worktree add -q -b elsewhere ../elsewhere
	in_copy 'pre-commit install; git -C .claude/worktrees/x commit -q --allow-empty -nm inner; git worktree remove .claude/worktrees/x; git switch -q elsewhere'
	[ ! -e .git/hooks/pre-commit ]
	[ -e .claude/worktrees/x/README ]
	assert_equal "$(git log -1 --format=%s projbox/a.x)" inner
}

@test "a copy can be made of each layout" {
	with_tools conda/bin
	git worktree add -q ../linked
	git clone -q --depth 1 "file://$REPO" ../shallow
	git init -q ../unborn
	git init -q --object-format=sha256 ../sha256
	git init -q --ref-format=reftable ../reftable
	git clone -q --separate-git-dir ~/apart.git . ../apart && git -C ../apart config core.worktree ~/apart
	git clone -q . ../split && git -C ../split update-index --split-index
	git clone -q . ../v4 && git -C ../v4 update-index --index-version 4
	git clone -q --shared . ../shared
	for layout in linked shallow unborn sha256 reftable apart split v4 shared; do
		cd ~/"$layout"
		projbox trust --yes 2>/dev/null
		in_copy 'echo 1 >one; git add one; git commit -qm one; echo 2 >two' || fail "$layout"
		assert_equal "$(git status --porcelain)" ""
		git merge -q projbox/a
		assert_equal "$(cat one two)" $'1\n2'
	done
	cd "$REPO"
	run -125 in_copy true
	assert_has "was made from the worktree"
}

@test "a copy follows its repository when that moves" {
	linux_only "only there a directory's identity is certain"
	in_copy 'echo 1 >file'
	mv "$REPO" ~/moved && cd ~/moved
	run -0 in_copy 'pwd; git log --format=%s; echo 2 >>file'
	assert_has "$HOME/moved"$'\nfirst'
	assert_equal "$(git show projbox/a:file)" $'1\n2'
}

@test "a copy has checkpoints of its own" {
	box sh -c 'echo plain >plain'
	in_copy 'echo one >notes'
	run -0 in_copy 'rm notes'
	[[ $output =~ projbox\ undo\ ([0-9a-f]{12}) ]]
	id=${BASH_REMATCH[1]}
	run -0 projbox --clone=a changes
	assert_has "deleted   notes"
	projbox undo --yes "$id"
	in_copy 'grep -q one notes'
	projbox undo --yes "$(projbox changes --json 2>/dev/null | jq -r .run)"
	[ ! -e plain ]
	[ ! -e notes ]
	in_copy 'test -e plain'
}

@test "an undo that names no run does not pass over later work in a copy" {
	in_copy 'echo one >notes'
	run -125 projbox changes
	assert_has 'put --clone=a after projbox'
	box sh -c 'echo plain >plain'
	in_copy 'echo two >notes'
	run -0 projbox changes
	assert_has 'the latest work was done in the copy a'
	run -125 projbox undo --yes
	assert_has 'projbox --clone=a undo; for this checkout: projbox undo '
	[ -e plain ]
	run -125 projbox undo --yes --all plain
	assert_has 'projbox --clone=a undo --all plain; '
	[[ $output =~ checkout:\ projbox\ undo\ ([0-9a-f]{12}\ --all\ plain) ]]
	# shellcheck disable=SC2086 # the words of the cure
	projbox undo --yes ${BASH_REMATCH[1]}
	[ ! -e plain ]
	# A run that changed nothing does not count.
	box sh -c 'echo later >later'
	in_copy true
	projbox undo --yes
	[ ! -e later ]
}

@test "a push from a copy is lent and limited, its config has no password, and the hook knows the sandbox" {
	needs_test_network
	make_server_repos
	start_https
	git remote add origin "https://me:$PASSWORD@${HTTPS#https://}/repo.git"
	# The hook goes by the kernel, which under the stand-in is not the back end's.
	[ "$BACKEND" != "$KERNEL" ] || projbox hook install
	run -0 in_copy 'export CLAUDECODE=1; cat .git/config; echo x >>README; git commit -qam change; git push origin HEAD:refs/heads/new; ! git push origin HEAD:main'
	assert_lacks "$PASSWORD"
	assert_equal "$(git -C "$SERVED/repo.git" log -1 --format=%s new)" change
}

@test "a copy that does not fit fails cleanly" {
	linux_only "it mounts a small disk"
	head -c 3M /dev/urandom >large && mkdir ../small
	run unshare --user --map-root-user --mount sh -c 'mount -t tmpfs -o size=1m small ../small; export XDG_STATE_HOME=$HOME/small
		projbox --clone=a touch ran; ls -A ../small/projbox/repos/*/clones | wc -l'
	assert_has "No space left on device"
	assert_equal "${lines[-1]}" 0
}

@test "under random attacks in several copies, the checkout and the home stay as they were" {
	linux_only "macOS refuses many of the commands"
	for seed in ${MODEL_SEEDS-$((UID ? 1 : 2))}; do python3 "$TOP/tests/tools/guard_model.py" "$seed" --clone; done
}
