#!/bin/sh
# Prints the Homebrew formula for a tarball that will be found at a URL.
#
#   formula.sh TARBALL URL VERSION
set -eu

case $2 in
*[\"\\\#\&\|\ ]*)
	echo "'$2' cannot stand in a formula; percent-encode it and pass it as DIST_URL" >&2
	exit 1
	;;
esac
sum=$(openssl dgst -sha256 -r "$1")
sed -e "s|@URL@|$2|" -e "s|@VERSION@|$3|" -e "s|@SHA256@|${sum%% *}|" "$(dirname "$0")/projbox.rb.in"
