#pragma once

/* For tests that are tables of cases. */

#include "support.h"

#include <stdlib.h>

#define EACH(row, table)                                                                           \
	for (__typeof__(&(table)[0]) row = (table); row < (table) + ARRAY_LEN(table); row++)

/* Checks a result, either of which may be NULL, and frees it. */
static inline void check_made(const char *input, char *result, const char *expected)
{
	if (result && expected ? strcmp(result, expected) != 0 : result || expected)
		fail_msg("'%s' gave '%s', not '%s'", input, result ? result : "(nothing)",
			 expected ? expected : "(nothing)");
	free(result);
}

static inline void check_number(const char *input, long long result, long long expected)
{
	if (result != expected)
		fail_msg("'%s' gave %lld, not %lld", input, result, expected);
}

/* Up to `most` of the pieces, which end with NULL, drawn at random and joined. Free it. */
static inline char *random_text(uint64_t *seed, const char *const *pieces, unsigned most)
{
	struct buf text = { 0 };
	unsigned count = 0;

	while (pieces[count])
		count++;
	for (unsigned left = random_below(seed, most + 1); count && left--;)
		buf_adds(&text, pieces[random_below(seed, count)]);
	return buf_detach(&text);
}
