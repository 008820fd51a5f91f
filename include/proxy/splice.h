#pragma once

/* Moving bytes between sockets inside the kernel, where the platform can. */

#include "proxy/stream.h"

/* All tunnels share one pipe. A direction that stalls keeps it, up to this many at once. */
#define SPLICE_MAX_PIPES 16

struct splice_pipe;

struct splice_pool {
	struct splice_pipe *spare;
	int count;
};

/*
 * Reads once from `from` and passes on what `to` takes; the rest stays in *held, which must be
 * NULL. Returns how much was read, or -1 if the caller has to copy instead.
 */
ssize_t splice_move(struct splice_pool *pool, struct splice_pipe **held, struct stream *from,
		    struct stream *to);

/* Passes on more of *held, and returns whether it is now NULL. */
bool splice_flush(struct splice_pool *pool, struct splice_pipe **held, struct stream *to);

/* Discards a pipe, be it held or the pool's spare. */
void splice_drop(struct splice_pool *pool, struct splice_pipe **pipe);
