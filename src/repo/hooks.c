#include "repo/hooks.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"

const char *const hooks_names[] = { "reference-transaction", "pre-commit", "pre-push", NULL };

char *hooks_dir(const struct repo *repo)
{
	const char *named = gitconfig_get(&repo->config, "core.hookspath");

	if (named && !*named)
		return path_real("/");
	AUTO_FREE char *dir =
		named ? repo_expand(repo, named, repo->root) : path_join(repo->common_dir, "hooks");
	return path_real(dir ? dir : "/");
}

bool hooks_file_names_guard(const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	return file_read(&text, path, MIB, IGNORE_ERROR) == 0 &&
	       strstr(buf_str(&text), HOOKS_GUARD);
}

bool hooks_call_guard(const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);

	return access(path, X_OK) == 0 && hooks_file_names_guard(path);
}

bool hooks_declared(const struct repo *repo)
{
	return gitconfig_get(&repo->config, "hook.projbox.command") != NULL;
}

bool hooks_turned_off(const struct repo *repo)
{
	const char *value = gitconfig_get(&repo->config, "projbox.hook");

	return value && !gitconfig_is_true(value);
}

bool hooks_installed(const struct repo *repo)
{
	if (hooks_turned_off(repo))
		return true;
	AUTO_FREE char *dir = hooks_declared(repo) ? hooks_dir(repo) : NULL;
	for (const char *const *name = hooks_names; dir && *name; name++)
		if (hooks_call_guard(dir, *name))
			return true;
	return false;
}
