#include "fuzz.h"

#include "proxy/inspect/scan.h"
#include "wire/websocket.h"

enum { CONTINUATION = 0, TEXT = 1, PING = 9, FINAL = 0x80, MASKED = 0x80 };
enum { KEY_LEN = 4, SHORT_MAX = 125 };

/* So that a planted secret may straddle the end of the first search of a message. */
#define PADDING_BYTES 9200

static bool has_secret(const struct buf *text)
{
	return memmem(buf_str(text), text->len, FUZZ_SECRET, strlen(FUZZ_SECRET));
}

/* Feeds pieces of `step` bytes until one is refused. What goes out is a prefix of what came in. */
static int search(const struct buf *in, size_t step, struct buf *out)
{
	AUTO(frames_release) struct frames frames = { 0 };
	struct error err;

	for (size_t at = 0; at < in->len; at += step) {
		AUTO_BUF struct buf piece = { 0 };

		buf_add(&piece, in->data + at, step < in->len - at ? step : in->len - at);
		int result = frames_search(&frames, fuzz_scanner(), &piece, &err);
		REQUIRE(out->len + piece.len <= in->len && out->len + piece.len <= at + step);
		REQUIRE(!memcmp(buf_str(&piece), in->data + out->len, piece.len));
		buf_add(out, piece.data, piece.len);
		if (result < 0) {
			REQUIRE(!strstr(err.text, FUZZ_SECRET));
			return -1;
		}
	}
	REQUIRE(out->len + frames.held.len == in->len);
	return 0;
}

/* What went out is whole messages, in none of which a server would find the secret. */
static void check_passed(const struct buf *out)
{
	AUTO_BUF struct buf message = { 0 };
	struct websocket_frame frame;
	bool unfinished = false;

	for (size_t at = 0; at < out->len; at += frame.head_len + frame.payload_len) {
		AUTO_BUF struct buf control = { 0 };

		REQUIRE(websocket_parse_head(&frame, out->data + at, out->len - at) == 1);
		REQUIRE(frame.payload_len <= out->len - at - frame.head_len);
		websocket_payload(frame.is_control ? &control : &message, &frame, out->data + at);
		REQUIRE(!has_secret(&control) && !has_secret(&message));
		if (!frame.is_control && !(unfinished = !frame.is_final))
			buf_resize(&message, 0);
	}
	REQUIRE(!unfinished);
}

/* The verdict does not depend on the split. Returns it, and the most that went out in *passed. */
static int check_stream(const struct buf *in, size_t step, size_t *passed)
{
	AUTO_BUF struct buf whole = { 0 }, cut = { 0 };
	int result = search(in, in->len, &whole);

	REQUIRE(search(in, step, &cut) == result);
	REQUIRE(result < 0 ? whole.len <= cut.len : whole.len == cut.len);
	check_passed(&whole);
	check_passed(&cut);
	*passed = cut.len;
	return result;
}

static void add_frame(struct buf *out, int kind, const char *payload, size_t len,
		      const uint8_t key[KEY_LEN])
{
	size_t width = key[0] % 3 == 0 || len > UINT16_MAX ? 8 : len > SHORT_MAX ? 2 : 0;

	buf_addc(out, (char)kind);
	buf_addc(out, (char)(MASKED | (width ? SHORT_MAX + 1 + (width == 8) : len)));
	while (width--)
		buf_addc(out, (char)((uint64_t)len >> 8 * width));
	buf_add(out, key, KEY_LEN);
	for (size_t i = 0; i < len; i++)
		buf_addc(out, (char)(payload[i] ^ key[i % KEY_LEN]));
}

/* The key also chooses the length of the fragments after the first, and whether pings part them. */
static void add_message(struct buf *out, const struct buf *text, size_t first_len,
			const uint8_t key[KEY_LEN])
{
	add_frame(out, TEXT, buf_str(text), first_len, key);
	for (size_t at = first_len, len; at < text->len; at += len) {
		len = key[1] < text->len - at ? key[1] + 1U : text->len - at;
		if (key[2] % 2)
			add_frame(out, FINAL | PING, "ping", strlen("ping"), key);
		add_frame(out, CONTINUATION, text->data + at, len, key);
	}
	add_frame(out, FINAL | CONTINUATION, "", 0, key);
}

/* Of a message with the secret in it nothing passes, while the harmless one before it does. */
static void check_planted(const uint8_t key[KEY_LEN], const uint8_t *filler, size_t len)
{
	size_t padding = key[2] >= 0xf0 ? PADDING_BYTES : 0, before = key[3] < len ? key[3] : len;
	AUTO_BUF struct buf text = { 0 }, stream = { 0 };
	size_t passed;

	buf_adds(&text, "harmless");
	add_message(&stream, &text, 1, key);
	size_t harmless_len = stream.len;

	buf_resize(&text, 0);
	buf_addf(&text, "%*s", (int)padding, "");
	buf_add(&text, filler, before);
	buf_adds(&text, FUZZ_SECRET);
	buf_add(&text, filler + before, len - before);
	add_message(&stream, &text, padding, key);
	REQUIRE(check_stream(&stream, harmless_len, &passed) < 0 && passed == harmless_len);
}

/* The input is taken as a client's frames, and then as a masking key and a message's text. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_BUF struct buf stream = { 0 };
	size_t passed;

	buf_add(&stream, data, len);
	check_stream(&stream, fuzz_piece(0, len), &passed);
	if (len >= KEY_LEN)
		check_planted(data, data + KEY_LEN, len - KEY_LEN);
	return 0;
}
