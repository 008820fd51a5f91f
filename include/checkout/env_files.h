#pragma once

/* The secrets in a checkout's `.env` files. */

#include "base/strv.h"

struct env_files {
	struct strv entries;   /* the ENV_FIELDS of each secret, as in ipc/orders.h */
	struct strv omissions; /* what was passed over, each a sentence with its cure */
};

/* Templates such as `.env.example` do not count. */
bool env_file_is_named(const char *name);

/* Adds those of one directory of the worktree `root`. */
void env_files_read(struct env_files *found, const char *dir, const char *root);

/* search.c: lists the project's own directories near the top, and the `.env` files in them. */
void search_survey(struct strv *dirs, struct strv *files, const char *root);
