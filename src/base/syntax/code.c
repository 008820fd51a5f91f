/* Build scripts and lock files, which are read only for the URLs that they name. */

#include "base/syntax/scan.h"
#include "base/text.h"

/* A string or a block is named by the word before it, as in: maven { url = uri("...") } */
bool scan_code(struct document *document)
{
	struct node *open = document->root;
	AUTO_FREE char *word = xstrdup("");

	for (const char *at; *(at = document->at);) {
		size_t len = strspn(at, TEXT_WORD);
		char *string = *at == '"' || *at == '\'' ? scan_string(document) : NULL;

		if (string) {
			struct node *node = scan_add(document, open, xstrdup(word), at);

			node->spelt = at;
			node->value = string;
			continue;
		}
		if (*at == '#' || text_after(at, "//") || text_after(at, "/*")) {
			scan_comment(document, at[1] == '*' ? "*/" : NULL);
			continue;
		}
		document->at += len ? len : 1;
		if (len && (len != 3 || strncasecmp(at, "uri", 3) != 0))
			mem_replace(&word, xstrndup(at, len < SCAN_MAX_NAME ? len : SCAN_MAX_NAME));
		if (*at == '{') {
			open = scan_add(document, open, xstrdup(word), at);
			open->kind = NODE_HEADING;
		}
		if (*at == '}' && open->parent)
			open = open->parent;
		if (open->depth > SCAN_MAX_DEPTH)
			return false;
	}
	return true;
}

/* Such a file is large and names few hosts, so a URL is skipped if it starts as the last did. */
bool scan_lock(struct document *document)
{
	const char *last = "";

	for (const char *mark; (mark = strstr(document->at, "://"));) {
		const char *url = mark, *end = mark + 3 + strcspn(mark + 3, "/\"' ,}\r\n");

		while (url > document->at && strchr(TEXT_WORD "+", url[-1]))
			url--;
		const char *key_end = url;
		while (key_end > document->at && strchr("\"':= ", key_end[-1]))
			key_end--;
		const char *key = key_end;
		while (key > document->at && strchr(TEXT_WORD, key[-1]))
			key--;
		document->at = end;
		if (!strncmp(key, last, (size_t)(end - key) + 1))
			continue;
		last = key;
		scan_add(document, document->root, xstrndup(key, (size_t)(key_end - key)), key)
			->value = xstrndup(url, (size_t)(end - url));
	}
	return true;
}
