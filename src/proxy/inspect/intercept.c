#include "proxy/inspect/intercept.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "monitor/ca_bundle.h"
#include "proxy/inspect/authority.h"
#include "proxy/inspect/git_auth.h"
#include "proxy/inspect/scan.h"
#include "verdict/request_rules.h"

static bool is_https(const struct lent *lent)
{
	return !strcmp(lent->url.scheme, "https");
}

enum audience intercept_audience(const struct policy *policy)
{
	if (policy->inspected.len || policy->download.len || policy->routed.len)
		return AUDIENCE_ALL;
	/* On a local port, git cannot be told from any other client. */
	for (size_t i = 0; i < policy->lent_count; i++)
		if (is_https(&policy->lent[i]) && target_is_localhost(&policy->lent[i].target))
			return AUDIENCE_ALL;
	return policy->lent_count ? AUDIENCE_GIT : AUDIENCE_NONE;
}

static int write_file(const struct proxy *proxy, const char *name, const struct roots *roots,
		      void (*format)(struct buf *out, const struct roots *roots), struct error *err)
{
	AUTO_FREE char *path = path_join(proxy->config.shared_dir, name);
	AUTO_BUF struct buf content = { 0 };

	format(&content, roots);
	return file_replace_exact(path, &content, 0644, err);
}

static int write_files(const struct proxy *proxy, struct error *err)
{
	AUTO_ROOTS struct roots roots = { 0 };

	roots_read(&roots, proxy->config.project);
	if (proxy->authority)
		authority_certificate(proxy->authority, ARRAY_PUSH(roots.items, roots.len));
	if (write_file(proxy, INTERCEPT_BUNDLE, &roots, roots_format_pem, err) < 0)
		return -1;
	if (proxy->audience != AUDIENCE_ALL)
		return 0;
	return write_file(proxy, INTERCEPT_JVM_STORE, &roots, roots_format_jks, err);
}

int intercept_make_authority(struct proxy *proxy, struct error *err)
{
	if (proxy->authority || proxy->audience == AUDIENCE_NONE)
		return 0;
	if ((proxy->authority = authority_new(err)) && write_files(proxy, err) == 0)
		return 0;
	authority_free(proxy->authority);
	proxy->authority = NULL;
	return -1;
}

/*
 * Starting OpenSSL takes milliseconds, and most runs have a remote. git reads its bundle only after
 * the proxy has answered its CONNECT, so for git the authority can wait until then. git-lfs reads
 * it first, unless ssh has to tell it the server.
 */
static bool is_needed_at_once(const struct proxy *proxy)
{
	const struct policy *policy = proxy->config.judge->policy;
	AUTO_FREE char *objects = path_join(proxy->config.project->repo.common_dir, "lfs");

	for (size_t i = 0; i < policy->lent_count; i++)
		if (is_https(&policy->lent[i]) &&
		    (file_exists(objects) ||
		     gitconfig_get(&proxy->config.project->repo.config, "filter.lfs.clean")))
			return true;
	return proxy->audience == AUDIENCE_ALL;
}

/* Until there is an authority to add, most users' bundle is just the system's file. */
static bool link_system_file(const struct proxy *proxy)
{
	AUTO_FREE char *bundle = path_join(proxy->config.shared_dir, INTERCEPT_BUNDLE);
	AUTO_STRV struct strv files = { 0 };

	roots_list_files(&files, proxy->config.project);
	return files.len == 1 && path_below(files.items[0], "/etc") &&
	       symlink(files.items[0], bundle) == 0;
}

int proxy_prepare(struct proxy *proxy, struct error *err)
{
	scanner_prepare(proxy->scanner);
	if (proxy->audience == AUDIENCE_NONE)
		return 0;
	if (is_needed_at_once(proxy))
		return intercept_make_authority(proxy, err);
	return link_system_file(proxy) ? 0 : write_files(proxy, err);
}

void intercept_release(struct proxy *proxy)
{
	authority_free(proxy->authority);
	if (proxy->server_context)
		SSL_CTX_free(proxy->server_context);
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
		       lender_serves(conn->proxy->lender, &conn->target);
	for (size_t i = 0; i < LOCALHOST_SPELLINGS; i++) {
		struct target spelled = target_localhost(i, conn->target.port);
		if (lender_serves(conn->proxy->lender, &spelled))
			return true;
	}
	return false;
}

bool intercept_is_due(const struct conn *conn)
{
	return conn->granted || (conn->from_git && lends_to(conn)) ||
	       request_inspecting_rule(conn->proxy->config.judge->policy, &conn->target);
}

enum step intercept_client(struct conn *conn)
{
	struct error err;

	if (!conn->proxy->authority)
		return conn_fail(conn, 502, "this run cannot open TLS; start projbox again");
	if (authority_accept(conn->proxy->authority, &conn->client, &conn->target, &err) < 0) {
		conn->reply = REPLY_NONE;
		return conn_fail(conn, 502, "%s", err.text);
	}
	conn->secure = true;
	conn->reply = REPLY_NONE;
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

	if (!proxy->server_context)
		proxy->server_context = tls_context_for_servers(roots_store(proxy->config.project));
	if (conn->server.tls ||
	    tls_connect(&conn->server, proxy->server_context, &conn->target, &err) == 0)
		done = tls_handshake(&conn->server, &err);
	if (done < 0)
		return conn_fail(conn, 502, "cannot talk to %s: %s", conn->target.host, err.text);
	return done ? conn_enter(conn, STAGE_EXCHANGE) : STEP_WAIT;
}
