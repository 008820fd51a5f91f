#include "wire/http_body.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define CHUNK_LINE_MAX (8 * KIB)
#define CHUNK_DIGITS_MAX 16

static int find_framing(struct body *body, const struct http_head *head, enum framing unstated,
			struct error *err)
{
	const char *length = http_get(head, "Content-Length");
	const char *coding = http_get(head, "Transfer-Encoding");
	long long bytes = length ? text_number(length, LLONG_MAX / 16) : 0;

	if (http_count(head, "Content-Length") + http_count(head, "Transfer-Encoding") > 1)
		return error_set(err, "Content-Length or Transfer-Encoding is given more than "
				      "once, or both are");
	if (coding && (strcasecmp(coding, "chunked") != 0 || head->minor == 0))
		return error_set(err, "the only Transfer-Encoding supported is HTTP/1.1's chunked");
	if (bytes < 0)
		return error_set(err, "Content-Length is not a number");
	*body = (struct body){ .framing = coding   ? FRAMING_CHUNKS
					  : length ? FRAMING_LENGTH
						   : unstated,
			       .left = (uint64_t)bytes };
	body->done = body->framing == FRAMING_NONE || (length && !bytes);
	return 0;
}

int body_of_request(struct body *body, const struct http_head *request, struct error *err)
{
	return find_framing(body, request, FRAMING_NONE, err);
}

int body_of_response(struct body *body, const struct http_head *response, const char *method,
		     struct error *err)
{
	if (response->status >= 200 && response->status != 204 && response->status != 304 &&
	    strcmp(method, "HEAD") != 0)
		return find_framing(body, response, FRAMING_CLOSE, err);
	*body = (struct body){ .framing = FRAMING_NONE, .done = true };
	return 0;
}

static int read_size(struct body *body, const char *line, size_t len, struct error *err)
{
	size_t at = 0;

	for (body->left = 0; at < len && at < CHUNK_DIGITS_MAX && text_hex_digit(line[at]) >= 0;
	     at++)
		body->left = body->left * 16 + (uint64_t)text_hex_digit(line[at]);
	size_t digits = at;
	while (at < len && (line[at] == ' ' || line[at] == '\t'))
		at++;
	if (!digits || (at < len && line[at] != ';'))
		return error_set(err, "a chunk's size is not a hexadecimal number");
	body->at = body->left ? CHUNK_DATA : CHUNK_TRAILER;
	return 0;
}

/* Uses one line of the chunk syntax. Returns its length, 0 if it is not all there yet, or -1. */
static ssize_t read_line(struct body *body, const char *bytes, size_t len, struct error *err)
{
	const char *end = memchr(bytes, '\n', len < CHUNK_LINE_MAX ? len : CHUNK_LINE_MAX);

	if (!end)
		return len < CHUNK_LINE_MAX ? 0 : error_set(err, "a chunk's line is too long");
	if (end == bytes || memchr(bytes, '\r', (size_t)(end - bytes)) != end - 1)
		return error_set(err, "a chunk's line does not end with CRLF");
	size_t line_len = (size_t)(end - 1 - bytes);

	if (body->at == CHUNK_TRAILER)
		body->done = !line_len;
	else if (body->at == CHUNK_END && line_len)
		return error_set(err, "a chunk is longer than its size says");
	else if (body->at == CHUNK_END)
		body->at = CHUNK_SIZE;
	else if (read_size(body, bytes, line_len, err) < 0)
		return -1;
	return (ssize_t)line_len + 2;
}

static size_t read_data(struct body *body, const char *bytes, size_t len, struct buf *content)
{
	if (body->framing != FRAMING_CLOSE) {
		len = len < body->left ? len : (size_t)body->left;
		body->left -= len;
		body->done = body->framing == FRAMING_LENGTH && !body->left;
		body->at = body->left ? CHUNK_DATA : CHUNK_END;
	}
	buf_add(content, bytes, len);
	return len;
}

ssize_t body_decode(struct body *body, const char *bytes, size_t len, struct buf *content,
		    struct error *err)
{
	size_t used = 0;

	while (used < len && !body->done) {
		ssize_t step = body->framing != FRAMING_CHUNKS || body->at == CHUNK_DATA
				       ? (ssize_t)read_data(body, bytes + used, len - used, content)
				       : read_line(body, bytes + used, len - used, err);
		if (step < 0)
			return -1;
		if (!step)
			break;
		used += (size_t)step;
	}
	return (ssize_t)used;
}

void body_encode(struct buf *out, enum framing framing, const struct buf *content, bool last)
{
	bool chunk = framing == FRAMING_CHUNKS && content->len;

	if (chunk)
		buf_addf(out, "%zx\r\n", content->len);
	buf_add(out, content->data, content->len);
	if (chunk)
		buf_adds(out, "\r\n");
	if (framing == FRAMING_CHUNKS && last)
		buf_adds(out, "0\r\n\r\n");
}
