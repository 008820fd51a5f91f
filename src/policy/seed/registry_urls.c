#include "policy/seed/registry_urls.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "verdict/host.h"

#define MAX_HOSTS 64

/* The limit for one toolchain's files in subdirectories, which each reload reads. */
#define MAX_DEEP_BYTES (256 * KIB)

/* Adds the host of each http or https URL in text. True if there was one. */
static bool add_urls(struct settings *hosts, const char *text, const char *source, enum layer layer)
{
	bool found = false;

	for (const char *at = text; hosts->len < MAX_HOSTS && (at = strstr(at, "http")); at++) {
		if (!text_after(at, "http://") && !text_after(at, "https://"))
			continue;
		AUTO_FREE char *word = xstrndup(at, strcspn(at, " \t\r\n\"'<>,|)"));
		struct target target;

		at += strlen(word) - 1;
		if (!target_read_url(&target, word, "http https"))
			continue;
		AUTO_FREE char *pattern = target_as_pattern(&target);
		if (!settings_find(hosts, KEY_ALLOW, pattern))
			settings_add(hosts, KEY_ALLOW, pattern, source, layer, IGNORE_ERROR);
		found = true;
	}
	return found;
}

/* Copies the value of a setting, from anywhere in its key: a string, a list, or plain text. */
static char *value_after(const char *at)
{
	at += strcspn(at, " \t=\"'");
	if (*at == '"' || *at == '\'') {
		const char *next = at + 1 + strspn(at + 1, " \t");

		if (*next == ':' || *next == '=')
			at = next;
	}
	at += strspn(at, " \t=:");
	if (*at == '[' || *at == '{')
		return xstrndup(at, strcspn(at, *at == '[' ? "]" : "}"));
	at += *at == '"' || *at == '\'';
	return xstrndup(at, strcspn(at, "\"'#"));
}

struct selector {
	const char *word, *end; /* end is NULL unless it is a range */
	bool inside;
};

/* Appends the parts of a line that lie in the range. An end that is a key brings its value. */
static void select_range(struct buf *selected, struct selector *range, const char *at)
{
	for (size_t count = 0; count < MAX_HOSTS; count++) {
		if (!range->inside && !(at = strstr(at, range->word)))
			return;
		const char *end = strstr(at, range->end);

		range->inside = !end;
		buf_addf(selected, "%.*s ", (int)(end ? (size_t)(end - at) : strlen(at)), at);
		if (!end)
			return;
		at = end + strlen(range->end);
		AUTO_FREE char *value = isalpha((unsigned char)at[-1]) ? value_after(at) : NULL;
		buf_addf(selected, "%s ", value ? value : "");
	}
}

static void select_text(struct buf *selected, struct selector *selector, const char *line)
{
	size_t count = 0;

	if (selector->end) {
		select_range(selected, selector, line);
		return;
	}
	if (!strcmp(selector->word, "*")) {
		buf_adds(selected, line);
		return;
	}
	for (const char *at = line; count++ < MAX_HOSTS && (at = strstr(at, selector->word));) {
		at += strlen(selector->word);
		AUTO_FREE char *value = value_after(at);
		buf_addf(selected, "%s ", value);
	}
}

/*
 * A selector is part of a key whose value counts, `*` for everything, or FROM..TO for the text
 * from one word to another. True if a line started with the word, as a tool's main setting does.
 */
static bool scan_file(struct settings *hosts, const struct buf *text, const char *spelt,
		      const char *name, enum layer layer)
{
	const char *dots = strstr(spelt, "..");
	AUTO_FREE char *word = xstrndup(spelt, dots ? (size_t)(dots - spelt) : strlen(spelt));
	struct selector selector = { word, dots && dots[2] ? dots + 2 : NULL, false };
	bool settled = false;
	int number = 0;

	for (const char *at = buf_str(text); *at;) {
		size_t len = strcspn(at, "\n");
		AUTO_FREE char *line = text_trim(xstrndup(at, len));
		AUTO_BUF struct buf selected = { 0 };

		at += len + (at[len] == '\n');
		number++;
		if (*line == '#' || *line == ';' || text_after(line, "//") ||
		    text_after(line, "<!--"))
			continue;
		select_text(&selected, &selector, line);
		if (selected.len) {
			AUTO_FREE char *source = xasprintf("%.200s:%d", name, number);
			/* Java's properties files write https\://. */
			AUTO_FREE char *plain = text_replace(selected.data, "\\:", ":");

			settled |= add_urls(hosts, plain, source, layer) && text_after(line, word);
		}
	}
	return settled;
}

/* A file is skipped if it is larger than the budget, which is then reduced by what was read. */
static bool scan_path(struct settings *hosts, const struct setting *setting, const char *path,
		      const char *name, enum layer layer, size_t *budget)
{
	AUTO_BUF struct buf text = { 0 };
	bool settled = false;

	if (file_read_exact(&text, path, *budget, IGNORE_ERROR) < 0)
		return false;
	*budget -= text.len;
	STRV_EACH(selector, &setting->parts->words)
		settled |= scan_file(hosts, &text, selector, name, layer);
	return settled;
}

static bool is_users(const struct setting *url_file)
{
	return *url_file->parts->path == '~' || *url_file->parts->path == '/';
}

static bool scan_users_files(struct settings *hosts, const struct project *project,
			     const struct preset *preset, struct strv *paths)
{
	bool settled = false;

	SETTINGS_EACH(setting, &preset->settings, KEY_URL_FILE) {
		if (!is_users(setting))
			continue;
		AUTO_FREE char *path = project_locate(project, setting->parts->path);
		strv_add(paths, path);
		if (!file_exists(path))
			continue;
		/* A dotfile may be a link into the very checkout that the agent works on. */
		mem_replace(&path, program_resolve_trusted(path, &project->writable.roots));
		/* The tool would answer from that file too, so it is not asked. */
		settled |= !path || scan_path(hosts, setting, path, setting->parts->path,
					      LAYER_PRESET, &(size_t){ MIB });
	}
	return settled;
}

/* Asks the first of the preset's tools that is installed and answers. */
static void ask_tool(struct settings *hosts, const struct project *project,
		     const struct preset *preset, const struct strv *depends)
{
	SETTINGS_EACH(setting, &preset->settings, KEY_URL_COMMAND) {
		const char *tool = project_tool(project, setting->parts->path);
		AUTO_STRV struct strv argv = { 0 };

		if (!tool)
			continue;
		strv_add(&argv, tool);
		strv_add_all(&argv, strv_items(&setting->parts->words));
		AUTO_FREE char *answer = project_ask_tool(project, &argv, depends);
		if (add_urls(hosts, answer, setting->source, LAYER_PRESET))
			return;
	}
}

void registry_urls_from_user(struct settings *hosts, const struct project *project,
			     const struct preset *preset, bool read_files)
{
	AUTO_STRV struct strv files = { 0 };
	bool settled = read_files && scan_users_files(hosts, project, preset, &files);

	SETTINGS_EACH(setting, &preset->settings, KEY_URL_ENV) {
		const char *value = env_value(setting->value);
		AUTO_FREE char *source =
			value ? xasprintf("%s, $%s", setting->source, setting->value) : NULL;

		settled |= value && add_urls(hosts, value, source, LAYER_PRESET);
	}
	if (!settled)
		ask_tool(hosts, project, preset, &files);
}

void registry_urls_from_checkout(struct settings *hosts, const struct project *project,
				 const struct preset *preset)
{
	size_t budget = MAX_DEEP_BYTES;

	SETTINGS_EACH(setting, &preset->settings, KEY_URL_FILE) {
		if (is_users(setting))
			continue;
		AUTO_FREE char *top = project_locate(project, setting->parts->path);
		scan_path(hosts, setting, top, setting->parts->path, LAYER_REPO, &(size_t){ MIB });
		STRV_EACH(dir, &preset->dirs) {
			AUTO_FREE char *path = path_join(dir, setting->parts->path);
			AUTO_FREE char *name = text_escape(path_below(path, project->repo.root));

			if (!path_same(dir, project->repo.root))
				scan_path(hosts, setting, path, name, LAYER_REPO, &budget);
		}
	}
}
