#pragma once

/* Filters this process's environment variables for the sandboxed command. */

#include "base/json.h"
#include "policy/config/settings.h"
#include "verdict/redact.h"

/* The command gets the first two kinds. */
enum variable_fate { VARIABLE_KEPT, VARIABLE_REDACTED, VARIABLE_DROPPED, VARIABLE_SOCKET };

struct variable_verdict {
	enum variable_fate fate;
	const char *reason;	    /* a built-in one, or NULL */
	const struct setting *line; /* otherwise */
};

struct variable_verdict variables_decide(const struct settings *list, const char *name,
					 const char *value);

/* Appends the variables that are kept, and the names of the others. Either list may be NULL. */
void variables_inherit(struct strv *kept, struct strv *dropped, const struct settings *list);

/* Returns a new array of the names that are dropped. */
json_t *variables_dropped(const struct settings *list);

/* Lets a settings file keep what the sandbox has anyway, or may have by a `pass` line. */
void variables_spare(struct redact_options *options, const struct settings *list);
