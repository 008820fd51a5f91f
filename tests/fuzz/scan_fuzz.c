#include "fuzz.h"

#include "proxy/inspect/scan.h"

/* So that the input straddles the end of the first search of a body. */
#define PADDING_BYTES 9200

static void check_body(struct scanner *scanner, const struct buf *body, size_t padding)
{
	AUTO_BUF struct buf cleared = { 0 };
	struct error err;
	struct scan *scan = scan_new(scanner, NULL, &err);
	const char *secret = memmem(buf_str(body), body->len, FUZZ_SECRET, strlen(FUZZ_SECRET));
	int result = scan_feed(scan, body->data, padding, false, &cleared, &err);

	for (size_t at = padding; result == 0 && at < body->len; at += fuzz_piece(at, body->len))
		result = scan_feed(scan, body->data + at, fuzz_piece(at, body->len), false,
				   &cleared, &err);
	if (result == 0 && scan_feed(scan, "", 0, true, &cleared, &err) == 0)
		REQUIRE(!secret && fuzz_same(body, &cleared));
	REQUIRE(!secret || cleared.len <= (size_t)(secret - body->data));
	scan_free(scan);
}

/* A body is cleared unchanged, and never as far as a secret. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct scanner *scanner = fuzz_scanner();
	AUTO_FREE char *text = fuzz_text(data, len);
	struct error err;

	REQUIRE(scan_url(scanner, text, &err) < 0 || !strstr(text, FUZZ_SECRET));
	scan_header(scanner, &(struct target){ .host = "github.com" }, "Authorization", text, &err);
	for (size_t padding = 0; padding <= PADDING_BYTES; padding += PADDING_BYTES) {
		AUTO_BUF struct buf body = { 0 };

		buf_addf(&body, "%*s", (int)padding, "");
		buf_add(&body, data, len);
		check_body(scanner, &body, padding);
	}
	return 0;
}
