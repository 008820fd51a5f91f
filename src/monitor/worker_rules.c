/* What the worker knows of the policy: the [inspect] rules, and the lent repositories. */

#include <string.h>

#include "monitor/state.h"
#include "policy/push_rules.h"

void worker_rules_send(struct monitor *monitor)
{
	const struct policy *policy = monitor_policy(monitor);

	if (policy == monitor->sent_policy)
		return;
	monitor->sent_policy = policy;
	for (size_t i = 0; i < policy->requests.line_count; i++) {
		const struct request_line *line = &policy->requests.lines[i];

		link_send(&monitor->link,
			  &(struct message){ .type = ORDER_RULE,
					     .numbers = { line->kind, line->layer },
					     TEXTS(line->host, line->name, line->path, line->text,
						   line->source) });
	}
	for (size_t i = 0; i < policy->lent_count; i++) {
		const struct lent *lent = &policy->lent[i];
		const struct url *url = &lent->url;
		AUTO(push_verdict_release)
		struct push_verdict writing = push_may_write(policy, lent);
		/* The user name in an HTTP URL may be a token. */
		const char *user = strcmp(url->scheme, "ssh") ? NULL : url->user;

		link_send(&monitor->link,
			  &(struct message){ .type = ORDER_REMOTE,
					     .numbers = { lent->may_push, url->has_port,
							  (uint64_t)url->port,
							  (uint64_t)lent->target.port },
					     TEXTS(lent->name, url->scheme, user, url->host,
						   url->path, lent->target.host, writing.rule,
						   writing.source, writing.remedy, lent->source) });
	}
	link_send(&monitor->link, &(struct message){ .type = ORDER_APPLY });
}
