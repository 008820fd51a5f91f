/*
 * origin ADDRESS [PEM]: prints its port, and answers "GET /N" with N bytes of the pattern. It
 * blocks while it answers, since the benchmark has one large download or only small ones.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/net.h"
#include "stream.h"

#define SMALL (4 * KIB)

/* Returns whether the connection stays open. */
static bool answer(struct stream *client)
{
	char request[SMALL], start[2 * SMALL];
	ssize_t len = stream_read(client, request, sizeof(request) - 1);

	if (len <= (ssize_t)strlen("GET /"))
		return false;
	request[len] = '\0';
	uint64_t size = strtoull(request + strlen("GET /"), NULL, 10);
	size_t head_len =
		(size_t)snprintf(start, SMALL, "HTTP/1.1 200 OK\r\nContent-Length: %llu\r\n\r\n",
				 (unsigned long long)size);
	size_t piece = size < SMALL ? size : SMALL;

	memcpy(start + head_len, stream_pattern(0), piece);
	bool sound = stream_write(client, start, head_len + piece);
	for (uint64_t at = piece; sound && at < size; at += piece) {
		piece = size - at < STREAM_PIECE ? size - at : STREAM_PIECE;
		sound = stream_write(client, stream_pattern(at), piece);
	}
	return sound && !strstr(request, "Connection: close");
}

static void welcome(int poller, int listener, SSL_CTX *tls)
{
	struct stream *client = xcalloc(1, sizeof(*client));
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = client };

	client->fd = accept(listener, NULL, NULL);
	if (tls) {
		client->ssl = SSL_new(tls);
		SSL_set_fd(client->ssl, client->fd);
		SSL_set_accept_state(client->ssl);
	}
	if (epoll_ctl(poller, EPOLL_CTL_ADD, client->fd, &event) < 0) {
		stream_close(client);
		free(client);
	}
}

int main(int argc, char **argv)
{
	SSL_CTX *tls = argc > 2 ? SSL_CTX_new(TLS_server_method()) : NULL;
	struct epoll_event events[256] = { { .events = EPOLLIN } };
	struct sockaddr_storage address;
	int listener = argc > 1 ? stream_socket(&address, argv[1], 0) : -1;
	int poller = epoll_create1(0);

	stream_setup();
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0 ||
	    epoll_ctl(poller, EPOLL_CTL_ADD, listener, events) < 0 ||
	    (tls && (!SSL_CTX_use_certificate_chain_file(tls, argv[2]) ||
		     !SSL_CTX_use_PrivateKey_file(tls, argv[2], SSL_FILETYPE_PEM)))) {
		perror("origin");
		return 1;
	}
	printf("%d\n", net_local_port(listener));
	fflush(stdout);
	for (;;) {
		for (int i = epoll_wait(poller, events, ARRAY_LEN(events), -1); i-- > 0;) {
			struct stream *client = events[i].data.ptr;

			if (!client) {
				welcome(poller, listener, tls);
			} else if (!answer(client)) {
				stream_close(client);
				free(client);
			}
		}
	}
}
