#pragma once

/* Searching a client's WebSocket messages (RFC 6455) for secrets. */

#include "base/file.h"
#include "proxy/inspect/scan.h"

/* A message is held until all of it has been searched. */
#define FRAMES_MESSAGE_MAX (32 * MIB)

/* Zero one to begin. */
struct frames {
	struct buf held; /* whole frames of an unfinished message, then part of a frame */
	size_t searched; /* how much of that is whole frames */
	struct scan *scan;
};

/*
 * Takes the bytes in `piece` and leaves there the frames that may go out, unchanged. Fails as the
 * functions of scan.h do, also for frames that cannot be searched.
 */
int frames_search(struct frames *frames, struct scanner *scanner, struct buf *piece,
		  struct error *err);
void frames_release(struct frames *frames);
