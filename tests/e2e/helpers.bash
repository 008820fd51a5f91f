# Shared by every suite. A test starts in $REPO, a fresh checkout in a scratch $HOME.
# shellcheck disable=SC2154 # bats sets $status, $output and $stderr

bats_require_minimum_version 1.5.0

KERNEL=Linux
[[ $OSTYPE != darwin* ]] || KERNEL=Darwin

# Whose back end `projbox` has. On Linux `tests/run --as standin` makes that macOS's.
BACKEND=$KERNEL
[[ $(command -v projbox) != */tests/macos/projbox ]] || BACKEND=Darwin

# No Java program here runs long enough to gain from the second compiler, which doubles its cost.
export _JAVA_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'

common_setup() {
	SCRATCH=$(cd "$BATS_TEST_TMPDIR" && pwd -P)
	export HOME=$SCRATCH/home
	REPO=$HOME/repo
	STARTED=()
	mkdir -p "$HOME"
	# git's own maintenance would go on in the background after a commit or a fetch.
	printf '%s\n' '[user]' 'name = Test' 'email = test@example.com' '[init]' 'defaultBranch = main' \
		'[maintenance]' 'auto = false' '[receive]' 'autoGc = false' >"$HOME/.gitconfig"
	new_repo "$REPO"
	cd "$REPO" || return
}

common_teardown() {
	local pid
	for pid in ${STARTED[@]+"${STARTED[@]}"}; do
		kill -9 "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	if [ "$KERNEL" = Linux ]; then
		rm -f /etc/projbox/config.ini
		TRIES=150 await_guards || true
	fi
	# Files that go now are never written to the disk. What remains goes at the end of the run.
	cd / || return
	rm -rf "$SCRATCH" 2>/dev/null || true
}

# A suite that needs more defines its own, and calls the common ones.
setup() { common_setup; }
teardown() { common_teardown; }

new_repo() {
	git init -q "$1"
	echo hello >"$1/README"
	git -C "$1" add README
	git -C "$1" commit -qm first
}

# box [OPTION]... COMMAND...: projbox without its start line.
box() { projbox --quiet "$@"; }

# Each takes the file's lines. repo_policy leaves the file unapproved.
repo_policy() { printf '%s\n' "$@" >.agentbox.ini; }
approved_policy() { repo_policy "$@" && projbox trust --yes >/dev/null 2>&1; }
user_policy() { mkdir -p "$HOME/.config/projbox" && printf '%s\n' "$@" ${USER_POLICY_END:+"$USER_POLICY_END"} >"$HOME/.config/projbox/config.ini"; }

# For a test of what is hidden by name, or one that hands the agent files in the home.
readable_home() {
	USER_POLICY_END+=$'[files]\nhome = readable\n'
	user_policy ''
}

# background NAME COMMAND...: runs until the test ends, with its output in $SCRATCH/NAME.out. Sets $PID.
background() {
	local name=$1
	shift
	# The job may open the file late, and a caller would then read an earlier job's output.
	: >"$SCRATCH/$name.out"
	"$@" >"$SCRATCH/$name.out" 2>&1 </dev/null 3>&- &
	PID=$!
	STARTED+=("$PID")
}

# serve NAME COMMAND...: the same, for a server whose first line of output is its port. Sets $PORT.
serve() {
	background "$@"
	wait_long_for grep -qs '^[0-9]' "$SCRATCH/$1.out"
	# shellcheck disable=SC2034
	PORT=$(grep -m1 '^[0-9]' "$SCRATCH/$1.out")
}

# trusted_certificate HOST: makes $SCRATCH/tls.pem and tls.key, and has the user trust the first.
trusted_certificate() {
	OPENSSL_CONF=/dev/null openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
		-days 1 -subj "/CN=$1" -addext "subjectAltName=DNS:$1" \
		-keyout "$SCRATCH/tls.key" -out "$SCRATCH/tls.pem" 2>/dev/null
	export SSL_CERT_FILE=$SCRATCH/tls.pem
}

# Repeats a command until it succeeds, with 20 seconds of pauses at most. Some tests count on that
# being shorter than the periodic work that would also bring their result.
wait_for() {
	local tries=${TRIES-1000}
	until "$@"; do
		((--tries)) || fail "gave up waiting for: $*" || return
		sleep 0.02
	done
}

# The same, for work that takes seconds on an idle machine.
wait_long_for() { TRIES=5000 wait_for "$@"; }

# A killed run's guard is still at work in the checkout. On Linux only the tests' own are in sight.
await_guards() { [ "$KERNEL" != Linux ] || wait_for no_guard_runs; }
no_guard_runs() { [[ $(ps -C gitguard,projbox-write -o state=) != *[RSD]* ]]; }

# The events of this repository's runs, as JSON Lines.
log_lines() { cat "$HOME"/.local/state/projbox/repos/*/logs/*.jsonl; }

# runs_show FILTER: jq finds it true of the live runs.
runs_show() { projbox runs --json | jq -e "$1" >/dev/null; }

fail() {
	echo "$*" >&2
	return 1
}

assert_status() { [ "$status" -eq "$1" ] || fail "expected status $1, got $status"; }
assert_equal() { [ "$1" = "$2" ] || fail "expected '$2', got '$1'"; }

# These look at the output of the last `run`.
assert_has() { [[ $output == *"$1"* ]] || fail "expected the output to have: $1"; }
assert_lacks() { [[ $output != *"$1"* ]] || fail "expected the output to lack: $1"; }

# For `! command`, which never fails a test.
refute() { ! "$@" || fail "expected a failure of: $*"; }

linux_only() { [ "$BACKEND" = Linux ] || skip "Linux only: $1"; }
linux_kernel_only() { [ "$KERNEL" = Linux ] || skip "Linux only: $1"; }

# A Mac has the names of tests/hosts only if it was declared disposable. In CI they must be there.
needs_test_network() {
	! grep -q allowed.test /etc/hosts || return 0
	[ -z "${CI-}" ] || fail "there is no test network; see docs/macos.md" || return
	skip "there is no test network; see docs/macos.md"
}

# needs PROGRAM...: a visible skip where one is missing, and a failure in CI.
needs() {
	local program
	for program; do
		command -v "$program" >/dev/null && continue
		[ -z "${CI-}" ] || fail "$program is missing; run 'make deps'" || return
		skip "$program is missing; run 'make deps'"
	done
}

# with_tools DIR...: puts directories of the tools that `make deps` installs first on PATH.
with_tools() {
	local dir
	for dir; do PATH=$DEPS/$dir:$PATH; done
}

# Turns the `blank` lines that init has offered into rules.
take_offered_blanks() { sed 's/^# *blank = /blank = /' .agentbox.ini >"$SCRATCH/taken" && cp "$SCRATCH/taken" .agentbox.ini; }
