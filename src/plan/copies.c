#include "plan/copies.h"

#include "base/path.h"
#include "plan/visible.h"

/* git would commit a copy that lay in a checkout. */
static bool is_settled(const struct plan *plan, const char *path, const char *real)
{
	const struct path_rule *rule = path_rules_governing(plan, real);

	return path_set_covers(&plan->user_hidden, path, real) ||
	       path_below_any(real, &plan->checkouts) || path_rules_is_writable(plan, real) ||
	       (!path_below(plan->home, rule->path) && rule->layer != LAYER_PRESET &&
		rule->restriction == RESTRICTION_NONE);
}

const char *plan_show_copy(struct plan *plan, const char *path, const char *text,
			   struct origin origin)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = path_resolve(path, &links, IGNORE_ERROR);

	if (!real || file_is_dir(real) || is_settled(plan, path, real))
		return NULL;
	visible_show_links(plan, &links, ORIGIN_BUILT_IN("a link to your settings"));
	/* Keep these as links, or a secret that the user saves over one would show inside. */
	STRV_EACH(link, &links)
		if (path_rules_governing(plan, link)->access == ACCESS_COPY)
			path_rules_set(plan, link, ACCESS_READ,
				       ORIGIN_BUILT_IN("a link to your settings"));
	struct path_rule *rule =
		path_rules_set(plan, real, text ? ACCESS_HIDDEN : ACCESS_READ, origin);
	mem_replace(&rule->text, xstrdup(text));
	if (!text || plan->platform == PLATFORM_LINUX)
		return rule->path;
	/* A tool that sees the name and cannot open it gives up. */
	rule->restriction = RESTRICTION_BLANK;
	mem_replace(&rule->copy, xasprintf("%s/copies%s", plan->shared_dir, path));
	return rule->copy;
}
