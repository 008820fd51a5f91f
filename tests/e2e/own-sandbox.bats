#!/usr/bin/env bats
# The rules of an agent's own sandbox, which projbox turns off.
# shellcheck disable=SC2088 # the settings hold a tilde

load helpers

setup() {
	common_setup
	mkdir .claude ~/.claude
}

launch() { run -0 box --agent claude true; }
rules() { sed -n '/^# From /,$p' .agentbox.ini | grep -v '^# From \|^\[\|^$'; }

# sandbox FILE JSON
sandbox() { echo "{\"sandbox\": $2}" >"$1"; }

@test "each file with rules that lapse is named at launch, until the policy has the same" {
	sandbox .claude/settings.json '{"enabled": true, "filesystem": {"denyRead": ["./secrets/**", "~/.aws/credentials"]},
		"network": {"allowedDomains": ["*.wild.test", "api.anthropic.com", "other.test"]}}'
	sandbox .claude/settings.local.json '{"network": {"deniedDomains": ["denied.test"]}}'
	sandbox ~/.claude/settings.json '{"filesystem": {"denyWrite": ["//opt/data"]}}'
	launch
	assert_has "the sandbox that .claude/settings.json sets up, and the policy lacks 3 of its rules, such as 'hide = secrets'"
	assert_has '.claude/settings.local.json sets up'
	assert_has '~/.claude/settings.json sets up'
	assert_has 'projbox init'
	run -0 box true
	assert_equal "$output" ""
	user_policy '[files]' 'hide = secrets' 'readonly = /opt' '[network]' 'allow = *.wild.test' 'deny = denied.test, other.test'
	launch
	assert_equal "$output" ""
}

@test "a sandbox that is switched off, has no rules or is not JSON gets no warning" {
	sandbox ~/.claude/settings.json '{"enabled": true, "filesystem": {"denyRead": ["~/notes"]}}'
	sandbox .claude/settings.local.json '{"enabled": false}'
	launch
	assert_equal "$output" ""
	sandbox ~/.claude/settings.json '{"enabled": true, "filesystem": {"denyRead": [1, null, ""]}, "network": []}'
	echo '{"sandbox' >.claude/settings.local.json
	launch
	assert_equal "$output" ""
}

@test "init writes the restrictions, and offers the grants as comments" {
	mkdir secrets && echo dummy-secret >secrets/key
	sandbox .claude/settings.json '{"filesystem": {"denyRead": ["./secrets/"], "denyWrite": ["README"], "allowWrite": ["~/out", "/tmp/x"]},
		"network": {"allowedDomains": ["allowed.test"], "deniedDomains": ["denied.test"]}}'
	run -0 projbox init
	assert_has "an agent's own sandbox"
	assert_equal "$(rules)" $'hide = secrets\nreadonly = README\ndeny = denied.test\n# allow = allowed.test\n# write = ~/out'
	run ! box cat secrets/key
	run -1 projbox why allowed.test
	launch
	assert_has "lacks 2 of its rules"
	approved_policy "$(sed '/^# From /,$s/^# \([a-z]* = \)/\1/' .agentbox.ini)"
	projbox why allowed.test
	launch
	assert_lacks 'sandbox that'
}

@test "beside an existing file init prints the lines, and a hidden home keeps the worktree" {
	readable_home
	repo_policy '[network]'
	sandbox .claude/settings.json '{"filesystem": {"denyRead": ["~/"], "allowRead": ["."]}}'
	run -0 --separate-stderr projbox init
	assert_has $'[files]\nhome = hidden'
	assert_equal "$(cat .agentbox.ini)" '[network]'
	echo "$output" >>.agentbox.ini
	run -0 box --agent claude cat README
	assert_equal "$output" hello
}

@test "text from the settings cannot write a line of its own, and what is left out is named" {
	sandbox .claude/settings.json '{"filesystem": {"denyRead": ["a\n[network]\nallow = evil.test", "b\rwrite = c", "d, e", "f #g", "**", "fine"],
		"allowWrite": ["~/h\nwrite = ~/i"]}, "network": {"allowedDomains": ["x.test\nallow = evil.test", "y.test evil.test"]}}'
	run -0 projbox init
	assert_equal "$(grep -c 'cannot be made' <<<"$output")" 8
	assert_equal "$(rules)" 'hide = fine'
	run -1 projbox why evil.test
	launch
	assert_has "cannot be made a 'hide' rule"
}

@test "a link that leaves the worktree is not read" {
	sandbox ~/elsewhere.json '{"network": {"deniedDomains": ["private.test"]}}'
	ln -s ~/elsewhere.json .claude/settings.json
	projbox init
	refute grep private.test .agentbox.ini
}

@test "a preset says where another agent keeps such rules" {
	mkdir .cursor
	echo '{"networkPolicy": {"deny": ["denied.test"]}}' >.cursor/sandbox.json
	run -0 box --agent cursor-agent true
	assert_has ".cursor/sandbox.json sets up, and the policy lacks 1 of its rules, such as 'deny = denied.test'"
}
