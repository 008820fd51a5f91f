#pragma once

/* Which of this process's variables reach the command. */

#include "base/json.h"
#include "policy/config/settings.h"

/* Appends the variables that are kept, and the names of the others. Either list may be NULL. */
void variables_inherit(struct strv *kept, struct strv *dropped, const struct settings *list);

/* The names that are dropped, as a new array. */
json_t *variables_dropped(const struct settings *list);
