/* The input is a tool's settings, and after a NUL its second file. Every reader gets them. */

#include "fuzz.h"

#include "base/url.h"
#include "policy/seed/logins.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct span rest = { (const char *)data, len };
	struct span first = fuzz_cut(&rest, '\0');
	AUTO_FREE char *text = xstrndup(first.bytes, first.len);
	AUTO_FREE char *more = xstrndup(rest.bytes, rest.len);
	AUTO_REGISTRY_LOGINS struct registry_logins logins = { 0 };
	const struct login_source source = { &logins, NULL, "f", text, more };

	logins_read_npmrc(&source);
	logins_read_yarnrc(&source);
	logins_read_python(&source);
	logins_read_cargo(&source);
	logins_read_maven(&source);
	for (size_t i = 0; i < logins.len; i++) {
		REQUIRE(text_after(logins.items[i].url, "http") &&
			text_ends(logins.items[i].url, "/"));
		REQUIRE(*logins.items[i].authorization &&
			!strpbrk(logins.items[i].authorization, "\r\n"));
	}
	return 0;
}
