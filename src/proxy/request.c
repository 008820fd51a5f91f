/* Finding out what a client asks for: a SOCKS5 tunnel, a CONNECT tunnel or an HTTP request. */

#include <openssl/crypto.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "proxy/exchange.h"
#include "wire/control.h"
#include "wire/socks5.h"
#include "wire/ssh_shim.h"

static enum step read_more(struct conn *conn)
{
	if (stream_fill(&conn->client))
		return STEP_AGAIN;
	if (!conn->client.ended)
		return STEP_WAIT;
	if (conn->client.in.len)
		return conn_fail(conn, 400, "the request ends before its head does");
	conn_hang_up(conn);
	return conn_enter(conn, STAGE_CLOSING);
}

enum step request_first_step(struct conn *conn)
{
	struct stream *client = &conn->client;
	AUTO_BUF struct buf reply = { 0 };
	struct error err;

	if (!client->in.len)
		return read_more(conn);
	if (client->in.data[0] != SOCKS_VERSION)
		return conn_enter(conn, STAGE_REQUEST);
	ssize_t len = socks_parse_greeting(client->in.data, client->in.len, &err);
	if (!len)
		return read_more(conn);
	socks_format_greeting(&reply, len > 0);
	stream_write(client, reply.data, reply.len);
	if (len < 0) {
		proxy_note(conn->proxy, err.text);
		return conn_enter(conn, STAGE_CLOSING);
	}
	stream_consume(client, (size_t)len);
	conn->reply = REPLY_SOCKS;
	return conn_enter(conn, STAGE_SOCKS);
}

enum step request_socks_step(struct conn *conn)
{
	struct target target;
	struct error err;
	ssize_t len =
		socks_parse_request(&target, buf_str(&conn->client.in), conn->client.in.len, &err);

	if (len <= 0)
		return len ? conn_fail(conn, 400, "%s", err.text) : read_more(conn);
	stream_consume(&conn->client, (size_t)len);
	transparent_restore_name(conn->proxy, &target);
	conn->target = target;
	return conn_enter(conn, STAGE_DECIDE);
}

/* Forgets the host of the previous request. */
static void leave_target(struct conn *conn)
{
	conn_hang_up(conn);
	conn->target.port = 0;
}

static enum step bad_request(struct conn *conn, int status, const char *cause)
{
	if (!conn->intercepted)
		leave_target(conn);
	return conn_fail(conn, status, "%s", cause);
}

static enum step take_connect(struct conn *conn, const struct http_head *request)
{
	struct target target;
	struct error err;

	if (strpbrk(request->target, "/?@"))
		return bad_request(conn, 400, "CONNECT takes HOST:PORT");
	if (target_parse(&target, request->target, 0, &err) < 0)
		return bad_request(conn, 400, err.text);
	transparent_restore_name(conn->proxy, &target);
	leave_target(conn);
	conn->target = target;
	conn->secure = false;
	return conn_enter(conn, STAGE_DECIDE);
}

static bool parse_web_url(struct url *url, const char *text)
{
	return url_parse(url, text) && text_among(url->scheme, "http https ws wss") && !url->user;
}

/* The server gets the URL's path alone. */
static enum step begin_at(struct conn *conn, struct http_head *request, const struct url *url)
{
	mem_replace(&request->target, xasprintf("%s%s", *url->path == '/' ? "" : "/", url->path));
	return exchange_begin(conn, request);
}

/* Servers choose a site by the Host field, so it must not name another than the tunnel does. */
static enum step take_tunnelled(struct conn *conn, struct http_head *request)
{
	AUTO_URL struct url url = { 0 };
	bool is_url = *request->target != '/';
	struct target named, in_url;
	struct error err;

	if (http_count(request, "Host") != 1 || (is_url && !parse_web_url(&url, request->target)))
		return conn_fail(conn, 400,
				 "a request in an inspected tunnel needs one Host field, and a "
				 "path or an HTTP URL without a user name");
	if (target_parse(&named, http_get(request, "Host"), conn->target.port, &err) < 0)
		return conn_fail(conn, 400, "the Host field is wrong: %s", err.text);
	if (named.port == conn->target.port && target_is_localhost(&named) &&
	    target_is_localhost(&conn->target))
		conn->target = named;
	if (!target_same(&named, &conn->target))
		return conn_fail(conn, 421,
				 "the Host field names another host or port than the tunnel does");
	if (!is_url)
		return exchange_begin(conn, request);

	/* npm sends a whole URL. Servers prefer it to the Host field, so they get the path. */
	if (!target_read(&in_url, url.host, url.has_port ? url.port : named.port) ||
	    !target_same(&in_url, &named))
		return conn_fail(conn, 421,
				 "the URL names another host or port than the tunnel does");
	return begin_at(conn, request, &url);
}

/* The URL decides where a request goes, so its Host field is made to agree. */
static enum step take_url(struct conn *conn, struct http_head *request)
{
	AUTO_URL struct url url = { 0 };
	struct target target;
	struct error err;

	if (!parse_web_url(&url, request->target))
		return bad_request(conn, 400,
				   "the request's target is not an HTTP URL without a user name");
	if (target_from_url(&target, &url, &err) < 0)
		return bad_request(conn, 400, err.text);
	transparent_restore_name(conn->proxy, &target);
	bool secure = text_among(url.scheme, "https wss");
	if (!target_same(&target, &conn->target) || secure != conn->secure)
		leave_target(conn);
	conn->target = target;
	conn->secure = secure;

	AUTO_FREE char *authority = url_authority(target.host, target.port);
	if (!url.has_port)
		*strrchr(authority, ':') = '\0';
	http_set(request, "Host", authority);
	return begin_at(conn, request, &url);
}

static bool has_token(const struct proxy *proxy, const struct http_head *request)
{
	const char *given = http_get(request, "Proxy-Authorization");

	if (!given)
		return false;
	AUTO_FREE char *expected = url_basic_auth(CONTROL_USER, proxy->token);
	return strlen(given) == strlen(expected) && !CRYPTO_memcmp(given, expected, strlen(given));
}

/* The client gets the monitor's answer, or `usual` in place of an empty one. */
static enum step ask_monitor(struct conn *conn, enum message_type type, const char *encoded,
			     const char *usual)
{
	AUTO_FREE char *text = text_percent_decode(encoded);
	AUTO_MESSAGE struct message result = { 0 };

	if (type == REQUEST_BROWSE && strlen(text) > CONTROL_URL_MAX)
		return conn_fail(conn, 400, "the URL is too long to open");
	link_call(&conn->proxy->link, MESSAGE(type, TEXTS(text)), &result);
	const char *answer = *result.texts[0] ? result.texts[0] : usual;
	return conn_refuse(conn,
			   refusal_answer(*answer ? 200 : 404, NULL, NULL, answer, strlen(answer)));
}

/* A request for a bare path is meant for projbox itself. */
static enum step take_control(struct conn *conn, const struct http_head *request)
{
	const char *query;

	if (!has_token(conn->proxy, request))
		return conn_fail(conn, 400,
				 "this is a proxy: send CONNECT, or a request for a whole URL");
	if (!strcmp(request->target, SSH_SHIM_PATH))
		return ssh_relay_begin(conn);
	if ((query = text_after(request->target, CONTROL_LENT_COMMAND)))
		return lent_command_begin(conn, query);
	if ((query = text_after(request->target, CONTROL_BROWSE)))
		return ask_monitor(conn, REQUEST_BROWSE, query, CONTROL_OPENED);
	if ((query = text_after(request->target, CONTROL_ASK)))
		return ask_monitor(conn, REQUEST_EXPLAIN, query, "");
	return conn_refuse(conn, refusal_answer(404, NULL, NULL, "", 0));
}

/* A server that speaks, or closes, between requests is of no more use. */
static void mind_idle_server(struct conn *conn)
{
	if (conn->server.watch && (stream_fill(&conn->server) || conn->server.ended))
		conn_hang_up(conn);
}

enum step request_http_step(struct conn *conn)
{
	AUTO_HTTP_HEAD struct http_head request = { 0 };
	struct stream *client = &conn->client;
	struct error err;

	mind_idle_server(conn);
	if (!stream_flush(client))
		return STEP_WAIT;
	/* Some clients end a body with a line break of their own. */
	if (client->in.len == 2 && text_after(client->in.data, "\r\n"))
		stream_consume(client, 2);
	ssize_t len = http_parse_request(&request, buf_str(&client->in), client->in.len, &err);
	if (len < 0)
		return bad_request(conn, client->in.len >= HTTP_HEAD_MAX ? 431 : 400, err.text);
	if (!len) {
		if (client->in.len)
			conn_hurry(conn);
		return read_more(conn);
	}
	stream_consume(client, (size_t)len);
	if (conn->intercepted)
		return take_tunnelled(conn, &request);
	conn->from_git = has_token(conn->proxy, &request);
	if (!strcmp(request.method, "CONNECT"))
		return take_connect(conn, &request);
	if (*request.target != '/')
		return take_url(conn, &request);
	leave_target(conn);
	return take_control(conn, &request);
}
