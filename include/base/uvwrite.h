#pragma once

#include <uv.h>

/*
 * Queues a copy of the bytes on a stream. `done` is called from the loop with a libuv status, but
 * not once the stream is closing. Returns a negative status if nothing was queued.
 */
int uvwrite_copy(uv_stream_t *stream, const void *bytes, size_t len,
		 void (*done)(uv_stream_t *stream, int status));
