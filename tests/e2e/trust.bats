# What holds of a repository's file, which a stranger or the agent may have written.
# shellcheck disable=SC2016 # scripts are quoted for other shells

load helpers
load policy

# answer KEYS COMMAND...: runs it on a terminal, and types the keys at its question.
answer() {
	python3 - "$@" <<'END'
import os, pty, signal, sys
keys, *command = sys.argv[1:]
pid, terminal = pty.fork()
if not pid:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp(command[0], command)
signal.alarm(20)
seen = b""
try:
    while data := os.read(terminal, 4096):
        seen += data
        if keys and b"[y/N]" in seen:
            os.write(terminal, keys.encode())
            keys = ""
except OSError:
    pass
print(seen.decode())
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) % 256)
END
}

@test "a grant waits for approval, and a launch without a terminal says so and runs without it" {
	repo_policy '[network]' 'allow = allowed.test' '[env]' 'set = GRANTED=yes'
	denied allowed.test "projbox trust"
	run -0 projbox sh -c 'echo "<${GRANTED-}>"' </dev/null
	assert_has "<>"
	assert_has "projbox trust"
	run -125 projbox trust </dev/null
	assert_has "allow = allowed.test"
	denied allowed.test
	projbox trust --yes
	allowed allowed.test
	run -0 projbox printenv GRANTED
	assert_lacks "projbox trust"
}

@test "a grant holds only while it is in the file, and comes back with it" {
	approved_policy '[network]' 'allow = allowed.test'
	repo_policy '[network]' 'allow = other.test'
	denied allowed.test
	denied other.test
	repo_policy '# reworded' '[Network]' 'allow = other.test, ALLOWED.test.'
	allowed allowed.test
	denied other.test
}

@test "a restriction holds unapproved, and after a launch only the user can drop it" {
	user_policy '[network]' 'allow = denied.test'
	echo secret >.env
	repo_policy '[network]' 'deny = denied.test' '[files]' 'hide = .env'
	denied denied.test
	box rm .agentbox.ini
	denied denied.test "projbox trust"
	run ! box cat .env
	run -0 projbox trust --yes
	assert_has "deny = denied.test"
	allowed denied.test
	box cat .env
}

@test "push patterns and [inspect] hold as approved, whatever the file says now" {
	approved_policy '[git]' 'push = agent/*' '[inspect]' 'download = registry.test'
	repo_policy '[git]' 'push = *' '[inspect]' 'route = * registry.test/*'
	run -0 projbox policy --json
	assert_equal "$(json '*sorted(r["value"] for r in j["rules"] if r["key"] in ("push", "download", "route"))')" "agent/* registry.test"
}

@test "nothing that the agent does to the file or the approval widens a later run" {
	run ! box sh -c 'printf "[network]\nallow = other.test\n" >.agentbox.ini
		projbox trust --yes || projbox allow other.test || projbox --trust true || ls "$0"/repos/*/approval.json' "$HOME/.local/state/projbox"
	assert_has "does not work inside a sandbox"
	denied other.test "projbox trust"
}

@test "on a terminal a launch shows what waits, and only yes approves it" {
	repo_policy '[env]' 'set = GRANTED=yes'
	local keys
	for keys in $'n\n' $'\n' $'\004'; do
		run -0 answer "$keys" projbox sh -c 'echo "<${GRANTED-}>"'
		assert_has "set = GRANTED=yes"
		assert_has "<>"
	done
	run ! answer $'\003' projbox touch ran
	[ ! -e ran ]
	run -0 answer $'y\n' projbox sh -c 'echo "<${GRANTED-}>"'
	assert_has "<yes>"
	run -0 answer $'n\n' projbox printenv GRANTED
	assert_lacks "[y/N]"
}

@test "trust asks on a terminal, and what it shows cannot steer one" {
	repo_policy '[network]' 'allow = allowed.test' '[env]' $'set = A=\xe2\x80\xaetxt \xc2\x9b2J'
	run -1 answer $'n\n' projbox trust
	assert_has 'A=\xe2\x80\xaetxt \xc2\x9b2J'
	denied allowed.test
	run -0 answer $'y\n' projbox trust
	allowed allowed.test
}

@test "every waiting line is shown, however long the file" {
	repo_policy '[network]' "allow = $(seq -f 'h%g.test' 300 | xargs)" '[env]' "set = A=$(printf '%05000d' 0)end"
	run -125 projbox trust </dev/null
	assert_has h300.test
	assert_has 0end
}

@test "--trust lends grants for one run, as the file stood at launch, and lifts no restriction" {
	approved_policy '[network]' 'deny = denied.test'
	repo_policy '[network]' 'allow = allowed.test, denied.test'
	run -0 box --trust projbox why allowed.test
	run -1 box --trust projbox why denied.test
	run -1 box --trust sh -c 'echo "allow = other.test" >>.agentbox.ini; projbox why other.test'
	denied allowed.test
}

@test "--revoke ends the grants and keeps the restrictions" {
	approved_policy '[network]' 'allow = allowed.test' 'deny = denied.test'
	repo_policy '[network]' 'allow = allowed.test'
	projbox trust --revoke
	denied allowed.test
	denied denied.test "deny = denied.test"
}

@test "hosts named by .npmrc and .gitmodules are grants" {
	echo '{}' >package.json
	echo 'registry=https://registry.test/' >.npmrc
	printf '[submodule "s"]\npath = s\nurl = https://git.test/s.git\n' >.gitmodules
	denied registry.test
	denied git.test
	run -0 projbox trust --yes
	assert_has .npmrc:1
	assert_has .gitmodules
	allowed registry.test
	allowed git.test
	echo 'registry=https://other.test/' >.npmrc
	denied other.test
	denied registry.test
}

@test "an approval serves a repository's worktrees, and no other clone" {
	approved_policy '[network]' 'allow = allowed.test'
	git add . && git commit -qm policy
	git worktree add -q ../linked
	git clone -q . ../clone
	cd ../linked
	allowed allowed.test
	cd ../clone
	denied allowed.test
}

@test "the remotes of a repository that an earlier run made are grants, and the outer one's are not" {
	git remote add origin https://git.test/r.git
	box sh -ec 'git init -q nested; git -C nested remote add origin https://other.test/r.git'
	allowed git.test
	cd nested
	denied other.test
	run -0 projbox trust --yes
	assert_has https://other.test/r.git
	allowed other.test
}

@test "a damaged approval stops the launch, and its cure works" {
	approved_policy '[network]' 'allow = allowed.test'
	echo '{"form' >"$(echo ~/.local/state/projbox/repos/*/approval.json)"
	assert_launch_refused "projbox trust --revoke"
	projbox trust --revoke
	box touch ran
}
