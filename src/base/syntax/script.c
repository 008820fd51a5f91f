/*
 * Editors' scripts, and files of commands such as tmux's, as far as words, strings and comments go.
 * A value is named by the word before it. Nothing spans lines, so a stray quote misleads only one.
 */

#include <ctype.h>
#include <sys/param.h>

#include "base/syntax/scan.h"
#include "base/text.h"

#define LONGEST_FLAG 4
#define SHORTEST_BARE 12
#define SOURCING "source so source-file luafile dofile include $include \\i \\include"

/* The length of the string that starts here, with its quotes, or 0. */
static size_t string_length(const char *at)
{
	const char *close = text_after(at, "[[") ? memmem(at, strcspn(at, "\r\n"), "]]", 2) : NULL;

	if (*at != '"' && *at != '\'')
		return close ? (size_t)(close - at) + 2 : 0;
	/* Vim and SQL double a single quote, and Lua escapes it. */
	for (size_t i = 1; !strchr("\r\n", at[i]); i++)
		if (at[i] == '\\' && !strchr("\r\n", at[i + 1]) &&
		    (*at == '"' || (at[i + 1] == *at && isalnum((unsigned char)at[i + 2]))))
			i++;
		else if (at[i] == *at && at[++i] != *at)
			return i;
	return 0;
}

/* The length of a bare word, less a sign that leads on to a value. */
static size_t word_length(const char *at, bool is_code)
{
	size_t len = strcspn(at, is_code ? " \t\r\n\"'=,|()[]{}" : " \t\r\n\"'");
	bool leads = len == 1 || at[len] == '"' || at[len] == '\'';

	return len - (len && (at[len - 1] == ':' || (at[len - 1] == '=' && leads)));
}

/* Vim's comment starts as a string does. One that opens or closes a block of Lua's must stay. */
static bool starts_comment(const char *at, bool starts_line)
{
	size_t string = string_length(at), mark = *at == '-' ? 2 : 1;

	if (string)
		return starts_line && *at == '"' && isalnum((unsigned char)at[string]);
	return (*at == '"' || *at == '#' || text_after(at, "--")) &&
	       (starts_line || at[mark] == ' ') && !memchr(at, '[', strcspn(at, " \r\n")) &&
	       !memmem(at, strcspn(at, "\r\n"), "]]", 2);
}

/* The name that a word gives to the value after it, or NULL. `signs` stand between the two. */
static const char *name_given(const struct document *document, const char *word, const char *signs,
			      bool is_string, bool follows_string)
{
	if ((!*signs || !strcmp(signs, "(")) && text_among(word, SOURCING))
		return "source";
	if (!*word || text_among(word, "source"))
		return NULL;
	/* As in $NAME, @option, :!NAME and vim.env.NAME. */
	word += text_after(word, "vim.env.") ? strlen("vim.env.") : strspn(word, "$@:!");
	if (document->syntax == SYNTAX_COMMANDS)
		return word;
	bool is_variable = text_made_of(word, TEXT_CAPITALS "0123456789_");

	/* A bare word is code, unless it stands in a shell's NAME=VALUE COMMAND. */
	if (!is_string)
		return is_variable && !strcmp(signs, "=") && *document->at == ' ' ? word : NULL;
	/* As in setenv("NAME", "x") and set_var("a_name", "x"), but not in a list of words. */
	if (strchr(",", *signs))
		return is_variable || (follows_string && strchr(word, '_')) ? word : NULL;
	return text_among(signs, "= : ]= )") ? word : NULL;
}

bool scan_script(struct document *document)
{
	bool is_code = document->syntax == SYNTAX_SCRIPT, starts_line = true;
	bool follows_string = false;
	AUTO_FREE char *word = xstrdup("");
	AUTO_BUF struct buf signs = { 0 };

	for (const char *at; *(at = document->at += strspn(document->at, " \t"));
	     starts_line = strchr("\r\n", *at)) {
		size_t string = string_length(at), len = string ? string : word_length(at, is_code);
		size_t quote = string && *at == '[' ? 2 : string > 0;

		if (starts_comment(at, starts_line)) {
			scan_comment(document, NULL);
			continue;
		}
		document->at += len ? len : 1;
		if (text_after(at, "\\\n") || text_after(at, "\\\r\n"))
			document->at = strchr(at, '\n') + 1;
		if (!len && !strchr("\r\n", *at))
			buf_addc(&signs, *at);
		else if (!len && !is_code)
			*word = '\0';
		/* A continuation, or the "or" before a default, leaves the name in force. */
		if (!len || (len == 1 && *at == '\\') || text_after(at, "or "))
			continue;
		bool is_flag = *at == '-' && len <= LONGEST_FLAG;
		const char *name = is_flag ? NULL
					   : name_given(document, word, buf_str(&signs), string,
							follows_string);

		/* Most words are too short to be a token or a URL with a login. */
		if (name || string || len >= SHORTEST_BARE || !is_code) {
			struct node *node = scan_add(document, document->root,
						     xstrdup(name ? name : NODE_ITEM), at);

			node->spelt = at;
			node->value = xstrndup(at + quote, len - 2 * quote);
		}
		if (!is_flag)
			mem_replace(&word,
				    xstrndup(at + quote, MIN(len - 2 * quote, SCAN_MAX_NAME)));
		follows_string = string;
		buf_resize(&signs, 0);
	}
	return true;
}
