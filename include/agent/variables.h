#pragma once

/* Filters this process's environment variables for the sandboxed command. */

#include "base/json.h"
#include "policy/config/settings.h"

/* Appends the variables that are kept, and the names of the others. Either list may be NULL. */
void variables_inherit(struct strv *kept, struct strv *dropped, const struct settings *list);

/* Returns a new array of the names that are dropped. */
json_t *variables_dropped(const struct settings *list);
