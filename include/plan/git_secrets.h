#pragma once

/* The files in which the user's git configuration says that credentials are kept. */

#include "repo/gitconfig.h"

/*
 * The file that an entry names, as it is spelt there, which the caller frees; or NULL. The
 * repository's own entries name none, or a checkout could have any file hidden.
 */
char *git_secrets_file(const struct gitconfig *config, const struct gitconfig_entry *entry);
