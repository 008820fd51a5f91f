#pragma once

#include "repo/repo.h"

/*
 * Appends the files of passwords, cookies and keys that the user's git config names, as it spells
 * them. Every include counts, whether it applies here or not.
 */
void git_secrets_list(struct strv *files, const struct repo *repo);
