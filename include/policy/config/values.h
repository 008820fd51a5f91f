#pragma once

/* The types of value: how each is checked, and split into parts. values.c also defines keys[]. */

#include "base/strv.h"
#include "policy/config/keys.h"

/*
 * The parts of a value. A key has the members shown here, and the others are NULL or empty.
 *
 *   set, state_set, auto_set, append   variable=text
 *   [credentials]                      variable=host
 *   route                              method host path (still percent-encoded)
 *   provider                           variable words (the hosts)
 *   moved                              path variable[:]text (text is a suffix; ":" is is_list)
 *   clone, carry and the other imports path destination words (the JSON members)
 *   url_file, url_command              path words (the selectors, or the arguments)
 *   overlay                            path words (the mode, if any)
 *   fallback, pin and their kin        path variable=text
 *   sandbox_switch, sandbox_rule       path (of a JSON member) words (a rule's key)
 */
struct value_parts {
	char *variable, *text, *method, *host, *path, *destination;
	struct strv words;
	bool is_list;
	size_t copies; /* the number of other settings that share it */
};

#define ASK_MAX_SECONDS 3600

/* Each returns the value's canonical form, which the caller frees, or NULL with err set. */
char *value_host(const char *text, struct error *err);
char *value_hosts(const char *text, struct error *err); /* between spaces */
char *value_path(const char *text, struct error *err);

/* Returns a copy of text, which the caller frees, without the quotes round the whole of it. */
char *value_unquote(const char *text);
