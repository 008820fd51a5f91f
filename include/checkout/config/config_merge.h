#pragma once

/*
 * The three-way merge of git config, in linear time. Its unit is a key with all its values. Each
 * function adds to its first argument.
 */

#include "repo/gitconfig.h"

/* The changes that turn one config into the other, as gitedit_set() takes them. */
void config_merge_changes(struct gitconfig *changes, struct gitconfig *before,
			  struct gitconfig *after);

/*
 * What the user's edit, from before to after, protects from the agent's: each changed key, both
 * halves of a changed upstream, and the whole of a subsection that is gone, such as a renamed
 * branch's. `protected` is an empty JSON object, which serves as a set of names.
 */
void config_merge_protected(json_t *protected, struct gitconfig *before, struct gitconfig *after);

/*
 * Those of the agent's changes that are to be made to the user's config. Those that it already has
 * are left out, and those to protected keys are added to conflicts instead.
 */
void config_merge_resolve(struct gitconfig *resolved, struct gitconfig *changes,
			  struct gitconfig *users, json_t *protected, struct gitconfig *conflicts);

/* The changes of `other` whose keys `changes` lacks. */
void config_merge_add_missing(struct gitconfig *changes, struct gitconfig *other);
