#include "base/cursor.h"

#include <string.h>

const char *cursor_take(struct cursor *in, uint64_t len)
{
	const char *bytes = in->at;

	if (in->failed || len > in->left) {
		in->failed = true;
		return NULL;
	}
	in->at += len;
	in->left -= (size_t)len;
	return bytes;
}

uint64_t cursor_number(struct cursor *in, size_t len)
{
	const char *bytes = cursor_take(in, len);
	uint64_t number = 0;

	for (size_t i = 0; bytes && i < len; i++)
		number = number << 8 | (unsigned char)bytes[i];
	return number;
}

uint64_t cursor_varint(struct cursor *in)
{
	uint64_t byte = cursor_number(in, 1), number = byte & 0x7f;

	while (byte & 0x80) {
		if (number >= UINT64_MAX >> 7)
			in->failed = true;
		byte = cursor_number(in, 1);
		number = (number + 1) << 7 | (byte & 0x7f);
	}
	return in->failed ? 0 : number;
}

void cursor_name(struct cursor *in, struct buf *name, uint64_t keep, uint64_t more)
{
	const char *suffix = cursor_take(in, more);

	if (!suffix || keep > name->len || keep + more > CURSOR_NAME_MAX ||
	    memchr(suffix, '\0', (size_t)more)) {
		in->failed = true;
		return;
	}
	buf_resize(name, (size_t)keep);
	buf_add(name, suffix, (size_t)more);
}
