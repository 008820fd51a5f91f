#include "checkout/config/config_merge.h"

#include <string.h>

#include "base/text.h"
#include "repo/gitedit.h"
#include "repo/gitscan.h"

const char *config_merge_value(const json_t *values, size_t index)
{
	return json_string_value(json_array_get(values, index));
}

size_t config_merge_count(json_t *config)
{
	const char *key;
	json_t *values;
	size_t count = 0;

	json_object_foreach(config, key, values)
		count += json_array_size(values);
	return count;
}

json_t *config_merge_read(const struct buf *text, size_t max_values, struct error *err)
{
	AUTO_GITSCAN struct gitscan scan = { .text = text };
	AUTO_JSON json_t *config = json_object();
	size_t count = 0;
	int result;

	while ((result = gitscan_next(&scan, err)) > 0) {
		/* Git can neither look up nor set a key that comes before the first heading. */
		if (scan.is_heading || !scan.section.len)
			continue;
		json_t *values = json_object_get(config, scan.key.data);
		if (!values) {
			values = json_array();
			json_object_set_new_nocheck(config, scan.key.data, values);
		}
		json_array_append_new(values, json_string_nocheck(buf_str(&scan.value)));
		if (++count > max_values) {
			error_set(err, "it has over %zu values", max_values);
			return NULL;
		}
	}
	return result < 0 ? NULL : json_incref(config);
}

json_t *config_merge_changes(json_t *before, json_t *after)
{
	json_t *changes = json_object(), *values;
	const char *key;

	json_object_foreach(before, key, values)
		if (!json_object_get(after, key))
			json_object_set_new_nocheck(changes, key, json_array());
	json_object_foreach(after, key, values)
		if (!json_equal(values, json_object_get(before, key)))
			json_object_set_nocheck(changes, key, values);
	return changes;
}

json_t *config_merge_protected(json_t *before, json_t *after)
{
	AUTO_JSON json_t *changes = config_merge_changes(before, after);
	json_t *protected = json_object(), *values;
	const char *key;

	json_object_foreach(changes, key, values) {
		AUTO_FREE char *section = gitconfig_section(key);
		AUTO_FREE char *remote = xasprintf("%sremote", section);
		AUTO_FREE char *merge = xasprintf("%smerge", section);
		bool has_subsection = strchr(key, '.') != strrchr(key, '.');

		json_object_set_new_nocheck(protected, key, json_true());
		if (has_subsection && !json_array_size(values))
			json_object_set_new_nocheck(protected, section, json_true());
		/* One side's remote with the other's branch is an upstream that neither chose. */
		if (text_after(key, "branch.") && (!strcmp(key, remote) || !strcmp(key, merge))) {
			json_object_set_new_nocheck(protected, remote, json_true());
			json_object_set_new_nocheck(protected, merge, json_true());
		}
	}
	/* A subsection that still has a key is not gone. */
	json_object_foreach(after, key, values) {
		AUTO_FREE char *section = gitconfig_section(key);

		json_object_del(protected, section);
	}
	return protected;
}

json_t *config_merge_resolve(json_t *changes, json_t *users, json_t *protected, json_t *conflicts)
{
	json_t *resolved = json_object(), *values;
	const char *key;

	json_object_foreach(changes, key, values) {
		AUTO_FREE char *section = gitconfig_section(key);
		json_t *now = json_object_get(users, key);

		if (now ? json_equal(now, values) : !json_array_size(values))
			continue;
		if (json_object_get(protected, key) || json_object_get(protected, section))
			json_object_set_nocheck(conflicts, key, values);
		else
			json_object_set_nocheck(resolved, key, values);
	}
	return resolved;
}

int config_merge_apply(struct buf *out, const struct buf *text, json_t *changes, struct error *err)
{
	AUTO_GITSCAN struct gitscan scan = { .text = text };
	AUTO_GITCONFIG struct gitconfig removed = { 0 };
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	const char *key;
	json_t *values;

	if (!json_object_size(changes)) {
		buf_add(out, text->data, text->len);
		return 0;
	}
	/* A fault in the text ends this loop, and the editor then reports it. */
	while (gitscan_next(&scan, err) > 0)
		if (!scan.is_heading && json_object_get(changes, scan.key.data))
			gitconfig_add(&removed, scan.key.data, buf_str(&scan.value));
	json_object_foreach(changes, key, values)
		for (size_t i = 0; i < json_array_size(values); i++)
			gitconfig_add(&added, key, config_merge_value(values, i));
	return gitedit_apply(out, text, &removed, &added, err);
}

void config_merge_format_additions(struct buf *out, const struct buf *before,
				   const struct buf *after, size_t max_added)
{
	struct error ignored;
	AUTO_JSON json_t *old = config_merge_read(before, SIZE_MAX, &ignored);
	AUTO_JSON json_t *now =
		old ? config_merge_read(after, config_merge_count(old) + max_added, &ignored)
		    : NULL;
	AUTO_JSON json_t *changes = now ? config_merge_changes(old, now) : NULL;
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	const char *key;
	json_t *values;

	json_object_foreach(changes, key, values)
		for (size_t i = 0; i < json_array_size(values); i++)
			gitconfig_add(&added, key, config_merge_value(values, i));
	gitconfig_format(out, &added);
}
