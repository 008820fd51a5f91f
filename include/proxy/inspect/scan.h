#pragma once

/*
 * Searching requests for secrets, on hosts in [inspect] hosts. Search what the client sent, before
 * any credential is put in. After a refusal err names the kind of secret, never its value, its hint
 * is the remedy, and nothing more of the request may be forwarded.
 */

#include "base/buf.h"
#include "proxy/inspect/rules.h"
#include "proxy/inspect/secret_index.h"

/* What a run looks for. The rules may change under it. */
struct scanner {
	const struct rules *rules;
	struct secret_index needles;
	struct ruleset agent_hosts;
	struct buf plain; /* room for unescaping */
};

/* A request target, query included. */
int scan_url(struct scanner *scanner, const char *request_target, struct error *err);

/* An authorisation header may carry a secret to that secret's own service. */
int scan_header(struct scanner *scanner, const struct target *target, const char *name,
		const char *value, struct error *err);

/* The search of one body. */
struct scan;

/* `encoding` is the Content-Encoding, or NULL. Returns NULL for one that cannot be searched. */
struct scan *scan_new(struct scanner *scanner, const char *encoding, struct error *err);

/*
 * Takes the body's next bytes, without chunk framing, and appends those that may be forwarded to
 * `cleared` unless it is NULL, unchanged and in order. The last few KiB (at most 1 MiB of a
 * compressed body) wait for the `last` call, whatever they hold: a delay that depended on them
 * would let a client guess a secret byte by byte.
 */
int scan_feed(struct scan *scan, const void *bytes, size_t len, bool last, struct buf *cleared,
	      struct error *err);
void scan_free(struct scan *scan);

/* The search of a client's WebSocket messages. Zero one to begin. */
struct frames {
	struct buf held; /* whole frames of an unfinished message, then part of a frame */
	size_t searched; /* how much of that is whole frames */
	struct scan *scan;
};

/*
 * Takes the bytes in `piece` and leaves there the frames that may go out, unchanged. Fails as the
 * functions above do, also for frames that cannot be searched.
 */
int frames_search(struct frames *frames, struct scanner *scanner, struct buf *piece,
		  struct error *err);
void frames_release(struct frames *frames);
