#include "support.h"

#include <stdlib.h>

#include "proxy/transparent/transparent.h"
#include "wire/dns.h"

#define HEAD "ab\1\0\0\1\0\0\0\0\0\0"
#define TAIL "\0\0\1\0\1"
#define CASE(packet, status, name)                                                                 \
	{                                                                                          \
		packet, sizeof(packet) - 1, status, name                                           \
	}

static void queries_are_read_as_host_names(void **state)
{
	static const struct {
		const char *packet;
		size_t len;
		enum dns_status status;
		const char *name;
	} cases[] = {
		CASE(HEAD "\2Db\4TEST" TAIL, DNS_OK, "db.test"),
		CASE(HEAD "\7db.test" TAIL, DNS_NO_SUCH_NAME, ""),
		CASE(HEAD "\3a\nb" TAIL, DNS_NO_SUCH_NAME, ""),
		CASE(HEAD "\3a\0b" TAIL, DNS_NO_SUCH_NAME, ""),
		CASE(HEAD "\003192\0010\0012\0011" TAIL, DNS_NO_SUCH_NAME, ""),
		CASE(HEAD TAIL, DNS_NO_SUCH_NAME, ""),
		CASE(HEAD "\300\14" TAIL, DNS_MALFORMED, ""),
		CASE(HEAD "\4test\0\0\1", DNS_MALFORMED, ""),
		CASE(HEAD "\77short", DNS_MALFORMED, ""),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct dns_query query;

		assert_true(
			dns_parse_query(&query, (const uint8_t *)cases[i].packet, cases[i].len));
		assert_int_equal(query.status, cases[i].status);
		assert_string_equal(query.name, cases[i].name);
	}
}

static void a_damaged_query_gets_a_short_reply_that_is_no_query(void **state)
{
	static const char sound[] = HEAD "\2db\7example\4test" TAIL;
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf packet = { 0 };
		AUTO_BUF struct buf reply = { 0 };
		struct dns_query query;

		buf_add(&packet, sound, sizeof(sound) - 1);
		random_mutate(&seed, &packet);
		if (!dns_parse_query(&query, (const uint8_t *)packet.data, packet.len))
			continue;
		dns_format_reply(&reply, &query, (const uint8_t *)packet.data, 0, 1);
		assert_in_range(reply.len, 12, packet.len);
		assert_false(dns_parse_query(&query, (const uint8_t *)reply.data, reply.len));
	}
}

static void a_full_table_forgets_only_names_that_no_client_may_hold(void **state)
{
	struct stand_ins table = { 0 };
	const uint64_t later_ms = STAND_IN_TTL_S * 1000 + 1;
	uint32_t first = stand_ins_assign(&table, "first", 0);
	uint32_t second = stand_ins_assign(&table, "second", 0), last = 0;

	(void)state;
	for (int i = 2; i < STAND_INS_MAX; i++) {
		AUTO_FREE char *name = xasprintf("name-%d", i);

		last = stand_ins_assign(&table, name, 1);
		assert_string_equal(stand_ins_name(&table, last, 1), name);
	}
	assert_int_equal(stand_ins_assign(&table, "new", later_ms - 1), 0);
	assert_int_equal(stand_ins_assign(&table, "first", later_ms), first);

	uint32_t new = stand_ins_assign(&table, "new", later_ms);
	assert_true(stand_ins_cover(new) && new != second);
	assert_string_equal(stand_ins_name(&table, new, later_ms), "new");
	assert_string_equal(stand_ins_name(&table, first, later_ms), "first");
	assert_null(stand_ins_name(&table, second, later_ms));
	assert_non_null(stand_ins_name(&table, last, later_ms));
	free(table.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(queries_are_read_as_host_names),
		cmocka_unit_test(a_damaged_query_gets_a_short_reply_that_is_no_query),
		cmocka_unit_test(a_full_table_forgets_only_names_that_no_client_may_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
