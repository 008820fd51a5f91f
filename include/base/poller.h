#pragma once

/*
 * Readiness of a non-blocking descriptor. Its owner reads and writes while the flags say that it
 * can, reports when it would block, and is called when a flag may have come back.
 */

#include <uv.h>

#include "base/mem.h"

struct poller;

struct watch {
	int fd;
	bool readable, writable;
	bool ending; /* an error or the end may be waiting: a short read does not prove it empty */
	void (*ready)(void *context);
	void *context;
};

/* Returns NULL with errno set. Free every watch first. */
struct poller *poller_new(uv_loop_t *loop);
void poller_free(struct poller *poller);

/* Takes fd, with both flags off. If it fails, it closes fd and sets errno; -1 gives NULL. */
struct watch *watch_new(struct poller *poller, int fd, void (*ready)(void *context), void *context);

/* Clears a flag. `which` is UV_READABLE or UV_WRITABLE. */
void watch_blocked(struct watch *watch, int which);

/* Has the owner called again after the others' turns, if the descriptor is still ready. */
void watch_yield(struct watch *watch);

/* Stops watching, sets *watch to NULL, and returns the descriptor. */
int watch_release(struct watch **watch);

/* Closes the descriptor and sets *watch to NULL. It is safe inside any callback. */
void watch_close(struct watch **watch);
