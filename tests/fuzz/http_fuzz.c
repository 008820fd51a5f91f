#include "fuzz.h"

#include "wire/http_body.h"

/* Decodes as the proxy does, keeping what was not used for the next piece. */
static bool decode(struct body body, const char *bytes, size_t len, bool whole, struct buf *content)
{
	AUTO_BUF struct buf waiting = { 0 };
	struct error err;

	for (size_t at = 0, piece; at < len && !body.done; at += piece) {
		piece = whole ? len : fuzz_piece(at, len);
		buf_add(&waiting, bytes + at, piece);
		ssize_t used = body_decode(&body, waiting.data, waiting.len, content, &err);
		if (used < 0)
			return false;
		buf_drop(&waiting, (size_t)used);
	}
	return body.done;
}

static void check_body(struct body body, const char *bytes, size_t len)
{
	AUTO_BUF struct buf whole = { 0 };
	AUTO_BUF struct buf cut = { 0 };
	AUTO_BUF struct buf framed = { 0 };
	AUTO_BUF struct buf again = { 0 };

	if (!decode(body, bytes, len, true, &whole))
		return;
	REQUIRE(decode(body, bytes, len, false, &cut) && fuzz_same(&whole, &cut));
	body_encode(&framed, body.framing, &whole, true);
	REQUIRE(decode(body, buf_str(&framed), framed.len, true, &again) &&
		fuzz_same(&whole, &again));
}

/* What the proxy forwards reads back as what it received, however that was cut. */
static void check_message(const char *bytes, size_t len, bool request)
{
	ssize_t (*parse)(struct http_head *, const char *, size_t, struct error *) =
		request ? http_parse_request : http_parse_response;
	AUTO_HTTP_HEAD struct http_head head = { 0 };
	AUTO_HTTP_HEAD struct http_head again = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct body body;
	struct error err;
	ssize_t used = parse(&head, bytes, len, &err);

	if (used <= 0)
		return;
	if ((request ? body_of_request(&body, &head, &err)
		     : body_of_response(&body, &head, "GET", &err)) == 0)
		check_body(body, bytes + used, len - (size_t)used);
	http_keeps_alive(&head);
	http_drop_hop_fields(&head);
	http_format(&text, &head);
	REQUIRE(parse(&again, text.data, text.len, &err) == (ssize_t)text.len);
	REQUIRE(again.field_count == head.field_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	check_message((const char *)data, len, true);
	check_message((const char *)data, len, false);
	return 0;
}
