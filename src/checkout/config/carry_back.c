#include "checkout/config/carry_back.h"

#include <string.h>

#include "base/text.h"
#include "checkout/parent.h"
#include "policy/push_rules.h"

#define FILTER_CHARS "abcdefghijklmnopqrstuvwxyz0123456789:=+"

/* These describe what is on disk. Without them git outside would see a damaged repository. */
static const struct {
	const char *key, *values;
} formats[] = {
	{ "core.repositoryformatversion", "0 1" }, { "extensions.refstorage", "files reftable" },
	{ "extensions.worktreeconfig", "true" },   { "extensions.relativeworktrees", "true" },
	{ "core.sparsecheckout", "true false" },   { "core.sparsecheckoutcone", "true false" },
	{ "index.sparse", "true false" },
};

struct carryback {
	struct gitconfig *real, *changes;
	json_t *branch_settings; /* the set of "name=value" that the real branches have */
};

static const char *name_of(const char *key)
{
	return strrchr(key, '.') + 1;
}

static bool is_remote(const struct carryback *facts, const char *name)
{
	AUTO_FREE char *key = xasprintf("remote.%s.url", name);

	return gitconfig_has_key(facts->real, key);
}

/* A path as a branch's remote would have git outside run that repository's hooks. */
static bool is_safe_for_branch(const struct carryback *facts, const char *branch, const char *name,
			       const char *value)
{
	AUTO_FREE char *ref = xasprintf("refs/heads/%s", branch);

	if (!push_ref_is_valid(ref) || !value)
		return !value;
	if (!strcmp(name, "merge"))
		return text_after(value, "refs/heads/") && push_ref_is_valid(value);
	if (!strcmp(name, "remote"))
		return is_remote(facts, value);
	if (!strcmp(name, "pushremote") && !is_remote(facts, value))
		return false;
	/* `git branch -m` and -c take a branch's settings along, and those are the user's own. */
	AUTO_FREE char *setting = xasprintf("%s=%s", name, value);
	return json_object_get(facts->branch_settings, setting) != NULL;
}

/* `git submodule init` copies the URL from .gitmodules, where the user may have approved it. */
static bool is_safe_for_submodule(const struct carryback *facts, const char *submodule,
				  const char *name, const char *value)
{
	if (!text_among(name, "url active"))
		return false;
	AUTO_FREE char *key = xasprintf("submodule.%s.url", submodule);
	const char *url = gitconfig_value(facts->changes, key, 0);

	if (!url || !parent_ask(MESSAGE(ASK_MAY_FETCH, TEXTS(url)), false))
		return false;
	return !strcmp(value, strcmp(name, "url") ? "true" : url);
}

/* A NULL value is the key's removal. */
static bool is_safe(const struct carryback *facts, const char *key, const char *value)
{
	const char *name = name_of(key);
	AUTO_FREE char *branch = gitconfig_subsection(key, "branch", name);
	AUTO_FREE char *remote = gitconfig_subsection(key, "remote", name);
	AUTO_FREE char *submodule = gitconfig_subsection(key, "submodule", name);

	if (branch)
		return is_safe_for_branch(facts, branch, name, value);
	if (!value)
		return !strcmp(key, "extensions.refstorage");
	if (submodule)
		return is_safe_for_submodule(facts, submodule, name, value);
	if (remote)
		return text_among(name, "promisor partialclonefilter") &&
		       is_remote(facts, remote) && !value[strspn(value, FILTER_CHARS)];
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (!strcmp(key, formats[i].key))
			return text_among(value, formats[i].values);
	return false;
}

bool carry_back_covers(const char *key)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (!strcmp(key, formats[i].key))
			return true;
	return text_after(key, "branch.") || text_after(key, "submodule.") ||
	       text_among(name_of(key), "promisor partialclonefilter");
}

void carry_back_select(struct gitconfig *safe, struct gitconfig *unsafe, struct gitconfig *real,
		       struct gitconfig *changes)
{
	AUTO_JSON json_t *branch_settings = json_object();
	struct carryback facts = { real, changes, branch_settings };

	GITCONFIG_EACH(entry, real) {
		if (!text_after(entry->key, "branch.") ||
		    !strchr(entry->key + strlen("branch."), '.'))
			continue;
		AUTO_FREE char *setting = xasprintf("%s=%s", name_of(entry->key), entry->value);
		json_object_set_new_nocheck(branch_settings, setting, json_true());
	}
	GITCONFIG_EACH_KEY(key, changes) {
		bool all_safe = is_safe(&facts, key, gitconfig_value(changes, key, 0));

		for (size_t i = 1; all_safe && i < gitconfig_count(changes, key); i++)
			all_safe = is_safe(&facts, key, gitconfig_value(changes, key, i));
		gitconfig_copy_key(all_safe ? safe : unsafe, changes, key);
	}
}
