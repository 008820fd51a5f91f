/* Applies `download` and `route`, and leaves the client no way round them. */

#include <strings.h>

#include "proxy/inspect/inspection.h"

static struct verdict judge(const struct inspection *inspection)
{
	const struct request_rules *rules = &inspection->inspector->rules.requests;
	struct verdict verdict =
		request_decide(rules, &inspection->target, inspection->head->method,
			       inspection->path, inspection->upgrades);

	/* A lent request has its own limits, so `download` does not stop it. */
	if (inspection->loan.kind != LOAN_NONE &&
	    ruleset_match(&rules->hosts[RULE_DOWNLOAD], &inspection->target))
		verdict.reason = REASON_ALLOWED;
	return verdict;
}

struct refusal *inspection_check_routes(struct inspection *inspection)
{
	const char *method = inspection->head->method;
	struct verdict verdict = judge(inspection);

	if (verdict.reason == REASON_ALLOWED)
		return NULL;
	AUTO_FREE char *remedy =
		request_remedy(&verdict, &inspection->target, method, inspection->path);
	return inspection_refuse(inspection, verdict.rule, verdict.source,
				 inspection->path ? "" : "servers read its path in different ways",
				 remedy);
}

void inspection_pin_request(struct inspection *inspection)
{
	struct http_head *head = inspection->head;

	/* Not every server removes "..". */
	if (inspection->path)
		mem_replace(&head->target, request_plain_target(head->target, inspection->path));
	http_set(head, "X-HTTP-Method-Override", NULL);
	http_set(head, "X-HTTP-Method", NULL);
	http_set(head, "X-Method-Override", NULL);
}

struct refusal *route_filter_head(struct inspection *inspection)
{
	const struct request_rules *rules = &inspection->inspector->rules.requests;
	const struct target *target = &inspection->target;
	struct http_head *head = inspection->head;

	/* After an upgrade to any other protocol, the proxy could not read what follows. */
	if (inspection->upgrades && strcasecmp(http_get(head, "Upgrade"), "websocket") != 0) {
		inspection->upgrades = false;
		http_set(head, "Upgrade", NULL);
		http_set(head, "Connection", inspection->client_stays ? NULL : "close");
	}
	if (request_is_limited(rules, target))
		inspection_pin_request(inspection);

	const struct host_rule *inspecting = request_inspecting_rule(rules, target);
	struct verdict verdict = judge(inspection);
	if (inspecting) {
		inspection->rule = xstrdup(*verdict.rule ? verdict.rule : inspecting->text);
		inspection->source = xstrdup(*verdict.rule ? verdict.source : inspecting->source);
	}
	return inspection_check_routes(inspection);
}
