#include "fuzz.h"

#include <stdio.h>

#define NOWHERE "/dev/null/nowhere"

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

const struct proxy_config *fuzz_config(void)
{
	static struct project project = { .repo = { .root = NOWHERE, .cwd = NOWHERE },
					  .state = { .root = NOWHERE, .dir = NOWHERE } };
	static struct policy policy;
	static struct judge judge = { .policy = &policy };
	static struct journal journal = { .path = NOWHERE, .run_id = "fuzz", .fd = -1 };
	static struct proxy_config config = { .project = &project,
					      .judge = &judge,
					      .journal = &journal };

	buf_release(&journal.pending);
	return &config;
}
