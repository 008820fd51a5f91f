/* Decrypting a client's TLS under the run's CA, and encrypting again toward a verified server. */

#include <openssl/ssl.h>

#include "proxy/authority.h"
#include "proxy/conn.h"

int intercept_make_authority(struct proxy *proxy, struct error *err)
{
	AUTO_MESSAGE struct message result = { 0 };

	if (proxy->has_authority || proxy->audience == AUDIENCE_NONE)
		return 0;
	AUTO_FREE char *pem = authority_certificate(err);
	if (!pem)
		return -1;
	link_call(&proxy->link, &(struct message){ .type = REQUEST_AUTHORITY, TEXTS(pem) },
		  &result);
	proxy->has_authority = !*result.texts[0];
	return proxy->has_authority ? 0 : error_set(err, "%s", result.texts[0]);
}

bool intercept_is_trusted(const struct conn *conn)
{
	return conn->proxy->audience >=
	       (conn->from_git && !conn->local ? AUDIENCE_GIT : AUDIENCE_ALL);
}

static bool lends_to(const struct conn *conn)
{
	if (!conn->local)
		return intercept_is_trusted(conn) &&
		       lender_serves(&conn->proxy->inspector.lender, &conn->target);
	for (size_t i = 0; i < LOCALHOST_SPELLINGS; i++) {
		struct target spelled = target_localhost(i, conn->target.port);
		if (lender_serves(&conn->proxy->inspector.lender, &spelled))
			return true;
	}
	return false;
}

bool intercept_is_due(const struct conn *conn)
{
	if (conn->flow.inside)
		return false;
	return conn->flow.granted || (conn->from_git && lends_to(conn)) ||
	       request_inspecting_rule(&conn->proxy->inspector.rules.requests, &conn->target);
}

enum step intercept_client(struct conn *conn)
{
	struct error err;

	if (!conn->proxy->has_authority)
		return conn_fail(conn, 502, "this run cannot open TLS; start projbox again");
	conn->reply = REPLY_NONE;
	if (authority_accept(&conn->client, &conn->target, &err) < 0)
		return conn_fail(conn, 502, "%s", err.text);
	conn->secure = true;
	return conn_enter(conn, STAGE_ACCEPT);
}

enum step intercept_accept_step(struct conn *conn)
{
	struct error err;
	int done = tls_handshake(&conn->client, &err);

	if (done < 0)
		return conn_fail(conn, 400,
				 "the client gave up on inspected TLS, as it does if it ignores "
				 "$SSL_CERT_FILE or pins a certificate (%s)",
				 err.text);
	if (!done)
		return STEP_WAIT;
	conn->reply = REPLY_HTTP;
	return conn_enter(conn, STAGE_REQUEST);
}

enum step intercept_secure_step(struct conn *conn)
{
	struct proxy *proxy = conn->proxy;
	struct error err;
	int done = -1;

	if (!proxy->server_context) {
		AUTO_MESSAGE struct message roots = { 0 };

		link_call(&proxy->link, &(struct message){ .type = REQUEST_ROOTS }, &roots);
		proxy->server_context = tls_context_for_servers(roots.texts[0]);
	}
	if (conn->server.tls ||
	    tls_connect(&conn->server, proxy->server_context, &conn->target, &err) == 0)
		done = tls_handshake(&conn->server, &err);
	if (done < 0)
		return conn_fail(conn, 502, "cannot talk to %s: %s", conn->target.host, err.text);
	return done ? conn_enter(conn, STAGE_EXCHANGE) : STEP_WAIT;
}
