#include "proxy/inspect/websocket_scan.h"

enum { BIT_FINAL = 0x80, BITS_RESERVED = 0x70, BIT_CONTROL = 0x08, BIT_MASKED = 0x80 };
enum { LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES = 127, KEY_LEN = 4 };

struct frame {
	uint8_t flags;
	const uint8_t *key, *payload;
	size_t payload_len, len;
};

static int unsearchable(struct error *err, const char *why)
{
	error_set(err, "a WebSocket message %s, so it cannot be searched for secrets", why);
	error_hint(err, "take the host out of [inspect] hosts");
	return -1;
}

/* Returns 1 for a whole frame after those already searched, 0 if there is none yet, or -1. */
static int next_frame(const struct frames *frames, struct frame *frame, struct error *err)
{
	const uint8_t *bytes = (const uint8_t *)buf_str(&frames->held) + frames->searched;
	size_t len = frames->held.len - frames->searched;

	if (len < 2)
		return 0;
	if ((bytes[0] & BITS_RESERVED) || !(bytes[1] & BIT_MASKED))
		return unsearchable(err, "is compressed or malformed");
	uint64_t size = bytes[1] & ~BIT_MASKED;
	size_t width = size == LENGTH_IN_8_BYTES ? 8 : size == LENGTH_IN_2_BYTES ? 2 : 0;
	size_t head_len = 2 + width + KEY_LEN;
	if (len < head_len)
		return 0;
	for (size_t i = 0; i < width; i++)
		size = (i ? size << 8 : 0) | bytes[2 + i];
	if (size > FRAMES_MESSAGE_MAX || frames->searched + size > FRAMES_MESSAGE_MAX)
		return unsearchable(err, "is longer than 32 MiB");
	*frame = (struct frame){ bytes[0], bytes + 2 + width, bytes + head_len, (size_t)size,
				 head_len + (size_t)size };
	return len - head_len >= size;
}

/* The search stays in *scan until a message's final frame. */
static int search(struct scan **scan, struct scanner *scanner, const struct frame *frame, bool last,
		  struct error *err)
{
	AUTO_BUF struct buf text = { 0 }, cleared = { 0 };

	buf_add(&text, frame->payload, frame->payload_len);
	for (size_t i = 0; i < text.len; i++)
		text.data[i] = (char)(text.data[i] ^ frame->key[i % KEY_LEN]);
	if (!*scan && !(*scan = scan_new(scanner, NULL, err)))
		return -1;
	int result = scan_feed(*scan, buf_str(&text), text.len, &cleared, err);
	if (last) {
		result = result < 0 ? result : scan_finish(*scan, &cleared, err);
		scan_free(*scan);
		*scan = NULL;
	}
	return result;
}

int frames_search(struct frames *frames, struct scanner *scanner, struct buf *piece,
		  struct error *err)
{
	struct frame frame = { 0 };
	size_t passed = 0;
	int found;

	buf_add(&frames->held, piece->data, piece->len);
	buf_resize(piece, 0);
	while ((found = next_frame(frames, &frame, err)) > 0) {
		/* A control frame may come between the fragments of a message. */
		bool control = frame.flags & BIT_CONTROL;
		struct scan *own = NULL;

		if (search(control ? &own : &frames->scan, scanner, &frame,
			   control || (frame.flags & BIT_FINAL), err) < 0)
			return -1;
		frames->searched += frame.len;
		if (!frames->scan)
			passed = frames->searched;
	}
	buf_add(piece, frames->held.data, passed);
	buf_drop(&frames->held, passed);
	frames->searched -= passed;
	if (!frames->held.len)
		buf_release(&frames->held);
	return found;
}

void frames_release(struct frames *frames)
{
	buf_release(&frames->held);
	if (frames->scan)
		scan_free(frames->scan);
}
