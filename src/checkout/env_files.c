#include "checkout/env_files.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "verdict/secret.h"

#define MAX_FILES 32	/* in one directory */
#define MAX_NAME_LEN 20 /* of a cookie or a header; a longer value is its content */

bool env_file_is_named(const char *name)
{
	return (!strcmp(name, ".env") || text_after(name, ".env.")) &&
	       !text_among(strrchr(name, '.') + 1, "example sample template dist defaults");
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

static void omit(struct env_files *found, const char *path, const char *problem, const char *cure)
{
	AUTO_FREE char *sentence = xasprintf(
		"requests are not searched for the values in %s: %s; %s", path, problem, cure);

	strv_add_new(&found->omissions, sentence);
}

/* Whether source code may well have the value: a variable's name says so, or it is a stand-in. */
static bool is_no_secret(const char *name, const char *value)
{
	static const char *const stand_ins[] = { "your",   "change", "replace",	   "example",
						 "sample", "local",  "placeholder" };
	AUTO_FREE char *last =
		text_lower(xstrdup(strrchr(name, '_') ? strrchr(name, '_') + 1 : ""));
	bool is_stand_in = false;

	for (size_t i = 0; i < ARRAY_LEN(stand_ins); i++)
		is_stand_in |= strcasestr(value, stand_ins[i]) != NULL;
	return !secret_value(value) &&
	       (is_stand_in ||
		text_among(last, "alg algo algorithm dir file model name path type") ||
		(text_among(last, "cookie header") && strlen(value) < MAX_NAME_LEN));
}

/* A link that leaves the worktree is not followed: the agent could have made it. */
static void collect_file(struct env_files *found, const char *path, const char *root)
{
	AUTO_FREE char *real = path_real(path);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_is_dir(real))
		return;
	if (!path_below(real, root))
		omit(found, path, "it is a link that leaves the worktree",
		     "copy the file in, or export its variables");
	else if (file_read_exact(&text, real, MIB, &err) < 0)
		omit(found, path, err.text, "make it a readable file of at most 1 MiB");
	else if (strlen(buf_str(&text)) != text.len)
		omit(found, path, "it is UTF-16 or binary", "save it as UTF-8");
	for (const char *at = buf_str(&text); *at; at += strspn(at, "\n")) {
		size_t len = strcspn(at, "=#\n");

		if (at[len] == '=') {
			AUTO_FREE char *left = text_trim(xstrndup(at, len));
			const char *space = strrchr(left, ' ');

			at += len + 1;
			AUTO_FREE char *value = read_value(&at);
			const char *name = space ? space + 1 : left;
			AUTO_FREE char *secret = secret_in_variable(name, value);
			bool is_harmless = secret && is_no_secret(name, secret);
			if (secret && found->entries.len / ENV_FIELDS <= SECRETS_MAX)
				strv_add_all(&found->entries,
					     (const char *[]){ path, name, secret,
							       is_harmless ? "yes" : "", NULL });
		}
		at += strcspn(at, "\n");
	}
}

void env_files_read(struct env_files *found, const char *dir, const char *root)
{
	AUTO_STRV struct strv paths = { 0 };
	AUTO_DIR DIR *listing = opendir(dir);

	if (!listing)
		omit(found, dir, "the directory cannot be listed", "make it readable");
	for (struct dirent *entry; (entry = dir_next(listing));)
		if (env_file_is_named(entry->d_name))
			strv_take(&paths, path_join(dir, entry->d_name));
	strv_sort(&paths);
	for (size_t i = 0; i < paths.len && i < MAX_FILES; i++)
		collect_file(found, paths.items[i], root);
	if (paths.len > MAX_FILES)
		omit(found, paths.items[MAX_FILES],
		     "only the first 32 .env files of a directory are read", "remove some");
}

int do_read_env_files(struct order *order, struct error *err)
{
	const char *root = order_checkout(order).root, *cwd = order_text(order);
	struct env_files found = { 0 };

	(void)err;
	env_files_read(&found, root, root);
	if (!path_same(cwd, root))
		env_files_read(&found, cwd, root);
	parent_send_list(0, &found.entries);
	parent_send_list(1, &found.omissions);
	strv_release(&found.entries);
	strv_release(&found.omissions);
	return 0;
}
