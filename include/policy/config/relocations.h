#pragma once

/* Environment variables such as GNUPGHOME relocate the files that presets name. */

#include "policy/config/settings.h"

struct move {
	char *usual;  /* as presets write it: "~/.gnupg" */
	char *actual; /* absolute */
};

struct moves {
	struct move *items;
	size_t len;
};

/*
 * Adds a preset's `moved` lines. If the preset sets a variable such as PIP_CONFIG_FILE to an
 * imported copy, the user's own value of that variable also relocates the copy's source. The
 * variable of a `fallback` or `pin` line relocates that line's path.
 */
void relocations_add(struct moves *moves, const struct settings *preset);

/* Returns a preset's path after one relocation, or NULL if unaffected. The caller frees it. */
char *move_apply(const struct move *move, const char *usual);

/* Does the same with the most specific relocation that applies. */
char *relocations_find(const struct moves *moves, const char *usual);
