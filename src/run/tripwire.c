#include "run/tripwire.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/paths.h"
#include "run/gitlinks.h"

void tripwire_init(struct tripwire *wire, struct disarmer *disarmer, void (*tripped)(void *),
		   void *context)
{
	const struct plan *plan = disarmer->plan;

	*wire = (struct tripwire){ .disarmer = disarmer, .tripped = tripped, .context = context };
	/* Seatbelt refuses to create them, so there one that appears is the user's own. */
	if (plan->platform != PLATFORM_LINUX)
		return;
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if ((rule->locked || paths_can_be_created(plan, rule)) && !file_exists(rule->path))
			strv_add(rule->locked ? &wire->absent : &wire->restricted, rule->path);
	}
	STRV_EACH(dir, &plan->git_dirs) {
		AUTO_FREE char *config = path_join(dir, "config.worktree");

		if (!file_exists(config))
			strv_add(&wire->configs, config);
	}
}

/* If a link has appeared on the way to path, it is the link that must go. */
static void trip(struct tripwire *wire, const char *path)
{
	AUTO_STRV struct strv links = { 0 };
	struct error ignored;
	wire->was_tripped = true;
	wire->tripped(wire->context);
	free(path_resolve(path, &links, &ignored));
	if (links.len)
		path = links.items[0];
	AUTO_FREE char *remedy = disarm_move_aside(wire->disarmer, path);
	report_finding(wire->disarmer->report, path,
		       "the run was ended: %s appeared, which programs outside would obey, and was "
		       "moved aside; %s",
		       path, remedy);
}

void tripwire_check(struct tripwire *wire)
{
	STRV_EACH(path, &wire->absent)
		if (file_exists(path))
			trip(wire, path);
	STRV_EACH(path, &wire->configs)
		if (disarm_config_is_armed(wire->disarmer, path))
			trip(wire, path);
}

void tripwire_report(const struct tripwire *wire)
{
	STRV_EACH(path, &wire->restricted) {
		AUTO_FREE char *word = text_shell_word(path);

		if (file_exists(path))
			report_finding(wire->disarmer->report, path,
				       "%s was created during the run, which '%s' cannot prevent; "
				       "if that was not you: rm -r %s",
				       path, paths_governing(wire->disarmer->plan, path)->rule,
				       word);
	}
}

static void on_change(uv_fs_event_t *watch, const char *name, int events, int status)
{
	struct tripwire *wire = watch->data;
	(void)status;
	if (!name || text_among(name, "commondir config.worktree"))
		tripwire_check(wire);
	else if (events & UV_RENAME)
		gitlinks_remove_one(wire->disarmer,
				    wire->disarmer->plan->git_dirs.items[watch - wire->watches],
				    name);
}

/* Where a watch cannot be had, the supervisor's periodic check still finds the file. */
void tripwire_watch(struct tripwire *wire, uv_loop_t *loop)
{
	const struct strv *dirs = &wire->disarmer->plan->git_dirs;

	if (wire->watches || wire->disarmer->plan->platform != PLATFORM_LINUX)
		return;
	wire->watches = xcalloc(dirs->len, sizeof(*wire->watches));
	for (size_t i = 0; i < dirs->len; i++) {
		uv_fs_event_init(loop, &wire->watches[i]);
		wire->watches[i].data = wire;
		uv_fs_event_start(&wire->watches[i], on_change, dirs->items[i], 0);
	}
}
