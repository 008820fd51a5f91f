#pragma once

/* The scanners behind document_parse(). Each reads from document->at on; false is a fault there. */

#include "base/document.h"

/* A selector is compared with the name of each ancestor, so these bound its cost. */
#define SCAN_MAX_DEPTH 32
#define SCAN_MAX_NAME 512

bool scan_lines(struct document *document);
bool scan_toml(struct document *document);
bool scan_json(struct document *document);
bool scan_xml(struct document *document);
bool scan_shell(struct document *document);
bool scan_code(struct document *document);
bool scan_script(struct document *document);
bool scan_lock(struct document *document);

/* Reads a node's value as TOML, JSON and YAML write one: a string, a list, a table or a word. */
bool scan_value(struct document *document, struct node *node);

/* Reads a quoted string, which the caller frees, or returns NULL. */
char *scan_string(struct document *document);

/* Adds a node whose text runs from `start` to document->at. It takes the name. */
struct node *scan_add(struct document *document, struct node *parent, char *name,
		      const char *start);

/* Reads a comment to the end of its line, or else through `close`. */
void scan_comment(struct document *document, const char *close);

/* Steps over a word, if it comes next on the line. */
bool scan_take(struct document *document, const char *word);
