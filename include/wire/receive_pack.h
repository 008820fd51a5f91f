#pragma once

/* A request to git's receive-pack as far as its pack, and the report that answers it. */

#include "base/buf.h"
#include "base/file.h"
#include "base/strv.h"

/* The most that the commands and options before the pack may take. */
#define RECEIVE_PACK_MAX_BYTES MIB

/* git's packets: four hex digits of length, then data. "0000" is a flush. */
#define PKT_HEAD 4

/* The whole length of the packet that `bytes` starts with, 0 if more must come, or -1. */
int pktline_length(const char *bytes, size_t len);

/* Zero one to begin. */
struct receive_pack {
	struct buf bytes; /* all that was fed */
	size_t parsed;
	/* Each is "OLD NEW REF", with a ref that is not yet checked. */
	struct strv commands;
	struct strv capabilities;
	struct buf shallow; /* the ids at which the server may cut the history off */
	bool in_options, has_options, has_pack;
	bool complete; /* the commands and options have ended */

	struct buf answer, report; /* unfinished packets, and those within the side band */
	bool answer_is_garbled;
};

/* Takes the next bytes, until `complete`. Returns what is wrong, after "the push", or NULL. */
const char *receive_pack_feed(struct receive_pack *push, const void *bytes, size_t len);

/* Appends a report that rejects every command. `reasons` has a line for each. */
void receive_pack_reject(const struct receive_pack *push, const struct strv *reasons,
			 const char *advice, struct buf *out);

/* Takes the server's next bytes, and appends the commands that it has now confirmed. */
void receive_pack_observe(struct receive_pack *push, const void *bytes, size_t len,
			  struct strv *confirmed);

void receive_pack_release(struct receive_pack *push);
