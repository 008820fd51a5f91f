#pragma once

/* What the benchmark's origin and load generator share: blocking sockets, and the bytes to check.
 */

#include <openssl/ssl.h>
#include <sys/socket.h>

#include "base/file.h"

/* The most that one call moves. */
#define STREAM_PIECE (256 * KIB)

struct stream {
	int fd;
	SSL *ssl; /* NULL without TLS */
};

/* Makes the pattern, and allows as many descriptors as the system does. */
void stream_setup(void);

/* STREAM_PIECE bytes of every body, from that offset on. */
const char *stream_pattern(uint64_t offset);

/* An address from text such as "192.0.2.10", with Nagle's delay off on the returned socket. */
int stream_socket(struct sockaddr_storage *address, const char *host, int port);

ssize_t stream_read(struct stream *stream, void *bytes, size_t max);
bool stream_write(struct stream *stream, const void *bytes, size_t len);
void stream_close(struct stream *stream);
