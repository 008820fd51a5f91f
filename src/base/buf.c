#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

char *buf_reserve(struct buf *buf, size_t more)
{
	size_t needed = buf->len + more + 1;

	if (needed > buf->cap) {
		buf->cap = needed > buf->cap * 2 ? needed + 64 : buf->cap * 2;
		buf->data = xrealloc(buf->data, buf->cap);
		buf->data[buf->len] = '\0';
	}
	return buf->data + buf->len;
}

void buf_resize(struct buf *buf, size_t len)
{
	buf->len = len;
	if (buf->data)
		buf->data[len] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	if (!len)
		return;
	memcpy(buf_reserve(buf, len), bytes, len);
	buf_resize(buf, buf->len + len);
}

void buf_adds(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_addc(struct buf *buf, char c)
{
	buf_add(buf, &c, 1);
}

void buf_addf(struct buf *buf, const char *format, ...)
{
	for (size_t room = 128;;) {
		va_list args;

		va_start(args, format);
		int len = vsnprintf(buf_reserve(buf, room), room + 1, format, args);
		va_end(args);
		if (len < 0)
			abort();
		if ((size_t)len <= room) {
			buf->len += (size_t)len;
			return;
		}
		room = (size_t)len;
	}
}

void buf_drop(struct buf *buf, size_t len)
{
	if (!len)
		return;
	memmove(buf->data, buf->data + len, buf->len - len);
	buf_resize(buf, buf->len - len);
}

const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

bool buf_equal(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && !memcmp(buf_str(a), buf_str(b), a->len);
}

char *buf_detach(struct buf *buf)
{
	char *text = buf->data ? buf->data : xstrdup("");

	*buf = (struct buf){ 0 };
	return text;
}

void buf_release(struct buf *buf)
{
	mem_free_variable(&buf->data);
	*buf = (struct buf){ 0 };
}

void buf_move(struct buf *to, struct buf *from)
{
	buf_release(to);
	*to = *from;
	*from = (struct buf){ 0 };
}
