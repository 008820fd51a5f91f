#include "support.h"

#include <git2.h>

#include "policy/push_rules.h"

static void random_names_are_judged_as_libgit2_judges_them(void **state)
{
	static const char *const pieces[] = {
		"a", "b", "-", "/", ".", ".lock", "@", "{", "\xc3\xa9"
	};
	uint64_t seed = 1;
	size_t valid = 0;

	(void)state;
	assert_true(git_libgit2_init() > 0);
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf name = { 0 };
		char normal[128];

		buf_adds(&name, "refs/");
		for (unsigned left = random_below(&seed, 7); left; left--)
			buf_adds(&name, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
		/* libgit2 takes DEL, which git refuses. */
		if (round % 4 == 0)
			buf_addc(&name, (char)(1 + random_below(&seed, 126)));
		bool expected = !git_reference_normalize_name(normal, sizeof(normal), name.data,
							      GIT_REFERENCE_FORMAT_NORMAL) &&
				!strcmp(normal, name.data);
		if (push_ref_is_valid(name.data) != expected)
			fail_msg("'%s' should be %s", name.data, expected ? "valid" : "invalid");
		valid += expected;
	}
	assert_in_range(valid, 2000, 18000);
	assert_false(push_ref_is_valid("refs/a\x7f"));
	assert_false(push_ref_is_valid("heads/a"));
	git_libgit2_shutdown();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_names_are_judged_as_libgit2_judges_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
