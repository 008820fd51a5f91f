#include "repo/gitconfig.h"

#include <git2.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "repo/libgit2.h"

/*
 * libgit2 follows every include, even to a FIFO, and has no way to turn that off. So the sections
 * go in under another name of the same length, and get their own back on the way out.
 */
#define INCLUDE "include"
#define DISARMED "0nclude"

static void disarm_includes(struct buf *text)
{
	for (size_t i = 0; i < text->len; i++)
		if (text->data[i] == '[' &&
		    !strncasecmp(text->data + i + 1, INCLUDE, strlen(INCLUDE)))
			text->data[i + 1] = DISARMED[0];
}

static int collect(const git_config_entry *entry, void *config)
{
	AUTO_FREE char *key = xstrdup(entry->name);
	AUTO_FREE char *value =
		text_replace(entry->value ? entry->value : "true", "[" DISARMED, "[" INCLUDE);

	if (text_after(key, DISARMED))
		key[0] = INCLUDE[0];
	gitconfig_add(config, key, value);
	return 0;
}

int gitconfig_parse(struct gitconfig *config, const struct buf *text, struct error *err)
{
	AUTO_BUF struct buf copy = { 0 };
	git_config *parsed = NULL;

	if (libgit2_start(err) < 0)
		return -1;
	buf_add(&copy, text->data, text->len);
	disarm_includes(&copy);
	AUTO_CLOSE int fd = os_anonymous_file();
	if (fd < 0 || fd_write_all(fd, copy.data, copy.len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot make a scratch file");
	AUTO_FREE char *path = xasprintf("/dev/fd/%d", fd);
	/* libgit2 takes a file that it cannot reach for an empty one. */
	if (access(path, R_OK) < 0)
		return error_errno(err, "cannot read %s", path);
	int result = 0;
	if (git_config_open_ondisk(&parsed, path) < 0 ||
	    git_config_foreach(parsed, collect, config) < 0) {
		AUTO_FREE char *place = xasprintf("in %s:", path);
		AUTO_FREE char *problem = text_replace(libgit2_problem(), place, "line ");

		result = error_set(err, "%s", problem);
	}
	git_config_free(parsed);
	return result;
}

void gitconfig_add(struct gitconfig *config, const char *key, const char *value)
{
	*ARRAY_PUSH(config->entries, config->len) =
		(struct gitconfig_entry){ .key = xstrdup(key), .value = xstrdup(value) };
}

void gitconfig_release(struct gitconfig *config)
{
	GITCONFIG_EACH(entry, config) {
		free(entry->key);
		free(entry->value);
	}
	free(config->entries);
	*config = (struct gitconfig){ 0 };
}

static const char *last_value(const struct gitconfig *config, const char *key, bool local_too)
{
	for (size_t i = config->len; i-- > 0;)
		if ((local_too || !config->entries[i].local) &&
		    !strcmp(config->entries[i].key, key))
			return config->entries[i].value;
	return NULL;
}

const char *gitconfig_get(const struct gitconfig *config, const char *key)
{
	return last_value(config, key, true);
}

const char *gitconfig_get_users(const struct gitconfig *config, const char *key)
{
	return last_value(config, key, false);
}

bool gitconfig_is_true(const char *value)
{
	return value && *value && !text_among(value, "false no off 0");
}

bool gitconfig_has(const struct gitconfig *config, const struct gitconfig_entry *entry)
{
	GITCONFIG_EACH(other, config)
		if (!strcmp(other->key, entry->key) && !strcmp(other->value, entry->value))
			return true;
	return false;
}

char *gitconfig_section(const char *key)
{
	const char *dot = strrchr(key, '.');

	return xstrndup(key, dot ? (size_t)(dot - key) + 1 : 0);
}

char *gitconfig_subsection(const char *key, const char *section, const char *name)
{
	const char *start = text_after(key, section), *end = strrchr(key, '.');

	if (!start || *start != '.' || end == start || strcmp(end + 1, name) != 0)
		return NULL;
	return xstrndup(start + 1, (size_t)(end - start - 1));
}

static void add_quoted(struct buf *text, const char *value, size_t len)
{
	buf_addc(text, '"');
	for (size_t i = 0; i < len; i++) {
		if (strchr("\"\\\n", value[i]))
			buf_addc(text, '\\');
		buf_add(text, value[i] == '\n' ? "n" : value + i, 1);
	}
	buf_addc(text, '"');
}

void gitconfig_format_entry(struct buf *text, const struct gitconfig_entry *entry)
{
	const char *dot = strrchr(entry->key, '.'), *value = entry->value;

	buf_addf(text, "\t%s = ", dot ? dot + 1 : entry->key);
	if (!*value || strpbrk(value, " \t\n\v\f\r\"\\#;"))
		add_quoted(text, value, strlen(value));
	else
		buf_adds(text, value);
	buf_addc(text, '\n');
}

void gitconfig_format(struct buf *text, const struct gitconfig *config)
{
	const char *previous = "";

	GITCONFIG_EACH(entry, config) {
		const char *first = strchr(entry->key, '.'), *last = strrchr(entry->key, '.');

		if (!first)
			continue;
		size_t heading = (size_t)(last - entry->key) + 1;
		if (strncmp(previous, entry->key, heading) != 0 ||
		    strchr(previous + heading, '.')) {
			buf_addf(text, "[%.*s", (int)(first - entry->key), entry->key);
			if (last != first) {
				buf_addc(text, ' ');
				add_quoted(text, first + 1, (size_t)(last - first - 1));
			}
			buf_adds(text, "]\n");
		}
		gitconfig_format_entry(text, entry);
		previous = entry->key;
	}
}
