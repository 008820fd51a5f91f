#include "policy/seed/registry_urls.h"

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/seed/users_files.h"
#include "verdict/host.h"

#define MAX_HOSTS 64
#define MAX_VARIABLES 1024

/* The limits for one toolchain's files, which each reload reads: at the top, and deeper. */
#define MAX_TOP_BYTES (8 * MIB)
#define MAX_DEEP_BYTES (256 * KIB)

struct search {
	struct settings *hosts;
	const struct preset *preset;
	enum layer layer;
};

/* Adds the host of each http or https URL in the value of `name`. True if there was one. */
static bool add_urls(const struct search *search, const char *name, const char *value,
		     const char *source)
{
	bool is_bare = settings_find(&search->preset->settings, KEY_SCHEMELESS, name),
	     found = false;
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, value, " \t\r\n\"'<>,|()");
	STRV_EACH(word, &words) {
		const char *mark = strstr(word, "://"), *start = strstr(word, "http");
		AUTO_FREE char *url =
			mark ? xstrdup(start && start < mark ? start : word)
			     : xasprintf("https://%.*s", (int)strcspn(word, "+"), word);
		struct target target;

		if ((!mark && (!is_bare || !strchr(url, '.'))) || search->hosts->len >= MAX_HOSTS ||
		    !target_read_url(&target, url, "http https"))
			continue;
		AUTO_FREE char *pattern = target_as_pattern(&target);
		if (!settings_find(search->hosts, KEY_ALLOW, pattern))
			settings_add(search->hosts, KEY_ALLOW, pattern, source, search->layer,
				     IGNORE_ERROR);
		found = true;
	}
	return found;
}

/*
 * The variables that a value may name, and Maven's properties. The agent sees the hosts that the
 * checkout asks for, so there only a variable that holds a URL counts.
 */
static void list_variables(struct strv *variables, const struct search *search,
			   const struct document *document)
{
	env_copy_own(variables);
	for (size_t i = search->layer == LAYER_REPO ? variables->len : 0; i-- > 0;)
		if (!text_after(variables->items[i] + strcspn(variables->items[i], "="), "=http"))
			strv_remove(variables, i);
	NODES_EACH(node, document)
		if (node->value && variables->len < MAX_VARIABLES &&
		    document_selects("properties/*", node))
			env_set(variables, node->name, node->value);
}

/* Marks the bytes outside comments that lie from each FROM to the next TO. */
static char *mark_ranges(const struct document *document, const char *range, const char *dots)
{
	AUTO_FREE char *from = xstrndup(range, (size_t)(dots - range));
	AUTO_FREE char *text = xstrdup(document->text);
	char *marks = xcalloc(strlen(text) + 1, 1);

	NODES_EACH(node, document)
		if (node->kind == NODE_COMMENT)
			memset(text + (node->start - document->text), ' ',
			       (size_t)(node->end - node->start));
	for (const char *at = text; *at && (at = strstr(at, from));) {
		const char *to = strstr(at, dots + 2);
		size_t len = to ? (size_t)(to - at) + strlen(dots + 2) : strlen(at);

		memset(marks + (at - text), true, len);
		at += len;
	}
	return marks;
}

/* True if the selector is the whole name of a setting at the top, as a tool's main one is. */
static bool add_selected(const struct search *search, const struct document *document,
			 const char *selector, const char *name)
{
	const char *dots = strstr(selector, ".."), *counted = document->text;
	AUTO_FREE char *marks = dots && dots[2] ? mark_ranges(document, selector, dots) : NULL;
	AUTO_STRV struct strv variables = { 0 };
	bool settled = false;
	int line = 1;

	NODES_EACH(node, document) {
		if (!node->value || !strpbrk(node->value, ":$.") ||
		    (marks ? !memchr(marks + (node->start - document->text), true,
				     (size_t)(node->end - node->start))
			   : !document_selects(selector, node)))
			continue;
		for (; counted < node->start; counted++)
			line += *counted == '\n';
		if (!variables.len && strchr(node->value, '$'))
			list_variables(&variables, search, document);
		AUTO_FREE char *source = xasprintf("%.200s:%d", name, line);
		AUTO_FREE char *value = users_file_expand(node->value, &variables, true);
		settled |= add_urls(search, node->name, value, source) && node->depth == 1 &&
			   !strcmp(node->name, selector);
	}
	return settled;
}

static bool is_users(const struct setting *url_file)
{
	return strchr("~/", *url_file->parts->path) ||
	       text_after(url_file->parts->path, "${PREFIX}");
}

/* ${PREFIX} is where the preset's tool is installed. */
static void locate(struct strv *paths, const struct project *project, const struct preset *preset,
		   const char *usual)
{
	const struct setting *command = settings_last(&preset->settings, KEY_URL_COMMAND);
	const char *tool = command ? project_tool(project, command->parts->path) : NULL;
	AUTO_FREE char *prefix = xasprintf("%s/../..", tool ? tool : "/nowhere/bin/tool");
	AUTO_FREE char *clean = path_clean(prefix);
	AUTO_FREE char *path = text_replace(usual, "${PREFIX}", clean);

	users_files_find(paths, project, path);
}

static bool scan_users_files(const struct search *search, const struct project *project,
			     struct strv *paths)
{
	bool settled = false;

	SETTINGS_EACH(setting, &search->preset->settings, KEY_URL_FILE) {
		const char *usual = setting->parts->path;
		size_t i = paths->len;

		if (is_users(setting))
			locate(paths, project, search->preset, usual);
		for (; i < paths->len; i++) {
			AUTO_DOCUMENT struct document document = { 0 };
			AUTO_FREE char *name = path_pretty(paths->items[i], project->repo.home);

			/* The tool would answer from the agent's file too, so it is not asked. */
			settled |= !users_file_read(&document, project, paths->items[i], usual);
			STRV_EACH(selector, &setting->parts->words)
				settled |= document.root &&
					   add_selected(search, &document, selector, name);
		}
	}
	return settled;
}

/* Asks the first of the preset's tools that is installed and answers. */
static void ask_tool(const struct search *search, const struct project *project,
		     const struct strv *depends)
{
	SETTINGS_EACH(setting, &search->preset->settings, KEY_URL_COMMAND) {
		const char *tool = project_tool(project, setting->parts->path);
		AUTO_STRV struct strv argv = { 0 };

		if (!tool)
			continue;
		strv_add(&argv, tool);
		strv_add_all(&argv, strv_items(&setting->parts->words));
		AUTO_FREE char *answer = project_ask_tool(project, &argv, depends);
		if (add_urls(search, "", answer, setting->source))
			return;
	}
}

void registry_urls_from_user(struct settings *hosts, const struct project *project,
			     const struct preset *preset, bool read_files)
{
	const struct search search = { hosts, preset, LAYER_PRESET };
	AUTO_STRV struct strv files = { 0 }, env = { 0 };
	bool settled = read_files && scan_users_files(&search, project, &files);

	env_copy_own(&env);
	SETTINGS_EACH(setting, &preset->settings, KEY_URL_ENV)
		STRV_EACH(entry, &env) {
			AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));

			if (!env_value(name) || !glob_match(setting->value, name, false))
				continue;
			AUTO_FREE char *source = xasprintf("%s, $%s", setting->source, name);
			settled |= add_urls(&search, name, env_value(name), source);
		}
	if (!settled)
		ask_tool(&search, project, &files);
}

/* A file is skipped if it is larger than the budget, which is then reduced by what was read. */
static void scan_dir(const struct search *search, const struct project *project,
		     const struct value_parts *line, const char *dir, size_t *budget)
{
	AUTO_GLOB_RESULT struct glob_result found = { 0 };

	if (glob_has_magic(line->path))
		glob_expand(&found, dir, line->path);
	else
		strv_take(&found.matches, path_join(dir, line->path));
	for (size_t i = 0; i < found.matches.len && i < MAX_HOSTS; i++) {
		const char *path = found.matches.items[i];
		AUTO_DOCUMENT struct document document = { 0 };
		AUTO_BUF struct buf text = { 0 };

		if (file_read_exact(&text, path, *budget, IGNORE_ERROR) < 0)
			continue;
		*budget -= text.len;
		AUTO_FREE char *name = text_escape(path_below(path, project->repo.root));
		document_parse(&document, path, &text, IGNORE_ERROR);
		STRV_EACH(selector, &line->words)
			add_selected(search, &document, selector, name);
	}
}

void registry_urls_from_checkout(struct settings *hosts, const struct project *project,
				 const struct preset *preset)
{
	const struct search search = { hosts, preset, LAYER_REPO };
	size_t top_budget = MAX_TOP_BYTES, deep_budget = MAX_DEEP_BYTES;

	SETTINGS_EACH(setting, &preset->settings, KEY_URL_FILE) {
		if (is_users(setting))
			continue;
		scan_dir(&search, project, setting->parts, project->repo.root, &top_budget);
		STRV_EACH(dir, &preset->dirs)
			if (!path_same(dir, project->repo.root))
				scan_dir(&search, project, setting->parts, dir, &deep_budget);
	}
}
