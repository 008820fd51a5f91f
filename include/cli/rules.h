#pragma once

#include "policy/project.h"

/*
 * Does all that `projbox allow HOST...` (KEY_ALLOW) or `projbox deny HOST...` (KEY_DENY) does, its
 * messages included, and returns as a subcommand does.
 */
int rules_save_hosts(const struct options *options, enum key_id key, const struct strv *hosts,
		     struct error *err);

/* `projbox allow` with no argument: lists what is held or was lately refused, to pick from. */
int picker_run(const struct options *options, struct error *err);
