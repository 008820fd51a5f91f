#!/bin/sh
# Makes a Debian package, beside DIR, of what `make install` put in DIR/debian/projbox.
#
#   deb.sh DIR VERSION
set -eu
umask 022

here=$(cd "$(dirname "$0")" && pwd)
top=$here/../..
version=$2 arch=$(dpkg --print-architecture) root=debian/projbox
doc=$root/usr/share/doc/projbox
maintainer=${DEB_MAINTAINER:-The projbox contributors <projbox@packages.invalid>}
cd "$1"

strip --remove-section=.comment --remove-section=.note $root/usr/bin/projbox
gzip -9n $root/usr/share/man/man*/*
mkdir -p $root/DEBIAN
install -m 644 "$top/LICENSE" $doc/copyright
gzip -9n >$doc/changelog.gz <<CHANGELOG
projbox ($version) unstable; urgency=medium

  * Built from the source of projbox $version.

 -- $maintainer  $(date -uR -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
CHANGELOG
install -m 755 "$here/postinst" "$here/prerm" $root/DEBIAN/
(cd $root && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)

# dpkg-shlibdeps works only in a source package. It cannot see the libraries that are loaded on
# demand, so for libgit2 it is shown a program that links it.
printf 'Source: projbox\n\nPackage: projbox\nArchitecture: any\n' >debian/control
# shellcheck disable=SC2046
echo 'int git_libgit2_init(void); int main(void) { return git_libgit2_init(); }' |
	cc -x c -o uses-libgit2 - $(pkg-config --libs libgit2)
libraries=$(dpkg-shlibdeps -O $root/usr/bin/projbox uses-libgit2)

cat >$root/DEBIAN/control <<CONTROL
Package: projbox
Version: $version
Architecture: $arch
Maintainer: $maintainer
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, libcurl4 | libcurl3-gnutls
Recommends: ca-certificates, git, openssh-client
Section: devel
Priority: optional
Description: sandbox for coding agents, fitted to a git checkout
 projbox runs a command where it can write only the current worktree and
 reach only the hosts that the project needs. It uses the kernel's namespaces,
 Landlock and seccomp, and needs no daemon, container or root.
CONTROL
dpkg-deb --root-owner-group --build $root "../projbox_${version}_$arch.deb"
