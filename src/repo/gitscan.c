#include "repo/gitscan.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Every key repeats its section name, so a small file could expand to terabytes of keys. */
#define MAX_KEY_BYTES(text_len) (4 * (text_len) + 256 * KIB)
#define MAX_ITEMS 250000

/* As in git, CRLF and the end of the text read as a newline. */
static char peek(const struct gitscan *scan)
{
	const char *at = buf_str(scan->text) + scan->end;

	if (scan->end == scan->text->len || (at[0] == '\r' && at[1] == '\n'))
		return '\n';
	return *at;
}

static char take(struct gitscan *scan)
{
	char c = peek(scan);

	if (scan->end < scan->text->len)
		scan->end += c == scan->text->data[scan->end] ? 1 : 2;
	return c;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static bool is_name_char(char c)
{
	return (unsigned char)c < 0x80 && (isalnum((unsigned char)c) || c == '-');
}

static bool read_heading(struct gitscan *scan)
{
	struct buf *section = &scan->section;

	buf_resize(section, 0);
	take(scan);
	while (is_name_char(peek(scan)) || peek(scan) == '.')
		buf_addc(section, (char)tolower(take(scan)));
	if (is_blank(peek(scan))) {
		while (is_blank(peek(scan)))
			take(scan);
		if (take(scan) != '"')
			return false;
		buf_addc(section, '.');
		for (char c; (c = take(scan)) != '"'; buf_addc(section, c)) {
			if (c == '\\')
				c = take(scan);
			if (c == '\n' || !c)
				return false;
		}
	}
	buf_addc(section, '.');
	return section->len > 1 && take(scan) == ']';
}

static bool read_value(struct gitscan *scan)
{
	static const char escapes[] = "tbn\\\"", escaped[] = "\t\b\n\\\"";
	size_t len = 0; /* without the blanks at the end */
	bool quoted = false;

	while (peek(scan) != '\n' && (quoted || (peek(scan) != '#' && peek(scan) != ';'))) {
		char c = take(scan);

		if (is_blank(c) && !quoted) {
			if (scan->value.len)
				buf_addc(&scan->value, c);
			continue;
		}
		if (c == '"') {
			quoted = !quoted;
		} else if (c == '\\') {
			c = take(scan);
			const char *known = strchr(escapes, c);
			if (known)
				buf_addc(&scan->value, escaped[known - escapes]);
			else if (c != '\n')
				return false;
		} else {
			buf_addc(&scan->value, c);
		}
		if (!c)
			return false;
		len = scan->value.len;
	}
	buf_resize(&scan->value, len);
	return !quoted;
}

static bool read_entry(struct gitscan *scan)
{
	if (!is_name_char(peek(scan)) || !isalpha(peek(scan)))
		return false;
	buf_resize(&scan->key, 0);
	buf_resize(&scan->value, 0);
	buf_adds(&scan->key, buf_str(&scan->section));
	while (is_name_char(peek(scan)))
		buf_addc(&scan->key, (char)tolower(take(scan)));
	scan->key_bytes += scan->key.len;
	while (peek(scan) == ' ' || peek(scan) == '\t')
		take(scan);
	if (peek(scan) != '\n')
		return take(scan) == '=' && read_value(scan);
	buf_adds(&scan->value, "true");
	return true;
}

int gitscan_next(struct gitscan *scan, struct error *err)
{
	if (!scan->end && text_after(buf_str(scan->text), BYTE_ORDER_MARK))
		scan->end = strlen(BYTE_ORDER_MARK);
	for (char c; (c = peek(scan)) == '\n' || is_blank(c) || c == '#' || c == ';'; take(scan)) {
		if (scan->end == scan->text->len)
			return 0;
		if (c != '#' && c != ';')
			continue;
		while (peek(scan) != '\n')
			take(scan);
	}
	scan->start = scan->end;
	scan->is_heading = peek(scan) == '[';
	if (scan->is_heading ? !read_heading(scan) : !read_entry(scan)) {
		size_t line = 1;

		for (size_t i = 0; i < scan->start; i++)
			line += scan->text->data[i] == '\n';
		return error_set(err, "line %zu is not valid git config", line);
	}
	if (++scan->items > MAX_ITEMS || scan->key_bytes > MAX_KEY_BYTES(scan->text->len))
		return error_set(err, "it has too many keys");
	return 1;
}

void gitscan_release(struct gitscan *scan)
{
	buf_release(&scan->section);
	buf_release(&scan->key);
	buf_release(&scan->value);
}
