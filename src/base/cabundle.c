#include "base/cabundle.h"

#include <openssl/x509.h>
#include <string.h>

#include "base/file.h"
#include "base/program.h"

bool cabundle_is_usable(const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, path, CABUNDLE_MAX_BYTES, IGNORE_ERROR) < 0)
		return false;
	const char *begin = strstr(buf_str(&text), PEM_BEGIN);
	return begin && strstr(begin, PEM_END);
}

char *cabundle_find(const struct strv *untrusted)
{
	const char *const places[] = {
		X509_get_default_cert_file(),
		"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Gentoo, NixOS */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
		"/etc/pki/tls/certs/ca-bundle.crt",		     /* their older releases */
		"/etc/ssl/ca-bundle.pem",			     /* SUSE */
		"/var/lib/ca-certificates/ca-bundle.pem",	     /* SUSE */
		"/etc/ca-certificates/extracted/tls-ca-bundle.pem",  /* Arch */
		"/etc/ssl/cert.pem",				     /* macOS, Alpine */
	};

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		AUTO_FREE char *real = program_resolve_trusted(places[i], untrusted);

		if (real && cabundle_is_usable(real))
			return mem_take(&real);
	}
	return NULL;
}
