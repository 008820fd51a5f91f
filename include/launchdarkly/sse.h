#pragma once

/* A parser of server-sent events. It does no input or output, and chunks may split anywhere. */

#include "base/file.h"

/* The most that one event may hold. A `put` carries every flag of the environment. */
#define SSE_EVENT_MAX (4 * MIB)

/* Zero one to start. */
struct sse {
	struct buf line, name, data;
	bool started;  /* the first line, which may have a byte order mark, has passed */
	bool after_cr; /* a line feed now would belong to the previous line */
};

/* `data` has len bytes and then a NUL. An event without a name is called "message". */
typedef bool sse_handler(void *context, const char *name, const char *data, size_t len);

/*
 * Calls the handler for each event that the bytes complete. Returns false if the handler does, or
 * if an event or a line is over SSE_EVENT_MAX. Then only release it.
 */
bool sse_feed(struct sse *sse, const char *bytes, size_t len, sse_handler *handler, void *context);

/* Drops any unfinished event, and leaves the parser ready for a new stream. */
void sse_release(struct sse *sse);
