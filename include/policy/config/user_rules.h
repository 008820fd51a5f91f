#pragma once

/* Edits the user's rules file for one repository, for `projbox allow` and `projbox deny`. */

#include "policy/project.h"

/* Adds `allow` or `deny` settings, and removes their opposites. Other lines stay as they are. */
int user_rules_edit(const struct project *project, const struct settings *wanted,
		    struct error *err);
