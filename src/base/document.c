#include "base/document.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/syntax/scan.h"
#include "base/text.h"

/* A name has the first syntax that lists its ending. */
static const struct {
	enum syntax syntax;
	bool (*scan)(struct document *document);
	const char *title, *endings;
} syntaxes[] = {
	{ SYNTAX_LOCK, scan_lock, "text", ".lock -lock.json -lock.yaml -shrinkwrap.json" },
	{ SYNTAX_TOML, scan_toml, "TOML", ".toml Pipfile cargo/config" },
	{ SYNTAX_JSON, scan_json, "JSON", ".json .jsonc .resolved" },
	{ SYNTAX_YAML, scan_lines, "YAML", ".yml .yaml condarc mambarc gemrc bundle/config" },
	{ SYNTAX_PROPERTIES, scan_lines, "properties", ".properties" },
	{ SYNTAX_FLAT, scan_lines, "text",
	  "npmrc yarnrc pnpm/rc auth.ini .txt gitconfig ssh/config netrc go/env git/config" },
	{ SYNTAX_FISH, scan_shell, "fish", ".fish fish_variables" },
	{ SYNTAX_SHELL, scan_shell, "shell",
	  "sh shrc shenv profile login logout _aliases direnvrc mavenrc zpreztorc zimrc .env "
	  ".envrc .zsh-theme" },
	{ SYNTAX_CODE, scan_code, "code", ".gradle .kts Gemfile" },
	{ SYNTAX_SCRIPT, scan_script, "text", "vimrc .vim .lua" },
	{ SYNTAX_COMMANDS, scan_script, "text", "tmux.conf psqlrc sqliterc inputrc nanorc" },
	{ SYNTAX_XML, scan_xml, "XML", ".xml" },
	{ SYNTAX_INI, scan_lines, "text", ".ini .conf .cfg" },
};

struct node *scan_add(struct document *document, struct node *parent, char *name, const char *start)
{
	struct node *node = xcalloc(1, sizeof(*node));

	*node = (struct node){ NODE_SETTING,	name, NULL, start, document->at, document->at,
			       .parent = parent };
	name[strnlen(name, SCAN_MAX_NAME)] = '\0';
	if (parent) {
		node->depth = parent->depth + 1;
		node->index = document->last->index + 1;
		document->last->next = node;
	}
	return document->last = node;
}

void scan_comment(struct document *document, const char *close)
{
	const char *start = document->at, *end = close ? strstr(start + 2, close) : NULL;

	document->at = end ? end + strlen(close) : start + strcspn(start, close ? "" : "\r\n");
	scan_add(document, document->root, xstrdup(""), start)->kind = NODE_COMMENT;
}

bool scan_take(struct document *document, const char *word)
{
	const char *rest = text_after(document->at + strspn(document->at, " \t"), word);

	if (rest)
		document->at = rest;
	return rest != NULL;
}

static int parse_as(struct document *document, enum syntax syntax, const struct buf *text,
		    struct error *err)
{
	size_t row = 0, line = 1;

	while (syntaxes[row].syntax != syntax)
		row++;
	document_release(document);
	*document = (struct document){ .syntax = syntax, .text = xstrdup(buf_str(text)) };
	document->at = document->text;
	document->root = scan_add(document, NULL, xstrdup(""), document->at);
	if (strlen(document->text) != text->len)
		return error_set(err, "it is not text in UTF-8");
	scan_take(document, "\xef\xbb\xbf");
	if (syntaxes[row].scan(document))
		return 0;
	for (const char *at = document->text; at < document->at; at++)
		line += *at == '\n';
	return error_set(err, "line %zu cannot be read as %s", line, syntaxes[row].title);
}

int document_parse(struct document *document, const char *name, const struct buf *text,
		   struct error *err)
{
	char first = buf_str(text)[strspn(buf_str(text), "\xef\xbb\xbf \t\r\n")];

	for (size_t i = 0; i < ARRAY_LEN(syntaxes); i++) {
		AUTO_STRV struct strv endings = { 0 };

		strv_split(&endings, syntaxes[i].endings, " ");
		STRV_EACH(ending, &endings)
			if (text_ends(name, ending))
				return parse_as(document, syntaxes[i].syntax, text, err);
	}
	if (first == '<' || first == '{')
		return parse_as(document, first == '<' ? SYNTAX_XML : SYNTAX_JSON, text, err);
	/* INI takes any line, but would not see where a value of TOML's ends. */
	if (parse_as(document, SYNTAX_TOML, text, IGNORE_ERROR) == 0)
		return 0;
	return parse_as(document, SYNTAX_INI, text, err);
}

void document_release(struct document *document)
{
	for (struct node *node; (node = document->root); free(node)) {
		document->root = node->next;
		free(node->name);
		free(node->value);
	}
	mem_replace(&document->text, NULL);
}

bool document_is_script(const struct document *document)
{
	return document->syntax == SYNTAX_SCRIPT || document->syntax == SYNTAX_COMMANDS;
}

bool node_is_item(const struct node *node)
{
	return !strcmp(node->name, NODE_ITEM);
}

const struct node *node_named(const struct node *node)
{
	while (node_is_item(node))
		node = node->parent;
	return node;
}

/* Tools take a key with either, as pip does index-url and index_url. */
static char *with_dashes(const char *name)
{
	return text_replace(name, "_", "-");
}

static bool has_key_part(const char *selector, const struct node *node)
{
	AUTO_FREE char *bare = text_fill(selector, "\"", "", ":", "", "_", "-", NULL);

	for (const struct node *at = node; at->parent; at = at->parent) {
		AUTO_FREE char *name = text_fill(at->name, ":", "", "_", "-", NULL);

		if (strcasestr(name, bare))
			return true;
		if (!node_is_item(at) &&
		    memchr(at->parent->start, '\n', (size_t)(at->start - at->parent->start)))
			break;
	}
	return false;
}

bool document_selects(const char *selector, const struct node *node)
{
	if (!strchr(selector, '/'))
		return !strcmp(selector, "*") || has_key_part(selector, node);
	AUTO_FREE char *patterns = with_dashes(selector);

	for (char *slash = patterns; slash && *patterns; node = node->parent) {
		node = node_named(node);
		AUTO_FREE char *name = with_dashes(node->name);

		slash = strrchr(patterns, '/');
		if (!node->parent || fnmatch(slash ? slash + 1 : patterns, name, FNM_CASEFOLD) != 0)
			return false;
		if (slash)
			*slash = '\0';
	}
	return true;
}
