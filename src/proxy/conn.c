/* A connection's life: running its stages, its time limits, and acting on a refusal. */

#include "proxy/conn.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proxy/exchange.h"
#include "wire/socks5.h"
#include "wire/ssh_shim.h"
#include "wire/tls_hello.h"

#define STEPS_PER_TURN 16
#define GUESS_MS 500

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

/* A client of the gateway shows by its first bytes what it speaks, unless it awaits a greeting. */
static enum step guess_step(struct conn *conn)
{
	struct stream *client = &conn->client;
	struct target name;

	stream_fill(client);
	if (!client->in.len && !client->ended && conn->wake_ms)
		return STEP_WAIT;
	const char *first = buf_str(&client->in), *version = strstr(first, " HTTP/1.");
	if (version && version < first + strcspn(first, "\n"))
		conn->reply = REPLY_HTTP;
	else if (*first && hello_parse(&name, 1, first, client->in.len) != HELLO_NOT_TLS)
		conn->reply = REPLY_ALERT;
	else
		conn->reply = REPLY_NONE;
	struct refusal *refusal = conn->untold;
	conn->untold = NULL;
	return conn_refuse(conn, refusal);
}

/* The monitor sets the time limits of the stages that wait for it. */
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
	[STAGE_DECIDE] = { .step = admission_step },
	[STAGE_INSPECT] = { .step = exchange_inspect_step },
	[STAGE_DIAL] = { .step = admission_dial_step },
	[STAGE_SECURE] = { intercept_secure_step, 30, true, 502, "the server did not finish TLS" },
	[STAGE_HELLO] = { tunnel_hello_step, 30, false, 408, "the TLS hello was not judged" },
	[STAGE_ACCEPT] = { intercept_accept_step, 30, true, 408, "the client did not finish TLS" },
	[STAGE_TUNNEL] = { .step = tunnel_step, .limit_s = 5 },
	[STAGE_EXCHANGE] = { .step = exchange_step },
	[STAGE_SSH_ASK] = { .step = ssh_relay_ask_step },
	[STAGE_SSH] = { .step = ssh_relay_step },
	[STAGE_LENT_COMMAND_ASK] = { lent_command_ask_step, 30, true, 408,
				     "the request did not arrive" },
	[STAGE_LENT_COMMAND] = { .step = lent_command_step },
	[STAGE_GUESS] = { .step = guess_step },
	[STAGE_CLOSING] = { .step = closing_step, .limit_s = 5 },
};

uint64_t conn_after(struct conn *conn, uint64_t ms)
{
	proxy_wind_clock(conn->proxy);
	return uv_now(conn->proxy->loop) + ms;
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
	while (proxy->slot_count <= (size_t)fd)
		proxy->conns = mem_grow(proxy->conns, proxy->slot_count++, sizeof(struct conn *));
	proxy->conns[fd] = conn;
	proxy->conn_count++;
	conn_enter(conn, stage);
	return conn;
}

void conn_hang_up(struct conn *conn)
{
	admission_end(conn);
	ssh_relay_free(conn);
	splice_drop(&conn->proxy->pipes, &conn->client.piped);
	splice_drop(&conn->proxy->pipes, &conn->server.piped);
	stream_close(&conn->server);
}

void conn_free(struct conn *conn)
{
	exchange_free(conn);
	conn_hang_up(conn);
	conn->proxy->conns[conn->client.watch->fd] = NULL;
	stream_close(&conn->client);
	conn->proxy->conn_count--;
	conn->proxy->held_bytes -= conn->held_bytes;
	refusal_free(conn->refusal);
	refusal_free(conn->untold);
	free(conn);
}

/* Each connection's buffers are bounded, but thousands of full ones would still be too much. */
static bool fits_memory(struct conn *conn)
{
	size_t before = conn->held_bytes;

	conn->held_bytes = conn->client.in.len + conn->client.out.len + conn->server.in.len +
			   conn->server.out.len + exchange_held_bytes(conn->exchange);
	conn->proxy->held_bytes += conn->held_bytes - before;
	return conn->held_bytes <= before || conn->proxy->held_bytes <= PROXY_MAX_HELD_BYTES;
}

enum step conn_refuse(struct conn *conn, struct refusal *refusal)
{
	refusal_free(conn->refusal);
	conn->refusal = refusal;
	return STEP_REFUSED;
}

static void format_reply(struct buf *out, enum reply reply, const struct refusal *refusal)
{
	static const char access_denied[] = { 21, 3, 3, 0, 2, 2, 49 }; /* a fatal TLS alert */
	AUTO_BUF struct buf text = { 0 };

	if (refusal->problem) {
		AUTO_FREE char *problem = text_escape(refusal->problem);
		AUTO_FREE char *remedy = text_escape(refusal->remedy ? refusal->remedy : "");

		buf_addf(&text, "projbox: %s\n", problem);
		if (*remedy)
			buf_addf(&text, "%s: %s\n", reply == REPLY_SSH ? "hint" : "projbox",
				 remedy);
	}
	if (reply == REPLY_HTTP && refusal->status == 307) {
		http_format_redirect(out, buf_str(&refusal->content));
	} else if (reply == REPLY_HTTP) {
		http_format_reply(out, refusal->status, refusal->rule, refusal->type,
				  refusal->problem ? &text : &refusal->content);
	} else if (reply == REPLY_ALERT) {
		buf_add(out, access_denied, sizeof(access_denied));
	} else if (reply == REPLY_SSH) {
		ssh_shim_frame(out, FRAME_STDERR, text.data, text.len);
		ssh_shim_frame(out, FRAME_EXIT, &(char){ (char)EXIT_SSH }, 1);
	} else if (refusal->status == 403) {
		socks_format_reply(out, SOCKS_NOT_ALLOWED);
	} else {
		socks_format_reply(out, refusal->status == 502 ? SOCKS_UNREACHABLE : SOCKS_FAILED);
	}
}

/* The one place where a refusal takes effect. */
static enum step act_on_refusal(struct conn *conn)
{
	AUTO_BUF struct buf reply = { 0 };

	exchange_free(conn);
	stream_abort(&conn->server);
	conn_hang_up(conn);
	conn->refusal->outcome = OUTCOME_DONE; /* it is logged now */
	if (conn->reply == REPLY_UNKNOWN) {
		conn->untold = conn->refusal;
		conn->refusal = NULL;
		conn_enter(conn, STAGE_GUESS);
		conn->wake_ms = conn_after(conn, GUESS_MS);
		return STEP_AGAIN;
	}
	if (conn->reply == REPLY_NONE) {
		/* A reset, so that the client cannot take a truncated stream for a whole one. */
		stream_abort(&conn->client);
		return STEP_END;
	}
	format_reply(&reply, conn->reply, conn->refusal);
	stream_write(&conn->client, reply.data, reply.len);
	conn_refuse(conn, NULL);
	return conn_enter(conn, STAGE_CLOSING);
}

void conn_advance(void *context)
{
	struct conn *conn = context;
	enum step step = STEP_AGAIN;

	for (int steps = 0; step == STEP_AGAIN && steps < STEPS_PER_TURN; steps++) {
		stream_flush(&conn->client);
		if (!conn->refusal)
			step = stages[conn->stage].step(conn);
		if (conn->refusal)
			step = act_on_refusal(conn);
	}
	if (step != STEP_END && !fits_memory(conn)) {
		conn->reply = REPLY_NONE;
		conn_fail(conn, 503, "%zu MiB are waiting in the proxy, which is the limit",
			  PROXY_MAX_HELD_BYTES / MIB);
		step = act_on_refusal(conn);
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
	uint64_t now_ms = uv_now(conn->proxy->loop);

	if (!conn->deadline_ms && !conn->wake_ms)
		return false;
	bool late = has_come(&conn->deadline_ms, now_ms);
	if (late && time_out(conn) == STEP_END)
		conn_free(conn);
	else if (late || has_come(&conn->wake_ms, now_ms))
		conn_advance(conn);
	return true;
}
