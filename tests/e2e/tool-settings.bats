#!/usr/bin/env bats
# The redacted copies of package managers' settings, with the real tools.
# shellcheck disable=SC2016 # the tools expand these

load helpers

TOKEN=dummy-token-0123456789

setup() {
	common_setup
	linux_only "registry.test exists only in the test network"
	with_tools conda/bin npm/node_modules/.bin
	export npm_config_update_notifier=false
	trusted_certificate registry.test
	export NODE_EXTRA_CA_CERTS=$SSL_CERT_FILE
	serve registry python3 "$TOP/tests/servers/registry.py" registry.test --tls "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	REGISTRY=//registry.test:$PORT/npm
	echo '{"name": "app", "dependencies": {"greet": "1.0.0"}}' >package.json
}

yarn_project() {
	needs node yarn
	touch yarn.lock
	mv "$SCRATCH/tls.pem" ~/tls.pem
	export SSL_CERT_FILE=~/tls.pem NODE_EXTRA_CA_CERTS=~/tls.pem
	export YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_IMMUTABLE_INSTALLS=0
	printf '%s\n' "npmRegistryServer: \"https:$REGISTRY\"" 'nodeLinker: node-modules' 'npmMinimalAgeGate: 0' "$@" >~/.yarnrc.yml
}

@test "npm installs with a token that ~/.npmrc takes from [credentials], and never sees it" {
	needs npm
	printf '%s\n' "registry=https:$REGISTRY/" "$REGISTRY/:_authToken=\${NPM_TOKEN}" >~/.npmrc
	export NPM_TOKEN=$TOKEN
	run -0 box sh -c 'cat "$NPM_CONFIG_USERCONFIG"'
	assert_lacks _authToken
	user_policy '[credentials]' 'NPM_TOKEN = registry.test'
	run -0 box sh -ec 'npm install --no-audit; env'
	assert_lacks "$TOKEN"
	grep -q "tgz Bearer $TOKEN" "$SCRATCH/registry.out"
	[ -f node_modules/greet/index.js ]
}

@test "Yarn has the mirror and the linker of ~/.yarnrc.yml, and none of its tokens" {
	yarn_project 'npmScopes:' '  corp:' "    npmAuthToken: $TOKEN" \
		'npmRegistries:' "  \"$REGISTRY\":" "    npmAuthToken: $TOKEN" 'npmAuthToken: "${UNSET}"'
	local before
	before=$(cat ~/.yarnrc.yml)
	run -0 box sh -ec 'yarn install; cat ~/.yarnrc.yml; ! yarn config set --home enableColors false'
	assert_lacks "$TOKEN"
	refute grep -q "$TOKEN" "$SCRATCH/registry.out"
	[ -f node_modules/greet/index.js ]
	assert_equal "$(cat ~/.yarnrc.yml)" "$before"
	run -1 projbox why ~/.yarnrc.yml
	assert_has 'a copy without its credentials'
}

@test "Yarn installs with a token from [credentials]" {
	yarn_project 'npmAlwaysAuth: true' 'npmAuthToken: "${NPM_TOKEN}"'
	user_policy '[credentials]' 'NPM_TOKEN = registry.test'
	NPM_TOKEN=$TOKEN run -0 box yarn install
	grep -q "tgz Bearer $TOKEN" "$SCRATCH/registry.out"
}

@test "the copy follows a dotfile link and a hidden home, and goes with its source or a hide" {
	mkdir ~/dotfiles
	printf '%s\n' 'nodeLinker: pnpm' "npmAuthToken: $TOKEN" >~/dotfiles/yarnrc
	ln -s dotfiles/yarnrc ~/.yarnrc.yml
	run -0 box cat ~/.yarnrc.yml ~/dotfiles/yarnrc
	assert_equal "$output" $'nodeLinker: pnpm\n\nnodeLinker: pnpm'
	mv ~/dotfiles/yarnrc ~/.yarnrc.yml
	user_policy '[files]' 'home = hidden'
	run -0 box cat ~/.yarnrc.yml
	assert_equal "$output" 'nodeLinker: pnpm'
	user_policy '[files]' 'hide = ~/.yarnrc.yml'
	run -1 box cat ~/.yarnrc.yml
	user_policy '[files]' 'read = ~/.yarnrc.yml'
	run -0 box cat ~/.yarnrc.yml
	assert_has "$TOKEN"
	user_policy ''
	rm ~/.yarnrc.yml
	run -1 box test -L ~/.yarnrc.yml
}
