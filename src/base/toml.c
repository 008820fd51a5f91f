#include "base/toml.h"

#include <string.h>

#include "base/text.h"

#define BARE_KEY TEXT_WORD "-"
#define MAX_DEPTH 32

static bool take(const char **at, const char *word)
{
	const char *rest = text_after(*at + strspn(*at, " \t"), word);

	if (rest)
		*at = rest;
	return rest != NULL;
}

/* Skips blank lines and comments, and returns the next character. */
static char peek(const char **at)
{
	while (*(*at += strspn(*at, " \t\r\n")) == '#')
		*at += strcspn(*at, "\n");
	return **at;
}

static char *take_string(const char **at)
{
	static const char escapes[] = "btnfr\"\\", meanings[] = "\b\t\n\f\r\"\\";
	const char *c = *at, quote = *c;
	size_t width = c[1] == quote && c[2] == quote ? 3 : 1;
	AUTO_BUF struct buf text = { 0 };

	c += width;
	if (width == 3 && !take(&c, "\n"))
		take(&c, "\r\n");
	/* A long string may end in quotes of its own. */
	while (strncmp(c, *at, width) != 0 || (width == 3 && c[3] == quote)) {
		bool escaped = quote == '"' && *c == '\\' && c[1];

		if (!*c || (*c == '\n' && width == 1))
			return NULL;
		if (escaped && strchr(escapes, c[1])) {
			buf_addc(&text, meanings[strchr(escapes, c[1]) - escapes]);
			c += 2;
		} else if (escaped && strchr(" \t\r\n", c[1])) {
			c += 1 + strspn(c + 1, " \t\r\n");
		} else {
			buf_addc(&text, *c++);
		}
	}
	*at = c + width;
	return buf_detach(&text);
}

/* The table of this name, made if it is missing. Of an array of tables it is the last. */
static json_t *enter(json_t *table, const char *name)
{
	if (!json_object_get(table, name))
		json_object_set_new(table, name, json_object());
	json_t *inner = json_object_get(table, name);
	if (json_is_array(inner))
		inner = json_array_get(inner, json_array_size(inner) - 1);
	return json_is_object(inner) ? inner : NULL;
}

/* Returns the last name of a dotted key, and moves *table on to the table that holds it. */
static char *take_key(const char **at, json_t **table)
{
	for (int depth = 0; *table && depth < MAX_DEPTH; depth++) {
		size_t len = strspn(*at += strspn(*at, " \t"), BARE_KEY);
		AUTO_FREE char *name = len ? xstrndup(*at, len) : NULL;

		*at += len;
		if (!name && (**at == '"' || **at == '\''))
			name = take_string(at);
		if (!name || !take(at, "."))
			return mem_take(&name);
		*table = enter(*table, name);
	}
	return NULL;
}

static bool take_pair(const char **at, json_t *table, int depth);

static json_t *take_value(const char **at, int depth)
{
	char first = peek(at);

	if (first == '"' || first == '\'') {
		AUTO_FREE char *text = take_string(at);

		return text ? json_string(text) : NULL;
	}
	if (first != '[' && first != '{') {
		size_t len = strcspn(*at, ",]}#\r\n");

		*at += len;
		if (first == 't' || first == 'f')
			return json_boolean(first == 't');
		return len ? json_null() : NULL;
	}
	AUTO_JSON json_t *value = first == '[' ? json_array() : json_object();
	char close = first == '[' ? ']' : '}';
	for (++*at; peek(at) != close;) {
		if (depth == MAX_DEPTH ||
		    (first == '[' ? json_array_append_new(value, take_value(at, depth + 1)) < 0
				  : !take_pair(at, value, depth + 1)) ||
		    (peek(at) != close && !take(at, ",")))
			return NULL;
	}
	++*at;
	return json_incref(value);
}

static bool take_pair(const char **at, json_t *table, int depth)
{
	AUTO_FREE char *name = take_key(at, &table);

	return name && take(at, "=") && !json_object_set_new(table, name, take_value(at, depth));
}

static json_t *take_heading(const char **at, json_t *table)
{
	bool is_array = take(at, "[");
	AUTO_FREE char *name = take_key(at, &table);

	if (!name || !take(at, is_array ? "]]" : "]"))
		return NULL;
	if (is_array && !json_object_get(table, name))
		json_object_set_new(table, name, json_array());
	if (is_array)
		json_array_append_new(json_object_get(table, name), json_object());
	return enter(table, name);
}

json_t *toml_parse(const char *text)
{
	AUTO_JSON json_t *document = json_object();

	take(&text, "\xef\xbb\xbf");
	for (json_t *table = document; peek(&text);)
		if (take(&text, "[") ? !(table = take_heading(&text, document))
				     : !take_pair(&text, table, 0))
			return NULL;
	return json_incref(document);
}
