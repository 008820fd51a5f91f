#include "fuzz.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "proxy/inspect/scan.h"

void fuzz_require(bool holds, const char *property, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: this does not hold: %s\n", line, property);
	abort();
}

char *fuzz_text(const uint8_t *data, size_t len)
{
	return xstrndup((const char *)data, len);
}

size_t fuzz_piece(size_t at, size_t len)
{
	size_t piece = 1 + len % 13;

	return piece < len - at ? piece : len - at;
}

bool fuzz_same(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && !memcmp(buf_str(a), buf_str(b), a->len);
}

struct span fuzz_cut(struct span *rest, char separator)
{
	const char *end = memchr(rest->bytes, separator, rest->len);
	struct span first = { rest->bytes, end ? (size_t)(end - rest->bytes) : rest->len };
	size_t used = first.len + (end != NULL);

	*rest = (struct span){ rest->bytes + used, rest->len - used };
	return first;
}

size_t fuzz_open_descriptors(void)
{
	struct pollfd all[200];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		all[i] = (struct pollfd){ .fd = (int)i, .events = POLLIN };
	while (poll(all, ARRAY_LEN(all), 0) < 0)
		REQUIRE(errno == EINTR);
	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		count += !(all[i].revents & POLLNVAL);
	return count;
}

bool fuzz_receive(int socket, struct buf *bytes)
{
	char piece[16 * KIB];
	ssize_t len;

	while ((len = recv(socket, piece, sizeof(piece), MSG_DONTWAIT)) > 0)
		buf_add(bytes, piece, (size_t)len);
	return len < 0 && (errno == EAGAIN || errno == EINTR);
}

struct scanner *fuzz_scanner(void)
{
	static const struct rules rules;
	static struct scanner scanner = { .rules = &rules };

	if (!scanner.needles.buckets) {
		secret_index_init(&scanner.needles);
		secret_index_add(&scanner.needles, "TOKEN", FUZZ_SECRET, "the value of $TOKEN",
				 false);
	}
	return &scanner;
}
