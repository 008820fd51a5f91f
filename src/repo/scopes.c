#include "repo/scopes.h"

#include <stdlib.h>
#include <string.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_INCLUDE_DEPTH 10
#define MAX_CONFIG_FILES 256

struct loader {
	struct repo *repo;
	struct gitconfig own; /* the repository's file alone, for hasconfig: conditions */
	bool local;
	int files_read;
};

/* A missing file, and /dev/null, read as empty. */
static int read_config(struct gitconfig *config, const char *path, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	if (!strcmp(path, "/dev/null"))
		return 0;
	if (file_read(&text, path, GITCONFIG_MAX_BYTES, err) < 0)
		return file_was_missing(err) ? 0 : -1;
	if (gitconfig_parse(config, &text, err) < 0) {
		error_at(err, path);
		return error_hint(err, "mend that file; 'git config --list' shows the same fault");
	}
	return 0;
}

char *scopes_included_file(const struct gitconfig_entry *entry, const char *from, const char *home)
{
	AUTO_FREE char *condition = gitconfig_subsection(entry->key, "includeif", "path");
	AUTO_FREE char *dir = path_parent(from);

	if (!condition && strcmp(entry->key, "include.path") != 0)
		return NULL;
	return path_expand(entry->value, home, dir);
}

static bool git_dir_matches(const struct repo *repo, const char *pattern, const char *from,
			    bool fold)
{
	AUTO_FREE char *dir = path_parent(from);
	AUTO_FREE char *git_dir = xstrdup(repo->git_dir);
	AUTO_FREE char *full = text_after(pattern, "./") ? path_join(dir, pattern + 2)
							 : path_expand(pattern, repo->home, "/**");

	if (fold) {
		text_lower(full);
		text_lower(git_dir);
	}
	return glob_match(full, git_dir, text_ends(pattern, "/"));
}

static bool condition_holds(const struct loader *loader, const char *key, const char *from)
{
	AUTO_FREE char *condition = gitconfig_subsection(key, "includeif", "path");
	const struct repo *repo = loader->repo;
	const char *pattern;

	if (!condition)
		return true;
	if ((pattern = text_after(condition, "gitdir:")))
		return git_dir_matches(repo, pattern, from, false);
	if ((pattern = text_after(condition, "gitdir/i:")))
		return git_dir_matches(repo, pattern, from, true);
	if ((pattern = text_after(condition, "onbranch:")))
		return repo->branch && glob_match(pattern, repo->branch + strlen("refs/heads/"),
						  text_ends(pattern, "/"));
	if ((pattern = text_after(condition, "hasconfig:remote.*.url:")))
		GITCONFIG_EACH(entry, &loader->own) {
			AUTO_FREE char *remote = gitconfig_subsection(entry->key, "remote", "url");

			if (remote && glob_match(pattern, entry->value, false))
				return true;
		}
	return false;
}

void scopes_list_includes(struct strv *files, const char *path, const char *home)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	struct error ignored;

	read_config(&config, path, &ignored);
	GITCONFIG_EACH(entry, &config) {
		AUTO_FREE char *file = scopes_included_file(entry, path, home);

		if (file && files->len < MAX_CONFIG_FILES && strv_add_new(files, file))
			scopes_list_includes(files, file, home);
	}
}

static int load(struct loader *loader, const char *path, int depth, struct error *err)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	struct repo *repo = loader->repo;

	if (depth > MAX_INCLUDE_DEPTH || ++loader->files_read > MAX_CONFIG_FILES) {
		error_set(err, "%s: git configuration includes too many files, or itself", path);
		return error_hint(err, "remove the circular include");
	}
	strv_add_new(&repo->config_files, path);
	if (read_config(&config, path, err) < 0)
		return -1;
	GITCONFIG_EACH(entry, &config) {
		AUTO_FREE char *file = scopes_included_file(entry, path, repo->home);

		gitconfig_add(&repo->config, entry->key, entry->value);
		repo->config.entries[repo->config.len - 1].local = loader->local;
		if (!file)
			continue;
		if (condition_holds(loader, entry->key, path)) {
			if (load(loader, file, depth + 1, err) < 0)
				return -1;
		} else if (strv_add_new(&repo->config_files, file)) {
			scopes_list_includes(&repo->config_files, file, repo->home);
		}
	}
	return 0;
}

static void list_users_files(struct strv *files, const struct repo *repo)
{
	const char *system = env_value("GIT_CONFIG_SYSTEM"),
		   *global = env_value("GIT_CONFIG_GLOBAL");
	const char *xdg = env_value("XDG_CONFIG_HOME");

	if (!gitconfig_is_true(getenv("GIT_CONFIG_NOSYSTEM"))) {
		strv_take(files, path_join(repo->cwd, system ? system : "/etc/gitconfig"));
		if (!system && os_is_macos) {
			strv_add(files, "/usr/local/etc/gitconfig");
			strv_add(files, "/opt/homebrew/etc/gitconfig");
		}
	}
	if (global) {
		strv_take(files, path_join(repo->cwd, global));
		return;
	}
	strv_take(files, xdg && *xdg == '/' ? path_join(xdg, "git/config")
					    : path_join(repo->home, ".config/git/config"));
	strv_take(files, path_join(repo->home, ".gitconfig"));
}

/* GIT_CONFIG_COUNT and its pairs, which git reads after every file. */
static void load_environment(struct gitconfig *config)
{
	const char *count = env_value("GIT_CONFIG_COUNT");

	for (long long i = 0; count && i < text_number(count, 1000); i++) {
		AUTO_FREE char *key_name = xasprintf("GIT_CONFIG_KEY_%lld", i);
		AUTO_FREE char *value_name = xasprintf("GIT_CONFIG_VALUE_%lld", i);
		AUTO_FREE char *key = xstrdup(getenv(key_name));

		if (!key || !strchr(key, '.') || !getenv(value_name))
			continue;
		char *first_dot = strchr(key, '.');
		text_lower(strrchr(key, '.'));
		*first_dot = '\0';
		text_lower(key);
		*first_dot = '.';
		gitconfig_add(config, key, getenv(value_name));
	}
}

int scopes_load(struct repo *repo, struct error *err)
{
	AUTO_FREE char *shared = path_join(repo->common_dir, "config");
	AUTO_FREE char *per_worktree = path_join(repo->git_dir, "config.worktree");
	AUTO_STRV struct strv files = { 0 };
	struct loader loader = { .repo = repo };
	int result = read_config(&loader.own, shared, err);

	list_users_files(&files, repo);
	size_t users_files = files.len;
	strv_add(&files, shared);
	if (gitconfig_is_true(gitconfig_get(&loader.own, "extensions.worktreeconfig")))
		strv_add(&files, per_worktree);
	for (size_t i = 0; result == 0 && i < files.len; i++) {
		loader.local = i >= users_files;
		result = load(&loader, files.items[i], 0, err);
	}
	load_environment(&repo->config);
	gitconfig_release(&loader.own);
	return result;
}
