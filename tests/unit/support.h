#pragma once

/* Included first by every unit test. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "policy/judge.h"

/* A repeatable random number below limit. The state starts as any seed but 0. */
unsigned random_below(uint64_t *state, unsigned limit);

/* Changes, inserts or removes a few bytes. */
void random_mutate(uint64_t *state, struct buf *text);

/* An indexed policy from the text of one file, called "test.ini". A fault fails the test. */
struct policy *policy_from_text(const char *text);

/* A target from HOST[:PORT], where the port is 443 unless given. */
struct target target_from_text(const char *text);

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("'%s' lacks '%s'", text, part);                                   \
	} while (0)
