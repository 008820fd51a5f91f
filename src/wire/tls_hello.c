#include "wire/tls_hello.h"

#include "base/cursor.h"

enum { RECORD_CHANGE_CIPHER = 20, RECORD_ALERT = 21, RECORD_HANDSHAKE = 22 };
enum { MAJOR_VERSION = 3, MESSAGE_CLIENT_HELLO = 1, EXTENSION_SERVER_NAME = 0, NAME_OF_HOST = 0 };

/* Takes a length of that width, and as many bytes as it says. */
static struct cursor take_vector(struct cursor *from, size_t width)
{
	size_t len = (size_t)cursor_number(from, width);
	const char *bytes = cursor_take(from, len);

	return (struct cursor){ bytes, from->failed ? 0 : len, from->failed };
}

/* Servers differ on which of several names counts, so there must be exactly one. */
static bool read_name(struct target *name, int port, struct cursor extension)
{
	struct cursor list = take_vector(&extension, 2);
	size_t kind = cursor_number(&list, 1);
	struct cursor host = take_vector(&list, 2);

	return !host.failed && !extension.left && !list.left && kind == NAME_OF_HOST &&
	       target_set(name, host.at, host.left, port, IGNORE_ERROR) == 0;
}

static enum hello read_hello(struct target *name, int port, struct cursor hello)
{
	enum hello result = HELLO_UNNAMED;

	cursor_take(&hello, 2 + 32); /* version and random */
	take_vector(&hello, 1);	     /* session */
	take_vector(&hello, 2);	     /* cipher suites */
	take_vector(&hello, 1);	     /* compression methods */
	struct cursor extensions = hello.left ? take_vector(&hello, 2) : hello;
	if (hello.failed || hello.left)
		return HELLO_MALFORMED;
	while (extensions.left) {
		size_t type = cursor_number(&extensions, 2);
		struct cursor extension = take_vector(&extensions, 2);

		if (extension.failed)
			return HELLO_MALFORMED;
		if (type != EXTENSION_SERVER_NAME)
			continue;
		if (result == HELLO_NAMED || !read_name(name, port, extension))
			return HELLO_MALFORMED;
		result = HELLO_NAMED;
	}
	return result;
}

enum hello hello_parse(struct target *name, int port, const char *bytes, size_t len)
{
	struct cursor records = { bytes, len < HELLO_MAX ? len : HELLO_MAX, false };
	AUTO_BUF struct buf joined = { 0 };

	/* Some servers skip a stray record before the hello, so one is refused as bad TLS. */
	if ((len > 0 && (bytes[0] < RECORD_CHANGE_CIPHER || bytes[0] > RECORD_HANDSHAKE)) ||
	    (len > 1 && bytes[1] != MAJOR_VERSION))
		return HELLO_NOT_TLS;
	for (;;) {
		size_t type = cursor_number(&records, 1);

		cursor_take(&records, 2);
		struct cursor fragment = take_vector(&records, 2);
		if (fragment.failed)
			return len < HELLO_MAX ? HELLO_PARTIAL : HELLO_MALFORMED;
		if (type != RECORD_HANDSHAKE || !fragment.left)
			return HELLO_MALFORMED;
		buf_add(&joined, fragment.at, fragment.left);

		struct cursor message = { joined.data, joined.len, false };
		if (cursor_number(&message, 1) != MESSAGE_CLIENT_HELLO)
			return HELLO_MALFORMED;
		struct cursor hello = take_vector(&message, 3);
		if (!hello.failed)
			return read_hello(name, port, hello);
	}
}
