#include "proxy/exchange.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proxy/inspect/push_gate.h"

void exchange_free(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;

	if (!exchange)
		return;
	inspection_free(exchange->inspection);
	http_head_release(&exchange->request);
	buf_release(&exchange->content);
	buf_release(&exchange->wire);
	free(exchange);
	conn->exchange = NULL;
}

size_t exchange_held_bytes(const struct exchange *exchange)
{
	if (!exchange || !exchange->inspection)
		return 0;
	/* No filter keeps more of a body than this. The rest of a refused push is discarded. */
	return (exchange->withheld < MIB ? exchange->withheld : MIB) +
	       exchange->inspection->frames.held.len;
}

/* Replaces the fields about the last connection with those about the next. */
static void rewrite_hop_fields(struct http_head *head, bool upgrades, enum framing framing,
			       bool stays)
{
	AUTO_FREE char *protocol = upgrades ? xstrdup(http_get(head, "Upgrade")) : NULL;

	http_drop_hop_fields(head);
	http_set(head, "Upgrade", protocol);
	http_set(head, "Connection", protocol ? "Upgrade" : stays ? NULL : "close");
	if (framing == FRAMING_CHUNKS)
		http_set(head, "Transfer-Encoding", "chunked");
}

enum step exchange_begin(struct conn *conn, struct http_head *request)
{
	struct exchange *exchange = conn->exchange = xcalloc(1, sizeof(*exchange));
	struct error err;

	exchange->request = *request;
	*request = (struct http_head){ 0 };
	request = &exchange->request;
	if (body_of_request(&exchange->upload, request, &err) < 0)
		return conn_fail(conn, 400, "%s", err.text);
	if (!strcasecmp(request->method, "TRACE") || !strcasecmp(request->method, "CONNECT"))
		return conn_fail(conn, 405, "%s is not forwarded", request->method);
	exchange->client_stays = http_keeps_alive(request);
	exchange->upgrades = exchange->upload.done && http_get(request, "Upgrade") &&
			     http_lists(request, "Connection", "upgrade");
	exchange->reused = conn->server.received > 0;
	rewrite_hop_fields(request, exchange->upgrades, exchange->upload.framing,
			   exchange->client_stays);
	return conn_enter(conn, STAGE_DECIDE);
}

enum step exchange_inspect_step(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct inspector *inspector = &conn->proxy->inspector;

	if (conn->flow.inside)
		return conn_enter(conn, STAGE_DIAL);
	if (!exchange->inspection) {
		if (!conn->from_git && !conn->flow.granted && !conn->flow.upstream_login &&
		    !request_inspecting_rule(&inspector->rules.requests, &conn->target))
			return conn_enter(conn, STAGE_DIAL);
		exchange->inspection = xcalloc(1, sizeof(*exchange->inspection));
		*exchange->inspection =
			(struct inspection){ .inspector = inspector,
					     .flow = conn->flow.id,
					     .target = conn->target,
					     .head = &exchange->request,
					     .secure = conn->secure,
					     .from_git = conn->from_git,
					     .granted = conn->flow.granted,
					     .upstream_login = conn->flow.upstream_login,
					     .has_body = !exchange->upload.done,
					     .client_stays = exchange->client_stays,
					     .upgrades = exchange->upgrades };
	}
	struct refusal *refusal = inspection_head(exchange->inspection);
	if (refusal)
		return conn_refuse(conn, refusal);
	exchange->upgrades = exchange->inspection->upgrades;
	return exchange->inspection->waits ? STEP_WAIT : conn_enter(conn, STAGE_DIAL);
}

static void format_request(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct http_head *request = &exchange->request;

	if (conn->flow.forwarded) {
		mem_replace(&request->target,
			    xasprintf("http://%s%s", http_get(request, "Host"), request->target));
		http_set(request, "Proxy-Authorization", conn->flow.upstream_login);
	}
	http_format(&exchange->wire, request);
	exchange->head_sent = true;
}

/* Moves what `from` holds of a body into the exchange's `content`. Returns 1 if there was any. */
static int decode(struct exchange *exchange, struct body *body, struct stream *from,
		  struct error *err)
{
	ssize_t used = body_decode(body, from->in.data, from->in.len, &exchange->content, err);

	if (used < 0)
		return -1;
	stream_consume(from, (size_t)used);
	if (used || body->done || !from->ended)
		return used > 0;
	if (body->framing != FRAMING_CLOSE || from->broken)
		return error_set(err, "the connection ends before the body does");
	body->done = true;
	return 1;
}

static void send_content(struct exchange *exchange, enum framing framing, bool last,
			 struct stream *to)
{
	struct buf *bytes = &exchange->content;

	if (exchange->wire.len || framing == FRAMING_CHUNKS) {
		body_encode(&exchange->wire, framing, &exchange->content, last);
		bytes = &exchange->wire;
	}
	stream_write(to, bytes->data, bytes->len);
	buf_resize(&exchange->wire, 0);
	buf_resize(&exchange->content, 0);
}

/* While the head is held back, the server cannot be the one to ask for the body. */
static enum step await_body(struct conn *conn, bool head_is_held)
{
	static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
	struct http_head *request = &conn->exchange->request;

	if (head_is_held && request->minor && http_lists(request, "Expect", "100-continue")) {
		http_set(request, "Expect", NULL);
		stream_write(&conn->client, go_on, strlen(go_on));
	}
	return stream_fill(&conn->client) ? STEP_AGAIN : STEP_WAIT;
}

/* A server stops its work when the client leaves, so it is told. A next request waits its turn. */
static enum step mind_waiting_client(struct conn *conn)
{
	struct stream *client = &conn->client;

	if (!client->in.len)
		stream_fill(client);
	if (client->ended && !client->in.len)
		stream_finish(&conn->server);
	return client->broken ? STEP_END : STEP_WAIT;
}

static bool has_uploaded(const struct exchange *exchange)
{
	return exchange->upload.done &&
	       !(exchange->inspection && pushgate_has_more(exchange->inspection->gate));
}

static enum step upload(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct error err;

	if (!stream_flush(&conn->server) || (exchange->head_sent && conn->server.deaf))
		return STEP_WAIT;
	if (exchange->head_sent && has_uploaded(exchange))
		return mind_waiting_client(conn);
	int decoded = decode(exchange, &exchange->upload, &conn->client, &err);
	/* A client that has its whole answer need not finish. */
	if (decoded < 0 && conn->client.ended && exchange->answered && exchange->download.done) {
		exchange->awaits_upload = false;
		return STEP_WAIT;
	}
	if (decoded < 0)
		return conn_fail(conn, 400, "the request is malformed: %s", err.text);
	bool held =
		!exchange->head_sent && exchange->inspection && exchange->inspection->holds_head;
	if (!decoded && !exchange->upload.done && (exchange->head_sent || held))
		return await_body(conn, held);
	if (exchange->inspection) {
		exchange->withheld += exchange->content.len;
		struct refusal *refusal = inspection_upload(
			exchange->inspection, &exchange->content, exchange->upload.done);

		if (refusal)
			return conn_refuse(conn, refusal);
		if (held && !exchange->content.len && !exchange->upload.done)
			return STEP_AGAIN;
		if (exchange->head_sent && !exchange->content.len && exchange->upload.done &&
		    !has_uploaded(exchange))
			return mind_waiting_client(conn);
		exchange->withheld -= exchange->content.len;
		/* The server would take the start of the next request for the rest of this body. */
		if (has_uploaded(exchange) && exchange->withheld)
			return conn_fail(conn, 400, "the request goes on after its end");
	}
	if (!exchange->head_sent)
		format_request(conn);
	send_content(exchange, exchange->upload.framing, has_uploaded(exchange), &conn->server);
	return STEP_AGAIN;
}

/* Whether a server that has accepted the request still waits for the rest of it. */
static bool is_still_uploading(struct conn *conn)
{
	struct stream *server = &conn->server;

	if (!conn->exchange->awaits_upload || (has_uploaded(conn->exchange) && !server->out.len))
		return false;
	if (!server->in.len)
		stream_fill(server);
	return !server->in.len && !server->ended && !server->deaf;
}

static enum step finish(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;

	if (is_still_uploading(conn))
		return STEP_WAIT;
	bool client_stays = exchange->client_stays && has_uploaded(exchange);
	bool server_stays = exchange->server_stays && !conn->server.in.len &&
			    !conn->server.out.len && !conn->server.deaf;

	exchange_free(conn);
	if (!client_stays || !server_stays)
		conn_hang_up(conn);
	conn->reply = REPLY_HTTP;
	return conn_enter(conn, client_stays ? STAGE_REQUEST : STAGE_CLOSING);
}

static enum step pass_interim(struct conn *conn, struct http_head *response)
{
	struct exchange *exchange = conn->exchange;
	bool switches = response->status == 101;

	if (switches && !exchange->upgrades)
		return conn_fail(conn, 502, "the server switched protocols unasked");
	rewrite_hop_fields(response, switches, FRAMING_NONE, true);
	if (exchange->request.minor)
		http_format(&exchange->wire, response);
	send_content(exchange, FRAMING_NONE, false, &conn->client);
	if (!switches)
		return STEP_AGAIN;
	conn->reply = REPLY_NONE;
	return conn_enter(conn, STAGE_TUNNEL);
}

static enum step pass_final(struct conn *conn, struct http_head *response)
{
	struct exchange *exchange = conn->exchange;
	struct error err;

	if (response->status == 407 && conn->flow.forwarded)
		return conn_fail(conn, 502,
				 "your proxy refused the request with status 407: "
				 "check the password in http_proxy");
	/* git gets a 401 as a matter of course, so its path goes too: only a fetch has a cure. */
	if (response->status == 401 &&
	    (!conn->from_git ||
	     strstr(exchange->request.target, "/info/refs?service=git-upload-pack")))
		link_send(
			&conn->proxy->link,
			MESSAGE(REQUEST_LOG_REQUEST,
				.numbers = { (uint64_t)conn->target.port, true },
				TEXTS(conn->target.host, "",
				      conn->from_git ? exchange->request.target : "", "", "", "")));
	if (body_of_response(&exchange->download, response, exchange->request.method, &err) < 0)
		return conn_fail(conn, 502, "the response is malformed: %s", err.text);
	enum framing framing = exchange->download.framing;

	exchange->server_stays = framing != FRAMING_CLOSE && http_keeps_alive(response);
	if (framing == FRAMING_CHUNKS && !exchange->request.minor)
		framing = FRAMING_CLOSE;
	exchange->download_framing = framing;
	exchange->awaits_upload = response->status < 300;
	exchange->client_stays &=
		framing != FRAMING_CLOSE && (exchange->upload.done || exchange->awaits_upload);
	response->minor = 1;
	rewrite_hop_fields(response, false, framing, exchange->client_stays);
	http_format(&exchange->wire, response);
	send_content(exchange, FRAMING_NONE, false, &conn->client);
	exchange->answered = true;
	conn->reply = REPLY_NONE;
	return exchange->download.done ? finish(conn) : STEP_AGAIN;
}

static enum step await_response(struct conn *conn)
{
	AUTO_HTTP_HEAD struct http_head response = { 0 };
	struct stream *server = &conn->server;
	struct error err;
	ssize_t len = http_parse_response(&response, buf_str(&server->in), server->in.len, &err);

	if (len < 0)
		return conn_fail(conn, 502, "the response is malformed: %s", err.text);
	if (len) {
		stream_consume(server, (size_t)len);
		struct inspection *inspection = conn->exchange->inspection;
		struct refusal *refusal =
			inspection ? inspection_response(inspection, &response) : NULL;

		if (refusal)
			return conn_refuse(conn, refusal);
		return response.status < 200 ? pass_interim(conn, &response)
					     : pass_final(conn, &response);
	}
	if (!server->ended)
		return stream_fill(server) ? STEP_AGAIN : STEP_WAIT;
	/* Clients retry when a kept connection closes just as they use it, but not after a 502. */
	if (conn->exchange->reused && !server->in.len)
		return STEP_END;
	return conn_fail(conn, 502, "the server closed the connection without a response");
}

static enum step download(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct error err;

	if (!stream_flush(&conn->client))
		return STEP_WAIT;
	if (conn->client.deaf)
		return STEP_END;
	if (!exchange->answered)
		return await_response(conn);
	if (exchange->download.done)
		return finish(conn);
	int decoded = decode(exchange, &exchange->download, &conn->server, &err);
	if (decoded < 0)
		return conn_fail(conn, 502, "the response is malformed: %s", err.text);
	if (!decoded)
		return stream_fill(&conn->server) ? STEP_AGAIN : STEP_WAIT;
	if (exchange->inspection)
		inspection_download(exchange->inspection, &exchange->content,
				    exchange->download.done);
	send_content(exchange, exchange->download_framing, exchange->download.done, &conn->client);
	return exchange->download.done ? finish(conn) : STEP_AGAIN;
}

/* Both directions run at once: a server may answer, or say "100 Continue", during the upload. */
enum step exchange_step(struct conn *conn)
{
	enum step up = upload(conn);

	if (up == STEP_END || up == STEP_REFUSED || !conn->exchange->head_sent)
		return up;
	enum step down = download(conn);
	return down == STEP_WAIT ? up : down;
}
