#pragma once

/* Finds the credential files that the user's git configuration names. */

#include "repo/gitconfig.h"

/*
 * Returns the unexpanded path that an entry names, which the caller frees, or NULL. The
 * repository's own entries are ignored, since a checkout could otherwise have any file hidden.
 */
char *git_secrets_file(const struct gitconfig *config, const struct gitconfig_entry *entry);
