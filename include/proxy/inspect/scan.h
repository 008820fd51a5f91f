#pragma once

/*
 * Searching requests for secrets, on hosts in [inspect] hosts. Search what the client sent, before
 * any credential is put in. After a refusal err names the kind of secret, never its value, its hint
 * is the remedy, and nothing more of the request may be forwarded.
 */

#include "base/buf.h"
#include "proxy/inspect/rules.h"

/* A longer value is known by this much of its start. */
#define NEEDLE_VALUE_MAX 512

struct known_secret {
	char *name, *value;
	char *kind; /* "the value of $GITHUB_TOKEN" */
	bool is_agents;
};

struct needle {
	char *text;
	size_t len;
	const char *kind;
	uint16_t next; /* in its bucket; like a bucket, an index plus 1, or 0 */
};

/* The user's own secrets, indexed in each spelling that a request may give them. */
struct secret_index {
	struct known_secret *secrets;
	size_t secret_count;
	struct needle *items;
	size_t len;
	uint16_t *buckets;
};

/* A new index knows only how a private key starts. It takes at most SECRETS_MAX values. */
void secret_index_init(struct secret_index *needles);
void secret_index_add(struct secret_index *needles, const char *name, const char *value,
		      const char *kind, bool is_agents);

/* The kind of a secret that text holds, or NULL. */
const char *secret_index_find(const struct secret_index *needles, const char *text, size_t len);

/* Replaces `plain` by text without its line breaks, and with URL and JSON escapes undone. */
void secret_index_unescape(struct buf *plain, const char *text, size_t len);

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
