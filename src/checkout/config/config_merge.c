#include "checkout/config/config_merge.h"

#include <string.h>

#include "base/text.h"

static bool has_same_values(struct gitconfig *a, struct gitconfig *b, const char *key)
{
	size_t count = gitconfig_count(a, key);

	if (count != gitconfig_count(b, key))
		return false;
	for (size_t i = 0; i < count; i++)
		if (strcmp(gitconfig_value(a, key, i), gitconfig_value(b, key, i)) != 0)
			return false;
	return true;
}

void config_merge_changes(struct gitconfig *changes, struct gitconfig *before,
			  struct gitconfig *after)
{
	GITCONFIG_EACH_KEY(key, before)
		if (!gitconfig_has_key(after, key))
			gitconfig_add(changes, key, NULL);
	GITCONFIG_EACH_KEY(key, after)
		if (!has_same_values(before, after, key))
			gitconfig_copy_key(changes, after, key);
}

void config_merge_protected(json_t *protected, struct gitconfig *before, struct gitconfig *after)
{
	AUTO_GITCONFIG struct gitconfig changes = { 0 };

	config_merge_changes(&changes, before, after);
	GITCONFIG_EACH_KEY(key, &changes) {
		AUTO_FREE char *section = gitconfig_section(key);
		AUTO_FREE char *remote = xasprintf("%sremote", section);
		AUTO_FREE char *merge = xasprintf("%smerge", section);
		bool has_subsection = strchr(key, '.') != strrchr(key, '.');

		json_object_set_new_nocheck(protected, key, json_true());
		if (has_subsection && !gitconfig_has_key(after, key))
			json_object_set_new_nocheck(protected, section, json_true());
		/* One side's remote with the other's branch is an upstream that neither chose. */
		if (text_after(key, "branch.") && (!strcmp(key, remote) || !strcmp(key, merge))) {
			json_object_set_new_nocheck(protected, remote, json_true());
			json_object_set_new_nocheck(protected, merge, json_true());
		}
	}
	/* A subsection that still has a key is not gone. */
	GITCONFIG_EACH_KEY(key, after) {
		AUTO_FREE char *section = gitconfig_section(key);

		json_object_del(protected, section);
	}
}

void config_merge_resolve(struct gitconfig *resolved, struct gitconfig *changes,
			  struct gitconfig *users, json_t *protected, struct gitconfig *conflicts)
{
	GITCONFIG_EACH_KEY(key, changes) {
		AUTO_FREE char *section = gitconfig_section(key);
		bool is_protected =
			json_object_get(protected, key) || json_object_get(protected, section);

		if (!has_same_values(changes, users, key))
			gitconfig_copy_key(is_protected ? conflicts : resolved, changes, key);
	}
}

void config_merge_add_missing(struct gitconfig *changes, struct gitconfig *other)
{
	GITCONFIG_EACH_KEY(key, other)
		if (!gitconfig_has_key(changes, key))
			gitconfig_copy_key(changes, other, key);
}
