#!/usr/bin/env bats
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session
load forge

setup() {
	common_setup
}

@test "everyday git commands work, silently" {
	git worktree add -q ../elsewhere
	run box sh -ec '
		git switch -qc topic; echo a >a; git add -A; git commit -qm a
		echo b >b; git stash -qu; git stash pop -q >/dev/null; git add -A; git commit -qm b
		git switch -q main; echo c >c; git add -A; git commit -qm c
		git rebase -q main topic; git branch -m topic renamed; git tag -am tag v1
		git gc -q; git fsck --no-dangling'
	assert_status 0
	assert_equal "$output" ""
	assert_equal "$(git log --format=%s renamed | tr '\n' ' ')" "b a c first "
	git -C ../elsewhere status
}

@test "push -u then pull work, and the tracking is there after the run" {
	start_forge
	run box sh -ec 'git switch -qc work; git commit -q --allow-empty -m w; git push -qu origin work; git pull -q origin work'
	assert_status 0
	assert_equal "$(git -C "$FORGE/app.git" log -1 --format=%s work)" w
	assert_equal "$output" ""
	assert_equal "$(git rev-parse --abbrev-ref 'work@{upstream}')" origin/work
	box sh -ec 'git pull -q; git branch -m work done'
	assert_equal "$(git config branch.done.merge)" refs/heads/work
	refute git config branch.work.remote
}

@test "other config is dropped, and the report's command keeps it" {
	run box sh -ec 'git config user.name "It'\''s Me"; git config core.pager less; git config branch.main.remote ./planted
		git config branch.main.merge "not a ref"; git config --unset core.logallrefupdates; git config user.name'
	assert_has "It's Me"
	assert_has "core.pager was dropped (it can run commands)"
	assert_has "branch.main.remote was dropped"
	assert_has "branch.main.merge was dropped"
	assert_has "git config --unset core.logallrefupdates"
	refute git config --local --get-regexp 'user|pager|branch'
	eval "$(sed -n 's/.*user.name was dropped; to keep it: //p' <<<"$output")"
	assert_equal "$(git config --local user.name)" "It's Me"
}

@test "the user's config edits and the agent's both survive a run" {
	linux_only "macos-git.bats covers the shim"
	start_forge
	open_session
	inside 'git switch -qc work --track origin/main'
	git config user.name Outside
	git config alias.x '!true'
	wait_for inside 'git config alias.x && test -L .git/config'
	assert_equal "$(inside 'git config branch.work.remote')" origin
	close_session
	assert_lacks alias.x
	assert_equal "$(git config user.name) $(git config branch.work.remote)" "Outside origin"
}

@test "a crash while tracking is carried back leaves the old config whole" {
	linux_only "macos-git.bats covers the shim"
	needs strace
	start_forge
	before=$(cat .git/config)
	run strace -f -qq -o /dev/null -P "$REPO/.git/config.projbox/config.lock" -e trace=write -e inject=write:signal=KILL projbox git branch --track work origin/main
	assert_status 125
	assert_has 'the process that writes the checkout has died'
	assert_equal "$(cat .git/config)" "$before"
}

@test "git init, clone and worktree add work in the tree, in this run and the next" {
	run box sh -ec 'git init -q fresh; git -C fresh commit -q --allow-empty -m x
		git clone -q . copy; git worktree add -q trees/one; git -C trees/one commit -q --allow-empty -m one'
	assert_status 0
	assert_equal "$output" ""
	box git -C trees/one commit -q --allow-empty -m two
	assert_equal "$(git log -1 --format=%s one)" two
}

@test "submodule update --init works, once the submodule is approved" {
	start_forge
	git clone -q --bare . "$FORGE/lib.git"
	git submodule -q add ../lib.git lib
	git commit -qm submodule
	git clone -q . ../fresh
	cd ../fresh
	git remote set-url origin "$FORGE_URL/app.git"
	projbox trust --yes
	run box git submodule -q update --init
	assert_equal "$output" ""
	[[ $(git submodule status) == " "* ]]
	[ -e lib/README ]
	box git submodule -q update --init
	box git -C lib commit -q --allow-empty -m inner
}

@test "switching between branches that differ in policy and editor settings grants nothing" {
	git switch -qc other
	mkdir .vscode
	echo '{}' >.vscode/settings.json
	repo_policy '[network]' 'allow = denied.test'
	git add -A
	git commit -qm other
	git switch -q main
	run box sh -ec 'git switch -q other; sleep 0.3; projbox why denied.test || true; git switch -q main; git status --porcelain'
	assert_status 0
	assert_has "denied: denied.test"
	assert_lacks projbox:
}

@test "a nested repository's command-running config and hooks are moved aside, and can be restored" {
	mkdir -p old/deep
	# Each directory is read-only before it has anything that the guard must take.
	run box sh -ec 'git init -q old/deep/nested; cd old/deep/nested; git commit -q --allow-empty -m x
		git config user.name Kept; cd .git; rm -r hooks; mkdir made
		printf "#!/bin/sh\ntouch $0/ran\n" >made/post-index-change; chmod +x made/*; chmod a-w made; mv made hooks
		chmod a-w .; printf "[core]\n\tfsmonitor = touch $0/ran\n" >>config
		git -C "$0" add -A 2>/dev/null' "$REPO"
	assert_has "moved aside core.fsmonitor in old/deep/nested/.git/config"
	assert_has "moved aside old/deep/nested/.git/hooks/post-index-change"
	git status
	git -C old/deep/nested status
	[ ! -e ran ]
	assert_equal "$(git -C old/deep/nested config user.name)" Kept
	eval "$(sed -n 's/.*fsmonitor.*have read it: //p' <<<"$output")"
	git status
	[ -e ran ]
}

@test "that happens while the run lasts, so kill -9 leaves nothing armed" {
	open_session
	inside 'git init -q nested && git -C nested config core.fsmonitor planted'
	wait_for refute git -C nested config core.fsmonitor
}

@test "repositories in disguise are found: bare, behind a pointer, and with odd syntax" {
	run box sh -ec 'git init -q --bare docs; git -C docs config core.pager planted
		git init -q --separate-git-dir "${NPM_CONFIG_USERCONFIG%/*}/store" pointed; git -C pointed config core.pager planted
		git init -q odd; printf "[core] pa\\\\\nger = planted\n" >>odd/.git/config
		git init -q including; git -C including config include.path ../more; printf "[core]\npager = planted\n" >including/more'
	assert_status 0
	for dir in docs pointed odd including; do refute git -C $dir config core.pager; done
}

@test "the user's own nested repository keeps its config and hooks" {
	new_repo vendored
	git -C vendored config alias.mine '!true'
	printf '#!/bin/sh\n' >vendored/.git/hooks/pre-commit
	sleep 0.02
	run box git -C vendored commit -q --allow-empty -m x
	assert_lacks "moved aside"
	git -C vendored config alias.mine
	[ -e vendored/.git/hooks/pre-commit ]
}

@test "watched files that changed are listed, ignored by git or not" {
	mkdir .vscode tools scripts
	echo '{}' | tee .vscode/tasks.json >.mcp.json
	printf '.claude/\n' >.gitignore
	echo true >scripts/lint
	ln -s ../scripts/lint tools/pre-push
	git config core.hooksPath tools
	run box sh -ec 'mkdir .claude; echo {} >.claude/settings.local.json; echo [] >.vscode/tasks.json; touch .mcp.json
		echo x >tools/pre-commit; echo x >scripts/lint; mkdir -p .git/remotes; echo x >.git/remotes/r; echo x >ordinary'
	for name in ".claude/settings.local.json was created" ".vscode/tasks.json was changed" "tools/pre-commit was created" \
		"scripts/lint was changed" ".git/remotes/r was created" "less .vscode/tasks.json"; do assert_has "$name"; done
	assert_lacks .mcp.json
	assert_lacks ordinary
}

@test "a watched link out of the checkout is reported only when it changes" {
	echo 1 >../envrc
	ln -s ../envrc .envrc
	run box true
	assert_lacks .envrc
	run box --write ../envrc sh -c 'echo 2 >.envrc'
	assert_has '.envrc was changed'
	run box ln -sf README .envrc
	assert_has '.envrc was changed'
}

@test "a file name cannot steer the terminal through the report" {
	run box sh -c 'mkdir -p .claude/hooks; echo x >".claude/hooks/$(printf "a\033[2Jb")"'
	assert_has 'a\x1b[2Jb'
	assert_lacks $'\033'
}

@test "a launch in a repository with a policy file and no hook mentions it once" {
	run projbox true
	assert_lacks "hook install"
	repo_policy '[network]'
	run projbox true
	assert_has "projbox hook install"
	run projbox true
	assert_lacks "hook install"
}

@test "links left in git directories are removed, so git outside writes through none" {
	echo original >../victim
	ln -s "$HOME/.gitconfig" .git/info/attributes
	mkdir -p prepared/refs/heads
	ln -s "$HOME/victim" prepared/refs/heads/main
	run box sh -ec 'ln -sf ~/victim .git/COMMIT_EDITMSG; rm -r .git/logs; mv prepared .git/logs; chmod 111 .git/logs/refs
		git init -q nested; ln -s ~/victim nested/.git/FETCH_HEAD; ln -s README ordinary; git gc -q 2>/dev/null || true'
	for name in .git/COMMIT_EDITMSG nested/.git/FETCH_HEAD; do assert_has "moved aside $name, a link"; done
	git commit -q --allow-empty -m mine
	assert_equal "$(cat ../victim)" original
	[ -L ordinary ]
	[ -L .git/info/attributes ]
}

@test "a repository that is put together over two runs is disarmed" {
	box sh -ec 'git init -q n; mv n/.git g; mv g/HEAD g/H; git config -f g/config core.pager planted'
	run box sh -ec 'mv g/H g/HEAD; mv g n/.git'
	# The guard may find it under either name.
	assert_has "moved aside core.pager in "
	assert_has "git config --file $REPO/n/.git/config"
	refute git -C n config core.pager
}

@test "in other repositories of the tree, chained hooks, includes, hook paths and to-do lists are covered" {
	new_repo inner
	git -C inner config include.path extra
	git -C inner config core.hooksPath tools
	sleep 0.02
	run box sh -ec 'cd inner; git config -f .git/extra core.pager planted; mkdir .git/hooks/pre-commit.d tools .git/rebase-merge
		touch .git/hooks/pre-commit.legacy .git/hooks/pre-commit.d/x tools/pre-commit
		echo "exec planted" >.git/rebase-merge/git-rebase-todo
		mkdir ../.git/rebase-merge; echo "pick 1234567 plain" >../.git/rebase-merge/git-rebase-todo'
	for part in "core.pager in inner/.git/extra" hooks/pre-commit.legacy hooks/pre-commit.d/x "inner/tools/pre-commit was changed" \
		"moved aside inner/.git/rebase-merge/git-rebase-todo"; do assert_has "$part"; done
	assert_lacks "aside .git/rebase-merge"
	assert_equal "$(git -C inner config include.path)" extra
}

@test "a sparse checkout, a filtered fetch and a renamed branch's settings last, silently" {
	linux_only "macos-git.bats covers the shim"
	start_forge
	git -C "$FORGE/app.git" config uploadpack.allowFilter true
	git config branch.main.rebase true
	run box sh -ec 'git init -q; git sparse-checkout set d; git fetch -q --filter=blob:none origin 2>/dev/null; git branch -m trunk
		chmod +x README; git diff --quiet || echo mode-noticed'
	assert_equal "$output" mode-noticed
	assert_equal "$(git sparse-checkout list) $(git config remote.origin.promisor) $(git config branch.trunk.rebase)" "d true true"
}

@test "a change is noticed in a watched directory, however large or deep" {
	user_policy '[files]' 'watch = wide, deep'
	deep=deep/1/2/3/4/5/6/7/8/9/10/11/12/13
	mkdir -p wide $deep
	seq -f wide/%g 5100 | xargs touch $deep/file
	assert_equal "$(box true 2>&1)" ''
	run box sh -c "echo x >$deep/file; for file in wide/*; do last=\$file; done; echo x >\$last"
	assert_has 'deep was changed'
	[[ $output = *wide*' was changed'* ]]
}

@test "many changes in one watched directory make one line" {
	run box sh -c 'mkdir .husky; cd .husky; touch a b c d e f'
	assert_equal "$output" "projbox: .husky has 6 changed files, and can run code outside the sandbox; read it first: grep -rn '' .husky"
}
