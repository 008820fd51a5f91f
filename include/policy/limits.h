#pragma once

/* The values of [limits] and [undo], with their defaults. */

#include <stdint.h>

#include "policy/config/settings.h"

struct limit {
	uint64_t value;
	const struct setting *line; /* NULL for the default */
};

/* For a key of [limits]. The lowest line holds, and only the user's can exceed the default. */
struct limit limits_get(const struct settings *list, enum key_id key);

/* Says that a limit was reached, and how to raise it. The caller frees the text. */
char *limits_describe_reached(const struct settings *list, enum key_id key);

size_t limits_undo_keep(const struct settings *list);
uint64_t limits_undo_size(const struct settings *list);
