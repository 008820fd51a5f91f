#pragma once

/* [lend] registries: which requests are downloads, and so get the user's login. */

#include "verdict/request_rules.h"

/* The RULE_LOGIN line for a request, or NULL. `path` comes from request_normal_path(). */
const struct request_line *downloads_find_login(const struct request_rules *rules,
						const struct target *target, bool secure,
						const char *method, const char *path);
