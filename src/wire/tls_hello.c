#include "wire/tls_hello.h"

enum { RECORD_CHANGE_CIPHER = 20, RECORD_ALERT = 21, RECORD_HANDSHAKE = 22 };
enum { MAJOR_VERSION = 3, MESSAGE_CLIENT_HELLO = 1, EXTENSION_SERVER_NAME = 0, NAME_OF_HOST = 0 };

/* Reading past the end yields nothing, and sets `overrun`. */
struct reader {
	const char *at;
	size_t left;
	bool overrun;
};

static struct reader take(struct reader *from, size_t len)
{
	if (from->overrun || len > from->left) {
		from->overrun = true;
		return (struct reader){ from->at, 0, true };
	}
	from->at += len;
	from->left -= len;
	return (struct reader){ from->at - len, len, false };
}

static size_t take_number(struct reader *from, size_t width)
{
	struct reader digits = take(from, width);
	size_t number = 0;

	for (size_t i = 0; i < digits.left; i++)
		number = number << 8 | (uint8_t)digits.at[i];
	return number;
}

/* Takes a length of that width, and as many bytes as it says. */
static struct reader take_vector(struct reader *from, size_t width)
{
	return take(from, take_number(from, width));
}

/* Servers differ on which of several names counts, so there must be exactly one. */
static bool read_name(struct target *name, int port, struct reader extension)
{
	struct reader list = take_vector(&extension, 2);
	size_t kind = take_number(&list, 1);
	struct reader host = take_vector(&list, 2);
	struct error ignored;

	return !host.overrun && !extension.left && !list.left && kind == NAME_OF_HOST &&
	       target_set(name, host.at, host.left, port, &ignored) == 0;
}

static enum hello read_hello(struct target *name, int port, struct reader hello)
{
	enum hello result = HELLO_UNNAMED;

	take(&hello, 2 + 32);	/* version and random */
	take_vector(&hello, 1); /* session */
	take_vector(&hello, 2); /* cipher suites */
	take_vector(&hello, 1); /* compression methods */
	struct reader extensions = hello.left ? take_vector(&hello, 2) : take(&hello, 0);
	if (hello.overrun || hello.left)
		return HELLO_MALFORMED;
	while (extensions.left) {
		size_t type = take_number(&extensions, 2);
		struct reader extension = take_vector(&extensions, 2);

		if (extension.overrun)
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
	struct reader records = { bytes, len < HELLO_MAX ? len : HELLO_MAX, false };
	AUTO_BUF struct buf joined = { 0 };

	/* Some servers skip a stray record before the hello, so one is refused as bad TLS. */
	if ((len > 0 && (bytes[0] < RECORD_CHANGE_CIPHER || bytes[0] > RECORD_HANDSHAKE)) ||
	    (len > 1 && bytes[1] != MAJOR_VERSION))
		return HELLO_NOT_TLS;
	for (;;) {
		size_t type = take_number(&records, 1);

		take(&records, 2);
		struct reader fragment = take_vector(&records, 2);
		if (fragment.overrun)
			return len < HELLO_MAX ? HELLO_PARTIAL : HELLO_MALFORMED;
		if (type != RECORD_HANDSHAKE || !fragment.left)
			return HELLO_MALFORMED;
		buf_add(&joined, fragment.at, fragment.left);

		struct reader message = { joined.data, joined.len, false };
		if (take_number(&message, 1) != MESSAGE_CLIENT_HELLO)
			return HELLO_MALFORMED;
		struct reader hello = take_vector(&message, 3);
		if (!hello.overrun)
			return read_hello(name, port, hello);
	}
}
