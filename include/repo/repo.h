#pragma once

/* What projbox knows of the checkout that it was started in. Paths hold no symbolic links. */

#include "repo/remote.h"

struct repo {
	char *home; /* the user's */
	char *cwd;
	char *root;		 /* the worktree */
	char *git_dir;		 /* this worktree's own */
	char *common_dir;	 /* shared by all worktrees; it identifies the repository */
	char *branch;		 /* checked out, as "refs/heads/x"; NULL when detached or unknown */
	struct gitconfig config; /* the system's, the user's and the repository's */
	struct strv config_files; /* every file that git would or could read, missing ones too */
	struct remotes remotes;
};

#define AUTO_REPO AUTO(repo_release)

/* Finds the checkout round the working directory. Release repo whatever the result. */
int repo_open(struct repo *repo, struct error *err);
void repo_release(struct repo *repo);

/* The user's home, resolved, which the caller frees. */
char *repo_find_home(struct error *err);

/* HEAD as "ref: NAME" or as an id, which the caller frees; NULL if it is neither. */
char *repo_read_head(const char *git_dir);

/* Whether the index lists path, or something below it. repo/tracked.h has the details. */
bool repo_tracks(const struct repo *repo, const char *path);
