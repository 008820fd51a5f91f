#include "tables.h"

#include "base/text.h"
#include "policy/config/values.h"

static struct error err;

static void addresses_fall_into_their_classes(void **state)
{
	static const char *const cases[][2] = {
		{ "public",
		  "192.0.2.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 "
		  "2001:db8::1 64:ff9b::192.0.2.1 2002:c000:201::" },
		{ "private",
		  "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 240.0.0.1 fc00:: "
		  "fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::" },
		{ "loopback", "127.0.0.1 127.255.0.9 ::1 ::ffff:7f00:1 64:ff9b::7f00:1" },
		{ "link-local", "169.254.0.1 fe80::1 febf::1" },
		{ "metadata",
		  "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 fd00:ec2::254 "
		  "::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1" },
		{ "unroutable",
		  "0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 :: ::127.0.0.1 ff02::1" },
	};

	(void)state;
	EACH(row, cases) {
		AUTO_STRV struct strv texts = { 0 };
		struct address address;

		strv_split(&texts, (*row)[1], " ");
		STRV_EACH(text, &texts) {
			assert_true(address_parse(&address, text));
			check_made(
				text,
				text_replace(address_class_name(address_classify(&address, NULL)),
					     " address", ""),
				(*row)[0]);
		}
	}
}

static char *parsed_target(const char *text)
{
	struct target target;

	return target_parse(&target, text, 443, &err) < 0
		       ? NULL
		       : xasprintf("%s %d", target.host, target.port);
}

static void targets_have_one_spelling(void **state)
{
	static const char *const cases[][2] = {
		{ "Example.COM.", "example.com 443" },
		{ "a_b.test:22", "a_b.test 22" },
		{ "1.test", "1.test 443" },
		{ "[2001:DB8:0::1]:80", "2001:db8::1 80" },
		{ "::1", "::1 443" },
		{ "[::ffff:192.0.2.1]", "192.0.2.1 443" },
		{ "192.0.2.1.", "192.0.2.1 443" },
	};
	static const char *const refused[] = {
		"",
		".",
		"a..test",
		"a.test..",
		".a.test",
		"-a.test",
		"a b",
		"a.test:0",
		"a.test:",
		"a.test:65536",
		"a.test/x",
		"u@a.test",
		"*.test",
		"2130706433",
		"0x7f.1",
		"127.1",
		"0177.0.0.1",
		"a.0X7F",
		"[a.test]",
		"[192.0.2.1]",
		"fe80::1%eth0",
		"[::1",
		"caf\xc3\xa9.test",
		"a.test\r",
		"https://a.test",
	};
	struct target target;

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], parsed_target((*row)[0]), (*row)[1]);
	EACH(text, refused)
		check_made(*text, parsed_target(*text), NULL);
	assert_int_equal(target_set(&target, "a.test\0.b.test", 14, 443, &err), -1);
}

static void names_are_limited_as_in_dns(void **state)
{
	char name[HOST_MAX + 2];
	struct target target;

	(void)state;
	memset(name, 'a', sizeof(name));
	assert_int_equal(target_set(&target, name, 63, 1, &err), 0);
	assert_int_equal(target_set(&target, name, 64, 1, &err), -1);
	for (size_t i = 49; i < sizeof(name); i += 50)
		name[i] = '.';
	assert_int_equal(target_set(&target, name, HOST_MAX, 1, &err), 0);
	assert_int_equal(target_set(&target, name, HOST_MAX + 1, 1, &err), -1);
}

static void patterns_have_one_spelling(void **state)
{
	static const char *const cases[][2] = {
		{ "*", "*" },
		{ "*:22", "*:22" },
		{ "*.A.test.:*", "*.a.test:*" },
		{ "a.test:080", "a.test:80" },
		{ "192.0.2.9/24:*", "192.0.2.0/24:*" },
		{ "192.0.2.9/32", "192.0.2.9" },
		{ "2001:db8::1/32", "2001:db8::/32" },
		{ "[2001:db8::]/32:22", "[2001:db8::]/32:22" },
		{ "[::1]", "::1" },
		{ "a*.test", NULL },
		{ "a.*", NULL },
		{ "*.*.test", NULL },
		{ "*.", NULL },
		{ "*.192.0.2.1", NULL },
		{ "192.0.2.0/33", NULL },
		{ "192.0.2.0/", NULL },
		{ "a.test/24", NULL },
		{ "a.test:1-5", "a.test:1-5" },
		{ "a.test:5-5", "a.test:5" },
		{ "a.test:5-1", NULL },
		{ "a.test:0-5", NULL },
		{ "a.test:1-", NULL },
		{ "*/8", NULL },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], value_host((*row)[0], &err), (*row)[1]);
	check_made("url", value_host("https://u:hunter2@a.test:8443/x", &err), NULL);
	assert_contains(err.hint, "a.test:8443");
	assert_null(strstr(err.text, "hunter2"));
}

static void whatever_parses_parses_again_to_the_same(void **state)
{
	static const char *const samples[] = { "*.a.test:22", "192.0.2.0/24:*",
					       "[2001:db8::1]/64:80", "::ffff:1.2.3.4", "::1/9" };
	uint64_t seed = 5;

	(void)state;
	for (int i = 0; i < 30000; i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_adds(&text, samples[random_below(&seed, ARRAY_LEN(samples))]);
		random_mutate(&seed, &text);
		AUTO_FREE char *pattern = value_host(text.data, &err);
		if (pattern)
			check_made(text.data, value_host(pattern, &err), pattern);
	}
}

/* The rules of docs/keys.md, one pattern at a time. */
static bool naive_match(const struct pattern *pattern, enum reach reach,
			const struct target *target)
{
	AUTO_FREE char *suffix = xasprintf(".%s", pattern->name ? pattern->name : "");
	struct address masked = address_masked(&target->address, pattern->bits);

	if (pattern->port == PORT_UNSTATED
		    ? reach == REACH_ALLOW && target->port != 443 && target->port != 80
		    : pattern->port != PORT_ANY && pattern->port != target->port)
		return false;
	if (pattern->kind == PATTERN_ANY)
		return !target->is_address || reach != REACH_ALLOW;
	if (pattern->kind == PATTERN_ADDRESSES || target->is_address)
		return pattern->kind == PATTERN_ADDRESSES && target->is_address &&
		       !memcmp(&masked, &pattern->start, sizeof(masked));
	if (pattern->kind == PATTERN_NAME && !strcmp(target->host, suffix + 1))
		return true;
	return (pattern->kind == PATTERN_SUBDOMAINS || reach == REACH_DENY) &&
	       text_ends(target->host, suffix);
}

static char *random_host(uint64_t *seed, bool as_pattern)
{
	static const char *const labels[] = { "a.", "b.", "ab.", NULL };
	static const char *const ports[] = { ":443", ":80", ":22", "", "", ":*" };
	const char *port = ports[random_below(seed, as_pattern ? 6 : 3)];
	AUTO_FREE char *name = random_text(seed, labels, 3);
	AUTO_FREE char *range = xasprintf("/%u", 26 + random_below(seed, 7));

	if (as_pattern && !random_below(seed, 40))
		return xasprintf("*%s", port);
	if (!random_below(seed, 4))
		return xasprintf("192.0.2.%u%s%s", random_below(seed, 128), as_pattern ? range : "",
				 port);
	return xasprintf("%s%stest%s", as_pattern && random_below(seed, 2) ? "*." : "", name, port);
}

static void check_against_naive(const struct ruleset *set, const char *text)
{
	struct target target = target_from_text(text);
	const struct host_rule *rule = ruleset_match(set, &target);
	bool any = false;

	for (size_t i = 0; i < set->len; i++)
		any = any || naive_match(&set->rules[i].pattern, set->reach, &target);
	check_number(text, rule != NULL, any);
	assert_true(!rule || naive_match(&rule->pattern, set->reach, &target));
}

static void the_index_agrees_with_trying_every_rule(void **state)
{
	uint64_t seed = 6;

	(void)state;
	for (int round = 0; round < 600; round++) {
		AUTO(ruleset_release) struct ruleset set = { .reach = (enum reach)(round % 3) };

		for (unsigned rules = random_below(&seed, 12); rules--;) {
			AUTO_FREE char *pattern = random_host(&seed, true);

			assert_int_equal(ruleset_add(&set, pattern, pattern, "", 0, &err), 0);
		}
		ruleset_index(&set);
		for (int i = 0; i < 30; i++) {
			AUTO_FREE char *text = random_host(&seed, false);

			check_against_naive(&set, text);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_fall_into_their_classes),
		cmocka_unit_test(targets_have_one_spelling),
		cmocka_unit_test(names_are_limited_as_in_dns),
		cmocka_unit_test(patterns_have_one_spelling),
		cmocka_unit_test(whatever_parses_parses_again_to_the_same),
		cmocka_unit_test(the_index_agrees_with_trying_every_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
