#pragma once

/* Which paths of a forge's API may be read with the user's login. */

#include "base/error.h"
#include "base/strv.h"

/*
 * `root` is a preset's `api_root` with the repository put in, and `patterns` its `api` lines.
 * Returns the path, spelt from that root, which the caller frees; NULL if it is not to be lent.
 * With err->code ENOENT, the path is not below the root at all.
 */
char *api_path_check(const char *path, const char *root, const struct strv *patterns,
		     struct error *err);
