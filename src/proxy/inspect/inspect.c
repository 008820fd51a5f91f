#include "proxy/inspect/inspect.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "proxy/inspect/inspection.h"
#include "verdict/request_rules.h"

#define WITHHELD "(withheld)"

static const struct policy *policy_of(const struct conn *conn)
{
	return conn->proxy->config.judge->policy;
}

/* Logs the "request" event, after which no other is owed. A remedy makes it a refusal. */
static void log_request(struct conn *conn, const char *rule, const char *source, const char *remedy)
{
	struct inspection *inspection = conn->exchange->inspection;
	json_t *event = conn_event(conn, "request", &conn->target, remedy ? "deny" : "allow");

	json_set_text(event, "method",
		      inspection->shown ? conn->exchange->request.method : WITHHELD);
	json_set_text(event, "path", inspection->shown ? inspection->shown : WITHHELD);
	json_set_text(event, "rule", rule);
	json_set_text(event, "source", source);
	json_set_text(event, "remedy", remedy);
	journal_add(conn->proxy->config.journal, event);
	mem_replace(&inspection->rule, NULL);
	mem_replace(&inspection->source, NULL);
}

static void log_if_owed(struct conn *conn)
{
	const struct inspection *inspection = conn->exchange->inspection;

	if (inspection->rule)
		log_request(conn, inspection->rule, inspection->source, NULL);
}

/* git shows a refusal that is plain text, and git-lfs one that is its own JSON. */
static enum step answer_403(struct conn *conn, const char *rule, const char *text)
{
	const char *accept = http_get(&conn->exchange->request, "Accept");
	AUTO_BUF struct buf reply = { 0 }, content = { 0 };

	if (!accept || !text_after(accept, "application/vnd.git-lfs+json"))
		return conn_reply(conn, 403, rule, text);
	AUTO_JSON json_t *object = json_object();
	json_set_text(object, "message", text);
	AUTO_FREE char *json = json_dumps(object, JSON_COMPACT);
	buf_adds(&content, json);
	http_format_content(&reply, 403, rule, "application/vnd.git-lfs+json", &content);
	return conn_close_with(conn, &reply);
}

enum step inspection_refuse(struct conn *conn, const char *rule, const char *source,
			    const char *problem, const char *remedy)
{
	AUTO_FREE char *text =
		xasprintf("projbox: this request to %s is refused by '%s' (%s)%s%s\n"
			  "projbox: %s\n",
			  conn->target.host, rule, source, *problem ? ": " : "", problem, remedy);
	AUTO_FREE char *logged = xasprintf("%s%s%s", problem, *problem ? "; " : "", remedy);

	log_request(conn, rule, source, logged);
	if (!conn->server.watch)
		mem_replace(&conn->rule, NULL);
	return answer_403(conn, rule, text);
}

/* Refuses by the rule of one of the policy's sets that covers the target. */
static enum step refuse_by(struct conn *conn, const struct ruleset *set, const struct error *err)
{
	const struct host_rule *rule = ruleset_match(set, &conn->target);

	return inspection_refuse(conn, rule ? rule->text : "[inspect]",
				 rule ? rule->source : "built-in", err->text, err->hint);
}

static int search_head(struct conn *conn, struct error *err)
{
	struct inspection *inspection = conn->exchange->inspection;
	const struct http_head *request = &conn->exchange->request;
	struct scanner *scanner = conn->proxy->scanner;

	if (inspection->searched && (scan_url(scanner, request->method, err) < 0 ||
				     scan_url(scanner, request->target, err) < 0))
		return -1;
	inspection->shown = inspection->path
				    ? xstrdup(inspection->path)
				    : xstrndup(request->target, strcspn(request->target, "?"));
	if (!inspection->searched)
		return 0;
	for (size_t i = 0; i < request->field_count; i++)
		if (scan_header(scanner, &conn->target, request->fields[i].name,
				request->fields[i].value, err) < 0)
			return -1;
	if (conn->exchange->upload.done)
		return 0;
	const char *encoding = http_count(request, "Content-Encoding") > 1
				       ? "more than one"
				       : http_get(request, "Content-Encoding");
	return (inspection->scan = scan_new(scanner, encoding, err)) ? 0 : -1;
}

/* A lent request has its own limits, so `download` does not stop it. */
static struct verdict judge_request(const struct conn *conn)
{
	const struct exchange *exchange = conn->exchange;
	struct verdict verdict =
		request_decide(policy_of(conn), &conn->target, exchange->request.method,
			       exchange->inspection->path, exchange->upgrades);

	if (exchange->inspection->loan.kind != LOAN_NONE &&
	    ruleset_match(&policy_of(conn)->download, &conn->target))
		verdict.reason = REASON_ALLOWED;
	return verdict;
}

static enum step refuse_request(struct conn *conn, const struct verdict *verdict)
{
	const struct exchange *exchange = conn->exchange;
	AUTO_FREE char *change = decide_remedy(verdict, &conn->target, NULL);

	if (!exchange->inspection->path)
		return inspection_refuse(conn, verdict->rule, verdict->source,
					 "servers read its path in different ways", change);
	/* Pasted into a route, these would allow more than this request. */
	if (strpbrk(exchange->inspection->path, "*?[,") || strchr(exchange->request.method, '*'))
		return inspection_refuse(conn, verdict->rule, verdict->source, "", change);
	AUTO_FREE char *host = target_as_pattern(&conn->target);
	AUTO_FREE char *path = text_replace(exchange->inspection->path, " ", "%20");
	AUTO_FREE char *remedy =
		xasprintf("to allow it, add 'route = %s %s%s' under [inspect], or %s",
			  exchange->request.method, host, path, change);
	return inspection_refuse(conn, verdict->rule, verdict->source, "", remedy);
}

/* Leaves the client no way to go on in a form that the proxy does not read. */
static void keep_readable(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct http_head *request = &exchange->request;

	if (exchange->upgrades && strcasecmp(http_get(request, "Upgrade"), "websocket") != 0) {
		exchange->upgrades = false;
		http_set(request, "Upgrade", NULL);
		http_set(request, "Connection", exchange->client_stays ? NULL : "close");
	}
	if (exchange->inspection->searched)
		http_set(request, "Sec-WebSocket-Extensions", NULL);
	if (ruleset_match(&policy_of(conn)->download, &conn->target) ||
	    ruleset_match(&policy_of(conn)->routed, &conn->target)) {
		/* Not every server removes "..", and it must act on the path that was judged. */
		if (exchange->inspection->path)
			mem_replace(
				&request->target,
				request_plain_target(request->target, exchange->inspection->path));
		http_set(request, "X-HTTP-Method-Override", NULL);
		http_set(request, "X-HTTP-Method", NULL);
		http_set(request, "X-Method-Override", NULL);
	}
}

static enum step admit_request(struct conn *conn, const struct host_rule *inspecting)
{
	struct inspection *inspection = conn->exchange->inspection;
	const struct loan *loan = &inspection->loan;
	struct error err = { 0 };

	inspection->path = request_normal_path(conn->exchange->request.target);
	inspection->searched = ruleset_match(&policy_of(conn)->scanned, &conn->target);
	if (search_head(conn, &err) < 0)
		return refuse_by(conn, &policy_of(conn)->scanned, &err);
	keep_readable(conn);
	struct verdict verdict = judge_request(conn);
	if (verdict.reason != REASON_ALLOWED)
		return refuse_request(conn, &verdict);
	if (loan->kind == LOAN_REFUSED)
		return inspection_refuse(conn, loan->rule, loan->source, "", loan->remedy);
	if (inspecting) {
		inspection->rule = xstrdup(*verdict.rule ? verdict.rule : inspecting->text);
		inspection->source = xstrdup(*verdict.rule ? verdict.source : inspecting->source);
	}
	return STEP_AGAIN;
}

/* The login for the user's proxy, if this request will carry it. */
static const char *forwarded_login(const struct conn *conn)
{
	const struct upstream_proxy *forwarder = conn_forwarder(conn);

	return forwarder ? forwarder->authorization : NULL;
}

/* Some proxies quote the request in their error pages, also inside a link. */
static void mask_login(struct mask *mask, const char *authorization)
{
	const char *encoded = strchr(authorization, ' ') + 1;
	AUTO_FREE char *bare = xstrndup(encoded, strcspn(encoded, "="));
	AUTO_FREE char *linked = text_percent_encode(bare);
	const char *spellings[] = { bare, linked };

	for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
		AUTO_FREE char *stars = xstrdup(spellings[i]);

		mask_add(mask, spellings[i], memset(stars, '*', strlen(stars)));
	}
}

static enum step add_credentials(struct conn *conn)
{
	struct inspection *inspection = conn->exchange->inspection;
	struct http_head *request = &conn->exchange->request;
	struct error err = { 0 };
	int swapped = placeholders_swap(&conn->proxy->placeholders, policy_of(conn), &conn->target,
					conn->secure, request, &inspection->mask, &err);

	if (swapped < 0)
		return refuse_by(conn, &policy_of(conn)->inspected, &err);
	inspection->has_credential = swapped;
	if (inspection->mask.secrets.len)
		http_set(request, "Accept-Encoding", "identity");
	if (forwarded_login(conn))
		mask_login(&inspection->mask, forwarded_login(conn));
	if (inspection->loan.kind != LOAN_NONE && inspection_apply_loan(conn, &err) < 0)
		return conn_fail(conn, 400, "%s", err.text);
	if (conn->exchange->upload.done)
		log_if_owed(conn);
	return conn_enter(conn, STAGE_DIAL);
}

static void identified(void *context)
{
	struct conn *conn = context;

	conn->exchange->inspection->identifying = false;
	conn_advance(conn);
}

enum step inspect_step(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	const struct http_head *request = &exchange->request;

	if (exchange->inspection)
		return exchange->inspection->identifying ? STEP_WAIT : add_credentials(conn);
	const struct host_rule *inspecting =
		request_inspecting_rule(policy_of(conn), &conn->target);
	if (!inspecting && !conn->from_git && !forwarded_login(conn))
		return conn_enter(conn, STAGE_DIAL);

	struct inspection *inspection = exchange->inspection = xcalloc(1, sizeof(*inspection));
	if (conn->from_git && !exchange->upgrades)
		lender_match(conn->proxy->lender, &inspection->loan, &conn->target, conn->secure,
			     request->method, request->target);
	if (conn->granted && inspection->loan.kind == LOAN_NONE) {
		struct verdict verdict = decide_host(conn->proxy->config.judge, &conn->target);

		return conn_refuse(conn, &verdict, &conn->target, NULL);
	}
	enum step step = admit_request(conn, inspecting);
	if (step == STEP_AGAIN && conn->stage == STAGE_INSPECT &&
	    inspection->loan.kind != LOAN_NONE)
		inspection->identifying = !lender_identify(&inspection->loan, identified, conn);
	return step;
}

bool inspect_holds_head(const struct inspection *inspection)
{
	return inspection &&
	       (inspection->scan || inspection->gate || inspection->loan.kind == LOAN_LFS_BATCH);
}

size_t inspect_held_bytes(const struct exchange *exchange)
{
	if (!exchange || !exchange->inspection)
		return 0;
	/* No check keeps more of a body than this. The rest of a refused push is discarded. */
	return (exchange->withheld < MIB ? exchange->withheld : MIB) +
	       exchange->inspection->frames.held.len;
}

static int search_body(struct exchange *exchange, struct error *err)
{
	struct scan *scan = exchange->inspection->scan;
	AUTO_BUF struct buf cleared = { 0 };

	if (scan_feed(scan, buf_str(&exchange->content), exchange->content.len, &cleared, err) <
		    0 ||
	    (exchange->upload.done && scan_finish(scan, &cleared, err) < 0))
		return -1;
	exchange_replace_content(exchange, &cleared);
	return 0;
}

enum step inspect_upload(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	const struct inspection *inspection = exchange->inspection;
	struct error err = { 0 };

	if (inspection->scan && search_body(exchange, &err) < 0)
		return refuse_by(conn, &policy_of(conn)->scanned, &err);
	enum step step = inspection_check_lent_body(conn);
	if (conn->exchange && exchange->upload.done)
		log_if_owed(conn);
	return step;
}

enum step inspect_frames(struct conn *conn)
{
	struct inspection *inspection = conn->exchange->inspection;
	struct error err = { 0 };

	if (inspection->searched &&
	    frames_search(&inspection->frames, conn->proxy->scanner, &conn->client.in, &err) < 0)
		return refuse_by(conn, &policy_of(conn)->scanned, &err);
	return STEP_AGAIN;
}

enum step inspect_response(struct conn *conn, struct http_head *response)
{
	struct inspection *inspection = conn->exchange->inspection;
	const char *encoding = http_get(response, "Content-Encoding");

	if (response->status == 401 && inspection->loan.kind != LOAN_NONE) {
		AUTO_FREE char *advice = lender_rejected(&inspection->loan);

		return answer_403(conn, NULL, advice);
	}
	if (inspection->has_credential && encoding && strcasecmp(encoding, "identity") != 0)
		return conn_fail(conn, 502,
				 "the response is compressed, though that was not asked "
				 "for, so it cannot be checked for your credential");
	mask_text(&inspection->mask, response->reason);
	for (size_t i = 0; i < response->field_count; i++) {
		mask_text(&inspection->mask, response->fields[i].name);
		mask_text(&inspection->mask, response->fields[i].value);
	}
	/* A session cookie would carry the lent identity to every other path of the host. */
	if (inspection->loan.authorization)
		http_set(response, "Set-Cookie", NULL);
	inspection->reports_on_push = inspection->gate && response->status == 200;
	return STEP_AGAIN;
}

void inspect_download(struct exchange *exchange)
{
	struct inspection *inspection = exchange->inspection;

	if (inspection->reports_on_push)
		pushgate_observe(inspection->gate, buf_str(&exchange->content),
				 exchange->content.len);
	mask_stream(&inspection->mask, &exchange->content, exchange->download.done);
}

enum step inspect_again(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	bool sends = !exchange->upload.done || exchange->upgrades;

	if (!exchange->inspection)
		return conn->stage == STAGE_DECIDE || conn->stage == STAGE_INSPECT
			       ? STEP_AGAIN
			       : admit_blind(conn);
	struct verdict verdict = judge_request(conn);
	if (verdict.reason != REASON_ALLOWED)
		return refuse_request(conn, &verdict);
	if (sends && !exchange->inspection->searched &&
	    ruleset_match(&policy_of(conn)->scanned, &conn->target))
		return admit_blind(conn);
	return STEP_AGAIN;
}

void inspect_end(struct conn *conn)
{
	struct inspection *inspection = conn->exchange->inspection;

	if (!inspection)
		return;
	log_if_owed(conn);
	if (inspection->scan)
		scan_free(inspection->scan);
	if (inspection->gate)
		pushgate_free(inspection->gate);
	frames_release(&inspection->frames);
	mask_release(&inspection->mask);
	loan_release(&inspection->loan);
	buf_release(&inspection->held);
	free(inspection->path);
	free(inspection->shown);
	free(inspection);
}
