#include "plan/named.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "base/toml.h"
#include "plan/hidden.h"
#include "plan/visible.h"
#include "policy/seed/mcp.h"
#include "policy/seed/users_files.h"

#define MAX_NAMED 64
/* The members that name something to run or read. A permission may name a file to forbid it. */
#define NAMING                                                                                     \
	"command args notify apiKeyHelper awsAuthRefresh awsCredentialExport otelHeadersHelper "   \
	"headersHelper model_instructions_file experimental_instructions_file config_file "        \
	"model_catalog_json"
#define SCRIPT_ENDINGS ".sh .bash .zsh .py .js .mjs .cjs .ts .rb .pl .jq"

static void add_commands(struct buf *commands, json_t *value, bool is_naming)
{
	if (is_naming && json_is_string(value))
		buf_addf(commands, "%s\n", json_string_value(value));
	JSON_EACH(member, value)
		add_commands(commands, member, is_naming);
	JSON_MEMBERS_EACH(name, member, value)
		add_commands(commands, member, text_among(name, NAMING));
}

static void add_words(struct strv *paths, const struct project *project, const char *text,
		      bool imports)
{
	AUTO_FREE char *braced =
		text_fill(text, "\"", "", "$HOME/", "${HOME}/", "$HOME\"/", "${HOME}/", NULL);
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, braced, " \t\r\n'`;&|<>()=");
	STRV_EACH(word, &words) {
		const char *name = imports ? text_after(word, "@") : word;

		if (!name || !*name || !strchr("~/$", *name) || paths->len >= MAX_NAMED)
			continue;
		AUTO_FREE char *spelt = project_path(project, name);
		AUTO_FREE char *path = path_clean(spelt);
		if (file_exists(path))
			strv_add_new(paths, path);
	}
}

static void read_named(struct strv *paths, const struct project *project,
		       const struct setting *line, const char *file)
{
	AUTO_BUF struct buf text = { 0 }, commands = { 0 };
	AUTO_FREE char *real = path_real(file);
	AUTO_JSON json_t *json = NULL;

	if (line->key == KEY_MCP_FILE)
		json = mcp_read(project, line, real);
	else if (file_read_exact(&text, real, MIB, IGNORE_ERROR) < 0)
		return;
	else if (text_ends(file, ".md"))
		add_words(paths, project, buf_str(&text), true);
	else
		json = text_ends(file, ".toml") ? toml_parse(buf_str(&text))
						: json_loads(buf_str(&text), 0, NULL);
	add_commands(&commands, json, false);
	add_words(paths, project, buf_str(&commands), false);
}

/* Whether the agent's login is at a path, or directly in it. */
static bool holds_login(const struct project *project, const char *path)
{
	AUTO_FREE char *real = path_real(path);

	SETTINGS_EACH(login, &project->agent->settings, KEY_LOGIN) {
		if (!strcmp(path_base(real), path_base(login->value)) ||
		    file_exists_in(real, path_base(login->value)))
			return true;
	}
	return false;
}

static bool is_reachable(const struct plan *plan, const char *path)
{
	AUTO_STRV struct strv steps = { 0 };
	char *real = path_resolve(path, &steps, IGNORE_ERROR);

	if (!real)
		return false;
	strv_take(&steps, real);
	STRV_EACH(step, &steps)
		if (visible_is_unseen(plan, step))
			return false;
	return true;
}

static bool is_in_real_state(const struct project *project, const char *path)
{
	SETTINGS_EACH(line, &project->agent->settings, KEY_REAL_STATE) {
		AUTO_FREE char *dir = project_locate(project, line->value);

		if (path_below(path, dir))
			return true;
	}
	return false;
}

/* The top of the project that a script belongs to, whose other files it may need; or NULL. */
static char *project_of(const struct plan *plan, const char *script)
{
	AUTO_FREE char *dir = path_parent(script);

	for (; !path_below(plan->home, dir); mem_replace(&dir, path_parent(dir)))
		if (file_exists_in(dir, "package.json") || file_exists_in(dir, "pyproject.toml"))
			return mem_take(&dir);
	return NULL;
}

/*
 * Data that a command names, such as history, stays hidden. In the agent's own directory a script
 * comes with its neighbours. A file that an agent could have written shows nothing outside that.
 */
static void keep_named(struct plan *plan, const struct project *project, const char *path,
		       bool is_trusted)
{
	static const char why[] = "named in the agent's settings";
	const char *dot = strrchr(path, '.');
	bool is_own = is_in_real_state(project, path);
	bool is_script = access(path, X_OK) == 0 || (dot && text_among(dot, SCRIPT_ENDINGS));
	bool is_text = dot && text_among(dot, ".md .txt .toml");
	AUTO_FREE char *dir = path_parent(path), *real = path_real(path);

	if (file_is_dir(path) || holds_login(project, path) || !(is_script || is_text) ||
	    (!is_own &&
	     (!is_trusted || path_rules_governing(plan, real)->restriction != RESTRICTION_HOME)))
		return;
	if (is_own && is_script && !holds_login(project, dir))
		visible_keep(plan, project, dir, why);
	if (is_script)
		visible_keep_program(plan, project, path, false);
	visible_keep(plan, project, path, why);
}

static void add_file(struct plan *plan, const struct project *project, const struct setting *line,
		     const char *file)
{
	AUTO_STRV struct strv paths = { 0 };

	read_named(&paths, project, line, file);
	STRV_EACH(path, &paths) {
		if (is_reachable(plan, path) || !path_below(path, plan->home))
			continue;
		keep_named(plan, project, path,
			   path_is_trusted(file, &project->writable.roots, &project->state));
		AUTO_FREE char *top = line->key == KEY_MCP_FILE ? project_of(plan, path) : NULL;
		if (!is_reachable(plan, top ? top : path))
			hidden_warn(plan, top ? top : path,
				    "so what names it in the agent's settings may fail");
	}
}

void named_add(struct plan *plan, const struct project *project)
{
	SETTINGS_EACH(line, &project->agent->settings, KEY_ANY) {
		AUTO_STRV struct strv files = { 0 };

		if (line->key == KEY_KEEP_NAMED || line->key == KEY_MCP_FILE)
			users_files_find(&files, project,
					 line->key == KEY_MCP_FILE ? line->parts->path
								   : line->value);
		STRV_EACH(file, &files)
			add_file(plan, project, line, file);
	}
}

void named_link_state(struct plan *plan, const struct project *project)
{
	const struct settings *preset = &project->agent->settings;

	SETTINGS_EACH(link, preset, KEY_STATE_LINK)
		SETTINGS_EACH(state, preset, KEY_REAL_STATE) {
			const char *name = path_below(state->value, link->parts->path);

			if (!name)
				continue;
			AUTO_FREE char *usual = project_locate(project, link->parts->path);
			AUTO_FREE char *dir = path_real(usual), *path = path_join(dir, name);
			AUTO_FREE char *own = project_path(project, link->parts->destination);
			struct path_rule *rule = path_rules_set(
				plan, path, ACCESS_HIDDEN,
				ORIGIN_BUILT_IN("a link to the agent's private state"));

			mem_replace(&rule->copy, path_join(own, name));
			strv_add(&plan->directories, rule->copy);
		}
}
