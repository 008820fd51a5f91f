#include "repo/libgit2.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"

/* On macOS the Makefile gives a path that outlasts Homebrew's upgrades. */
#ifndef LIBGIT2_LIBRARY
#define LIBGIT2_LIBRARY "libgit2.so." LIBGIT2_SOVERSION
#endif

struct libgit2 libgit2;

#define SYMBOL(name) { "git_" #name, &libgit2.name },

static const struct library_symbol symbols[] = { LIBGIT2_FUNCTIONS(SYMBOL) };

static bool starting;

/* Finds the function that the library at `address` would call if we had not taken its place. */
static bool find_real(const char *name, void *slot, const void *address)
{
	const struct library_symbol symbol = { name, slot };
	Dl_info caller;

	return dladdr(address, &caller) &&
	       library_bind(dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD), &symbol, 1,
			    IGNORE_ERROR) == 0;
}

/*
 * git_libgit2_init() prepares for a network that it will never use here. It parses the system's CA
 * bundle, which takes as long as the rest of a launch, and starts libssh2 and so OpenSSL. It has no
 * option against either, so these take the place of the libraries' functions. Any other caller,
 * such as libcurl, gets the one from its own libraries.
 */
int mbedtls_x509_crt_parse_file(void *chain, const char *path);
int mbedtls_x509_crt_parse_file(void *chain, const char *path)
{
	int (*real)(void *, const char *);

	if (starting)
		return 0;
	return find_real(__func__, &real, __builtin_return_address(0)) ? real(chain, path) : -1;
}

int libssh2_init(int flags);
int libssh2_init(int flags)
{
	int (*real)(int);

	if (starting)
		return 0;
	return find_real(__func__, &real, __builtin_return_address(0)) ? real(flags) : -1;
}

static int initialise(void)
{
	/* The same saving for a libgit2 that is built with OpenSSL. */
	AUTO_FREE char *bundle = xstrdup(getenv("SSL_CERT_FILE"));

	setenv("SSL_CERT_FILE", "/dev/null", 1);
	starting = true;
	int result = libgit2.libgit2_init();
	starting = false;
	if (bundle)
		setenv("SSL_CERT_FILE", bundle, 1);
	else
		unsetenv("SSL_CERT_FILE");
	return result;
}

static int load(struct error *err)
{
	int major, minor, patch;

	if (library_bind(dlopen(LIBGIT2_LIBRARY, RTLD_LAZY | RTLD_LOCAL), symbols,
			 ARRAY_LEN(symbols), err) < 0)
		return -1;
	libgit2.libgit2_version(&major, &minor, &patch);
	if (major != strtol(LIBGIT2_VERSION, NULL, 10))
		return error_set(err, LIBGIT2_LIBRARY " is now version %d.%d", major, minor);
	return 0;
}

int libgit2_start(struct error *err)
{
	if (load(err) < 0) {
		error_at(err, "cannot load libgit2");
		return error_hint(err,
				  "install version " LIBGIT2_SOVERSION
				  " of it; if it was upgraded, build or install projbox again");
	}
	return initialise() < 0 ? error_set(err, "cannot start libgit2: %s", libgit2_problem()) : 0;
}

const char *libgit2_problem(void)
{
	const git_error *last = libgit2.error_last();

	return last && last->message ? last->message : "no reason given";
}
