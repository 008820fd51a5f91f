#pragma once

/*
 * What libgit2 says of a checkout. It runs in a child, so that its dozen libraries stay out of
 * projbox's other processes. One child serves until discover_stop(), or until this process exits.
 */

#include "repo/gitconfig.h"

/*
 * Starts the child, unless it runs. Call it early: libgit2 then loads during other work, and the
 * fork comes before any thread, which the frameworks that it loads on macOS insist on.
 */
int discover_start(struct error *err);

/* Sets the worktree round cwd and its git directory, which the caller frees. ENOENT: none. */
int discover_checkout(const char *cwd, char **root, char **git_dir, struct error *err);

/* Fills `urls` with the `url` and `pushurl` entries of config's remotes, in its order. */
int discover_remotes(struct gitconfig *urls, const struct gitconfig *config, struct error *err);

/* Lets the child go, and does not wait. A later call collects it. */
void discover_stop(void);
