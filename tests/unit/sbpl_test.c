#include "support.h"

#include <regex.h>

#include "base/glob.h"
#include "base/text.h"
#include "sandbox/sbpl.h"

static bool regex_matches(const char *glob, const char *below)
{
	AUTO_FREE char *literal = sbpl_glob_regex("/any/dir", glob);
	AUTO_FREE char *pattern = text_replace(literal, "\\\\", "\\");
	AUTO_FREE char *path = xasprintf("/work/tree/%s", below);
	regex_t regex;

	assert_null(strchr(literal, '"'));
	assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
	bool matches = regexec(&regex, path, 0, NULL, 0) == 0;
	regfree(&regex);
	return matches;
}

static void a_regex_matches_what_its_glob_does_in_any_case(void **state)
{
	static const struct {
		const char *glob, *path;
		bool matches;
	} cases[] = {
		{ "*.pem", "a.pem", true },
		{ "*.pem", "A.PEM", true },
		{ "*.pem", "a.pem/below", true },
		{ "*.pem", "sub/a.pem", false },
		{ "*.pem", "a.pems", false },
		{ "*.pem", "apem", false },
		{ "**/.env*", ".env", true },
		{ "**/.env*", "a/b/.env.local", true },
		{ "**/.env*", "a/x.env", false },
		{ "*/key", "a/key", true },
		{ "*/key", "a/b/key", false },
		{ "key?", "key1", true },
		{ "key?", "key/a", false },
		{ "[a-c]x", "Bx", true },
		{ "[a-c]x", "dx", false },
		{ "[!a]x", "bx", true },
		{ "[!a]x", "ax", false },
		{ "[[:digit:]]", "7", true },
		{ "*(a+b)|^$", "x(a+b)|^$", true },
		{ "*\\*", "a*", true },
		{ "*\\*", "ab", false },
		{ "*[", "a[", true },
		{ "*caf\xc3\xa9", "cafe\xcc\x81", true },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		if (regex_matches(cases[i].glob, cases[i].path) != cases[i].matches)
			fail_msg("'%s' on '%s'", cases[i].glob, cases[i].path);
}

static char *random_path(uint64_t *seed, const char *const *pieces, unsigned count)
{
	struct buf text = { 0 };

	for (unsigned names = 1 + random_below(seed, 3); names; names--) {
		for (unsigned n = 1 + random_below(seed, 2); n; n--)
			buf_adds(&text, pieces[random_below(seed, count)]);
		if (names > 1)
			buf_addc(&text, '/');
	}
	return buf_detach(&text);
}

static void a_regex_never_matches_less_than_its_glob(void **state)
{
	static const char *const pieces[] = { "a",    "B",    ".",     "-",    "]",   "^",
					      "\"",   "{",    "*",     "*",    "**",  "?",
					      "[ab]", "[!a]", "[.-a]", "[]^]", "\\a", "[" };
	uint64_t seed = 7;
	int matched = 0;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_FREE char *glob = random_path(&seed, pieces, ARRAY_LEN(pieces));
		AUTO_FREE char *path = random_path(&seed, pieces, 9);

		if (!glob_match(glob, path, true))
			continue;
		matched++;
		if (!regex_matches(glob, path))
			fail_msg("'%s' misses '%s'", glob, path);
	}
	assert_true(matched > 500);
}

static void filters_share_a_rule_and_a_path_shares_a_parameter(void **state)
{
	AUTO_SEATBELT struct seatbelt profile = { 0 };
	struct sbpl out = { .profile = &profile, .tag = "TAG" };

	(void)state;
	sbpl_end(&out);
	sbpl_add(&out, "allow x", "(a @)", "/one");
	sbpl_add(&out, "allow x", "(b \"@\" @)", "/t=wo");
	sbpl_add(&out, "deny x", "(c @)", "/one");
	sbpl_end(&out);
	assert_string_equal(buf_str(&profile.text),
			    "(allow x\n  (a (param \"PATH_1\"))\n  (b \"@\" (param \"PATH_2\")))\n"
			    "(deny x\n  (c (param \"PATH_1\"))\n  TAG)\n");
	assert_int_equal(profile.parameters.len, 2);
	assert_string_equal(profile.parameters.items[1], "PATH_2=/t=wo");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_regex_matches_what_its_glob_does_in_any_case),
		cmocka_unit_test(a_regex_never_matches_less_than_its_glob),
		cmocka_unit_test(filters_share_a_rule_and_a_path_shares_a_parameter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
