#pragma once

/*
 * Tells the model that it is sandboxed. The text joins the user's instructions in the agent's
 * private state; without such a file, it goes through the agent's arguments.
 */

#include "plan/plan.h"

/*
 * Appends the preset's `brief_args` to `added`, if the agent has no such file or `is_bare`. Where
 * `users`, the user's arguments, have the same option, the text joins its value instead. `added` is
 * NULL behind a launcher, which takes none.
 */
int briefing_arguments(struct strv *added, struct strv *users, bool is_bare,
		       const struct project *project, const struct policy *policy,
		       const struct plan *plan, struct error *err);

/* After the user's files are carried in: replaces or removes the last launch's text. */
int briefing_store(const struct project *project, const struct policy *policy,
		   const struct plan *plan, struct error *err);
