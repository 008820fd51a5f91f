#!/usr/bin/env bats
# Runs with nobody there: --strict, --report, and grants for one run.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers

@test "--strict fails a run that would pass for a refusal or a finding, and keeps any other status" {
	needs_test_network
	box --strict true
	run -125 box --strict sh -c 'curl -s http://other.test/ >/dev/null'
	assert_has "refused other.test:80"
	assert_has "--strict fails this run: 1 refused"
	run -3 box --strict sh -c 'curl -s http://other.test/ >/dev/null; exit 3'
	run -125 box --strict sh -c 'echo "touch x" >.envrc'
	assert_has "1 reported"
}

@test "--strict runs nothing with unapproved policy, unless --trust honours it" {
	repo_policy '[network]' 'allow = other.test'
	run -125 box --strict --report ../report touch ran
	[ ! -e ran ]
	jq -e '.status == 125 and .unapproved[0].rule == "allow = other.test" and (.error | test("approval"))' ../report
	box --strict --trust touch ran
}

@test "--report writes the refusals and findings, whatever the agent leaves at that name" {
	needs_test_network
	echo kept >~/precious
	run -7 box --report report.json sh -c 'ln -s ~/precious report.json; curl -s http://other.test/; echo x >.envrc; exit 7'
	assert_equal "$(cat ~/precious)" kept
	jq -e '.format == 1 and .status == 7 and (.run | length) == 12 and (.findings[0] | test(".envrc"))
		and .refusals == [.refusals[0]] and .refusals[0].host == "other.test" and .refusals[0].count == 1' report.json
	run -125 box --allow 'a b/c' --report report.json true
	[ ! -e report.json ]
	mkdir out
	run -125 box --report out/r sh -c 'rmdir out; ln -s ~ out'
	[ ! -e ~/r ]
	run -125 box --report missing/r touch ran
	[ ! -e ran ]
	box --clone=a --report /dev/stdout touch file | jq -e '.clone.branches[0].branch == "projbox/a"'
}

@test "--pass and --lend hold for one run" {
	export MY_TOKEN=dummy-value
	assert_equal "$(box --pass MY_TOKEN sh -c 'echo $MY_TOKEN')" dummy-value
	assert_equal "$(box sh -c 'echo $MY_TOKEN')" ""
	run -0 box --pass MY_TOKN true
	assert_has "MY_TOKN, which is not set"
	box --lend pulls,browser projbox why --lend pulls
	run -1 box projbox why --lend pulls
	run -125 box --lend keys true
	assert_has "cannot be lent"
}

@test "the workflow in the docs passes actionlint" {
	with_tools conda/bin
	needs actionlint
	awk '/^```yaml/ { on = 1; next } /^```/ { on = 0 } on' "$TOP/docs/ci.md" >workflow.yml
	grep -q -- --strict workflow.yml
	actionlint workflow.yml
}

@test "forget gives a total and can spare the saves, and caches that no run has used for a month go" {
	box sh -c 'echo new >README'
	run -0 projbox forget --all --caches --yes
	assert_has "MiB in all"
	projbox undo --yes
	caches=$(basename ~/.local/state/projbox/repos/repo-*)
	box true
	new_repo ~/other && cd ~/other
	touch -d '2 days ago' ~/.local/state/projbox/swept && box true
	[ -d ~/.cache/projbox/"$caches" ]
	touch -d '40 days ago' ~/.local/state/projbox/repos/repo-*/logs ~/.local/state/projbox/swept && box true
	[ ! -e ~/.cache/projbox/"$caches" ]
}
