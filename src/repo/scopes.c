#include "repo/scopes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/program.h"
#include "base/text.h"
#include "repo/conditions.h"

#define MAX_INCLUDE_DEPTH 10
#define MAX_CONFIG_FILES 256
#define MAX_PAIRS 100000
#define BLANKS " \t\r\n"
#define USUAL_PREFIX "/usr"

struct loader {
	struct repo *repo;
	struct gitconfig earlier; /* all of a first reading, for hasconfig: conditions */
	bool needs_earlier;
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

/* The file that an entry of the file `from` includes, which the caller frees; or NULL. */
static char *included_file(const struct gitconfig_entry *entry, const char *from,
			   const struct repo *repo)
{
	AUTO_FREE char *condition = gitconfig_subsection(entry->key, "includeif", "path");

	if (!condition && strcmp(entry->key, "include.path") != 0)
		return NULL;
	AUTO_FREE char *dir = from ? path_parent(from) : NULL;
	return repo_expand(repo, entry->value, dir);
}

static void keep_entry(struct gitconfig *config, const struct gitconfig_entry *entry, bool local)
{
	gitconfig_add(config, entry->key, entry->value);
	config->entries[config->len - 1].local = local;
}

/* The entries of each file go to `all`, unless it is NULL. */
static void follow_all(struct strv *files, struct gitconfig *all, const char *path,
		       const struct repo *repo)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };

	read_config(&config, path, IGNORE_ERROR);
	GITCONFIG_EACH(entry, &config) {
		AUTO_FREE char *file = included_file(entry, path, repo);

		if (all)
			keep_entry(all, entry, false);
		if (file && files->len < MAX_CONFIG_FILES && strv_add_new(files, file))
			follow_all(files, all, file, repo);
	}
}

void scopes_list_includes(struct strv *files, const char *path, const struct repo *repo)
{
	follow_all(files, NULL, path, repo);
}

static int load_file(struct loader *loader, const char *path, int depth, struct error *err);

/* `from` is their file, or NULL for the environment. */
static int load_entries(struct loader *loader, const struct gitconfig *config, const char *from,
			int depth, struct error *err)
{
	struct repo *repo = loader->repo;

	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *condition = gitconfig_subsection(entry->key, "includeif", "path");

		keep_entry(&repo->config, entry, loader->local);
		if (!condition && strcmp(entry->key, "include.path") != 0)
			continue;
		AUTO_FREE char *file = included_file(entry, from, repo);
		loader->needs_earlier |= condition && text_after(condition, "hasconfig:");
		if (condition && !conditions_hold(condition, from, repo, &loader->earlier)) {
			if (file && strv_add_new(&repo->config_files, file))
				follow_all(&repo->config_files,
					   loader->local ? NULL : &repo->dormant, file, repo);
		} else if (!file) {
			error_set(err, "%s: cannot tell where the include '%s' is",
				  from ? from : "git config in the environment", entry->value);
			return error_hint(err, "give its absolute path");
		} else if (load_file(loader, file, depth + 1, err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int load_file(struct loader *loader, const char *path, int depth, struct error *err)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };

	if (depth > MAX_INCLUDE_DEPTH || ++loader->files_read > MAX_CONFIG_FILES) {
		error_set(err, "%s: git configuration includes too many files, or itself", path);
		return error_hint(err, "remove the circular include");
	}
	strv_add_new(&loader->repo->config_files, path);
	if (read_config(&config, path, err) == 0)
		return load_entries(loader, &config, path, depth, err);
	/* git passes over a file of the user's that it may not read, but not over an include. */
	return !depth && !loader->local && err->code == EACCES ? 0 : -1;
}

/*
 * Where the git on PATH is installed: above its `bin`, before or else after following links. The
 * config there can name programs that run outside, so no sandbox may have had a say in it.
 */
static char *find_prefix(const struct repo *repo, repo_trust *trusts)
{
	AUTO_STRV struct strv env = { 0 }, untrusted = { 0 };

	strv_add_all(&untrusted, (const char *[]){ repo->root, repo->common_dir, NULL });
	env_set(&env, "PATH", getenv("PATH"));
	AUTO_FREE char *program = program_find("git", &env, &untrusted);
	for (int resolved = 0; program && resolved < 2; resolved++) {
		AUTO_FREE char *path = resolved ? path_real(program) : xstrdup(program);
		AUTO_FREE char *bin = path_parent(path), *prefix = path_parent(bin);
		AUTO_FREE char *config = path_join(prefix, "etc/gitconfig");

		if (!strcmp(prefix, USUAL_PREFIX) || !strcmp(prefix, "/"))
			break;
		if (file_exists(config) && trusts(repo, program) && trusts(repo, config))
			return mem_take(&prefix);
	}
	return xstrdup(USUAL_PREFIX);
}

/* Returns false if the variable is not set. An empty one names no file. */
static bool add_named_by(struct strv *files, const char *variable, const struct repo *repo)
{
	if (env_value(variable))
		strv_take(files, path_join(repo->root, env_value(variable)));
	return getenv(variable) != NULL;
}

static void list_users_files(struct strv *files, const struct repo *repo)
{
	const char *xdg = env_value("XDG_CONFIG_HOME");

	if (!gitconfig_is_true(getenv("GIT_CONFIG_NOSYSTEM")) &&
	    !add_named_by(files, "GIT_CONFIG_SYSTEM", repo)) {
		bool usual = !strcmp(repo->git_prefix, USUAL_PREFIX);

		strv_take(files, path_join(usual ? "/" : repo->git_prefix, "etc/gitconfig"));
		if (usual && os_is_macos) {
			strv_add(files, "/usr/local/etc/gitconfig");
			strv_add(files, "/opt/homebrew/etc/gitconfig");
		}
	}
	if (add_named_by(files, "GIT_CONFIG_GLOBAL", repo))
		return;
	strv_take(files, xdg && *xdg == '/' ? path_join(xdg, "git/config")
					    : path_join(repo->home, ".config/git/config"));
	strv_take(files, path_join(repo->home, ".gitconfig"));
}

/* Only a subsection keeps its case. */
static void add_variable(struct gitconfig *config, const char *spelt, const char *value)
{
	AUTO_FREE char *key = xstrdup(spelt);
	char *first_dot = key ? strchr(key, '.') : NULL;

	if (!first_dot || !value)
		return;
	text_lower(strrchr(key, '.'));
	*first_dot = '\0';
	text_lower(key);
	*first_dot = '.';
	gitconfig_add(config, key, value);
}

/* Takes a word in single quotes, between which a backslash may bring in ' or !. */
static bool take_word(struct buf *word, const char **at)
{
	for (const char *end; **at == '\'' && (end = strchr(*at + 1, '\''));) {
		buf_add(word, *at + 1, (size_t)(end - *at - 1));
		*at = end + 1;
		if (!text_after(*at, "\\''") && !text_after(*at, "\\!'"))
			return true;
		buf_addc(word, end[2]);
		*at += 2;
	}
	return false;
}

/* Each is 'KEY'='VALUE', 'KEY'= or the older 'KEY=VALUE' or 'KEY'. */
static bool take_parameter(struct gitconfig *config, const char **at)
{
	AUTO_BUF struct buf key = { 0 }, quoted = { 0 };
	const char *value = "true";

	if (!take_word(&key, at) || !key.len)
		return false;
	char *equals = strchr(key.data, '=');
	if (**at == '=') {
		if (*++*at == '\'')
			value = take_word(&quoted, at) ? buf_str(&quoted) : NULL;
	} else if (equals) {
		*equals = '\0';
		value = equals + 1;
	}
	add_variable(config, text_trim(key.data), value);
	return value && strchr(BLANKS, **at);
}

/* Appends GIT_CONFIG_COUNT's pairs, and then GIT_CONFIG_PARAMETERS, which `git -c` sets. */
static int read_variables(struct gitconfig *config, struct error *err)
{
	const char *count = env_value("GIT_CONFIG_COUNT"), *at = env_value("GIT_CONFIG_PARAMETERS");

	for (long long i = 0; count && i < text_number(count, MAX_PAIRS); i++) {
		AUTO_FREE char *key = xasprintf("GIT_CONFIG_KEY_%lld", i);
		AUTO_FREE char *value = xasprintf("GIT_CONFIG_VALUE_%lld", i);

		add_variable(config, getenv(key), getenv(value));
	}
	for (; at && *at; at += strspn(at, BLANKS)) {
		if (take_parameter(config, &at))
			continue;
		error_set(err, "GIT_CONFIG_PARAMETERS is not in the form that git writes");
		return error_hint(err, "unset it, or quote each setting as 'KEY'='VALUE'");
	}
	return 0;
}

static int load_all(struct loader *loader, struct error *err)
{
	const struct repo *repo = loader->repo;
	AUTO_FREE char *shared = path_join(repo->common_dir, "config");
	AUTO_FREE char *per_worktree = path_join(repo->git_dir, "config.worktree");
	AUTO_GITCONFIG struct gitconfig own = { 0 }, variables = { 0 };
	AUTO_STRV struct strv files = { 0 };

	list_users_files(&files, repo);
	STRV_EACH(file, &files)
		if (load_file(loader, file, 0, err) < 0)
			return -1;
	loader->local = true;
	strv_add_new(&loader->repo->config_files, shared);
	if (read_config(&own, shared, err) < 0 || load_entries(loader, &own, shared, 0, err) < 0 ||
	    (gitconfig_is_true(gitconfig_get(&own, "extensions.worktreeconfig")) &&
	     load_file(loader, per_worktree, 0, err) < 0))
		return -1;
	loader->local = false;
	return read_variables(&variables, err) < 0 ? -1
						   : load_entries(loader, &variables, NULL, 0, err);
}

int scopes_load(struct repo *repo, repo_trust *trusts, struct error *err)
{
	struct loader loader = { .repo = repo };

	repo->git_prefix = find_prefix(repo, trusts);
	int result = load_all(&loader, err);
	if (result < 0 || !loader.needs_earlier)
		return result;
	loader = (struct loader){ .repo = repo, .earlier = repo->config };
	repo->config = (struct gitconfig){ 0 };
	result = load_all(&loader, err);
	gitconfig_release(&loader.earlier);
	return result;
}
