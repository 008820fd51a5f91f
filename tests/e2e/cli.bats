#!/usr/bin/env bats
# Help, and the words round a subcommand.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

@test "help is printed wherever it is asked for, with no checkout and no sandbox" {
	local words
	cd ~
	for words in --help -h help '--quiet --help' '--allow a.test help' 'help help'; do
		# shellcheck disable=SC2086
		run -0 projbox $words
		assert_has 'Usage: projbox [OPTION]'
	done
	for words in 'help hook' 'hook --help' 'hook install --help' '--quiet hook status --agents -h'; do
		# shellcheck disable=SC2086
		run -0 projbox $words
		assert_has 'Usage: projbox hook install|uninstall|status [--agents]'
	done
	run -0 projbox help why
	assert_has "Options that may come before 'why': --allow"
	run -0 projbox --quiet --version
	assert_equal "$output" "$(projbox --version)"
	run -125 projbox help nonsense
	assert_has "there is no subcommand 'nonsense'"
	[ ! -e ~/.local ]
}

@test "a program named help runs after --, and a program's own --help is its own" {
	printf '#!/bin/sh\necho "mine: $*"\n' >help
	chmod +x help
	PATH=$PWD:$PATH run -0 box -- help why
	assert_equal "$output" "mine: why"
	run -0 box ./help --help --version
	assert_equal "$output" "mine: --help --version"
}

@test "an option that a subcommand does not use is refused before anything is done" {
	local words
	for words in 'allow b.test' 'deny b.test' init 'trust --yes' log 'hook install'; do
		# shellcheck disable=SC2086
		run -125 projbox --allow a.test $words
		assert_has "--allow has no effect on '${words%% *}'"
	done
	[ ! -e .agentbox.ini ]
	run -1 projbox why b.test
	run -125 projbox --allow a.test --auto why a.test
	assert_has "--auto has no effect on 'why'"
	projbox --quiet --allow a.test why a.test
	projbox --allow=a.test policy | grep a.test
	projbox --write ~/notes profile | grep notes
}

@test "inside a sandbox, options before why are refused, since the running policy answers" {
	run -125 box projbox --allow a.test why a.test
	assert_has "--allow has no effect inside a sandbox"
	box --allow a.test projbox why a.test
}

@test "why takes a bare name as a host, and hints at the file of that name" {
	run -1 --separate-stderr projbox why --json package.json
	local verdict=$output
	assert_equal "$stderr" ""
	touch package.json
	run -1 --separate-stderr projbox why package.json
	assert_has "denied: package.json:443"
	[[ $stderr == *'run: projbox why ./package.json' ]]
	run -1 --separate-stderr projbox why --json package.json
	assert_equal "$output" "$verdict"
	[[ $stderr == *'run: projbox why ./package.json' ]]
	run -0 --separate-stderr projbox why ./package.json
	assert_equal "$stderr" ""
}
