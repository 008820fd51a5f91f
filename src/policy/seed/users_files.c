#include "policy/seed/users_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/glob.h"
#include "base/program.h"
#include "base/text.h"
#include "policy/seed/ssh_alias.h"

void users_files_find(struct strv *paths, const struct project *project, const char *usual)
{
	AUTO_FREE char *path = project_locate(project, usual);
	AUTO_GLOB_RESULT struct glob_result found = { 0 };
	const char *pattern;

	if (!glob_has_magic(usual)) {
		strv_add(paths, path);
		return;
	}
	AUTO_FREE char *dir = glob_split(path, &pattern);
	glob_expand(&found, dir, pattern);
	strv_add_all(paths, strv_items(&found.matches));
}

bool users_file_read(struct document *document, const struct project *project, const char *path,
		     const char *name)
{
	AUTO_BUF struct buf text = { 0 };

	if (!file_exists(path))
		return true;
	AUTO_FREE char *real = program_resolve_trusted(path, &project->writable.roots);
	if (real && file_read_exact(&text, real, MIB, IGNORE_ERROR) == 0)
		document_parse(document, name, &text, IGNORE_ERROR);
	return real != NULL;
}

char *users_file_expand(const char *text, const struct strv *variables, bool bare)
{
	AUTO_BUF struct buf out = { 0 };

	for (const char *dollar; out.len < 64 * KIB && (dollar = strchr(text, '$'));) {
		const char *close = dollar[1] == '{' ? strchr(dollar, '}') : NULL;
		const char *start = dollar + (!close ? 1 : text_after(dollar, "${env.") ? 6 : 2);
		size_t len = strspn(start, close && !bare ? TEXT_WORD ".-" : TEXT_WORD);
		AUTO_FREE char *name = xstrndup(start, len);
		const char *value = close || bare ? env_get(variables, name) : NULL;
		const char *sign = start + len + (start[len] == ':');
		const char *end = close ? close + 1 : start + len;

		buf_add(&out, text, (size_t)(dollar - text));
		text = end;
		if (value && (*value || !close)) {
			buf_adds(&out, value);
		} else if (close && (*sign == '-' || *sign == '=')) {
			AUTO_FREE char *other = xstrndup(sign + 1, strcspn(sign + 1, "}"));
			AUTO_FREE char *plain = users_file_expand(other, variables, bare);

			buf_adds(&out, plain);
		} else {
			buf_add(&out, dollar, (size_t)(end - dollar));
		}
	}
	buf_adds(&out, text);
	return buf_detach(&out);
}

/* The line's words are a selector, a key, and its value with @ for the path. */
static void add_line(struct settings *list, const struct project *project,
		     const struct setting *line, const char *spelt)
{
	const struct strv *words = &line->parts->words;
	AUTO_FREE char *plain = text_fill(spelt, "${user.home}", "~", "${HOME}", "~", "${env.HOME}",
					  "~", "$HOME", "~", "%HOME%", "~", "%d", "~", NULL);
	AUTO_FREE char *path = path_expand(plain, project->repo.home, "/");
	AUTO_FREE char *pattern =
		strv_join(&(struct strv){ words->items + 2, words->len - 2 }, " ");
	AUTO_FREE char *value = text_replace(pattern, "@", path);
	AUTO_FREE char *source = xasprintf("%s, %s", line->source, line->parts->path);
	enum key_id key = KEY_COUNT - 1;

	while (key && strcasecmp(keys[key].name, words->items[1]) != 0)
		key--;
	if (!strchr("~/", *plain) || path_below(project->repo.home, path) ||
	    settings_add(list, key, value, source, LAYER_PRESET, IGNORE_ERROR) < 0)
		return;
	/* As outside, the user's own variable outweighs the file. */
	if (key == KEY_PIN && env_value(list->items[list->len - 1].parts->variable))
		settings_remove(list, list->len - 1);
}

static void add_named(struct settings *list, const struct project *project,
		      const struct setting *line)
{
	AUTO_STRV struct strv files = { 0 };
	bool hides = text_among(line->parts->words.items[1], "hide");

	if (!strcmp(line->parts->path, "~/.ssh/config"))
		ssh_list_config(&files, NULL, project);
	else
		users_files_find(&files, project, line->parts->path);
	STRV_EACH(file, &files) {
		AUTO_DOCUMENT struct document document = { 0 };

		users_file_read(&document, project, file, line->parts->path);
		NODES_EACH(node, &document)
			if (node->value && document_selects(line->parts->words.items[0], node) &&
			    (hides ||
			     path_is_trusted(file, &project->writable.roots, &project->state)))
				add_line(list, project, line, node->value);
	}
}

void users_files_add_named(struct settings *list, const struct project *project)
{
	PRESETS_EACH(preset, &project->presets)
		if (!preset_is(preset, "agent") || preset == project->agent)
			SETTINGS_EACH(line, &preset->settings, KEY_NAMED)
				add_named(list, project, line);
}

void users_files_adopt_proxy(const struct project *project)
{
	SETTINGS_EACH(line, &project->agent->settings, KEY_PROXY_FILE) {
		AUTO_FREE char *path = project_locate(project, line->parts->path);
		AUTO_DOCUMENT struct document document = { 0 };

		if (file_exists(path) &&
		    path_is_trusted(path, &project->writable.roots, &project->state))
			users_file_read(&document, project, path, line->parts->path);
		NODES_EACH(node, &document) {
			/* The lower case wins among the user's own variables. */
			AUTO_FREE char *name = text_lower(xstrdup(node->name));

			if (node->value &&
			    text_among(name, "https_proxy http_proxy all_proxy no_proxy") &&
			    document_selects(line->parts->words.items[0], node))
				setenv(name, node->value, true);
		}
	}
}
