#!/usr/bin/env bats
# Markers at any depth, and the hosts that installs download from.

load helpers
load session

# put FILE [LINE]...
put() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' "${@:2}" >"$1"
}

# track FILE...: adds empty files to the index.
track() {
	local file
	for file; do put "$file"; done
	git add -f -- "$@"
}

allowed() { run -0 projbox why "$1"; }
refused() { run -1 projbox why "$1"; }

# Removes the # from the lines that init offered, and approves them.
take_offers() {
	sed -i.old '/^# From preset/,$s/^# \([ar][a-z]* =\)/\1/' .agentbox.ini
	projbox trust --yes
}

@test "tracked markers seed at any depth, and the rule names the marker" {
	put ~/.npmrc registry=https://registry.test/
	put web/package.json
	put services/a/b/c/api/pyproject.toml
	refused registry.test
	refused pypi.org
	git add .
	allowed registry.test
	allowed pypi.org
	assert_has 'for services/a/b/c/api/pyproject.toml'
	refused index.crates.io
	cd web
	allowed pypi.org
}

@test "a marker is a whole name or a pattern, also one of the user's own preset" {
	put ~/.config/projbox/presets/own.ini '[preset]' 'kind = toolchain' 'marker = own.*' \
		'[network]' 'allow = allowed.test'
	put ~/.config/projbox/presets/deep.ini '[preset]' 'kind = toolchain' 'marker = conf/tool.yml' \
		'[network]' 'allow = other.test'
	track a/not-go.mod a/Cargo.toml.orig a/Gemfile/readme a/my-own.txt a/tool.yml a/myconf/tool.yml
	for host in proxy.golang.org index.crates.io rubygems.org allowed.test other.test; do refused $host; done
	track a/App.csproj a/requirements-dev.txt a/own.txt a/conf/tool.yml
	for host in api.nuget.org pypi.org allowed.test other.test; do allowed $host; done
}

@test "other people's code, missing files and names outside the worktree seed nothing" {
	track vendor/x/Gemfile web/node_modules/y/Cargo.toml pkg/testdata/pom.xml gone/go.mod xx/composer.json
	rm -r gone xx
	touch ../composer.json
	python3 -c 'with open(".git/index", "r+b") as index:
		text = index.read()
		index.seek(text.index(b"xx/composer.json"))
		index.write(b"..")'
	for host in rubygems.org index.crates.io repo1.maven.org proxy.golang.org packagist.org; do refused $host; done
	put gone/go.mod
	allowed proxy.golang.org
}

@test "markers are found in an index of version 4, and in a split one" {
	track a/go.mod a/go.sum b/Gemfile
	git update-index --index-version 4
	allowed proxy.golang.org
	git update-index --split-index
	echo changed | tee a/go.sum >a/go.mod
	git rm -q --cached b/Gemfile
	git -c splitIndex.maxPercentChange=100 add a
	allowed proxy.golang.org
	refused rubygems.org
}

@test "a damaged index is reported, and the markers at the top still seed" {
	track go.mod a/Gemfile
	echo damaged >.git/index
	allowed proxy.golang.org
	assert_has 'cannot tell which files git tracks'
	refused rubygems.org
}

@test "a marker that the agent tracks does not widen its run, nor any run with a fixed list" {
	open_session
	inside 'mkdir api; touch api/go.mod; git add api'
	projbox allow allowed.test
	wait_for inside 'projbox why allowed.test'
	run -1 inside 'projbox why proxy.golang.org'
	close_session
	allowed proxy.golang.org
	user_policy '[network]' 'registries = pip'
	refused proxy.golang.org
}

@test "a host that is named beside a deep marker waits for trust" {
	local dir=$'we\033[31mb'
	track "$dir/package.json"
	put "$dir/.npmrc" registry=https://registry.test/
	refused registry.test
	assert_has 'we\x1b[31mb/.npmrc:1 allows it once approved'
	projbox trust --yes
	allowed registry.test
}

@test "the files that are read beside deep markers are bounded" {
	track a/package.json b/package.json c/package.json
	yes '# filler' | head -c 200000 | tee a/.npmrc >b/.npmrc
	echo $'\nregistry=https://allowed.test/' >>a/.npmrc
	echo $'\nregistry=https://denied.test/' >>b/.npmrc
	put c/.npmrc registry=https://other.test/
	projbox trust --yes
	allowed allowed.test
	refused denied.test
	allowed other.test
}

@test "markers are found at both ends of an index that is read in many pieces" {
	local version
	track a/go.mod z/Gemfile
	seq -f "100644 $(git rev-parse :README)	m/a-file-with-a-long-name-%g" 6000 | git update-index --index-info
	for version in 2 4; do
		git update-index --index-version $version
		allowed proxy.golang.org
		allowed rubygems.org
		assert_lacks warning
	done
}

@test "gradlew's distributionUrl waits for trust, unless it is the usual one" {
	track android/gradlew
	put android/gradle/wrapper/gradle-wrapper.properties 'distributionUrl=https\://services.gradle.org/d/gradle-9.0-bin.zip'
	allowed services.gradle.org
	run -0 projbox true
	assert_lacks 'not approved'
	put android/gradle/wrapper/gradle-wrapper.properties 'distributionUrl=https\://registry.test\:8443/gradle.zip'
	run -0 projbox true
	assert_has "not approved: 'allow = registry.test:8443' at android/gradle/wrapper/"
	refused registry.test:8443
	projbox trust --yes
	allowed registry.test:8443
}

@test "a tool's own download hosts are seeded, and no shared host or CA is" {
	local hosts='repo.yarnpkg.com binaries.prisma.sh cdn.playwright.dev download.cypress.io' host
	for host in $hosts; do refused "$host"; done
	track web/.yarnrc.yml db/prisma/schema.prisma e2e/playwright.config.ts e2e/cypress.config.js go.mod gradlew
	for host in $hosts; do allowed "$host"; done
	PRISMA_ENGINES_MIRROR=https://registry.test/prisma allowed registry.test
	refused github.com
	refused storage.googleapis.com
	assert_has "projbox allow --route 'GET storage.googleapis.com/proxy-golang-org-prod/*'"
	run -0 box env
	assert_lacks NODE_EXTRA_CA_CERTS
}

@test "init offers a shared host's paths, but no route for a host that is open or denied" {
	track api/go.mod app/gradlew
	git remote add origin https://github.com/team/app.git
	run -0 projbox init
	assert_has 'some downloads of go come from'
	refute grep 'route.*github' .agentbox.ini
	refused storage.googleapis.com
	take_offers
	allowed storage.googleapis.com
	assert_has 'limited to its routes (route = GET storage.googleapis.com/proxy-golang-org-prod/*'
	track e2e/playwright.config.ts
	run -0 projbox init
	assert_has '# route = GET storage.googleapis.com/chrome-for-testing-public/*'
	assert_lacks 'allow = storage'
	assert_lacks proxy-golang
	projbox deny storage.googleapis.com
	run -0 projbox init
	assert_lacks storage
}

@test "with the lines that init offers, go follows its proxy's redirect, and only there" {
	linux_only "the hosts exist only in the test network"
	with_tools conda/bin
	needs go
	trusted_certificate other.test
	serve bucket python3 "$TOP/tests/servers/registry.py" other.test --tls "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	local bucket=other.test:$PORT
	serve proxy python3 "$TOP/tests/servers/redirect.py" registry.test "https://$bucket"
	put ~/.config/projbox/presets/go.ini '[preset]' "offer = GET $bucket/go/*"
	export GOPROXY=http://registry.test:$PORT/go GOSUMDB=off
	put go.mod 'module app' 'go 1.21' 'require example.test/greet v1.0.0'
	projbox init
	run -1 box go mod download example.test/greet
	assert_has Forbidden
	take_offers
	run -0 box go mod download example.test/greet
	grep -q 'GET /go/example.test/greet/@v/v1.0.0.zip' "$SCRATCH/bucket.out"
	run -0 box sh -c "curl -s https://$bucket/npm/greet; curl -sT go.mod https://$bucket/go/up"
	assert_equal "$(grep -c 'is refused by' <<<"$output")" 2
	refute grep -q 'npm\|PUT' "$SCRATCH/bucket.out"
}
