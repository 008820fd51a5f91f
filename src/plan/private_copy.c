#include "plan/private_copy.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "plan/path_rules.h"
#include "policy/clone.h"

#define RULE "the private copy"

static int refuse_nesting(const struct plan *plan, const struct policy *policy, struct error *err)
{
	const struct setting *home = settings_last(&policy->settings, KEY_HOME);

	if (plan->platform == PLATFORM_MACOS) {
		error_set(err, "--nested works only on Linux, since Seatbelt does not nest");
		return error_hint(err, "start the container outside, and add: --local PORT");
	}
	if (geteuid() == 0) {
		error_set(err,
			  "--nested is not for root, who could then change the kernel's settings");
		return error_hint(err, "run projbox as an ordinary user");
	}
	if (!plan->clone) {
		error_set(err, "--nested needs a private copy");
		return error_hint(err, "add --clone");
	}
	error_set(err, "--nested needs a hidden home");
	return error_hint(err, "remove '%s' at %s", home->text, home->source);
}

static int refuse_editor(const struct policy *policy, struct error *err)
{
	const struct setting *line = settings_find(&policy->settings, KEY_WORKTREE, "private");

	error_set(err, "an editor would send the agent to the checkout, and on macOS a "
		       "private copy lies elsewhere");
	if (!line)
		return error_hint(err, "leave out --clone, or start the agent from a terminal");
	return error_hint(err, "remove '%s' at %s, or start the agent from a terminal", line->text,
			  line->source);
}

int private_copy_choose(struct plan *plan, const struct project *project,
			const struct policy *policy, struct error *err)
{
	const struct setting *nested = settings_last(&policy->settings, KEY_NESTED);
	const char *name = project->options->clone;

	if (clone_is_wanted(project, &policy->settings) &&
	    (!(plan->clone = clone_open(&project->repo, &project->state,
					name && *name ? name : plan->run_id, err)) ||
	     clone_check_worktree(plan->clone, err) < 0))
		return -1;
	if (plan->clone && project->speaks_acp && plan->platform == PLATFORM_MACOS)
		return refuse_editor(policy, err);
	plan->guards_packs &= !plan->clone;
	plan->nests = clone_may_nest(project, &policy->settings);
	if (plan->nests || !settings_is(&policy->settings, KEY_NESTED, "yes"))
		return 0;
	refuse_nesting(plan, policy, err);
	if (nested->layer == LAYER_OPTIONS)
		return -1;
	if (plan->clone)
		strv_take(&plan->warnings, xasprintf("'%s' at %s has no effect: %s", nested->text,
						     nested->source, err->text));
	return 0;
}

void private_copy_add(struct plan *plan)
{
	const struct clone *clone = plan->clone;

	if (!path_below(clone->common_dir, clone->root))
		path_rules_set(plan, clone->common_dir, ACCESS_WRITE, ORIGIN_BUILT_IN(RULE));
	path_rules_set(plan, clone->root, ACCESS_WRITE, ORIGIN_BUILT_IN(RULE));
	path_rules_set(plan, clone->borrowed, ACCESS_READ,
		       ORIGIN_BUILT_IN("objects that the copy shares with the checkout"));
	if (plan->nests)
		path_rules_add_own_dir(plan, clone->containers, ACCESS_WRITE,
				       "the copy's containers");
	strv_add(&plan->git_dirs, clone->common_dir);
	/* No guard watches such a run. The copy's own rules lie deeper, and stay. */
	while (plan->checkouts.len > 2) {
		const char *other = plan->checkouts.items[2];

		if (!path_below(other, clone->root)) {
			path_rules_set(plan, other, ACCESS_READ,
				       ORIGIN_BUILT_IN("a checkout outside the private copy"))
				->locked = true;
			strv_take(&plan->warnings,
				  xasprintf("%s is read-only, since a run in a private copy writes "
					    "none of your checkouts",
					    other));
		}
		strv_remove(&plan->checkouts, 2);
	}
}

/*
 * No mount can stop a file from being made. And a nested namespace that has shed a mount can rename
 * what lies under it; in the copy that gains nothing, since hidden files are not copied.
 */
static int check_unguarded(const struct plan *plan, struct error *err)
{
	for (const struct path_rule *rule = plan->rules + 1; rule < plan->rules + plan->rule_count;
	     rule++) {
		const struct path_rule *above = path_rules_enclosing(plan, rule);

		if (rule->access == ACCESS_WRITE || !path_rules_is_writable(plan, above->path) ||
		    path_below_any(rule->path, &plan->checkouts))
			continue;
		if (file_exists(rule->path) ? !plan->nests || above->layer == LAYER_PRESET
					    : !rule->locked)
			continue;
		error_set(err, "%s: '%s' holds %s, which cannot be protected with %s",
			  above->source, above->rule, rule->path,
			  plan->nests ? "--nested" : "--clone");
		return error_hint(err, "name a narrower directory");
	}
	return 0;
}

static void move_path(const struct clone *clone, char **path)
{
	char *moved = clone_locate(clone, *path);

	if (moved)
		*path = moved;
}

static void move_list(const struct clone *clone, struct strv *paths)
{
	struct strv moved = { 0 };

	STRV_EACH(path, paths) {
		char *there = clone_locate(clone, path);

		strv_take(&moved, there ? there : xstrdup(path));
	}
	*paths = moved;
}

/* The plan that gives the copy, where it lies, what `from` gives the checkout. */
static void relocate(struct plan *plan, const struct plan *from)
{
	const struct clone *clone = from->clone;
	const struct origin origin = ORIGIN_BUILT_IN("the checkout behind the private copy");

	*plan = *from;
	plan->rules = NULL;
	plan->patterns = NULL;
	plan->rule_count = plan->pattern_count = 0;
	for (const struct path_rule *rule = from->rules; rule < from->rules + from->rule_count;
	     rule++) {
		AUTO_FREE char *moved = clone_locate(clone, rule->path);
		struct path_rule *copy =
			path_rules_set(plan, moved ? moved : rule->path, rule->access, origin);
		struct path_rule made = *copy;

		*copy = *rule;
		copy->path = made.path;
		free(made.rule);
		free(made.source);
	}
	path_rules_set(plan, clone->root, ACCESS_HIDDEN, origin);
	path_rules_set(plan, clone->common_dir, ACCESS_HIDDEN, origin);
	for (size_t i = 0; i < from->pattern_count; i++) {
		struct path_pattern *pattern = ARRAY_PUSH(plan->patterns, plan->pattern_count);

		*pattern = from->patterns[i];
		move_path(clone, &pattern->dir);
	}
	move_path(clone, &plan->root);
	move_path(clone, &plan->cwd);
	move_list(clone, &plan->checkouts);
	move_list(clone, &plan->git_dirs);
	move_list(clone, &plan->pinned);
}

int private_copy_finish(struct plan *plan, struct error *err)
{
	struct plan *both = xcalloc(2, sizeof(*both));

	plan->of_checkout = &both[0];
	plan->of_copy = &both[1];
	both[0] = *plan;
	relocate(&both[1], plan);
	if (plan->platform == PLATFORM_LINUX)
		return check_unguarded(plan, err);
	*plan = both[1];
	return 0;
}
