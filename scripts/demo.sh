#!/bin/sh
# A real confined run, in a scratch home and repository, with two local servers and no account.
#
#   scripts/demo.sh PATH-TO-PROJBOX
set -eu

bin=$(cd "$(dirname "$1")" && pwd)
python=$(python3 -c 'import sys; print(sys.executable)')
scratch=$(cd "$(mktemp -d)" && pwd -P)
servers=
trap 'kill $servers 2>/dev/null; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

# Starts a server on a free loopback port, and sets $port.
serve() {
	mkdir "$scratch/$1"
	echo "hello from the $1 server" >"$scratch/$1/index.html"
	: >"$scratch/$1.log"
	"$python" -u -m http.server 0 --bind 127.0.0.1 --directory "$scratch/$1" >"$scratch/$1.log" 2>&1 &
	servers="$servers $!"
	until port=$(sed -n 's/.* port \([0-9]*\) .*/\1/p' "$scratch/$1.log") && [ -n "$port" ]; do
		kill -0 $!
		sleep 0.1
	done
}

in_scratch() {
	env -i HOME="$scratch/home" PATH="$bin:$PATH" TERM="${TERM:-dumb}" "$@"
}

serve docs
docs=$port
serve paste
paste=$port

mkdir -p "$scratch/home/.ssh" "$scratch/home/project"
cd "$scratch/home/project"
echo "a dummy private key" >../.ssh/id_ed25519
printf '[user]\nname = Demo\nemail = demo@example.com\n' >../.gitconfig
printf '[network]\nlocal = %s\n' "$docs" >.agentbox.ini
cat >agent.sh <<SCRIPT
step() {
	printf '\n\$ %s\n' "\$2"
	if sh -c "\$2" 2>&1; then outcome=works; else outcome=refused; fi
	echo "[\$outcome]"
	[ \$outcome = "\$1" ] || surprises=1
}
step works 'echo "a fix" >fix.txt && git add fix.txt && git commit -m "Fix it"'
step works 'curl -fsS http://127.0.0.1:$docs/'
step refused 'echo "alias ls=oops" >>~/.bashrc'
step refused 'cat ~/.ssh/id_ed25519'
step refused 'curl -fsS --noproxy "" -d @fix.txt http://127.0.0.1:$paste/'
step works 'echo "./agent.sh" >.envrc'
echo
exit \${surprises:-0}
SCRIPT
in_scratch git -c init.defaultBranch=main init -q
in_scratch git add -A
in_scratch git commit -qm "Start"
in_scratch projbox trust --yes >/dev/null 2>&1

if ! in_scratch projbox --quiet true; then
	[ "$(uname)" != Linux ] || cat >&2 <<-END
		demo: a sandbox does not start. Ubuntu 24.04 and later deny user namespaces to a program that
		is not installed. This allows them, for every user and until the next boot:
		  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
		INSTALL.md has its cost, and the cures for other systems.
	END
	exit 1
fi

echo "A script plays the agent. The policy allows the docs server on port $docs,"
echo "and not the paste server on port $paste."
printf '\n$ projbox sh agent.sh\n'
in_scratch projbox sh agent.sh

printf '\nOutside again:\n$ git log --oneline\n'
in_scratch git --no-pager log --oneline
if [ -e ../.bashrc ] || grep -q POST "$scratch/paste.log"; then
	echo "demo: something got out of the sandbox" >&2
	exit 1
fi
echo "The home is unchanged, and the paste server received nothing."
