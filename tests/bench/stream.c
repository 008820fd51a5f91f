#include "stream.h"

#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "verdict/address.h"

/* A prime, so that a lost or repeated buffer of any usual size shows. */
#define PERIOD 65521

static char pattern[PERIOD + STREAM_PIECE];

void stream_setup(void)
{
	struct rlimit limit;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (char)((uint32_t)(i % PERIOD) * 2654435761u >> 24);
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	signal(SIGPIPE, SIG_IGN);
}

const char *stream_pattern(uint64_t offset)
{
	return pattern + offset % PERIOD;
}

int stream_socket(struct sockaddr_storage *address, const char *host, int port)
{
	struct address parsed;
	int on = 1;

	if (!address_parse(&parsed, strcmp(host, "localhost") != 0 ? host : "127.0.0.1"))
		return -1;
	address_to_socket(&parsed, port, address);
	int fd = socket(address->ss_family, SOCK_STREAM, 0);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	return fd;
}

ssize_t stream_read(struct stream *stream, void *bytes, size_t max)
{
	return stream->ssl ? SSL_read(stream->ssl, bytes, (int)max) : read(stream->fd, bytes, max);
}

bool stream_write(struct stream *stream, const void *bytes, size_t len)
{
	return stream->ssl ? SSL_write(stream->ssl, bytes, (int)len) > 0
			   : fd_write_all(stream->fd, bytes, len) == 0;
}

void stream_close(struct stream *stream)
{
	if (stream->ssl)
		SSL_free(stream->ssl);
	stream->ssl = NULL;
	fd_close(&stream->fd);
}
