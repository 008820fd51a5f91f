#pragma once

/* Writing Seatbelt's language: rules over lists of paths, and regular expressions for globs. */

#include "sandbox/seatbelt.h"

/* The longest string that Seatbelt's reader takes is about 1 KiB. */
#define SBPL_MAX_STRING 1000

struct sbpl {
	struct seatbelt *profile;
	const char *tag;  /* the modifier that each deny ends with */
	const char *head; /* of the rule that is open, or NULL */
	size_t filters;	  /* in that rule */
};

/*
 * Adds a filter, in which each `@` stands for path, to a rule such as "deny file-write*". Calls in
 * a row with one head share a rule. No rule is ever left without a filter, which would match all.
 */
void sbpl_add(struct sbpl *out, const char *head, const char *filter, const char *path);

/* For a filter with several paths: the N of the parameter PATH_N that holds this one. */
size_t sbpl_parameter(struct sbpl *out, const char *path);

/* Closes the open rule, if there is one. */
void sbpl_end(struct sbpl *out);

/*
 * Converts a glob to a regex, escaped for a string literal, which the caller frees. It matches the
 * glob below any directory as deep as dir, and everything below a match. It ignores case, and
 * matches too much rather than too little where it cannot be exact.
 */
char *sbpl_glob_regex(const char *dir, const char *glob);
