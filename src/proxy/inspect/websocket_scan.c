/* Searching a client's WebSocket messages (RFC 6455) for secrets. */

#include "base/file.h"
#include "proxy/inspect/scan.h"
#include "wire/websocket.h"

/* A message is held until all of it has been searched. */
#define FRAMES_MESSAGE_MAX (32 * MIB)

static int unsearchable(struct error *err, const char *why)
{
	error_set(err, "a WebSocket message %s, so it cannot be searched for secrets", why);
	return error_hint(err, "take the host out of [inspect] hosts");
}

/* Returns 1 for a whole frame after those already searched, 0 if there is none yet, or -1. */
static int next_frame(const struct frames *frames, struct websocket_frame *frame, struct error *err)
{
	size_t len = frames->held.len - frames->searched;
	int found = websocket_parse_head(frame, buf_str(&frames->held) + frames->searched, len);

	if (found <= 0)
		return found ? unsearchable(err, "is compressed or malformed") : 0;
	if (frame->payload_len > FRAMES_MESSAGE_MAX ||
	    frames->searched + frame->payload_len > FRAMES_MESSAGE_MAX)
		return unsearchable(err, "is longer than 32 MiB");
	return len - frame->head_len >= frame->payload_len;
}

/* The search stays in *scan until a message's final frame. */
static int search(struct scan **scan, struct scanner *scanner, const struct buf *text, bool last,
		  struct error *err)
{
	/* Without an encoding, this cannot fail. */
	if (!*scan)
		*scan = scan_new(scanner, NULL, err);
	int result = scan_feed(*scan, buf_str(text), text->len, last, NULL, err);
	if (last) {
		scan_free(*scan);
		*scan = NULL;
	}
	return result;
}

int frames_search(struct frames *frames, struct scanner *scanner, struct buf *piece,
		  struct error *err)
{
	struct websocket_frame frame = { 0 };
	size_t passed = 0;
	int found;

	buf_add(&frames->held, piece->data, piece->len);
	buf_resize(piece, 0);
	while ((found = next_frame(frames, &frame, err)) > 0) {
		/* A control frame may come between the fragments of a message. */
		struct scan *own = NULL;
		AUTO_BUF struct buf text = { 0 };

		websocket_payload(&text, &frame, frames->held.data + frames->searched);
		if (search(frame.is_control ? &own : &frames->scan, scanner, &text,
			   frame.is_control || frame.is_final, err) < 0)
			return -1;
		frames->searched += frame.head_len + frame.payload_len;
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
	scan_free(frames->scan);
}
