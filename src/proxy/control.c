#include "proxy/control.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/text.h"
#include "base/url.h"
#include "monitor/ssh.h"
#include "proxy/inspect/intercept.h"

bool control_has_token(const struct proxy *proxy, const struct http_head *request)
{
	const char *given = http_get(request, "Proxy-Authorization");

	if (!given)
		return false;
	AUTO_FREE char *expected = url_basic_auth(CONTROL_USER, proxy->token);
	return strlen(given) == strlen(expected) && !CRYPTO_memcmp(given, expected, strlen(given));
}

static enum step hand_to_ssh(struct conn *conn)
{
	struct error err;

	if (sshrelay_is_full(conn->proxy->sshrelay))
		return conn_fail(conn, 503, "too many ssh connections are open");
	/* The remote may name an LFS server, which git-lfs then reaches over TLS. */
	if (intercept_make_authority(conn->proxy, &err) < 0)
		return conn_fail(conn, 502, "%s", err.text);
	sshrelay_take(conn->proxy->sshrelay, conn->proxy->resolver,
		      watch_release(&conn->client.watch));
	return STEP_END;
}

enum step control_serve(struct conn *conn, const struct http_head *request)
{
	const struct proxy_config *config = &conn->proxy->config;
	const char *encoded = text_after(request->target, CONTROL_ASK);

	if (!control_has_token(conn->proxy, request))
		return conn_fail(conn, 400,
				 "this is a proxy: send CONNECT, or a request for a whole URL");
	if (!strcmp(request->target, SSHRELAY_PATH))
		return hand_to_ssh(conn);
	AUTO_FREE char *question = encoded ? text_percent_decode(encoded) : NULL;
	AUTO_FREE char *answer =
		question && config->answer ? config->answer(config->context, question) : NULL;
	return conn_reply(conn, answer ? 200 : 404, NULL, answer ? answer : "");
}

int control_request(int port, const char *token, const char *path, struct error *err)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, AF_INET, port);
	AUTO_FREE char *login = url_basic_auth(CONTROL_USER, token);
	AUTO_FREE char *request =
		xasprintf("GET %s HTTP/1.1\r\nProxy-Authorization: %s\r\n\r\n", path, login);
	int fd = os_socket(AF_INET);

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ||
	    connect(fd, (struct sockaddr *)&address, len) < 0 ||
	    fd_write_all(fd, request, strlen(request)) < 0) {
		fd_close(&fd);
		return error_errno(err, "cannot reach this run's supervisor on port %d", port);
	}
	return fd;
}

char *proxy_client_ask(const char *question, struct error *err)
{
	AUTO_STRV struct strv parts = { 0 };
	const char *value = env_value(CONTROL_VARIABLE);

	strv_split(&parts, value ? value : "", ":");
	int port = parts.len == 2 ? (int)text_number(parts.items[0], 65535) : -1;
	if (port < 1) {
		error_set(err, "$" CONTROL_VARIABLE " does not say where this run's supervisor is");
		error_hint(err, "keep that variable as projbox set it");
		return NULL;
	}
	AUTO_FREE char *encoded = text_percent_encode(question);
	AUTO_FREE char *path = xasprintf(CONTROL_ASK "%s", encoded);
	AUTO_CLOSE int fd = control_request(port, parts.items[1], path, err);
	AUTO_HTTP_HEAD struct http_head response = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	ssize_t len;

	if (fd < 0)
		return NULL;
	while ((len = read(fd, buf_reserve(&reply, STREAM_READ_MAX), STREAM_READ_MAX)) > 0)
		buf_resize(&reply, reply.len + (size_t)len);
	if (len < 0 || (len = http_parse_response(&response, reply.data, reply.len, err)) <= 0 ||
	    response.status != 200) {
		error_set(err, "this run's supervisor has no answer to '%s'", question);
		return NULL;
	}
	return xstrdup(reply.data + len);
}
