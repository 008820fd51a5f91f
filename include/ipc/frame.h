#pragma once

/* A message as bytes: a fixed header, and then its texts, each ending with NUL. */

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "ipc/protocol.h"

struct frame_header {
	uint32_t type, texts_len;
	uint64_t id;
	uint64_t numbers[MESSAGE_NUMBERS];
};

/* A request's texts are cut to their bound, so that long input cannot get the worker killed. */
void frame_format(struct buf *out, const struct message *message);

/*
 * Parses the first frame in the bytes, without its descriptors. Returns its length, 0 if it is
 * incomplete, or -1. From an untrusted peer, only its own messages within their bounds are
 * accepted.
 */
ssize_t frame_parse(struct message *message, const char *bytes, size_t len, enum peer peer,
		    struct error *err);
