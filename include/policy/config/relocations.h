#pragma once

/* Where the user's variables, such as GNUPGHOME, have moved the files that presets name. */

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
 * Adds what a preset's `moved` lines say. And where a variable leads a tool to a carried copy
 * inside, the user's own value of it leads to the source outside, as PIP_CONFIG_FILE does.
 */
void relocations_add(struct moves *moves, const struct settings *preset);
void relocations_release(struct moves *moves);

/* Where one move puts a preset's path, which the caller frees, or NULL if it leaves it. */
char *move_apply(const struct move *move, const char *usual);

/* Where the tool finds the file, by the most specific move, or NULL. The caller frees it. */
char *relocations_find(const struct moves *moves, const char *usual);
