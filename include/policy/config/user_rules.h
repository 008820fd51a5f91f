#pragma once

/* Edits the user's own policy files, for `projbox allow` and `projbox deny`. */

#include "policy/project.h"

struct rules_edit {
	bool global; /* the user's config.ini, rather than the rules for this repository */
	struct settings add, remove;
	struct settings removed; /* the result: what the file had, with its place there */
};

/* Applies the edit whole or not at all. Every other byte of the file stays as it is. */
int user_rules_edit(const struct project *project, struct rules_edit *edit, struct error *err);

/* Whether a policy file can hold this value of this key. */
bool user_rules_can_hold(enum key_id key, const char *value);

/* The first in the list that says the same, however a path is spelt; or NULL. */
const struct setting *user_rules_find(const struct project *project, const struct settings *list,
				      const struct setting *wanted);
