#!/bin/sh
# tests/isolate.sh on macOS, which has no namespaces. The command gets a clean environment and a
# scratch home, but the machine's own network.
#
# With PROJBOX_DISPOSABLE_MACHINE=yes it also adds the addresses and names of tests/hosts to the
# machine, with sudo, and leaves them there.
set -eu

top=$(cd "$(dirname "$0")/../.." && pwd -P)
shift

if [ "${PROJBOX_DISPOSABLE_MACHINE-}" = yes ] && ! grep -q allowed.test /etc/hosts; then
	awk '/^192\.0\.2\.|^2001:db8:/ && !seen[$1]++ { print $1 }' "$top/tests/hosts" |
		while read -r address; do
			case $address in
			*:*) sudo ifconfig lo0 inet6 "$address" prefixlen 128 alias ;;
			*) sudo ifconfig lo0 alias "$address" 255.255.255.255 ;;
			esac
		done
	sudo sh -c 'cat "$0" >>/etc/hosts' "$top/tests/hosts"
	sudo dscacheutil -flushcache
fi

# Not in /tmp or the usual TMPDIR, which a sandbox can write.
stage=$(mktemp -d /private/var/tmp/pb.XXXXXX)
trap 'chmod -R u+rwX "$stage"; rm -rf "$stage"' EXIT
trap 'exit 130' INT TERM
mkdir "$stage/home" "$stage/tmp"
build=$top/${BUILD:-build}

cd "$top"
env -i HOME="$stage/home" USER="$(id -un)" LOGNAME="$(id -un)" TMPDIR="$stage/tmp" LANG=en_US.UTF-8 \
	TERM=xterm TOP="$top" DEPS="${PROJBOX_DEPS:-$top/.deps}" BUILD="$build" CI="${CI-}" \
	PATH="$build:$(brew --prefix)/bin:/usr/bin:/bin:/usr/sbin:/sbin" "$@"
