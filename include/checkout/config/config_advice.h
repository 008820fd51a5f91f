#pragma once

/*
 * The report's lines about the git config file at path. Their commands name that file, so they
 * work from any directory.
 */

#include "checkout/config/config_merge.h"

/* Reports each change that was not made to `config`. The reason may be NULL. */
void config_advice_dropped(const char *path, struct gitconfig *config, struct gitconfig *changes,
			   const char *reason);
void config_advice_all_dropped(const char *path, const char *reason);
void config_advice_stale_lock(const char *path);

/* Reports a key that the real file lacks, and that later runs will have. */
void config_advice_kept_inside(const char *path, const char *key, struct gitconfig *changes);
