#include "tables.h"

#include "base/path.h"
#include "plan/path_rules.h"

static const struct origin origin = { "rule", "source", LAYER_USER, RESTRICTION_NONE };

static char *random_path(uint64_t *seed)
{
	/* '-' and '.' sort before '/', which must not part a directory from what lies below it. */
	static const char *const pieces[] = { "/a", "/a-b", "/a.b", "/b", NULL };
	AUTO_FREE char *path = random_text(seed, pieces, 3);

	return path_clean(path);
}

static const struct path_rule *deepest(const struct plan *plan, const char *path)
{
	const struct path_rule *best = plan->rules;

	for (size_t i = 0; i < plan->rule_count; i++)
		if (path_below(path, plan->rules[i].path) &&
		    strlen(plan->rules[i].path) > strlen(best->path))
			best = &plan->rules[i];
	return best;
}

static void release_rules(struct plan *plan)
{
	for (size_t i = 0; i < plan->rule_count; i++) {
		free(plan->rules[i].path);
		free(plan->rules[i].rule);
		free(plan->rules[i].source);
	}
	free(plan->rules);
}

static void the_deepest_rule_governs_and_a_limit_only_lowers(void **state)
{
	uint64_t seed = 12;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		AUTO(release_rules) struct plan plan = { 0 };
		AUTO_FREE char *probe = random_path(&seed);
		AUTO_FREE char *limited = random_path(&seed);
		enum access limit = (enum access)random_below(&seed, 3);

		path_rules_set(&plan, "/", ACCESS_READ, origin);
		for (int i = 0; i < 10; i++) {
			AUTO_FREE char *path = random_path(&seed);

			path_rules_set(&plan, path, (enum access)random_below(&seed, 3), origin);
		}
		assert_ptr_equal(path_rules_governing(&plan, probe), deepest(&plan, probe));
		enum access before = path_rules_decide(&plan, probe).access;
		path_rules_limit(&plan, limited, limit, origin);
		check_number(probe, path_rules_decide(&plan, probe).access,
			     path_below(probe, limited) && limit < before ? limit : before);
		for (size_t i = 1; i < plan.rule_count; i++)
			assert_true(path_rules_compare(plan.rules[i - 1].path, plan.rules[i].path) <
				    0);
	}
}

static void a_pattern_lowers_access_and_never_raises_it(void **state)
{
	static struct plan plan;

	(void)state;
	path_rules_set(&plan, "/", ACCESS_READ, origin);
	path_rules_set(&plan, "/w", ACCESS_WRITE, origin);
	path_rules_set(&plan, "/w/hidden", ACCESS_HIDDEN, origin);
	*ARRAY_PUSH(plan.patterns, plan.pattern_count) =
		(struct path_pattern){ .dir = xstrdup("/w"),
				       .glob = xstrdup("**/*.lock"),
				       .access = ACCESS_READ,
				       .origin.rule = "pattern" };
	assert_string_equal(path_rules_decide(&plan, "/w/a/b.lock/c").origin.rule, "pattern");
	assert_int_equal(path_rules_decide(&plan, "/w/b.lock").access, ACCESS_READ);
	assert_int_equal(path_rules_decide(&plan, "/w/b.locks").access, ACCESS_WRITE);
	assert_int_equal(path_rules_decide(&plan, "/w/hidden/b.lock").access, ACCESS_HIDDEN);
	assert_string_equal(
		path_rules_enclosing(&plan, path_rules_governing(&plan, "/w/hidden/x"))->path,
		"/w");
	assert_null(path_rules_enclosing(&plan, plan.rules));
}

static void a_long_name_is_cut_between_characters(void **state)
{
	AUTO_FREE char *whole = path_short_base("/w/caf\xc3\xa9");

	(void)state;
	assert_string_equal(whole, "caf\xc3\xa9");
	for (int before = 196; before <= 200; before++) {
		AUTO_FREE char *path = xasprintf("/w/%0*d\xf0\x9f\x93\xa6.txt", before, 0);
		AUTO_FREE char *name = path_short_base(path);

		assert_int_equal(strlen(name), before == 196 ? 200 : before);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_deepest_rule_governs_and_a_limit_only_lowers),
		cmocka_unit_test(a_pattern_lowers_access_and_never_raises_it),
		cmocka_unit_test(a_long_name_is_cut_between_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
