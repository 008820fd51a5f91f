/* The syntaxes that have a setting on each line: INI and its kin, Java's properties, and YAML. */

#include "base/syntax/scan.h"
#include "base/text.h"

static bool starts_comment(const struct document *document, const char *at)
{
	if (document->syntax == SYNTAX_PROPERTIES)
		return *at == '#' || *at == '!';
	return *at == '#' || (*at == ';' && document->syntax != SYNTAX_YAML);
}

/* Reads a value up to a comment or the end of its line, which a backslash may put off. */
static char *take_plain(struct document *document)
{
	bool is_flat = document->syntax == SYNTAX_FLAT, quoted = false;
	bool is_java = document->syntax == SYNTAX_PROPERTIES;
	const char *at = document->at;
	AUTO_BUF struct buf value = { 0 };

	for (; !strchr("\r\n", *at); at++) {
		if (!is_java && !quoted && starts_comment(document, at) &&
		    (is_flat || strchr(" \t", at[-1])))
			break;
		quoted ^= is_flat && *at == '"';
		if (*at == '\\' && at[1] && (is_flat || is_java))
			at += text_after(at + 1, "\r\n") ? 2 : 1;
		if (*at != '\n')
			buf_addc(&value, *at);
	}
	document->at = at;
	char *text = text_trim(buf_detach(&value));
	size_t len = strlen(text);
	if (!is_java && len > 1 && strchr("\"'", *text) && text[len - 1] == *text)
		mem_replace(&text, xstrndup(text + 1, len - 2));
	if (!len)
		mem_replace(&text, NULL);
	return text;
}

static size_t yaml_key_length(const char *at)
{
	size_t len = 0;

	while (!strchr("\r\n", at[len]) && !text_after(at + len, " #") &&
	       (at[len] != ':' || !strchr(" \t\r\n", at[len + 1])))
		len++;
	return at[len] == ':' && !strchr("[{\"'", *at) ? len : 0;
}

/* Reads a key and what parts it from its value. A line that has none is an item. */
static char *take_key(struct document *document)
{
	const char *start = document->at;
	bool is_yaml = document->syntax == SYNTAX_YAML, is_flat = document->syntax == SYNTAX_FLAT;
	AUTO_FREE char *name = *start == '"' || *start == '\'' ? scan_string(document) : NULL;

	if (!name) {
		document->at += is_yaml ? yaml_key_length(start)
					: strcspn(start, is_flat ? "= \t\r\n" : "=: \t\r\n");
		name = text_trim(xstrndup(start, (size_t)(document->at - start)));
	}
	bool is_url = text_after(document->at, "://") || (is_flat && strstr(name, "://"));
	if (*name && (is_yaml ? scan_take(document, ":") : !is_url)) {
		if (!is_yaml && !scan_take(document, "="))
			scan_take(document, ":");
		return mem_take(&name);
	}
	document->at = start;
	return xstrdup(NODE_ITEM);
}

static struct node *take_heading(struct document *document)
{
	const char *start = document->at, *at = start;

	for (bool quoted = false; !strchr("\r\n", *at) && (quoted || *at != ']'); at++)
		quoted ^= *at == '"' && at[-1] != '\\';
	document->at = at + (*at == ']');
	struct node *node = scan_add(document, document->root,
				     xstrndup(start + 1, (size_t)(at - start) - 1), start);
	node->kind = NODE_HEADING;
	return node;
}

/* Below a line that has a value, the others only continue it. */
static struct node *take_setting(struct document *document, struct node *parent)
{
	const char *start = document->at;
	bool has_key = !parent->value, is_yaml = has_key && document->syntax == SYNTAX_YAML;
	char *name = has_key ? take_key(document) : xstrdup(NODE_ITEM);
	/* npm writes a registry's settings as //HOST/PATH/:NAME. */
	char *colon = text_after(name, "//") && !is_yaml ? strrchr(name, ':') : NULL;

	if (colon) {
		parent = scan_add(document, parent, xstrndup(name, (size_t)(colon - name)),
				  document->at);
		parent->kind = NODE_HEADING;
		mem_replace(&name, xstrdup(colon + 1));
	}
	/* An anchor or a tag says nothing of the value. */
	while (is_yaml && (scan_take(document, "&") || scan_take(document, "!")))
		document->at += strcspn(document->at, " \t\r\n");
	const char *at = document->at += strspn(document->at, " \t");
	struct node *node = scan_add(document, parent, name, start);

	if (is_yaml && *at && strchr("\"'[{", *at))
		return scan_value(document, node) ? node : NULL;
	node->value = take_plain(document);
	node->end = document->at;
	return node;
}

bool scan_lines(struct document *document)
{
	bool is_yaml = document->syntax == SYNTAX_YAML;
	bool nests = is_yaml || document->syntax == SYNTAX_INI;
	struct node *section = document->root, *open = section;
	size_t columns[2 * SCAN_MAX_DEPTH] = { 0 }; /* of the nodes that are open, by depth */
	const char *line = document->at;

	for (const char *at; *(at = document->at += strspn(document->at, " \t"));) {
		if (*at == '\r' || *at == '\n') {
			line = ++document->at;
			continue;
		}
		if (starts_comment(document, at)) {
			scan_comment(document, NULL);
			continue;
		}
		/* A YAML list may stand at the indentation of its key. */
		bool is_dash = is_yaml && *at == '-' && strchr(" \t\r\n", at[1]);
		size_t column = (size_t)(at - line) + is_dash;

		while (open != section && (!nests || columns[open->depth] >= column))
			open = open->parent;
		if (*at == '[' && !is_yaml && open == section) {
			open = section = take_heading(document);
			continue;
		}
		document->at += is_dash;
		open = is_dash ? scan_add(document, open, xstrdup(NODE_ITEM), at)
			       : take_setting(document, open);
		if (!open || open->depth > SCAN_MAX_DEPTH)
			return false;
		columns[open->depth] = columns[open->depth + 1] = column;
		for (struct node *node = open; node != section; node = node->parent)
			node->end = document->at;
	}
	return true;
}
