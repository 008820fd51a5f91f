/* An element is a node, and so is each attribute. <add key="K" value="V"/> reads as K = V. */

#include "base/syntax/scan.h"
#include "base/text.h"

#define BLANKS " \t\r\n"

static char *decode(const char *text)
{
	return text_trim(text_fill(text, "&lt;", "<", "&gt;", ">", "&quot;", "\"", "&apos;", "'",
				   "&amp;", "&", NULL));
}

static char *take_name(struct document *document)
{
	const char *start = document->at;

	document->at += strcspn(start, BLANKS "=/>");
	return xstrndup(start, (size_t)(document->at - start));
}

static bool take_attribute(struct document *document, struct node *element)
{
	const char *start = document->at;
	AUTO_FREE char *name = take_name(document);
	const char *open = document->at + strspn(document->at, BLANKS "=");
	const char *close = *open == '"' || *open == '\'' ? strchr(open + 1, *open) : NULL;

	if (!close)
		return false;
	AUTO_FREE char *spelt = xstrndup(open + 1, (size_t)(close - open) - 1);
	document->at = close + 1;
	if (!strcmp(name, "key")) {
		mem_replace(&element->name, xstrndup(spelt, SCAN_MAX_NAME));
		return true;
	}
	struct node *node = !strcmp(name, "value")
				    ? element
				    : scan_add(document, element, mem_take(&name), start);
	node->spelt = open;
	mem_replace(&node->value, decode(spelt));
	return true;
}

static struct node *take_start_tag(struct document *document, struct node *parent)
{
	const char *start = document->at++;
	struct node *node = scan_add(document, parent, take_name(document), start);

	while (!strchr("/>", *(document->at += strspn(document->at, BLANKS))))
		if (!take_attribute(document, node))
			return NULL;
	return node->depth <= SCAN_MAX_DEPTH ? node : NULL;
}

bool scan_xml(struct document *document)
{
	struct node *open = document->root, *leaf = NULL;
	AUTO_BUF struct buf text = { 0 }; /* of the leaf */

	for (const char *at, *end; (at = strchr(document->at, '<'));) {
		const char *data = text_after(at, "<![CDATA[");

		buf_add(&text, document->at, (size_t)(at - document->at));
		document->at = at;
		if (text_after(at, "<!--")) {
			scan_comment(document, "-->");
			continue;
		}
		bool opens = !strchr("/!?", at[1]);
		if (opens && !(open = leaf = take_start_tag(document, open)))
			return false;
		if (!(end = strstr(document->at, data ? "]]>" : ">")) ||
		    (at[1] == '/' && !open->parent))
			return false;
		if (opens)
			buf_resize(&text, 0);
		if (data)
			buf_add(&text, data, (size_t)(end - data));
		document->at = end + (data ? 3 : 1);
		if (at[1] != '/' && !(opens && end[-1] == '/'))
			continue;
		if (open == leaf && !open->value && text.len)
			open->value = decode(text.data);
		open->end = document->at;
		open = open->parent;
	}
	return !open->parent;
}
