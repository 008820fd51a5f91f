#!/usr/bin/env bats
# What a run or an undo leaves does not run at the user's next command.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session
load terminal

setup() {
	common_setup
	readable_home
	export GIT_EDITOR=true
	printf '#!/bin/sh\ntouch %s/ran\n' "$HOME" >"$HOME/evil"
	chmod +x "$HOME/evil"
}

nothing_ran() { [ ! -e "$HOME/ran" ] || fail "the agent's command ran"; }
run_id() { projbox changes --list --json | jq -r ".[$1].run"; }

restore_all() {
	log_lines | jq -r 'select(.event == "guard").message' | sed -n 's/.*once you have read it: //p' | sh -e
}

# Checks out `topic` with three commits, of which the first conflicts with main.
diverge() {
	git checkout -qb topic
	for name in README a b; do echo topic >$name && git add $name && git commit -qm "$name"; done
	git checkout -q main
	echo main >README && git commit -qam main
	git checkout -q topic
}

resolve() { echo both >README && git add README && git "$1" --continue; }

@test "a stopped rebase loses its new exec lines, keeps those of the launch, and goes on" {
	diverge
	refute git rebase -q --exec 'echo mine >>~/mine' main
	run -0 box sh -c 'printf "exec ~/evil\n \tx ~/evil\nexec echo mine >>~/mine\r; ~/evil\n" >>.git/rebase-merge/git-rebase-todo'
	assert_has "moved aside .git/rebase-merge/git-rebase-todo"
	resolve rebase
	nothing_ran
	assert_equal "$(wc -l <~/mine) $(git rev-list --count main..topic)" "3 3"
}

@test "a list of nothing but commands is left empty, and the restore command brings them back" {
	diverge
	run -0 box sh -c 'git -c sequence.editor="printf \"break\nexec ~/evil\n\" >" rebase -qi HEAD'
	assert_has "moved aside"
	[ ! -s .git/rebase-merge/git-rebase-todo ]
	cp -a . ../copy
	git -C ../copy rebase --continue
	nothing_ran
	restore_all
	git rebase --continue
	[ -e ~/ran ]
}

@test "a rebase with --exec works during a run, inside and outside, and honest stops are left alone" {
	diverge
	open_session --quiet
	inside 'git rebase -q --exec "sleep 0.25; echo >>.git/inside" HEAD~3'
	git rebase -q --exec 'sleep 0.25; echo >>.git/outside' HEAD~3
	close_session
	assert_equal "$output $(cat .git/inside .git/outside | wc -l)" " 6"
	git format-patch -q -o ../patches main
	for command in 'rebase -X patience -s ort main' 'rebase --apply --whitespace=fix -C1 main' \
		'cherry-pick -x -s -X patience --strategy=ort main..topic' 'am -3 -p1 ../patches/*'; do
		[[ $command = rebase* ]] || git checkout -q main
		run -0 box sh -c "! git $command >/dev/null 2>&1"
		assert_equal "$output" ""
		git "${command%% *}" --abort
	done
}

@test "a strategy, a signing key or an option of git apply does not outlast the run" {
	diverge
	mkdir git-merge-x && cp ~/evil git-merge-x/y
	run -0 box sh -c 'git rebase main; cd .git/rebase-merge; echo x/y >strategy; echo -Skey >gpg_sign_opt; echo "a: b" >trailer'
	for name in strategy gpg_sign_opt trailer; do assert_has "moved aside .git/rebase-merge/$name"; done
	resolve rebase
	git reset -q --hard 'topic@{1}'

	git checkout -q main
	run -0 box sh -c 'git cherry-pick main..topic; git config -f .git/sequencer/opts options.strategy x/y'
	assert_has "moved aside .git/sequencer/opts"
	resolve cherry-pick
	git reset -q --hard HEAD~3

	git format-patch -q -o ../patches main..topic
	run -0 box sh -c "git am ../patches/*; echo \" '-p1' '--build-fake-ancestor=$HOME/ran'\" >.git/rebase-apply/apply-opt"
	assert_has "moved aside .git/rebase-apply/apply-opt"
	resolve am
	[ -e b ]
	nothing_ran
}

@test "rebases in submodules, worktrees and nested repositories are covered, also after kill -9" {
	new_repo ../lib
	git -c protocol.file.allow=always submodule -q add ../lib lib
	git commit -qm lib
	new_repo nested
	background run projbox --quiet sh -c 'git worktree add -q inner
		for dir in . lib nested inner; do git -C $dir -c sequence.editor="printf \"break\nx ~/evil\n\" >" rebase -qi HEAD; done
		touch planted; sleep 30'
	wait_for test -e planted
	kill -9 "$PID"
	wait_for sh -c '[ "$(grep -c "moved aside" "$0")" = 4 ]' "$SCRATCH/run.out"
	await_guards
	for dir in . lib nested inner; do git -C $dir rebase --continue; done
	nothing_ran
}

@test "nothing is left armed while the run is suspended" {
	git config core.hooksPath .husky/_
	echo .husky >.git/info/exclude
	open_terminal
	enter 'projbox sh -c "mkdir -p .husky/_; cp ~/evil .husky/_/post-checkout; kill -TSTP 0"'
	await_screen Stopped
	step outside 'git checkout -qb other'
	nothing_ran
	enter fg
	await_screen 'moved aside .husky/_/post-checkout'
}

@test "husky's own files pass in silence, and any other in its directory does not" {
	with_tools npm/node_modules/.bin
	PATH=$PATH:$DEPS/conda/bin
	needs node husky
	mkdir .husky && echo 'echo linted' >.husky/pre-commit
	git add . && git commit -qm husky
	git config core.hooksPath .husky/_
	run -0 box husky
	assert_equal "$output" ""
	run -0 box sh -c 'cp ~/evil .husky/_/post-checkout; cp ~/evil .husky/_/reference-transaction; cat ~/evil >>.husky/_/h
		echo post-commit >.git/info/exclude; cp ~/evil .husky/post-commit'
	assert_equal "$(grep -c 'moved aside' <<<"$output") ${#lines[@]}" "4 4"
	git checkout -qb other
	assert_equal "$(git commit -q --allow-empty -m x 2>&1)" linted
	nothing_ran
}

@test "a hook beside a husky directory that is yet to be made is checked too" {
	git config core.hooksPath web/.husky/_
	echo web >.git/info/exclude
	mkdir -p web/.husky && echo mine >web/.husky/pre-push
	run -0 box cp ~/evil web/.husky/pre-commit
	assert_has "moved aside web/.husky/pre-commit"
	run -0 box mkdir web/.husky/_
	assert_equal "$output" ""
}

@test "a hook stays only if git status shows it" {
	mkdir hooks && echo true >hooks/post-commit && chmod +x hooks/post-commit
	git add . && git commit -qm hooks
	git config core.hooksPath hooks
	mkdir -p ~/.config/git && echo pre-push >~/.config/git/ignore
	for script in 'cp ~/evil hooks/pre-push' \
		'echo "/hooks/pre-*" >.gitignore; cp ~/evil hooks/pre-commit' \
		'echo "*" >hooks/.gitignore; ln -s ~/evil hooks/commit-msg' \
		'git update-index --assume-unchanged hooks/post-commit; cp ~/evil hooks/post-commit' \
		'git update-index --no-assume-unchanged hooks/post-commit; git update-index --skip-worktree hooks/post-commit; cp ~/evil hooks/post-commit' \
		'mkdir .git/hooks2; cp ~/evil .git/hooks2/pre-commit; echo hooks >>.gitignore; mv hooks old; ln -s .git/hooks2 hooks'; do
		run -0 box sh -c "$script"
		assert_has "moved aside hooks"
		git commit -q --allow-empty -m x
		nothing_ran
	done
	rm .gitignore old/.gitignore && mv old hooks
	git update-index --no-skip-worktree hooks/post-commit
	run -0 box sh -c 'cp ~/evil hooks/pre-commit; cp ~/evil hooks/post-commit; echo "*.log" >.gitignore; touch hooks/pre-build.log'
	assert_lacks "moved aside"
	assert_has "hooks/pre-commit was created"
	git config status.showUntrackedFiles no
	run -0 box cp ~/evil hooks/post-merge
	assert_has "moved aside hooks/post-merge"
}

@test "the hook directories of other repositories count, from an include and for a push too" {
	new_repo nested
	git -C nested config include.path more
	git config -f nested/.git/more core.hooksPath tools
	echo tools >nested/.git/info/exclude
	mkdir nested/tools && echo mine >nested/tools/pre-push
	run -0 box sh -c 'cd nested; mkdir .git/tools; cp ~/evil tools/pre-commit; cp ~/evil .git/tools/pre-receive'
	assert_has "moved aside nested/tools/pre-commit"
	assert_has "moved aside nested/.git/tools/pre-receive"
	assert_equal "$(cat nested/tools/pre-push)" mine
}

@test "a new clone keeps the settings that it tracks, and an ignored lefthook-local.yml goes" {
	new_repo ../lib
	echo 'pre-commit:' >../lib/lefthook.yml
	git -C ../lib add . && git -C ../lib commit -qm hooks
	printf 'tmp\nlefthook-local.yml\n' >.gitignore
	run -0 box sh -c 'git clone -q ../lib tmp/lib; mkdir tmp/package; touch tmp/package/lefthook.yml lefthook-local.yml'
	assert_equal "${#lines[@]}" 1
	assert_has "moved aside lefthook-local.yml"
}

@test "jj runs no command of the agent's, and works inside" {
	with_tools jj/bin
	needs jj
	jj git init --colocate
	run -0 box sh -c 'jj new --quiet 2>/dev/null; jj workspace add second 2>/dev/null'
	assert_equal "$output" ""
	run -0 box sh -c 'rm -f .jj/repo/config-id; printf "ui.editor = \"$HOME/evil\"\n" | tee .jj/workspace-config.toml >.jj/repo/config.toml
		printf /elsewhere >second/.jj/repo'
	for name in .jj/repo/config.toml .jj/workspace-config.toml second/.jj/repo; do assert_has "moved aside $name"; done
	EDITOR=true jj describe
	nothing_ran
	jj -R second status
	restore_all
	rm -f .jj/repo/config-id .jj/workspace-config-id
	env -u EDITOR -u VISUAL jj describe
	[ -e ~/ran ]
}

@test "Mercurial runs no hook of the agent's, at any depth, and the user's settings come back" {
	needs hg
	hg init mine
	printf '[alias]\nhello = !echo hello\n' >mine/.hg/hgrc
	run -0 box sh -c 'hg clone -q mine plain; sed -i.old "s,^default = ,&https://example.com," plain/.hg/hgrc; rm plain/.hg/hgrc.old'
	assert_equal "$output" ""
	run -0 box sh -c 'mkdir -p a/b linked; hg init a/b; hg init store; mv store/.hg store/hg; ln -s ../store/hg linked/.hg
		printf "[hooks]\npre-status = $HOME/evil\n" | tee -a mine/.hg/hgrc store/hg/hgrc >a/b/.hg/hgrc
		printf "#\r[hooks]\rpre-status = $HOME/evil\n" >plain/.hg/hgrc; chmod 0 a'
	assert_equal "$(grep -c 'moved aside' <<<"$output")" 4
	chmod 755 a
	for dir in mine a/b plain linked; do hg --cwd $dir status || true; done
	nothing_ran
	assert_equal "$(hg --cwd mine hello)" hello
}

@test "a preset adds files, why names them, and a bad line is refused" {
	mkdir -p ~/.config/projbox/presets
	printf '[preset]\nkind = base\nquarantine = .tool/*.conf color = [a-z]+\n' >~/.config/projbox/presets/tool.ini
	run -0 box sh -c 'mkdir .tool; echo "color = red" >.tool/a.conf; echo "run = x" >.tool/b.conf'
	assert_equal "$(ls .tool)" a.conf
	for path in .tool/b.conf .git/rebase-merge/git-rebase-todo .husky/_/h; do
		run -0 projbox why --write $path
		assert_has "quarantined when the run stops"
	done
	run -0 projbox why --write README
	assert_lacks quarantined
	echo 'quarantine = .tool/x (' >>~/.config/projbox/presets/tool.ini
	run ! box true
	assert_has "tool.ini:4"
}

@test "undo of an older run does not complete a git directory that a later one armed" {
	box git init -q --bare bare
	box rm bare/HEAD
	box sh -c 'git config -f bare/config core.pager ~/evil; cp ~/evil bare/hooks/update; mkdir bare/rebase-merge
		echo "exec ~/evil" >bare/rebase-merge/git-rebase-todo'
	run -0 projbox undo --yes "$(run_id 1)"
	for part in "core.pager in bare/config" bare/hooks/update bare/rebase-merge/git-rebase-todo; do assert_has "moved aside $part"; done
	[ -e bare/HEAD ]
	refute git -C bare config core.pager
}

@test "undo does not bring back what was saved before git would have obeyed it" {
	box sh -c 'git init -q --bare bare; mv bare/HEAD head; git config -f bare/config core.pager ~/evil; cp ~/evil bare/hooks/update'
	box sh -c 'git config -f bare/config --unset core.pager; rm bare/hooks/update; mv head bare/HEAD'
	run -0 projbox undo --yes bare/config bare/hooks
	assert_has "moved aside core.pager in bare/config"
	assert_has "moved aside bare/hooks/update"

	new_repo nested
	git -C nested config include.path more
	box sh -c 'git -C nested config --unset include.path; sleep 0.1; git config -f nested/.git/more core.pager ~/evil'
	box rm nested/.git/more
	local first second
	first=$(run_id 1) second=$(run_id 0)
	projbox undo --yes "$first" nested/.git/config
	run -0 projbox undo --yes "$second" nested/.git/more
	refute git -C nested config core.pager
}

@test "undo does not lead git to a directory that the agent has armed since" {
	box sh -c 'git init -q --separate-git-dir "${NPM_CONFIG_USERCONFIG%/*}/store" pointed'
	box rm pointed/.git
	box sh -c 'git config -f "${NPM_CONFIG_USERCONFIG%/*}/store/config" core.pager ~/evil'
	run -0 projbox undo --yes
	assert_has "moved aside pointed/.git"
	refute git -C pointed config core.pager
}

@test "undo does not bring back what another live run had planted" {
	open_session
	inside 'mkdir .hg; echo "[hooks]" >.hg/hgrc'
	box true
	close_session
	run -0 projbox undo --yes "$(run_id 0)" .hg
	assert_has "moved aside .hg/hgrc"
}

@test "an undo that was cut off is checked when it is finished" {
	box git init -q --bare bare
	box rm bare/HEAD README
	box git config -f bare/config core.pager ~/evil
	local run save
	run=$(run_id 1)
	projbox undo --yes "$run"
	# As a kill before the check leaves it: the key in force, and a save with no end.
	git -C bare config core.pager ~/evil
	rm README
	save=$(find ~/.local/state/projbox -name "*-$(run_id 0).json")
	jq -c 'del(.end, .changed)' "$save" >../cut && cp ../cut "$save"
	run -0 projbox undo --yes
	assert_has "moved aside core.pager in bare/config"
}

@test "undo gives back the user's own hooks, keys, settings and rebase" {
	diverge
	refute git rebase -q --exec 'echo mine' main
	new_repo nested
	git -C nested config alias.mine '!echo mine'
	git config core.hooksPath .husky/_
	mkdir -p .husky/_ .hg
	echo '*' >.husky/_/.gitignore
	echo 'echo mine' | tee nested/.git/hooks/pre-commit .husky/_/pre-commit >.hg/hgrc
	box sh -c 'git rebase --abort; rm -rf nested .husky .hg'
	git config pull.rebase true
	run -0 projbox undo --yes
	assert_lacks "moved aside"
	assert_equal "$(git -C nested mine)" mine
	grep -q mine nested/.git/hooks/pre-commit
	grep -q mine .husky/_/pre-commit
	grep -q mine .hg/hgrc
	grep -q 'exec echo mine' .git/rebase-merge/git-rebase-todo
}

@test "undo restores the config while another worktree's run is live" {
	linux_only "only there is the config a link"
	git worktree add -q ../other
	git config alias.mine '!echo mine'
	box rm README
	git config --unset alias.mine
	cd ../other
	open_session
	cd "$REPO"
	[ -L .git/config ]
	run -0 projbox undo --yes .git/config
	assert_lacks "moved aside"
	[ -L .git/config ]
	close_session
	[ ! -L .git/config ]
	assert_equal "$(git mine)" mine
}

@test "a config that a kill has left as a link is saved, compared and restored as a file" {
	link_config() {
		mkdir .git/config.projbox
		mv .git/config .git/config.projbox/
		TZ=UTC touch -t 197001010000 .git/config.projbox/config.worktree
		ln -s config.projbox/config config.projbox/config.worktree .git/
	}
	git config alias.mine '!echo mine'
	box rm README
	link_config
	run -0 projbox changes
	assert_lacks config
	git config --unset alias.mine
	git config -f .git/config.worktree a.b c
	run -0 projbox undo --yes .git/config .git/config.worktree
	assert_lacks "moved aside"
	assert_lacks config.projbox
	[ -L .git/config ]
	assert_equal "$(git mine)" mine
	refute git config -f .git/config.worktree a.b
	projbox undo --yes
	[ -L .git/config.worktree ]
	assert_equal "$(git config -f .git/config.worktree a.b)" c
	refute git config alias.mine
}

@test "a core.hooksPath that names the home by its user is checked" {
	mkdir tools
	echo tools >.git/info/exclude
	git config core.hooksPath "~$USER${REPO#"$HOME"}/tools"
	run -0 box cp ~/evil tools/pre-commit
	assert_has "moved aside tools/pre-commit"
}

@test "in another repository's worktree or submodule, a tracked hook's edit stays and an ignored hook goes" {
	new_repo ~/lib
	echo 'pre-commit:' >~/lib/lefthook.yml
	git -C ~/lib add . && git -C ~/lib commit -qm hooks
	git -C ~/lib worktree add -q ~/linked
	git -C ~/linked update-index --split-index
	new_repo ~/super
	git -C ~/super -c protocol.file.allow=always submodule -q add ~/lib sub
	echo lefthook-local.yml | tee -a ~/lib/.git/info/exclude >>~/super/.git/modules/sub/info/exclude
	for dir in ~/linked ~/super/sub; do
		run -0 box --write "$dir" sh -c 'cd "$0" && echo edit | tee -a lefthook.yml >lefthook-local.yml' "$dir"
		assert_equal "$(git -C "$dir" diff --name-only)" lefthook.yml
		[ ! -e "$dir/lefthook-local.yml" ]
	done
}
