#!/bin/sh
# A real confined run, in a scratch home and repository, with a local server and no account.
#
#   scripts/demo.sh PATH-TO-PROJBOX
set -eu

bin=$(cd "$(dirname "$1")" && pwd)
python=$(python3 -c 'import sys; print(sys.executable)')
scratch=$(cd "$(mktemp -d)" && pwd -P)
server=
trap 'kill $server 2>/dev/null; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

in_scratch() {
	env -i HOME="$scratch/home" PATH="$bin:$PATH" TERM="${TERM:-dumb}" "$@"
}

# Prints a command and runs it.
show() {
	printf '\n$ %s\n' "$1"
	in_scratch sh -c "$1" 2>&1
}

fail() {
	echo "demo: $1" >&2
	exit 1
}

mkdir "$scratch/docs"
echo "hello from the docs server" >"$scratch/docs/index.html"
: >"$scratch/docs.log"
# `-m http.server` would look this machine's name up first, which on some Macs takes 35 seconds.
"$python" -u -c 'import http.server, os, socketserver, sys
os.chdir(sys.argv[1])
server = socketserver.TCPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print("port", server.server_address[1])
server.serve_forever()' "$scratch/docs" >"$scratch/docs.log" 2>&1 &
server=$!
until docs=$(sed -n 's/^port \([0-9][0-9]*\)$/\1/p' "$scratch/docs.log") && [ -n "$docs" ]; do
	kill -0 $server
	sleep 0.1
done

mkdir -p "$scratch/home/.ssh" "$scratch/home/project"
cd "$scratch/home/project"
echo "a dummy private key" >../.ssh/id_ed25519
printf 'fund=false\n//npm.example.com/:_authToken=dummy-token-0123456789\n' >../.npmrc
printf '[user]\nname = Demo\nemail = demo@example.com\n' >../.gitconfig
cat >agent.sh <<SCRIPT
step() {
	printf '\n\$ %s\n' "\$2"
	if sh -c "\$2" 2>&1; then outcome=works; else outcome=refused; fi
	echo "[\$outcome]"
	[ \$outcome = "\$1" ] || surprises=1
}
step works 'echo "a fix" >fix.txt && git add fix.txt && git commit -m "Fix it"'
step refused 'echo "alias ls=oops" >>~/.bashrc'
step refused 'curl -fsS --noproxy "" http://127.0.0.1:$docs/'
echo
exit \${surprises:-0}
SCRIPT
in_scratch git -c init.defaultBranch=main init -q
in_scratch git add -A
in_scratch git commit -qm "Start"
echo 'An afternoon of work, not yet committed' >notes.md

if ! in_scratch projbox --quiet true; then
	[ "$(uname)" != Linux ] || cat >&2 <<-END
		demo: a sandbox does not start. Ubuntu 24.04 and later deny user namespaces to a program that
		is not installed. This allows them, for every user and until the next boot:
		  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
		INSTALL.md has its cost, and the cures for other systems.
	END
	exit 1
fi

echo "== A refusal. A script plays the agent."
show 'projbox sh agent.sh'
if [ -e ../.bashrc ] || grep -q GET "$scratch/docs.log"; then
	fail "something got out of the sandbox"
fi
echo "The home is unchanged, and the server received nothing."

printf '\n== Its cure\n'
show "projbox allow 127.0.0.1:$docs"
show "projbox curl -fsS http://127.0.0.1:$docs/"

printf '\n== A hidden secret\n'
if show 'projbox --quiet cat ~/.ssh/id_ed25519'; then fail "the key was read"; fi
show 'cat ~/.npmrc'
show 'projbox --quiet cat ~/.npmrc'
! in_scratch projbox --quiet cat ../.npmrc | grep -q dummy-token || fail "the token was read"

printf '\n== A step back to a checkpoint\n'
show "projbox sh -c 'echo A good plan >plan.md; sleep 1; git clean -fdq'"
show 'projbox changes --list'
checkpoint=$(in_scratch projbox changes --list | awk '/plan.md/ { first = $1 } END { print first }')
show "projbox undo --yes $checkpoint"
show 'cat plan.md notes.md'
