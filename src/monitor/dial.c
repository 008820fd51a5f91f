/* Reaching an allowed target: look it up, guard each address, connect, and ask the user's proxy. */

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/url.h"
#include "proxy/exchange.h"

/* How long an address has before the next is tried beside it, as RFC 8305 advises. */
#define HEAD_START_MS 250
#define ANNOUNCE_MS 1000

struct dial {
	const struct upstream_proxy *parent; /* may be NULL */
	const struct target *peer;	     /* the target, or the user's proxy */
	bool resolved;
	bool guarded; /* the addresses came from looking up the target */
	struct answer answer;
	struct watch *attempts[RESOLVER_MAX_ADDRESSES];
	size_t tried, running;
	int code; /* why an attempt failed, or 0 if none has */
};

static void close_attempts(struct dial *dial)
{
	for (size_t i = 0; i < dial->tried; i++)
		watch_close(&dial->attempts[i]);
}

void dial_cancel(struct conn *conn)
{
	if (conn->dial)
		close_attempts(conn->dial);
	free(conn->dial);
	conn->dial = NULL;
}

static enum step proceed(struct conn *conn)
{
	if (!conn->exchange)
		return tunnel_open(conn);
	return conn_enter(conn, conn->secure && !conn->server.tls ? STAGE_SECURE : STAGE_EXCHANGE);
}

static enum step reached(struct conn *conn)
{
	dial_cancel(conn);
	conn->announce_ms = conn_after(conn, ANNOUNCE_MS);
	return proceed(conn);
}

static int find_addresses(struct conn *conn, struct error *err)
{
	struct dial *dial = conn->dial;
	struct answer *answer = &dial->answer;

	if (target_is_localhost(dial->peer)) {
		bool v6_first = !strcmp(dial->peer->host, "::1");

		address_parse(&answer->addresses[v6_first], "127.0.0.1");
		address_parse(&answer->addresses[!v6_first], "::1");
		answer->count = 2;
	} else if (dial->peer->is_address) {
		answer->addresses[answer->count++] = dial->peer->address;
	} else {
		dial->guarded = !dial->parent;
		return resolver_get(conn->proxy->resolver, dial->peer->host, answer, err);
	}
	return 1;
}

static bool may_use(const struct conn *conn, const struct address *address)
{
	return !conn->dial->guarded || admit_address(conn, address).reason == REASON_ALLOWED;
}

/* "Connection refused" says more than that the machine has no route for another family. */
static void note_failure(struct dial *dial, int code)
{
	if (dial->code != ECONNREFUSED)
		dial->code = code;
}

static struct watch *attempt(struct conn *conn, const struct address *address)
{
	struct sockaddr_storage socket;
	socklen_t len = address_to_socket(address, conn->dial->peer->port, &socket);
	int fd = os_socket(socket.ss_family), on = 1;

	if (fd >= conn->proxy->fd_ceiling) {
		fd_close(&fd);
		errno = EMFILE;
	} else if (fd >= 0) {
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		if (connect(fd, (struct sockaddr *)&socket, len) < 0 && errno != EINPROGRESS)
			fd_close(&fd);
	}
	struct watch *watch = watch_new(conn->proxy->poller, fd, conn_advance, conn);
	if (!watch)
		note_failure(conn->dial, errno);
	return watch;
}

static void try_next_address(struct conn *conn)
{
	struct dial *dial = conn->dial;

	while (dial->tried < dial->answer.count) {
		size_t i = dial->tried++;

		if (may_use(conn, &dial->answer.addresses[i]) &&
		    (dial->attempts[i] = attempt(conn, &dial->answer.addresses[i]))) {
			dial->running++;
			conn->wake_ms = conn_after(conn, HEAD_START_MS);
			return;
		}
	}
}

/* Makes the first attempt that has succeeded the server's end, and drops those that failed. */
static bool pick_winner(struct conn *conn)
{
	struct dial *dial = conn->dial;

	for (size_t i = 0; i < dial->tried; i++) {
		struct watch *watch = dial->attempts[i];
		socklen_t len = sizeof(int);
		int code = 0;

		if (!watch || !watch->writable)
			continue;
		if (watch->ending && getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &code, &len) < 0)
			code = errno;
		/* The rules may have changed since the attempt began. */
		if (!code && may_use(conn, &dial->answer.addresses[i])) {
			conn->server.watch = watch;
			conn->address = dial->answer.addresses[i];
			conn->has_address = dial->guarded;
			dial->attempts[i] = NULL;
			close_attempts(dial);
			return true;
		}
		note_failure(dial, code);
		watch_close(&dial->attempts[i]);
		dial->running--;
		conn->wake_ms = 0;
	}
	return false;
}

static enum step give_up(struct conn *conn)
{
	struct dial *dial = conn->dial;
	AUTO_FREE char *peer = url_authority(dial->peer->host, dial->peer->port);
	bool was_tried = dial->code && dial->code != ENETUNREACH && dial->code != EADDRNOTAVAIL &&
			 dial->code != EAFNOSUPPORT;

	for (size_t i = 0; !was_tried && i < dial->answer.count; i++) {
		struct address address = dial->answer.addresses[i];

		if (!may_use(conn, &address)) {
			struct verdict verdict = admit_address(conn, &address);

			return conn_refuse(conn, &verdict, &conn->target, &address);
		}
	}
	if (dial->code == EMFILE)
		return conn_fail(conn, 503, PROXY_OUT_OF_DESCRIPTORS);
	return conn_fail(conn, 502, "cannot connect to %s%s: %s", dial->parent ? "your proxy " : "",
			 peer, strerror(dial->code ? dial->code : EHOSTUNREACH));
}

static void ask_parent(struct conn *conn)
{
	AUTO_FREE char *authority = url_authority(conn->target.host, conn->target.port);
	AUTO_BUF struct buf request = { 0 };

	buf_addf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
	if (conn->dial->parent->authorization)
		buf_addf(&request, "Proxy-Authorization: %s\r\n",
			 conn->dial->parent->authorization);
	buf_adds(&request, "\r\n");
	stream_write(&conn->server, request.data, request.len);
}

/* Nothing of a refusal is passed on but its status: error pages may quote the request's password.
 */
static enum step await_parent(struct conn *conn)
{
	AUTO_HTTP_HEAD struct http_head response = { 0 };
	struct stream *server = &conn->server;
	struct error err;

	stream_flush(server);
	ssize_t len = http_parse_response(&response, buf_str(&server->in), server->in.len, &err);
	if (len < 0)
		return conn_fail(conn, 502, "your proxy's answer is malformed: %s", err.text);
	if (!len && server->ended)
		return conn_fail(conn, 502, "your proxy closed the connection without an answer");
	if (!len)
		return stream_fill(server) ? STEP_AGAIN : STEP_WAIT;
	if (response.status / 100 != 2)
		return conn_fail(conn, 502, "your proxy refused the connection with status %d%s",
				 response.status,
				 response.status == 407 ? ": check the password in https_proxy"
							: "");
	stream_consume(server, (size_t)len);
	server->sent = 0;
	server->received = server->in.len;
	return reached(conn);
}

static enum step race(struct conn *conn)
{
	if (pick_winner(conn)) {
		if (!conn->dial->parent || conn_forwarder(conn))
			return reached(conn);
		ask_parent(conn);
		return STEP_AGAIN;
	}
	if (!conn->wake_ms)
		try_next_address(conn);
	return conn->dial->running ? STEP_WAIT : give_up(conn);
}

enum step dial_step(struct conn *conn)
{
	struct error err;

	if (conn->server.watch)
		return conn->dial ? await_parent(conn) : proceed(conn);
	if (!conn->dial) {
		conn->dial = xcalloc(1, sizeof(*conn->dial));
		conn->dial->parent = conn_parent(conn);
		conn->dial->peer = conn->dial->parent ? &conn->dial->parent->target : &conn->target;
	}
	if (!conn->dial->resolved) {
		int found = find_addresses(conn, &err);

		if (found <= 0)
			return found ? conn_fail(conn, 502, "%s", err.text) : STEP_WAIT;
		conn->dial->resolved = true;
	}
	return race(conn);
}
