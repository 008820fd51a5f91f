# Shared by the suites that ask `projbox why` and `projbox policy`.

# allowed|denied HOST-OR-PATH [TEXT]: checks the verdict, and that its explanation has the text.
allowed() { run -0 projbox why "$1" && assert_has "${2-allowed}"; }
denied() { run -1 projbox why "$1" && assert_has "${2-denied}"; }

# assert_launch_refused TEXT [OPTION]...: a launch exits 125 with the text, and runs no command.
assert_launch_refused() {
	local text=$1
	shift
	run -125 projbox "$@" touch ran
	assert_has "$text"
	[ ! -e ran ]
}

# json EXPRESSION: evaluates Python on the last `run`'s output, which it calls j.
# shellcheck disable=SC2154 # bats sets $output
json() { python3 -c "import json, sys; j = json.load(sys.stdin); print($1)" <<<"$output"; }

system_policy() {
	linux_only "the tests have a private /etc"
	printf '%s\n' "$@" >/etc/projbox/config.ini
}
