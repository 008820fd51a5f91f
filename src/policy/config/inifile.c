/*
 * inih cuts lines at 198 bytes, treats indentation as continuation and knows only `;` as a trailing
 * comment, and its versions differ on each. So a reader cleans each line and passes inih only the
 * heading or the key. The value, which may be of any length, stays in the reader.
 */
#include "policy/config/inifile.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define NAME_MAX_BYTES 48 /* inih cuts section names at 49 */
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
	const char *next, *end;
	int number;
	char *line;	   /* cleaned; once split, its key */
	const char *value; /* of that key */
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
	for (char *c = line; (c = strpbrk(c, "#;\"'")); c++) {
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
	mem_replace(&reader->line, blank_no_break_spaces(xstrndup(start, (size_t)(c - start))));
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

static int feed_key(struct reader *reader, char *out, size_t size)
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
	reader->value = text_trim(equals + 1);
	snprintf(out, size, "%s=\n", text_trim(line));
	return 0;
}

static char *feed(char *out, int size, void *stream)
{
	struct reader *reader = stream;

	while (!reader->failed && reader->next < reader->end) {
		if (take_line(reader) < 0)
			reader->failed = true;
		else if (*reader->line == '[')
			reader->failed = feed_section(reader, out, (size_t)size) < 0;
		else if (*reader->line)
			reader->failed = feed_key(reader, out, (size_t)size) < 0;
		else
			continue;
		return reader->failed ? NULL : out;
	}
	return NULL;
}

static int visit_key(void *user, const char *section, const char *key, const char *empty)
{
	struct reader *reader = user;
	struct inifile_line line = { reader->number, section, key, reader->value };

	(void)empty;
	reader->failed = reader->visit(reader->context, &line, reader->err) < 0;
	return 1;
}

int inifile_parse(const char *text, size_t len, const char *name, inifile_visit *visit,
		  void *context, struct error *err)
{
	struct reader reader = {
		.next = text, .end = text + len, .visit = visit, .context = context, .err = err
	};
	bool refused = ini_parse_stream(feed, &reader, visit_key, &reader) != 0;

	mem_replace(&reader.line, NULL);
	if (!reader.failed)
		return refused ? error_set(err, "%s is not a valid INI file", name) : 0;
	AUTO_FREE char *place = xasprintf("%s:%d", name, reader.number);
	return error_at(err, place);
}
