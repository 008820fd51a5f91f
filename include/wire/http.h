#pragma once

/* HTTP/1 heads. Whatever two programs could read in different ways is refused. */

#include <sys/types.h>

#include "base/file.h"

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_FIELDS_MAX 256

struct http_field {
	char *name, *value;
};

/* A request has a method and a target, and a response a status and a reason. */
struct http_head {
	char *method, *target, *reason;
	int status;
	int minor; /* HTTP/1.0 or 1.1 */
	struct http_field *fields;
	size_t field_count;
};

#define AUTO_HTTP_HEAD AUTO(http_head_release)

/*
 * Parse the head at the start of the bytes into a zeroed `head`, which the caller releases. They
 * return its length, 0 if it is not all there yet, or -1.
 */
ssize_t http_parse_request(struct http_head *head, const char *bytes, size_t len,
			   struct error *err);
ssize_t http_parse_response(struct http_head *head, const char *bytes, size_t len,
			    struct error *err);
void http_head_release(struct http_head *head);

/* Field names ignore case. http_get() gives the first value, or NULL. */
const char *http_get(const struct http_head *head, const char *name);
size_t http_count(const struct http_head *head, const char *name);

/* Whether any field of that name has the token in its comma-separated list. */
bool http_lists(const struct http_head *head, const char *name, const char *token);

/* Replaces every field of that name. NULL only removes. */
void http_set(struct http_head *head, const char *name, const char *value);

/* Whether the sender will use the connection again. */
bool http_keeps_alive(const struct http_head *head);

/* Removes the fields that concern one connection only. Content-Length stays. */
void http_drop_hop_fields(struct http_head *head);

void http_format(struct buf *out, const struct http_head *head);

/* Append a whole response that ends its connection. `rule` may be NULL, and `type` for text. */
void http_format_reply(struct buf *out, int status, const char *rule, const char *type,
		       const struct buf *content);
void http_format_redirect(struct buf *out, const char *location);

/* Decodes a field that holds a Basic credential into an empty buffer. Padding becomes NULs. */
bool http_basic_login(struct buf *login, const char *value);
