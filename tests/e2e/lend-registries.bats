#!/usr/bin/env bats
# [lend] registries: real package managers, against a registry that demands a token.
# shellcheck disable=SC2016 # Maven or the sandbox's shell expands these

load helpers
load mac

TOKEN=dummy-token-of-the-registry
GREETING="hello from the registry"

setup() {
	common_setup
	linux_only "registry.test exists only in the test network"
	with_tools conda/bin
	export npm_config_update_notifier=false
	trusted_certificate registry.test
	serve registry python3 "$TOP/tests/servers/registry.py" registry.test --token "$TOKEN" \
		--tls "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	REGISTRY=https://registry.test:$PORT
	user_policy '[lend]' 'registries = yes'
}

put() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' "${@:2}" >"$1"
}

# installs SCRIPT: it prints the greeting, and finds the token nowhere.
installs() {
	run -0 box sh -ec "$1"'; env; grep -rsah dummy-token ~ "$TMPDIR" || true'
	assert_has "$GREETING"
	assert_lacks "$TOKEN"
	refute grep -rq "$TOKEN" ~/.local/state/projbox/repos/*/logs
}

assert_no_upload() { refute grep -Eq "^(PUT|POST) .*($TOKEN|Basic)" <(grep -v /security/ "$SCRATCH/registry.out"); }

npm_project() {
	needs npm
	put package.json '{"name": "app", "version": "1.0.0", "dependencies": {"greet": "1.0.0"}}'
	put ~/.npmrc "registry=$REGISTRY/npm/" "${REGISTRY#https:}/npm/:_authToken=${1-$TOKEN}"
}

@test "npm installs, and cannot publish" {
	npm_project
	installs 'npm install; node -p "require(\"greet\")"'
	run ! box npm publish "--${REGISTRY#https:}/npm/:_authToken=any"
	grep -q '^PUT' "$SCRATCH/registry.out"
	assert_no_upload
}

@test "so do pnpm and Yarn" {
	with_tools npm/node_modules/.bin
	needs pnpm yarn
	npm_project
	installs 'pnpm install; node -p "require(\"greet\")"; rm -r node_modules pnpm-lock.yaml'
	rm ~/.npmrc
	touch yarn.lock
	local usual=("npmRegistryServer: \"$REGISTRY/npm\"" 'enableTelemetry: false' 'npmMinimalAgeGate: 0')
	local install=': >yarn.lock; yarn cache clean --all; yarn install --no-immutable; yarn node -p "require(\"greet\")"'
	put ~/.yarnrc.yml "${usual[@]}" 'npmRegistries:' "  \"$REGISTRY/npm\":" \
		'    npmAlwaysAuth: true' "    npmAuthToken: $TOKEN"
	installs "$install"
	put ~/.yarnrc.yml "${usual[@]}" "npmAuthToken: $TOKEN"
	put .yarnrc.yml 'npmAlwaysAuth: true'
	installs "$install"
}

@test "the token may come from a variable, in a file with CRLF" {
	npm_project '${NPM_TOKEN}'
	sed -i 's/$/\r/' ~/.npmrc
	NPM_TOKEN=$TOKEN installs 'npm install; node -p "require(\"greet\")"'
}

@test "it is off by default, and the report offers it" {
	npm_project
	user_policy ''
	export NODE_EXTRA_CA_CERTS=$SSL_CERT_FILE
	run ! projbox npm install
	assert_has E401
	assert_has "projbox allow --lend registries"
	run -0 projbox allow --lend registries
	assert_has "has a login for $REGISTRY/npm/"
	assert_lacks "$TOKEN"
	run -0 projbox npm install
	assert_lacks "allow --lend"
}

@test "turning it on leaves a running sandbox as it is, and turning it off does not" {
	npm_project
	user_policy ''
	local script='touch started; until [ -e changed ]; do sleep 0.05; done; rm started changed
		curl -s -o /dev/null -w "%{http_code}\n" "$1/npm/greet"; projbox why --lend registries; true'
	background run projbox --quiet sh -c "$script" sh "$REGISTRY"
	wait_for test -e started
	projbox allow --lend registries
	wait_for grep -qr 'loaded again' ~/.local/state/projbox/repos/*/logs
	touch changed
	wait "$PID"
	run -0 cat "$SCRATCH/run.out"
	assert_equal "${lines[0]}" 401
	assert_has "denied: lend registries"

	background run projbox --quiet sh -c "$script" sh "$REGISTRY"
	wait_for test -e started
	rm "$(grep -lr 'loaded again' ~/.local/state/projbox/repos/*/logs)"
	run -0 projbox allow --remove --lend registries
	assert_has "from now on"
	wait_for grep -qr 'loaded again' ~/.local/state/projbox/repos/*/logs
	touch changed
	wait "$PID"
	assert_equal "$(head -1 "$SCRATCH/run.out")" 401
}

@test "only downloads below the registry's URL get the token, and its echo is masked" {
	npm_project
	run -0 box curl -si "$REGISTRY/npm/greet"
	assert_has "X-Echo: Bearer xxx"
	for path in pypi/greet/ npm/../pypi/greet/ npm/-/whoami npm/-/npm/v1/tokens; do
		assert_equal "$(box curl -s --path-as-is -o /dev/null -w '%{http_code}' "$REGISTRY/$path")" 401
	done
	assert_equal "$(box curl -s -X DELETE -o /dev/null "$REGISTRY/npm/greet"; grep -c "$TOKEN" "$SCRATCH/registry.out")" 1
}

@test "a login in the checkout, or linked from it, is not the user's" {
	npm_project
	mv ~/.npmrc dotfile
	ln -s "$REPO/dotfile" ~/.npmrc
	cp dotfile .npmrc
	run -0 projbox why --lend registries
	assert_has "no login"
}

@test "pip installs, with the password in pip.conf or in .netrc" {
	needs pip
	put requirements.txt greet
	put ~/.config/pip/pip.conf '[global]' "index-url = ${REGISTRY/:\/\//://me:$TOKEN@}/pypi/"
	local install='pip install -q --no-cache-dir --disable-pip-version-check --target lib greet; cat lib/greet.py; rm -r lib'
	installs "$install"
	put ~/.config/pip/pip.conf '[global]' "index-url = $REGISTRY/pypi/"
	put ~/.netrc "machine registry.test login me password $TOKEN"
	installs "$install"
	assert_equal "$(box curl -s -F content=@README -o /dev/null -w '%{http_code}' "$REGISTRY/pypi/")" 401
}

@test "uv does, with the password in its variable" {
	needs uv
	export UV_DEFAULT_INDEX=${REGISTRY/:\/\//://me:$TOKEN@}/pypi/
	put pyproject.toml '[project]' 'name = "app"' 'version = "1"' 'dependencies = ["greet"]'
	installs 'uv sync -q; cat .venv/lib/*/site-packages/greet.py'
}

@test "cargo builds, and cannot publish" {
	needs cargo cc
	put ~/.cargo/config.toml '[registries.own]' "index = \"sparse+$REGISTRY/cargo/\""
	put ~/.cargo/credentials.toml '[registries.own]' "token = \"$TOKEN\""
	put Cargo.toml '[package]' 'name = "app"' 'version = "1.0.0"' 'edition = "2021"' '[dependencies]' \
		'greet = { version = "1", registry = "own" }'
	put src/main.rs 'fn main() { println!("{}", greet::TEXT); }'
	installs 'cargo run -q'
	run ! box cargo publish --registry own --allow-dirty --no-verify
	grep -q '^PUT' "$SCRATCH/registry.out"
	assert_no_upload
}

@test "Maven builds, and nothing can be deployed" {
	needs mvn
	put ~/.m2/settings.xml '<settings><mirrors>' \
		"<mirror><id>own</id><mirrorOf>*</mirrorOf><url>$REGISTRY/maven</url></mirror></mirrors>" \
		"<servers><server><id>own</id><username>me</username><password>$TOKEN</password></server>" \
		'</servers></settings>'
	put pom.xml '<project><modelVersion>4.0.0</modelVersion>' \
		'<parent><groupId>test</groupId><artifactId>greet</artifactId><version>1.0.0</version></parent>' \
		'<artifactId>app</artifactId><packaging>pom</packaging><name>${greeting}</name></project>'
	installs 'mvn -B validate'
	assert_equal "$(box curl -s -T pom.xml -o /dev/null -w '%{http_code}' "$REGISTRY/maven/test/app/1/app-1.pom")" 401
}

@test "the macOS back end lends them too" {
	npm_project
	mac --quiet curl -sf "$REGISTRY/npm/greet"
	user_policy ''
	refute mac --quiet curl -sf "$REGISTRY/npm/greet"
}
