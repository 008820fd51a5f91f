#include "agent/own_sandbox.h"

#include <string.h>

#include "base/glob.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/config/parse.h"
#include "policy/path_set.h"

/* The most that are read from one list. */
#define MAX_RULES 256

struct reader {
	const struct project *project;
	const struct preset *agent;
	struct settings rules;
	struct strv problems;
	bool is_off;
};

/* The text is untrusted, so the parser must read its line back as this one rule and no other. */
static bool is_one_line(const struct setting *rule)
{
	AUTO_FREE char *escaped = text_escape(rule->text);

	return !strcmp(rule->text, escaped) && parse_gives_only(rule->text, rule->key, rule->value);
}

static char *absolute(const struct project *project, const char *value)
{
	AUTO_FREE char *path = project_path(project, value);

	return path_clean(path);
}

/* A grant is also settled by a restriction: the user has then decided against it. */
static bool is_settled(const struct setting *rule, const struct path_set sets[KEY_COUNT],
		       const struct project *project, const struct policy *policy)
{
	if (rule->key == KEY_HOME)
		return settings_is(&policy->settings, KEY_HOME, rule->value);
	if (settings_find(&policy->settings, rule->key, rule->value))
		return true;
	if (rule->key == KEY_ALLOW || rule->key == KEY_DENY) {
		AUTO_FREE char *host = text_replace(rule->value, "*", "any-name");
		struct target sample;

		return target_parse(&sample, host, 443, IGNORE_ERROR) == 0 &&
		       (ruleset_match(&policy->deny, &sample) ||
			(rule->key == KEY_ALLOW && ruleset_match(&policy->allow, &sample)));
	}
	AUTO_FREE char *path = absolute(project, rule->value), *real = path_real(path);
	if (rule->key == KEY_WRITE &&
	    (path_below(path, project->repo.root) || path_below(path, "/tmp") ||
	     path_set_covers(&sets[KEY_WRITE], path, real)))
		return true;
	return path_set_covers(&sets[KEY_HIDE], path, real) ||
	       path_set_covers(&sets[KEY_BLANK], path, real) ||
	       (rule->key != KEY_HIDE && path_set_covers(&sets[KEY_READONLY], path, real));
}

static void add_unsettled(struct settings *missing, const struct settings *rules,
			  const struct project *project, const struct policy *policy)
{
	struct path_set sets[KEY_COUNT] = { 0 };

	SETTINGS_EACH(line, &policy->settings, KEY_ANY)
		if (line->key == KEY_HIDE || line->key == KEY_BLANK || line->key == KEY_READONLY ||
		    line->key == KEY_WRITE)
			path_set_add(&sets[line->key], project, line);
	SETTINGS_EACH(rule, rules, KEY_ANY)
		if (!is_settled(rule, sets, project, policy))
			settings_copy(missing, rule);
	for (size_t key = 0; key < KEY_COUNT; key++)
		path_set_release(&sets[key]);
}

/* A path as a committed policy would spell it. A relative one starts at dir. */
static char *portable_path(const struct repo *repo, const char *text, const char *dir)
{
	AUTO_FREE char *expanded = path_expand(text, repo->home, dir);
	AUTO_FREE char *path = path_clean(expanded);

	if (text_ends(path, "/**"))
		path[strlen(path) - strlen(strcmp(path, "/**") ? "/**" : "**")] = '\0';
	const char *below = path_below(path, repo->root);
	return below ? xstrdup(*below ? below : ".") : path_pretty(path, repo->home);
}

static bool add_rule(struct reader *reader, enum key_id key, const char *text, const char *dir,
		     const char *source)
{
	const struct repo *repo = &reader->project->repo;
	bool is_path = key != KEY_ALLOW && key != KEY_DENY;
	AUTO_FREE char *value = is_path ? portable_path(repo, text, dir) : xstrdup(text);
	AUTO_FREE char *path = absolute(reader->project, value);
	AUTO_SETTINGS struct settings rule = { 0 };

	/* Such a rule comes with an exception for the worktree, which `hide` cannot make. */
	if (key == KEY_HIDE && path_below(repo->home, path)) {
		key = KEY_HOME;
		mem_replace(&value, xstrdup("hidden"));
	} else if (key == KEY_HIDE && glob_match(path, repo->git_dir, true)) {
		return false;
	}
	if (settings_add(&rule, key, value, source, LAYER_REPO, IGNORE_ERROR) < 0 ||
	    !is_one_line(rule.items))
		return false;
	if (!settings_find(&reader->rules, key, rule.items->value))
		settings_copy(&reader->rules, rule.items);
	return true;
}

static void add_list(struct reader *reader, const json_t *list, enum key_id key, const char *dir,
		     const char *source)
{
	for (size_t i = 0; i < json_array_size(list) && i < MAX_RULES; i++) {
		const char *text = json_string_value(json_array_get(list, i));

		if (text && *text && !add_rule(reader, key, text, dir, source))
			strv_take(&reader->problems,
				  xasprintf("%s: '%.100s' cannot be made a '%s' rule; write one by "
					    "hand, and take it out of that file",
					    source, text, keys[key].name));
	}
	if (json_array_size(list) > MAX_RULES)
		strv_take(&reader->problems, xasprintf("%s: only the first %d '%s' rules are read; "
						       "move the rest to " POLICY_FILE " by hand",
						       source, MAX_RULES, keys[key].name));
}

/* A file that is missing or is not JSON gives the agent no rules either. */
static void read_settings(struct reader *reader, const char *path, const char *dir)
{
	const struct repo *repo = &reader->project->repo;
	const char *in_worktree = path_below(path, repo->root);
	const struct setting *toggle = settings_last(&reader->agent->settings, KEY_SANDBOX_SWITCH);
	AUTO_FREE char *source = in_worktree ? xstrdup(in_worktree) : path_pretty(path, repo->home);
	AUTO_FREE char *real = path_real(path);

	/* A link that leaves the worktree is not followed: the agent could have made it. */
	if (in_worktree && !path_below(real, repo->root))
		return;
	AUTO_JSON json_t *document = json_read_exact(real, POLICY_MAX_BYTES);
	json_t *on = toggle ? project_member(reader->project, document, toggle->parts->path) : NULL;
	if (json_is_boolean(on))
		reader->is_off = json_is_false(on);
	SETTINGS_EACH(rule, &reader->agent->settings, KEY_SANDBOX_RULE) {
		const char *name = strrchr(rule->value, ' ') + 1;
		int key = keys_find(text_among(name, "allow deny") ? "network" : "files", name,
				    IGNORE_ERROR);

		add_list(reader, project_member(reader->project, document, rule->parts->path), key,
			 dir, source);
	}
}

void own_sandbox_missing(struct settings *missing, struct strv *problems,
			 const struct project *project, const struct preset *agent,
			 const struct policy *policy)
{
	struct reader reader = { .project = project, .agent = agent };
	const char *tops[] = { project->repo.root, project->repo.cwd };

	SETTINGS_EACH(file, &agent->settings, KEY_SANDBOX_FILE) {
		if (strchr("~/", *file->value)) {
			AUTO_FREE char *path = project_locate(project, file->value);
			AUTO_FREE char *dir = path_parent(path);

			read_settings(&reader, path, dir);
			continue;
		}
		for (size_t i = path_same(tops[0], tops[1]); i < ARRAY_LEN(tops); i++) {
			AUTO_FREE char *path = path_join(tops[i], file->value);

			read_settings(&reader, path, tops[i]);
		}
	}
	if (!reader.is_off && reader.rules.len)
		add_unsettled(missing, &reader.rules, project, policy);
	if (!reader.is_off)
		strv_add_all(problems, strv_items(&reader.problems));
	settings_release(&reader.rules);
	strv_release(&reader.problems);
}

void own_sandbox_warn(const struct project *project, const struct policy *policy)
{
	AUTO_SETTINGS struct settings missing = { 0 };
	AUTO_STRV struct strv problems = { 0 };

	if (!project->agent)
		return;
	own_sandbox_missing(&missing, &problems, project, project->agent, policy);
	for (size_t i = 0, count; i < missing.len; i += count) {
		const struct setting *first = &missing.items[i];

		for (count = 1;
		     i + count < missing.len && !strcmp(first[count].source, first->source);)
			count++;
		notice("warning: projbox turns off the sandbox that %s sets up, and the policy "
		       "lacks %zu of its rules, such as '%s'; to get them: projbox init",
		       first->source, count, first->text);
	}
	if (problems.len)
		notice("warning: projbox turns off %s's own sandbox; %s", project->agent->name,
		       problems.items[0]);
}
