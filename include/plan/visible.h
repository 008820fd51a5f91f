#pragma once

/* Adds the read-only base of a plan, before any path is made writable. */

#include "plan/path_rules.h"

/* Adds the rules for the root, the private temporary directories, the homes and the drives. */
void visible_add_base(struct plan *plan, const struct policy *policy);

/* Under `home = hidden`, hides a resolved directory as the home is hidden. */
void visible_hide_as_home(struct plan *plan, const struct policy *policy, const char *dir);

/* Whether a resolved path is a directory of the user's, and does not hold the home. */
bool visible_is_own_dir(const struct plan *plan, const char *path);

/* Whether to show a resolved path would show a home, or undo the very rule that hides it. */
bool visible_is_too_wide(const struct plan *plan, const char *path);

/* Makes installed tools and git configuration readable inside hidden or private directories. */
void visible_add_tools(struct plan *plan, const struct project *project,
		       const struct policy *policy);

/*
 * Makes a trusted path readable inside a hidden or private directory. A path that a rule hides by
 * its own name stays hidden.
 */
void visible_keep(struct plan *plan, const struct project *project, const char *path,
		  const char *why);

/* The same for a program, with its installation, or an agent with its directory in its state. */
void visible_keep_program(struct plan *plan, const struct project *project, const char *program,
			  bool is_agent);

/* Whether the host's file at a resolved path is hidden, or lies in a private directory. */
bool visible_is_unseen(const struct plan *plan, const char *path);

/* Makes the private directories that lead to a path of the host's, as in /tmp, read-only. */
void visible_seal_scratch(struct plan *plan);

/* Makes the links on the way to a granted path visible, wherever they lie. */
void visible_show_links(struct plan *plan, const struct strv *links, struct origin origin);
