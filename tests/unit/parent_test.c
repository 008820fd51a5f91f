#include "support.h"

#include "monitor/upstream_proxy.h"
#include "release.h"

/* The variables are separated by '|'. */
static int read_from(struct upstream_proxies *parents, const char *variables, struct error *err)
{
	extern char **environ;
	char **own = environ;
	AUTO_STRV struct strv env = { 0 };

	strv_split(&env, variables, "|");
	environ = (char **)strv_items(&env);
	int result = upstream_proxies_read(parents, err);
	environ = own;
	return result;
}

static void each_target_gets_the_proxy_that_the_variables_give_it(void **state)
{
	static const struct {
		const char *variables, *target;
		bool plain_http;
		int port; /* of the proxy; 0 for none */
	} cases[] = {
		{ "https_proxy=p:1|HTTPS_PROXY=p:2|http_proxy=p:3", "a.test", false, 1 },
		{ "https_proxy=p:1|http_proxy=p:3", "a.test", true, 3 },
		{ "https_proxy=p:1", "a.test", true, 0 },
		{ "https_proxy=|ALL_PROXY=http://p/", "a.test", false, 80 },
		{ "https_proxy=p:1|http_proxy=p:1|all_proxy=socks5://p", "a.test", false, 1 },
		{ "https_proxy=p:1|all_proxy=socks5h://p", "a.test", true, 1080 },
		{ "all_proxy=p:1", "localhost", false, 0 },
		{ "all_proxy=p:1", "127.0.0.2", false, 0 },
		{ "all_proxy=p:1|no_proxy=*", "a.test", false, 0 },
		{ "all_proxy=p:1|NO_PROXY=<local>, A.test", "b.a.test", false, 0 },
		{ "all_proxy=p:1|no_proxy=.a.test", "a.test", false, 0 },
		{ "all_proxy=p:1|no_proxy=a.test", "aa.test", false, 1 },
		{ "all_proxy=p:1|no_proxy=a.test:80", "a.test", false, 1 },
		{ "all_proxy=p:1|no_proxy=10.0.0.0/8", "10.1.2.3", false, 0 },
		{ "all_proxy=p:1|no_proxy=10.0.0.0/8", "11.1.2.3", false, 1 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct target target = target_from_text(cases[i].target);
		struct upstream_proxies parents;
		struct error err;

		assert_int_equal(read_from(&parents, cases[i].variables, &err), 0);
		const struct upstream_proxy *parent =
			upstream_proxies_choose(&parents, &target, cases[i].plain_http);
		assert_int_equal(parent ? parent->target.port : 0, cases[i].port);
		upstream_proxies_release(&parents);
	}
}

static void an_unusable_proxy_is_refused_without_its_password(void **state)
{
	static const char *const cases[] = {
		"https_proxy=https://me:hunter2@p",
		"https_proxy=http://me:hunter2@p:port",
		"https_proxy=http://me:hunter2/x@p",
		"https_proxy=http://me:12/hunter2@p",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct upstream_proxies parents;
		struct error err;

		assert_int_equal(read_from(&parents, cases[i], &err), -1);
		assert_contains(err.text, "$https_proxy");
		assert_null(strstr(err.text, "hunter2"));
		upstream_proxies_release(&parents);
	}
}

static void any_answer_of_a_socks_proxy_is_settled_within_its_longest_form(void **state)
{
	struct upstream_proxy parent = { .is_socks = true, .user = "me" };
	struct target target = target_from_text("a.test");
	uint32_t seed = 1;
	int opened = 0;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf heard = { 0 }, request = { 0 };
		int result;

		while (!(result = upstream_proxy_ask(&parent, &target, &heard, &request,
						     IGNORE_ERROR))) {
			seed = seed * 1103515245 + 12345;
			buf_addc(&heard, "\0\0\0\5\2\3\4\377"[seed >> 16 & 7]);
			assert_true(heard.len <= 4 + 4 + 256 + 2);
		}
		opened += result > 0;
		assert_true(result < 0 || memmem(request.data, request.len, "\3\6a.test", 8));
	}
	assert_true(opened > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_target_gets_the_proxy_that_the_variables_give_it),
		cmocka_unit_test(any_answer_of_a_socks_proxy_is_settled_within_its_longest_form),
		cmocka_unit_test(an_unusable_proxy_is_refused_without_its_password),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
