#include "launchdarkly/libcurl.h"

#include <dlfcn.h>

#include "base/library.h"
#include "base/os.h"

struct libcurl libcurl;

#define SYMBOL(name) { "curl_" #name, &libcurl.name },

static const struct library_symbol symbols[] = { LIBCURL_FUNCTIONS(SYMBOL) };

static void *open_library(void)
{
	/* A bare name would be looked for in the working directory on macOS. */
	if (os_is_macos)
		return dlopen("/usr/lib/libcurl.4.dylib", RTLD_NOW | RTLD_LOCAL);
	void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
	return library ? library : dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
}

int libcurl_load(struct error *err)
{
	static bool loaded;

	if (loaded)
		return 0;
	if (library_bind(open_library(), symbols, ARRAY_LEN(symbols), err) < 0) {
		error_at(err, "LaunchDarkly is configured, but libcurl cannot be loaded");
		return error_hint(err,
				  "install version 7.66 or later (libcurl4 on Debian and Ubuntu)");
	}
	CURLcode code = libcurl.global_init(CURL_GLOBAL_DEFAULT);
	if (code != CURLE_OK)
		return error_set(err, "cannot start libcurl: %s", libcurl.easy_strerror(code));
	loaded = true;
	return 0;
}
