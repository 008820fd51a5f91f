#include "support.h"

#include "proxy/inspect/mask.h"

static void feed(struct mask *mask, struct buf *out, const char *bytes, size_t len, bool last)
{
	AUTO_BUF struct buf piece = { 0 };

	buf_add(&piece, bytes, len);
	mask_stream(mask, &piece, last);
	buf_add(out, piece.data, piece.len);
}

static void secrets_are_masked_however_the_stream_is_cut(void **state)
{
	const char text[] = "ssecret\nsecretlongerthan12-of-2 secre\0tsecret";
	const char masked[] = "sSECRET\nSECRETLONGERTHAN12-OF-2 secre\0tSECRET";
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 2000; round++) {
		AUTO(mask_release) struct mask mask = { 0 };
		AUTO_BUF struct buf out = { 0 };

		mask_add(&mask, "longerthan12-of-2", "LONGERTHAN12-OF-2");
		mask_add(&mask, "secret", "SECRET");
		for (size_t at = 0, len; at < sizeof(text) - 1; at += len) {
			len = random_below(&seed, (unsigned)(sizeof(text) - at));
			feed(&mask, &out, text + at, len, false);
		}
		feed(&mask, &out, "", 0, true);
		assert_int_equal(out.len, sizeof(masked) - 1);
		assert_memory_equal(out.data, masked, out.len);
	}
}

static void what_waits_does_not_depend_on_the_secret(void **state)
{
	static const char *const lines[] = { "event\nsec", "event\nabc" };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
		AUTO(mask_release) struct mask mask = { 0 };
		AUTO_BUF struct buf out = { 0 };

		mask_add(&mask, "secret", "SECRET");
		feed(&mask, &out, lines[i], strlen(lines[i]), false);
		assert_string_equal(buf_str(&out), "event\n");
	}
}

static void a_secret_is_masked_where_its_punctuation_is_escaped(void **state)
{
	AUTO(mask_release) struct mask mask = { 0 };
	char text[] = "Basic bWU6ZHVtbXktcGFzcw\\u003d\\u003d, bWU6";

	(void)state;
	mask_add(&mask, "bWU6ZHVtbXktcGFzcw==", "xxxxxxxxxxxxxxxxxxxx");
	mask_text(&mask, text);
	assert_string_equal(text, "Basic xxxxxxxxxxxxxxxxxx\\u003d\\u003d, bWU6");
}

static void another_jwt_with_the_same_header_is_left_alone(void **state)
{
	AUTO(mask_release) struct mask mask = { 0 };
	char text[] = "eyJhbGciOiJub25lIn0.b3RoZXI eyJhbGciOiJub25lIn0.bWluZQ";

	(void)state;
	mask_add(&mask, "eyJhbGciOiJub25lIn0.bWluZQ", "xxxxxxxxxxxxxxxxxxxxxxxxxx");
	mask_text(&mask, text);
	assert_string_equal(text, "eyJhbGciOiJub25lIn0.b3RoZXI xxxxxxxxxxxxxxxxxxxxxxxxxx");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secrets_are_masked_however_the_stream_is_cut),
		cmocka_unit_test(a_secret_is_masked_where_its_punctuation_is_escaped),
		cmocka_unit_test(another_jwt_with_the_same_header_is_left_alone),
		cmocka_unit_test(what_waits_does_not_depend_on_the_secret),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
