/*
 * inih cuts lines at 198 bytes, treats indentation as continuation and knows only `;` as a trailing
 * comment, and its versions differ on each. So it never sees the file: a reader cleans each line,
 * and feeds a value in short pieces that the handler joins.
 */
#include "policy/config/inifile.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define NAME_MAX_BYTES 48 /* inih cuts section names at 49 */
#define PIECE_MAX_BYTES 100
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
	const char *next, *end;
	int number;
	char *line;	  /* cleaned; once split, its key */
	const char *rest; /* of the value still to feed, or NULL */
	struct buf value;
	inifile_visit *visit;
	void *context;
	struct error *err;
	bool failed; /* inih takes a reader's NULL for a clean end */
};

/* Pasted text has no-break spaces. Within a word one may be part of a file's name, and stays. */
static char *blank_no_break_spaces(char *line)
{
	for (char *run = line, *end; (run = strstr(run, NO_BREAK_SPACE)); run = end) {
		for (end = run; text_after(end, NO_BREAK_SPACE);)
			end += strlen(NO_BREAK_SPACE);
		if (run == line || strchr(" \t,=[", run[-1]) || strchr(" \t,=]#;", *end))
			memset(run, ' ', (size_t)(end - run));
	}
	return line;
}

static void cut_comment(char *line)
{
	for (char *c = line; *c; c++) {
		bool starts_word = c == line || strchr(" \t", c[-1]);

		if ((*c == '#' || *c == ';') && starts_word) {
			*c = '\0';
			return;
		}
		if ((*c == '"' || *c == '\'') && (starts_word || strchr("=,", c[-1])) &&
		    strchr(c + 1, *c))
			c = strchr(c + 1, *c);
	}
}

/* Takes the next line into reader->line, without its comment. */
static int take_line(struct reader *reader)
{
	const char *start = reader->next, *c = start;

	reader->number++;
	for (; c < reader->end && *c != '\n' && *c != '\r'; c++) {
		if (((unsigned char)*c >= ' ' && *c != 0x7f) || *c == '\t')
			continue;
		if (!*c || (c - start == 2 && (unsigned char)*start >= 0xfe))
			error_set(reader->err, "the file is UTF-16 or binary");
		else
			error_set(reader->err, "the line holds the control character 0x%02x", *c);
		return error_hint(reader->err, "save it as plain UTF-8 text");
	}
	/* Joining files leaves a byte-order mark at the start of a later line. */
	if (c - start >= 3 && !memcmp(start, "\xef\xbb\xbf", 3))
		start += 3;
	mem_replace(&reader->line,
		    text_trim(blank_no_break_spaces(xstrndup(start, (size_t)(c - start)))));
	if (c + 1 < reader->end && c[0] == '\r' && c[1] == '\n')
		c++;
	reader->next = c < reader->end ? c + 1 : c;
	cut_comment(reader->line);
	if (text_is_utf8(text_trim(reader->line)))
		return 0;
	error_set(reader->err, "the line is not UTF-8");
	return error_hint(reader->err,
			  "save the file as UTF-8, not as UTF-16 or in a legacy code page");
}

static int feed_section(struct reader *reader, char *out, size_t size)
{
	char *name = reader->line + 1, *close = strchr(name, ']');

	if (!close || close[1] || close - name > NAME_MAX_BYTES) {
		error_set(reader->err, "'%.100s' is not a section heading", reader->line);
		return error_hint(reader->err,
				  "a heading stands alone on its line, as in: [network]");
	}
	*close = '\0';
	snprintf(out, size, "[%s]\n", text_trim(name));
	return reader->visit(reader->context,
			     &(struct inifile_line){ .number = reader->number, .section = name },
			     reader->err);
}

static int split_key(struct reader *reader)
{
	char *line = reader->line, *equals = line + strcspn(line, "=:");

	if (strspn(line, "<") >= 7 || strspn(line, "=") >= 7 || strspn(line, ">") >= 7 ||
	    strspn(line, "|") >= 7) {
		error_set(reader->err, "the file has merge conflict markers");
		return error_hint(reader->err, "resolve the conflict");
	}
	if (*equals != '=' || equals == line || equals - line > 2 * NAME_MAX_BYTES - 10) {
		error_set(reader->err, "'%.100s' is not of the form key = value", line);
		return error_hint(
			reader->err,
			"every line of a list repeats its key, as in: allow = example.com");
	}
	*equals = '\0';
	text_trim(line);
	reader->rest = text_trim(equals + 1);
	return 0;
}

/* Bars keep inih from trimming a piece, and a `;` can only come straight after one. */
static void feed_piece(struct reader *reader, char *out, size_t size)
{
	const char *rest = reader->rest;
	size_t len = 0;

	while (rest[len] && len < PIECE_MAX_BYTES && (!len || rest[len] != ';'))
		len++;
	snprintf(out, size, "%s=|%.*s|\n", reader->line, (int)len, rest);
	reader->rest = rest[len] ? rest + len : NULL;
}

static char *feed(char *out, int size, void *stream)
{
	struct reader *reader = stream;

	while (!reader->failed && !reader->rest && reader->next < reader->end) {
		reader->failed = take_line(reader) < 0;
		if (reader->failed || !*reader->line)
			continue;
		if (*reader->line != '[') {
			reader->failed = split_key(reader) < 0;
			continue;
		}
		reader->failed = feed_section(reader, out, (size_t)size) < 0;
		if (!reader->failed)
			return out;
	}
	if (reader->failed || !reader->rest)
		return NULL;
	feed_piece(reader, out, (size_t)size);
	return out;
}

static int join_piece(void *user, const char *section, const char *key, const char *piece)
{
	struct reader *reader = user;
	size_t len = strlen(piece);

	if (len < 2 || piece[0] != '|' || piece[len - 1] != '|')
		return 0;
	buf_add(&reader->value, piece + 1, len - 2);
	if (reader->rest)
		return 1;
	struct inifile_line line = { reader->number, section, key, buf_str(&reader->value) };
	reader->failed = reader->visit(reader->context, &line, reader->err) < 0;
	buf_resize(&reader->value, 0);
	return 1;
}

int inifile_parse(const char *text, size_t len, const char *name, inifile_visit *visit,
		  void *context, struct error *err)
{
	struct reader reader = {
		.next = text, .end = text + len, .visit = visit, .context = context, .err = err
	};
	bool refused = ini_parse_stream(feed, &reader, join_piece, &reader) != 0;

	mem_replace(&reader.line, NULL);
	buf_release(&reader.value);
	if (!reader.failed)
		return refused ? error_set(err, "%s is not a valid INI file", name) : 0;
	AUTO_FREE char *place = xasprintf("%s:%d", name, reader.number);
	return error_at(err, place);
}
