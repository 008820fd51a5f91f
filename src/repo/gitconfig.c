#include "repo/gitconfig.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "repo/gitscan.h"

int gitconfig_parse(struct gitconfig *config, const struct buf *text, struct error *err)
{
	AUTO_GITSCAN struct gitscan scan = { .text = text };
	int result;

	while ((result = gitscan_next(&scan, err)) > 0)
		if (!scan.is_heading)
			gitconfig_add(config, buf_str(&scan.key), buf_str(&scan.value));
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
	json_decref(config->index);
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

/* Jansson seeds its hash at random, so the agent cannot choose keys that collide. */
static json_t *index_of(struct gitconfig *config)
{
	if (!config->index)
		config->index = json_object();
	for (; config->indexed < config->len; config->indexed++) {
		const struct gitconfig_entry *entry = &config->entries[config->indexed];

		if (strchr(entry->key, '.') && !json_object_get(config->index, entry->key))
			json_object_set_new_nocheck(config->index, entry->key, json_array());
		if (entry->value)
			json_array_append_new(json_object_get(config->index, entry->key),
					      json_integer((json_int_t)config->indexed));
	}
	return config->index;
}

const char *gitconfig_next_key(struct gitconfig *config, const char *previous)
{
	json_t *index = index_of(config);

	return json_object_iter_key(
		previous ? json_object_iter_next(index, json_object_key_to_iter(previous))
			 : json_object_iter(index));
}

bool gitconfig_has_key(struct gitconfig *config, const char *key)
{
	return json_object_get(index_of(config), key) != NULL;
}

size_t gitconfig_count(struct gitconfig *config, const char *key)
{
	return json_array_size(json_object_get(index_of(config), key));
}

const char *gitconfig_value(struct gitconfig *config, const char *key, size_t nth)
{
	const json_t *position = json_array_get(json_object_get(index_of(config), key), nth);

	return position ? config->entries[json_integer_value(position)].value : NULL;
}

void gitconfig_copy_key(struct gitconfig *to, struct gitconfig *from, const char *key)
{
	for (size_t i = 0; !i || i < gitconfig_count(from, key); i++)
		gitconfig_add(to, key, gitconfig_value(from, key, i));
}

void gitconfig_remove(struct gitconfig *config, const char *key)
{
	struct gitconfig rest = { 0 };

	GITCONFIG_EACH(entry, config)
		if (strcmp(entry->key, key) != 0)
			gitconfig_add(&rest, entry->key, entry->value);
	gitconfig_release(config);
	*config = rest;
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

		if (!first || !entry->value)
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

void gitconfig_read_plain(struct gitconfig *config, const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, path, MIB, IGNORE_ERROR) == 0)
		gitconfig_parse(config, &text, IGNORE_ERROR);
}
