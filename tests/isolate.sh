#!/bin/sh
# Runs a command from the top of the checkout, as root or as an ordinary user, with a clean
# environment, a scratch home, and a network of its own that has no way out.
#
#   tests/isolate.sh root|user COMMAND...
#
# The names in tests/hosts lead to addresses on that network's loopback device. /etc is a private
# copy, so a test may change it. The checkout appears at $TOP and scratch space at $TMPDIR,
# both outside /tmp, which a sandbox replaces with its own.
set -eu

top=$(cd "$(dirname "$0")/.." && pwd)
deps=${PROJBOX_DEPS:-$top/.deps}

[ "$(uname)" != Darwin ] || exec sh "$top/tests/macos/isolate.sh" "$@"

if [ "$1" != --inside ]; then
	if [ "$(id -u)" -eq 0 ]; then
		as=
	elif [ "$1" = root ]; then
		as=--map-root-user
	else
		as="--map-current-user --keep-caps"
	fi
	# The PID namespace ends whatever a test leaves running.
	unshare="unshare $as --net --mount --pid --fork --kill-child --mount-proc"
	if ! $unshare true; then
		cat >&2 <<-END
			The tests cannot make their namespaces. On Ubuntu 24.04 and later, this allows them, for
			every user and until the next boot:
			  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
			INSTALL.md has its cost, and the cures for other systems.
		END
		exit 1
	fi
	stage=$(mktemp -d /var/tmp/projbox-test.XXXXXX)
	trap 'chmod -R u+rwX "$stage"; rm -rf "$stage"' EXIT
	trap 'exit 130' INT TERM
	$unshare sh "$0" --inside "$stage" "$@"
	exit
fi
stage=$2 who=$3
shift 3

# The tests do not inherit the caller's umask, limit on descriptors or, below, ignored signals.
umask 022
prlimit --pid $$ --nofile=20000 2>/dev/null || true

uid=$(id -u) gid=$(id -g) name=tester
become="setpriv --inh-caps=-all --ambient-caps=-all"
if [ "$who" = root ]; then
	name=root
	become=
elif [ "$uid" -eq 0 ]; then
	uid=4242 gid=4242
	become="setpriv --reuid=$uid --regid=$gid --clear-groups"
fi

PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
awk '/^192\.0\.2\.|^2001:db8:/ && !seen[$1]++ { print $1 }' "$top/tests/hosts" |
	while read -r address; do ip address add "$address" dev lo; done
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
# The kernel would otherwise lend these ports, which tests name, to any client.
echo 33000,55173 >/proc/sys/net/ipv4/ip_local_reserved_ports

chmod 755 "$stage"
cd "$stage"
mkdir etc projbox deps home tmp
tar -C /etc --exclude='*shadow*' --exclude='ssh_host_*' --exclude=./projbox --exclude=./gitconfig \
	--exclude=./ssl/private --exclude=./hosts --ignore-failed-read -cf - . 2>/dev/null |
	tar -C etc --no-same-owner -xpf -
mkdir etc/projbox
rm -f etc/nsswitch.conf
cp "$top/tests/hosts" etc/hosts
printf 'passwd: files\ngroup: files\nhosts: files\n' >etc/nsswitch.conf
{
	echo "$name:*:$uid:$gid::/srv/home:/bin/sh"
	awk -F: -v uid="$uid" '$3 != uid' /etc/passwd
} >etc/passwd
echo "tester:x:$gid:" >>etc/group
rm -f etc/resolv.conf
echo "nameserver 192.0.2.11" >etc/resolv.conf
mkdir -p etc/ssh/ssh_config.d
printf 'Host included.test\n\tPort 2222\n' >etc/ssh/ssh_config.d/10-test.conf
chown "$uid:$gid" home tmp etc etc/projbox etc/hosts
mount --bind "$top" projbox
[ ! -d "$deps" ] || mount --bind "$deps" deps
mount --bind etc /etc
mount --rbind "$stage" /srv
cd /srv/projbox

# git and ssh would ask for passwords on the caller's terminal, and wait.
! (: </dev/tty) 2>/dev/null || become="setsid -w $become"
# shellcheck disable=SC2086
$become env -i --default-signal HOME=/srv/home USER=$name LOGNAME=$name TMPDIR=/srv/tmp LANG=C.UTF-8 TERM=xterm \
	BATS_TEST_TIMEOUT="${BATS_TEST_TIMEOUT:-180}" \
	TOP=/srv/projbox DEPS=/srv/deps BUILD="/srv/projbox/${BUILD:-build}" CI="${CI-}" \
	PATH="/srv/projbox/${BUILD:-build}:/usr/bin:/bin:/usr/sbin:/sbin" "$@"
