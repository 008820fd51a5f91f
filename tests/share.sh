#!/bin/sh
# Runs a command on each suite that no other process has taken, and notes it as taken in a directory.
#
#   tests/share.sh DIRECTORY "SUITE..." COMMAND...
set -eu

taken=$1 suites=$2 status=0
shift 2
for suite in $suites; do
	if mkdir "$taken/${suite##*/}" 2>/dev/null; then
		echo "suite $suite"
		"$@" "$suite" || status=1
	elif [ ! -d "$taken/${suite##*/}" ]; then
		echo "cannot write in $taken" >&2
		exit 1
	fi
done
exit "$status"
