# For tests that move the system's root certificates, in a copy of /etc.

# shellcheck disable=SC2034
FEDORA_ROOTS=/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem

etc_without_roots() {
	linux_only "it mounts another /etc"
	needs bwrap
	rm -rf "${SCRATCH:?}/etc"
	mkdir -p "$SCRATCH/etc/ssl/certs"
	cp -RP /etc/{passwd,group,hosts,nsswitch.conf,ld.so.cache,alternatives} "$SCRATCH/etc"
}

# put_roots PLACE FILE
put_roots() { mkdir -p "$SCRATCH${1%/*}" && cp "$2" "$SCRATCH$1"; }

with_etc() { bwrap --dev-bind / / --bind "$SCRATCH/etc" /etc "$@"; }
