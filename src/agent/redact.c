#include "agent/redact.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"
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

/* Every name that is given a value counts, since TOML puts whole tables on one line. */
static bool sets_unwanted(const char *line, bool keep_credentials)
{
	for (const char *at = line; *at;) {
		size_t len = strspn(at, NAME_CHARS);
		const char *after = at + len + strspn(at + len, "\"' \t");
		bool assigned = *after == '=' ||
				(*after == ':' && (!after[1] || strchr(" \t\r", after[1])));

		if (len && assigned && is_unwanted(at, len, keep_credentials))
			return true;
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

static void filter_lines(struct buf *out, const char *text, bool keep_credentials)
{
	while (*text) {
		size_t len = line_length(text);
		AUTO_FREE char *line = text_trim(xstrndup(text, len));
		bool comment = *line == '#' || *line == ';';

		if (!comment && sets_unwanted(line, keep_credentials)) {
			text = skip_setting(text);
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

void redact_config(struct buf *out, const char *text, bool keep_credentials)
{
	const char *start = text + strspn(text, "\xef\xbb\xbf \t\r\n");
	AUTO_BUF struct buf kept = { 0 };

	if (*start == '<')
		filter_xml(&kept, text, keep_credentials);
	else
		filter_lines(&kept, text, keep_credentials);
	AUTO_FREE char *result = keep_credentials ? buf_detach(&kept) : url_redact(buf_str(&kept));
	buf_adds(out, result);
}
