#!/usr/bin/env bats
# projbox log

load helpers
load live

# Makes $LOGS, empty, by way of a real run.
empty_logs() {
	box true
	LOGS=$(echo "$HOME"/.local/state/projbox/repos/*/logs)
	rm "$LOGS"/*
	export TZ=UTC
}

# event RUN NAME [MEMBERS]
event() { printf '{"time":"2030-01-02T03:04:05.000Z","run":"%s","event":"%s"%s}\n' "$1" "$2" "${3:+,$3}"; }
denial() { event "$1" connect "\"host\":\"$2\",\"port\":443,\"verdict\":\"deny\",\"rule\":\"default deny\""; }
follow_output_has() { grep -q "$1" "$SCRATCH/follow.out"; }

on_terminal() {
	python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null
}

@test "log shows what a run reached and was refused, with the rule and the remedy" {
	start_web
	run -3 box --allow "allowed.test:$WEB" sh -c "curl -s http://allowed.test:$WEB/?token=hush; curl -s http://other.test:$WEB/; exit 3"
	run -0 projbox log
	assert_has "allowed.test:$WEB"
	assert_has 'default deny'
	assert_has "projbox allow other.test:$WEB"
	assert_has 'status 3'
	run -0 projbox log --denied
	assert_has other.test
	assert_lacks allowed.test
	assert_equal "$(projbox log --json)" "$(log_lines)"
	assert_equal "$(projbox log --json --denied | jq -r .host)" other.test
	refute logged '.host and (tostring | contains("hush"))'
}

@test "log aligns its columns and folds repeats, but not across a change of policy" {
	empty_logs
	{
		event a start '"command":"claude","agent":"claude"'
		for _ in 1 2 3; do
			denial a one.test
			event a connect '"host":"::1","port":80,"verdict":"allow","rule":"local = 80","source":"x:1","sent":500,"received":2000000'
		done
		event a policy '"message":"reloaded"'
		denial a one.test
		event a request '"host":"api.test","port":443,"verdict":"allow","method":"GET","path":"/v1"'
		event a push '"host":"git.test","verdict":"deny","ref":"refs/heads/main","action":"update","remedy":"use a branch"'
		event a publish '"port":3000,"verdict":"error","message":"taken"'
		event a guard '"path":".git/commondir","message":"removed"'
		event a flag '"version":7,"reason":"OFF","message":"the kill switch is on"'
		event a exit '"status":0'
	} >"$LOGS/1-a.jsonl"
	projbox log | diff - <(
		cat <<-'LOG'
			run a, 2030-01-02
			03:04:05         start     claude (preset claude)
			03:04:05  deny   connect   one.test:443                      3 times; default deny
			03:04:05  allow  connect   [::1]:80                          3 times; local = 80 (x:1); sent 1.5 kB, received 6.0 MB
			03:04:05         policy    reloaded
			03:04:05  deny   connect   one.test:443                      default deny
			03:04:05  allow  request   GET api.test:443/v1
			03:04:05  deny   push      update refs/heads/main at git.test
			                           use a branch
			03:04:05  error  publish   port 3000                         taken
			03:04:05         guard     .git/commondir                    removed
			03:04:05         flag      v7 OFF                            the kill switch is on
			03:04:05         exit      status 0
		LOG
	)
}

@test "log shows the latest run, its rotated part first, and --all shows every run" {
	empty_logs
	denial a first.test >"$LOGS/1-a.jsonl"
	denial b second.test >"$LOGS/2-b.jsonl.1"
	denial b third.test >"$LOGS/2-b.jsonl"
	assert_equal "$(projbox log --json | jq -j .host)" second.testthird.test
	assert_equal "$(projbox log --json --all | jq -j .host)" first.testsecond.testthird.test
}

@test "log is coloured on a terminal, unless NO_COLOR is set" {
	empty_logs
	denial a one.test >"$LOGS/1-a.jsonl"
	run on_terminal projbox log
	assert_has $'\033[31mdeny'
	NO_COLOR=1 run on_terminal projbox log
	assert_has deny
	assert_lacks $'\033'
	run projbox log
	assert_lacks $'\033'
}

@test "log escapes what it prints, and passes over torn, huge and foreign lines" {
	empty_logs
	{
		printf '%s\n' '{"time":"2030-01-' '[1]' '{"event":7}' ''
		event a policy "\"message\":\"$(head -c 1100000 /dev/zero | tr '\0' x)\""
		event a guard '"path":"a\u001b[2Jb\nc\u202e"'
		event a novelty '"message":"from a later version"'
		printf '{"event":"exit","sta'
	} >"$LOGS/1-a.jsonl"
	run -0 projbox log
	assert_has 'a\x1b[2Jb\x0ac\xe2\x80\xae'
	assert_has 'novelty   from a later version'
	assert_equal "${#lines[@]}" 3
	assert_equal "$(projbox log --json | jq -j .event)" guardnovelty
}

@test "log --follow goes on across a torn line and rotations, and on to later runs" {
	empty_logs
	background follow projbox log --follow --json
	wait_for follow_output_has 'waiting for one'
	denial a 1.test >"$LOGS/1-a.jsonl"
	denial a 2.test | head -c 40 >>"$LOGS/1-a.jsonl"
	wait_for follow_output_has 1.test
	kill -STOP "$PID"
	denial a 2.test | tail -c +41 >>"$LOGS/1-a.jsonl"
	for host in 3.test 4.test; do
		mv "$LOGS/1-a.jsonl" "$LOGS/1-a.jsonl.1"
		denial a "$host" >"$LOGS/1-a.jsonl"
	done
	denial b 5.test >"$LOGS/2-b.jsonl"
	kill -CONT "$PID"
	wait_for follow_output_has 5.test
	denial a 6.test >>"$LOGS/1-a.jsonl"
	wait_for follow_output_has 6.test
	assert_equal "$(grep '^{' "$SCRATCH/follow.out" | jq -j '.host[:1]')" 123456
}

@test "log --follow shows a refusal while its run goes on" {
	start_web
	start_run a
	background follow projbox log --follow --denied
	refused a other.test 'default deny'
	wait_for follow_output_has "deny .*other.test:$WEB"
}

@test "log --follow covers every live run, and labels the lines when there are several" {
	start_web
	start_run a
	background alone projbox log --follow --denied
	refused a other.test 'default deny'
	wait_for grep -Eq '^[0-9:]{8}  deny .*other.test' "$SCRATCH/alone.out"
	git worktree add -q ../fix
	cd ../fix
	start_run b
	box true
	background follow projbox log --follow --denied
	refused a api.test 'default deny'
	refused b wild.test 'default deny'
	for out in follow alone; do
		wait_for grep -q "^$(inside a "printenv PROJBOX" | cut -c-6) repo .*deny .*api.test" "$SCRATCH/$out.out"
		wait_for grep -q "^$(inside b "printenv PROJBOX" | cut -c-6) fix .*deny .*wild.test" "$SCRATCH/$out.out"
	done
	refute grep -q deny <(projbox log)
}

@test "log works with a broken policy file, and says so when there is no run" {
	run -0 projbox log
	assert_has 'no run'
	box true
	repo_policy nonsense
	user_policy nonsense
	run -0 projbox log
	assert_has 'status 0'
}

@test "log refuses a misspelt option, and refuses to run inside a sandbox" {
	run -125 projbox log --folow
	assert_has 'did you mean --follow'
	run -125 box projbox log
	assert_has 'inside a sandbox'
}

@test "the start of a run says how far it was opened, and never a variable's value" {
	user_policy '[env]' 'pass = SENTRY_TOKEN' 'set = NOTE=private'
	box --trust --write ~/extra true
	run jq -c 'select(.event == "start") | [.trust, .auto, .grants[].rule]' <(log_lines)
	assert_equal "$output" '[true,false,"pass = SENTRY_TOKEN","write = '"$HOME"'/extra"]'
	refute grep -q private <(log_lines)
}

@test "the report's command shows its own run, although a later one has begun" {
	run projbox curl -s 'http://host[1-16].test/'
	local command=${output##*refused 1 more; see: }
	box curl -s http://later.test/
	run -0 sh -c "$command"
	assert_has host16.test
	assert_lacks later.test
	run -0 projbox log "${command: -12:6}" --json
	assert_has host16.test
	run -125 projbox log nonsense
	assert_has "no log of a run 'nonsense'"
}
