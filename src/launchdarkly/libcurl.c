#include "launchdarkly/libcurl.h"

#include <dlfcn.h>
#include <string.h>

#include "base/os.h"

struct libcurl libcurl;

#define SYMBOL(name) { "curl_" #name, &libcurl.name },

static const struct {
	const char *name;
	void *slot;
} symbols[] = { LIBCURL_FUNCTIONS(SYMBOL) };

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
	void *library = open_library();
	if (!library) {
		error_set(err, "LaunchDarkly is configured, but libcurl cannot be loaded: %s",
			  dlerror());
		return error_hint(err, "install it (libcurl4 on Debian and Ubuntu)");
	}
	for (size_t i = 0; i < ARRAY_LEN(symbols); i++) {
		void *function = dlsym(library, symbols[i].name);

		if (!function) {
			error_set(err, "the installed libcurl lacks %s", symbols[i].name);
			return error_hint(err, "install libcurl 7.66 or later");
		}
		memcpy(symbols[i].slot, &function, sizeof(function));
	}
	CURLcode code = libcurl.global_init(CURL_GLOBAL_DEFAULT);
	if (code != CURLE_OK)
		return error_set(err, "cannot start libcurl: %s", libcurl.easy_strerror(code));
	loaded = true;
	return 0;
}
