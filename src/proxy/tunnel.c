/* Tunnels: a look at the client's first bytes, and then bytes both ways until both have ended. */

#include <string.h>

#include "base/os.h"
#include "proxy/exchange.h"
#include "wire/socks5.h"
#include "wire/tls_hello.h"

/* Below this a copy is cheaper than the calls that splicing takes. */
#define BULK_BYTES (16 * KIB)

enum step tunnel_open(struct conn *conn)
{
	AUTO_BUF struct buf reply = { 0 };
	struct error err;

	conn->intercepted = intercept_is_due(conn);
	/* git keeps the bundle that it first read, so the authority must be there for any host. */
	if (conn->from_git && !conn->local && intercept_make_authority(conn->proxy, &err) < 0)
		return conn_fail(conn, 502, "%s", err.text);
	if (conn->reply == REPLY_HTTP)
		buf_adds(&reply, "HTTP/1.1 200 Connection established\r\n\r\n");
	else if (conn->reply == REPLY_SOCKS)
		socks_format_reply(&reply, SOCKS_GRANTED);
	stream_write(&conn->client, reply.data, reply.len);
	conn->reply = REPLY_NONE;
	return conn_enter(conn, STAGE_HELLO);
}

/* An upgraded request stays in hand, for the rules that admitted it. */
static bool is_searched(const struct conn *conn, const struct stream *from)
{
	return from == &conn->client && conn->exchange && conn->exchange->inspection;
}

static bool take_in(struct conn *conn, struct stream *from, struct stream *to)
{
	if (from->tls || to->tls || is_searched(conn, from))
		return stream_fill(from);
	if (!from->watch->readable)
		return false;
	ssize_t moved = from->bulk ? splice_move(&conn->proxy->pipes, &from->piped, from, to) : -1;
	if (moved >= 0) {
		from->bulk = !moved || (size_t)moved >= BULK_BYTES;
		return moved || from->ended;
	}
	bool happened = stream_fill(from);
	from->bulk = from->in.len >= BULK_BYTES;
	return happened;
}

static bool is_connected(const struct stream *end)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);

	return !getpeername(end->watch->fd, (struct sockaddr *)&peer, &len);
}

/*
 * Forwards a reset as a reset, so that the peer cannot mistake a truncated stream for a complete
 * one. A reset discards what the kernel has not yet delivered, so it waits for a slow reader. A
 * peer that is writing may never read, and gets only the stage's time limit.
 */
static bool pass_on_reset(struct conn *conn, struct stream *to)
{
	char byte;

	stream_abort(to);
	to->deaf = !os_has_unsent(to->watch->fd) || !is_connected(to);
	if (to->deaf)
		return true;
	if (recv(to->watch->fd, &byte, 1, MSG_PEEK) > 0)
		conn_hurry(conn);
	conn->wake_ms = conn_after(conn, 1);
	return false;
}

/* Reads only when all that was read before has left, which is what bounds memory. */
static bool pump(struct conn *conn, struct stream *from, struct stream *to)
{
	if (!stream_flush(to) || !splice_flush(&conn->proxy->pipes, &from->piped, to) || to->deaf)
		return false;
	if (!from->in.len && !from->ended && !take_in(conn, from, to))
		return false;
	struct refusal *refusal = is_searched(conn, from)
					  ? inspection_frames(conn->exchange->inspection, &from->in)
					  : NULL;
	if (refusal) {
		conn_refuse(conn, refusal);
		return false;
	}
	if (from->in.len) {
		stream_write(to, from->in.data, from->in.len);
		stream_consume(from, from->in.len);
	} else if (from->ended && from->broken) {
		return pass_on_reset(conn, to);
	} else if (from->ended && from->deaf && !to->tls) {
		/* The other direction is over too, so closing will say it. */
		to->deaf = true;
	} else if (from->ended) {
		stream_finish(to);
	}
	return true;
}

enum step tunnel_step(struct conn *conn)
{
	bool moved = pump(conn, &conn->client, &conn->server);

	if (conn->refusal)
		return STEP_REFUSED;
	moved |= pump(conn, &conn->server, &conn->client);
	if (conn->client.deaf && conn->server.deaf)
		return STEP_END;
	return moved ? STEP_AGAIN : STEP_WAIT;
}

static enum step pass(struct conn *conn, bool is_tls)
{
	if (conn->intercepted && is_tls)
		return intercept_client(conn);
	conn->reply = conn->intercepted ? REPLY_HTTP : REPLY_NONE;
	return conn_enter(conn, conn->intercepted ? STAGE_REQUEST : STAGE_TUNNEL);
}

static enum step mind_inspected_server(struct conn *conn)
{
	if (!stream_fill(&conn->server))
		return STEP_WAIT;
	return conn->server.in.len
		       ? conn_fail(conn, 502,
				   "the host is inspected, and its server speaks neither HTTP nor "
				   "TLS; name only its web ports under [inspect]")
		       : STEP_END;
}

/* In many protocols the server speaks first, so its bytes flow while the client's are awaited. */
static enum step await_hello(struct conn *conn)
{
	struct stream *client = &conn->client;

	if (client->ended)
		return client->in.len > 1 ? conn_fail(conn, 400, "the TLS hello is cut short")
					  : pass(conn, false);
	if (client->in.len)
		conn_hurry(conn);
	if (stream_fill(client))
		return STEP_AGAIN;
	if (conn->intercepted)
		return mind_inspected_server(conn);
	bool moved = pump(conn, &conn->server, client);
	/* No hello can reach the server any more, so there is none to judge. */
	if (conn->server.deaf)
		return pass(conn, false);
	return moved ? STEP_AGAIN : STEP_WAIT;
}

enum step tunnel_hello_step(struct conn *conn)
{
	struct target name;
	enum hello hello = hello_parse(&name, conn->target.port, buf_str(&conn->client.in),
				       conn->client.in.len);

	if (hello == HELLO_PARTIAL)
		return await_hello(conn);
	conn->reply = REPLY_ALERT;
	if (hello == HELLO_MALFORMED)
		return conn_fail(conn, 400, "the TLS hello is malformed, or longer than %zu KiB",
				 HELLO_MAX / KIB);
	if (hello != HELLO_NAMED || !strcmp(name.host, conn->target.host))
		return pass(conn, hello != HELLO_NOT_TLS);
	/* Servers choose a site by this name, so the monitor judges it too. */
	if (!conn->flow.name_asked)
		link_send(&conn->proxy->link,
			  MESSAGE(REQUEST_CHECK_NAME, .id = conn->flow.id,
				  .numbers = { conn->intercepted }, TEXTS(name.host)));
	conn->flow.name_asked = true;
	conn_hurry(conn);
	return conn->flow.name_passed ? pass(conn, true) : STEP_WAIT;
}
