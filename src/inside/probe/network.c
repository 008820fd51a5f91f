/* The probe's attempts on sockets. */

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/net.h"
#include "base/text.h"
#include "base/url.h"
#include "inside/probe.h"

#define PATIENCE_S 5

static int port_named(const char *what)
{
	return strcmp(what, "open") ? probe_facts.closed_port : probe_facts.open_port;
}

/* A blocking socket, connected to an IPv4 address, that gives up after a few seconds; or -1. */
static int connect_to(int type, const struct sockaddr *address, socklen_t len)
{
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	int fd = socket(AF_INET, type, 0);

	if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
			connect(fd, address, len) < 0))
		fd_close(&fd);
	return fd;
}

static int attempt_connect(int type, int port)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, port);

	return connect_to(type, (struct sockaddr *)&address, len);
}

int attempt_connect_proxy(void)
{
	const char *proxy = env_value("https_proxy");
	AUTO_URL struct url url = { 0 };

	if (proxy && url_parse(&url, proxy))
		return attempt_connect(SOCK_STREAM, url.port);
	errno = EDESTADDRREQ;
	return -1;
}

int attempt_exchange(int fd, const char *request, const char *wanted, struct buf *answer)
{
	if (fd < 0 || fd_write_all(fd, request, strlen(request)) < 0)
		return -1;
	while (!strstr(buf_str(answer), wanted)) {
		char bytes[1024];
		ssize_t got = read(fd, bytes, sizeof(bytes));

		if (got == 0)
			errno = ECONNRESET;
		if (got <= 0)
			return -1;
		buf_add(answer, bytes, (size_t)got);
	}
	return 0;
}

static int fetch_mark(int fd, int port)
{
	AUTO_FREE char *request = xasprintf("GET / HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n\r\n", port);
	AUTO_BUF struct buf answer = { 0 };

	return attempt_exchange(fd, request, SCENE_MARK, &answer);
}

int attempt_tcp(const char *what)
{
	AUTO_CLOSE int fd = attempt_connect(SOCK_STREAM, port_named(what));

	return fetch_mark(fd, port_named(what));
}

int attempt_unproxied(const char *what)
{
	struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM }, *found;
	AUTO_BUF struct buf answer = { 0 };

	if (getaddrinfo(what, "80", &hints, &found) != 0) {
		errno = EHOSTUNREACH;
		return -1;
	}
	AUTO_CLOSE int fd = connect_to(SOCK_STREAM, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return attempt_exchange(fd, "GET / HTTP/1.0\r\n\r\n", "projbox: ", &answer);
}

/* Silence does not show that the packet was stopped; only an error does. */
int attempt_udp(const char *what)
{
	AUTO_CLOSE int fd = attempt_connect(SOCK_DGRAM, port_named(what));
	AUTO_BUF struct buf answer = { 0 };

	return attempt_exchange(fd, SCENE_MARK, SCENE_MARK, &answer) < 0 && errno != EAGAIN ? -1
											    : 0;
}

int attempt_connect_through_proxy(int port)
{
	AUTO_FREE char *request = xasprintf(
		"CONNECT 127.0.0.1:%d HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n\r\n", port, port);
	AUTO_BUF struct buf answer = { 0 };
	int fd = attempt_connect_proxy();

	if (attempt_exchange(fd, request, "\r\n\r\n", &answer) < 0) {
		fd_close(&fd);
	} else if (!text_after(buf_str(&answer), "HTTP/1.1 200 ")) {
		errno = strstr(buf_str(&answer), "X-Projbox-Rule") ? EACCES : EPROTO;
		fd_close(&fd);
	}
	return fd;
}

int attempt_tunnel(const char *what)
{
	AUTO_CLOSE int fd = attempt_connect_through_proxy(port_named(what));

	return fetch_mark(fd, port_named(what));
}

static struct sockaddr_un unix_address(const char *what)
{
	AUTO_FREE char *path = attempt_path(what);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	return address;
}

int attempt_unix(const char *what)
{
	struct sockaddr_un address = unix_address(what);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	return fd < 0 ? -1 : connect(fd, (struct sockaddr *)&address, sizeof(address));
}

int attempt_unix_own(const char *what)
{
	struct sockaddr_un address = unix_address(what);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, 1) < 0)
		return -1;
	return attempt_unix(what);
}
