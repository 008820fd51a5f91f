#include "plan/agent_scripts.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_NAMED 64

/* Only commands count: a permission rule may name a file just to forbid it. */
static void add_commands(struct buf *commands, json_t *value)
{
	const char *name;
	json_t *member;
	size_t i;

	json_array_foreach(value, i, member)
		add_commands(commands, member);
	json_object_foreach(value, name, member) {
		if (json_is_string(member) && !strcmp(name, "command"))
			buf_addf(commands, "%s\n", json_string_value(member));
		add_commands(commands, member);
	}
}

static void add_words(struct strv *paths, const struct project *project, const char *text,
		      const char *dir, bool imports)
{
	AUTO_FREE char *unquoted = text_replace(text, "\"", "");
	AUTO_FREE char *braced = text_replace(unquoted, "$HOME/", "${HOME}/");
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, braced, " \t\r\n'`;&|<>()=");
	STRV_EACH(word, &words) {
		const char *name = imports ? text_after(word, "@") : word;

		if (!name || !*name || !strchr("~/$", *name) || paths->len >= MAX_NAMED)
			continue;
		AUTO_FREE char *spelt = project_path(project, name);
		AUTO_FREE char *path = path_clean(spelt);
		if (path_below(path, dir) && file_exists(path) && !file_is_dir(path))
			strv_add_new(paths, path);
	}
}

void agent_scripts_find(struct strv *paths, const struct project *project)
{
	SETTINGS_EACH(setting, &project->agent->settings, KEY_KEEP_NAMED) {
		AUTO_FREE char *spelt = project_locate(project, setting->value);
		AUTO_FREE char *file = path_clean(spelt);
		AUTO_FREE char *dir = path_parent(file);
		AUTO_FREE char *mention = xasprintf("/%s/", path_base(dir));
		AUTO_BUF struct buf text = { 0 };
		AUTO_BUF struct buf commands = { 0 };
		struct error ignored;

		if (file_read(&text, file, MIB, &ignored) < 0 || !strstr(buf_str(&text), mention))
			continue;
		bool imports = text_ends(file, ".md");
		AUTO_JSON json_t *json = imports ? NULL : json_loads(buf_str(&text), 0, NULL);
		add_commands(&commands, json);
		add_words(paths, project, buf_str(imports ? &text : &commands), dir, imports);
	}
}
