#pragma once

/* What projbox knows of the checkout that it was started in. Paths hold no symbolic links. */

#include "repo/remote.h"

struct repo {
	char *home; /* the user's */
	char *cwd;
	char *root;	  /* the worktree */
	char *git_dir;	  /* this worktree's own */
	char *common_dir; /* shared by all worktrees; it identifies the repository */
	char *branch;	  /* checked out, as "refs/heads/x"; NULL when detached or unknown */
	char *git_prefix; /* where git is installed, as in "/usr" */
	struct gitconfig dormant; /* what the user's includes that do not apply here would add */
	struct gitconfig config;  /* the system's, the user's and the repository's */
	struct strv config_files; /* every file that git would or could read, missing ones too */
	struct remotes remotes;
};

#define AUTO_REPO AUTO(repo_release)

/* Whether no sandbox can have written a path. Of repo, only the directories are set yet. */
typedef bool repo_trust(const struct repo *repo, const char *path);

/* Finds the checkout round the working directory. Release repo whatever the result. */
int repo_open(struct repo *repo, repo_trust *trusts, struct error *err);
int repo_open_at(struct repo *repo, const char *cwd, repo_trust *trusts, struct error *err);
void repo_release(struct repo *repo);

/* Fails if GIT_DIR or its like would send the command's git to another repository. */
int repo_check_environment(const struct repo *repo, struct error *err);

/*
 * Makes a path from git's config absolute: "~", "~user", "%(prefix)", or relative to dir, which may
 * be NULL. The caller frees the result, which is NULL if that cannot be done.
 */
char *repo_expand(const struct repo *repo, const char *path, const char *dir);

/* The user's own ignore file, as git finds it. The caller frees it. */
char *repo_excludes_file(const struct repo *repo);

/* Whether the directory, or one above it and below `top`, has a `.git`. */
bool repo_is_in_checkout(const char *dir, const char *top);

/* The user's home, resolved, which the caller frees. */
char *repo_find_home(struct error *err);

/* Adds where the checkout is, with which most orders to a reader or a writer start. */
void repo_add_to_order(struct strv *order, const struct repo *repo);
