#!/usr/bin/env bats
# A day's git work under the macOS back end, where a shim gives git its private config.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load forge
load mac

setup() {
	common_setup
}

# silently SCRIPT: it succeeds inside, and neither git nor projbox has anything to say.
silently() {
	run mac --quiet sh -ec "$1"
	assert_equal "$status $output" "0 "
}

@test "without the shim git cannot write its config, and with it everyday commands work" {
	git worktree add -q ../elsewhere
	run ! mac --quiet "$(command -v git)" config user.name Direct
	silently '
		git switch -qc topic; echo a >a; git add -A; git commit -qm a
		echo b >b; git stash -qu; git stash pop -q >/dev/null; git add -A; git commit -qm b
		git switch -q main; echo c >c; git add -A; git commit -qm c
		git rebase -q main topic; git gc -q; git branch -m topic renamed; git tag -am tag v1
		test "$(git symbolic-ref --short HEAD)" = renamed
		git branch gone; git gc -q; git branch -qD gone; git fsck --no-dangling
		git init -q fresh; git -C fresh config user.name Fresh; git clone -q . copy
		git worktree add -q trees/one; git -C trees/one branch -m two'
	assert_equal "$(git log --format=%s renamed | tr '\n' ' ')" "b a c first "
	assert_equal "$(git branch --format='%(refname:short)' | xargs)" "elsewhere main renamed two"
	assert_equal "$(git -C trees/one branch --show-current) $(git -C fresh config user.name)" "two Fresh"
	refute git config --local user.name
}

@test "push -u, tracking branches and their renaming hold at once, and after the run" {
	start_forge
	git -C "$FORGE/app.git" branch feature main
	git config --global alias.co checkout
	silently '
		upstream() { test "$(git rev-parse --abbrev-ref "$1@{u}")" = "$2"; }
		git switch -qc work; git commit -q --allow-empty -m w; git push -qu origin work; git pull -q
		upstream work origin/work
		git branch -qu origin/main; upstream work origin/main
		git branch -m done; upstream done origin/main
		git fetch -q; git co -q feature; upstream feature origin/feature
		git branch -q --track spare origin/main; git branch --unset-upstream spare
		! git rev-parse -q --verify "spare@{u}" 2>/dev/null'
	assert_equal "$(git config --local --get-regexp '^branch\.(work|done|feature|spare)\.merge' | sort | xargs)" \
		"branch.done.merge refs/heads/main branch.feature.merge refs/heads/feature"
}

@test "an alias that starts a shell, and a new worktree, can set an upstream" {
	start_forge
	git -C "$FORGE/app.git" branch feature main
	git fetch -q
	git config --global alias.publish '!git push -qu origin "$(git branch --show-current)"'
	silently 'git switch -qc work; git publish; git worktree add -q trees/feature feature
		git worktree add -q --track -b fix trees/fix origin/main'
	assert_equal "$(git rev-parse --abbrev-ref {work,feature,fix}@\{u\} | xargs)" "origin/work origin/feature origin/main"
}

@test "a new remote and other keys work inside, in that repository alone, and never reach the real file" {
	git clone -q --bare . lib.git
	git clone -q --bare . other.git
	git -C other.git branch elsewhere main
	run -0 mac --quiet sh -ec '
		git remote add lib "$PWD/lib.git"; git fetch -q lib; git rev-parse -q --verify lib/main >/dev/null
		git remote set-url lib "$PWD/other.git"; git fetch -q lib; git rev-parse -q --verify lib/elsewhere >/dev/null
		git config user.name "It'\''s Me"; git config core.pager planted; git commit -q --allow-empty -m x
		git config --get-all user.name | xargs -0 printf "[%s]"
		git init -q fresh; git -C fresh commit -q --allow-empty -m y'
	assert_has "[Test"$'\n'"It's Me"$'\n'"]"
	assert_has "core.pager was dropped (it can run commands)"
	assert_has "remote.lib.url was dropped"
	assert_equal "$(git log -1 --format=%an) $(git -C fresh log -1 --format=%an)" "It's Me Test"
	refute git config --local --get-regexp 'user|pager|remote'
}

@test "a hook that works in another repository touches only that one, and can still refuse" {
	start_forge
	cat >.git/hooks/pre-push <<-'END'
		#!/bin/sh
		set -e
		read -r ref _
		git init -q "$TMPDIR/scratch"
		git -C "$TMPDIR/scratch" config user.name Scratch
		echo "$1 $ref $(git config user.name)" >>hooked
		[ "$ref" != refs/heads/bad ]
	END
	chmod +x .git/hooks/pre-push
	run -0 mac --quiet sh -ec 'git config user.name Mine; git branch good; git branch bad
		git push -qu origin good; ! git push -q origin bad; test "$(git config user.name)" = Mine'
	assert_equal "$(xargs <hooked)" "origin refs/heads/good Mine origin refs/heads/bad Mine"
	refute git -C "$FORGE/app.git" rev-parse -q --verify bad
}

@test "a hook that is a link to a shared script is called by its own name" {
	printf '#!/bin/sh\necho "${0##*/}"\n' >dispatch
	chmod +x dispatch
	ln -s ../../dispatch .git/hooks/post-checkout
	run -0 mac --quiet git switch -qc topic
	assert_equal "$output" post-checkout
}

@test "husky that is set up inside lints the commits of later runs, and none outside" {
	mkdir .husky
	printf '#!/bin/sh\necho linted >>lint.log\n' >.husky/pre-commit
	chmod +x .husky/pre-commit
	mac --quiet sh -ec 'git config core.hooksPath .husky; git commit -q --allow-empty -m one'
	mac --quiet git commit -q --allow-empty -m two
	git commit -q --allow-empty -m three
	assert_equal "$(xargs <lint.log)" "linted linted"
}

@test "an approved submodule is set up, and later has a private config of its own" {
	start_forge
	git clone -q --bare . "$FORGE/lib.git"
	git submodule -q add ../lib.git lib
	git commit -qm submodule
	git clone -q . ../fresh
	cd ../fresh
	git remote set-url origin "$FORGE_URL/app.git"
	projbox trust --yes
	silently 'git submodule -q update --init'
	[[ $(git submodule status) == " "* ]]
	silently 'cd lib; git switch -qc inner --track origin/main; git commit -q --allow-empty -m inner'
	assert_equal "$(git -C lib config branch.inner.merge)" refs/heads/main
	refute git config branch.inner.merge
}

@test "a submodule that was there at launch is updated, and runs its own hooks" {
	git config --global protocol.file.allow always
	new_repo ../inner
	new_repo ../lib
	git -C ../lib submodule -q add ~/inner
	git -C ../lib commit -qm inner
	git submodule -q add ~/lib 'deps/a lib'
	git submodule -q update --init --recursive
	git commit -qm lib
	git clone -q . ../upstream
	git -C ../inner commit -q --allow-empty -m newer
	git -C ../lib submodule -q update --remote
	git -C ../lib commit -qam newer
	git -C ../upstream submodule -q update --init --remote
	git -C ../upstream submodule -q add ~/inner extra
	git -C ../upstream commit -qam newer
	printf '#!/bin/sh\necho own hook\n' >'.git/modules/deps/a lib/hooks/pre-commit'
	chmod +x '.git/modules/deps/a lib/hooks/pre-commit'
	run -0 mac --quiet sh -ec 'git submodule update --init --recursive
		git pull -q --recurse-submodules ../upstream main; git -C "deps/a lib/inner" log -1 --format=%s
		git submodule -q update --init 2>/dev/null; cat extra/README
		cd deps; git -C "a lib" checkout -q HEAD~; git submodule update "a lib" | cut -d: -f1
		git submodule -q update --remote --rebase "a lib"; git status --short
		git --git-dir="../.git/modules/deps/a lib" checkout -qf; test ! -e README
		git submodule -q foreach "git commit -q --allow-empty -m x"'
	assert_equal "${lines[*]:0:4}" "newer hello Submodule path 'a lib' own hook"
}

@test "shallow fetches, relative includes, reftable and an odd path survive the view" {
	needs "$DEPS/conda/bin/git"
	PATH=$DEPS/conda/bin:$PATH
	git commit -q --allow-empty -m second
	git clone -q --ref-format=reftable . "../it's [a] \$copy*"
	cd "../it's [a] \$copy*"
	printf '[test]\nincluded = yes\n' >.shared
	git config include.path ../.shared
	git config remote.origin.url "file://$REPO"
	run -0 mac --quiet sh -ec 'git config a.b c
		git fetch -q --depth 1; test -s .git/shallow; git fetch -q --unshallow; test ! -e .git/shallow
		git config test.included; git branch -m trunk; git config alias.said "log -1 --format=%s"; git said'
	assert_equal "${lines[0]} ${lines[1]}" "yes second"
	assert_equal "$(git branch --show-current) $(git config branch.trunk.merge)" "trunk refs/heads/main"
}

@test "a shallow fetch marks the real repository before its commits appear there" {
	new_repo lib
	git -C lib commit -q --allow-empty -m second
	printf '#!/bin/sh\n[ -s .git/shallow ] || touch unmarked\n' >.git/hooks/reference-transaction
	chmod +x .git/hooks/reference-transaction
	mac --quiet sh -ec 'git config a.b c; git fetch -q --depth 1 "file://$PWD/lib" main:lib'
	[ ! -e unmarked ]
}

@test "a signal ends git as it does outside, and leaves no lock" {
	cat >send.py <<-'END'
		import os, signal, subprocess, time
		def send(kill, number, *command):
		    git = subprocess.Popen(["git", *command], start_new_session=True)
		    while not os.path.exists("begun"):
		        time.sleep(0.01)
		    os.remove("begun")
		    kill(git.pid, number)
		    print(git.wait(10), subprocess.getoutput("find .git -name '*.lock'; ls $TMPDIR | grep ^git.").split())
		signal.signal(signal.SIGINT, signal.default_int_handler)
		send(os.killpg, signal.SIGINT, "branch", "one")
		send(os.killpg, signal.SIGTERM, "branch", "two")
		send(os.kill, signal.SIGTERM, "fetch", "-q", ".", "main:three")
	END
	printf '#!/bin/sh\n[ "$1" != prepared ] || { touch begun; exec sleep 30 >/dev/null 2>&1; }\n' >.git/hooks/reference-transaction
	chmod +x .git/hooks/reference-transaction
	run -0 --separate-stderr mac --quiet python3 send.py
	assert_equal "${lines[*]}" "-2 [] -15 [] -15 []"
}

@test "a checkout can return to the branch that is being bisected or rebased" {
	for i in 1 2 3; do git commit -q --allow-empty -m "$i"; done
	silently 'git bisect start main main~3 >/dev/null; git checkout -q main; git bisect reset >/dev/null 2>&1
		git -c sequence.editor="echo break >" rebase -qi main~1 2>/dev/null; git checkout -q main; git rebase --quit'
}

@test "a wrapper or a link that leads to the shim works, and what git runs still finds ps" {
	printf '#!/bin/sh\ncommand -v ps\n' >.git/hooks/pre-commit
	chmod +x .git/hooks/pre-commit
	mkdir wrapped linked
	# The limit ends the loop that the two would otherwise make.
	silently 'ulimit -t 5; ln -s "$(command -v git)" linked
		printf "#!/bin/sh\nexec \"%s\" \"\$@\"\n" "$(command -v git)" >wrapped/git; chmod +x wrapped/git
		PATH=$PWD/wrapped:$PATH git status >/dev/null; PATH=$PWD/linked:$PATH git branch -m trunk
		test "$(git commit -q --allow-empty -m x 2>&1)" = "$(command -v ps)"'
}

@test "storing the agent's change does not lock its config under the next command" {
	git branch one
	silently 'git config branch.one.merge refs/heads/main
		copy=$(find "${BASH_ENV%/shared/*}/git" -type f); before=$(ls -i "$copy"); ln "$copy" "$copy.held"
		sleep 0.3; test "$(ls -i "$copy")" = "$before"'
}

@test "the user's edits reach the sandbox and win, while the agent's upstreams are stored" {
	git remote add origin ../origin
	for i in 1 2 3 4 5; do git branch agent$i; done
	background run mac --quiet sh -ec '
		# As between any two writers of a config, either may find it locked.
		for i in 1 2 3 4 5; do
			until said=$(git config branch.agent$i.merge refs/heads/main 2>&1); do echo "$said" | grep -q "not lock"; done
		done
		until git config branch.user20.merge >/dev/null; do sleep 0.05; done
		git config branch.agent1.merge'
	for i in $(seq 20); do wait_for git config "branch.user$i.merge" refs/heads/main; done
	wait "$PID"
	assert_equal "$(git config --local --get-regexp '^branch\.' | wc -l | xargs)" 25
	assert_equal "$(cat "$SCRATCH/run.out")" refs/heads/main
}

@test "login shells find the shim, and still read the user's files" {
	needs zsh
	mkdir ~/zsh
	echo 'export ZDOTDIR=~/zsh' >~/.zshenv
	echo 'export PATH=/usr/bin:/bin:$PATH READ=profile' | tee ~/zsh/.zprofile >~/.bash_profile
	echo 'READ=$READ,env' >~/env.sh
	BASH_ENV=~/env.sh run -0 mac --quiet sh -ec '
		zsh -lc "git config a.b \$READ; zsh -lc \"git config a.c nested\""; bash -lc "git config a.d \$READ"
		git config --get-regexp "^a\." | xargs'
	assert_equal "${lines[0]}" "a.b profile a.c nested a.d profile,env"
	run -0 mac --quiet bash -xc true
	assert_equal "$output" "+ true"
}
