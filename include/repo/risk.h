#pragma once

/* Which git configuration can make git, run later outside the sandbox, execute something. */

#include "repo/gitconfig.h"

bool risk_runs_command(const struct gitconfig_entry *entry);

/*
 * Whether a config file is written as plainly as git writes one. In anything more exotic, git
 * might find a key that projbox does not.
 */
bool risk_text_is_plain(const struct buf *text);
