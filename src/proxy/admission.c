/* Asking the monitor for a connection to the target, and acting on its answers. */

#include <stdlib.h>

#include "proxy/exchange.h"
#include "proxy/inspect/push_gate.h"

uint64_t admission_begin(struct conn *conn)
{
	conn->flow.id =
		(uint64_t)++conn->proxy->flow_serial << 32 | (uint64_t)conn->client.watch->fd;
	return conn->flow.id;
}

void admission_end(struct conn *conn)
{
	static const struct refusal none = { .outcome = OUTCOME_DONE };
	const struct refusal *refusal = conn->refusal ? conn->refusal : &none;
	const struct stream *server = &conn->server;

	if (refusal->outcome == OUTCOME_FAILED && !conn->target.port && !conn->flow.id)
		proxy_note(conn->proxy, refusal->problem);
	else if (conn->flow.id || refusal->outcome != OUTCOME_DONE)
		link_send(&conn->proxy->link,
			  MESSAGE(REQUEST_END, .id = conn->flow.id,
				  .numbers = { refusal->outcome, server->aborted, server->sent,
					       server->received, (uint64_t)conn->target.port },
				  TEXTS(conn->target.host, refusal->rule, refusal->source,
					refusal->problem, refusal->remedy)));
	free(conn->flow.upstream_login);
	conn->flow = (struct admission){ 0 };
}

/* Traffic that the proxy does not read may not go to an inspected host. */
static struct refusal *check_unread(const struct conn *conn)
{
	const struct host_rule *rule =
		request_inspecting_rule(&conn->proxy->inspector.rules.requests, &conn->target);

	if (!rule || conn->flow.inside)
		return NULL;
	struct verdict verdict = verdict_by_rule(REASON_REQUEST, rule);
	struct refusal *refusal = refusal_by_verdict(&verdict, &conn->target, NULL);
	const char *remedy = "its inspection began while this connection was open; connect again";

	if (!intercept_is_trusted(conn))
		remedy = "its inspection began during this run, whose programs do not trust "
			 "projbox's certificates; start projbox again";
	mem_replace(&refusal->remedy, xstrdup(remedy));
	return refusal;
}

/* A flow that is kept for the next request is not judged again: the monitor would have cut it. */
enum step admission_step(struct conn *conn)
{
	struct refusal *unread =
		conn->exchange || intercept_is_trusted(conn) ? NULL : check_unread(conn);

	if (!conn->flow.id) {
		bool plain_http = conn->exchange && !conn->intercepted && !conn->secure;

		/* A tunnel has nothing more to be checked first, which saves it a round trip. */
		conn->flow.dial_asked = !conn->exchange && !unread;
		link_send(&conn->proxy->link,
			  MESSAGE(REQUEST_OPEN, .id = admission_begin(conn),
				  .numbers = { (uint64_t)conn->target.port, conn->from_git,
					       plain_http, conn->flow.dial_asked },
				  TEXTS(conn->target.host)));
	}
	if (!conn->flow.admitted) {
		refusal_free(unread);
		return STEP_WAIT;
	}
	if (unread)
		return conn_refuse(conn, unread);
	return conn_enter(conn, conn->exchange ? STAGE_INSPECT : STAGE_DIAL);
}

enum step admission_dial_step(struct conn *conn)
{
	if (conn->server.watch && !conn->exchange)
		return tunnel_open(conn);
	if (conn->server.watch)
		return conn_enter(conn, conn->secure && !conn->server.tls ? STAGE_SECURE
									  : STAGE_EXCHANGE);
	if (!conn->flow.dial_asked)
		link_send(&conn->proxy->link, MESSAGE(REQUEST_DIAL, .id = conn->flow.id));
	conn->flow.dial_asked = true;
	return STEP_WAIT;
}

static void take_server(struct conn *conn, int fd)
{
	if (fd >= conn->proxy->fd_ceiling)
		fd_close(&fd);
	if ((conn->server.watch = watch_new(conn->proxy->poller, fd, conn_advance, conn)))
		conn->server.watch->writable = true;
	else
		conn_fail(conn, 503, OUT_OF_DESCRIPTORS);
}

void admission_answer(struct proxy *proxy, struct message *answer)
{
	size_t slot = FLOW_SLOT(answer->id);
	struct conn *conn = slot < proxy->slot_count ? proxy->conns[slot] : NULL;

	/* The answer may have crossed our REQUEST_END. */
	if (!conn || conn->flow.id != answer->id)
		return;
	if (answer->type == ANSWER_ADMITTED || answer->type == ANSWER_CONNECTED) {
		conn->flow.admitted = true;
		conn->flow.granted = answer->numbers[0];
		conn->flow.forwarded = answer->numbers[1];
		conn->flow.inside = answer->numbers[2];
		conn->flow.name_passed |= conn->flow.inside;
		if (!conn->flow.upstream_login)
			conn->flow.upstream_login = xstrdup(message_optional(answer, 0));
		if (answer->type == ANSWER_CONNECTED)
			take_server(conn, message_take_fd(answer, 0));
	} else if (answer->type == ANSWER_NAME_PASSED) {
		conn->flow.name_passed = true;
	} else if (answer->type == ANSWER_REFUSED) {
		conn_refuse(conn, refusal_new(OUTCOME_DONE, (int)answer->numbers[0],
					      message_optional(answer, 0), NULL, answer->texts[1],
					      message_optional(answer, 2)));
	} else if (!conn->ssh &&
		   (answer->type == ANSWER_PUSH_FILE || answer->type == ANSWER_PUSH_JUDGED)) {
		if (conn->exchange && conn->exchange->inspection)
			pushgate_answer(conn->exchange->inspection->gate, answer);
	} else if (answer->type == ANSWER_LENT_COMMAND) {
		lent_command_answer(conn, answer);
	} else {
		ssh_relay_answer(conn, answer);
	}
	conn_advance(conn);
}

static struct refusal *review(struct conn *conn)
{
	struct inspection *inspection = conn->exchange ? conn->exchange->inspection : NULL;

	if (inspection) {
		struct refusal *refusal = inspection_check_routes(inspection);

		return !refusal && inspection_is_outdated(inspection) ? check_unread(conn)
								      : refusal;
	}
	if (conn->exchange)
		return conn->stage == STAGE_DECIDE || conn->stage == STAGE_INSPECT
			       ? NULL
			       : check_unread(conn);
	if ((conn->stage == STAGE_HELLO || conn->stage == STAGE_TUNNEL) && !conn->intercepted)
		return check_unread(conn);
	return NULL;
}

void admission_review(struct conn *conn)
{
	struct refusal *refusal = conn->flow.admitted ? review(conn) : NULL;

	if (refusal) {
		conn_refuse(conn, refusal);
		conn_advance(conn);
	}
}
