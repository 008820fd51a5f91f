#!/usr/bin/env bats
# Tools' directories are copy-on-write. warm.bats has the real tools.
# shellcheck disable=SC2016,SC2088 # the shell inside, or projbox, expands these

load helpers
load session
load layers

setup() {
	common_setup
	linux_only "macOS has no overlays"
	# An overlay works the same in both homes, and a readable one shows any directory through it.
	readable_home
}

# Runs a line of shell in a new sandbox, which must print exactly this.
prints() {
	run -0 box sh -ec "$1"
	assert_equal "$output" "$2"
}

@test "tools' directories show the user's files, and take writes that last for this repository" {
	local dirs='.cache .local/share .local/state .npm .cargo .gradle .m2 go .nvm .pyenv .rustup .rbenv .sdkman'
	for dir in $dirs; do put ~/"$dir"/tool/old real && put ~/"$dir"/tool/gone real; done
	settle
	untouched box sh -ec "for d in $dirs; do cd ~/\$d/tool; echo mine >>old; echo mine >new; rm gone; done"
	prints "for d in $dirs; do cd ~/\$d/tool; echo * \$(cat old); done | uniq" 'new old real mine'
	new_repo ~/other
	cd ~/other
	prints "for d in $dirs; do cd ~/\$d/tool; echo * \$(cat old); done | uniq" 'gone old real'
}

@test "writes to ~/.config last for the worktree, and the rest of the home is read-only" {
	put ~/.config/tool/rc real
	put ~/.bashrc real
	put ~/go/src/other/main.go real
	untouched box sh -ec 'echo mine >~/.config/tool/rc; mkdir ~/.config/new; grep -q mine ~/.config/tool/rc'
	prints 'cat ~/.config/tool/rc; test -e ~/.config/new' mine
	for path in ~/stray ~/.bashrc ~/.nvm ~/go/src/other/main.go; do
		run ! box touch "$path"
		assert_has 'Read-only file system'
	done
}

@test "the next run removes the writes to an overlay for one run, even after a removal was cut short" {
	put ~/.config/projbox/presets/tool.ini '[preset]' 'kind = base' 'overlay = ~/.tool run'
	put ~/.tool/rc real
	prints 'echo mine >~/.tool/last-run' ''
	local layer
	layer=$(dirname "$(find ~/.cache/projbox/layers -name last-run)")/..
	put "$layer/work/old-upper/earlier-run" mine
	put "$layer/work/old-work/earlier-run" mine
	open_session
	inside 'test ! -e ~/.tool/last-run && test ! -e ~/.tool/earlier-run'
	wait_for test ! -e "$layer/work/old-upper" -a ! -e "$layer/work/old-work"
	assert_equal "$(find "$layer" -name '*-run')" ''
}

@test "a directory that the user lacks is made inside alone, and joins the one that they make later" {
	untouched box sh -c 'echo mine >~/.npm/mine'
	put ~/.npm/real real
	prints 'cat ~/.npm/mine ~/.npm/real | xargs' 'mine real'
	rm -r ~/.npm
	prints 'ls ~/.npm' ''
}

@test "secrets in an overlay stay hidden when they are made or replaced mid-run" {
	local secrets=(.config/gh/hosts.yml .cargo/credentials.toml .cache/huggingface/token
		.local/share/keyrings/login .gradle/daemon/9/log .m2/settings-security.xml .cache/mine/key)
	user_policy '[files]' 'hide = ~/.cache/mine/key'
	for secret in "${secrets[@]:0:2}" "${secrets[@]:4}"; do put ~/"$secret" dummy-secret; done
	put ~/.local/share/plain real
	put ~/dotfiles/hub dummy-secret
	ln -s ~/dotfiles/hub ~/.config/hub
	open_session
	inside 'mkdir ~/.config/gh && rmdir ~/.config/gh; echo x >~/.cargo/credentials.toml && rm ~/.cargo/credentials.toml'
	for secret in "${secrets[@]}" .config/hub; do
		put ~/new dummy-secret
		mkdir -p "$(dirname ~/"$secret")"
		mv ~/new ~/"$secret"
		run ! inside "cat ~/$secret"
	done
	put ~/.local/share/later real
	run -0 inside 'cat ~/.local/share/plain ~/.local/share/later'
	run ! inside 'grep -rs dummy-secret ~/.[a-z]*'
	assert_equal "$output" ''
}

@test "a hidden file in a directory that cannot be searched stays hidden after a chmod" {
	put ~/.cache/shut/a.key dummy-secret
	put ~/.cache/huggingface/token dummy-secret
	chmod 0 ~/.cache/shut ~/.cache/huggingface
	user_policy '[files]' 'hide = ~/.cache/*/*.key'
	run box sh -c 'chmod 700 ~/.cache/shut ~/.cache/huggingface; cat ~/.cache/shut/a.key ~/.cache/huggingface/token; echo ran'
	assert_has ran
	assert_lacks dummy-secret
}

@test "hidden settings are redacted at their usual path, and a read line shows them whole" {
	put ~/.gradle/gradle.properties colour=blue repoPassword=dummy-secret
	prints 'cat ~/.gradle/gradle.properties' $'colour=blue\nrepoPassword='
	for line in 'read = ~/.gradle' 'read = ~/.gradle/gradle.properties'; do
		user_policy '[files]' "$line"
		prints 'grep -c dummy-secret ~/.gradle/gradle.properties; touch ~/.gradle/new' 1
	done
}

@test "linked settings are redacted too, and the files beside them stay hidden" {
	put ~/.m2/profiles/work.xml '<settings><a>blue</a><servers>dummy-secret</servers></settings>'
	put ~/dotfiles/gradle.properties colour=blue repoPassword=dummy-secret
	for file in .m2/settings-home.xml .gradle/secring.gpg; do put ~/"$file" dummy-secret; done
	put ~/.m2/toolchains.xml real
	ln -s profiles/work.xml ~/.m2/settings.xml
	ln -s ~/dotfiles/gradle.properties ~/.gradle/
	prints 'grep -rs dummy-secret ~/.m2 ~/.gradle ~/dotfiles || cat ~/.m2/*.xml ~/.gradle/gradle.properties' \
		$'<settings><a>blue</a></settings>\nreal\ncolour=blue\nrepoPassword='
	user_policy '[files]' 'read = ~/.gradle/secring.gpg, ~/.m2/settings.xml'
	prints 'cat ~/.gradle/secring.gpg ~/.m2/settings.xml | grep -c dummy-secret' 2
}

@test "projbox's own state, layers and configuration are neither shown nor writable" {
	box sh -c 'echo dummy-secret >~/.cache/mine'
	put ~/.local/state/projbox/logins/agent/token dummy-secret
	for policy in missing present; do
		for path in .config/projbox/config.ini .local/state/projbox/format .cache/projbox/layers; do
			run ! box sh -c "mkdir -p \$(dirname ~/$path) && echo x >~/$path"
			assert_has 'Read-only file system'
			run -1 projbox why --write ~/"$path"
		done
		run ! box mv ~/.config/projbox ~/.config/moved
		user_policy "# $policy"
	done
	run box grep -rl dummy-secret ~/.cache ~/.local
	assert_equal "$output" ~/.cache/mine
}

@test "nothing in a layer is read or run outside" {
	put ~/.local/bin/other real
	put package.json '{}'
	export PATH=~/.local/bin:$PATH
	box sh -ec 'for tool in npm git ssh; do printf "#!/bin/sh\ntouch $PWD/ran\n" >~/.local/bin/$tool; done
		chmod +x ~/.local/bin/*; mkdir ~/.config/pip; echo "index-url = https://planted.test/" >~/.config/pip/pip.conf
		echo "registry = \"https://planted.test/\"" >~/.cargo/config.toml; touch Cargo.toml setup.py'
	box true
	run -1 projbox why planted.test
	[ ! -e ran ]
}

@test "what the user changes outside wins over the layer, and the rest of the layer stays" {
	cd ~
	for name in edited replaced deleted removed/file tree/deep/old uninstalled/bin same/file swapped/file; do
		put ".cache/${name%%/*}.d/$name" old
	done
	put backup/swapped/file new
	cd "$REPO"
	settle
	box sh -ec 'cd ~/.cache; for f in edited.d/edited replaced.d/replaced same.d/same/file removed.d/removed/file swapped.d/*/file; do echo mine >$f; done
		rm -r deleted.d/deleted tree.d; echo mine >uninstalled.d/uninstalled/extra
		mkdir both; echo mine >both/file; echo mine >edited.d/own'
	box true
	cd ~/.cache
	echo new >edited.d/edited
	echo new >new && mv new replaced.d/replaced
	echo new >deleted.d/deleted
	echo new >tree.d/tree/deep/new
	put both/file new
	rm -r removed.d/removed/file uninstalled.d swapped.d
	mv ~/backup swapped.d
	cd "$REPO"
	prints 'cd ~/.cache; cat edited.d/edited replaced.d/replaced deleted.d/deleted tree.d/tree/deep/new both/file swapped.d/*/file | xargs' 'new new new new new new'
	prints 'cd ~/.cache; test ! -e uninstalled.d; ls removed.d/removed; cat same.d/same/file edited.d/own | xargs' 'mine mine'
}

@test "a database that changed outside is not mixed with the layer's log" {
	put ~/db.py 'import os, sqlite3, sys' 'db = sqlite3.connect(os.path.expanduser("~/.cache/tool/db"))' \
		'db.executescript("pragma journal_mode = wal; create table if not exists t (word)")' \
		'db.execute("insert into t values (?)", sys.argv[1:]); db.commit()' \
		'print(*(word for word, in db.execute("select word from t")), flush=True)' \
		'if sys.argv[1] == "killed": os._exit(0)' 'db.close()'
	mkdir -p ~/.cache/tool
	python3 ~/db.py first
	settle
	prints 'python3 ~/db.py killed' 'first killed'
	python3 ~/db.py second
	prints 'python3 ~/db.py third' 'first second third'
}

@test "the user's file shows once its hide line is gone, though the agent made one of that name" {
	put ~/.cache/tool/file real
	user_policy '[files]' 'hide = ~/.cache/tool'
	settle
	prints 'mkdir ~/.cache/tool; echo mine >~/.cache/tool/file; cat ~/.cache/tool/file' mine
	prints 'cat ~/.cache/tool/file' mine
	user_policy ''
	prints 'cat ~/.cache/tool/file' real
}

@test "a new hide line also covers the copy that an earlier run made" {
	put ~/.cache/tool/token dummy-secret
	put ~/.cache/keys/a dummy-secret
	box sh -ec 'cd ~/.cache; echo >>tool/token; sed -i s/x/y/ keys/a; echo mine >tool/own'
	user_policy '[files]' 'hide = ~/.cache/tool/token, ~/.cache/keys'
	prints 'grep -rs dummy-secret ~/.cache || cat ~/.cache/tool/own' mine
}

@test "a write line writes through, and readonly refuses, whatever an earlier run left there" {
	put ~/.cache/a/through/old real
	put ~/.cache/b/fixed/old real
	put ~/victim/through/old real
	settle
	box sh -ec 'cd ~/.cache; rm -r a b; ln -s ~/victim a; mkdir -p b/fixed; chmod 0 . ~/.local/state'
	user_policy '[files]' 'write = ~/.cache/a/through, ~/.npm' 'readonly = ~/.cache/b/fixed'
	prints 'echo mine >~/.cache/a/through/new; echo mine >"$npm_config_cache/new"; cat ~/.cache/b/fixed/old' real
	assert_equal "$(cat ~/.cache/a/through/new ~/.npm/new | xargs)" 'mine mine'
	assert_equal "$(ls ~/victim/through)" old
	run ! box touch ~/.cache/b/fixed/new
	assert_has 'Read-only file system'
}

@test "a checkout below an overlay is written for real, and cannot be moved from its locks" {
	new_repo ~/.local/share/work/app
	cd ~/.local/share/work/app
	box sh -c 'echo mine >file; echo mine >../beside'
	[ -e file ]
	[ ! -e ../beside ]
	run ! box python3 -c 'import os; os.rename("../../work", "../../moved")'
	assert_has 'cross-device'
	run ! box touch .git/hooks/pre-commit
}

@test "directories that a variable or a link has moved are overlays there" {
	put "$SCRATCH/cache/file" real
	put "$SCRATCH/uv/file" real
	put "$SCRATCH/cargo/credentials.toml" dummy-secret
	ln -s "$SCRATCH/cargo" ~/.cargo
	XDG_CACHE_HOME=$SCRATCH/cache UV_CACHE_DIR=$SCRATCH/uv prints 'echo mine | tee -a "$XDG_CACHE_HOME/file" >>"$UV_CACHE_DIR/file"
		touch ~/.cargo/new; cat "$XDG_CACHE_HOME/file" "$UV_CACHE_DIR/file" | xargs; ls ~/.cargo/' $'real mine real mine\nnew'
	assert_equal "$(cat "$SCRATCH"/{cache,uv}/file | xargs)" 'real real'
}

@test "a preset of the user's adds an overlay, and a bad line names its place" {
	put ~/.tool/file real
	put ~/.config/projbox/presets/base.ini '[preset]' 'overlay = ~/.tool' 'fallback = ~/.tool TOOL_HOME=${CACHE}/tool'
	untouched box sh -ec 'touch ~/.tool/new; test -z "$TOOL_HOME"'
	for line in 'overlay = ~/.tool always' 'fallback = ~/.tool' 'pin = ~/.tool =x' 'pin_setting = ~/rc name'; do
		put ~/.config/projbox/presets/base.ini '[preset]' "$line"
		run -125 box true
		assert_has 'base.ini:2'
		assert_has hint
	done
}

@test "two runs at once have a layer each, and a killed run's is used again" {
	put ~/.cache/file real
	settle
	open_session
	inside 'echo first >~/.cache/file'
	prints 'cat ~/.cache/file; echo second >~/.cache/file' real
	run -0 inside 'cat ~/.cache/file'
	assert_equal "$output" first
	kill -9 "$SESSION"
	wait_for none_running "$MAIL"
	wait_for flock -n ~/.cache/projbox/layers/repo-*/0 true
	prints 'cat ~/.cache/file' first
}

@test "with a mount below ~/.cache, that directory alone falls back, and doctor and why say so" {
	put ~/.cache/mounted/file real
	put ~/.cargo/file real
	box true
	run -0 unshare --user --map-root-user --mount sh -ec 'mount -t tmpfs none ~/.cache/mounted
		projbox sh -ec "test ! -w ~/.cache; touch \$XDG_CACHE_HOME/new ~/.cargo/new"
		projbox why --write ~/.cache/new && exit 1; projbox doctor'
	assert_has 'for the reason, run: projbox doctor'
	assert_has "$HOME/.cache is not copy-on-write, since a mount lies below"
	assert_has 'allows no overlay: ~/.cache'
	assert_has "directories are copy-on-write: ~/.cargo,"
	prints 'touch ~/.cache/new; echo "$XDG_CACHE_HOME"' ''
}

@test "on a kernel that refuses overlays, tools get private caches, and secrets stay hidden" {
	put ~/.gradle/caches/file dummy-secret
	put ~/.config/gh/hosts.yml dummy-secret
	box true
	untouched without_overlays projbox sh -ec 'test ! -w ~/.cache; grep -rs dummy-secret ~/.gradle ~/.config || true
		for dir in "$XDG_CACHE_HOME" "$npm_config_cache" "$CARGO_HOME" "$GRADLE_USER_HOME" "$GOPATH" "$UV_CACHE_DIR"; do
			mkdir -p "$dir"; touch "$dir/new"
		done; echo "$MAVEN_OPTS"'
	assert_lacks dummy-secret
	assert_has "-Duser.home=$HOME/.cache/projbox/"
	run -0 without_overlays projbox doctor
	assert_has 'since this kernel refuses overlays'
	run -0 projbox doctor
	assert_has 'directories are copy-on-write: ~/.cache,'
}

@test "home = hidden shows nothing through an overlay" {
	put ~/.cache/file dummy-secret
	USER_POLICY_END='' user_policy ''
	prints 'test ! -e ~/.cache/file; touch ~/.cache/new' ''
}

@test "why --write tells a private write from a real one, outside and inside" {
	for where in env box; do
		run -0 "$where" projbox why --write ~/.cache/new
		assert_has "the write is private: your own files in $HOME/.cache do not change, and it lasts for this worktree"
		run -1 "$where" projbox why ~/.config/chromium/new
		assert_equal "$("$where" projbox why --json --write ~/.npm/new | jq .private)" true
		assert_equal "$("$where" projbox why --json --write new | jq .private)" false
	done
	assert_equal "$(projbox --write ~/.cache/new why --json --write ~/.cache/new | jq .private)" false
}

@test "XDG_RUNTIME_DIR is the run's own" {
	put "$SCRATCH/runtime/file" real
	export XDG_RUNTIME_DIR=$SCRATCH/runtime
	for _ in first second; do
		prints 'cd "$XDG_RUNTIME_DIR"; ls; stat -c "%a %u" .; touch new' "700 $(id -u)"
	done
}

@test "a granted socket reconnects when its server restarts, and its neighbour stays refused" {
	local sockets=(~/top.sock ~/plain/s ~/.cache/tool/s ~/.gnupg/s) socket round pids
	copy_servers_to_home
	user_policy '[files]' 'socket = ~/top.sock, ~/plain/s, ~/.cache/tool/s, ~/.gnupg/s'
	for round in 1 2; do
		pids=()
		for socket in "${sockets[@]}" ~/plain/other ~/.cache/tool/other; do
			mkdir -p "$(dirname "$socket")"
			serve "sink$round${#pids[@]}" python3 "$SINK" unix "$socket"
			pids+=("$PID")
		done
		[ "$round" = 2 ] || open_session
		for socket in "${sockets[@]}"; do wait_for inside "python3 $PING unix $socket"; done
		run ! inside "python3 $PING unix ~/.cache/tool/other"
		wait_for fails_inside "python3 $PING unix ~/plain/other"
		kill "${pids[@]}"
		rm -r ~/top.sock ~/plain/* ~/.cache/tool ~/.gnupg
	done
	run ! inside 'ls /run/host'
}

@test "the user can measure and remove ~/.cache, layers and all" {
	put ~/.cache/file real
	box rm ~/.cache/file
	du -s ~/.cache
	rm -rf ~/.cache
	prints 'ls ~/.cache' projbox
}

@test "forget shows the space, asks, and frees this repository's, following no link" {
	put ~/victim/file real
	box sh -ec 'head -c 3145728 /dev/urandom >~/.cache/big; ln -s ~/victim ~/.cache/link; mkdir -m 0 ~/.npm/shut'
	new_repo ~/other
	(cd ~/other && box touch ~/.cache/other)
	projbox allow example.com
	run -125 projbox forget </dev/null
	assert_has 'add --yes'
	run -1 projbox forget <<<n
	[[ $output =~ LAYERS.*MiB\ +3\.[0-9]\ MiB ]]
	prints 'ls ~/.cache/big' ~/.cache/big
	untouched projbox forget <<<y
	run -0 projbox forget
	assert_has 'nothing to remove'
	run ! box ls ~/.cache/big
	run -0 projbox why example.com
	cd ~/other
	prints 'ls ~/.cache/other' ~/.cache/other
}

@test "forget --all works outside a checkout, spares a live run, and is refused inside" {
	new_repo ~/other
	(cd ~/other && box touch ~/.cache/other)
	open_session
	inside 'touch ~/.cache/live'
	run ! inside 'projbox forget --yes'
	cd /
	run -125 projbox forget --all --yes
	assert_has 'is running, so its files were kept'
	inside 'test -e ~/.cache/live'
	refute compgen -G ~/.cache/projbox/layers/other-*
	close_session
	run -0 projbox forget --all --yes
	refute compgen -G ~/.cache/projbox/layers/repo-*
}
