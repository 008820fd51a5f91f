#!/bin/sh
# Formatters and linters for every language here. `make lint` passes the compiler's flags as
# arguments, and where the libraries' headers are in DEP_CFLAGS and MACOS_INCLUDE.
set -eu
cd "$(dirname "$0")/.."

deps=${PROJBOX_DEPS:-$PWD/.deps}
PATH=$PATH:$deps/conda/bin:$deps/npm/node_modules/.bin
jobs=$(getconf _NPROCESSORS_ONLN)

files() { git ls-files --cached --others --exclude-standard "$@"; }

# tidy FLAG... <FILES. The analyser gets a seventh of its usual budget for a function, to keep CI short.
tidy() {
	xargs -P "$jobs" -I {} clang-tidy --quiet {} -- "$@" \
		-Xclang -analyzer-config -Xclang max-nodes=32000 2>&1 |
		awk '!/warnings? generated/ { print; failed = 1 } END { exit failed }'
}

echo "clang-format"
files '*.c' '*.h' | xargs clang-format --dry-run --Werror

echo "shellcheck"
files '*.sh' '*.bash' '*.bats' 'hooks/*' .ci/run tests/run tests/macos/sandbox-exec | xargs shellcheck

echo "ruff"
files '*.py' | xargs ruff check --quiet --no-cache
files '*.py' | xargs ruff format --quiet --no-cache --diff

echo "eslint"
eslint --config tests/eslint.config.mjs tests

echo "gofmt, go vet and javac"
files '*.go' | xargs gofmt -d | awk '{ print } END { exit NR > 0 }'
files '*.go' | CGO_ENABLED=0 xargs go vet
files '*.java' | xargs javac -Xlint:all -Werror -d build/java

echo "actionlint"
actionlint

echo "clang-tidy"
# shellcheck disable=SC2086 # a list of flags
files '*.c' ':!src/*/macos/*' | tidy "$@" $DEP_CFLAGS

echo "clang-tidy, with the headers of macOS"
files 'src/*/macos/*.c' | tidy "$@" -U_GNU_SOURCE -D_DARWIN_C_SOURCE \
	-target arm64-apple-macos13 -nostdlibinc -Wno-everything \
	-isystem "$deps/conda/lib/zig/libc/include/any-macos-any" -isystem "$MACOS_INCLUDE"

echo "includes"
files 'src/*' 'include/*' | xargs grep -H '^#include "' | awk -F '[/:"]' '
	BEGIN { split("base verdict ipc repo policy wire plan proxy sandbox launchdarkly monitor agent checkout inside report run cli", names, " ")
	        split("1 2 3 4 5 5 6 7 7 7 8 9 8 10 10 11 12", levels, " ")
	        for (i in names) level[names[i]] = levels[i]
	        in_worker = "^(base|verdict|ipc|wire|proxy)$"
	        for_checkout = "^(base/|verdict/(secret|redact).h|wire/acp.h|ipc/|checkout/|repo/(git[a-z]*|libgit2|scopes|repo).h|plan/(plan|plan_order|path_rules|packs|macos).h|policy/push_rules.h|sandbox/confine.h)" }
	function refuse(why) { print $0 ": " why; failed = 1 }
	{ header = $0; sub(/^[^"]*"/, "", header); sub(/".*/, "", header); used = header; sub(/\/.*/, "", used) }
	!($2 in level) || !(used in level) { refuse("name the folder in scripts/lint.sh and docs/architecture.md") }
	used != $2 && level[used] >= level[$2] { refuse("includes must point towards base") }
	$2 ~ in_worker && used !~ in_worker { refuse("the worker must not include privileged code") }
	$2 == "checkout" && header !~ for_checkout { refuse("checkout/ must not include privileged code") }
	$2 != "checkout" && used == "checkout" && ($0 !~ /^src.cli.main.c:/ || header != "checkout/main.h") { refuse("the supervisor must not read the checkout itself") }
	$2 == "monitor" && used == "wire" && header !~ /control|ssh_shim/ { refuse("the monitor must not parse traffic") }
	END { exit failed }'
