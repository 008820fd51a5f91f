/* The first bytes of a tunnel: SOCKS5 messages and the TLS hello. */

#include "support.h"

#include "wire/socks5.h"
#include "wire/tls_hello.h"

#define BYTES(text) text, sizeof(text) - 1
#define NAMED "\0\0\0\x0b\0\x09\0\0\6A.test"

static void socks_requests_name_a_valid_target(void **state)
{
	static const struct {
		const char *bytes;
		size_t len;
		const char *host; /* NULL if it is refused */
	} cases[] = {
		{ BYTES("\5\1\0\3\7A.test.\1\xbb"), "a.test" },
		{ BYTES("\5\1\0\1\xc0\0\2\1\1\xbb"), "192.0.2.1" },
		{ BYTES("\5\1\0\4\0\0\0\0\0\0\0\0\0\0\xff\xff\x7f\0\0\1\1\xbb"), "127.0.0.1" },
		{ BYTES("\5\1\0\3\3a\0b\1\xbb"), NULL },
		{ BYTES("\5\1\0\3\0\1\xbb"), NULL },
		{ BYTES("\5\1\0\3\1a\0\0"), NULL },
		{ BYTES("\5\2\0\3\1a\1\xbb"), NULL },
		{ BYTES("\5\3\0\3\1a\1\xbb"), NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct target target;
		struct error err;
		ssize_t len = socks_parse_request(&target, cases[i].bytes, cases[i].len, &err);

		assert_int_equal(len, cases[i].host ? (ssize_t)cases[i].len : -1);
		if (!cases[i].host)
			continue;
		assert_string_equal(target.host, cases[i].host);
		assert_int_equal(target.port, 443);
		for (size_t part = 0; part < cases[i].len; part++)
			assert_int_equal(socks_parse_request(&target, cases[i].bytes, part, &err),
					 0);
	}
}

static void a_socks_greeting_must_offer_no_authentication(void **state)
{
	struct error err;

	(void)state;
	assert_int_equal(socks_parse_greeting(BYTES("\5\2\2"), &err), 0);
	assert_int_equal(socks_parse_greeting(BYTES("\5\2\2\0more"), &err), 4);
	assert_int_equal(socks_parse_greeting(BYTES("\5\1\2"), &err), -1);
}

static void add_length(struct buf *out, size_t len)
{
	buf_addc(out, (char)(len >> 8));
	buf_addc(out, (char)len);
}

static void make_hello(struct buf *out, const char *extensions, size_t len, size_t record_size)
{
	static const char fixed[] = "\3\3................................\0\0\2\x13\1\1\0";
	AUTO_BUF struct buf message = { 0 };

	buf_add(&message, BYTES("\1\0"));
	add_length(&message, sizeof(fixed) - 1 + 2 + len);
	buf_add(&message, BYTES(fixed));
	add_length(&message, len);
	buf_add(&message, extensions, len);
	for (size_t at = 0; at < message.len; at += record_size) {
		size_t size = message.len - at < record_size ? message.len - at : record_size;

		buf_adds(out, "\x16\3\1");
		add_length(out, size);
		buf_add(out, message.data + at, size);
	}
}

static void a_name_is_found_across_any_records(void **state)
{
	(void)state;
	for (size_t record_size = 1; record_size < 80; record_size++) {
		AUTO_BUF struct buf hello = { 0 };
		struct target name;

		make_hello(&hello, BYTES("\0\x17\0\0" NAMED), record_size);
		for (size_t part = 0; part < hello.len; part++)
			assert_int_equal(hello_parse(&name, 443, hello.data, part), HELLO_PARTIAL);
		assert_int_equal(hello_parse(&name, 443, hello.data, hello.len), HELLO_NAMED);
		assert_string_equal(name.host, "a.test");
	}
}

static void a_hello_has_at_most_one_valid_name(void **state)
{
	static const struct {
		const char *extensions;
		size_t len;
		enum hello expected;
	} cases[] = {
		{ BYTES(""), HELLO_UNNAMED },
		{ BYTES("\0\x17\0\0"), HELLO_UNNAMED },
		{ BYTES(NAMED NAMED), HELLO_MALFORMED },
		{ BYTES("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b"), HELLO_MALFORMED },
		{ BYTES("\0\0\0\x08\0\6\0\0\3a\0b"), HELLO_MALFORMED },
		{ BYTES("\0\x17\0\1"), HELLO_MALFORMED },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_BUF struct buf hello = { 0 };
		struct target name;

		make_hello(&hello, cases[i].extensions, cases[i].len, 999);
		assert_int_equal(hello_parse(&name, 443, hello.data, hello.len), cases[i].expected);
	}
}

static void other_protocols_pass_but_a_stray_record_does_not(void **state)
{
	struct target name;

	(void)state;
	assert_int_equal(hello_parse(&name, 22, BYTES("S")), HELLO_NOT_TLS);
	assert_int_equal(hello_parse(&name, 27017, BYTES("\x16\1\0\0")), HELLO_NOT_TLS);
	assert_int_equal(hello_parse(&name, 443, BYTES("\x15\3\1\0\2\1\x5a")), HELLO_MALFORMED);
	assert_int_equal(hello_parse(&name, 443, BYTES("\x16\3\1\0\0")), HELLO_MALFORMED);
}

static void a_damaged_hello_yields_only_valid_names(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf hello = { 0 };
		struct target name, again;
		struct error err;

		make_hello(&hello, BYTES(NAMED), 1 + random_below(&seed, 99));
		random_mutate(&seed, &hello);
		if (hello_parse(&name, 443, hello.data, hello.len) == HELLO_NAMED)
			assert_int_equal(
				target_set(&again, name.host, strlen(name.host), 443, &err), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(socks_requests_name_a_valid_target),
		cmocka_unit_test(a_socks_greeting_must_offer_no_authentication),
		cmocka_unit_test(a_name_is_found_across_any_records),
		cmocka_unit_test(a_hello_has_at_most_one_valid_name),
		cmocka_unit_test(other_protocols_pass_but_a_stray_record_does_not),
		cmocka_unit_test(a_damaged_hello_yields_only_valid_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
