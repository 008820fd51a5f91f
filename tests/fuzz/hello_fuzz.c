#include "fuzz.h"

#include "wire/tls_hello.h"

/* The start of a hello that has a name never passes for one without, or with another. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct target name, early;

	if (hello_parse(&name, 443, (const char *)data, len) != HELLO_NAMED)
		return 0;
	for (size_t at = 1; at < len; at += fuzz_piece(at, len)) {
		enum hello result = hello_parse(&early, 443, (const char *)data, at);

		REQUIRE(result == HELLO_PARTIAL ||
			(result == HELLO_NAMED && !strcmp(early.host, name.host)));
	}
	return 0;
}
