#include "policy/paths.h"

#include <string.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"

static int rank(char c)
{
	if (os_is_macos && c >= 'A' && c <= 'Z')
		return c - 'A' + 'a' + 1;
	return !c ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

int paths_compare(const char *a, const char *b)
{
	while (*a && (*a == *b || rank(*a) == rank(*b))) {
		a++;
		b++;
	}
	return rank(*a) - rank(*b);
}

size_t paths_position(const struct plan *plan, const char *path)
{
	size_t low = 0, high = plan->rule_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (paths_compare(plan->rules[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct path_rule *exactly(const struct plan *plan, const char *path)
{
	size_t at = paths_position(plan, path);

	return at < plan->rule_count && path_same(plan->rules[at].path, path) ? &plan->rules[at]
									      : NULL;
}

const struct path_rule *paths_governing(const struct plan *plan, const char *path)
{
	AUTO_FREE char *dir = xstrdup(path);

	for (char *slash; (slash = strrchr(dir, '/')); *slash = '\0') {
		const struct path_rule *rule = exactly(plan, dir);

		if (rule)
			return rule;
	}
	return plan->rules;
}

const struct path_rule *paths_enclosing(const struct plan *plan, const struct path_rule *rule)
{
	AUTO_FREE char *parent = path_parent(rule->path);

	return rule == plan->rules ? NULL : paths_governing(plan, parent);
}

bool paths_has_rule_below(const struct plan *plan, const char *dir)
{
	size_t at = paths_position(plan, dir) + (exactly(plan, dir) != NULL);

	return at < plan->rule_count && path_below(plan->rules[at].path, dir);
}

bool paths_is_writable(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = paths_governing(plan, path);

	return rule->access == ACCESS_WRITE && rule->kind != PATH_SCRATCH;
}

bool paths_can_be_created(const struct plan *plan, const struct path_rule *rule)
{
	AUTO_FREE char *parent = path_parent(rule->path);

	return plan->platform == PLATFORM_LINUX && rule->access != ACCESS_WRITE &&
	       rule->layer != LAYER_PRESET && paths_is_writable(plan, parent);
}

struct path_verdict paths_decide(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = paths_governing(plan, path);
	struct path_verdict verdict = { rule->access,
					{ rule->rule, rule->source, rule->layer },
					rule };

	for (size_t i = 0; i < plan->pattern_count; i++) {
		const struct path_pattern *pattern = &plan->patterns[i];
		const char *below = path_below(path, pattern->dir);

		if (below && pattern->access < verdict.access &&
		    glob_match(pattern->glob, below, true))
			verdict = (struct path_verdict){ pattern->access,
							 { pattern->rule, pattern->source,
							   pattern->layer },
							 NULL };
	}
	return verdict;
}

static void assign(struct path_rule *rule, enum access access, struct origin origin)
{
	rule->access = access;
	rule->kind = PATH_PLAIN;
	rule->layer = origin.layer;
	mem_replace(&rule->rule, xstrdup(origin.rule));
	mem_replace(&rule->source, xstrdup(origin.source));
}

struct path_rule *paths_set(struct plan *plan, const char *path, enum access access,
			    struct origin origin)
{
	struct path_rule *rule = exactly(plan, path);

	if (!rule) {
		size_t at = paths_position(plan, path);

		(void)ARRAY_PUSH(plan->rules, plan->rule_count);
		rule = &plan->rules[at];
		memmove(rule + 1, rule, (plan->rule_count - 1 - at) * sizeof(*rule));
		*rule = (struct path_rule){ .path = xstrdup(path) };
	}
	assign(rule, access, origin);
	return rule;
}

struct path_rule *paths_limit(struct plan *plan, const char *path, enum access access,
			      struct origin origin)
{
	for (size_t i = paths_position(plan, path);
	     i < plan->rule_count && path_below(plan->rules[i].path, path); i++)
		if (plan->rules[i].access > access)
			assign(&plan->rules[i], access, origin);
	const struct path_rule *governing = paths_governing(plan, path);
	/* Nothing of the host's shows in a scratch directory, so there is nothing to protect. */
	if (governing->access > access && governing->kind != PATH_SCRATCH)
		return paths_set(plan, path, access, origin);
	return exactly(plan, path);
}
