#!/usr/bin/env bats
# Where each distribution keeps its root certificates.

load helpers
load lend
load roots

start_remote() {
	make_server_repos
	start_https
	unset SSL_CERT_FILE GIT_SSL_CAINFO
	git remote add origin "$HTTPS/repo.git"
	git config --global credential.helper "!echo username=me; echo password=$PASSWORD; :"
}

@test "git's TLS works with the roots in any distribution's place, and not with none" {
	start_remote
	local place
	for place in "$FEDORA_ROOTS" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
		/etc/ssl/ca-bundle.pem /etc/ca-certificates/extracted/tls-ca-bundle.pem /etc/ssl/cert.pem; do
		etc_without_roots
		put_roots "$place" "$SCRATCH/tls.pem"
		with_etc projbox --quiet git fetch -q
	done
	etc_without_roots
	run -128 with_etc projbox --quiet git fetch -q
	assert_has certificate
}

@test "a file that is empty, unreadable or no bundle does not end the search" {
	start_remote
	local damage
	for damage in touch mkdir mkfifo 'echo text >' 'install -m 0 /dev/null'; do
		etc_without_roots
		sh -c "$damage $SCRATCH/etc/ssl/certs/ca-certificates.crt"
		put_roots /etc/ssl/cert.pem "$SCRATCH/tls.pem"
		with_etc projbox --quiet git fetch -q
	done
}

@test "doctor fails without roots, in a checkout or not, and each cure works" {
	trusted_certificate git.test
	unset SSL_CERT_FILE
	local dir
	for dir in "$REPO" /; do
		cd "$dir"
		etc_without_roots
		run -1 with_etc projbox doctor
		assert_has 'FAIL  root certificates'
		assert_has 'cure: install the ca-certificates package'
		assert_has '1 failed.'
		run -0 with_etc env SSL_CERT_FILE="$SCRATCH/tls.pem" projbox doctor
		put_roots "$FEDORA_ROOTS" "$SCRATCH/tls.pem"
		run -0 with_etc projbox doctor
		assert_has 'ok    root certificates'
	done
}
