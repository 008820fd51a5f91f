#!/usr/bin/env bats
# Slips that a new user makes, in a policy file or on the command line.
# shellcheck disable=SC2016,SC2088,SC2154 # projbox sees these unexpanded; bats sets $stderr

load helpers

setup() {
	common_setup
	echo SECRET >.env
	echo SECRET >k.pem
}

@test "a restriction in .gitignore's form, or with spaces between paths, holds and is named" {
	local line
	for line in '/.env, /k.pem' '.env k.pem' '/.env /*.pem' '.env* **/*.pem absent'; do
		user_policy '[files]' "hide = $line"
		run -1 box cat README .env k.pem
		assert_has hello
		assert_lacks SECRET
		assert_has 'config.ini:2'
		assert_has 'so write: hide = .env'
	done
	user_policy '[files]' 'readonly = /README' 'blank = .env k.pem'
	run -0 box sh -c '! echo x >README && cat .env k.pem'
	assert_lacks SECRET
	assert_has 'write: readonly = README'
	assert_has 'write: blank = .env, k.pem'
}

@test "policy and doctor give a launch's warning, and the cure ends it" {
	repo_policy '[files]' 'hide = /.env' 'watch = .env k.pem'
	run -0 projbox policy
	assert_has "# Warning: .agentbox.ini:2: 'hide = /.env' names nothing"
	assert_has 'paths; write: watch = .env, k.pem'
	run projbox doctor
	assert_has 'write: hide = .env'
	run -1 projbox why ./.env
	repo_policy '[files]' 'hide = .env' 'watch = .env, k.pem'
	assert_equal "$(projbox policy --json | jq -c .warnings)" '[]'
}

@test "a line keeps its one meaning if that names something, or no other does" {
	mkdir usr
	touch '.env k.pem' usr/file
	user_policy '[files]' 'hide = .env k.pem, /absent, not here, * copy.txt' 'readonly = /usr'
	run -0 box sh -c 'cat .env k.pem && touch usr/file'
	assert_equal "$output" $'SECRET\nSECRET'
}

@test "a guess that would stop the launch is only named" {
	mkdir vault
	cd vault
	user_policy '[files]' 'hide = /vault, /.git'
	run -0 box true
	assert_has 'system; write: hide = vault'
}

@test "set extends a variable, and brings in no withheld value" {
	mkdir bin
	printf '#!/bin/sh\necho "$A|$B|$MY_TOKEN|$C"\n' >bin/tool
	chmod +x bin/tool
	user_policy '[env]' 'set = PATH=$PATH:./bin' 'set = A=$AB $A' 'set = B=${B}x' 'set = B=$B.y' \
		'set = MY_TOKEN=$MY_TOKEN' 'set = C=-rpath $ORIGIN $HOME'
	A=a MY_TOKEN=very-secret-value run -0 box sh -c tool
	assert_equal "$output" '$AB a|x.y||-rpath $ORIGIN $HOME'
}

@test "set warns of a path that it does not expand" {
	user_policy '[env]' 'set = PATH=$HOME/bin:$PATH' 'set = A=~/x' 'set = B=${HOME}/x'
	run -0 --separate-stderr box sh -c 'echo "$A $B"'
	assert_equal "$output" "~/x $HOME/x"
	output=$stderr
	assert_has 'config.ini:2: '"'set' does not expand \$HOME in PATH; write \${HOME}"
	assert_has 'does not expand ~ in A'
	assert_lacks 'in B'
}

@test "allow warns before the whole home becomes writable" {
	mkdir ~/notes
	run -0 projbox allow --write ~/notes --read ~
	assert_lacks warning
	run -0 projbox allow --write ~
	[[ ${lines[0]} == *'warning: '*'even once you take it back'* ]]
	projbox allow --remove --write ~
	run -0 box true
	assert_lacks 'counts as yours'
}

@test "a slip on the command line gets the hint that cures it" {
	local words hint
	git remote add origin https://allowed.test/app.git
	while IFS='|' read -r words hint; do
		# shellcheck disable=SC2086
		run ! projbox $words
		assert_has "$hint"
	done <<-'END'
		allow --local 5432|projbox allow localhost:5432
		why --local=5432|projbox why localhost:5432
		allow ~/notes|--read PATH or --write PATH
		--allow ../lib true|'../lib' is a path
		deny /etc|'hide' below [files]
		run claude|did you mean 'projbox claude'?
		exec npm test|did you mean 'projbox npm ...'?
		run|did you mean 'projbox runs'?
		changes --clone=p|--clone=p is projbox's own, and goes before 'changes'
		policy --agent claude|goes before 'policy'
		--clone changes|projbox --clone=NAME changes
		--clone undo|projbox --clone=NAME undo
		allow --push origin main|write: projbox allow --push main;
		allow --force origin main|write: projbox allow --force main;
	END
	run -1 projbox why --push main
	projbox allow --push origin
	projbox allow --push refs/heads/origin main
	projbox allow --remove --push origin main
}
