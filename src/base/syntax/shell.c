/*
 * sh, bash, zsh and fish, as far as words go. A command is a node, with its words as items. Their
 * values have lost their quotes, and nothing in them is expanded.
 */

#include "base/syntax/scan.h"
#include "base/text.h"

/* After these, a command starts. */
#define KEYWORDS "if then elif else while until do { } ! and or not begin builtin command time"
/* The commands whose words assign variables. */
#define DECLARERS "export declare typeset local readonly env SETUVAR"

struct shell {
	struct document *document;
	size_t depth;
	struct node *command;  /* that is being read, or NULL */
	struct node *variable; /* that fish's `set` is giving its values to */
	char *delimiter;       /* of a here-document that starts on the next line */
	bool wants_delimiter;
};

static bool take_commands(struct document *document, size_t depth);

/* What closes the quotes or braces that start here, inside those that `close` ends; or 0. */
static char closer(const char *at, char close)
{
	if (close == '\'' || close == '`')
		return 0;
	if (text_after(at, "${"))
		return '}';
	return (char)(*at == '`' || *at == '"' || (*at == '\'' && close != '"') ? *at : 0);
}

/* Reads through `close`, or if that is 0 to the end of the word. */
static bool take_text(struct document *document, struct buf *value, char close, size_t depth)
{
	bool is_fish = document->syntax == SYNTAX_FISH;
	const char *start = document->at;
	bool has_escapes =
		close != '\'' || is_fish || (start - document->text > 1 && start[-2] == '$');

	for (const char *at; *(at = document->at) != close;) {
		char inner = closer(at, close);
		/* A command's output, or the members of an array. */
		bool nests = *at == '(' && close != '\'' && close != '`' &&
			     ((is_fish && !close) ||
			      (at > start && (at[-1] == '$' || (at[-1] == '=' && !close))));

		if (!close && !nests && strchr(" \t\r\n;&|<>()", *at))
			return true;
		if (!*at || depth > SCAN_MAX_DEPTH)
			return false;
		if (is_fish && inner == '`')
			inner = 0;
		document->at += *at == '\\' && at[1] && has_escapes ? 2 : 1;
		if (!inner || inner == '}' || inner == '`')
			buf_addc(value, document->at[-1]);
		if (nests ? !take_commands(document, depth + 1)
			  : inner && !take_text(document, value, inner, depth + 1))
			return false;
		if (inner == '}')
			buf_addc(value, '}');
	}
	document->at += close != 0;
	return true;
}

/* A shift in arithmetic looks the same, but no line ends it. */
static void take_here_document(struct shell *shell)
{
	struct document *document = shell->document;
	AUTO_FREE char *delimiter = mem_take(&shell->delimiter);
	const char *start = document->at;

	for (const char *at = start; *at; at += strcspn(at, "\n"), at += *at == '\n') {
		const char *rest = text_after(at + strspn(at, "\t"), delimiter);

		if (!rest || !strchr("\r\n", *rest))
			continue;
		document->at = at - (at > start);
		struct node *node = scan_add(document, document->root, xstrdup(NODE_ITEM), start);
		node->spelt = start;
		node->value = xstrndup(start, (size_t)(node->end - start));
		document->at = rest;
		return;
	}
}

static void name_variable(struct node *node, size_t len)
{
	node->kind = NODE_VARIABLE;
	mem_replace(&node->name, xstrndup(node->value, len));
	len += strspn(node->value + len, "+");
	mem_replace(&node->value, node->value[len] ? xstrdup(node->value + len + 1) : NULL);
}

/* Says what a word is to the command that it stands in. */
static void place_word(struct shell *shell, struct node *node)
{
	const char *word = node->value, *command = shell->command ? shell->command->name : NULL;
	size_t len = strspn(word, TEXT_WORD);
	bool assigns = word[len] == '=' || text_after(word + len, "+=") ||
		       (word[len] == ':' && command && !strcmp(command, "SETUVAR"));
	bool sets = command && shell->document->syntax == SYNTAX_FISH &&
		    text_among(command, "set setenv");

	if (shell->wants_delimiter) {
		shell->wants_delimiter = false;
		mem_replace(&shell->delimiter, xstrdup(word + (*node->start == '-')));
	} else if (len && assigns && (!command || text_among(command, DECLARERS))) {
		name_variable(node, len);
	} else if (shell->variable) {
		shell->variable->end = node->end;
		if (!shell->variable->value)
			shell->variable->value = xstrdup(word);
	} else if (sets && len && !word[len]) {
		name_variable(shell->variable = node, len);
	} else if (!strcmp(word, "{") || (!command && text_among(word, KEYWORDS))) {
		shell->command = NULL;
	} else if (!command) {
		mem_replace(&node->name, xstrndup(word, SCAN_MAX_NAME));
		node->kind = NODE_HEADING;
		shell->command = node;
	}
}

static bool take_word(struct shell *shell)
{
	struct document *document = shell->document;
	struct node *node = scan_add(document, shell->command ? shell->command : document->root,
				     xstrdup(NODE_ITEM), document->at);
	AUTO_BUF struct buf value = { 0 };

	if (!take_text(document, &value, 0, shell->depth)) {
		document->at = node->start;
		return false;
	}
	node->end = document->at;
	node->value = buf_detach(&value);
	place_word(shell, node);
	return true;
}

/* At a depth, reads through the parenthesis that closes the one before document->at. */
static bool take_commands(struct document *document, size_t depth)
{
	struct shell shell = { .document = document, .depth = depth };
	const char *at = document->at, *start = at;
	long parentheses = depth > 0;
	bool is_read = true;

	while (is_read && (!depth || parentheses) &&
	       *(at = document->at += strspn(document->at, " \t\r"))) {
		if (text_after(at, "\\\n") || text_after(at, "\\\r\n")) {
			document->at = strchr(at, '\n') + 1;
		} else if (*at == '#' && (at == start || at[-1] != '(' || strchr(" \t", at[1]))) {
			/* After a parenthesis, it is one of zsh's flags for a pattern. */
			scan_comment(document, NULL);
		} else if (*at == '<' || *at == '>') {
			shell.wants_delimiter = strspn(at, "<") == 2;
			document->at += strspn(at, "<>&");
		} else if (strchr(document->syntax == SYNTAX_FISH ? "\n;&|)" : "\n;&|()", *at)) {
			parentheses += (*at == '(') - (*at == ')');
			shell.command = shell.variable = NULL;
			document->at++;
			if (*at == '\n' && shell.delimiter)
				take_here_document(&shell);
		} else {
			is_read = take_word(&shell);
		}
	}
	mem_replace(&shell.delimiter, NULL);
	return is_read && (!depth || !parentheses);
}

bool scan_shell(struct document *document)
{
	return take_commands(document, 0);
}
