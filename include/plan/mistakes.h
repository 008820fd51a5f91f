#pragma once

/* Finds valid policy lines that cannot do what their author meant, and warns of them. */

#include "plan/plan.h"

/*
 * For a line on files that names nothing as written, but does as .gitignore reads a leading slash,
 * or as a list with spaces. Appends the values of that reading, if the plan should apply them too.
 * With NULL for `values` it only warns.
 */
void mistakes_reread_path(struct strv *values, struct plan *plan, const struct project *project,
			  const struct setting *line);

/* For `set` lines that count on a shell's expansions, and `watch` lines with such paths. */
void mistakes_warn(struct plan *plan, const struct project *project, const struct policy *policy);
