#!/bin/sh
# Prints a reference in docs/ as a manual page.
#
#   man.sh FILE TITLE SECTION VERSION
# shellcheck disable=SC2016 # the backquotes are Markdown
set -eu
command -v lowdown >/dev/null || { echo "the manual pages need lowdown; run: make deps" >&2; exit 1; }

# A terminal cannot follow a link, so its target is named after its text. The last paragraph does not
# name the prefix, which may differ between `make` and `make install`.
spell_links() {
	sed -E -e 's/\[((projbox|agentbox\.ini)\([15]\))\]\([^)]*\)/\1/g' \
		-e 's/\[(([^][]|\[[a-z]*\])*)\]\(([^)]*)\)/\1 <<\3>>/g' \
		-e 's|<<\.\./([^>]*)>>|(see `\1`)|g' \
		-e 's/<<#([^>]*)>>/(see "\1")/g' \
		-e 's/<<keys\.md>>/(see agentbox.ini(5))/g' \
		-e 's/<<keys\.md#([^>]*)>>/(see "\1" in agentbox.ini(5))/g' \
		-e 's/<<commands\.md#([^>]*)>>/(see "\1" in projbox(1))/g' \
		-e 's|<<([^>#]*)[^>]*>>|(see `docs/\1`)|g' \
		-e ':spaces' -e 's/(\(see "[a-z ]*)-/\1 /' -e 't spaces' "$1"
	echo
	echo 'The `docs`, `hooks` and `templates` named here are in `share/doc/projbox`, below `/usr`,'
	echo '`/usr/local` or wherever projbox is installed.'
}

# The file's own title goes, so its headings move up a level. Code is made bold, since a terminal
# has one typeface.
spell_links "$1" |
	awk '/^# / && NR == 1 { next } /^## / { $0 = toupper($0) } { sub(/^##/, "#"); print }' |
	lowdown -s -Tman -M "title=$2" -M "section=$3" -M "source=projbox $4" |
	sed -E 's/\\f(C|\[CR\]|\(CR)/\\fB/g'
