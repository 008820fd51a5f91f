#!/usr/bin/env bats
# One reading of a settings file gives its hosts, and a copy that lacks only its secrets.
# shellcheck disable=SC2016,SC2030,SC2031 # the tools expand these; exports are per test

load helpers
load layers

SECRET=dummy-secret-4711

# seeded FILE LINE...: the file makes a.test an allowed or a proposed host, and not b.test.
seeded() {
	put "$@"
	projbox trust --yes >/dev/null 2>&1 || true
	projbox why a.test >/dev/null || fail "no host from: $*"
	! projbox why b.test >/dev/null || fail "a wrong host from: $*"
	rm "$1"
	projbox trust --yes >/dev/null 2>&1 || true
}

@test "hosts come from settings however they are spelt, and not from comments" {
	touch package.json pnpm-lock.yaml bun.lock setup.py uv.lock Cargo.toml go.mod app.csproj build.gradle.kts
	seeded ~/.npmrc 'registry=https://a.test/ ; was https://b.test/'
	REG=https://a.test seeded ~/.npmrc 'registry=${REG}/npm'
	seeded ~/.config/pnpm/auth.ini '@acme:registry=https://a.test/'
	seeded pnpm-workspace.yaml 'registries:' '  default: https://a.test/ # https://b.test/'
	seeded package-lock.json '{"packages": {"a": {"resolved": "https://a.test/a.tgz", "funding": "https://b.test/"}}}'
	seeded ~/.bunfig.toml '[install.scopes]' 'acme = { token = "t", url = "https://a.test/" }'
	seeded ~/.pip/pip.conf '[global]' 'extra-index-url =' '    https://a.test/simple' '#   https://b.test/'
	seeded ~/.config/pip/pip.conf '[global]' 'index_url = https://a.test/simple'
	seeded ~/.config/pip/pip.conf '[global]' 'Index-URL = https://a.test/simple'
	seeded requirements-dev.txt '-i https://a.test/simple' '# -f https://b.test/'
	seeded ~/.config/uv/uv.toml 'extra-index-url = [' '  "https://a.test/simple",' ']'
	seeded uv.toml '[[index]]' 'publish-url = "https://b.test/"' 'url = "https://a.test/"'
	seeded pyproject.toml '[tool.uv]' 'index = [{ name = "a", url = "https://a.test/" }]'
	seeded pyproject.toml '[[tool.pdm.source]]' 'url = "https://a.test/"' '[project.urls]' 'url = "https://b.test/"'
	seeded build.gradle 'repositories { maven {' 'credentials { username = "u" }' 'url "https://a.test/"' '} } // url "https://b.test/"'
	seeded NuGet.config '<configuration><packageSources><add key="a" value="https://a.test/" /></packageSources></configuration>'
	seeded pom.xml '<project><properties><r>https://a.test</r></properties><url>https://b.test/</url>' \
		'<repositories><repository><url>${r}/maven</url></repository></repositories></project>'
	touch pom.xml
	seeded ~/.m2/settings.xml '<settings><mirrors><!-- <mirror><url>https://b.test/</url></mirror> -->' \
		'<mirror><url>https://a.test/</url></mirror></mirrors></settings>'
	seeded ~/.cargo/config '[registries]' 'own = { index = "sparse+https://a.test/" }'
	seeded ~/.config/go/env 'GOPROXY=a.test,direct'
	CARGO_REGISTRIES_OWN_INDEX=sparse+https://a.test/ seeded unused
	UV_PYTHON_INSTALL_MIRROR=https://a.test/ seeded unused
	run -1 projbox why a.test
}

@test "a host brings its companion" {
	touch package.json
	run -1 projbox why pkg-npm.githubusercontent.com
	put ~/.npmrc '@acme:registry=https://npm.pkg.github.com'
	projbox why pkg-npm.githubusercontent.com
}

@test "a token that a start-up file exports stays outside, and the rest of the file works" {
	linux_only "on macOS a start-up file that holds a secret is hidden"
	put ~/.bashrc "export GITHUB_TOKEN=$SECRET EDITOR=ed" 'alias hi="echo hello"' \
		'for f in ~/.bashrc.d/*.sh; do . "$f"; done' '[ -f "$HOME/.work" ] && source "$HOME/.work"'
	put ~/.bashrc.d/a.sh 'greet() { echo "greeted by $EDITOR"; }'
	put ~/.work "export DB_PASSWORD='$SECRET'" 'REGION=north'
	run -0 box bash -ic 'hi; greet; echo $REGION; env; cat ~/.bashrc ~/.work'
	assert_has $'hello\ngreeted by ed\nnorth'
	assert_lacks "$SECRET"
	user_policy '[env]' 'pass = GITHUB_TOKEN'
	GITHUB_TOKEN=passed run -0 box bash -ic 'echo "[$GITHUB_TOKEN]"'
	[[ $output == *"[passed]" || $output == *"[$SECRET]" ]]
}

@test "tokens in git's config, tools' settings and an agent's are absent, and their neighbours stay" {
	linux_only "on macOS the copies have other paths"
	git config --global "url.https://u:$SECRET@git.test/.insteadOf" https://git.test/
	git config --global http.https://git.test/.extraHeader "Authorization: Bearer $SECRET"
	git config --global alias.hi '!echo kept-1'
	git config http.extraHeader "Authorization: Basic $SECRET"
	git remote add origin "https://$SECRET@git.test/r.git"
	git init -q vendor/nested
	git -C vendor/nested remote add origin "https://u:$SECRET@git.test/kept-2.git"
	put ~/.config/uv/uv.toml "index-url = \"https://u:$SECRET@a.test/kept-3\""
	put ~/.cargo/config.toml '[registries.own]' "token = \"$SECRET\"" 'index = "https://a.test/kept-4"'
	put ~/.config/.bunfig.toml '[install.scopes]' "acme = { token = \"$SECRET\", url = \"https://a.test/kept-5\" }"
	put ~/.config/pnpm/auth.ini '@acme:registry=https://a.test/kept-6' "//a.test/:_authToken=$SECRET"
	put ~/.claude/settings.json "{\"env\": {\"JIRA_TOKEN\": \"$SECRET\", \"A\": \"kept-7\"}}"
	put ~/.hgrc '[auth]' 'work.prefix = a.test/kept-8' "work.password = $SECRET"
	put ~/.sbt/repositories '[repositories]' '  local' "  work: https://u:$SECRET@a.test/kept-9"
	run box --agent claude sh -c 'git config -l; git -C vendor/nested config -l
		cat ~/.hgrc ~/.sbt/repositories
		cat ~/.config/uv/uv.toml ~/.cargo/config.toml ~/.config/.bunfig.toml ~/.config/pnpm/auth.ini
		cat "$CLAUDE_CONFIG_DIR/settings.json"; grep -Rsh dummy-secret ~/'
	assert_lacks "$SECRET"
	for i in {1..9}; do assert_has "kept-$i"; done
	assert_equal "$(git -C vendor/nested remote get-url origin)" "https://u:$SECRET@git.test/kept-2.git"
}

@test "editors' and terminal tools' settings come without their secrets, with what they source" {
	linux_only "on macOS a file that holds a secret is hidden"
	needs tmux
	mkdir -p ~/.config ~/dotfiles/nvim
	ln -s ../dotfiles/nvim ~/.config/nvim
	put ~/.vimrc "let \$GITHUB_TOKEN = '$SECRET'" 'source ~/.vimrc.local'
	put ~/.vimrc.local "let g:ai = {'api_key': '$SECRET', 'model': 'kept-1'}"
	put ~/.vim/autoload/own.vim "let s:password = '$SECRET' \" kept-2"
	put ~/.config/nvim/lua/plugins/ai.lua "vim.env.ANTHROPIC_API_KEY = \"$SECRET\" -- kept-3" \
		'x = { source = "~/notes" }'
	put ~/.tmux.conf "set-environment -g GH_TOKEN $SECRET" 'source-file -q ~/.tmux.local'
	put ~/.tmux.local "set -g @api-token '$SECRET'" 'set -g @own kept-4'
	put ~/.psqlrc "\\set prod \"postgres://me:$SECRET@db/kept-5\""
	put ~/.config/helix/languages.toml "config = { api_key = '$SECRET', model = 'kept-6' }"
	put ~/.oh-my-zsh/custom/plugins/own/own.plugin.zsh "export A_TOKEN=$SECRET B=kept-7"
	put ~/.ccache/ccache.conf "remote_storage = redis://u:$SECRET@kept-8"
	put ~/miniconda3/envs/a/conda-meta/state "{\"env_vars\": {\"A_KEY\": \"$SECRET\", \"B\": \"kept-9\"}}"
	for file in notes .emacs .irbrc .gdbinit .curlrc .config/nvim/.env .luarocks/upload_config.lua; do
		put ~/"$file" "$SECRET"
	done
	run box sh -c 'grep -Rsh -e dummy-secret -e kept- ~/ | grep -v @own
		tmux -S /tmp/tmux start \; show -gv @own'
	assert_lacks "$SECRET"
	for i in {1..9}; do assert_has "kept-$i"; done
}

@test "a script that a git alias runs is shown, unless it holds a secret" {
	put ~/scripts/plain.sh '#!/bin/sh' 'echo plain'
	put ~/scripts/secret.sh '#!/bin/sh' "API_TOKEN=$SECRET"
	chmod +x ~/scripts/*
	git config --global alias.secret '!~/scripts/secret.sh'
	for command in '!~/scripts/plain.sh' '!sh "$HOME/scripts/plain.sh" -x'; do
		git config --global alias.plain "$command"
		run -0 box sh -c 'git plain; ! cat ~/scripts/secret.sh 2>/dev/null'
		assert_equal "$output" plain
	done
}

@test "a file that cannot be parsed is not shown, and the launch names its line" {
	put ~/.cargo/config.toml '[net]' "token = \"$SECRET"
	run box cat ~/.cargo/config.toml
	assert_has 'line 2 cannot be read as TOML'
	assert_lacks "$SECRET"
}

@test "each tool reads a random file inside as it does outside, less its secrets" {
	linux_only "on macOS the copies have other paths"
	with_tools conda/bin npm/node_modules/.bin
	needs node npm fish zsh
	cp "$TOP/tests/tools/random_settings.py" .
	local seed
	for seed in 1 2 3; do
		python3 random_settings.py write $seed
		python3 random_settings.py read >"$SCRATCH/outside"
		box python3 random_settings.py read >"$SCRATCH/inside"
		refute grep SECRET "$SCRATCH/inside"
		grep -o 'KEPT[0-9]*' "$SCRATCH/outside" | sort >"$SCRATCH/kept"
		(($(wc -l <"$SCRATCH/kept") > 40))
		grep -o 'KEPT[0-9]*' "$SCRATCH/inside" | sort | diff "$SCRATCH/kept" -
		refute grep -vxFf "$SCRATCH/inside" <(grep KEPT "$SCRATCH/outside" | grep -v SECRET)
	done
}

@test "what the user deletes of an agent's settings goes inside too" {
	put ~/.claude/skills/a/SKILL.md skill
	put ~/.claude/CLAUDE.md notes
	put ~/.claude/settings.json '{"model": "mine"}'
	local list='cd "$CLAUDE_CONFIG_DIR"; echo own >own.txt; ls -d skills/a CLAUDE.md own.txt; cat settings.json'
	run -0 box --agent claude sh -c "$list"
	rm -r ~/.claude/*
	run box --agent claude sh -c "exec 2>/dev/null; $list"
	assert_has own.txt
	for gone in skills CLAUDE.md mine; do assert_lacks $gone; done
}

@test "a session that comes in for a resume has its tokens masked" {
	local token=ghp_0123456789abcdefghijABCDEFGHIJ012345
	put ~/.claude/projects/"${REPO//[^a-zA-Z0-9]/-}"/a.jsonl "{\"text\": \"use $token\\nfor it\"}"
	run -0 box --agent claude sh -c 'jq -r .text "$CLAUDE_CONFIG_DIR"/projects/*/a.jsonl' sh --continue
	assert_has $'xxxx\nfor it'
	assert_lacks "$token"
}

@test "what an agent's settings name comes with them, and what is left out is named once" {
	put ~/scripts/key.sh '#!/bin/sh' 'echo helper ran'
	chmod +x ~/scripts/key.sh
	put ~/.claude/settings.json '{"apiKeyHelper": "~/scripts/key.sh"}'
	put ~/.claude/novelty/a new
	run -0 projbox --agent claude ~/scripts/key.sh
	assert_has novelty
	run -0 projbox --agent claude sh -c '$HOME/scripts/key.sh'
	assert_has 'helper ran'
	assert_lacks novelty
	put ~/prompts/base.md instructions
	put ~/.codex/config.toml "model_instructions_file = \"$HOME/prompts/base.md\""
	put ~/.codex/fast.config.toml 'model = "fast"'
	run -0 box --agent codex sh -c 'cat ~/prompts/base.md "$CODEX_HOME/fast.config.toml"'
	assert_equal "$output" $'instructions\nmodel = "fast"'
}

@test "Gradle's init scripts and Maven's start-up file come without their secrets" {
	linux_only "on macOS a file with a secret looks absent"
	touch build.gradle pom.xml
	put ~/.gradle/init.d/mirror.gradle "maven { url 'https://a.test/kept-1'; credentials { password '$SECRET' } }"
	put ~/.mavenrc 'JAVA_HOME=/opt/kept-2' "export REPO_TOKEN=$SECRET"
	run -0 box cat ~/.gradle/init.d/mirror.gradle ~/.mavenrc
	assert_lacks "$SECRET"
	assert_has kept-1
	assert_has kept-2
}

@test "Go's module cache is warm below a GOPATH that its settings name" {
	with_tools conda/bin
	needs go
	touch go.mod
	put ~/.config/go/env "GOPATH=$HOME/code"
	put ~/code/pkg/mod/module warm
	put ~/code/src/other/.env "$SECRET"
	run -0 box sh -c 'cd /; cat "$(go env GOMODCACHE)/module"; ! cat ~/code/src/other/.env 2>/dev/null'
	assert_equal "$output" warm
}
