#include "proxy/inspect/scan.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"
#include "verdict/secret.h"
#include "wire/http.h"

/* More than the longest spelling of a needle: in base64, and then every digit escaped. */
#define HELD_BYTES ((size_t)9 * NEEDLE_VALUE_MAX)
/* What secret_find() looks at before a token. */
#define CONTEXT_BYTES 3
#define STEP_BYTES (64 * KIB)
#define HELD_COMPRESSED_MAX MIB
/* A compressed body may unpack to this much, plus so many times its own size. */
#define UNPACKED_FREE_BYTES (16 * MIB)
#define UNPACKED_RATIO 100
/* A tarball that is sent with a Content-Encoding is packed twice. */
#define MAX_DEPTH 2
#define ZLIB_ANY_HEADER (MAX_WBITS + 32)

/* Positions count from the start of the body, or of what it unpacks to. */
struct scan {
	struct scanner *scanner;
	const struct scan *outermost;
	int depth;
	bool declared; /* compressed by its header's word, not only by its looks */
	bool sniffed;
	struct buf held; /* the bytes from `released` on */
	uint64_t released, searched;

	struct scan *inner; /* of the unpacked bytes, while the body unpacks */
	z_stream zlib;
	uint64_t packed, unpacked;
	/* Once the inner scan clears mark_unpacked, the body is safe up to mark_packed. */
	uint64_t mark_packed, mark_unpacked, safe;
};

/* Forges, registries and model APIs are also run under names that only this project knows. */
static bool issues_shape(const struct scanner *scanner, const struct target *target,
			 const struct secret_shape *shape)
{
	const struct rules *rules = scanner->rules;
	AUTO_FREE char *pattern = target_as_pattern(target);

	for (size_t i = 0; shape->service == SERVICE_FORGE && i < rules->lent_count; i++)
		if (rules->lent[i].may_push && !strcmp(rules->lent[i].target.host, target->host))
			return true;
	return secret_is_for(shape, target->host) ||
	       (shape->service == SERVICE_REGISTRY &&
		request_rules_has(&rules->requests, RULE_REGISTRY, pattern, NULL)) ||
	       (shape->service == SERVICE_MODEL && ruleset_match(&scanner->agent_hosts, target));
}

/* Whether a host is a secret's own service, to which an authorisation header may carry it. */
static bool owns_secret(const struct scanner *scanner, const struct target *target,
			const struct known_secret *secret)
{
	const struct request_rules *rules = &scanner->rules->requests;
	size_t at = 0;

	for (size_t i = 0; i < rules->line_count; i++)
		if (rules->lines[i].kind == RULE_CREDENTIAL &&
		    !strcmp(rules->lines[i].name, secret->name) &&
		    ruleset_pattern_matches(rules->lines[i].host, REACH_INSPECT, target))
			return true;

	const struct secret_shape *shape =
		secret_find(secret->value, strlen(secret->value), &at, true);
	return (shape && issues_shape(scanner, target, shape)) ||
	       (secret->is_agents && ruleset_match(&scanner->agent_hosts, target));
}

static int refuse(struct error *err, const char *place, const char *kind)
{
	error_set(err, "the request's %s carries %s", place, kind);
	return error_hint(err, "leave the secret out; to send it to its own service, name both "
			       "under [credentials], or take the host out of [inspect] hosts");
}

/* The kind of a secret in text, or NULL. Shapes that `owner` issues are passed over. */
static const char *find(const struct scanner *scanner, const char *text, size_t len, size_t from,
			bool ended, const struct target *owner)
{
	const struct secret_shape *shape;

	while ((shape = secret_find(text, len, &from, ended)))
		if (!owner || !issues_shape(scanner, owner, shape))
			return shape->kind;
	return secret_index_find(&scanner->needles, text, len);
}

static const char *search(struct scanner *scanner, const char *text, size_t len, size_t from,
			  bool ended, const struct target *owner)
{
	const char *kind = find(scanner, text, len, from, ended, owner);

	if (kind || !(memchr(text, '\n', len) || memchr(text, '%', len) || memchr(text, '\\', len)))
		return kind;
	secret_index_unescape(&scanner->plain, text, len);
	return find(scanner, scanner->plain.data, scanner->plain.len, from, ended, owner);
}

int scan_url(struct scanner *scanner, const char *request_target, struct error *err)
{
	const char *kind = search(scanner, request_target, strlen(request_target), 0, true, NULL);
	return kind ? refuse(err, "URL", kind) : 0;
}

static void blank_own_secrets(const struct scanner *scanner, const struct target *target,
			      char *text)
{
	for (size_t i = 0; i < scanner->needles.secret_count; i++) {
		const struct known_secret *secret = &scanner->needles.secrets[i];
		char *found = strstr(text, secret->value);

		if (found && owns_secret(scanner, target, secret))
			memset(found, ' ', strlen(secret->value));
	}
}

/* A secret may itself be an encoded login, as npm's _auth is. */
static const char *find_encoded_login(const struct scanner *scanner, const char *value,
				      const struct target *owner)
{
	for (size_t i = 0; i < scanner->needles.secret_count; i++) {
		const struct known_secret *secret = &scanner->needles.secrets[i];

		if (strstr(value, secret->value) && !(owner && owns_secret(scanner, owner, secret)))
			return secret->kind;
	}
	return NULL;
}

int scan_header(struct scanner *scanner, const struct target *target, const char *name,
		const char *value, struct error *err)
{
	bool authorises = text_among(name, "authorization x-api-key api-key x-goog-api-key "
					   "private-token x-auth-token x-amz-security-token");
	const struct target *owner = authorises ? target : NULL;
	AUTO_BUF struct buf text = { 0 };
	bool is_login = http_basic_login(&text, value) && memchr(text.data, ':', text.len);

	if (!is_login) {
		buf_resize(&text, 0);
		buf_adds(&text, value);
	}
	if (authorises)
		blank_own_secrets(scanner, target, text.data);
	const char *kind = search(scanner, name, strlen(name), 0, true, NULL);
	if (!kind)
		kind = search(scanner, text.data, text.len, 0, true, owner);
	if (!kind && is_login)
		kind = find_encoded_login(scanner, value, owner);
	return kind ? refuse(err, "header", kind) : 0;
}

static struct scan *scan_within(struct scanner *scanner, const struct scan *outer)
{
	struct scan *scan = xcalloc(1, sizeof(*scan));

	scan->scanner = scanner;
	scan->outermost = outer ? outer->outermost : scan;
	scan->depth = outer ? outer->depth + 1 : 0;
	return scan;
}

struct scan *scan_new(struct scanner *scanner, const char *encoding, struct error *err)
{
	bool packed = encoding && *encoding && !text_among(encoding, "identity");

	if (packed && !text_among(encoding, "gzip x-gzip deflate")) {
		error_set(err, "the request's body has a Content-Encoding that cannot be searched "
			       "for secrets");
		error_hint(err,
			   "send it plain or as gzip, or take the host out of [inspect] hosts");
		return NULL;
	}
	struct scan *scan = scan_within(scanner, NULL);
	scan->declared = packed;
	return scan;
}

static void stop_unpacking(struct scan *scan)
{
	if (scan->inner)
		inflateEnd(&scan->zlib);
	scan_free(scan->inner);
	scan->inner = NULL;
}

void scan_free(struct scan *scan)
{
	if (!scan)
		return;
	stop_unpacking(scan);
	buf_release(&scan->held);
	free(scan);
}

static int unsearchable(struct error *err, const char *problem)
{
	error_set(err, "the request's compressed body %s, so it cannot be searched for secrets",
		  problem);
	return error_hint(err, "send it plain, or take the host out of [inspect] hosts");
}

static int take(struct scan *scan, const char *bytes, size_t len, bool ended, struct buf *cleared,
		struct error *err);

/* A body that only looked like gzip goes on as plain bytes. */
static int unpacking_failed(struct scan *scan, struct error *err)
{
	if (take(scan->inner, "", 0, true, NULL, err) < 0)
		return -1;
	stop_unpacking(scan);
	return scan->declared ? unsearchable(err, "is damaged") : 0;
}

/* Gives the inner scan all that the bytes received so far unpack to. */
static int unpack(struct scan *scan, struct error *err)
{
	z_stream *zlib = &scan->zlib;
	char out[16 * KIB];

	zlib->next_in = (const Bytef *)scan->held.data + (scan->packed - scan->released);
	zlib->avail_in = (uInt)(scan->released + scan->held.len - scan->packed);
	scan->packed += zlib->avail_in;
	do {
		zlib->next_out = (Bytef *)out;
		zlib->avail_out = sizeof(out);
		int status = inflate(zlib, Z_NO_FLUSH);
		size_t len = sizeof(out) - zlib->avail_out;

		scan->unpacked += len;
		if (scan->unpacked > UNPACKED_FREE_BYTES + UNPACKED_RATIO * scan->outermost->packed)
			return unsearchable(err, "unpacks to over 100 times its size");
		if (take(scan->inner, out, len, false, NULL, err) < 0)
			return -1;
		if (status == Z_STREAM_END)
			inflateReset(zlib);
		else if (status != Z_OK && status != Z_BUF_ERROR)
			return unpacking_failed(scan, err);
	} while (zlib->avail_in || !zlib->avail_out);
	if (scan->inner->released >= scan->mark_unpacked) {
		scan->safe = scan->mark_packed;
		scan->mark_packed = scan->packed;
		scan->mark_unpacked = scan->unpacked;
	}
	return scan->held.len > HELD_COMPRESSED_MAX ? unsearchable(err, "is mostly padding") : 0;
}

static int sniff(struct scan *scan, struct error *err)
{
	static const char magic[] = { '\x1f', '\x8b', Z_DEFLATED };

	if (scan->sniffed || scan->held.len < sizeof(magic))
		return 0;
	scan->sniffed = true;
	if (!scan->declared && memcmp(scan->held.data, magic, sizeof(magic)) != 0)
		return 0;
	if (scan->depth == MAX_DEPTH)
		return unsearchable(err, "is packed more than twice");
	if (inflateInit2(&scan->zlib, ZLIB_ANY_HEADER) != Z_OK)
		return error_set(err, "zlib cannot start");
	scan->inner = scan_within(scan->scanner, scan);
	return 0;
}

static void release(struct scan *scan, uint64_t position, struct buf *cleared)
{
	if (position <= scan->released)
		return;
	if (cleared)
		buf_add(cleared, scan->held.data, (size_t)(position - scan->released));
	buf_drop(&scan->held, (size_t)(position - scan->released));
	scan->released = position;
}

/* Each search covers the last HELD_BYTES of the one before, where a secret may have started. */
static int search_held(struct scan *scan, bool ended, struct error *err)
{
	size_t skip = (size_t)(scan->searched - scan->released), len = scan->held.len - skip;

	if (!ended && len < 2 * HELD_BYTES)
		return 0;
	const char *kind = search(scan->scanner, buf_str(&scan->held) + skip, len,
				  scan->searched ? CONTEXT_BYTES : 0, ended, NULL);
	scan->searched += ended ? len : len - HELD_BYTES;
	return kind ? refuse(err, "body", kind) : 0;
}

static int take(struct scan *scan, const char *bytes, size_t len, bool ended, struct buf *cleared,
		struct error *err)
{
	buf_add(&scan->held, bytes, len);
	if (sniff(scan, err) < 0 || (scan->inner && unpack(scan, err) < 0) ||
	    (scan->inner && ended && take(scan->inner, "", 0, true, NULL, err) < 0) ||
	    search_held(scan, ended, err) < 0)
		return -1;
	bool waits = scan->inner && !ended && scan->safe < scan->searched;
	release(scan, waits ? scan->safe : scan->searched, cleared);
	return 0;
}

int scan_feed(struct scan *scan, const void *bytes, size_t len, bool last, struct buf *cleared,
	      struct error *err)
{
	for (size_t at = 0; at < len; at += STEP_BYTES)
		if (take(scan, (const char *)bytes + at,
			 len - at < STEP_BYTES ? len - at : STEP_BYTES, false, cleared, err) < 0)
			return -1;
	return last ? take(scan, "", 0, true, cleared, err) : 0;
}
