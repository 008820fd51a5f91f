#include "base/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

void output_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *safe = text_escape_formatted(format, args);
	va_end(args);
	puts(safe);
}

void output_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}

static void print_escaped(const char *text, size_t len)
{
	for (size_t at = 0; at < len; at++) {
		AUTO_FREE char *piece = xstrndup(text + at, strcspn(text + at, "\t\n"));
		AUTO_FREE char *safe = text_escape(piece);

		at += strlen(piece);
		printf("%s%.1s", safe, text + at);
	}
}

void output_copy(int fd, uint64_t *offset)
{
	bool escapes = isatty(STDOUT_FILENO);
	AUTO_BUF struct buf part = { 0 };

	for (ssize_t got; (got = pread(fd, buf_reserve(&part, MIB), MIB, (off_t)*offset)) > 0;) {
		size_t len = (size_t)got;

		/* A full part may end in the middle of a character. */
		while (escapes && got == MIB && len > MIB - 4 && (part.data[--len] & 0xc0) == 0x80)
			continue;
		buf_resize(&part, len);
		if (escapes)
			print_escaped(part.data, len);
		else
			fwrite(part.data, 1, len, stdout);
		*offset += len;
		buf_resize(&part, 0);
	}
	fflush(stdout);
}

void output_table(const char *const *headings, const struct strv *rows)
{
	AUTO_STRV struct strv cells = { 0 };

	strv_add_all(&cells, headings);
	size_t columns = cells.len;
	AUTO_FREE size_t *widths = xcalloc(columns, sizeof(*widths));
	STRV_EACH(cell, rows)
		strv_take(&cells, text_escape(cell));
	for (size_t i = 0; columns && i < cells.len; i++)
		if (strlen(cells.items[i]) > widths[i % columns])
			widths[i % columns] = strlen(cells.items[i]);
	for (size_t i = 0; columns && i < cells.len; i++) {
		if ((i + 1) % columns)
			printf("%-*s  ", (int)widths[i % columns], cells.items[i]);
		else
			puts(cells.items[i]);
	}
}
