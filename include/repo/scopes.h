#pragma once

#include "repo/repo.h"

/* Fills repo->config and repo->config_files from every scope that git reads. */
int scopes_load(struct repo *repo, struct error *err);

/* Appends the files that one config file includes, at any depth and whatever their conditions. */
void scopes_list_includes(struct strv *files, const char *path, const char *home);

/* The file that an entry of the file `from` includes, which the caller frees; or NULL. */
char *scopes_included_file(const struct gitconfig_entry *entry, const char *from, const char *home);
