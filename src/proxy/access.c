/* Applying the judge's verdicts to a connection, when it starts and whenever the rules change. */

#include <string.h>

#include "proxy/inspect/git_auth.h"
#include "proxy/inspect/inspect.h"
#include "proxy/inspect/intercept.h"
#include "verdict/request_rules.h"

/* The verdict's strings go with the policy, which the connection may outlive. */
static void remember(struct conn *conn, const struct verdict *verdict)
{
	mem_replace(&conn->rule, xstrdup(verdict->rule));
	mem_replace(&conn->source, xstrdup(verdict->source));
	conn->exact = verdict->exact;
}

static bool refuses(const struct verdict *verdict)
{
	return verdict->reason != REASON_ALLOWED && verdict->reason != REASON_PENDING;
}

static struct verdict judge_target(struct conn *conn)
{
	struct verdict verdict = decide_host(conn->proxy->config.judge, &conn->target);

	conn->granted = verdict.reason == REASON_UNLISTED && conn->from_git &&
			lender_has_grant(conn->proxy->lender, &conn->target);
	if (conn->granted)
		return (struct verdict){ REASON_ALLOWED, "LFS server of a remote", "ssh remote",
					 LAYER_PRESET, true };
	return verdict;
}

static struct verdict by_inspection(const struct host_rule *rule)
{
	return (struct verdict){ REASON_REQUEST, rule->text, rule->source, (enum layer)rule->layer,
				 false };
}

enum step admit_blind(struct conn *conn)
{
	const struct host_rule *rule =
		request_inspecting_rule(conn->proxy->config.judge->policy, &conn->target);

	if (!rule)
		return STEP_AGAIN;
	struct verdict verdict = by_inspection(rule);
	return conn_refuse(conn, &verdict, &conn->target, NULL);
}

char *admit_blind_remedy(const struct conn *conn, const struct target *target)
{
	if (target == conn->hello_name)
		return xasprintf("it is inspected, so connect to it by its own name, not as %s",
				 conn->target.host);
	if (intercept_is_trusted(conn))
		return xstrdup(
			"its inspection began while this connection was open; connect again");
	return xstrdup("its inspection began during this run, whose programs do not trust "
		       "projbox's certificates; start projbox again");
}

enum step admit_step(struct conn *conn)
{
	struct verdict verdict = judge_target(conn);

	if (verdict.reason == REASON_PENDING)
		return STEP_WAIT;
	if (refuses(&verdict))
		return conn_refuse(conn, &verdict, &conn->target, NULL);
	remember(conn, &verdict);
	if (conn->exchange)
		return conn_enter(conn, STAGE_INSPECT);
	conn_enter(conn, STAGE_DIAL);
	return intercept_is_trusted(conn) ? STEP_AGAIN : admit_blind(conn);
}

struct verdict admit_address(const struct conn *conn, const struct address *address)
{
	struct verdict by_name = { .reason = REASON_ALLOWED, .exact = conn->exact };

	return decide_address(conn->proxy->config.judge, &by_name, address, conn->target.port);
}

/* An inspected host must not be reached blind, under cover of another that shares its servers. */
static struct verdict judge_hello_name(const struct conn *conn)
{
	const struct judge *judge = conn->proxy->config.judge;
	struct verdict verdict = decide_host(judge, conn->hello_name);
	const struct host_rule *rule = request_inspecting_rule(judge->policy, conn->hello_name);

	return rule && !conn->intercepted && !refuses(&verdict) ? by_inspection(rule) : verdict;
}

enum step admit_hello_name(struct conn *conn)
{
	struct verdict verdict = judge_hello_name(conn);

	if (refuses(&verdict))
		return conn_refuse(conn, &verdict, conn->hello_name, NULL);
	return verdict.reason == REASON_PENDING ? STEP_WAIT : STEP_AGAIN;
}

/* While a new opinion is pending, the verdict that opened the connection stands. */
static enum step review(struct conn *conn)
{
	bool was_granted = conn->granted;
	struct verdict verdict = judge_target(conn);

	/* A grant covers only requests that were admitted under it. */
	if (conn->granted && !was_granted)
		verdict = decide_host(conn->proxy->config.judge, &conn->target);

	if (refuses(&verdict))
		return conn_refuse(conn, &verdict, &conn->target, NULL);
	if (verdict.reason == REASON_ALLOWED)
		remember(conn, &verdict);
	if (conn->has_address) {
		verdict = admit_address(conn, &conn->address);
		if (refuses(&verdict))
			return conn_refuse(conn, &verdict, &conn->target, &conn->address);
	}
	if (conn->exchange)
		return inspect_again(conn);
	if (conn->stage != STAGE_HELLO && conn->stage != STAGE_TUNNEL)
		return STEP_WAIT;
	verdict = conn->hello_name ? judge_hello_name(conn) : verdict;
	if (refuses(&verdict))
		return conn_refuse(conn, &verdict, conn->hello_name, NULL);
	return conn->intercepted ? STEP_WAIT : admit_blind(conn);
}

void admit_again(struct conn *conn)
{
	enum stage before = conn->stage;

	if (conn->rule && review(conn) == STEP_END)
		conn_free(conn);
	else if (conn->stage != before || before == STAGE_DECIDE || before == STAGE_HELLO)
		conn_advance(conn);
}
