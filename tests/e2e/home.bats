#!/usr/bin/env bats
# The hidden home: what it keeps out, what it shows, and how a missing file is found and granted.
# shellcheck disable=SC2016,SC2088,SC2030,SC2031 # the shell inside expands these; exports are per test

load helpers
load session
load layers

SECRET=dummy-secret-4711

# finds_no_secret [OPTION]...: by a search of the home, and by each path in $SCRATCH/paths.
finds_no_secret() {
	cp "$SCRATCH/paths" paths
	run box "$@" sh -c 'cat README; grep -rsh dummy-secret ~; while read -r path; do cat ~/"$path"; done <paths'
	assert_has hello
	assert_lacks "$SECRET"
}

@test "no tool's login is readable, nor any file at a random path" {
	local stems=('' .config/ .cache/ .local/ .local/share/ .local/state/ . Documents/ src/) path i
	RANDOM=1
	for i in {1..200}; do
		echo "${stems[RANDOM % ${#stems[@]}]}d$RANDOM-$i$( ((i % 3)) && echo "/f$i")"
	done >"$SCRATCH/paths"
	cat "$TOP/tests/fixtures/logins.txt" >>"$SCRATCH/paths"
	(cd ~ && xargs dirname <"$SCRATCH/paths" | xargs mkdir -p &&
		while read -r path; do echo "$SECRET" >"$path"; done <"$SCRATCH/paths")
	finds_no_secret
	touch package.json pyproject.toml poetry.lock uv.lock Cargo.toml go.mod pom.xml Gemfile composer.json
	finds_no_secret
	for agent in claude codex gemini opencode; do finds_no_secret --agent "$agent"; done
	run -0 box --read ~/Documents cat ~/Documents/taxes.pdf
	assert_equal "$output" "$SECRET"
}

@test "what appears in the home during a run stays hidden too" {
	mkdir -p ~/.config ~/.cache ~/.local/share
	open_session
	for path in late .config/tool/token .cache/tool/token .local/share/tool/token; do put ~/$path "$SECRET"; done
	run ! inside 'grep -rs dummy-secret ~/ ~/late ~/.config/tool/token'
	assert_equal "$output" ''
}

@test "other people's homes and mounted user data are hidden" {
	linux_only "there the tests can have mounts of their own"
	needs bwrap
	put "$SCRATCH/mounted/c/Users/u/.ssh/id" "$SECRET"
	local mounted=(bwrap --dev-bind / / --bind "$SCRATCH/mounted" /mnt --bind "$SCRATCH/mounted" /media)
	run -1 "${mounted[@]}" projbox why /mnt/c/Users/u/.ssh/id
	assert_has 'home = hidden'
	run -1 "${mounted[@]}" projbox why /media/c
	projbox allow --read /mnt/c/Users/u
	run -0 "${mounted[@]}" projbox why /mnt/c/Users/u/notes
}

@test "a key that ssh's config names is hidden even in a readable home" {
	readable_home
	put ~/keys/work "$SECRET"
	put ~/keys/notes visible
	put ~/.ssh/config 'Host work' '  IdentityFile ~/keys/work'
	run -1 box cat ~/keys/notes ~/keys/work
	assert_has visible
	assert_lacks "$SECRET"
}

@test "any tool can keep files below ~/.config, ~/.cache and ~/.local, and the user's stay as they are" {
	linux_only "macOS has no overlays"
	put ~/.config/tool/rc "$SECRET"
	put ~/.config/fd/ignore mine
	local dirs='.config .cache .local/share .local/state'
	untouched box sh -ec "for d in $dirs; do mkdir -p ~/\$d/tool; echo \$d >~/\$d/tool/rc; done"
	run -0 box sh -ec "for d in $dirs; do cat ~/\$d/tool/rc; done | xargs"
	assert_equal "$output" "$dirs"
	run ! box sh -c 'cat ~/.config/fd/ignore; echo x >>~/.config/fd/ignore || touch ~/stray'
	assert_has mine
	assert_has 'Read-only file system'
}

@test "the launch says once that the home is hidden, and each time which argument is" {
	put ~/script.sh 'echo ran'
	run ! projbox sh ../script.sh
	assert_has 'projbox --explain'
	assert_has '~/script.sh is hidden inside'
	sh -c "$(sed -n 's/.*to show it: //p' <<<"$output")"
	run -0 projbox sh ../script.sh
	assert_has ran
	assert_lacks hidden
}

@test "--explain names each hidden file that was sought and each refused write, with cures that work" {
	linux_only "a Mac's kernel logs these"
	put ~/.toolrc colour
	put ~/unasked "$SECRET"
	mkdir ~/notes
	local script='cat ~/.toolrc ~/.absentrc README; echo x >~/notes/today; echo x >fine'
	run box --explain sh -c "exec 2>/dev/null; $script"
	assert_has '.toolrc'
	assert_has 'notes/today'
	for word in absentrc unasked README fine colour; do assert_lacks $word; done
	assert_equal "$(log_lines | jq -r 'select(.event == "file").operation' | xargs)" 'read write'
	touch ~/notes/today
	grep -o 'projbox allow --[a-z]* [^ ]*' <<<"$output" | sh -e
	run -0 box --explain sh -c "exec 2>/dev/null; $script"
	assert_equal "$output" $'colour\nhello'
	assert_equal "$(cat ~/notes/today)" x
}

@test "allow --read and --write take effect in a live run, and hidden files below stay hidden" {
	linux_only "a Seatbelt profile is fixed at launch"
	put ~/docs/plan visible
	put ~/docs/key "$SECRET"
	put ~/.toolrc colour
	user_policy '[files]' 'hide = ~/docs/key'
	open_session
	fails_inside 'cat ~/docs/plan'
	projbox allow --read ~/docs --read ~/.toolrc --write ~/out
	run -0 inside 'cat ~/docs/plan ~/.toolrc && echo done >~/out/result && projbox why --write ~/out/result'
	assert_has $'visible\ncolour'
	assert_equal "$(cat ~/out/result)" "done"
	fails_inside 'cat ~/docs/key'
	fails_inside 'echo x >>~/docs/plan'
}

@test "a live run is not given another checkout to write, and allow says so" {
	linux_only "a Seatbelt profile is fixed at launch"
	new_repo ~/other
	open_session
	run -0 projbox allow --write ~/other
	assert_has 'only when you start it again'
	fails_inside 'touch ~/other/new'
	close_session
	box touch ~/other/new
}

@test "a checkout that a manifest or a link names shows its tracked files, once approved" {
	for name in crate module linked; do
		new_repo ~/$name
		put ~/$name/.env "$SECRET"
	done
	put ~/linked/dist/index.js built
	put Cargo.toml '[dependencies]' 'a = { path = "../crate" }'
	put go.mod 'module app' 'replace example.test/m => ../module'
	put package.json '{}'
	mkdir node_modules
	ln -s ../../linked node_modules/linked
	local script='cat ../crate/README ../module/README node_modules/linked/dist/index.js'
	run ! box sh -c "$script"
	assert_has 'projbox trust'
	assert_lacks hello
	projbox trust --yes
	run -0 box sh -c "$script"
	assert_equal "$output" $'hello\nhello\nbuilt'
	run ! box sh -c 'cat ../crate/.env ../module/.env ../linked/.env ../crate/.git/config; touch ../crate/new'
	assert_lacks "$SECRET"
	assert_lacks '[core]'
}

@test "a remote in the home can be fetched from, and shows nothing else" {
	git clone -q . ~/upstream
	git -C ~/upstream commit -q --allow-empty -m second
	git -C ~/upstream remote add forge "https://u:$SECRET@git.test/r.git"
	put ~/upstream/.env "$SECRET"
	git remote add upstream ../upstream
	run -0 box sh -c 'git pull -q upstream main && git log -1 --format=%s && ! grep -rs dummy-secret ../upstream'
	assert_has second
}

@test "borrowed objects are shown once approved, and not because the agent names them" {
	git clone -q --shared . ~/borrower
	cd ~/borrower
	git remote remove origin
	run ! box git log
	assert_has 'projbox trust'
	projbox trust --yes
	box git log
	new_repo ~/private
	put ~/private/.git/objects/info/note "$SECRET"
	box sh -c 'echo ~/private/.git/objects >>.git/objects/info/alternates'
	run ! box cat ~/private/.git/objects/info/note
	assert_lacks "$SECRET"
}

@test "a worktree that is added in a private place is reported" {
	linux_only "macOS has no private directories"
	run -0 box sh -c 'git worktree add -q /tmp/a; git worktree add -q ~/.config/b'
	assert_has '/tmp/a ended with the run'
	assert_has "/.config/b is in the sandbox's private layer"
}

@test "a layer belongs to its worktree, whatever else is running" {
	linux_only "macOS has no overlays"
	git worktree add -q ~/second
	open_session
	(cd ~/second && box sh -c 'mkdir -p ~/.local/bin; echo installed >~/.local/bin/tool')
	fails_inside 'cat ~/.local/bin/tool'
	close_session
	cd ~/second
	run -0 box cat ~/.local/bin/tool
	assert_equal "$output" installed
}

@test "a layer that was in use when the power went is discarded, and one whose run ended is kept" {
	linux_only "macOS has no overlays"
	box sh -c 'echo whole >~/.cache/file'
	local slot=(~/.cache/projbox/layers/*/*/boot)
	echo another-boot >"${slot[0]}"
	run -0 box cat ~/.cache/file
	assert_equal "$output" whole
	echo another-boot >"${slot[0]}"
	rm "${slot[0]%boot}ended"
	run -1 box cat ~/.cache/file
	assert_has 'is discarded'
}

@test "caches that are emptied during a run are reported, and the next run works" {
	linux_only "macOS has no overlays"
	open_session
	inside 'echo x >~/.cache/file'
	chmod -R u+rwx ~/.cache
	rm -rf ~/.cache/*
	close_session
	assert_has 'was emptied during the run'
	box sh -c 'echo x >~/.cache/file'
}

@test "1,500 nested directories in a layer stop neither a launch nor forget" {
	linux_only "macOS has no overlays"
	mkdir -p ~/.cache/pip
	box python3 -c 'import os
for top in "~/.cache", "~/.cache/pip":
    os.chdir(os.path.expanduser(top))
    for _ in range(1500): os.mkdir("deep"); os.chdir("deep")'
	box test -d ~/.cache/deep/deep -a -d ~/.cache/pip/deep/deep
	projbox forget --yes
	run -0 box test ! -e ~/.cache/deep
}

@test "a PATH that leads into the runtime directory leaves that writable, as fnm needs" {
	linux_only "macOS has no runtime directory"
	needs bwrap
	local runtime=/run/user/$UID
	put ~/.local/share/fnm/v22/bin/tool '#!/bin/sh' 'echo tool ran'
	chmod +x ~/.local/share/fnm/v22/bin/tool
	mkdir -p "$SCRATCH/run/user/$UID/fnm_multishells"
	ln -s ~/.local/share/fnm/v22 "$SCRATCH/run/user/$UID/fnm_multishells/1"
	PATH=$runtime/fnm_multishells/1/bin:$PATH XDG_RUNTIME_DIR=$runtime \
		run -0 bwrap --dev-bind / / --bind "$SCRATCH/run" /run projbox --quiet \
		sh -ec 'tool; ln -s ~/.local/share/fnm/v22 "$XDG_RUNTIME_DIR/fnm_multishells/2"'
	assert_equal "$output" 'tool ran'
}

@test "an agent's preset moves no other tool's directories" {
	linux_only "macOS cannot put a link in a directory's place"
	put ~/.local/state/mise/trusted-configs/repo trusted
	run -0 box --agent opencode sh -c 'cat "${XDG_STATE_HOME-$HOME/.local/state}/mise/trusted-configs/repo"'
	assert_equal "$output" trusted
}
