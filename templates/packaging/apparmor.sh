#!/bin/sh
# Installs or removes the AppArmor profile for a program. It is loaded too, unless DESTDIR is given.
#
#   apparmor.sh install|uninstall PROGRAM PROFILE DESTDIR
set -eu

program=$2 profile=$4$3 destdir=$4
PATH=$PATH:/usr/sbin:/sbin

refuse() {
	echo "$*" >&2
	exit 1
}

if [ "$1" = uninstall ]; then
	[ -n "$destdir" ] || [ ! -e "$profile" ] || apparmor_parser --remove "$profile" || true
	rm -f "$profile"
	exit
fi

case $program in
[!/]* | *[][*?{}\"\\\&\|^@]*) refuse "AppArmor cannot name '$program' exactly; choose a plain, absolute PREFIX" ;;
esac
# An older AppArmor would fail to load its profiles at the next boot.
[ -n "$destdir" ] || [ -e /etc/apparmor.d/abi/4.0 ] ||
	refuse "this system has no AppArmor 4, so projbox needs no profile here"

name=$(basename "$profile")
umask 022
mkdir -p "$(dirname "$profile")"
sed -e "s|@NAME@|$name|" -e "s|@PROGRAM@|$program|" \
	"$(dirname "$0")/../apparmor" >"$profile"
[ -n "$destdir" ] || apparmor_parser --replace "$profile"
