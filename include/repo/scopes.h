#pragma once

/* The files and variables that git takes its configuration from, and their includes. */

#include "repo/repo.h"

/* Fills repo's git_prefix, config, dormant and config_files. */
int scopes_load(struct repo *repo, repo_trust *trusts, struct error *err);

/* Appends the files that one config file includes, at any depth and whatever their conditions. */
void scopes_list_includes(struct strv *files, const char *path, const struct repo *repo);
