#pragma once

#include "base/mem.h"

/* What went wrong and what to do about it. Functions that fill one return -1, NULL or false. */
struct error {
	char text[1024];
	char hint[768];
	int code; /* the errno behind it, or 0 */
};

/* In place of an error that nobody will read. */
#define IGNORE_ERROR (&(struct error){ 0 })

/* These return -1, so that `return error_set(...)` reads well. */
int error_set(struct error *err, const char *format, ...) PRINTF(2);
int error_errno(struct error *err, const char *format, ...) PRINTF(2); /* adds strerror(errno) */
int error_hint(struct error *err, const char *format, ...) PRINTF(2);
int error_at(struct error *err, const char *place); /* puts "place: " before the text */

/* Prints the error to stderr and returns EXIT_PROJBOX. */
int error_print(const struct error *err);

/* Prints "projbox: ..." and a newline to stderr, with control characters escaped. */
void notice(const char *format, ...) PRINTF(1);

/* For a process that has no standard error: from now on notice() calls this with its text. */
void notice_redirect(void (*send)(const char *text));
