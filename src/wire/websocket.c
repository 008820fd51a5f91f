#include "wire/websocket.h"

#include "base/cursor.h"

enum { BIT_FINAL = 0x80, BITS_RESERVED = 0x70, BIT_CONTROL = 0x08, BIT_MASKED = 0x80 };
enum { LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES = 127, KEY_LEN = 4 };

int websocket_parse_head(struct websocket_frame *frame, const char *bytes, size_t len)
{
	struct cursor head = { bytes, len, false };
	uint64_t flags = cursor_number(&head, 1), size = cursor_number(&head, 1);

	if (!head.failed && ((flags & BITS_RESERVED) || !(size & BIT_MASKED)))
		return -1;
	size &= ~(uint64_t)BIT_MASKED;
	if (size >= LENGTH_IN_2_BYTES)
		size = cursor_number(&head, size == LENGTH_IN_8_BYTES ? 8 : 2);
	if (!cursor_take(&head, KEY_LEN))
		return 0;
	*frame = (struct websocket_frame){ flags & BIT_FINAL, flags & BIT_CONTROL, len - head.left,
					   size };
	return 1;
}

void websocket_payload(struct buf *out, const struct websocket_frame *frame, const char *bytes)
{
	const char *payload = bytes + frame->head_len, *key = payload - KEY_LEN;
	char *plain = buf_reserve(out, frame->payload_len);

	for (size_t i = 0; i < frame->payload_len; i++)
		plain[i] = (char)(payload[i] ^ key[i % KEY_LEN]);
	buf_resize(out, out->len + frame->payload_len);
}
