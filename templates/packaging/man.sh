#!/bin/sh
# Prints a reference in docs/ as a manual page.
#
#   man.sh FILE TITLE SECTION VERSION
set -eu
command -v lowdown >/dev/null || { echo "the manual pages need lowdown; run: make deps" >&2; exit 1; }

# The file's own title goes, so its headings move up a level. A link leaves only its text. Code is
# made bold, since a terminal has one typeface.
awk '/^# / && NR == 1 { next } /^## / { $0 = toupper($0) } { sub(/^##/, "#"); print }' "$1" |
	sed -E 's/\[(([^][]|\[[a-z]*\])*)\]\([^)]*\)/\1/g' |
	lowdown -s -Tman -M "title=$2" -M "section=$3" -M "source=projbox $4" |
	sed -E 's/\\f(C|\[CR\]|\(CR)/\\fB/g'
