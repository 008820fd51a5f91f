#include "fuzz.h"

#include "wire/socks5.h"

/* A message lies within the input, and one byte less of it is incomplete. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	const char *bytes = (const char *)data;
	struct target target;
	struct error err;
	ssize_t used = socks_parse_greeting(bytes, len, &err);

	if (used > 0)
		REQUIRE((size_t)used <= len &&
			socks_parse_greeting(bytes, (size_t)used - 1, &err) == 0);
	if ((used = socks_parse_request(&target, bytes, len, &err)) > 0) {
		REQUIRE((size_t)used <= len && *target.host && target.port > 0);
		REQUIRE(socks_parse_request(&target, bytes, (size_t)used - 1, &err) == 0);
	}
	return 0;
}
