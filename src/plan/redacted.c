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

/* The preset's rule that hides a file by its own name, or else hides what it links to. */
static struct path_rule *hiding_rule(const struct plan *plan, const char *file)
{
	AUTO_FREE char *parent = path_parent(file);
	AUTO_FREE char *dir = path_real(parent);
	AUTO_FREE char *named = path_join(dir, path_base(file));
	AUTO_FREE char *real = path_real(named);
	const char *paths[] = { named, real };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		const struct path_rule *rule = path_rules_governing(plan, paths[i]);

		if (path_same(rule->path, paths[i]) && rule->access == ACCESS_HIDDEN &&
		    rule->layer == LAYER_PRESET)
			return (struct path_rule *)rule;
	}
	return NULL;
}

static void add_copy(struct plan *plan, const struct project *project, const struct preset *preset,
		     const struct value_parts *line)
{
	AUTO_FREE char *source = project_locate(project, line->path);
	struct path_rule *rule = file_exists(source) ? hiding_rule(plan, source) : NULL;

	if (!rule)
		return;
	if (plan->platform == PLATFORM_LINUX) {
		mem_replace(&rule->copy, project_path(project, line->destination));
		return;
	}
	/* A tool that sees the name and cannot open it gives up. */
	rule->restriction = RESTRICTION_BLANK;
	if (preset->detected && !has_variable(preset, line->destination))
		hidden_warn(plan, rule->path, "and its tool runs without those settings");
}

void redacted_add(struct plan *plan, const struct project *project)
{
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(line, &preset->settings, KEY_CARRY_REDACTED)
			if (preset_is(preset, "toolchain"))
				add_copy(plan, project, preset, line->parts);
}
