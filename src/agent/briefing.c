#include "agent/briefing.h"

#include <string.h>

#include "agent/carry.h"
#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"

#define OPENING "<projbox-sandbox>\n"
#define CLOSING "</projbox-sandbox>\n"
#define MAX_INSTRUCTIONS_BYTES (16 * MIB)
#define MAX_PATHS_LISTED 10

static const char *describe_loopback(const struct plan *plan)
{
	if (plan->platform != PLATFORM_MACOS || plan->loopback_open)
		return "";
	if (plan->dev_port_count)
		return "On localhost you reach your own servers only on the usual development "
		       "ports, such as 3000, 5173 and 8000, if they were free (`loopback = "
		       "dev`).\n";
	return "You cannot reach even your own servers on localhost until the user allows the "
	       "port, or sets `loopback = dev` below [macos].\n";
}

/* It does not name the worktree, since all of a repository's worktrees share the agent's state. */
static char *compose(const struct project *project, const struct plan *plan)
{
	AUTO_BUF struct buf more = { 0 };
	bool hides_home = path_rules_governing(plan, plan->home)->access == ACCESS_HIDDEN;
	size_t count = 0;

	SETTINGS_EACH(line, &project->writable.lines, KEY_WRITE) {
		AUTO_FREE char *path = project_path(project, line->value);
		AUTO_FREE char *shown = text_escape(path);

		if (!path_below(path, plan->root) && !strpbrk(path, "<`") &&
		    count++ < MAX_PATHS_LISTED)
			buf_addf(&more, " `%s`,", shown);
	}
	AUTO_FREE char *text = text_fill(
		embedded_text("templates/briefing.txt"), "@WRITABLE@", buf_str(&more), "@HIDDEN@",
		hides_home
			? "The rest of the home, other projects and the secrets in settings files"
			: "Keys, logins and the secrets in settings files",
		"@CLONE@",
		plan->clone
			? "The worktree is a private copy. The user gets your commits as a branch, "
			  "with what is uncommitted as one more, but no ignored files.\n"
			: "",
		"@LOOPBACK@", describe_loopback(plan), NULL);

	return xasprintf(OPENING "%s" CLOSING, text);
}

static bool is_wanted(const struct project *project, const struct policy *policy)
{
	return project->agent && settings_is(&policy->settings, KEY_BRIEF, "yes");
}

static bool has_file(const struct project *project, const struct policy *policy)
{
	return project->agent && settings_last(&project->agent->settings, KEY_BRIEF_FILE) &&
	       settings_is(&policy->settings, KEY_STATE, "project");
}

/* The file that sets what the arguments would override, or NULL. */
static const char *find_rival(const struct project *project)
{
	SETTINGS_EACH(line, &project->agent->settings, KEY_BRIEF_UNLESS)
		STRV_EACH(name, &line->parts->words) {
			AUTO_FREE char *path = project_locate(project, name);
			AUTO_FREE char *real =
				strchr("~/", *name) ? path_real(path) : xstrdup(path);
			AUTO_BUF struct buf text = { 0 };
			struct error err;

			if (file_read_exact(&text, real, MIB, &err) < 0
				    ? !file_was_missing(&err)
				    : strstr(buf_str(&text), line->parts->path) != NULL)
				return name;
		}
	return NULL;
}

/* `word` is NAME=${BRIEF}. The user may have written NAME=VALUE or NAME VALUE; the last counts. */
static bool join_users_value(struct strv *users, const char *word, const char *text)
{
	AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
	char **value = NULL;

	for (size_t i = 0; i < users->len && strcmp(users->items[i], "--") != 0; i++) {
		const char *rest = text_after(users->items[i], name);

		if (rest && (*rest == '=' || (!*rest && ++i < users->len)))
			value = &users->items[i];
	}
	if (value)
		mem_replace(value, xasprintf("%s\n\n%s", *value, text));
	return value != NULL;
}

int briefing_arguments(struct strv *added, struct strv *users, bool is_bare,
		       const struct project *project, const struct policy *policy,
		       const struct plan *plan, struct error *err)
{
	if (!is_wanted(project, policy) || (has_file(project, policy) && !is_bare))
		return 0;
	const struct settings *preset = &project->agent->settings;
	const char *file = settings_value(preset, KEY_BRIEF_FILE);
	if ((!file && !settings_last(preset, KEY_BRIEF_ARGS)) ||
	    (users->len && settings_find(preset, KEY_SUBCOMMANDS, users->items[0])))
		return 0;

	AUTO_FREE char *composed = compose(project, plan);
	SETTINGS_EACH(word, preset, KEY_BRIEF_ARGS)
		if (text_ends(word->value, "=${BRIEF}") &&
		    join_users_value(users, word->value, composed))
			return 0;
	const char *rival = find_rival(project);
	if (rival || !added || !settings_last(preset, KEY_BRIEF_ARGS)) {
		if (!project->options->quiet)
			notice("the model is not told of the sandbox, since %s%s; to silence this, "
			       "put 'brief = no' below [agent] in your policy",
			       rival ? "that would override " : "this launch has no channel for it",
			       rival ? rival : "");
		return 0;
	}
	AUTO_FREE char *dir = path_join(plan->shared_dir, "brief");
	AUTO_FREE char *path = path_join(dir, file ? path_base(file) : "briefing.md");
	SETTINGS_EACH(word, preset, KEY_BRIEF_ARGS)
		strv_take(added,
			  text_fill(word->value, "${BRIEF_DIR}", dir, "${BRIEF}", composed, NULL));
	return file_replace_exact(path, BUF_OF(composed), 0600, err);
}

/* Appends old without the briefing, and without the blank line that was put before it. */
static void strip(struct buf *text, const struct buf *old)
{
	const char *all = buf_str(old), *start = strstr(all, OPENING);
	const char *end = start ? strstr(start, CLOSING) : NULL;

	if (!end) {
		buf_add(text, all, old->len);
		return;
	}
	end += strlen(CLOSING);
	if (start - all >= 2 && text_after(start - 2, "\n\n") && !*end)
		start -= 2;
	buf_add(text, all, (size_t)(start - all));
	buf_add(text, end, old->len - (size_t)(end - all));
}

/* An agent reads the first of its files that has something in it, so that one gets the text. */
int briefing_store(const struct project *project, const struct policy *policy,
		   const struct plan *plan, struct error *err)
{
	if (!has_file(project, policy))
		return 0;
	const struct settings *preset = &project->agent->settings;
	AUTO_FREE char *pending = is_wanted(project, policy) ? compose(project, plan) : NULL;
	SETTINGS_EACH(line, preset, KEY_BRIEF_FILE) {
		AUTO_FREE char *spelt = project_path(project, line->value);
		AUTO_FREE char *path = path_clean(spelt);
		AUTO_BUF struct buf old = { 0 }, text = { 0 };

		if (!path_below(path, project->agent_state) ||
		    path_same(path, project->agent_state)) {
			error_set(err, "%s: '%s' is not below ${STATE}", line->source, line->value);
			return error_hint(err, "write it as in: brief_file = ${STATE}/AGENTS.md");
		}
		if (file_read_exact(&old, path, MAX_INSTRUCTIONS_BYTES, err) < 0)
			buf_resize(&old, 0);
		strip(&text, &old);
		bool is_blank = !buf_str(&text)[strspn(buf_str(&text), " \t\r\n")];
		if (pending && (!is_blank || line == settings_last(preset, KEY_BRIEF_FILE))) {
			buf_addf(&text, "%s%s", text.len ? "\n\n" : "", pending);
			mem_replace(&pending, NULL);
		}
		if (!buf_equal(&old, &text) &&
		    (text.len ? carry_store(project->agent_state, path, &text, err)
			      : file_remove_exact(path, err)) < 0)
			return -1;
	}
	return 0;
}
