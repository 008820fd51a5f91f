#include "support.h"

#include "launchdarkly/sse.h"

static bool collect(void *events, const char *name, const char *data, size_t len)
{
	assert_int_equal(data[len], '\0');
	buf_addf(events, "<%s|", name);
	buf_add(events, data, len);
	buf_addc(events, '>');
	return strcmp(name, "stop") != 0;
}

/* Without a seed, the text goes in whole. */
static bool parse(struct buf *events, const char *text, size_t len, uint64_t *seed)
{
	AUTO(sse_release) struct sse sse = { 0 };
	bool result = true;

	for (size_t at = 0, piece; at < len && result; at += piece) {
		piece = seed ? random_below(seed, 4) : len;
		piece = piece < len - at ? piece : len - at;
		result = sse_feed(&sse, text + at, piece, collect, events);
	}
	return result;
}

static const struct {
	const char *stream, *events;
} cases[] = {
	{ "event: put\ndata: {}\n\n", "<put|{}>" },
	{ "event:put\r\ndata:{}\r\n\r\nevent: b\rdata: 2\r\r", "<put|{}><b|2>" },
	{ "event: ping\ndata:\n\nevent: ping\ndata\n\n", "<ping|><ping|>" },
	{ "data: a\ndata:  b\n\n", "<message|a\n b>" },
	{ ": heartbeat\n\nid: 1\nretry: 5\ndatabase: x\ndata: a\n\n", "<message|a>" },
	{ "event: lost\n\ndata: a\n\n", "<message|a>" },
	{ "event: a\nevent: b\ndata: 1\n\n", "<b|1>" },
	{ "\xef\xbb\xbf"
	  "data: a\n\n\xef\xbb\xbf"
	  "data: b\n\n",
	  "<message|a>" },
	{ "event: put\ndata: unfinished\n", "" },
	{ "event: stop\ndata: 1\n\ndata: 2\n\n", "<stop|1>" },
};

static void streams_give_their_events(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_BUF struct buf events = { 0 };

		parse(&events, cases[i].stream, strlen(cases[i].stream), NULL);
		assert_string_equal(buf_str(&events), cases[i].events);
	}
}

static void where_the_chunks_split_never_matters(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		AUTO_BUF struct buf text = { 0 };
		AUTO_BUF struct buf whole = { 0 };
		AUTO_BUF struct buf split = { 0 };

		for (int i = 0; i < 3; i++)
			buf_adds(&text, cases[random_below(&seed, ARRAY_LEN(cases))].stream);
		if (round % 2)
			random_mutate(&seed, &text);
		assert_int_equal(parse(&whole, text.data, text.len, NULL),
				 parse(&split, text.data, text.len, &seed));
		assert_int_equal(whole.len, split.len);
		assert_memory_equal(buf_str(&whole), buf_str(&split), whole.len + 1);
	}
}

static bool repeat(const char *piece, size_t bytes)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf events = { 0 };

	while (text.len < bytes)
		buf_adds(&text, piece);
	return parse(&events, text.data, text.len, NULL);
}

static void the_limit_is_on_one_event_and_not_on_the_stream(void **state)
{
	(void)state;
	assert_true(repeat("xxxxxxxx", SSE_EVENT_MAX));
	assert_false(repeat("xxxxxxxx", SSE_EVENT_MAX + 1));
	assert_false(repeat("data: xxxxxxxxxxxxxxxxxxxxxxxx\n", 2 * SSE_EVENT_MAX));
	assert_true(repeat("data: xxxxxxxxxxxxxxxxxxxxxxx\n\n", 2 * SSE_EVENT_MAX));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(streams_give_their_events),
		cmocka_unit_test(where_the_chunks_split_never_matters),
		cmocka_unit_test(the_limit_is_on_one_event_and_not_on_the_stream),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
