#include "support.h"

#include "wire/http_body.h"

#define POST "POST / HTTP/1.1\r\n"

static void heads_are_parsed_only_when_whole(void **state)
{
	const char text[] = "\r\nGET /a?b HTTP/1.1\r\nHost:  x \r\nA:\r\nhost: y\r\n\r\nrest";
	AUTO_HTTP_HEAD struct http_head head = { 0 };
	size_t len = strlen(text) - strlen("rest");
	struct error err;

	(void)state;
	for (size_t part = 0; part < len; part++)
		assert_int_equal(http_parse_request(&head, text, part, &err), 0);
	assert_int_equal(http_parse_request(&head, text, strlen(text), &err), len);
	assert_string_equal(head.target, "/a?b");
	assert_string_equal(http_get(&head, "HOST"), "x");
	assert_string_equal(http_get(&head, "a"), "");
	assert_int_equal(http_count(&head, "Host"), 2);
}

static int read_request(const char *text, size_t len, struct buf *content, struct error *err)
{
	AUTO_HTTP_HEAD struct http_head head = { 0 };
	ssize_t head_len = http_parse_request(&head, text, len, err);
	struct body body;

	if (head_len <= 0)
		return (int)head_len;
	if (body_of_request(&body, &head, err) < 0 ||
	    body_decode(&body, text + head_len, len - (size_t)head_len, content, err) < 0)
		return -1;
	return body.done;
}

static void ambiguous_requests_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "GET / HTTP/1.1\n\n", "CRLF" },
		{ POST "A: b\rC: d\r\n\r\n", "CRLF" },
		{ POST "A: \x01\r\n\r\n", "control byte" },
		{ POST "A : b\r\n\r\n", "NAME: VALUE" },
		{ POST "A: b\r\n c\r\n\r\n", "folded" },
		{ "GET  / HTTP/1.1\r\n\r\n", "METHOD" },
		{ "GET / HTTP/2.0\r\n\r\n", "METHOD" },
		{ "GET /\r\n\r\n", "METHOD" },
		{ "\r\n\r\n\r\n", "METHOD" },
		{ POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", "more than once" },
		{ POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "both" },
		{ POST "Content-Length: +1\r\n\r\n", "not a number" },
		{ POST "Content-Length:\r\n\r\n", "not a number" },
		{ POST "Content-Length: 18446744073709551617\r\n\r\n", "not a number" },
		{ POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "chunked" },
		{ "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "chunked" },
		{ POST "Transfer-Encoding: chunked\r\n\r\n0x1\r\n", "hexadecimal" },
		{ POST "Transfer-Encoding: chunked\r\n\r\n10000000000000001\r\n", "hexadecimal" },
		{ POST "Transfer-Encoding: chunked\r\n\r\n1\na\r\n", "CRLF" },
		{ POST "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n", "longer than its size" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_BUF struct buf content = { 0 };
		struct error err;

		assert_int_equal(read_request(cases[i][0], strlen(cases[i][0]), &content, &err),
				 -1);
		assert_contains(err.text, cases[i][1]);
	}
}

static void a_response_has_a_body_unless_its_status_or_request_rules_one_out(void **state)
{
	static const struct {
		const char *method, *text;
		enum framing framing;
	} cases[] = {
		{ "GET", "HTTP/1.1 200\r\n\r\n", FRAMING_CLOSE },
		{ "GET", "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\n", FRAMING_LENGTH },
		{ "GET", "HTTP/1.1 404 \r\nTransfer-Encoding: Chunked\r\n\r\n", FRAMING_CHUNKS },
		{ "HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n", FRAMING_NONE },
		{ "GET", "HTTP/1.1 304 Same\r\nContent-Length: 3\r\n\r\n", FRAMING_NONE },
		{ "PUT", "HTTP/1.1 204 Done\r\n\r\n", FRAMING_NONE },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_HTTP_HEAD struct http_head head = { 0 };
		size_t len = strlen(cases[i].text);
		struct error err;
		struct body body;

		assert_int_equal(http_parse_response(&head, cases[i].text, len, &err), len);
		assert_int_equal(body_of_response(&body, &head, cases[i].method, &err), 0);
		assert_int_equal(body.framing, cases[i].framing);
	}
}

static void connection_cannot_remove_the_length_or_the_host(void **state)
{
	const char text[] = POST "Host: a\r\nConnection: host, content-length, X\r\nX: 1\r\n"
				 "Proxy-Authorization: b\r\nContent-Length: 1\r\n\r\n";
	AUTO_HTTP_HEAD struct http_head head = { 0 };
	AUTO_BUF struct buf out = { 0 };
	struct error err;

	(void)state;
	assert_true(http_parse_request(&head, text, strlen(text), &err) > 0);
	http_drop_hop_fields(&head);
	http_format(&out, &head);
	assert_string_equal(out.data, POST "Host: a\r\nContent-Length: 1\r\n\r\n");
}

static void chunks_decode_the_same_however_they_arrive(void **state)
{
	const char wire[] = "3;a=b\r\none\r\nA \r\n\r\n0\r\n\r\ntwo\r\n0\r\nT: v\r\n\r\nnext";

	(void)state;
	for (size_t piece = 1; piece < sizeof(wire); piece++) {
		struct body body = { .framing = FRAMING_CHUNKS };
		AUTO_BUF struct buf content = { 0 };
		size_t used = 0;
		struct error err;

		for (size_t have = piece; !body.done; have += piece) {
			size_t end = have < strlen(wire) ? have : strlen(wire);
			ssize_t len = body_decode(&body, wire + used, end - used, &content, &err);

			assert_true(len >= 0);
			used += (size_t)len;
		}
		assert_string_equal(content.data, "one\r\n0\r\n\r\ntwo");
		assert_string_equal(wire + used, "next");
	}
}

static void an_accepted_head_reads_the_same_once_formatted(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf text = { 0 }, once = { 0 }, twice = { 0 };
		AUTO_HTTP_HEAD struct http_head first = { 0 }, second = { 0 };
		struct error err;

		buf_adds(&text, POST "Host: a\r\nContent-Length: 3\r\n\r\nabc");
		random_mutate(&seed, &text);
		if (http_parse_request(&first, text.data, text.len, &err) <= 0)
			continue;
		http_format(&once, &first);
		assert_int_equal(http_parse_request(&second, once.data, once.len, &err), once.len);
		http_format(&twice, &second);
		assert_string_equal(once.data, twice.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(heads_are_parsed_only_when_whole),
		cmocka_unit_test(ambiguous_requests_are_refused),
		cmocka_unit_test(a_response_has_a_body_unless_its_status_or_request_rules_one_out),
		cmocka_unit_test(connection_cannot_remove_the_length_or_the_host),
		cmocka_unit_test(chunks_decode_the_same_however_they_arrive),
		cmocka_unit_test(an_accepted_head_reads_the_same_once_formatted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
