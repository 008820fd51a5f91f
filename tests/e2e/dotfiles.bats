#!/usr/bin/env bats
# Users' files that lie somewhere unusual: moved by a variable, linked, or in the checkout.
# shellcheck disable=SC2016,SC2030,SC2031,SC2088 # scripts and policies expand later; PATH is per test

load helpers

# put FILE LINE...
put() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' "${@:2}" >"$1"
}

script() { put "$1" '#!/bin/sh' "$2" && chmod +x "$1"; }

@test "a secret is hidden where its tool's variable has moved it" {
	readable_home
	local name
	for name in GNUPGHOME DOCKER_CONFIG GH_CONFIG_DIR CLOUDSDK_CONFIG PASSWORD_STORE_DIR; do
		put ~/moved/$name/file dummy-secret
		export $name="$HOME/moved/$name"
	done
	for name in AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE HISTFILE NETRC NPM_CONFIG_USERCONFIG; do
		put ~/moved/files/$name token=dummy-secret
		export $name="$HOME/moved/files/$name"
	done
	for name in kube/a kube/b zsh/.zsh_history cargo/credentials.toml; do put ~/moved/$name dummy-secret; done
	put ~/moved/zsh/.zshrc visible
	export KUBECONFIG=~/moved/kube/a:~/moved/kube/b ZDOTDIR=~/moved/zsh CARGO_HOME=~/moved/cargo
	run box grep -rs . ~/moved
	assert_has visible
	assert_lacks dummy-secret
	user_policy '[files]' 'read = ~/moved/kube/b'
	run -0 box cat ~/moved/kube/b
}

@test "the token files of forges' and registries' tools are hidden" {
	readable_home
	local files=(~/.gitcookies ~/.config/tea/config.yml ~/.local/share/forgejo-cli/keys.json
		~/.config/hut/config ~/.python-gitlab.cfg ~/.jfrog/jfrog-cli.conf.v6) file
	for file in "${files[@]}"; do put "$file" dummy-secret; done
	run box cat README "${files[@]}"
	assert_has hello
	assert_lacks dummy-secret
}

@test "the files in which the user's git config keeps credentials are hidden" {
	readable_home
	local name
	for name in cookies url-cookies key both store 'store two' store3 store4 env-key; do put ~/kept/"$name" dummy-secret; done
	put ~/kept/certificate visible
	put .git/credentials dummy-secret
	git config --global http.cookieFile '~/kept/cookies'
	git config --global http.https://git.test/.cookieFile ~/kept/url-cookies
	git config --global http.https://git.test/.sslKey ~/kept/key
	git config --global http.https://git.test/.sslCert ~/kept/certificate
	git config --global http.https://other.test/.sslCert ~/kept/both
	git config --global --add credential.helper 'store --file ~/kept/store'
	git config --global --add credential.helper 'store --file="$HOME/kept/store two"'
	git config --global --add credential.helper 'store --file .git/credentials'
	git config --global --add credential.helper '!git credential-store --file ${HOME}/kept/store3'
	git config --global credential.https://git.test.helper "store --file '$HOME/kept/store4'"
	GIT_SSL_KEY=~/kept/env-key run box grep -rs . ~/kept .git/credentials
	assert_has visible
	assert_lacks dummy-secret
	assert_lacks warning
	run -1 projbox why ~/kept/cookies
	assert_has 'your git config'
	user_policy '[files]' 'read = ~/kept/cookies'
	run -0 box cat ~/kept/cookies
}

@test "a credentials file that git's config names through ~USER is hidden" {
	readable_home
	local account
	account=$(getent passwd "$(id -un)" | cut -d: -f6)
	put ~/kept/cookies dummy-secret
	run -0 box cat ~/kept/cookies
	git config --global http.cookieFile "~$(id -un)/$(realpath --relative-to "$account" ~/kept/cookies)"
	run ! box cat ~/kept/cookies
	assert_lacks dummy-secret
}

@test "a hidden client key that git wants for every server gets a warning with its cure" {
	readable_home
	put ~/client.pem dummy-secret
	git config --global http.sslCert ~/client.pem
	run ! box cat ~/client.pem
	assert_has "allow --read $HOME/client.pem"
	user_policy '[files]' 'read = ~/client.pem'
	run -0 box cat ~/client.pem
	assert_equal "$output" dummy-secret
}

@test "neither a repository's config nor its links choose what is hidden" {
	readable_home
	put ~/notes visible
	git config http.cookieFile ~/notes
	git config credential.helper 'store --file README'
	git config --global http.cookieFile cookies
	git config --global http.sslKey ~
	ln -s ~/notes cookies
	run -0 box cat README ~/notes
	assert_equal "$output" $'hello\nvisible'
}

@test "a variable that names the worktree, /tmp or a tracked file takes none of them away" {
	put kubeconfig dummy-secret
	GNUPGHOME=$REPO DOCKER_CONFIG=/tmp NETRC=$REPO/README KUBECONFIG=$REPO/kubeconfig \
		run box sh -c 'touch new "$TMPDIR/new" && cat README kubeconfig'
	assert_has hello
	assert_lacks dummy-secret
}

@test "an editor's tokens, dated backups and other runs' state are hidden" {
	readable_home
	local files=(~/.config/Cursor/state ~/.claude.json.backup.123 ~/.local/state/projbox/login) file
	for file in "${files[@]}"; do put "$file" dummy-secret; done
	XDG_STATE_HOME=~/state run box cat README "${files[@]}"
	assert_has hello
	assert_lacks dummy-secret
}

@test "the account's own keys are hidden when HOME points elsewhere" {
	linux_only "only there does the test's account have a scratch home"
	readable_home
	put /srv/home/.gnupg/key dummy-secret
	put /srv/home/notes visible
	run box cat /srv/home/notes /srv/home/.gnupg/key
	rm -r /srv/home/notes /srv/home/.gnupg
	assert_has visible
	assert_lacks dummy-secret
}

@test "hosts are seeded from the settings that variables name, and not from the usual ones" {
	touch package.json requirements.txt
	put ~/.npmrc registry=https://usual.test/
	put ~/.codex/config.toml 'openai_base_url = "https://usual.test"'
	put ~/moved/npmrc registry=https://npm.test/
	put ~/moved/pip/pip.conf 'index-url = https://pip.test/'
	put ~/moved/codex/config.toml 'openai_base_url = "https://codex.test"'
	NPM_CONFIG_USERCONFIG=~/moved/npmrc XDG_CONFIG_HOME=~/moved CODEX_HOME=~/moved/codex \
		run -0 projbox policy codex
	assert_has npm.test
	assert_has pip.test
	assert_has codex.test
	assert_lacks usual.test
}

@test "settings that a variable finds in the checkout seed nothing, even through the tool" {
	touch package.json
	script "$SCRATCH/bin/npm" 'cut -d= -f2 "$NPM_CONFIG_USERCONFIG"'
	put npmrc answer=https://agent.test/
	put ~/npmrc answer=https://user.test/
	PATH=$SCRATCH/bin:$PATH NPM_CONFIG_USERCONFIG=$REPO/npmrc run -0 projbox policy
	assert_lacks agent.test
	PATH=$SCRATCH/bin:$PATH NPM_CONFIG_USERCONFIG=~/npmrc run -0 projbox policy
	assert_has user.test
}

@test "only the value of a key is seeded, however much shares its line" {
	touch pom.xml go.mod
	put ~/.claude/settings.json '{"$schema":"https://no.test/s","env":{"ANTHROPIC_BASE_URL":"https://api.test","OTEL":"http://localhost:4317"},"deny":["https://no.test"]}'
	put ~/.m2/settings.xml '<s xmlns="http://no.test"><mirror><url>https://m2.test</url></mirror><a>http://no.test</a></s>'
	put ~/.config/go/env 'GOPROXY=https://one.test,https://two.test # https://no.test'
	run -0 projbox policy claude
	assert_has api.test
	assert_has m2.test
	assert_has one.test
	assert_has two.test
	assert_lacks no.test
	refute grep -w 4317 <<<"$output"
}

@test "with home = hidden, a program brings its installation, and not the files beside it" {
	script ~/work/bin/a 'cat ~/work/share/a'
	put ~/work/share/a installed
	put ~/work/src/plans private
	script ~/Documents/b.sh 'echo linked'
	put ~/Documents/letter private
	mkdir -p ~/.local/bin
	ln -s ~/Documents/b.sh ~/.local/bin/b
	user_policy '[files]' 'home = hidden'
	PATH=~/work/bin:~/.local/bin:$PATH run box sh -c 'a; b; cat ~/work/src/plans ~/Documents/letter'
	assert_has installed
	assert_has linked
	assert_lacks private
}

@test "with home = hidden, the shell's name for the working directory still leads there" {
	new_repo "$SCRATCH/data/app"
	put ~/notes private
	ln -s "$SCRATCH/data" ~/code
	user_policy '[files]' 'home = hidden'
	cd ~/code/app
	run box cat ~/code/app/README ~/notes
	assert_has hello
	assert_lacks private
}

@test "a hook's script in the real state runs, and data that settings name stays hidden" {
	script ~/.claude/scripts/guard.sh '. ~/.claude/scripts/lib'
	put ~/.claude/scripts/lib 'echo guarding'
	put ~/.claude/.credentials.json dummy-secret
	put ~/.claude/history.jsonl dummy-secret
	script ~/.claude/private/denied.sh dummy-secret
	put ~/.claude/settings.json '{"deny": ["Read(~/.claude/private/denied.sh)"], "hooks": [{"command":' \
		'"\"$HOME\"/.claude/scripts/guard.sh ~/.claude/history.jsonl ~/.claude/.credentials.json"}]}'
	run box --agent claude sh -c '~/.claude/scripts/guard.sh; echo >~/.claude/scripts/lib; grep -r dummy ~/.claude'
	assert_has guarding
	assert_has "allow --read $HOME/.claude/history.jsonl"
	assert_lacks 'guard.sh is hidden'
	assert_lacks dummy-secret
	grep -q guarding ~/.claude/scripts/lib
}

@test "what CLAUDE.md imports is there" {
	put ~/.claude/CLAUDE.md '@style.md and @~/.claude/docs/git.md'
	put ~/.claude/style.md beside
	put ~/.claude/docs/git.md below
	put ~/.claude/docs/other.md private
	run box --agent claude sh -c 'cat "$CLAUDE_CONFIG_DIR/style.md" ~/.claude/docs/git.md ~/.claude/docs/other.md'
	assert_has beside
	assert_has below
	assert_lacks private
}

dotfiles() {
	put ssh/config 'Host example'
	put npmrc fund=false
	put settings.json '{}'
	put bashrc 'true'
	git add . && git commit -qm dotfiles
	put ssh/id dummy-secret
	mkdir ~/.claude
	ln -s "$REPO/settings.json" ~/.claude/settings.json
	ln -s "$REPO/ssh" ~/.ssh
	ln -s "$REPO/npmrc" ~/.npmrc
	ln -s "$REPO/bashrc" ~/.bashrc
}

@test "git works in a checkout of dotfiles, whose untracked key stays hidden" {
	dotfiles
	run -0 box sh -ec 'git status --porcelain; echo more >>README; git stash -q; git stash pop -q; git commit -qam more'
	assert_equal "$output" ""
	assert_equal "$(git show --format= --name-only)" README
	run ! box sh -c 'cat ssh/config ssh/id; echo changed >npmrc'
	assert_has 'Host example'
	assert_lacks dummy-secret
	assert_equal "$(cat npmrc)" fund=false
	user_policy '[files]' 'write = ~/repo/npmrc'
	run -0 box sh -c 'echo changed >npmrc'
}

@test "a name that the agent adds to the index uncovers nothing, and the launch warns" {
	dotfiles
	box sh -c 'git update-index --add --cacheinfo "100644,$(git rev-parse HEAD:README),ssh/id"'
	run box cat ssh/config ssh/id
	assert_has 'Host example'
	assert_has "allow --read $HOME/repo/ssh/id"
	assert_lacks dummy-secret
}

@test "a shell's start-up file in the checkout is watched" {
	dotfiles
	run -0 box sh -c 'echo false >>bashrc; echo more >>README'
	assert_has 'bashrc was changed'
	assert_lacks README
}

@test "when an agent's real state is the worktree, its login stays hidden" {
	new_repo ~/.claude
	put ~/.claude/.credentials.json dummy-secret
	cd ~/.claude
	run box --agent claude sh -c 'echo more >>README && cat README .credentials.json'
	assert_has more
	assert_lacks dummy-secret
}

@test "an agent's background hosts stay refused, in one line of the report" {
	put ~/.config/projbox/presets/helper.ini '[preset]' 'background = api.test git.test'
	run projbox --agent helper sh -c 'for host in api git other; do curl -s https://$host.test; done'
	assert_has 'refused api.test, git.test, which helper contacts in the background'
	assert_equal "$(grep -c api.test <<<"$output")" 1
	assert_has 'projbox allow other.test'
	log_lines | grep api.test | grep -q '"deny"'
}
