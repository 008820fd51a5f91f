#include "agent/omissions.h"

#include <fnmatch.h>

#include "base/path.h"
#include "plan/path_rules.h"

#define MAX_NAMED 20

static bool is_accounted_for(const struct project *project, const struct plan *plan,
			     const char *entry)
{
	AUTO_FREE char *real = path_real(entry);

	if (path_rules_governing(plan, real)->access != ACCESS_HIDDEN ||
	    path_rules_has_rule_below(plan, real) ||
	    path_set_covers(&plan->user_hidden, entry, real))
		return true;
	SETTINGS_EACH(line, &project->agent->settings, KEY_ANY) {
		AUTO_FREE char *source = keys[line->key].group == GROUP_IMPORT
						 ? project_locate(project, line->parts->path)
						 : NULL;

		if (source && (path_below(source, entry) || path_below(entry, source) ||
			       !fnmatch(source, entry, FNM_PATHNAME)))
			return true;
		if ((line->key == KEY_LEFT_OUT || line->key == KEY_LOGIN) &&
		    !fnmatch(path_base(line->value), path_base(entry), 0))
			return true;
	}
	return false;
}

void omissions_name(const struct project *project, const struct plan *plan)
{
	AUTO_STRV struct strv entries = { 0 }, names = { 0 };

	if (!settings_last(&project->agent->settings, KEY_LEFT_OUT))
		return;
	SETTINGS_EACH(line, &project->agent->settings, KEY_REAL_STATE) {
		AUTO_FREE char *dir = project_locate(project, line->value);

		dir_list(&entries, dir);
	}
	STRV_EACH(entry, &entries) {
		AUTO_FREE char *note = state_file_for(project->state.root, "named", entry);

		if (names.len < MAX_NAMED && !is_accounted_for(project, plan, entry) &&
		    !file_exists(note) &&
		    file_replace_exact(note, BUF_OF(entry), 0600, IGNORE_ERROR) == 0)
			strv_take(&names, path_pretty(entry, plan->home));
	}
	AUTO_FREE char *list = strv_join(&names, ", ");
	if (names.len)
		notice("%s runs here without %s; if it needs one, add a 'carry' line to "
		       "~/.config/projbox/presets/%s.ini",
		       project->agent->name, list, project->agent->name);
}
