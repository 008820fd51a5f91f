/* git over ssh: carries bytes between `projbox --ssh` inside and the ssh that the monitor runs. */

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proxy/conn.h"
#include "proxy/inspect/push_gate.h"
#include "proxy/ssh_request.h"
#include "wire/ssh_shim.h"

/* Twice the ssh processes that the monitor runs. It counts clients that have not yet asked. */
#define MAX_RELAYS 128

struct ssh_relay {
	char *remote;
	struct stream errors; /* ssh's standard error; its other two are the connection's server */
	struct pushgate *gate;
	bool push_refused;
	bool exited;
	int status;
};

enum step ssh_relay_begin(struct conn *conn)
{
	struct error err;

	if (conn->proxy->ssh_count == MAX_RELAYS)
		return conn_fail(conn, 503, "too many ssh connections are open");
	/* The remote may name an LFS server, which git-lfs then reaches over TLS. */
	if (intercept_make_authority(conn->proxy, &err) < 0)
		return conn_fail(conn, 502, "%s", err.text);
	conn->ssh = xcalloc(1, sizeof(*conn->ssh));
	conn->proxy->ssh_count++;
	conn->reply = REPLY_SSH;
	stream_write(&conn->client, SSH_SHIM_READY, strlen(SSH_SHIM_READY));
	return conn_enter(conn, STAGE_SSH_ASK);
}

void ssh_relay_free(struct conn *conn)
{
	if (!conn->ssh)
		return;
	stream_close(&conn->ssh->errors);
	pushgate_free(conn->ssh->gate);
	free(conn->ssh->remote);
	free(conn->ssh);
	conn->ssh = NULL;
	conn->proxy->ssh_count--;
}

static void send_frame(struct conn *conn, enum frame_type type, const char *bytes, size_t len)
{
	AUTO_BUF struct buf frame = { 0 };

	ssh_shim_frame(&frame, type, bytes, len);
	stream_write(&conn->client, frame.data, frame.len);
}

static enum step finish(struct conn *conn, int status)
{
	send_frame(conn, FRAME_EXIT, &(char){ (char)status }, 1);
	conn_hang_up(conn);
	return conn_enter(conn, STAGE_CLOSING);
}

enum step ssh_relay_ask_step(struct conn *conn)
{
	struct stream *client = &conn->client;
	const char *line = buf_str(&client->in);
	const char *end =
		memchr(line, '\n',
		       client->in.len < SSH_SHIM_LINE_MAX ? client->in.len : SSH_SHIM_LINE_MAX);
	struct ssh_request request;

	if (!end && client->in.len >= SSH_SHIM_LINE_MAX)
		return conn_fail(conn, 400, "the ssh command is longer than 16 KiB");
	if (!end && stream_fill(client))
		return STEP_AGAIN;
	if (!end)
		return client->ended ? finish(conn, EXIT_SSH) : STEP_WAIT;

	AUTO_JSON json_t *asked = json_loadb(line, (size_t)(end - line), 0, NULL);
	struct refusal *refusal = ssh_request_match(&request, &conn->proxy->inspector.rules, asked);
	stream_consume(client, (size_t)(end - line) + 1);
	if (refusal && request.service == SSH_FETCH &&
	    json_is_true(json_object_get(asked, "optional"))) {
		refusal_free(refusal);
		return finish(conn, EXIT_NOT_LENT);
	}
	conn->target = request.target;
	if (refusal)
		return conn_refuse(conn, refusal);

	conn->ssh->remote = xstrdup(request.lent->name);
	link_send(&conn->proxy->link, MESSAGE(REQUEST_SSH, .id = admission_begin(conn),
					      .numbers = { request.service, request.uploads,
							   (uint64_t)(request.protocol + 1) },
					      TEXTS(request.lent->name)));
	if (request.service == SSH_PUSH)
		conn->ssh->gate = pushgate_new(&conn->proxy->link, conn->flow.id,
					       request.lent->name, &conn->target);
	return conn_enter(conn, STAGE_SSH);
}

void ssh_relay_answer(struct conn *conn, struct message *answer)
{
	struct poller *poller = conn->proxy->poller;

	if (answer->type == ANSWER_PUSH_FILE || answer->type == ANSWER_PUSH_JUDGED) {
		pushgate_answer(conn->ssh->gate, answer);
		return;
	}
	if (answer->type == ANSWER_SSH_ENDED) {
		conn->ssh->exited = true;
		conn->ssh->status = (int)answer->numbers[0];
		/* Its last output may not have been signalled yet. */
		conn->ssh->errors.watch->readable = true;
		return;
	}
	conn->server.watch = watch_new(poller, message_take_fd(answer, 0), conn_advance, conn);
	conn->ssh->errors.watch = watch_new(poller, message_take_fd(answer, 1), conn_advance, conn);
	if (!conn->server.watch || !conn->ssh->errors.watch)
		conn_fail(conn, 503, OUT_OF_DESCRIPTORS);
}

/* Reads only when all that was read before has left, which is what bounds memory. */
static enum step pass_input(struct conn *conn)
{
	struct stream *client = &conn->client, *server = &conn->server;
	struct ssh_relay *ssh = conn->ssh;
	AUTO_BUF struct buf out = { 0 };
	struct error err;

	if (!stream_flush(server))
		return STEP_WAIT;
	if (!client->in.len && !client->ended)
		stream_fill(client);
	bool has_more = pushgate_has_more(ssh->gate);
	if (!client->in.len && !has_more) {
		if (client->ended || ssh->push_refused)
			stream_finish(server);
		return client->broken ? STEP_END : STEP_WAIT;
	}

	enum pushgate_state state = PUSHGATE_ALLOWED;
	if (ssh->gate)
		state = pushgate_feed(ssh->gate, client->in.data, client->in.len,
				      has_more && client->ended, &out, &err);
	const struct buf *passed = ssh->gate ? &out : &client->in;
	if (state == PUSHGATE_MALFORMED)
		return conn_refuse(conn,
				   refusal_new(OUTCOME_DONE, 400, NULL, NULL, err.text, err.hint));
	if (state == PUSHGATE_ALLOWED) {
		stream_write(server, passed->data, passed->len);
	} else if (state == PUSHGATE_REFUSED && !ssh->push_refused) {
		/* To the server, this becomes a push with nothing to do. */
		ssh->push_refused = true;
		stream_write(server, "0000", 4);
		server->sent = 0;
		send_frame(conn, FRAME_STDOUT, out.data, out.len);
	}
	if (state == PUSHGATE_HOLDING && !client->in.len)
		return client->broken ? STEP_END : STEP_WAIT;
	stream_consume(client, client->in.len);
	return STEP_AGAIN;
}

static bool pass_output(struct conn *conn, struct stream *from, enum frame_type type)
{
	if (!stream_fill(from))
		return false;
	if (type == FRAME_STDOUT && conn->ssh->gate)
		pushgate_observe(conn->ssh->gate, buf_str(&from->in), from->in.len);
	if (from->in.len)
		send_frame(conn, type, from->in.data, from->in.len);
	stream_consume(from, from->in.len);
	return true;
}

enum step ssh_relay_step(struct conn *conn)
{
	struct ssh_relay *ssh = conn->ssh;

	if (!conn->server.watch)
		return STEP_WAIT;
	enum step step = pass_input(conn);
	if (step == STEP_REFUSED || step == STEP_END)
		return step;
	if (!stream_flush(&conn->client))
		return step;
	if (conn->client.deaf)
		return STEP_END;
	bool moved = pass_output(conn, &ssh->errors, FRAME_STDERR);
	if (pass_output(conn, &conn->server, FRAME_STDOUT) || moved)
		return STEP_AGAIN;

	/*
	 * A daemon that ssh started may hold standard error for ever, so its end is not awaited.
	 * git reads the report on a refused push only once it has written its whole pack.
	 */
	if (!ssh->exited || !conn->server.ended || (ssh->push_refused && !conn->client.ended))
		return step;
	if (ssh->status != EXIT_SSH || conn->server.received)
		return finish(conn, ssh->status);

	AUTO_FREE char *word = text_shell_word(ssh->remote);
	AUTO_FREE char *remedy = xasprintf(
		"outside the sandbox, load the key with ssh-add and accept the host's key, "
		"until this asks nothing: git ls-remote %s",
		word);
	return conn_refuse(
		conn,
		refusal_new(OUTCOME_FAILED, 502, NULL, NULL,
			    "your ssh, which runs outside the sandbox and cannot prompt, failed",
			    remedy));
}
