#!/bin/sh
# Runs a command, inside tests/isolate.sh, where `projbox` is the stand-in for a Mac's.
set -eu

mkdir -p "$TMPDIR/private/tmp"
for dir in /bin /dev /etc /lib /lib64 /proc /sbin /srv /usr; do
	binds="${binds-} --dev-bind-try $dir $dir"
done
export STANDIN_LAUNCHER="$TOP/tests/macos/files.py" PATH="$BUILD/tests/macos:$PATH"
# shellcheck disable=SC2086 # a list of options
exec bwrap $binds --bind "$TMPDIR/private" /private --symlink private/tmp /tmp "$@"
