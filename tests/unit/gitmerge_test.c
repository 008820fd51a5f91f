#include "tables.h"

#include "checkout/config/config_merge.h"
#include "repo/gitedit.h"

static struct error err;

static struct gitconfig config_of(const char *text)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct gitconfig config = { 0 };

	buf_adds(&bytes, text);
	assert_int_equal(gitconfig_parse(&config, &bytes, &err), 0);
	return config;
}

/* Each key with its values, so that the order of different keys does not count. */
static json_t *keys_of(const char *text)
{
	AUTO_GITCONFIG struct gitconfig config = config_of(text);
	json_t *by_key = json_object();

	GITCONFIG_EACH(entry, &config) {
		if (!json_object_get(by_key, entry->key))
			json_object_set_new(by_key, entry->key, json_array());
		json_array_append_new(json_object_get(by_key, entry->key),
				      json_string(entry->value));
	}
	return by_key;
}

/* The merged config, from the texts of the three sides. */
static json_t *merged(const char *base_text, const char *users_text, const char *agents_text,
		      struct gitconfig *conflicts)
{
	AUTO_GITCONFIG struct gitconfig base = config_of(base_text), users = config_of(users_text),
					agents = config_of(agents_text);
	AUTO_GITCONFIG struct gitconfig changes = { 0 }, resolved = { 0 };
	AUTO_JSON json_t *protected = json_object();
	AUTO_BUF struct buf text = { 0 }, out = { 0 };

	config_merge_changes(&changes, &base, &agents);
	config_merge_protected(protected, &base, &users);
	config_merge_resolve(&resolved, &changes, &users, protected, conflicts);
	buf_adds(&text, users_text);
	assert_int_equal(gitedit_set(&out, &text, &resolved, &err), 0);
	return keys_of(buf_str(&out));
}

static void a_branch_is_merged_as_its_user_would_expect(void **state)
{
	static const char base[] = "[branch.a]remote=o\nmerge=m\n";
	static const struct {
		const char *users, *agents, *result;
		int conflicts;
	} cases[] = {
		{ "[branch.a]remote=u\nmerge=m", "[branch.a]remote=o\nmerge=x",
		  "[branch.a]remote=u\nmerge=m", 1 },
		{ "[branch.b]remote=o\nmerge=m", "[branch.a]remote=o\nmerge=m\nrebase",
		  "[branch.b]remote=o\nmerge=m", 1 },
		{ "[branch.a]remote=o", "[branch.a]remote=o\nmerge=m\nrebase",
		  "[branch.a]remote=o\nrebase", 0 },
		{ "[branch.a]remote=u\nmerge=m", "", "[branch.a]remote=u\nmerge=m", 2 },
		{ "", "", "", 0 },
	};

	(void)state;
	EACH(row, cases) {
		AUTO_GITCONFIG struct gitconfig conflicts = { 0 };
		AUTO_JSON json_t *result = merged(base, row->users, row->agents, &conflicts);
		AUTO_JSON json_t *expected = keys_of(row->result);

		check_number(row->users, json_equal(result, expected), true);
		check_number(row->users, (long long)conflicts.len, row->conflicts);
	}
}

/* In the model a key's state is an index into this, and a config is a state for each key. */
static const char *const states[] = { "", "1", "2", "12", "21", "11" };
static const char *const model_keys[] = { "a.k", "a.j", "b.k", "c.k" };

static char *text_of(const unsigned *config)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(model_keys); i++)
		for (const char *value = states[config[i]]; *value; value++)
			buf_addf(&text, "[%c]\n%c = %c\n", model_keys[i][0], model_keys[i][2],
				 *value);
	return buf_detach(&text);
}

static void the_user_wins_and_no_change_is_lost_unreported(void **state)
{
	enum { KEYS = ARRAY_LEN(model_keys) };
	uint64_t seed = 3;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		unsigned base[KEYS], users[KEYS], agents[KEYS], model[KEYS];
		AUTO_GITCONFIG struct gitconfig conflicts = { 0 };

		for (size_t i = 0; i < KEYS; i++) {
			base[i] = users[i] = agents[i] = random_below(&seed, ARRAY_LEN(states));
			if (random_below(&seed, 2))
				users[i] = random_below(&seed, ARRAY_LEN(states));
			if (random_below(&seed, 2))
				agents[i] = random_below(&seed, ARRAY_LEN(states));
			model[i] = users[i] != base[i] ? users[i] : agents[i];
		}
		AUTO_FREE char *base_text = text_of(base);
		AUTO_FREE char *users_text = text_of(users);
		AUTO_FREE char *agents_text = text_of(agents);
		AUTO_FREE char *model_text = text_of(model);
		AUTO_JSON json_t *result = merged(base_text, users_text, agents_text, &conflicts);
		AUTO_JSON json_t *expected = keys_of(model_text);

		check_number(model_text, json_equal(result, expected), true);
		for (size_t i = 0; i < KEYS; i++)
			check_number(model_keys[i], gitconfig_has_key(&conflicts, model_keys[i]),
				     agents[i] != base[i] && agents[i] != model[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_branch_is_merged_as_its_user_would_expect),
		cmocka_unit_test(the_user_wins_and_no_change_is_lost_unreported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
