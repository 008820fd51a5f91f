#include "fuzz.h"

#include <stdio.h>

#include "proxy/inspect/scan.h"

void fuzz_require(bool holds, const char *property, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: this does not hold: %s\n", line, property);
	abort();
}

char *fuzz_text(const uint8_t *data, size_t len)
{
	return xstrndup((const char *)data, len);
}

size_t fuzz_piece(size_t at, size_t len)
{
	size_t piece = 1 + len % 13;

	return piece < len - at ? piece : len - at;
}

bool fuzz_same(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && !memcmp(buf_str(a), buf_str(b), a->len);
}

struct scanner *fuzz_scanner(void)
{
	static const struct rules rules;
	static struct scanner *scanner;

	if (!scanner) {
		scanner = scanner_new(&rules);
		scanner_add_secret(scanner, "TOKEN", FUZZ_SECRET, "the value of $TOKEN", false);
	}
	return scanner;
}
