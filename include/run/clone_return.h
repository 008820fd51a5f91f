#pragma once

/*
 * Brings the work in a private copy back to the user's repository. A confined writer stores the
 * objects, as checkout/clone/collect.c describes, and run/clone_branches.c names them.
 */

#include "ipc/orders.h"
#include "policy/clone.h"

/*
 * Returns what came back, as docs/commands.md describes it for `projbox clones --json`, or NULL.
 * `settings` may be NULL; its `watch` and `readonly` lines add to the files that are named.
 */
json_t *clone_collect(struct clone *clone, const struct project *project,
		      const struct settings *settings, enum clone_purpose purpose,
		      struct error *err);

/* Says where that is, and how to review and merge it. */
void clone_print_outcome(const json_t *outcome);

/* At the end of a run, also how to resume or remove the copy. `outcome` may be NULL. */
void clone_print_end(const json_t *outcome, bool is_quiet);

/* Prints a sentence and then the first few of a list of names, unless that is empty. */
void clone_print_names(const json_t *outcome, const char *member, const char *sentence);
