# The layouts that a checkout can have.
# shellcheck disable=SC2016 # scripts are quoted for other shells

load helpers
load policy

use_recent_git() {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
}

# In the working directory, the remote is seeded, a commit works and git's config cannot change.
works_here() {
	git config remote.seeded.url https://git.test/r.git
	allowed git.test "remote seeded"
	box sh -ec 'echo $$ >new; git add new; git commit -qm inside'
	assert_equal "$(git log -1 --format=%s)" inside
	run box sh -c 'git config core.pager planted; touch "$(git rev-parse --git-path hooks)/planted"'
	refute git config core.pager
	[ ! -e "$(git rev-parse --git-path hooks)/planted" ]
}

@test "a subdirectory, reached through a link, of a checkout with an awkward name" {
	new_repo "$HOME/it's [a] \"café\", \$x*"
	cd "$HOME"/it*
	mkdir sub
	ln -s "$PWD/sub" ~/link
	cd ~/link
	works_here
}

@test "no commits yet, and a detached HEAD" {
	git checkout -q --detach
	works_here
	git init -q --template= ~/empty
	cd ~/empty
	works_here
}

@test "a linked worktree, whose main checkout stays read-only" {
	git worktree add -q ../linked
	cd ../linked
	works_here
	run ! box touch "$REPO/README"
}

@test "a worktree of a bare repository, but not the bare repository" {
	git clone -q --bare . ../bare.git
	cd ../bare.git
	assert_launch_refused "not in a git worktree"
	git worktree add -q ../linked
	cd ../linked
	works_here
}

@test "a bare repository whose .git leads to itself runs without undo, and its worktrees have it" {
	git clone -q --bare "$REPO" "$HOME/bare"
	cd "$HOME/bare"
	echo 'gitdir: .' >.git
	run -0 box true
	assert_has 'cannot be undone'
	assert_has 'is a git directory, and not a worktree'
	git worktree add -q work main
	cd work
	works_here
	run -0 box rm README
	assert_lacks 'cannot be undone'
	projbox undo --yes
	[ -e README ]
}

@test "a submodule, whose superproject stays read-only" {
	new_repo ~/library
	git -c protocol.file.allow=always submodule -q add ~/library lib/one
	cd lib/one
	works_here
	run ! box touch "$REPO/README"
}

@test "shallow, partial and sparse clones" {
	git config uploadpack.allowFilter true
	local options
	for options in --depth=1 --filter=blob:none '--filter=blob:none --sparse'; do
		# shellcheck disable=SC2086
		git clone -q $options "file://$REPO" ~/clone
		cd ~/clone
		works_here
		cd ~ && rm -rf clone
	done
}

@test "extensions and index formats that libgit2 refuses" {
	git config core.repositoryFormatVersion 1
	git config extensions.preciousObjects true
	git config extensions.partialClone seeded
	git config feature.manyFiles true
	git update-index --split-index
	repo_policy '[files]' 'readonly = README'
	works_here
}

@test "a sparse index, with a remote in config.worktree" {
	git sparse-checkout set --sparse-index dir
	git config --worktree remote.own.url https://second.test/r.git
	allowed second.test
	works_here
}

@test "reftable and SHA-256" {
	use_recent_git
	local option
	for option in --ref-format=reftable --object-format=sha256; do
		git init -q --template= "$option" ~/"$option"
		cd ~/"$option"
		repo_policy '[files]' 'readonly = .agentbox.ini'
		works_here
	done
}

@test "a worktree with relative paths, and its main checkout" {
	use_recent_git
	git worktree add -q --relative-paths ../linked
	works_here
	cd ../linked
	works_here
}

@test "a separate git directory must acknowledge the worktree, and the cure works" {
	git init -q --separate-git-dir ~/elsewhere.git .
	assert_launch_refused "git config core.worktree $REPO"
	git config core.worktree "$REPO"
	works_here
}

@test "a .git file or commondir that points at another repository is refused" {
	git worktree add -q ../linked
	mkdir ../forged
	cd ../forged
	echo "gitdir: $REPO/.git" >.git
	assert_launch_refused "does not acknowledge"
	cp ../linked/.git .git
	assert_launch_refused "does not acknowledge"
	rm .git
	ln -s "$REPO/.git" .git
	assert_launch_refused "does not acknowledge"
	rm .git
	git init -q
	echo "$REPO/.git" >.git/commondir
	echo "$PWD/.git" >.git/gitdir
	assert_launch_refused "does not acknowledge"
	rm .git/commondir
	box touch ran
}

@test "a moved worktree is refused until it is repaired" {
	git worktree add -q ../linked
	mv ../linked ../moved
	cd ../moved
	assert_launch_refused "git worktree repair"
	git worktree repair
	works_here
}

@test "core.worktree and GIT_DIR do not move the writable root" {
	new_repo ~/other
	git config core.worktree ~/other
	run -1 projbox why --write ~/other/README
	GIT_DIR=~/other/.git GIT_WORK_TREE=~/other run -1 projbox why --write ~/other/README
	run -0 projbox why --write README
}

@test "a launch refuses a variable that sends git elsewhere, and takes one that agrees" {
	new_repo ~/other
	GIT_DIR=~/other/.git assert_launch_refused "unset GIT_DIR"
	GIT_COMMON_DIR=~/other/.git assert_launch_refused "unset GIT_COMMON_DIR"
	GIT_WORK_TREE=~/other assert_launch_refused "unset GIT_WORK_TREE"
	GIT_DIR=.git GIT_WORK_TREE=$REPO works_here
}

@test "without libgit2 nothing starts, and a run holds none of it" {
	linux_only "dyld takes no other library from a variable"
	local name
	name=$(grep -ao 'libgit2\.so\.[.0-9]*' "$BUILD/projbox" | head -1)
	mkdir ~/lib
	: >~/lib/"$name"
	LD_LIBRARY_PATH=~/lib assert_launch_refused "cannot load libgit2"
	assert_has "install version"
	local words
	for words in policy "why git.test" init "hook install"; do
		# shellcheck disable=SC2086
		LD_LIBRARY_PATH=~/lib run -125 projbox $words
		assert_has "cannot load libgit2"
	done

	background run projbox sh -c 'touch started; exec sleep 60'
	wait_for test -e started
	wait_for refute pgrep -P "$PID" -x projbox-libgit2
	[ "$(id -u)" != 0 ] || assert_equal "$(grep -c libgit2 "/proc/$PID/maps")" 0
}

@test "libgit2 reads no root certificates" {
	linux_only "strace"
	needs strace
	strace -fo "$SCRATCH/trace" -e trace=open,openat projbox policy >/dev/null
	grep -q libgit2 "$SCRATCH/trace"
	refute grep -E 'ca-certificates|ca-bundle|cert\.pem' "$SCRATCH/trace"
}

@test "the config of a git that is installed elsewhere counts, unless a sandbox could write it" {
	local prefix
	for prefix in ~/own "$REPO/tools" ~/earlier/tools; do
		[ "$prefix" != ~/earlier/tools ] || { new_repo ~/earlier && (cd ~/earlier && box true); }
		mkdir -p "$prefix"/{bin,etc}
		printf '#!/bin/sh\nexec %s "$@"\n' "$(command -v git)" >"$prefix/bin/git"
		chmod +x "$prefix/bin/git"
		printf '[include]\npath = %%(prefix)/etc/more\n' >"$prefix/etc/gitconfig"
		git config -f "$prefix/etc/more" remote.system.url https://git.test/r.git
	done
	PATH=~/own/bin:$PATH allowed git.test "remote system"
	PATH=$REPO/tools/bin:$PATH denied git.test
	PATH=~/earlier/tools/bin:$PATH denied git.test
}

@test "the user's git config may be unreadable, as for git, but an include may not" {
	[ "$(id -u)" != 0 ] || skip "root reads everything"
	mkdir -p ~/.config/git
	touch ~/.config/git/config ~/extra
	chmod 0 ~/.gitconfig ~/.config/git ~/extra
	box git status
	printf '[include]\npath = ~/extra\n' >>.git/config
	assert_launch_refused "extra: Permission denied"
}

@test "a credential file is hidden whether its include applies or not" {
	readable_home
	echo secret | tee ~/work.store ~/deeper.store >~/other
	git config -f ~/work.inc credential.helper 'store --file ~/work.store'
	git config -f ~/work.inc include.path deeper.inc
	git config -f ~/deeper.inc http.cookieFile ~/deeper.store
	git config --global includeIf.gitdir:~/elsewhere/.path ~/work.inc
	run box cat ~/work.store ~/deeper.store
	assert_lacks secret
	run -0 box cat ~/other
	assert_has secret
}

@test "a HEAD that git cannot read is reported, stops the next launch and can be undone" {
	new_repo nested
	run -0 box sh -c 'echo junk >nested/.git/HEAD'
	assert_has "1 nested repository (nested/.git"
	run -0 box git checkout -q --detach
	assert_lacks "work was lost"
	run -0 box sh -c 'echo junk >.git/HEAD'
	assert_has "work was lost in this run: the repository"
	assert_launch_refused "projbox undo"
	projbox undo --yes
	works_here
}

@test "with objects linked to a shared store, the launch gives the grant that lets git commit" {
	mv .git ~/project.git
	mv ~/project.git/objects ~/objects
	ln -s ~/project.git .git
	ln -s ~/objects ~/project.git/objects
	git config core.worktree "$REPO"
	run -0 box true
	assert_has "so git cannot commit"
	assert_has "projbox allow --write"
	eval "projbox allow${output##*projbox allow}"
	run -0 box true
	assert_lacks "cannot commit"
	works_here
}

@test "the host that insteadOf sends to ssh is allowed, however the remote is spelt" {
	git config url.ssh://git@second.test:2222/.insteadOf https://git.test/
	git config --global url.ssh://git@other.test/.insteadOf https://allowed.test/
	local url
	for url in https://git.test/r.git ssh://second.test:2222/r.git; do
		git config remote.origin.url "$url"
		allowed git.test:443 "remote origin"
		denied allowed.test:443
	done
}

@test "a broken .git does not fall through to the checkout round it" {
	mkdir -p inner/.git
	cd inner
	assert_launch_refused "does not lead to a git repository"
	rmdir .git
	mkfifo .git
	assert_launch_refused "does not lead to a git repository"
	rm .git
	box touch ran
}

@test "a worktree that holds the home is refused, and so is no worktree" {
	mkdir ~/plain
	cd ~/plain
	assert_launch_refused "git init"
	git init -q ~
	assert_launch_refused "holds your home directory"
	cd "$REPO"
	box touch ran
}

@test "another user's checkout is refused unless the user declares it safe" {
	chown 4321 . 2>/dev/null || skip "only root can give a directory away"
	chmod 777 .
	assert_launch_refused "safe.directory $REPO"
	git config -f .git/config safe.directory '*'
	assert_launch_refused "owned by another user"
	local value
	for value in "$REPO" "$HOME/*" '*' . "%(prefix)/$REPO"; do
		git config --global --add safe.directory "$value"
		allowed ./README
		git config --global --add safe.directory ''
		assert_launch_refused "owned by another user"
	done
}

@test "git config that is broken, circular or a pipe stops the launch with its place" {
	git config include.path ../extra
	printf '[core]\n[oops\n' >extra
	assert_launch_refused "extra: "
	assert_has "line 2"
	printf '[include]\npath = extra\n' >extra
	assert_launch_refused "circular"
	rm extra
	mkfifo extra
	assert_launch_refused "not a regular file"
	rm extra
	touch extra
	box touch ran
}

@test "state of a newer format is refused and left as it is" {
	approved_policy '[network]' 'allow = allowed.test'
	echo 2 >~/.local/state/projbox/format
	local before
	before=$(find ~/.local/state -type f -exec cksum {} +)
	assert_launch_refused "upgrade projbox"
	run -125 projbox trust --revoke
	run -125 projbox allow other.test
	assert_equal "$(find ~/.local/state -type f -exec cksum {} +)" "$before"
	echo 1 >~/.local/state/projbox/format
	allowed allowed.test
}

@test "a state directory inside the checkout is refused" {
	XDG_STATE_HOME=$REPO/state assert_launch_refused XDG_STATE_HOME
	XDG_STATE_HOME=$HOME/state box touch ran
}
