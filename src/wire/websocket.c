#include "wire/websocket.h"

enum { BIT_FINAL = 0x80, BITS_RESERVED = 0x70, BIT_CONTROL = 0x08, BIT_MASKED = 0x80 };
enum { LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES = 127, KEY_LEN = 4 };

int websocket_parse_head(struct websocket_frame *frame, const char *bytes, size_t len)
{
	const uint8_t *head = (const uint8_t *)bytes;

	if (len < 2)
		return 0;
	if ((head[0] & BITS_RESERVED) || !(head[1] & BIT_MASKED))
		return -1;

	uint64_t size = head[1] & ~BIT_MASKED;
	size_t width = size == LENGTH_IN_8_BYTES ? 8 : size == LENGTH_IN_2_BYTES ? 2 : 0;
	if (len < 2 + width + KEY_LEN)
		return 0;
	for (size_t i = 0; i < width; i++)
		size = (i ? size << 8 : 0) | head[2 + i];
	*frame = (struct websocket_frame){ head[0] & BIT_FINAL, head[0] & BIT_CONTROL,
					   2 + width + KEY_LEN, size };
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
