#include "run/carryback.h"

#include <string.h>

#include "base/text.h"
#include "policy/push.h"

#define FILTER_CHARS "abcdefghijklmnopqrstuvwxyz0123456789:=+"

/* These describe what is on disk. Without them git outside would take the repository for damaged.
 */
static const struct {
	const char *key, *values;
} formats[] = {
	{ "core.repositoryformatversion", "0 1" }, { "extensions.refstorage", "files reftable" },
	{ "extensions.worktreeconfig", "true" },   { "extensions.relativeworktrees", "true" },
	{ "core.sparsecheckout", "true false" },   { "core.sparsecheckoutcone", "true false" },
	{ "index.sparse", "true false" },
};

static bool is_remote(const struct carryback *facts, const char *name)
{
	AUTO_FREE char *key = xasprintf("remote.%s.url", name);

	return gitconfig_get(facts->real, key) != NULL;
}

/* `git branch -m` and -c take a branch's settings along, and those are the user's own. */
static bool another_branch_has(const struct carryback *facts, const char *name, const char *value)
{
	GITCONFIG_EACH(entry, facts->real) {
		AUTO_FREE char *branch = gitconfig_subsection(entry->key, "branch", name);

		if (branch && !strcmp(entry->value, value))
			return true;
	}
	return false;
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
	return another_branch_has(facts, name, value) &&
	       (strcmp(name, "pushremote") != 0 || is_remote(facts, value));
}

/* `git submodule init` copies the URL from .gitmodules, where the user may have approved it. */
static bool is_safe_for_submodule(const struct carryback *facts, const char *submodule,
				  const char *name, const char *value)
{
	AUTO_FREE char *key = xasprintf("submodule.%s.url", submodule);
	const char *url = gitconfig_get(facts->added, key);
	AUTO_FREE char *rewritten = url ? remote_rewrite(&facts->repo->config, url) : NULL;

	if (!rewritten || !settings_find(&facts->policy->settings, KEY_FETCH, rewritten))
		return false;
	return strcmp(name, "url") ? !strcmp(name, "active") && !strcmp(value, "true")
				   : !strcmp(value, url);
}

bool carryback_is_safe(const struct carryback *facts, const char *key, const char *value)
{
	const char *name = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;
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
