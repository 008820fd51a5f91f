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

/* The length of the repository's object ids. */
size_t repo_id_len(const struct repo *repo);

/* Adds where the checkout is, with which most orders to a reader or a writer start. */
void repo_add_to_order(struct strv *order, const struct repo *repo);
