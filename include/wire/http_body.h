#pragma once

/*
 * Where an HTTP/1 body ends. The proxy decodes every body and frames it anew, so the next program
 * cannot find another boundary in it. Chunk extensions and trailers are dropped.
 */

#include "wire/http.h"

enum framing { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_CLOSE };

struct body {
	enum framing framing;
	enum { CHUNK_SIZE, CHUNK_DATA, CHUNK_END, CHUNK_TRAILER } at;
	uint64_t left; /* of the body or of the chunk */
	bool done;     /* with FRAMING_CLOSE, the reader sets it */
};

int body_of_request(struct body *body, const struct http_head *request, struct error *err);
int body_of_response(struct body *body, const struct http_head *response, const char *method,
		     struct error *err);

/* Appends the content that the bytes hold. Returns how many of them it used, or -1. */
ssize_t body_decode(struct body *body, const char *bytes, size_t len, struct buf *content,
		    struct error *err);

/* Appends content in a framing, and with `last` the body's end. */
void body_encode(struct buf *out, enum framing framing, const struct buf *content, bool last);
