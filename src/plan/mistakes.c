#include "plan/mistakes.h"

#include <string.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "repo/reader.h"

/* Appends what the value names to `paths`, and returns whether there is anything. */
static bool find(struct strv *paths, const struct plan *plan, const struct project *project,
		 const char *value)
{
	AUTO_GLOB_RESULT struct glob_result found = { 0 };
	AUTO_FREE char *path = project_resolve(project, value);

	if (file_exists(path)) {
		strv_add(&found.matches, path);
	} else if (glob_has_magic(value)) {
		const char *glob;
		AUTO_FREE char *fixed = glob_split(value, &glob);
		AUTO_FREE char *dir = project_resolve(project, fixed);

		reader_expand_glob(&project->repo, &plan->checkouts, &found, dir, glob,
				   IGNORE_ERROR);
	}
	strv_add_all(paths, strv_items(&found.matches));
	return found.matches.len > 0;
}

/* Whether a value such as /.env names something in the checkout, and nothing at the root. */
static bool is_anchored(struct strv *paths, const struct plan *plan, const struct project *project,
			const char *value)
{
	return *value == '/' && value[1] && find(paths, plan, project, value + 1) &&
	       !find(paths, plan, project, value);
}

/* In a name such as "* copy.txt", the first word would match everything. */
static bool split_list(struct strv *words, const struct setting *line)
{
	strv_split(words, line->value, " ");
	STRV_EACH(word, words) {
		AUTO_FREE char *checked = keys_check_value(line->key, word, IGNORE_ERROR);

		if (!checked || text_made_of(word, "*?/.~"))
			return false;
	}
	return words->len > 1;
}

/* Leaves `values` empty unless only the other reading names something. */
static void reread(struct strv *values, struct strv *paths, const struct plan *plan,
		   const struct project *project, const struct setting *line)
{
	AUTO_STRV struct strv words = { 0 };

	if (is_anchored(paths, plan, project, line->value)) {
		strv_add(values, line->value + 1);
		return;
	}
	if (!split_list(&words, line) || find(paths, plan, project, line->value))
		return;
	STRV_EACH(word, &words) {
		bool anchored = is_anchored(paths, plan, project, word);

		if (!anchored)
			find(paths, plan, project, word);
		strv_add(values, word + anchored);
	}
	if (!paths->len)
		strv_release(values);
}

void mistakes_reread_path(struct strv *values, struct plan *plan, const struct project *project,
			  const struct setting *line)
{
	AUTO_STRV struct strv meant = { 0 }, paths = { 0 };

	if (line->layer != LAYER_PRESET)
		reread(&meant, &paths, plan, project, line);
	if (!meant.len)
		return;
	/* A guess must not stop the launch. */
	bool stops = paths.len > PLAN_MAX_MATCHES ||
		     (line->key != KEY_READONLY && (path_below_any(plan->cwd, &paths) ||
						    path_below_any(project->repo.git_dir, &paths)));
	bool applies = values && !stops;
	AUTO_FREE char *list = strv_join(&meant, ", ");

	strv_take(&plan->warnings,
		  xasprintf("%s: '%s' names nothing, since %s; %s: %s = %s", line->source,
			    line->text,
			    meant.len > 1 ? "only commas separate paths"
					  : "a leading / is the root of the file system",
			    applies ? "it is taken as this, so write" : "write",
			    keys[line->key].name, list));
	if (applies)
		strv_add_all(values, strv_items(&meant));
}

/* Only where a path would start: elsewhere a $ is often meant for a shell that runs later. */
static void warn_of_unexpanded(struct plan *plan, const struct project *project,
			       const struct setting *line)
{
	AUTO_FREE char *value = project_expand(project, line->parts->text);
	AUTO_STRV struct strv paths = { 0 };

	strv_split(&paths, value, ":");
	STRV_EACH(path, &paths) {
		const char *start = path + strspn(path, "${");
		AUTO_FREE char *name = xstrndup(start, strspn(start, TEXT_WORD));

		if (text_after(path, "~/") ||
		    (*path == '$' && env_value(name) && strcmp(name, line->parts->variable) != 0))
			strv_take(&plan->warnings,
				  xasprintf("%s: 'set' does not expand %.*s in %s; write ${HOME}, "
					    "${WORKTREE} or the value in full",
					    line->source, (int)strcspn(path, "/ "), path,
					    line->parts->variable));
	}
}

void mistakes_warn(struct plan *plan, const struct project *project, const struct policy *policy)
{
	SETTINGS_EACH(line, &policy->settings, KEY_WATCH)
		mistakes_reread_path(NULL, plan, project, line);
	SETTINGS_EACH(line, &policy->settings, KEY_SET)
		if (line->layer != LAYER_PRESET)
			warn_of_unexpanded(plan, project, line);
}
