/* Applying the judge's verdicts to a connection, when it starts and whenever the rules change. */

#include <string.h>

#include "policy/request.h"
#include "proxy/exchange.h"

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

enum step admit_step(struct conn *conn)
{
	struct verdict verdict = decide_host(conn->proxy->config.judge, &conn->target);

	if (verdict.reason == REASON_PENDING)
		return STEP_WAIT;
	if (refuses(&verdict))
		return conn_refuse(conn, &verdict, &conn->target, NULL);
	remember(conn, &verdict);
	return conn_enter(conn, STAGE_DIAL);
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

	if (!rule || refuses(&verdict))
		return verdict;
	return (struct verdict){ REASON_REQUEST, rule->text, rule->source, (enum layer)rule->layer,
				 false };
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
	struct verdict verdict = decide_host(conn->proxy->config.judge, &conn->target);

	if (refuses(&verdict))
		return conn_refuse(conn, &verdict, &conn->target, NULL);
	if (verdict.reason == REASON_ALLOWED)
		remember(conn, &verdict);
	if (conn->has_address) {
		verdict = admit_address(conn, &conn->address);
		if (refuses(&verdict))
			return conn_refuse(conn, &verdict, &conn->target, &conn->address);
	}
	return conn->hello_name ? admit_hello_name(conn) : STEP_WAIT;
}

void admit_again(struct conn *conn)
{
	enum stage before = conn->stage;

	if (conn->rule && review(conn) == STEP_END)
		conn_free(conn);
	else if (conn->stage != before || before == STAGE_DECIDE || before == STAGE_HELLO)
		conn_advance(conn);
}
