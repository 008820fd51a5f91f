#include "plan/plan_order.h"

#include "base/path.h"

static bool is_relevant(const struct plan *plan, const struct path_rule *rule,
			const char **writable)
{
	if (*writable && path_below(rule->path, *writable))
		return true;
	*writable = rule->access == ACCESS_WRITE ? rule->path : NULL;
	return *writable || rule == plan->rules || path_below_any(rule->path, &plan->checkouts);
}

void plan_add_to_order(struct strv *order, const struct plan *plan)
{
	const char *texts[] = { plan->home, plan->root, plan->cwd, plan->run_id, plan->shared_dir };
	const char *writable = NULL;

	order_add_number(order, plan->platform);
	order_add_number(order, plan->guards_packs);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		order_add(order, texts[i]);
	order_add_list(order, &plan->git_dirs);
	order_add_list(order, &plan->checkouts);
	for (const struct path_rule *rule = plan->rules; rule < plan->rules + plan->rule_count;
	     rule++) {
		if (!is_relevant(plan, rule, &writable))
			continue;
		order_add(order, rule->path);
		order_add(order, rule->copy);
		order_add(order, rule->rule);
		order_add_number(order, rule->access);
		order_add_number(order, rule->kind);
		order_add_number(order, rule->locked);
		order_add_number(order, rule->layer);
	}
	order_add(order, NULL);
	for (size_t i = 0; i < plan->pattern_count; i++) {
		order_add(order, plan->patterns[i].dir);
		order_add(order, plan->patterns[i].glob);
		order_add_number(order, plan->patterns[i].access);
	}
	order_add(order, NULL);
}

void plan_from_order(struct plan *plan, struct order *order)
{
	char **texts[] = { &plan->home, &plan->root, &plan->cwd, &plan->run_id, &plan->shared_dir };

	plan->platform = (enum platform)order_number(order);
	plan->guards_packs = order_number(order);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = xstrdup(order_text(order));
	order_list(order, &plan->git_dirs);
	order_list(order, &plan->checkouts);
	for (const char *path; (path = order_optional(order));) {
		struct path_rule *rule = ARRAY_PUSH(plan->rules, plan->rule_count);

		rule->path = xstrdup(path);
		rule->copy = xstrdup(order_optional(order));
		rule->rule = xstrdup(order_text(order));
		rule->access = (enum access)order_number(order);
		rule->kind = (enum path_kind)order_number(order);
		rule->locked = order_number(order);
		rule->layer = (enum layer)order_number(order);
	}
	for (const char *dir; (dir = order_optional(order));) {
		struct path_pattern *pattern = ARRAY_PUSH(plan->patterns, plan->pattern_count);

		pattern->dir = xstrdup(dir);
		pattern->glob = xstrdup(order_text(order));
		pattern->access = (enum access)order_number(order);
	}
}
