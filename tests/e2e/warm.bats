#!/usr/bin/env bats
# Real tools find inside what they downloaded outside, and leave the real home as it was.
# They are slow, and do not depend on who runs them, so root skips them.
# shellcheck disable=SC2016 # the shell inside expands these

load helpers
load layers

setup() {
	common_setup
	linux_only "macOS has no overlays"
	[ "$(id -u)" -ne 0 ] || skip "the ordinary user's pass runs the real tools"
	with_tools conda/bin
	export npm_config_update_notifier=false pnpm_config_update_notifier=false
	MODULES=$DEPS/npm/node_modules
}

# serve_downloads OPTION...: sets $SERVER.
serve_downloads() {
	serve registry python3 -B "$TOP/tests/servers/downloads.py" registry.test "$@"
	SERVER=http://registry.test:$PORT
	put ~/.npmrc "registry=$SERVER/npm/"
}

requests_for() { grep -c "^GET .*$1" "$SCRATCH/registry.out" || true; }

# pnpm_takes_turns PROGRAM DIRECTORY
pnpm_takes_turns() {
	needs node "$1"
	serve_downloads
	put package.json '{}'
	put "$2/package.json" '{"name": "app", "dependencies": {"part-0": "1.0.0"}}'
	cd "$2" || return
	"$1" install
	rm -r node_modules
	untouched box "$1" install
	assert_equal "$(requests_for tgz)" 1
	"$1" add part-1
	untouched box "$1" add part-2
	"$1" add part-3
	run -0 node -p '[0, 1, 2, 3].map(n => require("part-" + n)).join()'
	assert_equal "$output" 'part 0,part 1,part 2,part 3'
	[ ! -e "$REPO/.pnpm-store" ]
}

@test "pnpm 9 adds packages outside, inside and outside again" {
	pnpm_takes_turns "$MODULES/pnpm-9/bin/pnpm.cjs" .
}

@test "pnpm 10 does so, in a project below the top of the checkout" {
	pnpm_takes_turns "$MODULES/pnpm/bin/pnpm.cjs" web
}

@test "the newest pnpm does so" {
	pnpm_takes_turns "$MODULES/pnpm-newest/pnpm" web
}

@test "corepack finds its Yarn 4, and Yarn its packages, with no request" {
	needs corepack "$MODULES/.bin/yarn"
	serve_downloads --package "$MODULES/@yarnpkg/cli-dist"
	local version before
	version=$(jq -r .version "$MODULES/@yarnpkg/cli-dist/package.json")
	put package.json "{\"packageManager\": \"yarn@$version\", \"dependencies\": {\"part-0\": \"1.0.0\"}}"
	put .yarnrc.yml "npmRegistryServer: $SERVER/npm" 'unsafeHttpWhitelist: [registry.test]' \
		'enableTelemetry: false' 'enableImmutableInstalls: false'
	COREPACK_NPM_REGISTRY=$SERVER/npm COREPACK_INTEGRITY_KEYS=0 corepack yarn install
	rm .pnp.cjs
	before=$(requests_for /)
	untouched box sh -ec 'corepack yarn install; node -r ./.pnp.cjs -p "require(\"part-0\")"'
	assert_has 'part 0'
	assert_equal "$(requests_for /)" "$before"
}

@test "a commit runs the hook that pre-commit downloaded outside, whose source is gone" {
	needs pre-commit
	new_repo "$SCRATCH/hooks"
	put "$SCRATCH/hooks/.pre-commit-hooks.yaml" '- {id: greet, name: greet, entry: greet, language: script, verbose: true}'
	put "$SCRATCH/hooks/greet" '#!/bin/sh' 'echo hello from the hook'
	chmod +x "$SCRATCH/hooks/greet"
	git -C "$SCRATCH/hooks" add -A
	git -C "$SCRATCH/hooks" commit -qm hook
	put .pre-commit-config.yaml 'repos:' "- repo: $SCRATCH/hooks" \
		"  rev: $(git -C "$SCRATCH/hooks" rev-parse HEAD)" '  hooks: [{id: greet}]'
	git add -A
	pre-commit install --install-hooks
	rm -rf "$SCRATCH/hooks"
	untouched box git commit -m second
	assert_has 'hello from the hook'
}

@test "uv and npm install what was installed outside, and download no package" {
	needs uv npm
	serve registry python3 "$TOP/tests/servers/registry.py" registry.test
	export UV_DEFAULT_INDEX=http://registry.test:$PORT/pypi/ npm_config_registry=http://registry.test:$PORT/npm/
	put pyproject.toml '[project]' 'name = "app"' 'version = "1"' 'dependencies = ["greet"]'
	put package.json '{"dependencies": {"greet": "1.0.0"}}'
	uv sync
	npm install
	rm -r .venv node_modules
	local before
	before=$(requests_for '\(whl\|tgz\)')
	untouched box sh -ec 'uv sync; npm ci; .venv/bin/python -c "import greet"; node -p "require(\"greet\")"'
	assert_has 'hello from the registry'
	assert_equal "$(requests_for '\(whl\|tgz\)')" "$before"
}

@test "Gradle's wrapper finds its distribution with no request, and the settings without the password" {
	needs java jar "$DEPS/gradle/bin/gradle"
	local installed=("$DEPS"/gradle/share/gradle-*) before
	serve_downloads --zip "${installed[0]}"
	put gradle/wrapper/gradle-wrapper.properties "distributionUrl=$SERVER/distribution.zip"
	(cd gradle/wrapper && jar xf "${installed[0]}"/lib/plugins/gradle-wrapper-main-*.jar gradle-wrapper.jar)
	put settings.gradle 'println "${providers.gradleProperty("colour").orNull} ${providers.gradleProperty("repoPassword").orNull}"'
	put ~/.gradle/gradle.properties colour=blue repoPassword=dummy-secret
	# Java takes the home from the account, which is not this test's.
	java -Duser.home="$HOME" -jar gradle/wrapper/gradle-wrapper.jar --version
	before=$(requests_for zip)
	untouched box java -jar gradle/wrapper/gradle-wrapper.jar --quiet help
	assert_has 'blue'
	assert_lacks dummy-secret
	assert_equal "$(requests_for zip)" "$before"
}

@test "headless Chromium makes a profile beside the user's hidden one, and runs a page" {
	needs chromium
	put ~/.config/chromium/Default/Cookies dummy-secret
	put page.html '<body><script>document.write(6 * 7 + " from the page")</script>'
	untouched box sh -ec 'chromium --headless --no-sandbox --dump-dom "file://$PWD/page.html"
		test -d ~/.config/chromium; ! grep -rs dummy-secret ~/.config'
	assert_has '42 from the page'
}

@test "a version manager installs and switches inside, and a switch outside wins" {
	needs corepack "$MODULES/.bin/yarn"
	serve_downloads --package "$MODULES/@yarnpkg/cli-dist"
	local version
	version=$(jq -r .version "$MODULES/@yarnpkg/cli-dist/package.json")
	user_policy '[network]' "allow = registry.test:$PORT" '[env]' 'set = COREPACK_INTEGRITY_KEYS=0'
	export COREPACK_NPM_REGISTRY=$SERVER/npm
	untouched box corepack install --global "yarn@$version"
	run -0 box corepack yarn --version
	assert_has "$version"
	put ~/.cache/node/corepack/lastKnownGood.json '{"yarn": "4.0.0"}'
	run ! box corepack yarn --version
	assert_has 4.0.0
}
