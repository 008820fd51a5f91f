#include "repo/libgit2.h"

#include <dlfcn.h>
#include <git2.h>
#include <stdlib.h>

static bool starting;

/*
 * git_libgit2_init() parses the system's whole CA bundle, which takes longer than the rest of a
 * launch. A build with mbedTLS has no option to prevent that, so this definition interposes on
 * mbedTLS's function and skips the work during initialisation. Other builds never call it.
 */
int mbedtls_x509_crt_parse_file(void *chain, const char *path);
int mbedtls_x509_crt_parse_file(void *chain, const char *path)
{
	int (*real)(void *, const char *);

	if (starting)
		return 0;
	*(void **)&real = dlsym(RTLD_NEXT, "mbedtls_x509_crt_parse_file");
	return real ? real(chain, path) : -1;
}

int libgit2_start(struct error *err)
{
	static bool started;

	if (started)
		return 0;
	/* The same saving for a libgit2 that is built with OpenSSL. */
	AUTO_FREE char *bundle = xstrdup(getenv("SSL_CERT_FILE"));
	setenv("SSL_CERT_FILE", "/dev/null", 1);
	starting = true;
	started = git_libgit2_init() >= 0;
	starting = false;
	if (bundle)
		setenv("SSL_CERT_FILE", bundle, 1);
	else
		unsetenv("SSL_CERT_FILE");
	return started ? 0 : error_set(err, "cannot start libgit2: %s", libgit2_problem());
}

const char *libgit2_problem(void)
{
	const git_error *last = git_error_last();

	return last && last->message ? last->message : "no reason given";
}
