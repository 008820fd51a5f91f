/* A connection's life: running its stages, its time limits, its last words and its log entry. */

#include "proxy/conn.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/url.h"
#include "proxy/inspect/inspect.h"
#include "proxy/inspect/intercept.h"
#include "wire/socks5.h"

#define STEPS_PER_TURN 16

/*
 * Closing a socket with unread bytes resets it, and a client that is still uploading would lose
 * the reply. So its bytes are discarded until it closes too.
 */
static enum step closing_step(struct conn *conn)
{
	struct stream *client = &conn->client;

	if (stream_flush(client)) {
		stream_finish(client);
		if (client->ended && client->deaf)
			return STEP_END;
		conn_hurry(conn);
	}
	stream_consume(client, client->in.len);
	return stream_fill(client) ? STEP_AGAIN : STEP_WAIT;
}

static const struct {
	enum step (*step)(struct conn *conn);
	int limit_s;
	bool timed; /* from its start; other stages call conn_hurry() once something is due */
	int late_status;
	const char *late;
} stages[] = {
	[STAGE_GREETING] = { request_first_step, 30, true, 408, "the request did not arrive" },
	[STAGE_SOCKS] = { request_socks_step, 10, true, 408, "the SOCKS request did not arrive" },
	[STAGE_REQUEST] = { request_http_step, 10, false, 408, "the request's head did not end" },
	[STAGE_DECIDE] = { admit_step, 30, true, 502, "LaunchDarkly gave no verdict" },
	[STAGE_INSPECT] = { .step = inspect_step },
	[STAGE_DIAL] = { dial_step, 30, true, 502, "the host was not looked up and reached" },
	[STAGE_SECURE] = { intercept_secure_step, 30, true, 502, "the server did not finish TLS" },
	[STAGE_HELLO] = { tunnel_hello_step, 30, false, 408, "the TLS hello was not judged" },
	[STAGE_ACCEPT] = { intercept_accept_step, 30, true, 408, "the client did not finish TLS" },
	[STAGE_TUNNEL] = { .step = tunnel_step, .limit_s = 5 },
	[STAGE_EXCHANGE] = { .step = exchange_step },
	[STAGE_CLOSING] = { .step = closing_step, .limit_s = 5 },
};

uint64_t conn_after(struct conn *conn, uint64_t ms)
{
	proxy_wind_clock(conn->proxy);
	return uv_now(conn->proxy->config.loop) + ms;
}

void conn_hurry(struct conn *conn)
{
	if (!conn->deadline_ms)
		conn->deadline_ms = conn_after(conn, stages[conn->stage].limit_s * 1000);
}

enum step conn_enter(struct conn *conn, enum stage stage)
{
	conn->stage = stage;
	conn->deadline_ms = conn->wake_ms = 0;
	if (stages[stage].timed)
		conn_hurry(conn);
	return STEP_AGAIN;
}

struct conn *conn_new(struct proxy *proxy, int fd, enum stage stage, enum reply reply)
{
	struct conn *conn = xcalloc(1, sizeof(*conn));

	conn->client.watch = watch_new(proxy->poller, fd, conn_advance, conn);
	if (!conn->client.watch) {
		free(conn);
		return NULL;
	}
	conn->proxy = proxy;
	conn->reply = reply;
	conn->next = proxy->conns;
	if (conn->next)
		conn->next->previous = conn;
	proxy->conns = conn;
	proxy->conn_count++;
	conn_enter(conn, stage);
	return conn;
}

json_t *conn_event(const struct conn *conn, const char *name, const struct target *target,
		   const char *verdict)
{
	json_t *event = journal_event(conn->proxy->config.journal, name);

	json_set_text(event, "host", target->host);
	json_object_set_new(event, "port", json_integer(target->port));
	json_set_text(event, "verdict", verdict);
	return event;
}

static json_t *allowed_event(const struct conn *conn, const char *name, const char *verdict)
{
	json_t *event = conn_event(conn, name, &conn->target, verdict);

	json_set_text(event, "rule", conn->rule ? conn->rule : "");
	json_set_text(event, "source", conn->source ? conn->source : "");
	return event;
}

/* Takes the "connect" event, after which no other is owed. */
static void log_end(struct conn *conn, json_t *event)
{
	json_object_set_new(event, "sent", json_integer((json_int_t)conn->server.sent));
	json_object_set_new(event, "received", json_integer((json_int_t)conn->server.received));
	journal_add(conn->proxy->config.journal, event);
	mem_replace(&conn->rule, NULL);
	mem_replace(&conn->source, NULL);
}

static void log_error(struct conn *conn, const char *message)
{
	json_t *event = allowed_event(conn, "connect", "error");

	json_set_text(event, "message", message);
	log_end(conn, event);
}

void conn_hang_up(struct conn *conn)
{
	if (conn->rule && conn->dial)
		log_error(conn, "the run ended before the host was reached");
	else if (conn->rule)
		log_end(conn, allowed_event(conn, "connect", "allow"));
	mem_replace(&conn->source, NULL);
	dial_cancel(conn);
	splice_drop(&conn->proxy->pipes, &conn->up.held);
	splice_drop(&conn->proxy->pipes, &conn->down.held);
	stream_close(&conn->server);
	conn->announce_ms = 0;
	conn->has_address = false;
}

void conn_free(struct conn *conn)
{
	exchange_free(conn);
	conn_hang_up(conn);
	stream_close(&conn->client);
	*(conn->previous ? &conn->previous->next : &conn->proxy->conns) = conn->next;
	if (conn->next)
		conn->next->previous = conn->previous;
	conn->proxy->conn_count--;
	conn->proxy->held_bytes -= conn->held_bytes;
	free(conn->hello_name);
	free(conn);
}

/* Each connection's buffers are bounded, but thousands of full ones would still be too much. */
static bool fits_memory(struct conn *conn)
{
	size_t before = conn->held_bytes;

	conn->held_bytes = conn->client.in.len + conn->client.out.len + conn->server.in.len +
			   conn->server.out.len + inspect_held_bytes(conn->exchange);
	conn->proxy->held_bytes += conn->held_bytes - before;
	return conn->held_bytes <= before || conn->proxy->held_bytes <= PROXY_MAX_HELD_BYTES;
}

void conn_advance(void *context)
{
	struct conn *conn = context;
	enum step step = STEP_AGAIN;

	for (int steps = 0; step == STEP_AGAIN && steps < STEPS_PER_TURN; steps++) {
		stream_flush(&conn->client);
		step = stages[conn->stage].step(conn);
	}
	if (step != STEP_END && !fits_memory(conn)) {
		conn->reply = REPLY_NONE;
		step = conn_fail(conn, 503, "%zu MiB are waiting in the proxy, which is the limit",
				 PROXY_MAX_HELD_BYTES / MIB);
	}
	if (step == STEP_END) {
		conn_free(conn);
	} else if (step == STEP_AGAIN) {
		watch_yield(conn->client.watch);
		if (conn->server.watch)
			watch_yield(conn->server.watch);
	}
}

static enum step time_out(struct conn *conn)
{
	if (!stages[conn->stage].late || (conn->stage == STAGE_GREETING && !conn->client.in.len))
		return STEP_END;
	return conn_fail(conn, stages[conn->stage].late_status, "%s within %d seconds",
			 stages[conn->stage].late, stages[conn->stage].limit_s);
}

static bool has_come(uint64_t *time_ms, uint64_t now_ms)
{
	if (!*time_ms || *time_ms > now_ms)
		return false;
	*time_ms = 0;
	return true;
}

bool conn_tick(struct conn *conn)
{
	uint64_t now_ms = uv_now(conn->proxy->config.loop);

	if (!conn->announce_ms && !conn->deadline_ms && !conn->wake_ms)
		return false;
	if (has_come(&conn->announce_ms, now_ms))
		journal_add(conn->proxy->config.journal, allowed_event(conn, "open", "allow"));
	bool late = has_come(&conn->deadline_ms, now_ms);
	if (late && time_out(conn) == STEP_END)
		conn_free(conn);
	else if (late || has_come(&conn->wake_ms, now_ms))
		conn_advance(conn);
	return true;
}

static bool is_plain_http(const struct conn *conn)
{
	return conn->exchange && !conn->intercepted && !conn->secure;
}

const struct upstream_proxy *conn_parent(const struct conn *conn)
{
	return upstream_proxies_choose(&conn->proxy->parents, &conn->target, is_plain_http(conn));
}

const struct upstream_proxy *conn_forwarder(const struct conn *conn)
{
	return is_plain_http(conn) ? conn_parent(conn) : NULL;
}

enum step conn_close_with(struct conn *conn, const struct buf *reply)
{
	exchange_free(conn);
	stream_abort(&conn->server);
	conn_hang_up(conn);
	if (conn->reply == REPLY_NONE) {
		/* A reset, so that what was cut short does not pass for complete. */
		stream_abort(&conn->client);
		return STEP_END;
	}
	stream_write(&conn->client, reply->data, reply->len);
	return conn_enter(conn, STAGE_CLOSING);
}

enum step conn_reply(struct conn *conn, int status, const char *rule, const char *text)
{
	static const char access_denied[] = { 21, 3, 3, 0, 2, 2, 49 }; /* a fatal TLS alert */
	AUTO_BUF struct buf reply = { 0 };

	if (conn->reply == REPLY_HTTP)
		http_format_reply(&reply, status, rule, text);
	else if (conn->reply == REPLY_ALERT)
		buf_add(&reply, access_denied, sizeof(access_denied));
	else if (conn->reply == REPLY_SOCKS)
		socks_format_reply(&reply, status == 403   ? SOCKS_NOT_ALLOWED
					   : status == 502 ? SOCKS_UNREACHABLE
							   : SOCKS_FAILED);
	return conn_close_with(conn, &reply);
}

enum step conn_refuse(struct conn *conn, const struct verdict *verdict, const struct target *target,
		      const struct address *address)
{
	/* Of the [inspect] rules, only what cannot be inspected is refused as a whole connection.
	 */
	AUTO_FREE char *remedy = verdict->reason == REASON_REQUEST
					 ? admit_blind_remedy(conn, target)
					 : decide_remedy(verdict, target, address);
	AUTO_FREE char *authority = url_authority(target->host, target->port);
	AUTO_FREE char *text = xasprintf("projbox: %s is refused by '%s' (%s)\nprojbox: %s\n",
					 authority, verdict->rule, verdict->source, remedy);
	json_t *event = conn_event(conn, "connect", target, "deny");

	json_set_text(event, "rule", verdict->rule);
	json_set_text(event, "source", verdict->source);
	json_set_text(event, "remedy", remedy);
	log_end(conn, event);
	return conn_reply(conn, 403, verdict->rule, text);
}

enum step conn_fail(struct conn *conn, int status, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	AUTO_FREE char *escaped = text_escape(message);
	AUTO_FREE char *text = xasprintf("projbox: %s\n", escaped);

	if (conn->target.port)
		log_error(conn, escaped);
	else
		journal_note(conn->proxy->config.journal, "proxy", escaped);
	return conn_reply(conn, status, NULL, text);
}
