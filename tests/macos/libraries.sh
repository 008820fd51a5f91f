#!/bin/sh
# Fills a directory with what a cross build for macOS needs of the libraries: this machine's headers
# for them alone, and a text stub that lists their functions. Data symbols are left out, because
# Debian's inih has some that Homebrew's lacks.
set -eu

out=$1
arch=/usr/include/$(gcc -print-multiarch)

mkdir -p "$out/include/openssl"
for header in git2.h git2 ini.h uv.h uv jansson.h jansson_config.h zlib.h zconf.h; do
	ln -sfn "/usr/include/$header" "$out/include/$header"
done
ln -sfn "$arch/curl" "$out/include/curl"
ln -sf /usr/include/openssl/* "$arch"/openssl/* "$out/include/openssl/"

symbols=$(for library in git2 inih uv jansson ssl crypto z; do
	nm -D --defined-only "$(gcc -print-file-name="lib$library.so")"
done | awk '$2 == "T" { sub(/@.*/, "", $3); print "_" $3 }' | sort -u | paste -sd, -)

cat >"$out/libdeps.tbd" <<STUB
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /usr/local/lib/libdeps.dylib
exports:
  - targets: [ arm64-macos ]
    symbols: [ $symbols ]
...
STUB
