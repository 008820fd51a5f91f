#include "agent/redact.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "policy/variables.h"
#include "verdict/secret.h"

#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* Whether a name is that of a proxy setting or a credential. Go's GOPROXY names a registry. */
static bool is_unwanted(const char *start, size_t len, bool keep_credentials)
{
	AUTO_FREE char *name = text_lower(xstrndup(start, len));

	if (strstr(name, "proxy") && !text_among(name, "goproxy gonoproxy"))
		return true;
	if (keep_credentials)
		return false;
	/* Bundler names a credential after its host: BUNDLE_GEMS__EXAMPLE__COM. */
	if (text_after(name, "bundle_") && strstr(name, "__"))
		return !text_after(name, "bundle_mirror__") && !text_after(name, "bundle_build__");
	return secret_name(name) || text_ends(name, "key") || text_ends(name, "keys") ||
	       text_ends(name, "authident");
}

/*
 * Whether the rest of a line only names one of the variables: $NAME or ${NAME}, also with npm's "?"
 * or an empty default. One that is not set inside makes Yarn fail, and pnpm ignore the whole file.
 */
static bool is_reference(const char *value, const struct strv *variables)
{
	AUTO_FREE char *bare = value_unquote(value + strspn(value, " \t"));
	const char *braced = text_after(bare, "${");
	const char *start = braced ? braced : text_after(bare, "$");

	if (!start)
		return false;
	size_t len = strcspn(start, "}?:-");
	AUTO_FREE char *name = xstrndup(start, len);
	return (braced ? text_among(start + len, "} ?} :-} -}") : !start[len]) &&
	       env_get(variables, name);
}

/* Every name that is given a value counts, since TOML puts whole tables on one line. */
static bool sets_unwanted(const char *line, bool keep_credentials, const struct strv *variables)
{
	for (const char *at = line; *at;) {
		size_t len = strspn(at, NAME_CHARS);
		const char *after = at + len + strspn(at + len, "\"' \t");
		bool assigned = *after == '=' ||
				(*after == ':' && (!after[1] || strchr(" \t\r", after[1])));

		if (len && assigned && is_unwanted(at, len, keep_credentials))
			return is_unwanted(at, len, true) || !is_reference(after + 1, variables);
		at += len ? len : 1;
	}
	return false;
}

static size_t line_length(const char *text)
{
	size_t len = strcspn(text, "\n");

	return len + (text[len] == '\n');
}

/* Skips a setting: its line, and the lines that continue its value. */
static const char *skip_setting(const char *text)
{
	size_t indent = strspn(text, " \t");
	bool in_string = false;
	int depth = 0;

	for (;;) {
		size_t len = line_length(text);
		AUTO_FREE char *line = text_trim(xstrndup(text, len));

		for (const char *at = line; (at = strstr(at, "\"\"\"")); at += 3)
			in_string = !in_string;
		depth += text_ends(line, "[") - (*line == ']');
		text += len;
		if (!*text || (!in_string && depth <= 0 && !text_ends(line, "\\") &&
			       strspn(text, " \t") <= indent))
			return text;
	}
}

/* The indentation of the next line that is neither empty nor a comment. */
static size_t next_indent(const char *text)
{
	for (;; text += line_length(text)) {
		size_t indent = strspn(text, " \t");

		if (!text[indent])
			return 0;
		if (!strchr("#\r\n", text[indent]))
			return indent;
	}
}

/*
 * Removes the YAML keys above a dropped setting that have nothing else below them, since Yarn
 * refuses a map that has become null. `indent` is the setting's, and `next` that of what follows.
 */
static void drop_empty_parents(struct buf *out, size_t indent, size_t next)
{
	while (next < indent) {
		const char *text = buf_str(out);
		size_t start = out->len;

		while (start && strchr(" \t\r\n", text[start - 1]))
			start--;
		if (!start || text[start - 1] != ':')
			return;
		while (start && text[start - 1] != '\n')
			start--;
		size_t parent = strspn(text + start, " \t");
		if (parent >= indent || parent < next)
			return;
		buf_resize(out, start);
		indent = parent;
	}
}

static bool keeps_yarn_login(const char *text, const struct strv *variables)
{
	AUTO_STRV struct strv lines = { 0 };

	strv_split(&lines, text, "\n");
	STRV_EACH(line, &lines)
		if (text_after(line, "npmAuth") && !sets_unwanted(line, false, variables))
			return true;
	return false;
}

static void filter_lines(struct buf *out, const char *text, bool keep_credentials,
			 const struct strv *variables)
{
	/* Told always to log in, Yarn sends no request unless it has a token. */
	bool is_anonymous = !keep_credentials && !keeps_yarn_login(text, variables);

	while (*text) {
		size_t len = line_length(text);
		AUTO_FREE char *line = text_trim(xstrndup(text, len));
		bool comment = *line == '#' || *line == ';';

		if ((is_anonymous && text_after(line, "npmAlwaysAuth:")) ||
		    (!comment && sets_unwanted(line, keep_credentials, variables))) {
			size_t indent = strspn(text, " \t");

			text = skip_setting(text);
			drop_empty_parents(out, indent, next_indent(text));
			continue;
		}
		if (!comment)
			buf_add(out, text, len);
		text += len;
	}
}

/* What follows the first `end`. An element that never closes takes the rest with it. */
static const char *skip_past(const char *text, const char *end)
{
	const char *found = strstr(text, end);

	return found ? found + strlen(end) : text + strlen(text);
}

static void filter_xml(struct buf *out, const char *text, bool keep_credentials)
{
	for (const char *tag; (tag = strchr(text, '<'));) {
		AUTO_FREE char *name = xstrndup(tag + 1, strspn(tag + 1, NAME_CHARS));
		AUTO_FREE char *closing = xasprintf("</%s", name);
		const char *end = skip_past(tag, ">");

		buf_add(out, text, (size_t)(tag - text));
		text = end;
		/* Maven's <proxies> and <servers>; NuGet keeps its proxy in <config>. */
		if (text_after(tag, "<!--"))
			text = skip_past(tag, "-->");
		else if (!text_among(name, keep_credentials ? "proxies config"
							    : "proxies config servers") &&
			 !is_unwanted(name, strlen(name), keep_credentials))
			buf_add(out, tag, (size_t)(end - tag));
		else if (end[-2] != '/')
			text = skip_past(skip_past(end, closing), ">");
	}
	buf_adds(out, text);
}

void redact_config(struct buf *out, const char *text, bool keep_credentials,
		   const struct strv *variables)
{
	const char *start = text + strspn(text, "\xef\xbb\xbf \t\r\n");
	AUTO_BUF struct buf kept = { 0 };

	if (*start == '<')
		filter_xml(&kept, text, keep_credentials);
	else
		filter_lines(&kept, text, keep_credentials, variables);
	AUTO_FREE char *result = keep_credentials ? buf_detach(&kept) : url_redact(buf_str(&kept));
	buf_adds(out, result);
}

void redact_list_variables(struct strv *variables, const struct settings *list)
{
	variables_inherit(variables, NULL, list);
	SETTINGS_EACH(setting, list, KEY_ANY)
		if (setting->key == KEY_SET ||
		    (setting->key == KEY_CREDENTIAL && env_value(setting->parts->variable)))
			env_set(variables, setting->parts->variable, "");
}
