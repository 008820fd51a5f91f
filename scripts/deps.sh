#!/bin/sh
# Installs what is missing of the packages that build and test projbox, with apt or Homebrew, and
# the programs that the tests run, into $PROJBOX_DEPS (.deps unless set).
#
#   scripts/deps.sh          all that `make test` needs
#   scripts/deps.sh build    only what `make` and `make demo` need
#   scripts/deps.sh bench    also the proxies that `make bench` measures; apt starts squid
set -eu

top=$(cd "$(dirname "$0")/.." && pwd)
deps=${PROJBOX_DEPS:-$top/.deps}

apt_build="build-essential pkg-config libgit2-dev libcurl4-openssl-dev libinih-dev libuv1-dev
	libjansson-dev libssl-dev libseccomp-dev zlib1g-dev lowdown git curl python3"
apt_test="libcmocka-dev bats shellcheck clang clang-format clang-tidy libclang-rt-dev bubblewrap
	iproute2 procps strace tmux jq openssl openssh-client openssh-server gnupg git-lfs pre-commit mercurial
	default-jdk-headless maven apparmor mandoc zsh fish ruby xfsprogs chromium original-awk
	podman crun busybox-static xvfb xclip socat"
apt_bench="bubblewrap iproute2 squid tinyproxy-bin socat ripgrep"
brew_build="pkgconf libgit2 inih libuv jansson openssl@3 lowdown"
brew_test="cmocka bats-core shellcheck clang-format tmux jq git-lfs pre-commit mercurial maven fish"
conda_tools="zig=0.15.2 nodejs=22 git go rust pip uv ruff=0.16 actionlint"

say() { echo "deps: $*" >&2; }
have() { command -v "$1" >/dev/null; }

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

apt_has() {
	# Installing these two would replace what already serves: another JDK, another TLS back end.
	case $1 in
	default-jdk-headless) [ -x /usr/bin/javac ] && return ;;
	libcurl4-openssl-dev) pkg-config --exists libcurl 2>/dev/null && return ;;
	esac
	dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'
}

# Debian starts sshd on installing it, unless this file exists. The tests start their own.
keep_sshd_off() {
	say "creating /etc/ssh/sshd_not_to_be_run, so that openssh-server does not start; remove it to serve ssh"
	as_root mkdir -p /etc/ssh
	as_root touch /etc/ssh/sshd_not_to_be_run
}

apt_install() {
	as_root apt-get update -qq
	case " $* " in *" openssh-server "*) keep_sshd_off ;; esac
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

brew_has() { brew list --versions "$1" >/dev/null; }
brew_install() { brew install "$@"; }

conda_has() { ls "$deps/conda/conda-meta/$(echo "$1" | tr '=' -)"[-.]*json >/dev/null 2>&1; }

# conda_create DIRECTORY SPEC...
# The tests bind $deps alone into their namespace, so files are copied. Programs such as git and
# initdb know their own place, so they are told that one. libgit2 is built against, outside.
conda_create() {
	name=$1
	shift
	case $(uname),$name in
	*,libgit2-*) ;;
	Linux,*) set -- --relocate-prefix "/srv/deps/$name" "$@" ;;
	esac
	micromamba create -y -q --always-copy -p "$deps/$name" -c conda-forge "$@"
}

# shellcheck disable=SC2086
conda_install() { conda_create conda $conda_tools; }

# install_missing apt|brew|conda "PACKAGE..."
install_missing() {
	manager=$1 packages=$2
	set --
	for package in $packages; do
		"${manager}_has" "$package" || set -- "$@" "$package"
	done
	[ $# -gt 0 ] || return 0
	say "installing with $manager: $*"
	"${manager}_install" "$@"
}

install_npm_tools() {
	cmp -s "$top/tests/package.json" "$deps/npm/installed.json" && return
	say "installing with npm: the packages of tests/package.json"
	mkdir -p "$deps/npm"
	cp "$top/tests/package.json" "$deps/npm/package.json"
	# CI keeps lefthook's install script from adding its hooks to this checkout.
	(cd "$deps/npm" && CI=true npm install --no-audit --no-fund --no-package-lock --loglevel error)
	cp "$top/tests/package.json" "$deps/npm/installed.json"
}

# install_apart DIRECTORY FILE SPEC...: for versions that clash with the others, unless FILE is there.
install_apart() {
	name=$1
	[ ! -e "$deps/$name/$2" ] || return 0
	shift 2
	say "installing with conda: $*"
	conda_create "$name" "$@"
}

install_system_packages() {
	if have apt-get; then
		install_missing apt "$apt_build $apt_test $apt_bench"
	elif have brew; then
		install_missing brew "$brew_build $brew_test"
	else
		say "there is no apt-get or brew here; install the packages that INSTALL.md lists"
		exit 1
	fi
}

install_tools() {
	mkdir -p "$deps"
	deps=$(cd "$deps" && pwd)
	if have micromamba; then
		install_missing conda "$conda_tools"
		install_apart servers bin/postgres postgresql redis-server nodejs=20
		install_apart forge bin/gitea gitea=1.25 gh glab
		install_apart jj bin/jj jujutsu
		# Without its own JDK, which would take the place of the system's.
		install_apart gradle bin/gradle --no-deps gradle=9.3.1
		if [ "$(uname -sm)" = "Linux x86_64" ]; then
			install_apart libgit2-oldest lib/libgit2.so libgit2=1.1
			install_apart libgit2-newest lib/libgit2.so libgit2
		fi
		# conda's npm would look for its roots at the place that it was told.
		export SSL_CERT_FILE="${SSL_CERT_FILE-$deps/conda/ssl/cacert.pem}"
	else
		say "micromamba is missing; tests that need one of these will be skipped: $conda_tools"
	fi
	PATH=$deps/conda/bin:$PATH
	if have npm; then
		install_npm_tools
	else
		say "npm is missing; tests that run real agents will be skipped"
	fi
}

case ${1-} in
'') apt_bench='' ;;
build) apt_bench='' apt_test='' brew_test='' ;;
bench) ;;
*)
	say "usage: scripts/deps.sh [build|bench]"
	exit 2
	;;
esac

# Neither waits for the other, and both spend most of their time downloading.
[ "${1-}" = build ] || install_tools &
install_system_packages
wait $!
