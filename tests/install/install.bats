#!/usr/bin/env bats
# projbox does its job when installed in each way, with its source gone. It is built twice, so this
# suite runs by `make test-install` alone.

load ../e2e/helpers

# A repository of this checkout as it stands, and what its clone makes.
setup_file() {
	local origin=$BATS_FILE_TMPDIR/origin
	export CLONE=$BATS_FILE_TMPDIR/clone
	mkdir "$origin"
	tar -C "$TOP" --exclude=./.git --exclude=./build --exclude=./.deps -cf - . | tar -C "$origin" -xf -
	git -C "$origin" init -q
	git -C "$origin" add -A
	git -C "$origin" -c user.name=Test -c user.email=test@example.com commit -qm source
	git clone -q "file://$origin" "$CLONE"
	rm -rf "$origin"
	build -C "$CLONE"
}

# The harness's BUILD names this checkout's own build.
build() { env -u BUILD make -s CFLAGS="-O0 -w" "$@"; }

# does_its_job PREFIX
does_its_job() {
	PATH=$1/bin:$PATH
	assert_equal "$(command -v projbox)" "$1/bin/projbox"
	mkdir "$SCRATCH/site"
	echo served >"$SCRATCH/site/index.html"
	serve site python3 -u -c 'import http.server as h, os, socketserver, sys
os.chdir(sys.argv[1])
server = socketserver.TCPServer(("192.0.2.10", 0), h.SimpleHTTPRequestHandler)
print(server.server_address[1])
server.serve_forever()' "$SCRATCH/site"
	run -0 projbox --allow "allowed.test:$PORT" sh -c "curl -fsS http://allowed.test:$PORT/ >got &&
		git add got && git commit -qm inside && ! curl -fsS http://denied.test:$PORT/ && ! touch ~/stray"
	assert_has 403
	assert_has denied.test
	assert_equal "$(git show HEAD:got)" served
	[ ! -e ~/stray ]
	projbox init
	run -0 projbox doctor
}

@test "from a clone, make install gives a working projbox, and make uninstall removes it all" {
	local prefix="$SCRATCH/my prefix"
	build -C "$CLONE" install PREFIX="$prefix"
	mv "$CLONE" "$CLONE.away"
	does_its_job "$prefix"
	mv "$CLONE.away" "$CLONE"
	assert_equal "$(find "$prefix" -type f ! -path '*/share/doc/projbox/*' | wc -l | tr -d ' ')" 6
	build -C "$CLONE" uninstall PREFIX="$prefix"
	assert_equal "$(find "$prefix" -type f)" ''
}

@test "the tarball builds without git, installs under DESTDIR, and matches its formula" {
	build -C "$CLONE" formula
	local tarball=("$CLONE"/build/projbox-*.tar.gz) sum
	sum=$(openssl dgst -sha256 -r "${tarball[0]}")
	grep -F "sha256 \"${sum%% *}\"" "$CLONE/build/projbox.rb"
	grep -F "projbox-$("$CLONE/build/projbox" --version | sed 's/.* //').tar.gz\"" "$CLONE/build/projbox.rb"
	! command -v ruby || ruby -c "$CLONE/build/projbox.rb"
	tar -C "$SCRATCH" -xzf "${tarball[0]}"
	build -C "$SCRATCH"/projbox-* install PREFIX=/opt/projbox DESTDIR="$SCRATCH/stage"
	rm -rf "$SCRATCH"/projbox-*
	does_its_job "$SCRATCH/stage/opt/projbox"
}

@test "a new version rebuilds what uses it, and a changed Makefile rebuilds every object" {
	build -C "$CLONE" -q
	run -0 build -C "$CLONE" -n VERSION=9.8.7
	assert_has src/cli/main.c
	assert_has src/launchdarkly/fetch.c
	assert_lacks src/base/buf.c
	run -0 build -C "$CLONE" -n -W Makefile
	assert_has src/base/buf.c
}

@test "the Debian package works, and has AppArmor load its profile only where that can be read" {
	linux_only "dpkg"
	needs dpkg-deb dpkg-shlibdeps
	build -C "$CLONE" deb VERSION=9.8.7
	local deb=("$CLONE"/build/projbox_*.deb) root=$SCRATCH/root
	local dpkg=(dpkg --root="$root" --log=/dev/null "--force-depends,not-root,script-chrootless")
	run -0 dpkg-deb --field "${deb[0]}" Depends
	assert_has libgit2
	assert_has libcurl4
	dpkg-checkbuilddeps -I -d "$output" /dev/null

	mkdir -p "$root/var/lib/dpkg" "$root/etc/apparmor.d/abi"
	"${dpkg[@]}" --install "${deb[0]}"
	[ ! -L "$root/etc/apparmor.d/usr.bin.projbox" ]
	touch "$root/etc/apparmor.d/abi/4.0"
	"${dpkg[@]}" --install "${deb[0]}"
	grep '"/usr/bin/projbox"' "$root/etc/apparmor.d/usr.bin.projbox"
	does_its_job "$root/usr"
	local page link doc=$root/usr/share/doc/projbox
	gzip -dc "$doc/changelog.gz" | dpkg-parsechangelog -l- -SVersion | grep -x 9.8.7
	for page in "$doc"/README.md "$doc"/INSTALL.md "$doc"/docs/*.md; do
		[ -s "$page" ]
		while read -r link; do
			[ -e "${page%/*}/$link" ] || fail "$page links to $link"
		done < <(grep -o '](\([^)#:]*\)[)#]' "$page" | sed 's/^..//; s/.$//')
	done
	assert_equal "$(projbox --version)" "projbox 9.8.7"
	"${dpkg[@]}" --purge projbox
	assert_equal "$(find "$root" -path "$root/var" -prune -o -name '*projbox*' -print)" ''
}
