#include "fuzz.h"

/* A target's own pattern admits it, and a pattern's spelling reads back as itself. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_FREE char *text = fuzz_text(data, len);
	AUTO_PATTERN struct pattern pattern = { 0 };
	AUTO_PATTERN struct pattern again = { 0 };
	AUTO(ruleset_release) struct ruleset rules = { .reach = REACH_ALLOW };
	struct target target;
	struct error err;

	if (target_set(&target, (const char *)data, len, 443, &err) == 0)
		REQUIRE(!target.host[strspn(target.host,
					    "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
	if (target_parse(&target, text, 443, &err) == 0) {
		AUTO_FREE char *own = target_as_pattern(&target);

		REQUIRE(ruleset_add(&rules, own, "", "", 0, &err) == 0);
		ruleset_index(&rules);
		REQUIRE(ruleset_match(&rules, &target) != NULL);
	}
	if (pattern_parse(&pattern, text, &err) == 0) {
		AUTO_FREE char *first = pattern_format(&pattern);

		REQUIRE(pattern_parse(&again, first, &err) == 0);
		AUTO_FREE char *second = pattern_format(&again);
		REQUIRE(!strcmp(first, second));
	}
	return 0;
}
