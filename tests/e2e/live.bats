#!/usr/bin/env bats
# Local rules that change while sandboxes run.

load helpers
load live

setup() {
	common_setup
	start_web
}

start_two_runs() { start_run a && start_run b; }

# replace FILE LINE...: saves by rename, as most editors do.
replace() {
	local file=$1
	shift
	printf '%s\n' "$@" >"$file.new"
	mv "$file.new" "$file"
}

overwrite() {
	local file=$1
	shift
	printf '%s\n' "$@" >"$file"
}

# edits_reach_both_runs FILE: it is created, rewritten, replaced twice and removed.
edits_reach_both_runs() {
	local save host=other.test
	start_two_runs
	refused a other.test 'default deny'
	mkdir -p "$(dirname "$1")"
	for save in overwrite:other overwrite:api replace:git replace:wild; do
		host=${save#*:}.test
		"${save%:*}" "$1" '[network]' "allow = $host:*"
		wait_for reaches a "$host"
		wait_for reaches b "$host"
	done
	refused a other.test 'default deny'
	rm "$1"
	wait_for refused a "$host" 'default deny'
	wait_for refused b "$host" 'default deny'
}

@test "allow and deny hold in every run of the repository by the time they return" {
	start_two_runs
	refused a other.test 'default deny'
	projbox allow "other.test:$WEB"
	reaches a other.test
	reaches b other.test
	projbox deny "other.test:$WEB"
	refused a other.test 'deny = other.test'
	refused b other.test 'deny = other.test'
	projbox allow "other.test:$WEB"
	reaches a other.test
	wait_for logged '.event == "policy"'
}

@test "allow leaves a run of another repository alone" {
	start_run a
	new_repo "$HOME/elsewhere"
	cd "$HOME/elsewhere"
	start_run b
	projbox allow "other.test:$WEB"
	reaches b other.test
	refused a other.test 'default deny'
}

@test "allow reaches a run in a linked worktree" {
	git worktree add -q "$HOME/linked"
	cd "$HOME/linked"
	start_run a
	cd "$REPO"
	projbox allow "other.test:$WEB"
	reaches a other.test
}

@test "deny closes the open tunnels to that host in both runs, and no other" {
	user_policy '[network]' 'allow = allowed.test:*, api.test:*'
	start_two_runs
	open_tunnel a api.test
	open_tunnel b api.test
	open_tunnel a allowed.test
	projbox deny api.test
	wait_for tunnel_closed a api.test
	wait_for tunnel_closed b api.test
	refute tunnel_closed a allowed.test
	wait_for logged '.host == "api.test" and .verdict == "deny" and .rule == "deny = api.test"'
}

@test "the remedy in a refusal lifts it without a restart" {
	start_run a
	run get_in a other.test
	remedy=$(grep -o "projbox allow [a-z.:0-9]*" <<<"$output")
	$remedy
	reaches a other.test
}

@test "edits to the user's file reach both runs" {
	edits_reach_both_runs "$HOME/.config/projbox/config.ini"
}

@test "edits to the system's file reach both runs" {
	edits_reach_both_runs /etc/projbox/config.ini
}

@test "edits to the user's rules for the repository reach both runs" {
	box true
	edits_reach_both_runs "$(echo "$HOME"/.local/state/projbox/repos/*)/rules.ini"
}

@test "an edit behind a symbolic link into a dotfiles directory reaches a run" {
	mkdir -p "$HOME/dotfiles" "$HOME/.config/projbox"
	overwrite "$HOME/dotfiles/projbox.ini" '[network]'
	ln -s "$HOME/dotfiles/projbox.ini" "$HOME/.config/projbox/config.ini"
	start_run a
	refused a other.test 'default deny'
	replace "$HOME/dotfiles/projbox.ini" '[network]' 'allow = other.test:*'
	wait_for reaches a other.test
}

@test "in the repository's file a deny holds at once, and an allow from trust until it is revoked" {
	user_policy '[network]' 'allow = api.test:*'
	start_two_runs
	reaches a api.test
	replace .agentbox.ini '[network]' 'allow = other.test:*' 'deny = api.test'
	wait_for refused a api.test .agentbox.ini:3
	wait_for refused b api.test .agentbox.ini:3
	refused a other.test 'default deny'
	projbox trust --yes
	wait_for reaches a other.test
	wait_for reaches b other.test
	projbox trust --revoke
	wait_for refused a other.test 'default deny'
}

@test "a bad edit keeps the last good policy and is logged, and the next good one holds" {
	user_policy '[network]' 'allow = allowed.test:*'
	start_run a
	open_tunnel a allowed.test
	replace "$HOME/.config/projbox/config.ini" '[network]' 'allow = other.test:*' 'alow = api.test'
	wait_for logged '.event == "policy" and .verdict == "error" and (.message | contains("config.ini:3"))'
	reaches a allowed.test
	refused a other.test 'default deny'
	refute tunnel_closed a allowed.test
	replace "$HOME/.config/projbox/config.ini" '[network]' 'allow = other.test:*'
	wait_for reaches a other.test
	wait_for tunnel_closed a allowed.test
}

@test "a broken file in the worktree does not shield a run from deny" {
	user_policy '[network]' 'allow = allowed.test:*'
	start_run a
	open_tunnel a allowed.test
	inside a 'echo nonsense >.agentbox.ini'
	wait_for logged '.event == "policy" and .verdict == "error"'
	run projbox deny allowed.test
	refused a allowed.test 'deny = allowed.test'
	wait_for tunnel_closed a allowed.test
}

@test "allow exits 1 and names the line when another layer still denies" {
	user_policy '[network]' 'deny = denied.test'
	start_run a
	run -1 projbox allow "denied.test:$WEB"
	assert_has config.ini:2
	refused a denied.test config.ini:2
	run -0 projbox allow "other.test:$WEB"
}

@test "why and policy inside answer from the running policy" {
	start_run a --allow api.test
	run -0 inside a 'projbox why api.test'
	assert_has --allow
	run -1 inside a 'projbox why other.test'
	assert_has 'projbox allow other.test'
	projbox allow other.test
	run -0 inside a 'projbox why other.test'
	assert_has rules.ini
	run -0 inside a 'projbox policy'
	assert_has api.test
	assert_has other.test
	run -1 projbox why api.test
}

@test "a deny holds past the limit on local ports, and says so when it cannot be loaded" {
	user_policy '[network]' 'allow = api.test:*' "local = $(seq -s ' ' 20001 20128)"
	start_run a
	run -125 projbox allow localhost:3000
	assert_has 'nothing was saved: allow: more than 128'
	printf '[network]\nallow = localhost:3000\n' >"$(echo "$HOME"/.local/state/projbox/repos/*)/rules.ini"
	reaches a api.test
	projbox deny api.test
	refused a api.test 'deny = api.test'
	user_policy '[network]' 'registries = nmp'
	run -125 projbox deny allowed.test
	assert_has 'the rule is saved, but no sandbox can load it'
}

approval() { cat "$HOME"/.local/state/projbox/repos/*/approval.json; }

# denies PREFIX COUNT: a policy that denies PREFIX1.test and so on.
denies() { echo '[network]' && seq -f "deny = $1%.0f.test" "$2"; }

# agent_writes NAME PREFIX COUNT: the agent replaces the file by one of those, and it takes effect.
agent_writes() {
	denies "$2" "$3" >next
	inside "$1" 'mv next .agentbox.ini'
	wait_for refused "$1" "$2$3.test" "deny = $2$3.test"
}

@test "a flood of denies holds but is not stored, is reported, and leaves room for the user's own" {
	user_policy '[network]' 'allow = allowed.test:*, api.test:*, other.test:*'
	start_run a
	for prefix in x y z; do agent_writes a $prefix 10000; done
	echo 'deny = api.test' >>.agentbox.ini
	wait_for refused a api.test 'deny = api.test'
	projbox deny other.test
	refused a other.test 'deny = other.test'
	agent_writes a last 1
	refused a api.test 'deny = api.test'
	reaches a allowed.test
	assert_equal "$(approval | jq -c '[.settings[].value]')" '["api.test","last1.test"]'
	echo exit 1<>"$SCRATCH/a.in"
	wait "$PID"
	grep 'passed the bound.*projbox trust' "$SCRATCH/a.out"
}

@test "the bound on unapproved restrictions holds across runs, in lines and in bytes" {
	denies x 600 >.agentbox.ini
	run -0 box true
	assert_lacks bound
	denies y 600 >.agentbox.ini
	run -0 box true
	assert_has 'passed the bound'
	assert_equal "$(approval | jq '.settings | length')" 600
	projbox trust --revoke
	run -0 box true
	assert_has 'passed the bound'

	projbox trust --yes 2>/dev/null
	{ echo '[files]' && seq -f "hide = $(printf '%0200d' 0)/%.0f" 400; } >.agentbox.ini
	run -0 box true
	assert_has 'passed the bound'
	assert_equal "$(approval | jq '.settings | length')" 600
}

@test "a file that is over the bound at launch is read-only until it is approved, and then holds whole" {
	denies x 5000 >.agentbox.ini
	run ! box rm .agentbox.ini
	assert_has 'projbox trust'
	run ! box --trust rm .agentbox.ini
	run -0 projbox trust --yes
	assert_equal "$output" 'projbox: approved'
	run -0 box rm .agentbox.ini
	assert_lacks bound
	run -1 projbox why x5000.test
	assert_has 'deny = x5000.test'
}

@test "an approved line counts once, however often the agent repeats it" {
	approved_policy '[inspect]' 'download = registries'
	yes 'download = registries' | head -n 100 >>.agentbox.ini
	assert_equal "$(projbox policy --json | jq '[.rules[] | select(.key == "download")] | length')" 1
}

@test "a restriction that cannot be saved holds on, is saved when it can be, and is reported if never" {
	user_policy '[network]' 'allow = api.test:*, other.test:*'
	start_piped_run a
	limit_file_size 0
	replace .agentbox.ini '[network]' 'deny = api.test'
	wait_for refused a api.test 'deny = api.test'
	agent_writes a x 1
	refused a api.test 'deny = api.test'
	limit_file_size unlimited
	wait_for eval 'approval | grep -q api.test'

	limit_file_size 0
	replace .agentbox.ini '[network]' 'deny = other.test'
	wait_for refused a other.test 'deny = other.test'
	end_run a
	assert_has "'deny = other.test' from .agentbox.ini was never saved"
}
