#include "plan/redacted.h"

#include <string.h>

#include "base/path.h"
#include "plan/hidden.h"

static bool has_variable(const struct preset *preset, const char *destination)
{
	SETTINGS_EACH(set, &preset->settings, KEY_SET)
		if (!strcmp(set->parts->text, destination))
			return true;
	return false;
}

static void add_copy(struct plan *plan, const struct project *project, const struct preset *preset,
		     const struct value_parts *line)
{
	AUTO_FREE char *source = project_locate(project, line->path);
	AUTO_FREE char *real = file_exists(source) ? path_real(source) : NULL;
	struct path_rule *rule = real ? (struct path_rule *)path_rules_governing(plan, real) : NULL;

	if (!rule || !path_same(rule->path, real) || rule->access != ACCESS_HIDDEN ||
	    rule->layer != LAYER_PRESET)
		return;
	if (plan->platform == PLATFORM_LINUX) {
		mem_replace(&rule->copy, project_path(project, line->destination));
		return;
	}
	/* A tool that sees the name and cannot open it gives up. */
	rule->restriction = RESTRICTION_BLANK;
	if (preset->detected && !has_variable(preset, line->destination))
		hidden_warn(plan, real, "and its tool runs without those settings");
}

void redacted_add(struct plan *plan, const struct project *project)
{
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(line, &preset->settings, KEY_CARRY_REDACTED)
			if (preset_is(preset, "toolchain"))
				add_copy(plan, project, preset, line->parts);
}
