#include "policy/config/parse.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "policy/config/inifile.h"

struct parser {
	struct settings *list;
	const char *name;
	enum layer layer;
	bool is_built_in;
};

/* Quotes may stand round the whole list, or round single items, which then keep their commas. */
static int split_items(struct strv *items, const char *value, enum key_shape shape,
		       struct error *err)
{
	const char *separators = shape == SHAPE_WORDS ? ", \t" : ",";
	AUTO_FREE char *text = value_unquote(value);

	if (text_after(text, "\xe2\x80") || strstr(text, ", \xe2\x80") ||
	    strstr(text, ",\xe2\x80")) {
		error_set(err, "'%.100s' has typographic quotes or dashes", value);
		return error_hint(err, "use plain ones, or none");
	}
	if (shape == SHAPE_ONE || shape == SHAPE_LINES) {
		if (*text)
			strv_add(items, text);
		return 0;
	}
	for (const char *at = text; *(at += strspn(at, ", \t"));) {
		bool is_quoted = *at == '"' || *at == '\'';
		const char *close = is_quoted ? strchr(at + 1, *at) : NULL;
		size_t len = close ? (size_t)(close + 1 - at) : strcspn(at, separators);
		AUTO_FREE char *item = text_trim(xstrndup(at, len));
		bool is_array = *at == '[' && text_ends(text, "]") &&
				(strpbrk(item, "\"'") || !strchr(item, ']'));

		if ((is_quoted && !close) || is_array) {
			error_set(err, "'%.100s' has a stray quote or bracket", value);
			return error_hint(err, "write a list as: one, two, three");
		}
		if (len > 2 || !close)
			strv_take(items, value_unquote(item));
		at += len;
	}
	return 0;
}

static int check_scope(const struct parser *parser, enum key_id id, struct error *err)
{
	const struct key *key = &keys[id];

	if (key->scope == SCOPE_INTERNAL ||
	    (key->scope == SCOPE_PRESET && parser->layer != LAYER_PRESET)) {
		error_set(err, "[%s] %s cannot be set in a policy file", key->section, key->name);
		if (key->scope == SCOPE_PRESET)
			return error_hint(err, "it belongs in ~/.config/projbox/presets/NAME.ini");
		return error_hint(err, "use 'git remote add', or the key 'fetch'");
	}
	if (key->scope == SCOPE_USER && parser->layer == LAYER_REPO) {
		error_set(err, "[%s] %s is for the user to set, not for a repository", key->section,
			  key->name);
		return error_hint(err, "move the line to ~/.config/projbox/config.ini");
	}
	return 0;
}

static int add_line(void *context, const struct inifile_line *line, struct error *err)
{
	const struct parser *parser = context;
	AUTO_STRV struct strv items = { 0 };

	if (!line->key)
		return keys_check_section(line->section, err);
	int id = keys_find(line->section, line->key, err);
	if (id < 0 || check_scope(parser, id, err) < 0 ||
	    split_items(&items, line->value, keys[id].shape, err) < 0)
		return -1;
	if (!items.len && (keys[id].shape == SHAPE_ONE || keys[id].restricting ||
			   id == KEY_CREDENTIAL || id == KEY_ONLY)) {
		error_set(err, "'%s' has no value", line->key);
		return error_hint(err, "give it one, or remove the line");
	}
	AUTO_FREE char *source = parser->layer == LAYER_PRESET
					 ? xstrdup(parser->name)
					 : xasprintf("%s:%d", parser->name, line->number);
	STRV_EACH(item, &items) {
		char *value =
			id == KEY_CREDENTIAL ? xasprintf("%s=%s", line->key, item) : xstrdup(item);

		if (!parser->is_built_in)
			mem_replace(&value, keys_check_value(id, value, err));
		if (!value)
			return -1;
		settings_take(parser->list, id, value, source, parser->layer)->line = line->number;
	}
	return 0;
}

/*
 * A file's `only` is one restriction, however many lines it takes. So a host that an agent adds
 * makes a second list, and the approved one holds beside it.
 */
static void join_only(struct settings *list, size_t from)
{
	AUTO_STRV struct strv hosts = { 0 };
	AUTO_SETTINGS struct settings lines = { 0 };

	for (size_t i = list->len; i-- > from;) {
		if (list->items[i].key != KEY_ONLY)
			continue;
		strv_add(&hosts, settings_copy(&lines, &list->items[i])->value);
		settings_remove(list, i);
	}
	if (!lines.len)
		return;
	const struct setting *first = settings_last(&lines, KEY_ONLY);
	strv_sort(&hosts);
	settings_take(list, KEY_ONLY, strv_join(&hosts, " "), first->source, first->layer)->line =
		first->line;
}

int parse_policy(struct settings *list, const char *text, size_t len, const char *name,
		 enum layer layer, struct error *err)
{
	struct parser parser = { list, name, layer, false };
	size_t before = list->len;
	int result = inifile_parse(text, len, name, add_line, &parser, err);

	join_only(list, before);
	return result;
}

int parse_built_in(struct settings *list, const char *text, const char *name, struct error *err)
{
	struct parser parser = { list, name, LAYER_PRESET, true };

	return inifile_parse(text, strlen(text), name, add_line, &parser, err);
}

int parse_policy_file(struct settings *list, const char *path, const char *name, enum layer layer,
		      struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	int result = layer == LAYER_REPO ? file_read_exact(&text, path, POLICY_MAX_BYTES, err)
					 : file_read(&text, path, POLICY_MAX_BYTES, err);

	if (result == 0)
		return parse_policy(list, buf_str(&text), text.len, name, layer, err);
	if (file_was_missing(err) && !file_exists(path))
		return 0;
	if (err->code == ELOOP)
		error_set(err, "%s is a symbolic link, which the checkout could point anywhere",
			  name);
	return error_hint(err, "a policy file is a readable, regular file of at most 1 MiB");
}

bool parse_gives_only(const char *line, enum key_id key, const char *value)
{
	AUTO_FREE char *text = xasprintf("[%s]\n%s", keys[key].section, line);
	AUTO_SETTINGS struct settings parsed = { 0 };

	return parse_policy(&parsed, text, strlen(text), "", LAYER_RULES, IGNORE_ERROR) == 0 &&
	       parsed.len == 1 && settings_find(&parsed, key, value);
}
