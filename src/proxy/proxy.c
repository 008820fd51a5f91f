/* The proxy as a whole: its listeners, its clock, and what it does to every connection at once. */

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/os.h"
#include "base/text.h"
#include "monitor/ssh.h"
#include "proxy/inspect/intercept.h"
#include "proxy/inspect/scan.h"

#define TICK_MS 100
#define ACCEPTS_PER_TURN 64
#define RESERVED_DESCRIPTORS 512

struct listener {
	struct proxy *proxy;
	struct listener *next;
	struct watch *watch;
	int local_port;
};

struct proxy *proxy_new(const struct proxy_config *config, struct error *err)
{
	struct proxy *proxy = xcalloc(1, sizeof(*proxy));
	AUTO_STRV struct strv env = { 0 };

	proxy->config = *config;
	text_random_hex(proxy->token, sizeof(proxy->token));
	env_copy_own(&env);
	proxy->audience = intercept_audience(config->judge->policy);
	proxy->scanner = scanner_new(&proxy->config);
	proxy->lender = lender_new(&proxy->config);
	proxy->sshrelay = sshrelay_new(&proxy->config, proxy->lender);
	if (upstream_proxies_read(&proxy->parents, &env, err) < 0 ||
	    placeholders_make(&proxy->placeholders, config->judge->policy, err) < 0) {
		proxy_free(proxy);
		return NULL;
	}
	return proxy;
}

/* Takes the client if there is no room for it. Only one of the proxy's own port can be told why. */
static bool has_room(struct proxy *proxy, int fd, enum reply reply)
{
	if (proxy->conn_count < PROXY_MAX_CONNECTIONS && fd < proxy->fd_ceiling)
		return true;
	AUTO_FREE char *why = fd < proxy->fd_ceiling
				      ? xasprintf("%d connections are open, which is the limit",
						  PROXY_MAX_CONNECTIONS)
				      : xstrdup(PROXY_OUT_OF_DESCRIPTORS);

	journal_note(proxy->config.journal, "proxy", why);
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

static void tick(uv_timer_t *timer)
{
	struct proxy *proxy = timer->data;
	bool needed = false;

	CONN_EACH(conn, proxy)
		needed |= conn_tick(conn);
	if (!needed)
		uv_timer_stop(timer);
	for (struct listener *listener = proxy->listeners; listener; listener = listener->next)
		accept_clients(listener);
}

void proxy_wind_clock(struct proxy *proxy)
{
	if (!uv_is_active((uv_handle_t *)proxy->timer))
		uv_timer_start(proxy->timer, tick, TICK_MS, TICK_MS);
}

static void resume_dials(void *context)
{
	struct proxy *proxy = context;

	CONN_EACH(conn, proxy)
		if (conn->stage == STAGE_DIAL)
			conn_advance(conn);
	sshrelay_recheck(proxy->sshrelay);
}

/*
 * The kernel gives out the lowest free number. So while connections keep below this one, the
 * supervisor can still read a new rule and guard git, however many the agent opens.
 */
static int descriptor_ceiling(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur > INT_MAX)
		return INT_MAX;
	int most = (int)limit.rlim_cur;
	return most - (most / 3 < RESERVED_DESCRIPTORS ? most / 3 : RESERVED_DESCRIPTORS);
}

static int start(struct proxy *proxy)
{
	uv_loop_t *loop = proxy->config.loop;

	if (proxy->poller)
		return 0;
	proxy->fd_ceiling = descriptor_ceiling();
	if (!(proxy->poller = poller_new(loop)))
		return -1;
	proxy->resolver = resolver_new(loop, proxy->poller, resume_dials, proxy);
	proxy->timer = xcalloc(1, sizeof(*proxy->timer));
	uv_timer_init(loop, proxy->timer);
	proxy->timer->data = proxy;
	return 0;
}

/* Sockets inherit these options from the listener that accepted them. */
static void tune_for_loopback(int fd)
{
	int on = 1;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
#ifdef TCP_CONGESTION
	/* Where BBR is the default, its pacing timers take a third of a download's processor time.
	 */
	setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
#endif
}

int proxy_listen(struct proxy *proxy, int fd, int local_port, struct error *err)
{
	struct listener *listener = xcalloc(1, sizeof(*listener));

	tune_for_loopback(fd);
	if (start(proxy) < 0)
		fd_close(&fd);
	*listener = (struct listener){ proxy, proxy->listeners,
				       watch_new(proxy->poller, fd, accept_clients, listener),
				       local_port };
	if (!listener->watch) {
		error_errno(err, "cannot start the proxy");
		free(listener);
		return -1;
	}
	proxy->listeners = listener;
	return 0;
}

void proxy_unlisten(struct proxy *proxy, int local_port)
{
	for (struct listener **link = &proxy->listeners, *listener; (listener = *link);) {
		if (listener->local_port != local_port) {
			link = &listener->next;
			continue;
		}
		*link = listener->next;
		watch_close(&listener->watch);
		free(listener);
	}
}

void proxy_relay(struct proxy *proxy, int outside, int inside)
{
	struct conn *conn = NULL;

	tune_for_loopback(outside);
	tune_for_loopback(inside);
	if (start(proxy) < 0)
		fd_close(&outside);
	else if (has_room(proxy, outside, REPLY_NONE))
		conn = conn_new(proxy, outside, STAGE_TUNNEL, REPLY_NONE);
	if (!conn)
		fd_close(&inside);
	else if (!(conn->server.watch = watch_new(proxy->poller, inside, conn_advance, conn)))
		conn_free(conn);
}

void proxy_recheck(struct proxy *proxy)
{
	CONN_EACH(conn, proxy)
		admit_again(conn);
	sshrelay_recheck(proxy->sshrelay);
}

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

void proxy_free(struct proxy *proxy)
{
	if (!proxy)
		return;
	CONN_EACH(conn, proxy)
		conn_free(conn);
	while (proxy->listeners)
		proxy_unlisten(proxy, proxy->listeners->local_port);
	sshrelay_free(proxy->sshrelay);
	lender_free(proxy->lender);
	scanner_free(proxy->scanner);
	placeholders_release(&proxy->placeholders);
	intercept_release(proxy);
	resolver_free(proxy->resolver);
	poller_free(proxy->poller);
	if (proxy->timer)
		uv_close((uv_handle_t *)proxy->timer, free_handle);
	splice_drop(&proxy->pipes, &proxy->pipes.spare);
	upstream_proxies_release(&proxy->parents);
	free(proxy);
}
