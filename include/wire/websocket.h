#pragma once

/* The frames that a WebSocket client sends (RFC 6455). */

#include <stdint.h>

#include "base/buf.h"

struct websocket_frame {
	bool is_final, is_control;
	size_t head_len;
	uint64_t payload_len;
};

/*
 * Parses a frame's head. Returns 1, 0 if it is incomplete, or -1 for one that is unmasked or that
 * uses an extension, such as compression.
 */
int websocket_parse_head(struct websocket_frame *frame, const char *bytes, size_t len);

/* Appends the unmasked payload of the whole frame at `bytes`. */
void websocket_payload(struct buf *out, const struct websocket_frame *frame, const char *bytes);
