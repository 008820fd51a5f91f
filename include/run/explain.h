#pragma once

/* Verdicts and rules as JSON, for `why` and `policy`. docs/commands.md lists the fields. */

#include "base/json.h"
#include "plan/plan.h"
#include "policy/judge.h"

/* While the per-host flag has not answered, the verdict is "pending". */
json_t *explain_host(const struct judge *judge, const struct target *target);

/* path is resolved. */
json_t *explain_path(const struct plan *plan, const char *path, bool write);
json_t *explain_policy(const struct project *project, const struct policy *policy);
