/*
 * People write these files by hand too, so an edit only inserts or cuts bytes. Each result is
 * parsed again, to check that it says what was intended.
 */
#include "policy/config/user_rules.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/config/inifile.h"
#include "policy/config/parse.h"

#define HEADING                                                                                    \
	"# Your rules for one repository. 'projbox allow' and 'projbox deny' edit this file.\n"
#define SEPARATORS ", \t"
/* By how many bytes a written value may exceed its canonical form. */
#define SPELLING_SLACK 256

struct document {
	struct buf text;
	struct settings settings;
	char *name;
};

static void document_release(struct document *document)
{
	buf_release(&document->text);
	settings_release(&document->settings);
	mem_replace(&document->name, NULL);
}

static int parse(struct document *document, struct error *err)
{
	settings_release(&document->settings);
	return parse_policy(&document->settings, buf_str(&document->text), document->text.len,
			    document->name, LAYER_RULES, err);
}

/* Replaces the bytes from start to end, if the file then has `count` settings. */
static bool splice(struct document *document, const char *start, const char *end, const char *with,
		   size_t count)
{
	AUTO(document_release) struct document edited = { .name = xstrdup(document->name) };
	const char *text = buf_str(&document->text);

	buf_addf(&edited.text, "%.*s%s%s", (int)(start - text), text, with, end);
	if (parse(&edited, IGNORE_ERROR) < 0 || edited.settings.len != count)
		return false;
	struct document before = *document;
	*document = edited;
	edited = before;
	return true;
}

static const char *next_line(const char *text)
{
	text += strcspn(text, "\r\n");
	return text + (text_after(text, "\r\n") ? 2 : *text != '\0');
}

static const char *find_line(const char *text, int number)
{
	while (--number > 0)
		text = next_line(text);
	return text;
}

static bool spells(const char *start, const char *end, const struct setting *setting)
{
	AUTO_FREE char *written = xstrndup(start, (size_t)(end - start));
	AUTO_FREE char *bare = value_unquote(written);
	AUTO_FREE char *value = keys_check_value(setting->key, bare, IGNORE_ERROR);

	return value && !strcmp(value, setting->value);
}

/* Takes out an item and one separator, or the line if that was its only item. A comment stays. */
static bool cut(struct document *document, size_t index, const char *line, const char *start,
		const char *end)
{
	const struct settings *list = &document->settings;
	int number = list->items[index].line;

	if (index + 1 < list->len && list->items[index + 1].line == number) {
		end += strspn(end, SEPARATORS);
	} else if (index && list->items[index - 1].line == number) {
		while (strchr(SEPARATORS, start[-1]))
			start--;
	} else {
		end += strspn(end, SEPARATORS "\"'");
		bool has_comment = *end == '#' || *end == ';';

		if (!strchr("#;\r\n", *end))
			return false;
		start = has_comment ? line + strspn(line, " \t") : line;
		end = has_comment ? end : next_line(end);
	}
	return splice(document, start, end, "", list->len - 1);
}

static int remove_setting(struct document *document, size_t index, struct error *err)
{
	const struct setting *setting = &document->settings.items[index];
	const char *line = find_line(document->text.data, setting->line);
	const char *line_end = line + strcspn(line, "\r\n");
	size_t longest = strlen(setting->value) + SPELLING_SLACK;

	for (const char *start = line + strcspn(line, "=") + 1; start < line_end; start++) {
		if (!strchr(SEPARATORS "=\"'", start[-1]) || strchr(SEPARATORS, *start))
			continue;
		for (const char *end = start + 1; end <= line_end && end <= start + longest; end++)
			if (strchr(SEPARATORS "\"'\r\n", *end) && spells(start, end, setting) &&
			    cut(document, index, line, start, end))
				return 0;
	}
	error_set(err, "%s: cannot take '%s' out of this line without rewriting it",
		  setting->source, setting->value);
	return error_hint(err, "edit it by hand; nothing was changed");
}

/* Returns a line that is read back as that one value, which the caller frees, or NULL. */
static char *format_line(enum key_id id, const char *value)
{
	static const char *const quotes[][2] = { { "", "" }, { "\"", "\"," }, { "'", "'," } };
	const struct key *key = &keys[id];

	for (size_t i = 0; i < ARRAY_LEN(quotes); i++) {
		AUTO_FREE char *line =
			xasprintf("%s = %s%s%s", key->name, quotes[i][0], value, quotes[i][1]);

		if (parse_gives_only(line, id, value))
			return mem_take(&line);
	}
	return NULL;
}

bool user_rules_can_hold(enum key_id key, const char *value)
{
	AUTO_FREE char *line = format_line(key, value);

	return line != NULL;
}

struct section_end {
	const char *name;
	int line; /* 0 if the file has no such section */
};

static int note_section_end(void *context, const struct inifile_line *line, struct error *err)
{
	struct section_end *end = context;

	(void)err;
	if (!strcasecmp(line->section, end->name))
		end->line = line->number;
	return 0;
}

/* The line goes below the last one of its section, and ends as the file's first line does. */
static int add_setting(struct document *document, const struct setting *setting, struct error *err)
{
	const char *text = buf_str(&document->text);
	const char *newline = text_after(text + strcspn(text, "\r\n"), "\r\n") ? "\r\n" : "\n";
	struct section_end section = { keys[setting->key].section, 0 };
	AUTO_FREE char *line = format_line(setting->key, setting->value);
	AUTO_BUF struct buf added = { 0 };

	if (inifile_parse(text, document->text.len, document->name, note_section_end, &section,
			  err) < 0)
		return -1;
	const char *at = section.line ? find_line(text, section.line + 1) : text + strlen(text);
	if (at > text && !strchr("\r\n", at[-1]))
		buf_adds(&added, newline);
	if (!section.line)
		buf_addf(&added, "[%s]%s", section.name, newline);
	buf_addf(&added, "%s%s", line ? line : "", newline);
	if (splice(document, at, at, added.data, document->settings.len + 1))
		return 0;
	error_set(err, "a policy file cannot hold '%s'", setting->value);
	return error_hint(err, "use a value without quotes or control characters");
}

static bool is_same(const struct project *project, const struct setting *a, const struct setting *b)
{
	if (a->key != b->key || keys[a->key].check != value_path)
		return a->key == b->key && !strcmp(a->value, b->value);
	AUTO_FREE char *first = project_path(project, a->value);
	AUTO_FREE char *second = project_path(project, b->value);
	mem_replace(&first, path_clean(first));
	mem_replace(&second, path_clean(second));
	return path_same(first, second);
}

const struct setting *user_rules_find(const struct project *project, const struct settings *list,
				      const struct setting *wanted)
{
	SETTINGS_EACH(setting, list, wanted->key)
		if (is_same(project, setting, wanted))
			return setting;
	return NULL;
}

static int apply(struct document *document, const struct project *project, struct rules_edit *edit,
		 struct error *err)
{
	SETTINGS_EACH(setting, &document->settings, KEY_ANY)
		if (user_rules_find(project, &edit->remove, setting))
			settings_copy(&edit->removed, setting);
	for (size_t i = 0; i < document->settings.len;) {
		if (!user_rules_find(project, &edit->remove, &document->settings.items[i]))
			i++;
		else if (remove_setting(document, i, err) < 0)
			return -1;
	}
	SETTINGS_EACH(setting, &edit->add, KEY_ANY)
		if (!user_rules_find(project, &document->settings, setting) &&
		    add_setting(document, setting, err) < 0)
			return -1;
	if (document->text.len <= POLICY_MAX_BYTES)
		return 0;
	error_set(err, "%s would grow past 1 MiB", document->name);
	return error_hint(err, "remove some of its lines, or use wildcards");
}

int user_rules_edit(const struct project *project, struct rules_edit *edit, struct error *err)
{
	const struct state *state = &project->state;
	AUTO_FREE char *path = edit->global ? path_join(state->config_dir, "config.ini")
					    : xstrdup(project->rules_file);
	AUTO_CLOSE int lock = edit->global ? state_lock_config(state, err) : state_lock(state, err);
	AUTO(document_release)
	struct document document = { .name = path_pretty(path, project->repo.home) };

	if (lock < 0 ||
	    (file_read(&document.text, path, POLICY_MAX_BYTES, err) < 0 && !file_was_missing(err)))
		return -1;
	if (!document.text.len && !edit->global)
		buf_adds(&document.text, HEADING);
	if (parse(&document, err) < 0)
		return -1;
	size_t before = document.settings.len;
	if (apply(&document, project, edit, err) < 0)
		return -1;
	if (!edit->removed.len && document.settings.len == before)
		return 0;
	if (file_exists(path) && access(path, W_OK) < 0) {
		error_errno(err, "cannot change %s", document.name);
		return error_hint(err, "make it writable, or edit what it is generated from");
	}
	return file_replace(path, &document.text, 0600, err);
}
