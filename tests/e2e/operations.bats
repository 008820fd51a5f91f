#!/usr/bin/env bats
# One table of operations, tests/macos/operations.txt, holds on this machine's kernel and in a
# model of Seatbelt that reads the generated profile.

load helpers

files() {
	local path
	for path; do
		mkdir -p "$(dirname "$path")"
		echo fixture >"$path"
	done
}

setup() {
	common_setup
	export UNIQUE=operations-$$ PYTHONDONTWRITEBYTECODE=1
	files ~/notes ~/.ssh/id_test ~/.ssh/known_hosts loose/file
	ln -s ~/notes link-out
}

# check_operations TABLE: checks it in the Seatbelt model, on the kernel, and last unconfined, which
# shows that each refusal came from the sandbox.
check_operations() {
	local table=$TOP/tests/macos/operations.py
	projbox profile >"$SCRATCH/profile"
	python3 "$table" "$1" model "$SCRATCH/profile"
	box python3 "$table" "$1" kernel
	python3 "$table" "$1" control
}

@test "only the worktree and temporary files are writable, and keys are hidden" {
	files ~/dotfiles/aws/credentials ~/dotfiles/vimrc
	ln -s dotfiles/aws ~/.aws
	ln -s ~/.ssh/id_test link-to-key
	readable_home
	check_operations files
}

@test "git's data is writable, and what git outside would run is not" {
	new_repo ~/library
	git -c protocol.file.allow=always submodule -q add ~/library libs/sub
	git worktree add -q ~/linked
	files .git/hooks/pre-push
	touch included.gitconfig
	git config include.path ../included.gitconfig
	check_operations git
}

@test "a linked worktree can write its git data, but not the main checkout" {
	git worktree add -q ~/linked
	cd ~/linked
	check_operations linked
}

@test "hide, readonly, write and read lines hold, with patterns too" {
	files .env .envrc conf/private/key top.secret a/b/deep.secret a/b/deep.secrets a/inner.lock \
		~/outside.secret envs/one/token envs/one/two/token vendor/file Cargo.lock ~/shared/file
	readable_home
	user_policy '[files]' 'hide = .env, conf/private, **/*.secret, envs/*/token' \
		'readonly = vendor, *.lock' 'write = ~/shared' 'read = ~/.ssh/known_hosts'
	check_operations rules
}

@test "a hidden home shows only the worktree and git's configuration" {
	check_operations hidden-home
}

@test "only the proxy, granted ports and granted sockets are reachable" {
	serve open python3 "$TOP/tests/servers/greeter.py" ~/open.sock
	export OPEN_PORT=$PORT
	serve closed python3 "$TOP/tests/servers/greeter.py" ~/closed.sock
	export CLOSED_PORT=$PORT
	user_policy '[network]' "local = $OPEN_PORT" '[files]' 'socket = ~/open.sock'
	check_operations network
}

# check_model TABLE [COMMAND]: for what only a Mac has.
check_model() {
	projbox profile "${@:2}" >"$SCRATCH/profile"
	DARWIN_TEMP=$(getconf DARWIN_USER_TEMP_DIR 2>/dev/null || echo /private/tmp) \
	CACHE=$(sed -n 's|^; -D[^=]*=\(.*/.cache/projbox/.*\)|\1|p' "$SCRATCH/profile" | tail -1) \
	STATE=$(sed -n 's|^; -D[^=]*=\(.*/agents/claude\)$|\1|p' "$SCRATCH/profile") \
		python3 "$TOP/tests/macos/operations.py" "$1" model "$SCRATCH/profile"
}

@test "on macOS tools get their clones and services, and no shared cache that programs outside obey" {
	files ~/Library/Application\ Support/pypoetry/venv/bin/poetry ~/Library/Caches/ms-playwright/chromium
	check_model mac-tools claude
}

@test "each key of [macos] opens what it names, and no more" {
	background taken python3 -c 'import socket, time; s = socket.create_server(("127.0.0.1", 8000)); print(1, flush=True); time.sleep(60)'
	wait_for test -s "$SCRATCH/taken.out"
	user_policy '[macos]' 'loopback = dev' 'clipboard = yes' 'jvm_attach = yes' \
		'service = com.example.exact com.example.tool.*' '[network]' 'deny = localhost:3000' \
		'[files]' 'hide = ~/**/*.secret'
	check_model mac-opened
}
