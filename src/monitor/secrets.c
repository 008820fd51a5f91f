#include "monitor/secrets.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/seed/registry_urls.h"
#include "verdict/secret.h"

/* Below this, a value of plain words is more likely "development" than a pass phrase. */
#define WORDS_MIN 24
#define MAX_FILES 32 /* in one directory */

static void add_secret(struct secrets *secrets, const char *name, const char *value,
		       const char *file)
{
	if (strlen(value) < SECRET_MIN_LEN)
		return;
	if (secrets->len == SECRETS_MAX) {
		strv_add_new(&secrets->omissions,
			     "requests are searched for the first 4096 secrets "
			     "only; remove some from the .env files");
		return;
	}
	for (size_t i = 0; i < secrets->len; i++)
		if (!strcmp(secrets->items[i].value, value) &&
		    !strcmp(secrets->items[i].name, name))
			return;

	AUTO_FREE char *kind = file ? xasprintf("the value of %.64s in %.64s", name, file)
				    : xasprintf("the value of $%.64s", name);
	*ARRAY_PUSH(secrets->items, secrets->len) =
		(struct secret){ xstrdup(name), xstrdup(value), text_escape(kind) };
}

/* Whether a value is too common to search for: a path, a reference, a number, a word or two. */
static bool is_commonplace(const char *value)
{
	size_t len = strlen(value);

	if (len < SECRET_MIN_LEN || secret_is_dummy(value, len) || text_after(value, "${") ||
	    text_after(value, "~/") || text_after(value, "./") || *value == '<' ||
	    (*value == '/' && (file_exists(value) || strchr(value, '.'))))
		return true;
	return len < WORDS_MIN && (!value[strspn(value, "0123456789.")] ||
				   !value[strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] ||
				   !value[1 + strspn(value + 1, "abcdefghijklmnopqrstuvwxyz_-. ")]);
}

static void consider(struct secrets *secrets, const char *name, const char *value, const char *file)
{
	AUTO_FREE char *lower = text_lower(xstrdup(name));
	AUTO_URL struct url url = { 0 };
	bool secret = secret_value(value) || (secret_name(name) && !strstr(lower, "public") &&
					      !strstr(lower, "publishable"));

	if (url_parse(&url, value)) {
		if (url.password && !is_commonplace(url.password))
			add_secret(secrets, name, url.password, file);
		secret = strstr(lower, "webhook") && strlen(url.path) >= WORDS_MIN;
	}
	if (secret && !is_commonplace(value))
		add_secret(secrets, name, value, file);
}

/* Reads the value at *cursor as dotenv libraries do, and moves past it. The caller frees it. */
static char *read_value(const char **cursor)
{
	const char *start = *cursor + strspn(*cursor, " \t"), *end = start + 1;

	if (*start && strchr("\"'`", *start)) {
		while (*end && *end != *start)
			end += 1 + (*start == '"' && *end == '\\' && end[1]);
		if (*end) {
			*cursor = end;
			return xstrndup(start + 1, (size_t)(end - start - 1));
		}
	}
	char *value = xstrndup(start, strcspn(start, "\n")), *comment = strstr(value, " #");
	if (comment)
		*comment = '\0';
	return text_trim(value);
}

static void omit(struct secrets *secrets, const char *path, const char *problem, const char *cure)
{
	AUTO_FREE char *sentence = xasprintf(
		"requests are not searched for the values in %s: %s; %s", path, problem, cure);

	strv_add_new(&secrets->omissions, sentence);
}

/* A link that leaves the worktree is not followed: the agent could have made it. */
static void collect_file(struct secrets *secrets, const char *path, const char *root)
{
	AUTO_FREE char *real = path_real(path);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_is_dir(real))
		return;
	if (!path_below(real, root))
		omit(secrets, path, "it is a link that leaves the worktree",
		     "copy the file in, or export its variables");
	else if (file_read_exact(&text, real, MIB, &err) < 0)
		omit(secrets, path, err.text, "make it a readable file of at most 1 MiB");
	else if (strlen(buf_str(&text)) != text.len)
		omit(secrets, path, "it is UTF-16 or binary", "save it as UTF-8");
	for (const char *at = buf_str(&text); *at; at += strspn(at, "\n")) {
		size_t len = strcspn(at, "=#\n");

		if (at[len] == '=') {
			AUTO_FREE char *left = text_trim(xstrndup(at, len));
			const char *space = strrchr(left, ' ');

			at += len + 1;
			AUTO_FREE char *value = read_value(&at);
			consider(secrets, space ? space + 1 : left, value, path_base(path));
		}
		at += strcspn(at, "\n");
	}
}

static void collect_dir(struct secrets *secrets, const char *dir, const char *root)
{
	AUTO_STRV struct strv paths = { 0 };
	AUTO_DIR DIR *listing = opendir(dir);

	if (!listing)
		omit(secrets, dir, "the directory cannot be listed", "make it readable");
	for (struct dirent *entry; (entry = dir_next(listing));)
		if ((!strcmp(entry->d_name, ".env") || text_after(entry->d_name, ".env.")) &&
		    !text_among(strrchr(entry->d_name, '.'),
				".example .sample .template .dist .defaults"))
			strv_take(&paths, path_join(dir, entry->d_name));
	strv_sort(&paths);
	for (size_t i = 0; i < paths.len && i < MAX_FILES; i++)
		collect_file(secrets, paths.items[i], root);
	if (paths.len > MAX_FILES)
		omit(secrets, paths.items[MAX_FILES],
		     "only the first 32 .env files of a directory are read", "remove some");
}

void secrets_collect(struct secrets *secrets, const struct project *project,
		     const struct settings *settings)
{
	AUTO_STRV struct strv env = { 0 };

	SETTINGS_EACH(credential, settings, KEY_CREDENTIAL) {
		const char *name = credential->parts->variable;

		if (env_value(name))
			add_secret(secrets, name, env_value(name), NULL);
	}
	env_copy_own(&env);
	STRV_EACH(variable, &env) {
		AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));

		if (strchr(variable, '='))
			consider(secrets, name, variable + strlen(name) + 1, NULL);
	}
	collect_dir(secrets, project->repo.root, project->repo.root);
	if (!path_same(project->repo.cwd, project->repo.root))
		collect_dir(secrets, project->repo.cwd, project->repo.root);
}

void secrets_release(struct secrets *secrets)
{
	for (size_t i = 0; i < secrets->len; i++) {
		free(secrets->items[i].name);
		free(secrets->items[i].value);
		free(secrets->items[i].kind);
	}
	free(secrets->items);
	strv_release(&secrets->omissions);
}

bool secrets_is_agents(const struct preset *agent, const char *name)
{
	if (!agent)
		return false;
	SETTINGS_EACH(setting, &agent->settings, KEY_ANY)
		if ((setting->key == KEY_PASS && !fnmatch(setting->value, name, 0)) ||
		    (setting->key == KEY_PROVIDER && !strcmp(setting->parts->variable, name)))
			return true;
	return false;
}

void secrets_add_agent_hosts(struct strv *patterns, const struct project *project,
			     const struct settings *settings)
{
	AUTO_SETTINGS struct settings hosts = { 0 };

	if (!project->agent)
		return;
	registry_urls_from_user(&hosts, project, project->agent,
				settings_is(settings, KEY_STATE, "project"));
	settings_copy_all(&hosts, &project->agent->settings);
	SETTINGS_EACH(host, &hosts, KEY_ALLOW)
		strv_add(patterns, host->value);
	SETTINGS_EACH(provider, &hosts, KEY_PROVIDER)
		if (env_value(provider->parts->variable))
			strv_add_all(patterns, strv_items(&provider->parts->words));
}
