#pragma once

/*
 * Scripts at the front of the sandbox's PATH: projbox itself, the browser's opener, and on macOS
 * stand-ins for what Seatbelt breaks, which is git's writing of its config and the setuid `ps`.
 * They run inside, and no promise rests on them.
 */

#include "plan/plan.h"
#include "repo/gitconfig.h"

/* Writes the scripts and points env at them. What it adds to `git` must come first there. */
int shims_add(struct strv *env, struct gitconfig *git, const struct project *project,
	      const struct policy *policy, const struct plan *plan, struct error *err);

/* Writes a script that runs this program, with `option` before its own arguments. */
int shims_add_own(const char *bin, const char *name, const char *option, struct error *err);

/* A pattern for git that matches the path, and fits on a line. The caller frees it. */
char *shims_git_pattern(const char *path);
/* Has git include a file for git_dir, and for those in `below`, which starts and ends with "/". */
void shims_include_for(struct gitconfig *config, const char *git_dir, const char *below,
		       const char *file);

/* Appends a setting as one item of GIT_CONFIG_PARAMETERS. */
void shims_quote_setting(struct buf *text, const struct gitconfig_entry *entry);
