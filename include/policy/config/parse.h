#pragma once

/* Parses a policy file into validated settings. */

#include "base/file.h"
#include "policy/config/settings.h"

#define POLICY_MAX_BYTES MIB

/*
 * Appends the settings of one file. `name` is how messages and sources call it; a preset's lines
 * have the name alone as their source, others add the line.
 */
int parse_policy(struct settings *list, const char *text, size_t len, const char *name,
		 enum layer layer, struct error *err);

/* For a preset that is compiled in. A unit test validates their values, so that no launch need. */
int parse_built_in(struct settings *list, const char *text, const char *name, struct error *err);

/* As parse_policy() for a file, which may be missing. The repository's must not be a symlink. */
int parse_policy_file(struct settings *list, const char *path, const char *name, enum layer layer,
		      struct error *err);

/* Whether the line, in the key's section, is read as that one value and nothing else. */
bool parse_gives_only(const char *line, enum key_id key, const char *value);
