/* Accepting clients, as far as there is room for them. */

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/os.h"
#include "proxy/conn.h"

#define ACCEPTS_PER_TURN 64

struct listener {
	struct proxy *proxy;
	struct listener *next;
	struct watch *watch;
	enum listener_kind kind;
	int port;
};

/* Closes the client if there is no room for it. Only on the proxy's own port is it told why. */
static bool has_room(struct proxy *proxy, int fd, enum reply reply)
{
	if (proxy->conn_count < MAX_CONNECTIONS && fd < proxy->fd_ceiling)
		return true;
	AUTO_FREE char *why =
		fd < proxy->fd_ceiling
			? xasprintf("%d connections are open, which is the limit", MAX_CONNECTIONS)
			: xstrdup(OUT_OF_DESCRIPTORS);

	proxy_note(proxy, why);
	if (reply == REPLY_HTTP) {
		AUTO_FREE char *text = xasprintf("projbox: %s\n", why);
		AUTO_BUF struct buf response = { 0 };
		char request[4 * KIB];

		http_format_reply(&response, 503, NULL, NULL, BUF_OF(text));
		send(fd, response.data, response.len, MSG_NOSIGNAL);
		/* Unread bytes would turn the close into a reset. */
		recv(fd, request, sizeof(request), 0);
	}
	fd_close(&fd);
	return false;
}

static void welcome(const struct listener *listener, int fd)
{
	static const enum reply replies[] = { [LISTENER_PROXY] = REPLY_HTTP,
					      [LISTENER_LOCAL] = REPLY_NONE,
					      [LISTENER_GATEWAY] = REPLY_UNKNOWN };
	enum reply reply = replies[listener->kind];
	struct error err;

	if (!has_room(listener->proxy, fd, reply))
		return;
	struct conn *conn = conn_new(listener->proxy, fd,
				     reply == REPLY_HTTP ? STAGE_GREETING : STAGE_DECIDE, reply);
	if (!conn || listener->kind == LISTENER_PROXY)
		return;
	if (listener->kind == LISTENER_LOCAL) {
		conn->target = target_localhost(0, listener->port);
		/* Only the sandbox can reach this listener, and git would bring it no token. */
		conn->local = conn->from_git = true;
	} else if (transparent_target(listener->proxy, fd, &conn->target, &err) < 0) {
		conn_fail(conn, 502, "%s", err.text);
	}
	/* The client may already have gone, and the run may be ending. It is still logged. */
	conn_advance(conn);
}

static void accept_clients(void *context)
{
	struct listener *listener = context;

	for (int count = 0; listener->watch->readable; count++) {
		if (count == ACCEPTS_PER_TURN) {
			watch_yield(listener->watch);
			return;
		}
		int fd = os_accept(listener->watch->fd);
		if (fd >= 0) {
			welcome(listener, fd);
		} else if (errno == EAGAIN) {
			watch_blocked(listener->watch, UV_READABLE);
		} else if (errno != ECONNABORTED && errno != EINTR) {
			/* The listener stays readable, so the next tick tries again. */
			proxy_wind_clock(listener->proxy);
			return;
		}
	}
}

void listener_accept_all(struct proxy *proxy)
{
	for (struct listener *listener = proxy->listeners; listener; listener = listener->next)
		accept_clients(listener);
}

bool listener_add(struct proxy *proxy, int fd, enum listener_kind kind, int port)
{
	struct listener *listener = xcalloc(1, sizeof(*listener));

	*listener = (struct listener){ proxy, proxy->listeners,
				       watch_new(proxy->poller, fd, accept_clients, listener), kind,
				       port };
	if (listener->watch) {
		proxy->listeners = listener;
		return true;
	}
	proxy_note(proxy, OUT_OF_DESCRIPTORS);
	free(listener);
	return false;
}

/* The gateway's waiting clients are still taken, so that each gets a verdict. */
void listener_remove(struct proxy *proxy, enum listener_kind kind, int port)
{
	for (struct listener **link = &proxy->listeners, *listener; (listener = *link);) {
		if (listener->kind != kind || listener->port != port) {
			link = &listener->next;
			continue;
		}
		*link = listener->next;
		listener->watch->readable = kind == LISTENER_GATEWAY;
		accept_clients(listener);
		watch_close(&listener->watch);
		free(listener);
	}
}

void listener_remove_all(struct proxy *proxy)
{
	while (proxy->listeners)
		listener_remove(proxy, proxy->listeners->kind, proxy->listeners->port);
}

void listener_relay(struct proxy *proxy, int outside, int inside)
{
	struct conn *conn = NULL;

	if (has_room(proxy, outside, REPLY_NONE))
		conn = conn_new(proxy, outside, STAGE_TUNNEL, REPLY_NONE);
	if (!conn)
		fd_close(&inside);
	else if (!(conn->server.watch = watch_new(proxy->poller, inside, conn_advance, conn)))
		conn_free(conn);
}
