#!/usr/bin/env bats
# The formats of git's index and refs.
# shellcheck disable=SC2016,SC2030,SC2031 # scripts are quoted for other shells; PATH is per test

load helpers
load forge
load policy

setup() {
	common_setup
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
}

FORMATS=(plain many-files split sparse sha256 split-sha256)

# Enters a new checkout of that format. It tracks .env and ssh/config, and once tracked .env.old.
checkout_in() {
	local hash=sha1
	[[ $1 != *sha256 ]] || hash=sha256
	GIT_DEFAULT_HASH=$hash new_repo ~/"$1"
	cd ~/"$1" || return
	mkdir ssh far
	echo first | tee .env .env.old ssh/config >far/file
	git add . && git commit -qm files
	case $1 in
	many-files) git config feature.manyFiles true && git update-index --index-version 4 ;;
	split*) git config splitIndex.maxPercentChange 100 && git update-index --split-index ;;
	sparse) git sparse-checkout set --sparse-index ssh ;;
	esac
	echo 'Host example' >ssh/config
	git rm -q --cached .env.old
	git add ssh && git commit -qm more
}

@test "in every format, the launch warns of a hidden file that is tracked, and of no other" {
	local format
	for format in "${FORMATS[@]}"; do
		checkout_in "$format"
		repo_policy '[files]' 'hide = .env.old'
		run -0 box true
		assert_equal "$output" ''
		repo_policy '[files]' 'hide = .env.old' 'readonly = ssh'
		run -0 box true
		assert_has 'git tracks ssh,'
		repo_policy '[files]' 'hide = .env.old, .env' 'readonly = ssh'
		run -0 box true
		assert_has 'git tracks .env,'
	done
}

@test "in every format, init hides only the untracked .env" {
	local format
	for format in "${FORMATS[@]}"; do
		checkout_in "$format"
		run -0 projbox init
		take_offered_blanks
		allowed ./.env
		denied ./.env.old
	done
}

@test "in every format, a checkout of dotfiles shows what is tracked and unchanged" {
	local format
	for format in "${FORMATS[@]}"; do
		checkout_in "$format"
		echo dummy-secret >ssh/id
		git update-index --add --cacheinfo "100644,$(git rev-parse HEAD:README),ssh/id"
		ln -sfn "$PWD/ssh" ~/.ssh
		run box cat ssh/config ssh/id
		assert_has 'Host example'
		assert_has "allow --read $HOME/$format/ssh/id"
		assert_lacks dummy-secret
	done
}

@test "a hidden file in a directory that a sparse index omits may be tracked" {
	checkout_in sparse
	mkdir far farther
	touch far/file farther/file
	repo_policy '[files]' 'hide = farther/file'
	run -0 box true
	assert_equal "$output" ''
	repo_policy '[files]' 'hide = farther/file, far/file'
	run -0 box true
	assert_has 'git may track far/file'
}

@test "an index that cannot be read is reported once, and the cure works" {
	local damage
	for damage in 'echo DIRC >index' 'rm index; mkfifo index' 'mv index moved; ln -s moved index' \
		'rm sharedindex.*' 'for f in sharedindex.*; do rm $f; mkfifo $f; done'; do
		checkout_in split
		(cd .git && sh -ec "$damage")
		run -0 projbox init
		assert_equal "$(grep -c "cannot tell which files git tracks.*$PWD/.git/.*index" <<<"$output")" 1
		repo_policy '[files]' 'hide = .env'
		run -0 box true
		assert_has "run 'git reset'"
		rm .git/index && git reset -q
		run -0 box true
		assert_has 'git tracks .env,'
		cd ~ && rm -rf split .local
	done
}

@test "a binary patch applies with SHA-256" {
	checkout_in sha256
	printf 'a\0b' | tee changed >gone
	cp -a . ~/copy
	box sh -c 'printf "a\0c" | tee changed >new; rm gone; echo more >>README' 2>/dev/null
	projbox changes --patch >~/patch
	git -C ~/copy apply ~/patch
	diff -r -x .git . ~/copy
}

@test "the index is read as git reads it" {
	python3 "$TOP/tests/tools/gitdir_compare.py" index "$BUILD/tests/tools/gitdir"
}

@test "a reftable's HEAD is read as git reads it" {
	python3 "$TOP/tests/tools/gitdir_compare.py" reftable "$BUILD/tests/tools/gitdir"
}

# reftable_checkout HASH: its remote has the branches one and two, and it is a commit ahead.
reftable_checkout() {
	REPO=~/$1
	GIT_DEFAULT_HASH=$1 GIT_DEFAULT_REF_FORMAT=reftable new_repo "$REPO"
	cd "$REPO" || return
	git branch one && git branch two
	start_forge
	git commit -q --allow-empty -m more
}

# pushes_only BRANCH OTHER
pushes_only() {
	run -1 box git push origin "HEAD:$2"
	assert_has "refused by 'push = default'"
	box git push -q origin "HEAD:$1"
}

check_reftable_push() {
	reftable_checkout "$1"
	git switch -qC one
	pushes_only one two
	git worktree add -q -B two ../linked
	cd ../linked || return
	git commit -q --allow-empty -m linked
	pushes_only two one
}

@test "with reftable, the branch checked out may be pushed, in a linked worktree too" { check_reftable_push sha1; }
@test "with reftable and SHA-256, likewise" { check_reftable_push sha256; }

# Enters a reftable checkout whose branch, work, gives it a remote.
reftable_on_branch() {
	git init -q --ref-format=reftable -b work ~/tables
	cd ~/tables || return
	git config -f ~/work.inc remote.work.url https://git.test/r.git
	git config --global includeIf.onbranch:work.path ~/work.inc
	allowed git.test
}

@test "with reftable, includeIf follows the branch" {
	reftable_on_branch
	git commit -q --allow-empty -m first
	git switch -q --detach
	denied git.test
	git switch -q work
	allowed git.test
}

@test "a reftable that is damaged, a pipe or elsewhere names no branch" {
	reftable_on_branch
	cp -R .git/reftable .git/good
	local damage
	for damage in 'mkfifo t; echo t >>tables.list' 'echo REFT >t; echo t >>tables.list' \
		'echo missing >>tables.list' 'rm tables.list; mkfifo tables.list' \
		'ls ../good/*.ref >tables.list' 'ln -s ../good/*.ref t; echo t >tables.list'; do
		(cd .git/reftable && sh -ec "$damage")
		denied git.test
		rm -r .git/reftable && cp -R .git/good .git/reftable
	done
	allowed git.test
}
