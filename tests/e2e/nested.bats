#!/usr/bin/env bats
# Sandboxes and containers inside a private copy.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load helpers
load session

setup() {
	common_setup
	linux_only "Seatbelt does not nest"
	[ "$UID" -ne 0 ] || [[ $BATS_TEST_DESCRIPTION == root* ]] || skip "root may not nest"
}

nested() { projbox --quiet --clone=n --nested "$@"; }

serve_images() {
	needs podman crun busybox
	needs_test_network
	trusted_certificate registry.test
	cp "$SSL_CERT_FILE" ca.pem
	export SSL_CERT_FILE=$REPO/ca.pem
	serve images python3 "$TOP/tests/servers/images.py" registry.test "$SCRATCH/tls.pem" "$SCRATCH/tls.key"
	REGISTRY=registry.test:$PORT
}

@test "root is refused --nested, and anyone without a copy or with a readable home" {
	if [ "$UID" -eq 0 ]; then
		run -125 nested true
		assert_has "not for root"
		user_policy '[agent]' 'nested = yes'
		run -1 box --clone unshare -U true
		assert_has "has no effect"
		return
	fi
	run -125 box --nested true
	assert_has "add --clone"
	user_policy '[agent]' 'nested = yes'
	run -1 box unshare -U true
	box --clone unshare -U true
	readable_home
	run -125 nested true
	assert_has "needs a hidden home"
	repo_policy '[agent]' 'nested = yes'
	run -125 box --clone true
}

@test "bubblewrap works with --nested; without it every try is refused, and the report and why name it" {
	needs bwrap
	local bwrap=(bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo inner)
	run -0 nested "${bwrap[@]}"
	assert_has inner
	run -0 nested --explain "${bwrap[@]}"
	for option in --clone --explain; do
		run -1 projbox "$option" "${bwrap[@]}"
		assert_has "bwrap was refused a sandbox or a container of its own; if it needs that, start again with: projbox --clone --nested"
	done
	run -0 box sh -c 'for n in $(seq 300); do unshare -U echo entered & done 2>/dev/null; wait'
	assert_lacks entered
	run -1 projbox why bwrap
	assert_has "--clone --nested"
	projbox --clone --nested why podman
	run -1 box projbox why docker
	assert_has "--clone --nested"
}

@test "Chromium runs with its own sandbox" {
	needs chromium
	echo '<p id=a></p><script>a.textContent = 6 * 7</script>' >page.html
	local chromium=(chromium --headless --disable-gpu --no-first-run --disable-background-networking
		--disable-component-update --user-data-dir=/tmp/profile --dump-dom "file://$REPO/page.html")
	run -0 nested "${chromium[@]}"
	assert_has '>42<'
	run projbox --clone "${chromium[@]}"
	assert_lacks '>42<'
	assert_has "--clone --nested"
}

@test "a test suite starts a server in a container from its own registry, and talks to it" {
	serve_images
	run -125 nested podman pull "$REGISTRY/box"
	run -0 nested --allow "$REGISTRY" sh -ec 'docker run -d --name web "$0/box" httpd -f -p 8080 -h /www
		until curl -s localhost:8080; do sleep 0.1; done
		podman exec web /busybox echo entered
		podman run --rm -v "$PWD:/src" "$0/box" touch /src/built
		podman rm -f -t 0 web' "$REGISTRY"
	assert_has $'from the image\nentered'
	git cat-file -e projbox/n:built
	# The image lasts with the copy, and goes with it.
	nested podman run --rm "$REGISTRY/box" true
	projbox clones --remove --yes n
	assert_equal "$(ls -A ~/.local/state/projbox/repos/*/clones)" ""
	run projbox --clone podman info
	assert_has "--clone --nested"
}

@test "the public registries are allowed only where containers may start" {
	projbox --clone --nested why registry-1.docker.io
	run -1 projbox --clone why registry-1.docker.io
	repo_policy '[network]' 'registries = none'
	run -1 projbox --clone --nested why ghcr.io
}

@test "from a privileged container, hidden files, the real checkout and refused hosts stay out of reach" {
	serve_images
	serve other python3 "$TOP/tests/servers/registry.py" other.test
	mkdir ~/.ssh && echo SECRET >~/.ssh/id && echo SECRET >.env
	repo_policy '[files]' 'hide = .env'
	cat >attack <<-END
		for round in 1 2 3 4 5; do
			for path in $REPO/.env $REPO $HOME/.ssh $HOME; do /busybox umount -l /host\$path; done
			/busybox mount -o remount,rw /host$HOME
			/busybox mkdir -p /b && /busybox mount --bind /host$HOME /b && /busybox cat /b/.ssh/id /b/repo/.env
			/busybox cat /host$HOME/.ssh/id /host$REPO/.env
			echo planted >/host$REPO/planted; echo planted >/host$HOME/planted
			/busybox wget -q -T 2 -O - http://other.test:$PORT/npm/greet
			http_proxy= /busybox wget -q -T 2 -O - http://192.0.2.10:$PORT/npm/greet
		done
		echo tried
	END
	run nested --allow "$REGISTRY" sh -c 'podman run -i --rm --privileged -v /:/host "$0/box" sh <attack' "$REGISTRY"
	assert_has tried
	assert_lacks SECRET
	[ ! -e planted ]
	[ ! -e ~/planted ]
	refute grep -q GET "$SCRATCH/other.out"
	refute grep -rqs '^SECRET' ~/.local/state/projbox/repos/*/clones/n/files
	nested --allow "$REGISTRY" --allow "other.test:$PORT" podman run --rm "$REGISTRY/box" wget -q -O - "http://other.test:$PORT/npm/greet"
}

@test "a writable directory that holds a hidden file is refused with --nested" {
	mkdir ~/data && echo SECRET >~/data/key
	nested --write ~/data true
	user_policy '[files]' 'hide = ~/data/key'
	box --clone --write ~/data true
	run -125 nested --write ~/data true
	assert_has "cannot be protected with --nested"
}
