#pragma once
/* Keys that can run commands, in git config files that the agent can write. */

#include "checkout/guard/baseline.h"

/* Quarantines those that the file, and the files that it includes, did not have at launch. */
void configs_check(const struct checked_dir *checked, const char *path);

/* Whether a file has any such key, or cannot be read quickly and for certain. */
bool configs_is_armed(struct scan_access *scan, const char *path);
