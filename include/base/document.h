#pragma once

/* A settings file of any syntax, as its values and comments, each with its key path and place. */

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

enum syntax {
	SYNTAX_INI,  /* an indented line continues the one above */
	SYNTAX_FLAT, /* it does not, and a comment may start anywhere: npm's, git's and ssh's */
	SYNTAX_PROPERTIES,
	SYNTAX_YAML,
	SYNTAX_TOML,
	SYNTAX_JSON,
	SYNTAX_XML,
	SYNTAX_SHELL,
	SYNTAX_FISH,
	SYNTAX_CODE,	 /* Groovy, Kotlin or Ruby, of which only blocks and strings are read */
	SYNTAX_SCRIPT,	 /* Vim's or Lua, where a bare word is code */
	SYNTAX_COMMANDS, /* tmux's or psql's, where it is a value */
	SYNTAX_LOCK,	 /* a lock file, of which only URLs are read */
};

enum node_kind {
	NODE_SETTING, /* a value, a table, or in a shell a command */
	NODE_BARE,    /* a number, a date or a boolean */
	NODE_LIST,
	NODE_HEADING, /* a table whose members stand outside its text */
	NODE_VARIABLE,
	NODE_COMMENT,
};

/* The name of a list's members, and of a command's words. */
#define NODE_ITEM "-"

/* Its text runs from `start` to `end`, and that of its value from `spelt` to `end`. */
struct node {
	enum node_kind kind;
	char *name;
	char *value; /* without quotes and escapes, or NULL */
	const char *start, *spelt, *end;
	struct node *parent; /* NULL for the root */
	struct node *next;   /* in the order of the text */
	size_t index, depth;
};

struct document {
	enum syntax syntax;
	char *text;
	struct node *root, *last;
	const char *at; /* how far it has been read */
};

#define AUTO_DOCUMENT AUTO(document_release)
#define NODES_EACH(item, document)                                                                 \
	for (const struct node *item = (document)->root; item; item = item->next)

/*
 * Reads text in the syntax that a file of this name has. After a failure the document holds what
 * came before the fault. Release it whatever the result.
 */
int document_parse(struct document *document, const char *name, const struct buf *text,
		   struct error *err);
void document_release(struct document *document);

/* Whether it is SYNTAX_SCRIPT or SYNTAX_COMMANDS. There a sourced path is named "source". */
bool document_is_script(const struct document *document);

bool node_is_item(const struct node *node);

/* The node itself, or for an item the list that names it. */
const struct node *node_named(const struct node *node);

/*
 * Whether a selector picks a node: "*"; patterns for the last names of its key path, with slashes
 * between and in any case; or, with no slash, a part of a key on its line.
 */
bool document_selects(const char *selector, const struct node *node);
