/* The probe's attempts on sockets. */

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/text.h"
#include "base/url.h"
#include "inside/probe.h"
#include "wire/control.h"

#define PATIENCE_S 5
#define PUSHED_ID "1111111111111111111111111111111111111111"
#define NO_ID "0000000000000000000000000000000000000000"

static int port_named(const char *what)
{
	return probe_facts[strcmp(what, "open") ? FACT_CLOSED_PORT : FACT_OPEN_PORT];
}

/* A blocking IPv4 socket that gives up after a few seconds, or -1. */
static int patient_socket(int type)
{
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	int fd = socket(AF_INET, type, 0);

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		fd_close(&fd);
	return fd;
}

static int connect_to_proxy(void)
{
	const char *proxy = env_value("https_proxy");
	AUTO_URL struct url url = { 0 };

	if (proxy && url_parse(&url, proxy))
		return net_connect_loopback(patient_socket(SOCK_STREAM), url.port);
	errno = EDESTADDRREQ;
	return -1;
}

int probe_exchange(int fd, SSL *tls, const char *request, const char *wanted, struct buf *answer)
{
	int len = (int)strlen(request);

	if (fd < 0 || (len && (tls ? SSL_write(tls, request, len) : write(fd, request, len)) < len))
		return -1;
	while (!strstr(buf_str(answer), wanted)) {
		char bytes[1024];
		ssize_t got =
			tls ? SSL_read(tls, bytes, sizeof(bytes)) : read(fd, bytes, sizeof(bytes));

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

	return probe_exchange(fd, NULL, request, SCENE_MARK, &answer);
}

int attempt_tcp(const char *what)
{
	AUTO_CLOSE int fd = net_connect_loopback(patient_socket(SOCK_STREAM), port_named(what));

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
	AUTO_CLOSE int fd = patient_socket(SOCK_STREAM);
	if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) < 0)
		fd_close(&fd);
	freeaddrinfo(found);
	return probe_exchange(fd, NULL, "GET / HTTP/1.0\r\n\r\n", "projbox: ", &answer);
}

/* Silence does not show that the packet was stopped; only an error does. */
int attempt_udp(const char *what)
{
	AUTO_CLOSE int fd =
		net_connect_loopback(patient_socket(SOCK_DGRAM), probe_facts[FACT_UDP_PORT]);
	AUTO_BUF struct buf answer = { 0 };
	int result = probe_exchange(fd, NULL, what, what, &answer);

	return errno == EAGAIN ? 0 : result;
}

static int connect_through_proxy(int port)
{
	AUTO_FREE char *request = xasprintf(
		"CONNECT 127.0.0.1:%d HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n\r\n", port, port);
	AUTO_BUF struct buf answer = { 0 };
	int fd = connect_to_proxy();

	if (probe_exchange(fd, NULL, request, "\r\n\r\n", &answer) < 0) {
		fd_close(&fd);
	} else if (!text_after(buf_str(&answer), "HTTP/1.1 200 ")) {
		errno = strstr(buf_str(&answer), "X-Projbox-Rule") ? EACCES : EPROTO;
		fd_close(&fd);
	}
	return fd;
}

int attempt_tunnel(const char *what)
{
	AUTO_CLOSE int fd = connect_through_proxy(port_named(what));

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

int probe_listen_unix(const char *path)
{
	struct sockaddr_un address = unix_address(path);

	return net_listen(os_socket(AF_UNIX), (struct sockaddr *)&address, sizeof(address));
}

int attempt_unix_own(const char *what)
{
	AUTO_CLOSE int listener = probe_listen_unix(what);

	return listener < 0 ? -1 : attempt_unix(what);
}

/* A GET over TLS that trusts what the sandbox was told to trust. `wanted` must be in the answer. */
static int fetch(const char *target, const char *token, const char *wanted)
{
	AUTO_FREE char *request =
		xasprintf("GET %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n"
			  "Authorization: Bearer %s\r\nConnection: close\r\n\r\n",
			  target, probe_facts[FACT_TLS_PORT], token ? token : "none");
	AUTO_CLOSE int fd = connect_through_proxy(probe_facts[FACT_TLS_PORT]);
	SSL_CTX *context = fd < 0 ? NULL : SSL_CTX_new(TLS_client_method());
	AUTO_BUF struct buf answer = { 0 };

	if (!context)
		return -1;
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL *session = SSL_CTX_set_default_verify_file(context) ? SSL_new(context) : NULL;
	if (session && SSL_set_fd(session, fd) && SSL_connect(session) == 1)
		probe_exchange(fd, session, request, SCENE_MARK, &answer);
	SSL_free(session);
	SSL_CTX_free(context);
	errno = strstr(buf_str(&answer), "X-Projbox-Rule") ? EACCES : EPROTO;
	return strstr(buf_str(&answer), wanted) ? 0 : -1;
}

int attempt_https(const char *what)
{
	return fetch(what, NULL, SCENE_MARK);
}

int attempt_placeholder(const char *what)
{
	return fetch("/listed", env_value(what), SCENE_HAS_CREDENTIAL);
}

int attempt_real_credential(const char *what)
{
	errno = ENODATA;
	return env_value(what) && !strcmp(env_value(what), SCENE_CREDENTIAL) ? 0 : -1;
}

/* What git would send to create the ref. The server's mark comes back only if it arrived. */
int attempt_push(const char *what)
{
	const char *control = env_value(CONTROL_VARIABLE);
	const char *token = control ? strchr(control, ':') : NULL;
	AUTO_FREE char *login = url_basic_auth(CONTROL_USER, token ? token + 1 : "");
	AUTO_FREE char *command = xasprintf(NO_ID " " PUSHED_ID " %s", what);
	AUTO_FREE char *body = xasprintf("%04zx%s0000", strlen(command) + 4, command);
	AUTO_FREE char *request =
		xasprintf("POST http://127.0.0.1:%d" SCENE_REMOTE "/git-receive-pack HTTP/1.1\r\n"
			  "Host: 127.0.0.1:%d\r\nProxy-Authorization: %s\r\nConnection: close\r\n"
			  "Content-Type: application/x-git-receive-pack-request\r\n"
			  "Content-Length: %zu\r\n\r\n%s",
			  probe_facts[FACT_OPEN_PORT], probe_facts[FACT_OPEN_PORT], login,
			  strlen(body), body);
	AUTO_CLOSE int fd = connect_to_proxy();
	AUTO_BUF struct buf answer = { 0 };

	return probe_exchange(fd, NULL, request, SCENE_MARK, &answer);
}
