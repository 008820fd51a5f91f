#include "plan/path_rules.h"

#include <string.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"

static int rank(char c)
{
	if (os_is_macos && c >= 'A' && c <= 'Z')
		return c - 'A' + 'a' + 1;
	if (c == '/')
		return 1;
	return c ? (unsigned char)c + 1 : 0;
}

int path_rules_compare(const char *a, const char *b)
{
	while (*a && (*a == *b || rank(*a) == rank(*b))) {
		a++;
		b++;
	}
	return rank(*a) - rank(*b);
}

size_t path_rules_position(const struct plan *plan, const char *path)
{
	return mem_seek(plan->rules, plan->rule_count, sizeof(struct path_rule), path,
			path_rules_compare);
}

static struct path_rule *exactly(const struct plan *plan, const char *path)
{
	size_t at = path_rules_position(plan, path);

	return at < plan->rule_count && path_same(plan->rules[at].path, path) ? &plan->rules[at]
									      : NULL;
}

/* Searches the sorted rules. A rule that governs path also covers every rule between the two. */
const struct path_rule *path_rules_governing(const struct plan *plan, const char *path)
{
	AUTO_FREE char *dir = xstrdup(path);

	while (*dir == '/') {
		size_t at = path_rules_position(plan, dir);

		if (at < plan->rule_count && path_same(plan->rules[at].path, dir))
			return &plan->rules[at];
		if (!at)
			break;
		const struct path_rule *before = &plan->rules[at - 1];
		if (path_below(dir, before->path))
			return before;
		do
			*strrchr(dir, '/') = '\0';
		while (*dir && !path_below(before->path, dir));
	}
	return plan->rules;
}

const struct path_rule *path_rules_enclosing(const struct plan *plan, const struct path_rule *rule)
{
	AUTO_FREE char *parent = path_parent(rule->path);

	return rule == plan->rules ? NULL : path_rules_governing(plan, parent);
}

bool path_rules_has_rule_below(const struct plan *plan, const char *dir)
{
	size_t at = path_rules_position(plan, dir) + (exactly(plan, dir) != NULL);

	return at < plan->rule_count && path_below(plan->rules[at].path, dir);
}

const struct path_rule *path_rules_next_below(const struct plan *plan, const struct path_rule *top,
					      const struct path_rule *after)
{
	const struct path_rule *next = after + 1, *end = plan->rules + plan->rule_count;

	return next < end && path_below(next->path, top->path) ? next : NULL;
}

bool path_rules_shows_something(const struct plan *plan, const struct path_rule *top)
{
	for (const struct path_rule *rule = top; (rule = path_rules_next_below(plan, top, rule));)
		if (rule->access != ACCESS_HIDDEN || rule->is_private)
			return true;
	return false;
}

bool path_rules_is_writable(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = path_rules_governing(plan, path);

	return rule->access == ACCESS_WRITE && rule->kind != PATH_SCRATCH;
}

bool path_rules_can_be_created(const struct plan *plan, const struct path_rule *rule)
{
	AUTO_FREE char *parent = path_parent(rule->path);

	return plan->platform == PLATFORM_LINUX && rule->access != ACCESS_WRITE &&
	       rule->layer != LAYER_PRESET && path_rules_is_writable(plan, parent);
}

struct path_verdict path_rules_decide(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = path_rules_governing(plan, path);
	struct path_verdict verdict = {
		rule->access, { rule->rule, rule->source, rule->layer, rule->restriction }, rule
	};

	/* The rule itself stores the origin that applies if the overlay cannot be mounted. */
	if (rule->access == ACCESS_COPY)
		verdict.origin = ORIGIN_BUILT_IN(OVERLAYS_RULE);
	for (size_t i = 0; i < plan->pattern_count; i++) {
		const struct path_pattern *pattern = &plan->patterns[i];
		const char *below = path_below(path, pattern->dir);

		if (below && pattern->access < verdict.access &&
		    glob_match(pattern->glob, below, true))
			verdict = (struct path_verdict){ pattern->access, pattern->origin, NULL };
	}
	return verdict;
}

static void assign(struct path_rule *rule, enum access access, struct origin origin)
{
	rule->access = access;
	rule->kind = PATH_PLAIN;
	rule->is_private = false;
	mem_replace(&rule->text, NULL);
	rule->layer = origin.layer;
	rule->restriction = origin.restriction;
	mem_replace(&rule->rule, xstrdup(origin.rule));
	mem_replace(&rule->source, xstrdup(origin.source));
}

struct path_rule *path_rules_set(struct plan *plan, const char *path, enum access access,
				 struct origin origin)
{
	size_t at = path_rules_position(plan, path), later = plan->rule_count - at;

	if (!later || !path_same(plan->rules[at].path, path)) {
		(void)ARRAY_PUSH(plan->rules, plan->rule_count);
		memmove(&plan->rules[at + 1], &plan->rules[at], later * sizeof(*plan->rules));
		plan->rules[at] = (struct path_rule){ .path = xstrdup(path) };
	}
	assign(&plan->rules[at], access, origin);
	return &plan->rules[at];
}

struct path_rule *path_rules_limit(struct plan *plan, const char *path, enum access access,
				   struct origin origin)
{
	for (size_t i = path_rules_position(plan, path);
	     i < plan->rule_count && path_below(plan->rules[i].path, path); i++)
		if (plan->rules[i].access > access)
			assign(&plan->rules[i], access, origin);
		else if (access == ACCESS_READ)
			plan->rules[i].is_private = false;
	const struct path_rule *governing = path_rules_governing(plan, path);
	/* A grant lifts the home's rule, so what no grant lifts needs its own. */
	if (access == ACCESS_HIDDEN && governing->restriction == RESTRICTION_HOME)
		return path_rules_set(plan, path, access, origin);
	/* Nothing of the host's shows in a scratch directory, so there is nothing to protect. */
	if (governing->access > access && governing->kind != PATH_SCRATCH)
		return path_rules_set(plan, path, access, origin);
	return exactly(plan, path);
}

void path_rules_add_own_dir(struct plan *plan, const char *path, enum access access,
			    const char *what)
{
	path_rules_set(plan, path, access, ORIGIN_BUILT_IN(what));
	strv_add(&plan->directories, path);
}

bool path_rules_may_hold_hidden(const struct plan *plan, const char *dir)
{
	STRV_EACH(hidden, &plan->user_hidden.paths)
		if (path_below(hidden, dir))
			return true;
	for (size_t i = 0; i < plan->pattern_count; i++) {
		const struct path_pattern *pattern = &plan->patterns[i];
		const char *below = path_below(dir, pattern->dir);

		if (pattern->access == ACCESS_HIDDEN &&
		    (below ? glob_may_match_below(pattern->glob, below)
			   : path_below(pattern->dir, dir) != NULL))
			return true;
	}
	for (size_t i = path_rules_position(plan, dir);
	     i < plan->rule_count && path_below(plan->rules[i].path, dir); i++)
		if (plan->rules[i].access == ACCESS_HIDDEN)
			return true;
	return false;
}
