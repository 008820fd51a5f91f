/* Reaching an allowed target: look it up, guard each address, connect, and ask the user's proxy. */

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/net.h"
#include "base/os.h"
#include "base/text.h"
#include "base/url.h"
#include "monitor/state.h"

#define DIAL_MS 30000
/* How long an address has before the next is tried beside it, as RFC 8305 advises. */
#define HEAD_START_MS 250

struct dial {
	const struct upstream_proxy *upstream; /* may be NULL */
	const struct target *peer;	       /* the target, or the user's proxy */
	uint64_t deadline_ms, next_attempt_ms;
	bool resolved;
	bool guarded; /* the addresses came from looking up the target */
	struct answer answer;
	struct watch *attempts[RESOLVER_MAX_ADDRESSES];
	size_t tried, running;
	int code; /* why an attempt failed, or 0 if none has */

	struct watch *winner;
	bool has_asked;	 /* the user's proxy for a tunnel */
	struct buf head; /* of its answer */
};

const struct upstream_proxy *dial_upstream(const struct flow *flow)
{
	return upstream_proxies_choose(&flow->monitor->upstream, &flow->target, flow->plain_http);
}

static void close_attempts(struct dial *dial)
{
	for (size_t i = 0; i < dial->tried; i++)
		watch_close(&dial->attempts[i]);
}

void dial_cancel(struct flow *flow)
{
	struct dial *dial = flow->dial;

	if (!dial)
		return;
	close_attempts(dial);
	watch_close(&dial->winner);
	buf_release(&dial->head);
	free(dial);
	flow->dial = NULL;
}

static int find_addresses(struct flow *flow, struct error *err)
{
	struct dial *dial = flow->dial;
	struct answer *answer = &dial->answer;

	if (target_is_localhost(dial->peer)) {
		bool v6_first = !strcmp(dial->peer->host, "::1");

		address_parse(&answer->addresses[v6_first], "127.0.0.1");
		address_parse(&answer->addresses[!v6_first], "::1");
		answer->count = 2;
	} else if (dial->peer->is_address) {
		answer->addresses[answer->count++] = dial->peer->address;
	} else {
		dial->guarded = !dial->upstream;
		return resolver_get(&flow->monitor->resolver, dial->peer->host, answer, err);
	}
	return 1;
}

static bool may_use(const struct flow *flow, const struct address *address)
{
	struct refusal *refusal = flow->dial->guarded ? access_check_address(flow, address) : NULL;
	bool allowed = !refusal;

	refusal_free(refusal);
	return allowed;
}

/* Report "connection refused" in preference to another address family's "no route". */
static void note_failure(struct dial *dial, int code)
{
	if (dial->code != ECONNREFUSED)
		dial->code = code;
}

static void on_ready(void *flow)
{
	dial_advance(flow);
}

static void take_address(struct flow *flow, size_t index)
{
	flow->address = flow->dial->answer.addresses[index];
	flow->has_address = flow->dial->guarded;
}

/* Returns the socket if it connected at once, as one to this machine does, and otherwise -1. */
static int try_next_address(struct flow *flow)
{
	struct dial *dial = flow->dial;

	while (dial->tried < dial->answer.count) {
		size_t i = dial->tried++;
		struct sockaddr_storage socket;

		if (!may_use(flow, &dial->answer.addresses[i]))
			continue;
		socklen_t len =
			address_to_socket(&dial->answer.addresses[i], dial->peer->port, &socket);
		int fd = os_socket(socket.ss_family), on = 1;
		if (fd >= flow->monitor->fd_ceiling) {
			fd_close(&fd);
			errno = EMFILE;
		} else if (fd >= 0) {
			setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
			if (connect(fd, (struct sockaddr *)&socket, len) < 0 &&
			    errno != EINPROGRESS)
				fd_close(&fd);
		}
		if (fd >= 0 && !dial->upstream && net_is_connected(fd)) {
			take_address(flow, i);
			return fd;
		}
		if ((dial->attempts[i] = watch_new(flow->monitor->poller, fd, on_ready, flow))) {
			dial->running++;
			dial->next_attempt_ms = uv_now(flow->monitor->config.loop) + HEAD_START_MS;
			return -1;
		}
		note_failure(dial, errno);
	}
	dial->next_attempt_ms = dial->deadline_ms;
	return -1;
}

/* Keeps the first attempt that has succeeded, and drops those that failed. */
static void pick_winner(struct flow *flow)
{
	struct dial *dial = flow->dial;

	for (size_t i = 0; i < dial->tried && !dial->winner; i++) {
		struct watch *watch = dial->attempts[i];
		socklen_t len = sizeof(int);
		int code = 0;

		if (!watch || !watch->writable)
			continue;
		if (watch->ending && getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &code, &len) < 0)
			code = errno;
		/* The rules may have changed since the attempt began. */
		if (!code && may_use(flow, &dial->answer.addresses[i])) {
			dial->winner = watch;
			dial->attempts[i] = NULL;
			dial->next_attempt_ms = dial->deadline_ms;
			take_address(flow, i);
			close_attempts(dial);
		} else {
			note_failure(dial, code);
			watch_close(&dial->attempts[i]);
			dial->running--;
			dial->next_attempt_ms = 0;
		}
	}
}

static struct refusal *explain_failure(const struct flow *flow)
{
	const struct dial *dial = flow->dial;
	AUTO_FREE char *peer = url_authority(dial->peer->host, dial->peer->port);
	bool was_tried = dial->code && dial->code != ENETUNREACH && dial->code != EADDRNOTAVAIL &&
			 dial->code != EAFNOSUPPORT;

	for (size_t i = 0; dial->guarded && !was_tried && i < dial->answer.count; i++) {
		struct refusal *refusal = access_check_address(flow, &dial->answer.addresses[i]);

		if (refusal)
			return refusal;
	}
	if (dial->code == EMFILE)
		return refusal_failure(503, OUT_OF_DESCRIPTORS);
	return refusal_failure(502, "cannot connect to %s%s: %s",
			       dial->upstream ? "your proxy " : "", peer,
			       strerror(dial->code ? dial->code : EHOSTUNREACH));
}

/*
 * The monitor asks the user's proxy for a tunnel itself, or the worker could ask that proxy for any
 * host, as it still can on a flow for plain HTTP.
 */
static struct refusal *await_upstream(const struct flow *flow, int *fd)
{
	struct dial *dial = flow->dial;
	struct error err;
	char byte;

	/* A byte at a time, since what follows the answer belongs to the tunnel. */
	for (int result = 0; !result; dial->has_asked = true) {
		AUTO_BUF struct buf request = { 0 };
		ssize_t len = dial->has_asked ? recv(dial->winner->fd, &byte, 1, 0) : 0;

		if (len < 0 && errno == EAGAIN) {
			watch_blocked(dial->winner, UV_READABLE);
			return NULL;
		}
		if (len <= 0 && dial->has_asked)
			return refusal_failure(
				502, "your proxy closed the connection without an answer");
		buf_add(&dial->head, &byte, (size_t)len);
		result = upstream_proxy_ask(dial->upstream, &flow->target, &dial->head, &request,
					    &err);
		if (result < 0)
			return refusal_failure(502, "%s", err.text);
		/* A new socket has room for it. If it fails, there is no answer. */
		if (request.len)
			send(dial->winner->fd, request.data, request.len, MSG_NOSIGNAL);
	}
	*fd = watch_release(&dial->winner);
	return NULL;
}

/* Sets *fd once the target is reached. */
static struct refusal *step(struct flow *flow, uint64_t now_ms, int *fd)
{
	struct dial *dial = flow->dial;
	struct error err;

	if (now_ms >= dial->deadline_ms)
		return refusal_failure(502,
				       "the host was not looked up and reached within %d seconds",
				       DIAL_MS / 1000);
	if (!dial->resolved) {
		int found = find_addresses(flow, &err);

		if (found <= 0)
			return found ? refusal_failure(502, "%s", err.text) : NULL;
		dial->resolved = true;
	}
	pick_winner(flow);
	if (dial->winner && dial->upstream && (!flow->plain_http || dial->upstream->is_socks))
		return await_upstream(flow, fd);
	if (dial->winner)
		*fd = watch_release(&dial->winner);
	else if (now_ms >= dial->next_attempt_ms)
		*fd = try_next_address(flow);
	return *fd >= 0 || dial->running ? NULL : explain_failure(flow);
}

void dial_advance(struct flow *flow)
{
	uint64_t now_ms = uv_now(flow->monitor->config.loop);
	int fd = -1;

	if (!flow->dial) {
		const struct upstream_proxy *upstream = dial_upstream(flow);

		flow->state = FLOW_DIALLING;
		flow->dial = xcalloc(1, sizeof(*flow->dial));
		*flow->dial = (struct dial){ upstream, upstream ? &upstream->target : &flow->target,
					     .deadline_ms = now_ms + DIAL_MS };
	}
	struct dial *dial = flow->dial;
	struct refusal *refusal = step(flow, now_ms, &fd);
	if (refusal)
		flow_deny(flow, refusal);
	else if (fd >= 0)
		flow_connected(flow, fd);
	else
		flow_after(flow,
			   (dial->resolved ? dial->next_attempt_ms : dial->deadline_ms) - now_ms,
			   dial_advance);
}
