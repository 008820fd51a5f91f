#pragma once
/*
 * What the guard has to tell the user. Findings wait in a file without a name, so that the guard
 * never waits for the supervisor, and none is lost if either of them is killed.
 */

#include "base/journal.h"
#include "gitguard/context.h"

#define FINDINGS_SHOWN 50

typedef void finding_fn(void *context, const char *path, const char *message);

int findings_open(struct guard *guard, struct error *err);

/* Any thread of either process may call it. The message ends with the command to act on it. */
void findings_add(const struct guard *guard, const char *path, const char *format, ...) PRINTF(3);

/* Hands on the findings from *offset on, and moves that past them. */
void findings_read(const struct guard *guard, size_t *offset, finding_fn *take, void *context);

void findings_log(void *journal, const char *path, const char *message);
