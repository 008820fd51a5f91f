/* Accepting clients, as far as there is room for them. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/os.h"
#include "proxy/conn.h"

#define ACCEPTS_PER_TURN 64

struct listener {
	struct proxy *proxy;
	struct listener *next;
	struct watch *watch;
	int local_port;
};

/* Closes the client if there is no room for it. Only one of the proxy's own port can be told why.
 */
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

		http_format_reply(&response, 503, NULL, text);
		send(fd, response.data, response.len, MSG_NOSIGNAL);
		/* Unread bytes would turn the close into a reset. */
		recv(fd, request, sizeof(request), 0);
	}
	fd_close(&fd);
	return false;
}

static void welcome(const struct listener *listener, int fd)
{
	enum reply reply = listener->local_port ? REPLY_NONE : REPLY_HTTP;
	struct error ignored;

	if (!has_room(listener->proxy, fd, reply))
		return;
	struct conn *conn = conn_new(listener->proxy, fd,
				     listener->local_port ? STAGE_DECIDE : STAGE_GREETING, reply);
	if (!conn || !listener->local_port)
		return;
	target_set(&conn->target, "localhost", strlen("localhost"), listener->local_port, &ignored);
	/* Only the sandbox can reach such a listener, and git would bring no token to it. */
	conn->local = conn->from_git = true;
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

void listener_add(struct proxy *proxy, int fd, int local_port)
{
	struct listener *listener = xcalloc(1, sizeof(*listener));

	*listener = (struct listener){ proxy, proxy->listeners,
				       watch_new(proxy->poller, fd, accept_clients, listener),
				       local_port };
	if (listener->watch) {
		proxy->listeners = listener;
	} else {
		proxy_note(proxy, OUT_OF_DESCRIPTORS);
		free(listener);
	}
}

void listener_remove(struct proxy *proxy, int local_port)
{
	for (struct listener **link = &proxy->listeners, *listener; (listener = *link);) {
		if (local_port >= 0 && listener->local_port != local_port) {
			link = &listener->next;
			continue;
		}
		*link = listener->next;
		watch_close(&listener->watch);
		free(listener);
	}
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
