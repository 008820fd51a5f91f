/* TOML and JSON, and the values in brackets or quotes that YAML shares with them. */

#include <stdlib.h>

#include "base/syntax/scan.h"
#include "base/text.h"

/* Skips blank lines and comments, and returns the next character. */
static char peek(struct document *document)
{
	for (;;) {
		const char *at = document->at += strspn(document->at, " \t\r\n");

		if (document->syntax == SYNTAX_JSON ? *at != '/' : *at != '#')
			return *at;
		scan_comment(document, text_after(at, "/*") ? "*/" : NULL);
	}
}

/* An escape of a character's number stays as it is written. */
char *scan_string(struct document *document)
{
	static const char escapes[] = "btnfr\"\\/", meanings[] = "\b\t\n\f\r\"\\/";
	const char *open = document->at, quote = *open;
	bool is_yaml = document->syntax == SYNTAX_YAML;
	size_t width = !is_yaml && open[1] == quote && open[2] == quote ? 3 : 1;
	const char *c = open + width;
	AUTO_BUF struct buf text = { 0 };

	c += width == 3 && *c == '\r';
	c += width == 3 && *c == '\n';
	/* A long string may end in quotes of its own, and YAML doubles a single one. */
	while (strncmp(c, open, width) != 0 || (width == 3 && c[3] == quote) ||
	       (is_yaml && text_after(c, "''") && ++c)) {
		bool escaped = quote == '"' && *c == '\\' && c[1];

		if (!*c || (*c == '\n' && width == 1 && !is_yaml))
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
	document->at = c + width;
	return buf_detach(&text);
}

static char *take_span(struct document *document, size_t len)
{
	document->at += len;
	return len ? text_trim(xstrndup(document->at - len, len)) : NULL;
}

/* Adds a table for each name of a dotted key but the last, and returns the node for that. */
static struct node *take_key(struct document *document, struct node *table)
{
	const char *start = document->at;
	const char *bare = document->syntax == SYNTAX_TOML ? TEXT_WORD "-" : TEXT_WORD "-./@$";

	while (table->depth < SCAN_MAX_DEPTH) {
		const char *at = document->at += strspn(document->at, " \t");
		char *name = *at == '"' || *at == '\'' ? scan_string(document)
						       : take_span(document, strspn(at, bare));

		if (!name)
			return NULL;
		table = scan_add(document, table, name, start);
		if (!scan_take(document, "."))
			return table;
		table->kind = NODE_HEADING;
	}
	return NULL;
}

static bool take_pair(struct document *document, struct node *table)
{
	struct node *node = take_key(document, table);

	return node && peek(document) == (document->syntax == SYNTAX_TOML ? '=' : ':') &&
	       document->at++ && scan_value(document, node);
}

static bool take_members(struct document *document, struct node *node, char close)
{
	for (document->at++; peek(document) != close;) {
		bool is_read =
			close == '}'
				? take_pair(document, node)
				: scan_value(document, scan_add(document, node, xstrdup(NODE_ITEM),
								document->at));

		if (!is_read || (peek(document) != close && !scan_take(document, ",")))
			return false;
	}
	document->at++;
	return true;
}

bool scan_value(struct document *document, struct node *node)
{
	char first = peek(document);
	const char *at = node->spelt = node->end = document->at;
	bool is_nested = first == '[' || first == '{';

	if (is_nested) {
		node->kind = first == '[' ? NODE_LIST : NODE_SETTING;
		if (node->depth >= SCAN_MAX_DEPTH ||
		    !take_members(document, node, first == '[' ? ']' : '}'))
			return false;
	} else if (first == '"' || first == '\'') {
		node->value = scan_string(document);
	} else {
		node->kind = NODE_BARE;
		node->value = take_span(document, document->syntax == SYNTAX_YAML
							  ? strcspn(at, ",]}#\r\n")
							  : strspn(at, TEXT_WORD "+-.: "));
	}
	node->end = document->at;
	return is_nested || node->value;
}

bool scan_json(struct document *document)
{
	return !peek(document) || (scan_value(document, document->root) && !peek(document));
}

static struct node *take_heading(struct document *document)
{
	bool is_list = scan_take(document, "[");
	struct node *table = take_key(document, document->root);

	if (!table || !scan_take(document, is_list ? "]]" : "]"))
		return NULL;
	table->kind = is_list ? NODE_LIST : NODE_HEADING;
	if (is_list) {
		table->start = table->end;
		table = scan_add(document, table, xstrdup(NODE_ITEM), document->at);
		table->kind = NODE_HEADING;
	}
	return table;
}

bool scan_toml(struct document *document)
{
	for (struct node *table = document->root; peek(document);) {
		if (scan_take(document, "[") ? !(table = take_heading(document))
					     : !take_pair(document, table))
			return false;
		if (!strchr("#\r\n", document->at[strspn(document->at, " \t")]))
			return false;
	}
	return true;
}
