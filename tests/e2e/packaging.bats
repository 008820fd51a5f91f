#!/usr/bin/env bats
# The manual pages, completions, AppArmor profile, build scripts and workflow.
# shellcheck disable=SC2016 # scripts for other shells

load helpers

setup() {
	common_setup
	PACKAGING=$TOP/templates/packaging
}

options() { projbox --help 2>&1 | grep -o -- '--[a-z][a-z]*' | sort -u; }
subcommands() { sed -n 's/^int command_\([a-z]*\)(.*/\1/p' "$TOP/include/cli/commands.h" | grep -vx run; }

keys() {
	grep -v INTERNAL "$TOP/include/policy/config/key_table.h" |
		sed -n -e 's/^KEY([A-Z_]*, *[A-Z]*("[a-z]*", "\([a-z_][a-z_]*\)".*/\1/p;t' -e 's/^KEY([A-Z_]*, *[A-Z_]*("\([a-z_]*\)"[,)].*/\1/p'
}

# usage_options SUBCOMMAND
usage_options() { projbox help "$1" | grep -v '^Options' | grep -o -- '--[a-z][a-z]*' | sort -u; }

agents() {
	grep -l '^kind = agent' "$TOP"/templates/presets/*.ini | sed 's|.*/||; s/\.ini$//' | LC_ALL=C sort | paste -sd' ' -
}

# stub PROGRAM SCRIPT: puts a stand-in first on PATH.
stub() {
	mkdir -p "$SCRATCH/stubs"
	printf '#!/bin/sh\n%s\n' "$2" >"$SCRATCH/stubs/$1"
	chmod +x "$SCRATCH/stubs/$1"
	PATH=$SCRATCH/stubs:$PATH
}

bash_offers() {
	bash -c '. "$0"; COMP_WORDS=(projbox "$@"); COMP_CWORD=$#; _projbox; echo "${COMPREPLY[*]}"' \
		"$PACKAGING/completion.bash" "$@"
}

fish_offers() { fish --no-config -c 'source $argv[1]; complete -C $argv[2]' "$PACKAGING/completion.fish" "$1" | cut -f1; }

# typed_in SHELL LINE...: types the lines in a terminal.
typed_in() {
	zsh -fc 'zmodload zsh/zpty; zpty shell "$0"
		for line in "$@" exit; do zpty -w shell "$line"; done
		zpty -r shell' "$@"
}

# In these, projbox only prints its words.
typed_in_bash() { typed_in 'bash --norc -i' ". $PACKAGING/completion.bash; projbox() { echo GOT:\$*; }" "$@"; }

typed_in_zsh() {
	mkdir -p "$SCRATCH/functions"
	cp "$PACKAGING/completion.zsh" "$SCRATCH/functions/_projbox"
	typed_in 'zsh -fi' "fpath=($SCRATCH/functions \$fpath); autoload compinit; compinit -uD; projbox() { print GOT:\$*; }" "$@"
}

# fish says what a Tab would offer without a terminal.
typed_in_fish() {
	local line
	for line in "${@%$'\t'}"; do
		line=${line#projbox }
		echo "GOT:${line%"${line##* }"}$(fish_offers "projbox $line")"
	done
}

@test "the manual and each completion name every subcommand, option and agent" {
	local word shell
	[ "$(options | wc -l)" -ge 10 ]
	for word in $(subcommands) $(options); do
		word=${word#--}
		grep -Eq -- "^### $word$|--$word\\b" "$TOP/docs/commands.md" || fail "commands.md lacks $word"
		for shell in bash zsh fish; do
			grep -qw -- "$word" "$PACKAGING/completion.$shell" || fail "$shell lacks $word"
		done
	done
	for shell in bash zsh fish; do grep -F "$(agents)" "$PACKAGING/completion.$shell"; done
}

@test "each subcommand takes the options of its usage, and bash and fish offer just those" {
	needs fish
	local name option
	for name in $(subcommands); do
		assert_equal "$name $(bash_offers "$name" -- | tr ' ' '\n' | sort -u)" "$name $(usage_options "$name")"
		assert_equal "$name $(fish_offers "projbox $name --" | sort -u)" "$name $(usage_options "$name")"
		for option in $(usage_options "$name"); do
			run projbox "$name" "$option" --no-such-option
			assert_lacks "'$option'"
		done
	done
}

@test "the reference describes every key" {
	local key
	[ "$(keys | wc -l)" -gt 130 ]
	for key in $(keys); do
		grep -Eq "\`(\[$key\]|$key)( =|\`)|### \[$key\]" "$TOP/docs/keys.md" || fail "keys.md lacks $key"
	done
}

@test "the manual pages are well formed" {
	needs mandoc lowdown
	mandoc -Tlint -Werror "$BUILD/projbox.1" "$BUILD/agentbox.ini.5"
	run -0 mandoc -Tascii "$BUILD/projbox.1" "$BUILD/agentbox.ini.5"
	assert_has "run a command confined"
}

@test "the manual pages name what they link to, and make install puts it there" {
	needs lowdown
	local name stage=(-s -C "$TOP" -o all PREFIX='/opt/my tools' DESTDIR="$SCRATCH/stage" BUILD="$BUILD")
	local doc="$SCRATCH/stage/opt/my tools/share/doc/projbox"
	output=$(cat "$BUILD/projbox.1" "$BUILD/agentbox.ini.5" | sed 's/\\f[A-Z]//g; s/\\(en/-/g; s/\\//g' | tr '\n' ' ')
	assert_has 'macOS differs (see docs/macos.md)'
	assert_has 'keys (see agentbox.ini(5))'
	assert_lacks '<<'
	make "${stage[@]}" install
	while read -r name; do
		[ -e "$doc/${name#(see }" ] || fail "$name is not installed"
	done < <(grep -o '(see [a-z]*/[^)]*' <<<"$output")
	make "${stage[@]}" uninstall
	[ ! -e "$doc" ]
}

@test "the reference says which options may come before a subcommand" {
	local option excepted
	excepted=$(grep -A1 'Outside, options may come before' "$TOP/docs/commands.md")
	for option in $(projbox --help | sed -n 's/^  \(--[a-z]*\).*/\1/p' | grep -vx -e --quiet -e --version); do
		run -0 projbox help why
		if [[ $excepted == *"\`$option\`"* ]]; then assert_lacks "$option"; else assert_has "$option"; fi
	done
}

@test "bash completes options, subcommands and programs, each in its place" {
	assert_equal "$(bash_offers --qu)" --quiet
	assert_equal "$(bash_offers --allow a.test : 22 --agent cod)" codex
	assert_equal "$(bash_offers log --d)" --denied
	assert_equal "$(bash_offers --trust why --j)" --json
	assert_equal "$(bash_offers help doc)" doctor
	assert_equal "$(bash_offers doct)" doctor
	assert_equal "$(bash_offers -- doct)" ''
	assert_equal "$(bash_offers git --qu)" ''
	[[ " $(bash_offers mkdi) " == *' mkdir '* ]]
}

@test "bash completes round OPTION=VALUE, whether or not it splits the word" {
	assert_equal "$(bash_offers --agent = cl)" claude
	assert_equal "$(bash_offers --agent=cl)" claude
	assert_equal "$(bash_offers --agent =)" "$(agents)"
	assert_equal "$(bash_offers --allow = x doct)" doctor
	assert_equal "$(bash_offers --allow = x : 22 doct)" doctor
	assert_equal "$(bash_offers --allow=x doct)" doctor
	assert_equal "$(bash_offers --allow = doct)" ''
	assert_equal "$(bash_offers --allow=doct)" ''
	assert_equal "$(bash_offers --clone = a chang | cut -d' ' -f1)" changes
}

@test "fish does the same" {
	needs fish
	assert_equal "$(fish_offers 'projbox --qui')" --quiet
	assert_equal "$(fish_offers 'projbox --allow a.test:22 --agent cod')" codex
	assert_equal "$(fish_offers 'projbox --trust why --js')" --json
	assert_equal "$(fish_offers 'projbox help doc')" doctor
	assert_equal "$(fish_offers 'projbox hook unin')" uninstall
}

@test "zsh completes in a real terminal" {
	needs zsh
	run -0 typed_in_zsh $'projbox --tru\t--agent cod\tpolicy --js\t'
	assert_has 'GOT:--trust --agent codex policy --json'
}

@test "each shell completes copies, runs, and the later words of a grant" {
	needs zsh fish
	local shell id
	box --clone=parser touch made
	id=$(projbox log --json | jq -r .run | head -1)
	touch notes.txt
	for shell in bash zsh fish; do
		run -0 "typed_in_$shell" $'projbox --clone=\t' $'projbox --clone=p\t' $'projbox clones --remove p\t' \
			"projbox log ${id:0:4}"$'\t' "projbox undo --yes ${id:0:4}"$'\t' $'projbox changes not\t' \
			$'projbox allow --lend signing p\t' $'projbox allow --write README --global not\t'
		assert_equal "$shell $(grep -ao 'GOT:[-a-z].*' <<<"$output" | tr -d '\r')" "$shell $(printf 'GOT:%s\n' \
			--clone=parser --clone=parser 'clones --remove parser' "log $id" "undo --yes $id" 'changes notes.txt' \
			'allow --lend signing pulls' 'allow --write README --global notes.txt')"
	done
}

@test "the AppArmor profile follows PREFIX, and parses" {
	linux_only "AppArmor"
	needs apparmor_parser
	make -s -C "$TOP" install-apparmor PREFIX='/opt/my tools' DESTDIR="$SCRATCH/stage"
	local profile=$SCRATCH/stage/etc/apparmor.d/opt.my.tools.bin.projbox
	grep -x '  userns,' "$profile"
	grep -F '"/opt/my tools/bin/projbox"' "$profile"
	# AppArmor 3 can check all but the one rule that it does not have.
	[ -e /etc/apparmor.d/abi/4.0 ] || sed -i 's|abi/4.0|abi/3.0|; /^  userns,$/d' "$profile"
	apparmor_parser --skip-kernel-load --skip-cache --quiet "$profile"
	make -s -C "$TOP" uninstall-apparmor PREFIX='/opt/my tools' DESTDIR="$SCRATCH/stage"
	[ ! -e "$profile" ]
	run -2 make -s -C "$TOP" install-apparmor PREFIX='/opt/*' DESTDIR="$SCRATCH/stage"
	assert_has 'choose a plain, absolute PREFIX'
}

@test "a PREFIX that is not absolute is refused" {
	local goal prefix
	for goal in install uninstall; do
		# shellcheck disable=SC2088 # as zsh passes it
		for prefix in '~/.local' local 'my /tools' ''; do
			run -2 make -n -C "$TOP" "$goal" PREFIX="$prefix"
			assert_has "PREFIX must be an absolute path, not '$prefix'"
		done
	done
	make -n -C "$TOP" uninstall PREFIX='/opt/my tools'
}

@test "Linux builds protect indirect branches in the way of their processor" {
	linux_only "Apple's compiler chooses its own"
	stub cc 'echo "$MACHINE_NAME-linux-gnu"'
	MACHINE_NAME=x86_64 run -0 make -n -C "$TOP" BUILD="$SCRATCH/build"
	assert_has ' -fcf-protection '
	assert_lacks -mbranch-protection
	MACHINE_NAME=aarch64 run -0 make -n -C "$TOP" BUILD="$SCRATCH/build"
	assert_has ' -mbranch-protection=standard '
	assert_lacks -fcf-protection
}

@test "make deps installs the tests' packages unless the other goals only build" {
	local goals
	for goals in demo all 'all install'; do
		# shellcheck disable=SC2086
		make -n -C "$TOP" deps $goals | grep -x 'sh scripts/deps.sh build'
	done
	for goals in '' test-tools 'demo test-e2e'; do
		# shellcheck disable=SC2086
		make -n -C "$TOP" deps $goals | grep -x 'sh scripts/deps.sh *'
	done
}

@test "deps.sh keeps sshd from starting, but only when it installs it" {
	export PROJBOX_DEPS=$SCRATCH/deps ABSENT='openssh-server libgit2-dev'
	stub id 'echo 1000'
	stub sudo 'echo "sudo $*"'
	stub dpkg-query 'case " $ABSENT " in *" $4 "*) ;; *) echo install ok installed ;; esac'
	stub apt-get :
	stub micromamba :
	stub npm :
	run -0 sh "$TOP/scripts/deps.sh"
	assert_has 'deps: creating /etc/ssh/sshd_not_to_be_run'
	[[ $output == *'sudo touch /etc/ssh/sshd_not_to_be_run'*'apt-get install'*openssh-server* ]]
	run -0 sh "$TOP/scripts/deps.sh" build
	assert_has libgit2-dev
	assert_lacks ssh
	ABSENT=tmux run -0 sh "$TOP/scripts/deps.sh"
	assert_has tmux
	assert_lacks sshd_not_to_be_run
}

@test "the demo and the test harness name the cure when namespaces are denied" {
	linux_only namespaces
	local denied=(unshare --map-root-user sh -c 'echo 0 >"/proc/sys/user/max_$0_namespaces" && "$@"')
	run -0 sh "$TOP/scripts/demo.sh" "$BUILD/projbox"
	assert_lacks sysctl
	run -1 "${denied[@]}" user sh "$TOP/scripts/demo.sh" "$BUILD/projbox"
	assert_has 'sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0'
	run -1 "${denied[@]}" net sh "$TOP/tests/isolate.sh" root true
	assert_has 'sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0'
}

@test "the makefiles use nothing that GNU Make 3.81 lacks" {
	make -s -C "$TOP" check-make
	local line
	for line in 'A != date' 'A ::= b' 'a b &: c' '.ONESHELL:' 'define A =' 'A = $(file <b)' 'undefine A'; do
		echo "$line" >new.mk
		run -1 sh "$TOP/tests/macos/make-3.81.sh" new.mk
		assert_has 'new.mk:1: GNU Make 3.81 lacks'
	done
}

@test "the GitHub workflow is valid" {
	with_tools conda/bin
	needs actionlint
	actionlint "$TOP"/.github/workflows/*.yml
}
