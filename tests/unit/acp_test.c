#include "support.h"

#include "acp_properties.h"
#include "base/text.h"

static const struct strv none;

static void add_value(struct buf *text, uint64_t *seed, unsigned depth)
{
	static const char *const words[] = { "method",
					     "Method",
					     "id",
					     "params",
					     "result",
					     "_meta",
					     "_META",
					     "authMethods",
					     "type",
					     "terminal",
					     "env",
					     "mode",
					     "form",
					     "url",
					     "session/update",
					     "terminal/create",
					     "elicitation/create",
					     "session/update\\u0000",
					     "\\ud83d",
					     "\\u2028" };
	unsigned kind = depth ? random_below(seed, depth < 5 ? 4 : 2) : 2 + !random_below(seed, 5);

	if (kind < 2) {
		buf_addf(text, "\"%s\"", words[random_below(seed, ARRAY_LEN(words))]);
		return;
	}
	buf_addc(text, kind == 2 ? '{' : '[');
	for (unsigned left = random_below(seed, 4); left > 0; left--) {
		if (kind == 2)
			buf_addf(text, "\"%s\":", words[random_below(seed, 14)]);
		add_value(text, seed, depth + 1);
		buf_adds(text, left > 1 ? "," : "");
	}
	buf_addc(text, kind == 2 ? '}' : ']');
}

static void no_line_has_the_editor_act(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf line = { 0 };

		add_value(&line, &seed, 0);
		if (round % 4 == 0)
			random_mutate(&seed, &line);
		if (!acp_is_filtered(buf_str(&line), line.len))
			fail_msg("%s", line.data);
	}
}

static void what_is_shown_arrives_whole(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"id\":1,\"result\":{\"a\":[1.5,null,\"\\u0000\"]}}\r",
		  "{\"id\":1,\"result\":{\"a\":[1.5,null,\"\\u0000\"]}}\n" },
		{ "{\"result\":\"\\ud83d\\ude00 \\ud83d \\\\ud83d\"}",
		  "{\"result\":\"\\uD83D\\uDE00 \\uFFFD \\\\ud83d\"}\n" },
		{ "{\"result\":{\"_meta\":{\"terminal-auth\":1,\"terminal_exit\":2}}}",
		  "{\"result\":{\"_meta\":{\"terminal_exit\":2}}}\n" },
		{ "{\"id\":1,\"result\":[100000000000000000000,2]}",
		  "{\"id\":1,\"result\":[1e20,2]}\n" },
		{ "[{\"method\":\"fs/x\"},{\"method\":\"session/update\"}]",
		  "[{\"method\":\"session/update\"}]\n" },
		{ "{\"result\":{\"authMethod\\u017f\":[{\"id\":\"a\",\"Type\":\"terminal\"}]}}",
		  "{\"result\":{\"authMethod\\u017F\":[{\"id\":\"a\"}]}}\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_ACP_FILTER struct acp_filter filter = { .passed = &none };

		acp_from_agent(&filter, cases[i][0], strlen(cases[i][0]));
		assert_string_equal(buf_str(&filter.to_editor), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_line_has_the_editor_act),
		cmocka_unit_test(what_is_shown_arrives_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
