#include "plan/dependencies.h"

#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "plan/copies.h"
#include "plan/hidden.h"
#include "plan/visible.h"
#include "repo/gitdir.h"
#include "verdict/redact.h"

#define GIT_TIMEOUT_MS 10000
#define MAX_UNTRACKED 2000

/* With no patterns to exclude, it lists ignored files too. A longer list is cut short. */
static bool list_untracked(struct strv *names, const struct project *project, const char *dir)
{
	AUTO_STRV struct strv argv = { 0 };
	AUTO_BUF struct buf output = { 0 };

	if (!project_tool(project, "git"))
		return false;
	strv_add_all(&argv, (const char *[]){ project_tool(project, "git"), "-C", dir,
					      "--work-tree=.", "-c", "core.fsmonitor=false",
					      "ls-files", "-z", "--others", "--directory", NULL });
	if (subprocess_output(&output, &argv, &project->tool_env, GIT_TIMEOUT_MS, IGNORE_ERROR) < 0)
		return false;
	strv_add(names, ".git");
	strv_split_nul(names, output.data, output.len);
	return output.len < MIB && names->len <= MAX_UNTRACKED;
}

static void show(struct plan *plan, const struct policy *policy, const struct setting *line,
		 const struct strv *untracked)
{
	path_rules_set(plan, line->value, ACCESS_READ, ORIGIN_BUILT_IN(line->text));
	STRV_EACH(name, untracked) {
		AUTO_FREE char *joined = path_join(line->value, name), *path = path_clean(joined);

		if (path_same(path_rules_governing(plan, path)->path, line->value) &&
		    !settings_find(&policy->settings, KEY_BUILT, path_base(path)))
			path_rules_set(plan, path, ACCESS_HIDDEN,
				       (struct origin){ "untracked in another checkout",
							line->source, LAYER_PRESET,
							RESTRICTION_HIDE });
	}
}

/* What a fetch reads. The rest may hold logins, as may the config. */
static void show_git_dir(struct plan *plan, const struct setting *line)
{
	AUTO_FREE char *config = path_join(line->value, "config");
	AUTO_BUF struct buf text = { 0 }, copy = { 0 };
	AUTO_STRV struct strv entries = { 0 };

	dir_list(&entries, line->value);
	STRV_EACH(entry, &entries)
		if (text_among(path_base(entry),
			       "HEAD objects refs packed-refs reftable shallow") &&
		    !file_is_link(entry))
			path_rules_set(plan, entry, ACCESS_READ, ORIGIN_BUILT_IN(line->text));
	if (file_read_exact(&text, config, MIB, IGNORE_ERROR) == 0 &&
	    redact_text(&copy, "gitconfig", &text, &(struct redact_options){ 0 }, NULL,
			IGNORE_ERROR) == 0)
		plan_show_copy(plan, config, buf_equal(&text, &copy) ? NULL : buf_str(&copy),
			       ORIGIN_BUILT_IN(line->text));
}

void dependencies_show(struct plan *plan, const struct project *project,
		       const struct policy *policy)
{
	SETTINGS_EACH(line, &policy->settings, KEY_LINKED) {
		AUTO_STRV struct strv untracked = { 0 };
		AUTO_FREE char *real = path_real(line->value);

		if (!path_same(real, line->value) ||
		    path_rules_governing(plan, real)->restriction != RESTRICTION_HOME ||
		    visible_is_too_wide(plan, real))
			continue;
		if (gitdir_has_head(real))
			show_git_dir(plan, line);
		else if (text_ends(real, "/objects") || list_untracked(&untracked, project, real))
			show(plan, policy, line, &untracked);
		else
			hidden_warn(plan, real,
				    "since git cannot list its untracked files, or it "
				    "has over 2000");
	}
}
