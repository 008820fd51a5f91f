# Layers, seeding, explanations, and bad input.
# shellcheck disable=SC2016,SC2088 # values for projbox, not for this shell

load helpers
load policy

@test "with no remotes and no rules nothing is allowed, and the remedy works" {
	denied allowed.test "default deny"
	assert_has "projbox allow allowed.test"
	projbox allow allowed.test
	allowed ALLOWED.test.:80 rules.ini
	denied allowed.test:22 "projbox allow allowed.test:22"
}

@test "the lists of every layer join, each rule with its source" {
	system_policy '[network]' 'allow = system.test'
	user_policy '[network]' '' 'allow = user.test'
	approved_policy '# ours' '[network]' '' 'allow = repo.test'
	allowed system.test /etc/projbox/config.ini:2
	allowed user.test '~/.config/projbox/config.ini:3'
	allowed repo.test .agentbox.ini:4
	run -0 projbox --allow option.test why option.test
	assert_has --allow
	run -0 projbox policy
	assert_has "allow = system.test"
	assert_has "# .agentbox.ini:4"
}

@test "a deny of any layer beats an allow of any other" {
	system_policy '[network]' 'deny = one.test' 'allow = *.test'
	user_policy '[network]' 'deny = two.test' 'allow = one.test'
	approved_policy '[network]' 'allow = a.two.test' 'deny = three.test'
	denied one.test /etc/projbox/config.ini:2
	denied a.two.test config.ini:2
	run -1 projbox --allow three.test why three.test
	run -1 projbox --deny four.test why four.test
	allowed four.test
}

@test "the last single value wins" {
	git remote add origin https://git.test/r.git
	system_policy '[network]' 'remotes = no'
	denied git.test
	user_policy '[network]' 'remotes = yes'
	allowed git.test
	repo_policy '[network]' 'remotes = no'
	denied git.test
}

@test "XDG_CONFIG_HOME moves the user's file and presets" {
	mkdir -p ~/conf/projbox/presets
	printf '[network]\nallow = user.test\n' >~/conf/projbox/config.ini
	printf '[preset]\nkind = toolchain\nmarker = README\n[network]\nallow = registry.test\n' >~/conf/projbox/presets/mine.ini
	denied user.test
	export XDG_CONFIG_HOME=~/conf
	allowed user.test
	allowed registry.test mine
}

launchdarkly_settings() {
	run -0 --separate-stderr projbox policy --json
	json '*[r["key"] + "=" + r["value"] for r in j["rules"] if r["section"] == "launchdarkly" and r["source"] != "built-in"]'
}

@test "the system's [launchdarkly] is final" {
	user_policy '[launchdarkly]' 'client_id = mine' 'url = http://localhost:1' 'flag = mine' 'strict = no'
	system_policy '[launchdarkly]' 'strict = yes'
	assert_equal "$(launchdarkly_settings | tr ' ' '\n' | sort | xargs)" "client_id=mine flag=mine strict=yes url=http://localhost:1"
	system_policy '[launchdarkly]' 'client_id = company' 'url = http://localhost:2'
	approved_policy '[launchdarkly]' 'client_id = repo' 'required = no'
	assert_equal "$(LAUNCHDARKLY_CLIENT_ID=other launchdarkly_settings)" "client_id=company url=http://localhost:2"
}

@test "remotes seed their own host and port, and show no password" {
	git remote add origin https://user:hunter2@git.test:8443/r.git
	git config --add remote.origin.url git://mirror.test/r.git
	allowed mirror.test:9418
	git remote set-url --push origin git@push.test:r.git
	git remote add near ../elsewhere
	allowed git.test:8443 "remote origin"
	denied git.test
	allowed push.test:22
	denied push.test
	# git now neither fetches from the second URL nor pushes to it.
	denied mirror.test:9418
	run -0 projbox policy
	assert_lacks hunter2
	run -0 projbox policy --json
	assert_lacks hunter2
}

@test "insteadOf and pushInsteadOf apply before seeding" {
	git config --global url.https://second.test/.insteadOf https://git.test/
	git config --global url.ssh://git@push.test:2222/.pushInsteadOf https://git.test/
	git remote add origin https://git.test/r.git
	allowed second.test
	allowed push.test:2222
	denied git.test
}

@test "includeIf applies when git says it does" {
	git remote add origin work:r.git
	printf '[url "https://git.test/"]\ninsteadOf = work:\n' >~/work.inc
	cp ~/.gitconfig ~/plain
	local condition
	for condition in gitdir:~/repo/ gitdir:repo/ gitdir:./repo/.git gitdir:~/other/ gitdir:~/repo gitdir:~/REPO/ gitdir/i:~/REPO/ \
		onbranch:main onbranch:ma onbranch:'m*' 'hasconfig:remote.*.url:work:*' 'hasconfig:remote.*.url:home:*' unknown:x; do
		printf '[includeIf "%s"]\npath = work.inc\n' "$condition" | cat ~/plain - >~/.gitconfig
		run projbox why git.test
		assert_equal "$condition $status" "$condition $(git remote get-url origin | grep -cv git.test)"
	done
}

@test "an ssh alias seeds the host behind it, and follows a change" {
	needs ssh
	mkdir ~/.ssh
	printf 'Host work\nHostName git.test\nPort 2222\n' >~/.ssh/config
	git remote add origin work:team/r.git
	allowed git.test:2222 "remote origin"
	denied work:22
	printf 'Host work\nHostName second.test\n' >~/.ssh/config
	allowed second.test:22
	denied git.test:2222
}

@test "a forge brings its companions, and a lookalike does not" {
	git remote add origin https://github.com.evil.test/r.git
	denied api.github.com
	git remote set-url origin git@github.com:team/r.git
	allowed api.github.com "preset github"
	denied gitlab.com
}

@test "a marker seeds its registry, from the root down to the working directory" {
	mkdir -p a/b
	touch a/Cargo.toml
	denied index.crates.io
	cd a/b
	allowed index.crates.io "preset cargo"
	cd "$REPO"
	approved_policy '[network]' 'registries = cargo'
	touch go.mod
	allowed index.crates.io
	denied proxy.golang.org
	repo_policy '[network]' 'registries = none'
	denied index.crates.io
}

@test "the user's own registry is seeded, and a tool in the checkout is never asked" {
	echo '{}' >package.json
	mkdir bin
	printf '#!/bin/sh\ntouch "%s/ran"\necho https://other.test\n' "$REPO" >bin/npm
	chmod +x bin/npm
	PATH=$REPO/bin:bin:$PATH denied other.test
	[ ! -e ran ]
	echo 'registry=https://registry.test:8443/' >~/.npmrc
	allowed registry.test:8443 '~/.npmrc:1'
}

@test "an agent's hosts are seeded for that agent alone, with its base URL" {
	denied api.anthropic.com
	ANTHROPIC_BASE_URL=https://api.test:8443/v1 run -0 projbox policy claude
	assert_has "allow = api.anthropic.com"
	assert_has "allow = api.test:8443"
	assert_lacks api.openai.com
	run -0 projbox --agent codex why api.openai.com
}

@test "why explains paths, however they are spelt" {
	mkdir ~/.ssh vendor
	touch ~/.ssh/id .env
	ln -s ~/.ssh/id key
	repo_policy '[files]' 'hide = **/.env' 'readonly = vendor'
	denied '~/.ssh/id' "preset base"
	denied ./key
	denied .env .agentbox.ini:2
	allowed vendor/x
	allowed '~/.gitconfig'
	run -1 projbox why --write vendor/x
	assert_has "readonly = vendor"
	run -1 projbox why --write .git/hooks/pre-commit
	run -1 projbox why --write ../notes
	assert_has remedy
	run -0 projbox --write ../notes why --write ../notes
	run -0 projbox why --write README
}

@test "why and policy answer in JSON" {
	repo_policy '[network]' 'deny = denied.test' 'allow = other.test' '[files]' 'hide = café "x"'
	run -1 projbox why --json a.denied.test:22
	assert_equal "$(json '*[j[k] for k in ("verdict", "host", "port", "rule", "source")]')" \
		"deny a.denied.test 22 deny = denied.test .agentbox.ini:2"
	run -0 projbox why --json --write README
	assert_equal "$(json 'j["verdict"], j["path"]')" "allow $REPO/README"
	run -0 projbox policy --json
	assert_equal "$(json '*[r["value"] for r in j["rules"] if r["source"].startswith(".agentbox")]')" 'denied.test café "x"'
	assert_equal "$(json '*[r["value"] for r in j["waiting"]]')" other.test
}

@test "asking stores nothing, and leaves nothing in the worktree" {
	repo_policy '[network]' 'deny = denied.test'
	projbox policy >/dev/null
	denied denied.test
	rm .agentbox.ini
	denied denied.test "default deny"
	assert_equal "$(git status --porcelain --ignored)" ""
}

@test "a file saved on Windows, with long lines, is read" {
	printf '\xef\xbb\xbf[Network]\r\n  Allow = "%s last.test" # %0300d allow = other.test\r\n' "$(seq -f 'h%g.test,' 500 | xargs)" 0 >.agentbox.ini
	projbox trust --yes >/dev/null 2>&1
	allowed last.test .agentbox.ini:2
	denied other.test
	box true
}

@test "a bad line stops the launch with file, line and cure" {
	repo_policy '[network]' 'alow = a.test'
	assert_launch_refused ".agentbox.ini:2: unknown key 'alow'"
	assert_has "did you mean 'allow'?"
	repo_policy '' '[file]'
	assert_launch_refused ".agentbox.ini:2: unknown section"
	repo_policy '[network]' 'allow = https://user:hunter2@a.test/x'
	assert_launch_refused "as in: a.test"
	assert_lacks hunter2
	repo_policy '[network]' '<<<<<<< HEAD'
	assert_launch_refused "conflict markers"
	repo_policy '[network]' 'registries = nmp'
	assert_launch_refused ".agentbox.ini:2: there is no toolchain preset called 'nmp'" --trust
	echo '[network]' | iconv -t UTF-16 >.agentbox.ini
	assert_launch_refused UTF-16
	rm .agentbox.ini
	user_policy '[files]' 'home = secret'
	assert_launch_refused "~/.config/projbox/config.ini:2"
	assert_has "hidden, readable"
	run -125 projbox why a.test
	run -125 projbox policy
	user_policy '[files]' 'home = hidden'
	box touch ran
}

@test "what is for the user to set stops the launch in the repository's file, and works in the user's" {
	local pair
	for pair in '[files]|read = ~/.ssh' '[files]|socket = ~/s' '[files]|device = /dev/zero' '[agent]|state = host' \
		'[macos]|keychain = yes' '[credentials]|TOKEN = api.test' '[files]|write = ~' '[files]|write = ~/.ssh/x'; do
		repo_policy "${pair%|*}" "${pair#*|}"
		assert_launch_refused ".agentbox.ini:2:" --trust
		assert_has "for the user to set"
		run -125 projbox trust --yes
		user_policy "${pair%|*}" "${pair#*|}"
		rm .agentbox.ini
		projbox policy >/dev/null
		user_policy
	done
}

@test "a policy file that is huge, a link, a pipe or a directory stops the launch" {
	head -c 1048577 /dev/zero | tr '\0' '\n' >.agentbox.ini
	assert_launch_refused "1 MiB"
	rm .agentbox.ini
	ln -s README .agentbox.ini
	assert_launch_refused "symbolic link"
	rm .agentbox.ini
	mkfifo .agentbox.ini
	assert_launch_refused "not a regular file"
	rm .agentbox.ini
	mkdir .agentbox.ini
	assert_launch_refused "not a regular file"
	rmdir .agentbox.ini
	head -c 1048576 /dev/zero | tr '\0' '\n' >.agentbox.ini
	box touch ran
}

@test "a bad option stops the launch, naming it" {
	assert_launch_refused "did you mean --allow" --alow a.test
	assert_launch_refused "is a URL" --allow https://a.test
	assert_has --allow
	assert_launch_refused "not a valid host" --deny 'a..test'
	assert_launch_refused "not a port" --local 70000
	assert_launch_refused "would undo the sandbox" --write /
	assert_launch_refused "the choices are" --agent cluade
	assert_launch_refused '\x1b' --allow $'\e[2J'
	run -125 projbox --allow
	run -125 projbox why
	run -125 projbox why a.test b.test
	run -125 projbox why 'a.test:0'
}
