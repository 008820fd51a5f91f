load helpers
load hook

rules() { grep -v '^#\|^\[\|^$' .agentbox.ini | sed 's/ *#.*//'; }

@test "in a bare checkout it writes a short file of examples, and installs the hook" {
	run -0 projbox init
	assert_lacks "run: projbox trust"
	assert_has "only examples, and no rule"
	assert_has "each teammate runs 'projbox trust' and 'projbox hook install'"
	assert_equal "$(rules)" ""
	[ "$(wc -l <.agentbox.ini)" -lt 40 ]
	run cat .agentbox.ini
	assert_has "# push = "
	assert_has "[inspect]"
	assert_has "add [credentials] to your own file"
	assert_equal "$(git status --porcelain --ignored)" "?? .agentbox.ini"
	refused agent commit
}

@test "the file fits the repository, and holds at once" {
	git remote add origin https://user:hunter2@git.test/team/repo.git
	mkdir -p services/api web/node_modules/x tools/.env
	touch go.mod tools/Gemfile services/api/Cargo.toml services/go.mod web/node_modules/x/Gemfile
	touch .env .env.example .env.test services/api/.env.local
	git add .env.test tools/Gemfile
	run -1 projbox why index.crates.io
	cd services
	run -0 projbox init
	cd "$REPO"
	assert_has '[network] registries = cargo'
	assert_has 'the agent can read .env, services/api/.env.local;'
	projbox why ./.env
	take_offered_blanks
	assert_equal "$(rules)" $'registries = auto, cargo\nblank = .env\nblank = services/api/.env.local'
	grep 'remotes.*: git.test$' .agentbox.ini
	grep 'registries.*: gem, go$' .agentbox.ini
	refute grep hunter2 .agentbox.ini
	projbox why index.crates.io
	projbox why proxy.golang.org
	run -1 projbox why ./.env
}

@test "a file's name cannot write a rule" {
	touch $'.env.x\n[network]\nallow = evil.test' '.env.a,b'
	run -0 projbox init
	assert_has "may hold secrets"
	assert_equal "$(rules)" ""
}

@test "it blanks no file that git may track, through a link or in another checkout" {
	new_repo lib
	touch lib/.env .env.example
	git -C lib add .env
	git add .env.example
	ln -s .env.example .env
	run -0 projbox init
	assert_has "'lib/.env' may hold secrets"
	refute grep 'blank = .*lib' .agentbox.ini
}

@test "an existing file is neither overwritten nor approved, and the hook is installed" {
	repo_policy '[network]' 'allow = allowed.test'
	run -0 projbox init
	assert_has "stays as it is"
	assert_has "not approved: allow = allowed.test (.agentbox.ini:2)"
	assert_equal "$(rules)" "allow = allowed.test"
	run -1 projbox why allowed.test
	projbox hook status
}

@test "it does not write through a link in the file's place" {
	ln -s ~/elsewhere .agentbox.ini
	run -125 projbox init
	assert_has "symbolic link"
	[ ! -e ~/elsewhere ]
}

@test "what other files of the checkout ask for is shown, not approved" {
	echo '{}' >package.json
	echo 'registry=https://registry.test/' >.npmrc
	printf '[submodule "s"]\npath = s\nurl = https://git.test/s.git\n' >.gitmodules
	run -0 projbox init
	assert_has "not approved: allow = registry.test (.npmrc:1)"
	assert_has "not approved: fetch = https://git.test/s.git"
	run -1 projbox why registry.test
	run -1 projbox why git.test
	projbox trust --yes
	rm .agentbox.ini
	projbox init
	projbox why registry.test
}

@test "restrictions approved earlier still hold, and dropped grants do not return" {
	approved_policy '[network]' 'allow = allowed.test' 'deny = denied.test' '[git]' 'push = agent/*'
	rm .agentbox.ini
	run -0 projbox init
	assert_has "still holds from an earlier .agentbox.ini: deny = denied.test"
	assert_has "push = agent/*"
	run -1 projbox --allow denied.test why denied.test
	repo_policy '[network]' 'allow = allowed.test'
	run -1 projbox why allowed.test
}

@test "it does not work inside a sandbox, or outside a checkout" {
	run -125 box projbox init
	assert_has "does not work inside a sandbox"
	[ ! -e .agentbox.ini ]
	cd ~
	run -125 projbox init
	assert_has "git init"
}

@test "a launch mentions a missing hook once, where there is a policy file" {
	run -0 projbox true
	assert_lacks "hook install"
	repo_policy '[network]'
	run -0 projbox true
	assert_has "projbox hook install"
	run -0 projbox true
	assert_lacks "hook install"
}
