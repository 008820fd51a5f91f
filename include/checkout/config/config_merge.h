#pragma once

/*
 * The three-way merge of git config, in linear time. Its unit is a key with all its values.
 *
 * A config is a JSON object that maps each key to the array of its values. A set of changes has
 * the same form, and there an empty array removes the key. The caller frees what is returned.
 */

#include "base/json.h"
#include "repo/gitconfig.h"

/* Returns NULL if text is not valid, or has more than max_values values. */
json_t *config_merge_read(const struct buf *text, size_t max_values, struct error *err);

/* The changes that turn one config into the other. */
json_t *config_merge_changes(json_t *before, json_t *after);

/*
 * What the user's edit, from before to after, protects from the agent's: each changed key, both
 * halves of a changed upstream, and the whole of a subsection that is gone, such as a renamed
 * branch's. The result is a set of names, so json_object_update() joins two.
 */
json_t *config_merge_protected(json_t *before, json_t *after);

/*
 * Returns those of the agent's changes that are to be made to the user's config. Those that it
 * already has are left out, and those to protected keys are added to conflicts instead.
 */
json_t *config_merge_resolve(json_t *changes, json_t *users, json_t *protected, json_t *conflicts);

/* Appends text, with the changes made, to out. */
int config_merge_apply(struct buf *out, const struct buf *text, json_t *changes, struct error *err);

/* The number of values, of all keys together. */
size_t config_merge_count(json_t *config);

/* The value at an index, or NULL past the last. A key that is not set has NULL for its values. */
const char *config_merge_value(const json_t *values, size_t index);

/* Appends, in git's syntax, each key that `after` has added or changed. */
void config_merge_format_additions(struct buf *out, const struct buf *before,
				   const struct buf *after, size_t max_added);
