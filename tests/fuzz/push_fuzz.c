#include "fuzz.h"

#include "proxy/inspect/push_gate.h"

static enum pushgate_state push(const uint8_t *data, size_t len, bool whole, struct buf *out)
{
	struct pushgate *gate =
		pushgate_new(fuzz_config(), "remote", &(struct target){ .host = "a.test" });
	struct error err;

	for (size_t at = 0, piece; at < len; at += piece) {
		piece = whole ? len : fuzz_piece(at, len);
		pushgate_feed(gate, data + at, piece, out, &err);
	}
	enum pushgate_state state = pushgate_finish(gate, &err);
	pushgate_observe(gate, data, len);
	pushgate_free(gate);
	return state;
}

/* A push is judged alike however it is cut, and is forwarded unchanged or not at all. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_BUF struct buf whole = { 0 };
	AUTO_BUF struct buf cut = { 0 };
	enum pushgate_state state = push(data, len, true, &whole);

	REQUIRE(push(data, len, false, &cut) == state && fuzz_same(&whole, &cut));
	if (state == PUSHGATE_ALLOWED)
		REQUIRE(whole.len <= len && !memcmp(buf_str(&whole), data, whole.len));
	else
		REQUIRE(state == PUSHGATE_REFUSED || !whole.len);
	return 0;
}
