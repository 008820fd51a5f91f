#!/usr/bin/env bats
# State that a released projbox wrote opens whole, and takes effect.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load policy
load stored

FIXTURE=$TOP/tests/fixtures/0.1.0
CLIENT_ID=0123456789abcdef01234567

digest() { printf %s "$1" | openssl dgst -sha256 -r | cut -c1-32; }

# saved_name USER AGENT
saved_name() {
	digest "$CLIENT_ID projbox-policy $(printf '{"agent":{"key":"%s"},"kind":"multi","repo":{"key":"git.test/repo"},"user":{"key":"%s"}}' "$2" "$1")"
}

# The names that depend on the checkout's path and the account are worked out as the release did.
setup() {
	local agent
	common_setup
	set_scene
	STATE=$HOME/$STATE_ROOT/repos/repo-$(digest "$REPO/.git")
	mkdir -p "$(dirname "$STATE")"
	cp -R "$FIXTURE/format" "$FIXTURE/logins" "$HOME/$STATE_ROOT"
	cp -R "$FIXTURE/repos/NAME" "$STATE"
	cp "$FIXTURE/agentbox.ini" .agentbox.ini
	rm "$STATE"/launchdarkly/*
	for agent in other claude; do
		cp "$FIXTURE/repos/NAME/launchdarkly/$(saved_name tester $agent).json" \
			"$STATE/launchdarkly/$(saved_name "$(id -un)" $agent).json"
	done
}

@test "every line of the approval holds, nothing waits, and the file is left as it is" {
	run -0 projbox policy --json
	assert_equal "$(jq -c '[.rules[] | select(.source | startswith(".agentbox.ini")) | [.key, .value]] | sort' <<<"$output")" \
		"$(jq -c '[.settings[] | [.key, .value]] | sort' "$FIXTURE/repos/NAME/approval.json")"
	allowed a.wild.test:8443
	allowed localhost:5432
	run -0 --separate-stderr box printenv GREETING
	assert_equal "$output" 'héllo "you"'
	cmp "$STATE/approval.json" "$FIXTURE/repos/NAME/approval.json"
}

@test "its restrictions outlast the file, also once a new one has joined them" {
	echo dummy-secret >.env
	repo_policy '[network]' 'deny = new.test'
	run ! box sh -c 'rm .agentbox.ini; cat .env || echo more >>README'
	assert_lacks dummy-secret
	for host in denied kept new; do denied $host.test "deny = $host.test"; done
	cp "$FIXTURE/agentbox.ini" .agentbox.ini
	allowed allowed.test
}

@test "the user's rules hold, and can be added to" {
	projbox deny more.test
	allowed other.test rules.ini:3
	allowed second.test:22 rules.ini:4
	denied 192.0.2.200 rules.ini:5
	denied more.test rules.ini:6
}

@test "the branches that a sandbox made may be updated, and no other" {
	git push -q "$SCRATCH/repo.git" HEAD:refs/heads/mine HEAD:refs/heads/also/mine HEAD:refs/heads/theirs
	git commit -q --allow-empty -m more
	box git push origin HEAD:mine HEAD:also/mine
	run ! box git push origin HEAD:theirs
	assert_has '[remote rejected]'
}

@test "the log is shown whole" {
	assert_equal "$(projbox log --all --json | jq -cS .)" "$(cat "$FIXTURE"/repos/NAME/logs/* | jq -cS .)"
	run -0 projbox log --all
	assert_has 'projbox allow unlisted.test'
	assert_has refs/heads/also/mine
	assert_has 'status 3'
}

@test "the saved denies and kill hold while LaunchDarkly is out of reach" {
	user_policy '[network]' 'allow = api.test, *.flagged.test' '[launchdarkly]' "client_id = $CLIENT_ID" 'url = http://127.0.0.1:1'
	for host in api.test a.flagged.test; do
		run -0 box curl -s "http://$host/"
		assert_has 'projbox-policy v1 (saved)'
	done
	run -0 box projbox why allowed.test
	run -0 box claude 'curl -s http://allowed.test/'
	assert_has "refused by 'kill' (launchdarkly projbox-policy v2 (saved))"
}

@test "a save of format 1 is listed, outlasts a launch, and restores" {
	cp -R "$FIXTURE/../0168b23/undo" "$STATE"
	run=$(projbox changes --list --json | jq -r '.[0].run')
	box true
	projbox undo --yes --all "$run"
	assert_equal "$(cat README link .env)" $'hello\nedited\nnotes\nTOKEN=1'
	assert_equal "$(git log -1 --format=%s topic; git stash list; git diff --cached --name-only)" \
		$'unpushed\nstash@{0}: On main: parked\nstaged'
	git fsck --no-dangling
}

@test "the login reaches the agent" {
	run -0 projbox claude 'cat .credentials.json'
	assert_has '{"token": "dummy-login"}'
	assert_lacks 'log in'
}
