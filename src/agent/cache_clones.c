#include "agent/cache_clones.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/os.h"
#include "base/path.h"
#include "plan/path_rules.h"

#define NOTICEABLE_MS 1000

/* Cloning is allowed if only a preset hides a parent directory, for the settings files in it. */
static bool may_show(const struct plan *plan, const char *from, const char *real)
{
	struct path_verdict verdict = path_rules_decide(plan, real);

	if (verdict.access >= ACCESS_COPY || path_rules_may_hold_hidden(plan, real) ||
	    path_set_covers(&plan->user_hidden, from, real))
		return false;
	return verdict.access != ACCESS_HIDDEN || !strcmp(from, real);
}

static void clone_line(const struct project *project, const struct plan *plan,
		       const struct value_parts *line)
{
	AUTO_FREE char *to = project_path(project, line->destination);
	AUTO_FREE char *from = project_locate(project, line->path);

	if (!path_below(to, project->state.cache) || file_exists(to) || !file_exists(from))
		return;
	AUTO_FREE char *real = path_real(from);
	if (!may_show(plan, from, real))
		return;
	AUTO_FREE char *parent = path_parent(to);
	/* Tools trust what they find in a cache, so a half-made clone must not have its name. */
	AUTO_FREE char *unfinished = xasprintf("%s.%s", to, plan->run_id);
	AUTO_CLOSE int source = os_open_exact(real, OS_READ_FILE);
	AUTO_CLOSE int dir = source < 0 ? -1 : dir_open_made_exact(parent, IGNORE_ERROR);
	if (dir >= 0 && (os_clone_tree(source, dir, path_base(unfinished)) < 0 ||
			 renameat(dir, path_base(unfinished), dir, path_base(to)) < 0))
		file_remove_exact(unfinished, IGNORE_ERROR);
}

void cache_clones_make(const struct project *project, const struct plan *plan)
{
	int64_t start_ms = clock_now_ms();

	for (const struct path_rule *rule = plan->rules; rule < plan->rules + plan->rule_count;
	     rule++)
		if (rule->text && plan->platform == PLATFORM_MACOS)
			file_replace_exact(rule->copy, BUF_OF(rule->text), 0600, IGNORE_ERROR);
	PRESETS_EACH(preset, &project->presets)
		if (preset->detected || preset_is(preset, "base"))
			SETTINGS_EACH(line, &preset->settings, KEY_CLONE)
				clone_line(project, plan, line->parts);
	int64_t took_ms = clock_now_ms() - start_ms;
	if (took_ms >= NOTICEABLE_MS && !project->options->quiet)
		notice("cloning your tools' caches took %d s; that is done once for a repository",
		       (int)(took_ms / 1000));
}
