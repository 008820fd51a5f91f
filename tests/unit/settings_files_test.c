#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_pick.h"
#include "base/toml.h"

static size_t below(size_t limit)
{
	static uint32_t seed = 1;

	seed = seed * 1664525 + 1013904223;
	return (seed >> 16) % limit;
}

static const char *const words[] = { "a", "b", "", "}\"\\", "/* //", "# ]", "é\n", "a.b" };

static json_t *random_value(int depth, bool is_object)
{
	size_t kind = is_object ? 0 : depth ? below(4) : 2 + below(2);

	if (kind > 1)
		return kind == 2 ? json_string(words[below(ARRAY_LEN(words))])
				 : json_boolean(below(2));
	json_t *value = kind ? json_array() : json_object();
	for (size_t i = below(5); i > 0; i--)
		if (kind)
			json_array_append_new(value, random_value(depth - 1, false));
		else
			json_object_set_new(value, words[below(ARRAY_LEN(words))],
					    random_value(depth - 1, false));
	return value;
}

/* Under the sanitizers, this shows that no damage makes a parser leave its text. */
static char *damaged(const char *text)
{
	char *copy = xstrndup(text, below(2) ? strlen(text) : below(strlen(text) + 1));

	if (*copy)
		copy[below(strlen(copy))] = "\"'\\{}[]/*#,.\n"[below(13)];
	return copy;
}

static json_t *pick(const char *text, const char *first, const char *second)
{
	AUTO_JSON json_t *wanted = json_object();
	AUTO_STRV struct strv names = { 0 };
	AUTO_FREE char *copy = xstrdup(text);

	strv_add_all(&names, (const char *[]){ first, second, NULL });
	json_pick_want(wanted, &names);
	return json_pick(&(struct buf){ copy, strlen(copy), strlen(copy) + 1 }, wanted);
}

static void assert_json(json_t *value, const char *expected)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);

	assert_string_equal(text ? text : "refused", expected);
	json_decref(value);
}

static void a_picked_member_is_what_a_whole_parse_gives(void **state)
{
	(void)state;
	for (int i = 0; i < 3000; i++) {
		AUTO_JSON json_t *all = random_value(4, true);
		AUTO_FREE char *text = json_dumps(all, i % 2 ? JSON_COMPACT : JSON_INDENT(1));
		AUTO_FREE char *broken = damaged(text);
		const char *first = words[below(ARRAY_LEN(words))];
		const char *second = words[below(ARRAY_LEN(words))];
		json_t *member = json_object_get(json_object_get(all, first), second);
		AUTO_JSON json_t *expected =
			member ? json_pack("{s{sO}}", first, second, member) : json_object();
		AUTO_JSON json_t *picked = pick(text, first, second);

		assert_true(json_equal(picked, expected));
		json_decref(pick(broken, first, second));
	}
}

static void picking_passes_over_comments_and_refuses_a_cut_file(void **state)
{
	(void)state;
	assert_json(pick("// \"\n{\"x\": [/* ] */ \"\\ud83d\"], \"a\": [1, // }\n2]}", "a", NULL),
		    "{\"a\":[1,2]}");
	assert_json(pick("{\"a\": 1, \"b\": [", "a", NULL), "refused");
	assert_json(pick("{\"a\": tru}", "a", NULL), "refused");
	assert_json(pick("[1]", "a", NULL), "refused");
}

static void add_toml(struct buf *text, json_t *value, const char *separator)
{
	AUTO_FREE char *plain = json_dumps(value, JSON_ENCODE_ANY);
	const char *name;
	json_t *member;
	size_t i;

	if (!json_is_object(value) && !json_is_array(value))
		buf_adds(text, plain);
	json_object_foreach(value, name, member) {
		AUTO_JSON json_t *key = json_string(name);

		add_toml(text, key, "");
		buf_adds(text, json_is_object(member)  ? " = {"
			       : json_is_array(member) ? "=["
						       : "=");
		add_toml(text, member, ", ");
		buf_adds(text, json_is_object(member) ? "}" : json_is_array(member) ? "]" : "");
		buf_adds(text, separator);
	}
	json_array_foreach(value, i, member) {
		buf_adds(text, json_is_object(member) ? "{" : json_is_array(member) ? "[" : "");
		add_toml(text, member, ", ");
		buf_adds(text, json_is_object(member) ? "}" : json_is_array(member) ? "]" : "");
		buf_adds(text, ", # ]\n");
	}
}

static void toml_reads_back_what_was_written(void **state)
{
	(void)state;
	for (int i = 0; i < 3000; i++) {
		AUTO_JSON json_t *all = random_value(4, true);
		AUTO_BUF struct buf text = { 0 };

		add_toml(&text, all, "\n");
		AUTO_JSON json_t *read = toml_parse(buf_str(&text));
		AUTO_FREE char *broken = damaged(buf_str(&text));
		assert_true(json_equal(read, all));
		json_decref(toml_parse(broken));
	}
}

static void toml_has_headings_dotted_keys_and_long_strings(void **state)
{
	static const char *const cases[][2] = {
		{ "[a.\"b.c\"] # x\r\nd . e = 'x\\'\r\n",
		  "{\"a\":{\"b.c\":{\"d\":{\"e\":\"x\\\\\"}}}}" },
		{ "[[a]]\nb = 1979-05-27 07:32:00\n[[a]]\n[a.c]",
		  "{\"a\":[{\"b\":null},{\"c\":{}}]}" },
		{ "a = \"\"\"\n[b]\\\n  c\"\"\"\"\nd = ''", "{\"a\":\"[b]c\\\"\",\"d\":\"\"}" },
		{ "a = \"b\nc\"", "refused" },
		{ "a = 1\n[a.b]", "refused" },
		{ "a = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]",
		  "refused" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_json(toml_parse(cases[i][0]), cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_picked_member_is_what_a_whole_parse_gives),
		cmocka_unit_test(picking_passes_over_comments_and_refuses_a_cut_file),
		cmocka_unit_test(toml_reads_back_what_was_written),
		cmocka_unit_test(toml_has_headings_dotted_keys_and_long_strings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
