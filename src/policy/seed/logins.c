#include "policy/seed/logins.h"

#include <stdlib.h>
#include <string.h>

#include "base/program.h"
#include "base/text.h"
#include "base/url.h"

#define MAX_LOGINS 256

static const struct {
	const char *name;
	void (*read)(const struct login_source *source);
} formats[] = {
	{ "npmrc", logins_read_npmrc },	  { "yarnrc", logins_read_yarnrc },
	{ "python", logins_read_python }, { "cargo", logins_read_cargo },
	{ "maven", logins_read_maven },
};

static size_t format_of(const char *line)
{
	size_t i = 0;

	while (i < ARRAY_LEN(formats) && (strcspn(line, " \t") != strlen(formats[i].name) ||
					  !text_after(line, formats[i].name)))
		i++;
	return i;
}

char *registry_logins_check(const char *text, struct error *err)
{
	if (format_of(text) < ARRAY_LEN(formats) && strpbrk(text, " \t"))
		return xstrdup(text);
	error_set(err, "'%.200s' is not a format and a file", text);
	error_hint(err, "the formats are npmrc, yarnrc, python, cargo and maven");
	return NULL;
}

struct registry_login *registry_logins_add(const struct login_source *source, const char *url,
					   char *authorization)
{
	AUTO_FREE char *value = authorization;
	AUTO_FREE char *printable = value ? text_escape(value) : NULL;
	AUTO_URL struct url parts = { 0 };

	if (!value || !*value || text_ends(value, " ") || strcmp(value, printable) != 0 || !url ||
	    !url_parse(&parts, url) || !text_among(parts.scheme, "https http") ||
	    source->logins->len == MAX_LOGINS)
		return NULL;

	AUTO_FREE char *authority = url_authority(parts.host, parts.port);
	AUTO_FREE char *path = xstrndup(parts.path, strcspn(parts.path, "?#"));
	struct registry_login *login = ARRAY_PUSH(source->logins->items, source->logins->len);
	login->url = xasprintf("%s://%s%s%s", parts.scheme, authority, path,
			       text_ends(path, "/") ? "" : "/");
	login->authorization = mem_take(&value);
	login->source = xstrdup(source->name);
	return login;
}

/* A dotfile may be a link into the very checkout that the agent works on. */
static char *read_source(const struct project *project, const char *name)
{
	AUTO_BUF struct buf text = { 0 };

	if (!name || *name == '$')
		return xstrdup(name && env_value(name + 1) ? env_value(name + 1) : "");
	AUTO_FREE char *spelt = text_percent_decode(name);
	AUTO_FREE char *path = project_locate(project, spelt);
	AUTO_FREE char *real = program_resolve_trusted(path, &project->writable.roots);
	if (!real || file_read_exact(&text, real, MIB, IGNORE_ERROR) < 0)
		return xstrdup("");
	const char *start = text_after(buf_str(&text), "\xef\xbb\xbf");
	return xstrdup(start ? start : buf_str(&text));
}

void registry_logins_find(struct registry_logins *logins, const struct project *project)
{
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(line, &preset->settings, KEY_LOGIN_FILE) {
			AUTO_STRV struct strv words = { 0 };

			strv_split(&words, line->value, " \t");
			AUTO_FREE char *text = read_source(project, words.items[1]);
			AUTO_FREE char *more = read_source(project, words.items[2]);
			formats[format_of(line->value)].read(&(struct login_source){
				logins, project, words.items[1], text, more });
		}
}

void registry_logins_release(struct registry_logins *logins)
{
	for (size_t i = 0; i < logins->len; i++) {
		free(logins->items[i].url);
		free(logins->items[i].authorization);
		free(logins->items[i].source);
		free(logins->items[i].variable);
		free(logins->items[i].value);
	}
	free(logins->items);
	*logins = (struct registry_logins){ 0 };
}
