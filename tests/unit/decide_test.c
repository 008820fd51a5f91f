#include "tables.h"

#include "base/text.h"
#include "policy/push_rules.h"
#include "verdict/request_rules.h"

struct host_case {
	const char *rules; /* the lines of [network] */
	const char *host;
	const char *resolved; /* the address that the name leads to, or NULL */
	const char *rule;
	const char *flag_allow, *flag_deny;
	enum reason reason;
	enum opinion opinion;
};

static enum opinion give_opinion(void *row, const struct target *target)
{
	(void)target;
	return ((const struct host_case *)row)->opinion;
}

static struct policy *section(const char *name, const char *lines)
{
	AUTO_FREE char *text = xasprintf("[%s]\n%s", name, lines);

	return policy_from_text(text);
}

static void check_host(const struct host_case *row)
{
	AUTO_POLICY struct policy *policy = section("network", row->rules);
	struct flag_rules flag_rules = { .allow.reach = REACH_ALLOW, .deny.reach = REACH_DENY };
	struct judge judge = { policy, &flag_rules, give_opinion, (void *)row };
	struct target target = target_from_text(row->host);
	struct error err;

	if (row->flag_allow)
		ruleset_add(&flag_rules.allow, row->flag_allow, "flag allow", "", LAYER_FLAG, &err);
	if (row->flag_deny)
		ruleset_add(&flag_rules.deny, row->flag_deny, "flag deny", "", LAYER_FLAG, &err);
	struct verdict verdict = decide_host(&judge, &target);
	if (row->resolved) {
		struct target resolved = target_from_text(row->resolved);

		assert_int_equal(verdict.reason, REASON_ALLOWED);
		verdict = decide_address(&judge, &verdict, &resolved.address, target.port);
	}
	if (verdict.reason != row->reason || strcmp(verdict.rule, row->rule) != 0)
		fail_msg("'%s' for %s gave %d, '%s'", row->rules, row->host, verdict.reason,
			 verdict.rule);
	ruleset_release(&flag_rules.allow);
	ruleset_release(&flag_rules.deny);
}

#define CASE(rules_, host_, resolved_, reason_, ...)                                               \
	{                                                                                          \
		.rules = rules_, .host = host_, .resolved = resolved_, .reason = REASON_##reason_, \
		.rule = __VA_ARGS__                                                                \
	}

static void a_deny_beats_any_allow_and_the_rest_is_denied(void **state)
{
	static const struct host_case cases[] = {
		CASE("", "a.test", NULL, UNLISTED, "default deny"),
		CASE("allow = a.test", "A.TEST.:80", NULL, ALLOWED, "allow = a.test"),
		CASE("allow = a.test", "a.test:22", NULL, UNLISTED, "default deny"),
		CASE("allow = a.test", "x.a.test", NULL, UNLISTED, "default deny"),
		CASE("allow = *.a.test", "a.test", NULL, UNLISTED, "default deny"),
		CASE("allow = * *.test a.test", "a.test", NULL, ALLOWED, "allow = a.test"),
		CASE("allow = *", "192.0.2.1", NULL, UNLISTED, "default deny"),
		CASE("deny = test\nallow = x.a.test:22", "x.a.test:22", NULL, DENIED,
		     "deny = test"),
		CASE("deny = a.test\nallow = *", "aa.test", NULL, ALLOWED, "allow = *"),
		CASE("deny = *\nallow = 192.0.2.1", "192.0.2.1", NULL, DENIED, "deny = *"),
		CASE("deny = 192.0.2.0/24\nallow = a.test", "a.test", "192.0.2.1", DENIED,
		     "deny = 192.0.2.0/24"),
	};

	(void)state;
	EACH(row, cases)
		check_host(row);
}

static void guarded_addresses_have_to_be_named(void **state)
{
	static const struct host_case cases[] = {
		CASE("allow = a.test", "a.test", "10.0.0.1", ALLOWED, "allow = a.test"),
		CASE("allow = *.test", "a.test", "10.0.0.1", GUARDED, "private address"),
		CASE("allow = *.test 10.0.0.0/8", "a.test", "10.0.0.1", ALLOWED, "allow = *.test"),
		CASE("allow = a.test", "a.test", "127.0.0.1", GUARDED, "loopback address"),
		CASE("allow = a.test\nlocal = 443", "a.test", "::1", ALLOWED, "allow = a.test"),
		CASE("allow = a.test", "a.test", "169.254.169.254", GUARDED, "metadata address"),
		CASE("allow = a.test", "a.test", "fe80::1", GUARDED, "link-local address"),
		CASE("allow = 0.0.0.0/0:* ::/0", "127.0.0.2", NULL, GUARDED, "loopback address"),
		CASE("allow = 0.0.0.0/0:* ::/0", "10.0.0.1", NULL, GUARDED, "private address"),
		CASE("allow = 169.254.0.0/16", "169.254.169.254", NULL, GUARDED,
		     "metadata address"),
		CASE("allow = 169.254.169.254", "169.254.169.254", NULL, ALLOWED,
		     "allow = 169.254.169.254"),
		CASE("allow = 0.0.0.0", "0.0.0.0", NULL, GUARDED, "unroutable address"),
		CASE("allow = *:*", "localhost", NULL, GUARDED, "loopback address"),
		CASE("local = 5432", "[::1]:5432", NULL, ALLOWED, "local = 5432"),
		CASE("local = 5432", "localhost:5433", NULL, GUARDED, "loopback address"),
		CASE("local = 5432\ndeny = ::1", "127.0.0.1:5432", NULL, DENIED, "deny = ::1"),
	};

	(void)state;
	EACH(row, cases)
		check_host(row);
}

static void flags_never_beat_a_deny_or_open_metadata(void **state)
{
	static const struct host_case cases[] = {
		CASE("", "a.test", NULL, ALLOWED, "flag allow", .flag_allow = "a.test"),
		CASE("deny = a.test", "a.test", NULL, DENIED, "deny = a.test",
		     .flag_allow = "a.test"),
		CASE("allow = a.test", "a.test", NULL, DENIED, "flag deny", .flag_deny = "test"),
		CASE("allow = a.test", "a.test", "10.0.0.1", ALLOWED, "allow = a.test",
		     .flag_allow = "*"),
		CASE("", "10.0.0.1", NULL, ALLOWED, "flag allow", .flag_allow = "10.0.0.1"),
		CASE("", "169.254.169.254", NULL, GUARDED, "metadata address",
		     .flag_allow = "169.254.169.254"),
		CASE("", "a.test", NULL, ALLOWED, "host_flag", .opinion = OPINION_ALLOW),
		CASE("", "a.test", "10.0.0.1", GUARDED, "private address",
		     .opinion = OPINION_ALLOW),
		CASE("", "10.0.0.1", NULL, GUARDED, "private address", .opinion = OPINION_ALLOW),
		CASE("deny = a.test", "a.test", NULL, DENIED, "deny = a.test",
		     .opinion = OPINION_ALLOW),
		CASE("allow = a.test", "a.test", NULL, DENIED, "host_flag",
		     .opinion = OPINION_DENY),
		CASE("allow = a.test", "a.test", NULL, PENDING, "host_flag",
		     .opinion = OPINION_PENDING),
	};
	AUTO_POLICY struct policy *policy = section("network", "local = 443");
	struct judge killed = { .policy = policy,
				.flag_rules = &(struct flag_rules){ .kill = true } };
	struct target target = target_from_text("localhost");

	(void)state;
	EACH(row, cases)
		check_host(row);
	assert_int_equal(decide_host(&killed, &target).reason, REASON_KILLED);
}

static void the_remedy_of_a_refusal_lifts_it(void **state)
{
	static const char *const hosts[] = { "a.test",		 "a.test:22",	"192.0.2.1:80",
					     "[2001:db8::1]:22", "2001:db8::1", "10.0.0.1",
					     "localhost:3000",	 "127.0.0.2",	"fe80::1" };
	AUTO_POLICY struct policy *empty = policy_from_text("");

	(void)state;
	EACH(host, hosts) {
		struct target target = target_from_text(*host);
		struct verdict verdict = decide_host(&(struct judge){ .policy = empty }, &target);
		AUTO_FREE char *remedy = verdict_remedy(&verdict, &target, NULL);

		assert_contains(remedy, "projbox allow ");
		AUTO_FREE char *line = xasprintf("allow = %s", strrchr(remedy, ' ') + 1);
		AUTO_POLICY struct policy *lifted = section("network", line);
		check_number(line, decide_host(&(struct judge){ .policy = lifted }, &target).reason,
			     REASON_ALLOWED);
	}
}

static void request_paths_are_normal_or_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "/", "/" },
		{ "/a/./b/../c/?x=/../y", "/a/c/" },
		{ "/a/%2e%2E/b", "/b" },
		{ "/a/..", "/" },
		{ "/@s%2fp", "/@s/p" },
		{ "/a//b", "/a/b" },
		{ "*", NULL },
		{ "/a#b", NULL },
		{ "/a%00", NULL },
		{ "/a%0d%0a", NULL },
		{ "/a\\..\\b", NULL },
		{ "/a%5cb", NULL },
		{ "/a/..;/b", NULL },
		{ "/a%2F../b", NULL },
		{ "/a//../b", NULL },
		{ "/a/%252e%252e/b", NULL },
		{ "/%c0%ae", NULL },
	};
	static const char *const pieces[] = { "/",   "/",   ".",  "..", "a", "%2e",
					      "%2f", "%25", "2e", "?",	NULL };
	uint64_t seed = 7;

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], request_normal_path((*row)[0]), (*row)[1]);
	for (int i = 0; i < 10000; i++) {
		AUTO_FREE char *text = random_text(&seed, pieces, 10);
		AUTO_FREE char *path = request_normal_path(text);
		AUTO_FREE char *again = text_percent_decode(path ? path : "/");

		check_number(text,
			     *again != '/' || strstr(again, "/../") || text_ends(again, "/.."),
			     false);
	}
}

static void download_admits_reads_and_routes_what_they_list(void **state)
{
	static const struct {
		const char *host, *method, *path;
		bool upgrades, allowed;
	} cases[] = {
		{ "d.test", "GET", "/x", false, true },
		{ "d.test:8443", "PUT", "/x", false, false },
		{ "d.test", "get", "/x", false, false },
		{ "d.test", "GET", "/x", true, false },
		{ "d.test", "GET", NULL, false, false },
		{ "d.test", "POST", "/r.git/git-upload-pack", false, true },
		{ "d.test", "POST", "/r.git/git-receive-pack", false, false },
		{ "d.test", "PUT", "/ok", false, true },
		{ "r.test", "POST", "/v1/search/x", false, true },
		{ "r.test", "GET", "/v1/search", false, false },
		{ "r.test", "POST", "/ok", false, false },
		{ "r.test", "POST", NULL, false, false },
		{ "other.test", "DELETE", NULL, true, true },
	};
	AUTO_POLICY struct policy *policy = section(
		"inspect", "download = d.test\nroute = post R.test/v1/search*, * d.test/ok");

	(void)state;
	EACH(row, cases) {
		struct target target = target_from_text(row->host);

		check_number(row->host,
			     request_decide(&policy->requests, &target, row->method, row->path,
					    row->upgrades)
				     .reason,
			     row->allowed ? REASON_ALLOWED : REASON_REQUEST);
		check_number(row->host, !request_inspecting_rule(&policy->requests, &target),
			     !strcmp(row->host, "other.test"));
	}
}

static bool may_push(const char *lines, enum push_action action, const char *ref, bool is_agents,
		     char **remedy)
{
	AUTO_POLICY struct policy *policy = section("git", lines);
	AUTO(push_verdict_release)
	struct push_verdict verdict = push_decide(policy, action, ref, is_agents);

	mem_replace(remedy, xstrdup(verdict.remedy));
	return verdict.allowed;
}

static void pushes_follow_the_rules_and_each_remedy_works(void **state)
{
	static const struct {
		const char *lines, *ref;
		enum push_action action;
		bool is_agents, allowed;
	} cases[] = {
		{ "", "refs/heads/x", PUSH_CREATE, false, true },
		{ "", "refs/heads/x", PUSH_UPDATE, true, true },
		{ "", "refs/heads/x", PUSH_UPDATE, false, false },
		{ "", "refs/heads/main", PUSH_UPDATE, true, false },
		{ "", "refs/heads/Master", PUSH_CREATE, false, false },
		{ "", "refs/heads/refs/tags/v1", PUSH_CREATE, false, false },
		{ "", "refs/tags/v1", PUSH_CREATE, false, false },
		{ "", "refs/heads/x", PUSH_DELETE, true, false },
		{ "", NULL, PUSH_OPTION, true, false },
		{ "push = agent/*", "refs/heads/agent/a/b", PUSH_UPDATE, false, true },
		{ "push = agent/*", "refs/heads/none", PUSH_CREATE, false, false },
		{ "push = agent/*", "refs/heads/agent/a", PUSH_DELETE, true, false },
		{ "push = :agent/*", "refs/heads/agent/a", PUSH_CREATE, true, false },
		{ "push = *", "refs/tags/v1", PUSH_CREATE, false, false },
		{ "push = none, *", "refs/heads/x", PUSH_CREATE, true, false },
	};
	AUTO_FREE char *remedy = NULL;

	(void)state;
	EACH(row, cases) {
		check_number(row->lines,
			     may_push(row->lines, row->action, row->ref, row->is_agents, &remedy),
			     row->allowed);
		if (row->allowed || strstr(row->lines, "none"))
			continue;
		AUTO_FREE char *lines =
			xasprintf("%s\npush_also =%s", row->lines, strrchr(remedy, ' '));
		check_number(lines, may_push(lines, row->action, row->ref, row->is_agents, &remedy),
			     true);
	}
}

static void ports_are_published_and_lent_as_listed(void **state)
{
	AUTO_POLICY struct policy *plain = policy_from_text("");
	AUTO_POLICY struct policy *listed = section(
		"network", "publish = 3000\nlocal = 5432, 5432\nallow = 127.0.0.1:81 a.test:82");
	AUTO_POLICY struct policy *none = section("network", "publish = none\npublish = auto");
	int ports[POLICY_MAX_LOCAL_PORTS];

	(void)state;
	assert_true(policy_publishes(plain, 3001) && policy_publishes(listed, 3000));
	assert_false(policy_publishes(listed, 3001) || policy_publishes(none, 3000));
	assert_int_equal(policy_local_ports(&listed->allow, ports, 0), 2);
	assert_int_equal(ports[0] + ports[1], 5432 + 81);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_deny_beats_any_allow_and_the_rest_is_denied),
		cmocka_unit_test(guarded_addresses_have_to_be_named),
		cmocka_unit_test(flags_never_beat_a_deny_or_open_metadata),
		cmocka_unit_test(the_remedy_of_a_refusal_lifts_it),
		cmocka_unit_test(request_paths_are_normal_or_refused),
		cmocka_unit_test(download_admits_reads_and_routes_what_they_list),
		cmocka_unit_test(pushes_follow_the_rules_and_each_remedy_works),
		cmocka_unit_test(ports_are_published_and_lent_as_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
