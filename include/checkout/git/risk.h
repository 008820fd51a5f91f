#pragma once

/* Which git configuration can make git, run later outside the sandbox, execute something. */

#include "repo/gitconfig.h"

bool risk_runs_command(const struct gitconfig_entry *entry);

/*
 * Whether a config file uses only the simple syntax that git itself writes. With unusual syntax, a
 * parser differential could let git find a key that projbox does not.
 */
bool risk_text_is_plain(const struct buf *text);
