#include "sandbox/sbpl.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

/* The paths of one rule compile to one object of at most 64 KiB, and each may take 1 KiB twice. */
#define FILTERS_PER_RULE 24

size_t sbpl_parameter(struct sbpl *out, const char *path)
{
	struct strv *parameters = &out->profile->parameters;

	for (size_t i = parameters->len; i > 0; i--)
		if (!strcmp(strchr(parameters->items[i - 1], '=') + 1, path))
			return i;
	strv_take(parameters, xasprintf("PATH_%zu=%s", parameters->len + 1, path));
	return parameters->len;
}

void sbpl_add(struct sbpl *out, const char *head, const char *filter, const char *path)
{
	struct buf *text = &out->profile->text;

	if (out->head && (strcmp(out->head, head) != 0 || out->filters == FILTERS_PER_RULE))
		sbpl_end(out);
	if (!out->head)
		buf_addf(text, "(%s", head);
	out->head = head;
	out->filters++;
	buf_adds(text, "\n  ");
	for (bool quoted = false; *filter; filter++) {
		if (*filter == '"')
			quoted = !quoted;
		if (*filter == '@' && !quoted)
			buf_addf(text, "(param \"PATH_%zu\")", sbpl_parameter(out, path));
		else
			buf_addc(text, *filter);
	}
}

void sbpl_end(struct sbpl *out)
{
	if (!out->head)
		return;
	if (text_after(out->head, "deny"))
		buf_addf(&out->profile->text, "\n  %s", out->tag);
	buf_adds(&out->profile->text, ")\n");
	out->head = NULL;
	out->filters = 0;
}

static void add_character(struct buf *regex, unsigned char c)
{
	if (c >= 0x80) {
		/* The name on disk may be in another Unicode form, of another length. */
		if (!text_ends(buf_str(regex), "[^/]+"))
			buf_adds(regex, "[^/]+");
	} else if (isalpha(c)) {
		buf_addf(regex, "[%c%c]", tolower(c), toupper(c));
	} else if (strchr(".$+*?(){}|", c)) {
		buf_addf(regex, "[%c]", c);
	} else if (strchr("[]^", c)) {
		buf_addf(regex, "\\\\%c", c);
	} else if (!isprint(c) || c == '"' || c == '\\') {
		buf_adds(regex, "[^/]");
	} else {
		buf_addc(regex, (char)c);
	}
}

/* The length of the bracket expression that starts glob, or 0 if it is never closed. */
static size_t bracket_length(const char *glob)
{
	const char *at = glob + 1;

	at += *at == '!' || *at == '^';
	for (at += *at == ']'; *at && *at != ']'; at++) {
		const char *class_end = text_after(at, "[:") ? strstr(at + 2, ":]") : NULL;

		if (class_end)
			at = class_end + 1;
		else if (*at == '\\' && at[1])
			at++;
	}
	return *at ? (size_t)(at - glob) + 1 : 0;
}

static bool bracket_matches(const char *bracket, int c)
{
	return fnmatch(bracket, (char[]){ (char)c, '\0' }, 0) == 0;
}

/* Lists the members one by one, so that nothing rests on how Seatbelt reads ranges and classes. */
static void add_bracket(struct buf *regex, const char *bracket)
{
	bool negated = bracket[1] == '!' || bracket[1] == '^';
	AUTO_BUF struct buf members = { 0 };
	bool exact = true;

	for (const char *at = bracket; *at; at++) {
		if ((unsigned char)*at >= 0x80) {
			buf_adds(regex, "[^/]+");
			return;
		}
	}
	for (int c = 1; c < 0x80; c++) {
		bool listed = negated ? !bracket_matches(bracket, c)
				      : bracket_matches(bracket, tolower(c)) ||
						bracket_matches(bracket, toupper(c));

		if (listed && (isalnum(c) || c == '.' || c == '_'))
			buf_addc(&members, (char)c);
		else if (listed && c != '/')
			exact = false;
	}
	if (negated)
		buf_addf(regex, "[^/%s]", buf_str(&members));
	else if (exact && members.len)
		buf_addf(regex, "[%s]", members.data);
	else
		buf_adds(regex, "[^/]");
}

static void add_component(struct buf *regex, const char *glob)
{
	buf_addc(regex, '/');
	for (; *glob; glob++) {
		size_t len = *glob == '[' ? bracket_length(glob) : 0;

		if (len) {
			AUTO_FREE char *bracket = xstrndup(glob, len);

			add_bracket(regex, bracket);
			glob += len - 1;
		} else if (*glob == '*' || *glob == '?') {
			buf_adds(regex, *glob == '*' ? "[^/]*" : "[^/]");
		} else {
			glob += *glob == '\\' && glob[1];
			add_character(regex, (unsigned char)*glob);
		}
	}
}

char *sbpl_glob_regex(const char *dir, const char *glob)
{
	struct buf regex = { 0 };

	buf_addc(&regex, '^');
	for (; *dir; dir++)
		if (*dir == '/' && dir[1])
			buf_adds(&regex, "/[^/]+");
	for (; *glob; glob += strspn(glob, "/")) {
		AUTO_FREE char *component = xstrndup(glob, strcspn(glob, "/"));

		if (!strcmp(component, "**"))
			buf_adds(&regex, "(/[^/]+)*");
		else
			add_component(&regex, component);
		glob += strlen(component);
	}
	buf_adds(&regex, "(/[^/]+)*$");
	return buf_detach(&regex);
}
