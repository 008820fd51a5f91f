#pragma once

/* The user's own rules for one repository, which `allow` and `deny` edit. */

#include "policy/project.h"

/* Adds `allow` or `deny` settings, and removes their opposites. Other lines stay as they are. */
int user_rules_edit(const struct project *project, const struct settings *wanted,
		    struct error *err);
