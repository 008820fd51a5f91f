# For suites that change the policy while a sandbox runs.
# shellcheck disable=SC2154 # bats sets $output, and serve sets $PORT

# Sets $WEB, the port on which every *.test name answers.
start_web() {
	linux_only "the test network's names and addresses"
	serve web python3 "$TOP/tests/servers/lingering.py"
	WEB=$PORT
}

# start_run NAME [OPTION]...: a confined shell that takes commands from `inside`. Sets $PID.
start_run() {
	local name=$1
	shift
	mkfifo "$SCRATCH/$name.in"
	# shellcheck disable=SC2016
	background "$name" sh -c 'exec projbox --quiet "$@" sh <>"$0"' "$SCRATCH/$name.in" "$@"
	await_run "$name"
}

# A FIFO forgets what it holds when nobody has it open, and the shell may not have it yet.
await_run() { inside "$1" true 9<>"$SCRATCH/$1.in"; }

# start_piped_run NAME: start_run with its output in a pipe, which limit_file_size does not stop.
start_piped_run() {
	mkfifo "$SCRATCH/$1.in" "$SCRATCH/$1.pipe"
	background "$1" cat "$SCRATCH/$1.pipe"
	RELAY=$PID
	# shellcheck disable=SC2016
	background "$1-start" sh -c 'trap "" XFSZ; exec projbox --quiet sh <>"$0.in" >"$0.pipe" 2>&1' "$SCRATCH/$1"
	await_run "$1"
}

# limit_file_size BYTES: with 0, that run's supervisor can write no file, as on a full disk.
limit_file_size() { prlimit --pid "$PID" --fsize="$1:"; }

# end_run NAME: ends that run, after which $output has all that it printed.
end_run() {
	echo exit 1<>"$SCRATCH/$1.in"
	wait "$PID" "$RELAY"
	run cat "$SCRATCH/$1.out"
}

# inside NAME SCRIPT: prints the script's output, and returns its status.
inside() {
	local file=$SCRATCH/$1.out before result
	touch "$file"
	before=$(wc -c <"$file")
	printf '(%s) 2>&1 </dev/null; echo "@@ $?"\n' "$2" 1<>"$SCRATCH/$1.in"
	wait_for has_exit_status "$file" "$before" || return
	result=$(tail -c "+$((before + 1))" "$file")
	printf '%s' "${result%@@ *}"
	return "${result##*@@ }"
}

# has_exit_status FILE OFFSET: whether the script's status line has appeared past that offset.
has_exit_status() { tail -c "+$(($2 + 1))" "$1" | grep -q '@@ [0-9]'; }

# get HOST: one request from a run of its own.
get() { box curl -s "http://$1:$WEB/"; }

# get_in NAME HOST: one request from a run that start_run began.
get_in() { inside "$1" "curl -s http://$2:$WEB/"; }
reaches() { [ "$(get_in "$1" "$2")" = hello ]; }

# refused NAME HOST REASON: whether that run's request to the host gets a body with the reason.
refused() { [[ $(get_in "$1" "$2") == *"$3"* ]]; }

# open_tunnel NAME HOST: a CONNECT that stays open until the proxy closes it.
open_tunnel() {
	local file=tunnel.$1.$2
	rm -f "$file"
	inside "$1" "{ curl -sNp http://$2:$WEB/forever; echo closed; } >$file 2>&1 &"
	wait_for grep -qs hello "$file"
}

tunnel_closed() { grep -q closed "tunnel.$1.$2"; }

# logged FILTER: whether any event passes a jq filter. A live run logs an event after it has acted.
logged() { log_lines | jq -es "any($1)" >/dev/null; }
