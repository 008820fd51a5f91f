#pragma once

#include "policy/project.h"

/*
 * Does all that `projbox allow HOST...` (KEY_ALLOW) or `projbox deny HOST...` (KEY_DENY) does, its
 * messages included, and returns the exit status.
 */
int rules_save_hosts(const struct options *options, enum key_id key, const struct strv *hosts);
