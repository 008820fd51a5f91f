#!/usr/bin/env bats
# What only the Seatbelt profile has, judged by the model in tests/macos/seatbelt.py.

load helpers
load mac

render() { projbox profile "$@" >"$SCRATCH/profile"; }
model() { python3 -B "$TOP/tests/macos/seatbelt.py" "$SCRATCH/profile" "$@"; }
allows() { assert_equal "$(model "$@") $*" "allow $*"; }
denies() { assert_equal "$(model "$@") $*" "deny $*"; }

# model_of RULE...: a profile written by hand, to check the model itself.
model_of() { printf '%s\n' '(version 1)' "$@" | sed 's/TAG/(with message "t")/' >"$SCRATCH/profile"; }

@test "the model ranks rules as Seatbelt does" {
	model_of '(deny default TAG)' '(allow file-read-data (literal "/dev/a"))' \
		'(allow file-read* (subpath "/dev/b/c"))' '(deny file-read* (subpath "/dev/a") (subpath "/dev/b") TAG)' \
		'(allow file-read*)' '(allow network-outbound (local ip "localhost:*"))'
	allows file-read-data path=/dev/a
	denies file-read-metadata path=/dev/a
	denies file-read-data path=/dev/B/c
	allows file-read-data path=/dev/bc
	denies file-write-data path=/dev/bc
	allows process-info-pidinfo
	allows network-outbound protocol=tcp remote=192.0.2.1:443
}

@test "the model rejects what macOS would reject or misread" {
	local rule
	for rule in '(allow file-read*' '(allow file-raed*)' '(allow file-ioctl (ioctl-command TIOCSTI))' \
		'(allow file-read* (subpath "/dev/x/"))' '(allow file-read* (subpath (param "NONE")))' \
		'(allow network-outbound (remote tcp "127.0.0.1:80"))' '(allow file-read* (regex "(?:a)"))' \
		"(allow file-read* (regex \"$(printf '%01100d' 0)\"))"; do
		model_of "$rule"
		run -1 model
		assert_has rejected
	done
}

@test "services that lead out of the sandbox are closed" {
	render
	allows mach-lookup global-name=com.apple.system.opendirectoryd.libinfo
	denies mach-lookup global-name=com.apple.pasteboard.1
	denies mach-lookup global-name=com.apple.dnssd.service
	denies network-outbound path=/private/var/run/mDNSResponder
	denies network-outbound protocol=tcp remote=192.0.2.1:49152
	denies lsopen
	denies job-creation
	denies system-fcntl fcntl-command=110
	allows system-fcntl fcntl-command=50
}

@test "other processes and terminals are out of reach, and the run's own are not" {
	render
	allows signal target=same-sandbox
	denies signal target=others
	allows process-info-pidinfo target=same-sandbox
	denies process-info-pidinfo target=others
	allows sysctl-read sysctl-name=hw.ncpu
	denies sysctl-read sysctl-name=kern.procargs2.77
	denies file-read-data path=/dev/ttys004
	allows file-read-data path=/dev/ttys004 extension=com.apple.sandbox.pty
}

@test "/tmp is writable, but for its sockets and other runs' files" {
	local temps
	temps=/private/tmp/projbox-$(id -u).tmp
	user_policy '[files]' 'readonly = /private/tmp/kept' 'write = /private/tmp'
	render
	allows file-write-create path=/private/tmp/x
	denies file-write-data path=/private/tmp/kept/x
	denies network-outbound path=/private/tmp/com.apple.launchd.x/Listeners
	allows file-read-metadata path="$temps"
	denies file-read-data path="${temps%.tmp}"
	denies file-read-data path="$temps/1234/file"
	allows file-write-create path="$temps/000000000000/file"
	denies file-write-unlink path="$temps/000000000000"
}

@test "no socket in /tmp, and no directory that may hold one, can be moved, linked or replaced" {
	local own kind
	own=/private/tmp/projbox-$(id -u).tmp/000000000000
	render
	for kind in vnode-type=SOCKET vnode-type=DIRECTORY; do
		denies file-write-unlink path=/private/tmp/any $kind
		denies file-write-unlink path=/private/tmp/any/deep/er $kind
		denies file-link path=/private/tmp/any/socket $kind
		allows file-write-unlink path="$own/made" $kind
		allows file-write-unlink path="$REPO/made" $kind
	done
	allows file-write-create path=/private/tmp/any vnode-type=DIRECTORY
	allows file-write-unlink path=/private/tmp/any/file
	allows file-write-unlink path=/private/tmp/tmp.a8Hj2kLm9x/sub vnode-type=DIRECTORY
	denies file-write-unlink path=/private/tmp/tmp.a8Hj2kLm9x/socket vnode-type=SOCKET
	denies file-write-unlink path=/private/tmp/any/tmp.a8Hj2kLm9x vnode-type=DIRECTORY
	denies file-write-create path=/private/tmp/tmux-501 vnode-type=DIRECTORY
	denies file-write-create path=/private/tmp/com.apple.launchd.x/Listeners
}

@test "what is in a hidden directory looks absent, but its name and any write are refused" {
	readable_home
	mkdir -p ~/.config/gh ~/.ssh
	touch ~/.ssh/known_hosts
	user_policy '[files]' 'read = ~/.ssh/known_hosts'
	render
	assert_equal "$(model errno file-read-data path="$HOME/.config/gh/config.yml")" ENOENT
	assert_equal "$(model errno file-read-metadata path="$HOME/.config/gh/hosts.yml")" ENOENT
	assert_equal "$(model errno file-read-data path="$HOME/.config/gh")" EPERM
	assert_equal "$(model errno file-write-create path="$HOME/.config/gh/new")" EPERM
	allows file-read-metadata path="$HOME/.config/gh"
	allows file-read-data path="$HOME/.ssh/known_hosts"
}

@test "the macos keys and publish each change their own rule" {
	render
	allows mach-lookup global-name=com.apple.trustd.agent
	denies mach-lookup global-name=com.apple.SecurityServer
	denies file-read-data path="$HOME/Library/Keychains/login.keychain-db"
	denies network-outbound protocol=tcp remote=localhost:3000
	allows network-inbound protocol=tcp local=localhost:3000
	user_policy '[macos]' 'trustd = no' 'keychain = yes' 'loopback = open' '[network]' 'publish = none'
	render
	denies mach-lookup global-name=com.apple.trustd.agent
	allows mach-lookup global-name=com.apple.SecurityServer
	allows file-write-data path="$HOME/Library/Keychains/login.keychain-db"
	allows network-outbound protocol=tcp remote=localhost:3000
	denies network-outbound protocol=tcp remote=192.0.2.1:3000
	denies network-inbound protocol=tcp local=localhost:3000
}

@test "a pattern covers files made later, in any case" {
	user_policy '[files]' 'hide = **/*.secret'
	render
	denies file-read-data path="$REPO/later/KEY.Secret"
	allows file-read-data path="$REPO/later/key.txt"
	allows file-clone path="$REPO/later/key.txt"
	denies file-clone path="$REPO/later" vnode-type=DIRECTORY
}

@test "an agent's real state is hidden, or with state = host writable with its lock files" {
	echo '{}' >~/.claude.json
	render claude
	denies file-read-data path="$HOME/.claude.json"
	user_policy '[agent]' 'state = host'
	render claude
	allows file-write-unlink path="$HOME/.claude.json"
	allows file-write-create path="$HOME/.claude.json.lock"
	denies file-write-create path="$HOME/.zshrc"
}

@test "a path with quotes, brackets and a newline stays out of the profile's text" {
	local odd=$HOME/$'a "))(allow default)\n[é]@'
	new_repo "$odd"
	cd "$odd"
	user_policy '[files]' 'hide = *.k"e@y'
	render
	refute grep -q '^[^;].*allow default' "$SCRATCH/profile"
	allows file-write-data path="$odd/README"
	denies file-write-create path="$odd/.git/hooks/pre-commit"
	denies file-read-data path="$odd/x.k\"e@y"
}

@test "300 linked worktrees fit in a profile" {
	local n dirs=()
	for ((n = 0; n < 300; n++)); do dirs+=(".git/worktrees/a-rather-long-name-for-worktree-$n"); done
	mkdir -p "${dirs[@]}"
	for n in "${dirs[@]}"; do
		echo ../.. >"$n/commondir"
		echo 'ref: refs/heads/main' >"$n/HEAD"
		echo "$HOME/${n##*/}/.git" >"$n/gitdir"
	done
	render
	denies file-write-data path="$REPO/${dirs[299]}/HEAD"
	allows file-write-create path="$REPO/.git/worktrees/new"
	[ "$(wc -c <"$SCRATCH/profile")" -lt 131072 ]
}

@test "a policy too large for Seatbelt is refused with the cure" {
	user_policy '[files]' "hide = *$(printf '%0300d' 0 | tr 0 a)"
	run -125 projbox profile
	assert_has 'config.ini:2'
	assert_has 'too long a pattern for macOS'
	user_policy '[files]' "$(seq 4001 | sed 's/^/hide = file/')"
	run -125 projbox profile
	assert_has 'more than 4000 paths'
}

@test "a blank file looks absent, where a hidden one keeps its name" {
	touch .env hidden
	repo_policy '[files]' 'blank = .env, **/*.local' 'hide = hidden'
	render
	for name in .env web/.env.local; do
		for operation in file-read-data file-read-metadata file-test-existence file-write-data; do
			denies $operation "path=$REPO/$name"
		done
	done
	assert_equal "$(grep -c '^(deny .*file-test-existence.*(with errno ENOENT)' "$SCRATCH/profile")" 2
	allows file-read-metadata "path=$REPO/hidden"
	allows file-read-data "path=$REPO/.env.example"
}

@test "Yarn's settings look absent, since no copy can take their place" {
	echo 'npmAuthToken: dummy-secret' >~/.yarnrc.yml
	render
	denies file-read-metadata "path=$HOME/.yarnrc.yml"
	user_policy '[files]' 'read = ~/.yarnrc.yml'
	render
	allows file-read-data "path=$HOME/.yarnrc.yml"
}

@test "only the user can open a service, the clipboard or JVMs, and a service's name stays a name" {
	local line
	for line in 'clipboard = yes' 'jvm_attach = yes' 'service = com.example.tool'; do
		repo_policy '[macos]' "$line"
		run -125 projbox --trust profile
		assert_has .agentbox.ini:2
	done
	rm .agentbox.ini
	for line in 'a")(allow' '*' 'com.apple.*' 'com.*.a.b' projbox.member.0; do
		user_policy '[macos]' "service = $line"
		run -125 projbox profile
		assert_has config.ini:2
	done
}

@test "the reader and the writer reach the checkout and their own state, and nothing else" {
	linux_only "it has the stand-in record their profiles"
	mkdir -p "$SCRATCH/private/profiles"
	mac --quiet touch made
	local file operation state rights=()
	state=$(echo ~/.local/state/projbox/repos/*)
	for file in "$SCRATCH"/private/profiles/*; do
		cp "$file" "$SCRATCH/profile"
		allows file-read-data path="$REPO/README"
		for operation in file-read-data file-clone file-link file-write-create file-write-mode; do
			denies $operation path="$HOME/.ssh/id_test"
		done
		denies file-write-create path="$state/rules.ini"
		denies network-outbound protocol=tcp remote=192.0.2.1:443
		denies mach-lookup global-name=com.apple.SecurityServer
		denies process-info-pidinfo
		denies sysctl-read sysctl-name=kern.procargs2
		allows system-fsctl fsctl-command=A1
		denies system-fsctl fsctl-command=A2
		rights+=("$(model file-write-create path="$REPO/new"),$(model file-write-create path="$state/undo/new"),$(model process-exec path=/usr/bin/git)")
	done
	# The checkout, the store and git, for the writer, the save's end, the save and the launch's reader.
	assert_equal "$(printf '%s\n' "${rights[@]}" | sort | xargs)" 'allow,deny,deny deny,allow,allow deny,allow,deny deny,deny,deny'
}
