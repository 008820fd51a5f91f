#include "support.h"

#include "api_properties.h"

static void no_spelling_leaves_the_repository(void **state)
{
	static const char *const pieces[] = {
		"/",	  "/pulls", "/7",	  "/comments", "/..", "%2e", "%2F", "?",  "&",
		"page=2", "sudo=1", "head=:repo", "{owner}",   "#",   ";",   " ",   "-x", "\n"
	};
	uint64_t seed = 1;
	int lent = 0;

	(void)state;
	for (int round = 0; round < 50000; round++) {
		AUTO_BUF struct buf path = { 0 };

		buf_adds(&path, round % 2 ? "repos/team/app" : "/repos/Team/App/pulls");
		for (unsigned left = random_below(&seed, 6); left > 0; left--)
			buf_adds(&path, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
		if (round % 5 == 0)
			random_mutate(&seed, &path);
		if (api_judge(buf_str(&path)) < 0)
			fail_msg("%s", path.data);
		lent += api_judge(buf_str(&path));
	}
	assert_true(lent > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_spelling_leaves_the_repository) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
