#!/bin/sh
# Makes a Debian package, beside DIR, of what `make install` put in DIR/debian/projbox.
#
#   deb.sh DIR VERSION
set -eu
umask 022

here=$(cd "$(dirname "$0")" && pwd)
version=$2 arch=$(dpkg --print-architecture) root=debian/projbox
cd "$1"

strip --remove-section=.comment --remove-section=.note $root/usr/bin/projbox
gzip -9n $root/usr/share/man/man*/*
mkdir -p $root/DEBIAN $root/usr/share/doc/projbox
install -m 644 "$here/../../LICENSE" $root/usr/share/doc/projbox/copyright
install -m 644 "$here"/../../docs/*.md $root/usr/share/doc/projbox/
install -m 755 "$here/postinst" "$here/prerm" $root/DEBIAN/
(cd $root && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)

# dpkg-shlibdeps works only in a source package. It cannot see libcurl, which is loaded at run time.
printf 'Source: projbox\n\nPackage: projbox\nArchitecture: any\n' >debian/control
libraries=$(dpkg-shlibdeps -O $root/usr/bin/projbox)

cat >$root/DEBIAN/control <<CONTROL
Package: projbox
Version: $version
Architecture: $arch
Maintainer: ${DEB_MAINTAINER:-The projbox contributors <projbox@packages.invalid>}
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
