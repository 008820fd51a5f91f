/* What the service's messages mean. JSON is written here with single quotes. */

#include "support.h"

#include "base/text.h"
#include "launchdarkly/state.h"

#define AUTO_STANDING AUTO(effective_rules_release)

static json_t *json_of(const char *text)
{
	AUTO_FREE char *json = text_replace(text, "'", "\"");
	json_t *value = json_loads(json, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);

	assert_non_null(value);
	return value;
}

static void messages_apply_in_the_order_of_their_versions(void **state)
{
	static const struct {
		const char *message, *data;
		enum results_outcome outcome;
		int value; /* 0 when absent */
	} script[] = {
		{ "put", "{'f':{'value':1,'version':10}}", RESULTS_TAKEN, 1 },
		{ "patch", "{'key':'f','value':2,'version':10}", RESULTS_IGNORED, 1 },
		{ "patch", "{'key':'g','value':2,'version':11}", RESULTS_IGNORED, 1 },
		{ "patch", "{'key':'f\\u0000','value':2,'version':11}", RESULTS_IGNORED, 1 },
		{ "patch", "{'key':'f','value':2}", RESULTS_MALFORMED, 1 },
		{ "patch", "{'value':2,'version':11}", RESULTS_MALFORMED, 1 },
		{ "put", "{'error':'no'}", RESULTS_MALFORMED, 1 },
		{ "put", "{'error':{'code':7}}", RESULTS_MALFORMED, 1 },
		{ "put", "[]", RESULTS_MALFORMED, 1 },
		{ "put", "", RESULTS_MALFORMED, 1 },
		{ "novelty", "]", RESULTS_IGNORED, 1 },
		{ "patch", "{'key':'f','value':3,'version':11}", RESULTS_TAKEN, 3 },
		{ "delete", "{'key':'f','version':11}", RESULTS_IGNORED, 3 },
		{ "delete", "{'key':'f','version':13}", RESULTS_TAKEN, 0 },
		{ "patch", "{'key':'f','value':4,'version':12}", RESULTS_IGNORED, 0 },
		{ "put", "{'f':{'value':5,'version':1},'g':{'value':'\\u0000'}}", RESULTS_TAKEN,
		  5 },
		{ "put", "{'f':{'value':6},'g':{'value':100000000000000000000}}", RESULTS_TAKEN,
		  6 },
		{ "put", "{}", RESULTS_TAKEN, 0 },
	};
	AUTO(results_release) struct results results = { .key = "f" };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(script); i++) {
		AUTO_FREE char *data = text_replace(script[i].data, "'", "\"");

		assert_int_equal(results_apply(&results, script[i].message, data, strlen(data)),
				 script[i].outcome);
		assert_int_equal(json_number_value(json_object_get(results.result, "value")),
				 script[i].value);
	}
}

#define BEFORE "{'value':{'allow':['a.test'],'deny':['d.test']},'version':1}"

static void take(struct effective_rules *rules, const char *text)
{
	AUTO_JSON json_t *result = json_of(text);

	effective_rules_take(rules, json_is_null(result) ? NULL : result);
}

static void each_kind_of_value_has_its_effect(void **state)
{
	static const struct {
		const char *result, *effect, *problem;
	} cases[] = {
		{ "{'value':{}}", "['ok',false,[],[]]", NULL },
		{ "{'value':{'v':1,'note':'x','kill':true,'allow':['B.test.','b.test']}}",
		  "['ok',true,['b.test'],[]]", NULL },
		{ "null", "['missing',false,[],[]]", "client-side" },
		{ "{'value':null,'reason':{'kind':'OFF'}}", "['missing',false,[],[]]",
		  "off variation" },
		{ "{'value':null,'reason':{'kind':'ERROR','errorKind':'MALFORMED_FLAG'}}",
		  "['invalid',false,[],['d.test']]", "MALFORMED_FLAG" },
		{ "{'value':true}", "['invalid',false,[],['d.test']]", "not a JSON object" },
		{ "{'value':{'v':2,'kill':true}}", "['invalid',true,[],['d.test']]", "is not 1" },
		{ "{'value':{'kill':'yes'}}", "['invalid',false,[],['d.test']]", "neither" },
		{ "{'value':{'deny':'e.test'}}", "['invalid',false,[],['d.test']]", "not a list" },
		{ "{'value':{'allow':['a.test'],'deny':['https://x.test','e.test']}}",
		  "['invalid',false,[],['d.test','e.test']]", "https://x.test" },
		{ "{'value':{'allow':['a.test\\u0000.x']}}", "['invalid',false,[],['d.test']]",
		  "item 1" },
		{ "{'value':{'denny':[]}}", "['invalid',false,[],['d.test']]", "denny" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_STANDING struct effective_rules rules = { .flag = "f" };

		take(&rules, BEFORE);
		take(&rules, cases[i].result);
		AUTO_JSON json_t *got = effective_rules_describe(&rules);
		AUTO_JSON json_t *expected = json_of(cases[i].effect);
		AUTO_JSON json_t *effect = json_pack(
			"[OOOO]", json_object_get(got, "status"), json_object_get(got, "kill"),
			json_object_get(got, "allow"), json_object_get(got, "deny"));
		if (!json_equal(effect, expected))
			fail_msg("%s gave %s", cases[i].result, json_dumps(effect, 0));
		if (cases[i].problem)
			assert_contains(json_text(got, "problem"), cases[i].problem);
		else
			assert_null(json_object_get(got, "problem"));
	}
}

static void a_list_may_be_as_long_as_the_limit_and_no_longer(void **state)
{
	AUTO_STANDING struct effective_rules rules = { .flag = "f" };
	json_t *hosts = json_array();
	AUTO_JSON json_t *result = json_pack("{s{so}}", "value", "deny", hosts);

	(void)state;
	for (int i = 0; i < FLAG_MAX_PATTERNS; i++)
		json_array_append_new(hosts, json_sprintf("h%d.test", i));
	effective_rules_take(&rules, result);
	assert_string_equal(effective_rules_status(&rules), "ok");
	json_array_append_new(hosts, json_string("more.test"));
	effective_rules_take(&rules, result);
	assert_string_equal(effective_rules_status(&rules), "invalid");
	assert_int_equal(rules.deny.len, FLAG_MAX_PATTERNS);
}

static void a_damaged_value_never_loosens(void **state)
{
	AUTO_FREE char *good = text_replace("{'f':{'value':{'v':1,'kill':false,'allow':['*.b.test:"
					    "22'],'deny':['10.0.0.0/8']}}}",
					    "'", "\"");
	uint64_t seed = 2;
	int invalid = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		AUTO(results_release) struct results results = { .key = "f" };
		AUTO_STANDING struct effective_rules rules = { .flag = "f" };
		AUTO_BUF struct buf text = { 0 };

		buf_adds(&text, good);
		random_mutate(&seed, &text);
		if (results_apply(&results, "put", buf_str(&text), text.len) != RESULTS_TAKEN)
			continue;
		take(&rules, "{'value':{'kill':true,'allow':['a.test'],'deny':['d.test']}}");
		effective_rules_take(&rules, results.result);
		struct flag_rules *flag_rules = flag_rules_new(&rules);
		assert_int_equal(flag_rules->deny.len, rules.deny.len);
		if (rules.value == VALUE_INVALID) {
			assert_true(flag_rules->kill && strv_has(&rules.deny, "d.test"));
			assert_int_equal(flag_rules->allow.len, 0);
			invalid++;
		}
		flag_rules_free(flag_rules);
	}
	assert_true(invalid > 50);
}

static void the_per_host_flag_has_an_opinion_only_when_someone_chose(void **state)
{
	static const struct {
		const char *value, *reason;
		enum opinion usual, strict;
	} cases[] = {
		{ "true", "TARGET_MATCH", OPINION_ALLOW, OPINION_ALLOW },
		{ "true", "RULE_MATCH", OPINION_ALLOW, OPINION_ALLOW },
		{ "false", "TARGET_MATCH", OPINION_DENY, OPINION_DENY },
		{ "false", "RULE_MATCH", OPINION_DENY, OPINION_DENY },
		{ "true", "FALLTHROUGH", OPINION_NONE, OPINION_NONE },
		{ "true", "OFF", OPINION_NONE, OPINION_NONE },
		{ "true", "PREREQUISITE_FAILED", OPINION_NONE, OPINION_NONE },
		{ "false", "FALLTHROUGH", OPINION_NONE, OPINION_DENY },
		{ "false", "OFF", OPINION_NONE, OPINION_DENY },
		{ "false", "PREREQUISITE_FAILED", OPINION_NONE, OPINION_DENY },
		{ "true", NULL, OPINION_NONE, OPINION_NONE },
		{ "false", NULL, OPINION_DENY, OPINION_DENY },
		{ "null", "OFF", OPINION_NONE, OPINION_NONE },
		{ "'true'", "RULE_MATCH", OPINION_NONE, OPINION_NONE },
		{ "true", "ERROR", OPINION_NONE, OPINION_NONE },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_JSON json_t *result =
			json_pack("{so s{ss*}}", "value", json_of(cases[i].value), "reason", "kind",
				  cases[i].reason);

		assert_int_equal(host_flag_opinion(result, false), cases[i].usual);
		assert_int_equal(host_flag_opinion(result, true), cases[i].strict);
	}
	assert_int_equal(host_flag_opinion(NULL, true), OPINION_NONE);
}

static void retries_back_off_within_their_bounds(void **state)
{
	static const struct {
		unsigned failures;
		int status;
		uint64_t retry_after_ms, least_ms, most_ms;
	} cases[] = {
		{ 0, 0, 0, 500, 1000 },	       { 3, 500, 0, 4000, 8000 },
		{ 99, 429, 0, 15000, 30000 },  { 0, 400, 0, 500, 1000 },
		{ 0, 404, 0, 150000, 300000 }, { 0, 401, 0, 150000, 300000 },
		{ 0, 429, 7000, 7000, 7000 },  { 0, 503, 9000000, 300000, 300000 },
	};

	(void)state;
	for (size_t i = 0; i < 100 * ARRAY_LEN(cases); i++) {
		size_t row = i % ARRAY_LEN(cases);
		struct fetch_reply reply = { .status = cases[row].status,
					     .retry_after_ms = cases[row].retry_after_ms };

		assert_in_range(service_backoff_ms(cases[row].failures, &reply),
				cases[row].least_ms, cases[row].most_ms);
	}
}

static void every_spelling_of_a_remote_gives_one_key_without_credentials(void **state)
{
	static const struct {
		char *url;
		const char *key;
	} cases[] = {
		{ "https://token:secret@Git.Test:8443/acme/app.git/", "git.test/acme/app" },
		{ "https://git.test/acme/app?access_token=secret", "git.test/acme/app" },
		{ "git@git.test:acme/app.git", "git.test/acme/app" },
		{ "ssh://git@git.test:2222/acme/app", "git.test/acme/app" },
		{ "/srv/mirror.git", "fork.test/app" },
	};
	struct remote remotes[] = { { "fork", "https://fork.test/app", true },
				    { "origin", NULL, true } };
	struct repo repo = { .common_dir = "/home/me/project/.git", .remotes = { remotes, 2 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		remotes[1].url = cases[i].url;
		AUTO_FREE char *key = service_repo_key(&repo);
		assert_string_equal(key, cases[i].key);
	}
	repo.remotes.len = 0;
	AUTO_FREE char *key = service_repo_key(&repo);
	assert_string_equal(key, "project");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_apply_in_the_order_of_their_versions),
		cmocka_unit_test(each_kind_of_value_has_its_effect),
		cmocka_unit_test(a_list_may_be_as_long_as_the_limit_and_no_longer),
		cmocka_unit_test(a_damaged_value_never_loosens),
		cmocka_unit_test(the_per_host_flag_has_an_opinion_only_when_someone_chose),
		cmocka_unit_test(retries_back_off_within_their_bounds),
		cmocka_unit_test(every_spelling_of_a_remote_gives_one_key_without_credentials),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
