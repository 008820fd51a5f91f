#include "base/cabundle.h"

#include <fcntl.h>
#include <openssl/x509.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"

bool cabundle_is_usable(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	AUTO_BUF struct buf text = { 0 };
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || (size_t)st.st_size > CABUNDLE_MAX_BYTES)
		return false;
	/* Each launch asks, so it reads no further than the first certificate. */
	for (size_t room = 8 * KIB; text.len <= CABUNDLE_MAX_BYTES; room *= 2) {
		ssize_t len = read(fd, buf_reserve(&text, room), room);

		if (len <= 0)
			break;
		buf_resize(&text, text.len + (size_t)len);
		const char *begin = strstr(buf_str(&text), PEM_BEGIN);
		if (begin && strstr(begin, PEM_END))
			return true;
	}
	return false;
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
