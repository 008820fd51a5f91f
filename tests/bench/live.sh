#!/bin/sh
# How soon an open tunnel closes after a flag's event, and after `projbox deny`; and what
# LaunchDarkly adds to a launch.
#
#   tests/isolate.sh user sh tests/bench/live.sh [ROUNDS]
set -eu

: "${TOP:?run this through tests/isolate.sh}"
PATH=$PATH:$DEPS/conda/bin
cd "$HOME"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=stand-in \
	-keyout key.pem -out certificate.pem 2>/dev/null
git init -q repo
cd repo
exec python3 "$TOP/tests/bench/live.py" "${1:-50}" "$HOME/key.pem" "$HOME/certificate.pem"
