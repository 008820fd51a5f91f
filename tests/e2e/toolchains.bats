#!/usr/bin/env bats
# Real package managers, against a registry that each test serves.

load helpers

GREETING="hello from the registry"

setup() {
	common_setup
	linux_only "registry.test exists only in the test network"
	with_tools conda/bin
	export npm_config_update_notifier=false
	serve registry python3 "$TOP/tests/servers/registry.py" registry.test
	REGISTRY=http://registry.test:$PORT
}

# put FILE LINE...
put() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' "${@:2}" >"$1"
}

# Everything in the home but the checkout and projbox's own directories.
users_files() {
	find "$HOME" \( -path "$REPO" -o -name projbox \) -prune -o -type f -exec cksum {} + | sort
}

# builds_twice FILE SCRIPT: SCRIPT prints the greeting twice, and FILE is downloaded only once.
builds_twice() {
	local before downloads
	before=$(users_files)
	git add -A
	run -0 box sh -ec "$2"
	assert_has "$GREETING"
	downloads=$(grep -c "^GET .*$1 " "$SCRATCH/registry.out")
	git clean -qfdx
	run -0 box sh -ec "$2"
	assert_has "$GREETING"
	assert_equal "$(grep -c "^GET .*$1 " "$SCRATCH/registry.out")" "$downloads"
	assert_equal "$(users_files)" "$before"
}

npm_project() {
	needs npm
	put package.json '{"name": "app", "version": "1.0.0", "dependencies": {"greet": "1.0.0"}}'
}

@test "npm installs from the registry in ~/.npmrc, then from its own cache, without the token" {
	npm_project
	put ~/.npmrc "registry=$REGISTRY/npm/" "${REGISTRY#http:}/npm/:_authToken=dummy-token" \
		"proxy=http://corporate.test:1"
	builds_twice .tgz 'npm install; node -p "require(\"greet\")"'
	refute grep -rq dummy-token "$SCRATCH/registry.out" ~/.cache/projbox
}

@test "read = ~/.npmrc lends npm the token, and removing the line takes it back" {
	npm_project
	put ~/.npmrc "registry=$REGISTRY/npm/" "${REGISTRY#http:}/npm/:_authToken=dummy-token"
	user_policy '[files]' 'read = ~/.npmrc'
	run -0 box npm view greet version
	grep -q 'Bearer dummy-token' "$SCRATCH/registry.out"
	user_policy ''
	# shellcheck disable=SC2016
	run -0 box sh -c 'cat "$NPM_CONFIG_USERCONFIG"'
	assert_equal "$output" "registry=$REGISTRY/npm/"
}

@test "a registry that the checkout's .npmrc names waits for trust" {
	npm_project
	put .npmrc "registry=$REGISTRY/npm/"
	run ! projbox npm install
	assert_has 403
	assert_has "projbox trust"
	refute grep -q GET "$SCRATCH/registry.out"
	projbox trust --yes
	run -0 box npm install
	[ -f node_modules/greet/index.js ]
}

@test "under download = registries, npm install works and npm publish is refused" {
	npm_project
	trusted_certificate registry.test
	serve secure python3 "$TOP/tests/servers/registry.py" registry.test --tls "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	put ~/.npmrc "registry=https://registry.test:$PORT/npm/"
	local token="--//registry.test:$PORT/npm/:_authToken=the-agents-own"
	user_policy '[inspect]' 'download = registries'
	run -0 box npm install
	[ -f node_modules/greet/index.js ]
	run ! projbox npm publish "$token"
	assert_has 403
	assert_has 'download = registries'
	refute grep -q PUT "$SCRATCH/secure.out"
	user_policy '[inspect]' "hosts = registry.test:$PORT"
	run -0 box npm publish "$token"
	grep -q 'PUT /npm/app' "$SCRATCH/secure.out"
}

@test "with no registry in the user's files, the installed npm is asked, and leaves no log" {
	npm_project
	put "$SCRATCH/global-npmrc" "registry=$REGISTRY/npm/"
	export NPM_CONFIG_GLOBALCONFIG=$SCRATCH/global-npmrc
	run -0 projbox why "registry.test:$PORT"
	assert_has "global-npmrc:1"
	[ ! -e ~/.npm ]
}

@test "a registry is allowed only with its marker, and not with registries = none" {
	put ~/.npmrc "registry=$REGISTRY/npm/"
	run -1 projbox why "registry.test:$PORT"
	put package.json '{}'
	run -0 projbox why "registry.test:$PORT"
	repo_policy '[network]' 'registries = none'
	run -1 projbox why "registry.test:$PORT"
}

@test "a mirror on a host that serves anyone's bucket is not seeded" {
	put go.mod 'module app'
	export GOPROXY=https://storage.googleapis.com/mirror,$REGISTRY/go
	run -0 projbox why "registry.test:$PORT"
	run -1 projbox why storage.googleapis.com
}

@test "cargo builds from the user's mirror, then from its own cache" {
	needs cargo cc
	put ~/.cargo/config.toml '[source.crates-io]' 'replace-with = "mirror"' \
		'[source.mirror]' "registry = \"sparse+$REGISTRY/cargo/\""
	put ~/.cargo/credentials.toml '[registry]' 'token = "dummy-token"'
	put Cargo.toml '[package]' 'name = "app"' 'edition = "2021"' '[dependencies]' 'greet = "1"'
	put src/main.rs 'fn main() { println!("{}", greet::TEXT); }'
	builds_twice download 'cargo run -q'
	run ! box cat ~/.cargo/credentials.toml
	assert_lacks dummy-token
}

@test "go builds from the user's GOPROXY, then from its own cache" {
	needs go
	put ~/.config/go/env "GOPROXY=$REGISTRY/go" GOSUMDB=off GOFLAGS=-mod=mod CGO_ENABLED=0
	put go.mod 'module app' 'go 1.21' 'require example.test/greet v1.0.0'
	put app.go 'package app' 'import _ "example.test/greet"'
	# A library spares the test from compiling Go's runtime.
	builds_twice .zip 'go build; go doc example.test/greet Text'
}

@test "pip installs from the index in pip.conf, then from its own cache, without the password" {
	needs pip
	put ~/.config/pip/pip.conf '[global]' 'trusted-host = registry.test' \
		"index-url = http://user:dummy-password@registry.test:$PORT/pypi/" \
		'disable-pip-version-check = true'
	put requirements.txt greet
	builds_twice .whl 'pip install -q --target lib -r requirements.txt; cat lib/greet.py'
	refute grep -q Basic "$SCRATCH/registry.out"
}

@test "a configuration file that the user's own variable names is the one carried in" {
	put ~/elsewhere.conf '[global]' 'timeout = 77'
	# shellcheck disable=SC2016
	PIP_CONFIG_FILE=~/elsewhere.conf run -0 box sh -c 'cat "$PIP_CONFIG_FILE"'
	assert_has 'timeout = 77'
}

@test "uv syncs from the index in its variable, then from its own cache" {
	needs uv
	export UV_DEFAULT_INDEX=$REGISTRY/pypi/
	put pyproject.toml '[project]' 'name = "app"' 'version = "1"' 'dependencies = ["greet"]'
	builds_twice .whl 'uv sync -q; .venv/bin/python -c "import greet; print(greet.TEXT)"'
}

@test "Maven uses the mirror in settings.xml, then its own cache, without the password" {
	needs mvn
	put ~/.m2/settings.xml '<settings><mirrors>' \
		"<mirror><id>own</id><mirrorOf>*</mirrorOf><url>$REGISTRY/maven</url></mirror>" \
		'</mirrors><servers>' \
		'<server><id>own</id><username>u</username><password>dummy-password</password></server>' \
		'</servers></settings>'
	# shellcheck disable=SC2016
	put pom.xml '<project><modelVersion>4.0.0</modelVersion>' \
		'<parent><groupId>test</groupId><artifactId>greet</artifactId><version>1.0.0</version></parent>' \
		'<artifactId>app</artifactId><packaging>pom</packaging><name>${greeting}</name></project>'
	builds_twice .pom 'mvn -B validate'
	refute grep -rq dummy-password ~/.cache/projbox
}

@test "Java reaches an allowed host with no flags, and keeps the user's JAVA_TOOL_OPTIONS" {
	needs javac
	put Get.java 'class Get { public static void main(String[] args) throws Exception {' \
		'System.out.println("mine=" + System.getProperty("mine"));' \
		'java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out); } }'
	JAVA_TOOL_OPTIONS=-Dmine=kept run -0 box --allow "registry.test:$PORT" \
		java Get.java "$REGISTRY/cargo/config.json"
	assert_has mine=kept
	assert_has /cargo/crates
}

@test "one repository's caches are hidden from another's runs" {
	local file=~/.cache/file
	run -0 box sh -c "echo mine >$file"
	run -0 box cat "$file"
	new_repo "$HOME/other"
	cd "$HOME/other"
	run ! box cat "$file"
	assert_lacks mine
}

@test "tools write to their directories in the home, where variables put them or none is yet" {
	local before
	export NPM_CONFIG_PREFIX=~/prefix MAMBA_ROOT_PREFIX=~/mamba CCACHE_DIR=~/objects GEM_HOME=~/gems
	for dir in prefix mamba objects gems .ccache .npm-global miniconda3; do put ~/$dir/file outside; done
	before=$(users_files)
	# shellcheck disable=SC2016
	run -0 box sh -ec 'cd; test -z "$CONDA_PKGS_DIRS"
		for dir in prefix mamba objects "$GEM_HOME" .ccache .npm-global miniconda3; do
			grep outside "$dir/file"; echo inside >"$dir/file"
		done
		touch .ipython/new .jupyter/new .java/new .conda/new'
	assert_equal "$(users_files)" "$before"
	unset GEM_HOME
	# shellcheck disable=SC2016
	run -0 box sh -c 'mkdir -p "$GEM_HOME/gems"'
}

@test "the credentials in tools' directories are hidden, and the settings beside them are not" {
	put ~/.config/pdm/config.toml '[pypi]' 'verify_ssl = false' 'password = "dummy-secret"'
	put ~/.config/hatch/config.toml 'mode = "local"' '[publish.index]' 'auth = "dummy-secret"'
	put ~/.jupyter/jupyter_lab_config.py 'c.ServerApp.port = 9'
	for file in .jupyter/jupyter_server_config.json .local/share/jupyter/runtime/jpserver-1.json \
		.ipython/profile_default/history.sqlite .local/share/python_keyring/keyring_pass.cfg \
		.config/turborepo/config.json .config/mise/age.txt .anaconda/keyring; do
		put ~/$file dummy-secret
	done
	run box sh -c 'cd; grep -Rsh "" .config .jupyter .ipython .local/share .anaconda'
	assert_lacks dummy-secret
	for kept in verify_ssl 'mode = "local"' ServerApp.port; do assert_has "$kept"; done
}

@test "sccache inside keeps off the port at which builds outside look for theirs" {
	# shellcheck disable=SC2016
	SCCACHE_SERVER_PORT=4226 SCCACHE_SERVER_UDS=~/sccache.sock run -0 box \
		sh -c 'test "$SCCACHE_SERVER_PORT" != 4226 && test -z "$SCCACHE_SERVER_UDS"'
	box python3 "$TOP/tests/servers/brief.py" 4226 4227
	[ "$(uname)" = Darwin ] || assert_equal "$(projbox log --json | jq -c 'select(.event == "publish") | .port')" 4227
}
