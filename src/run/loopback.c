#include "run/loopback.h"

#include <string.h>

#include "base/net.h"
#include "monitor/explain/explain.h"
#include "plan/macos.h"

#define MAX_LISTED 64
#define FIRST_EPHEMERAL_PORT 49152

static bool is_fixed(int port)
{
	return port > 0 && port < FIRST_EPHEMERAL_PORT;
}

static bool is_reachable(const struct plan *plan, int port)
{
	return net_has_port(plan->local_ports, plan->local_port_count, port) ||
	       macos_opens_port(plan, port);
}

void loopback_find_closed(int *port, struct sandbox *sandbox, const struct plan *plan)
{
	struct inside_listener servers[MAX_LISTED];

	if (plan->platform != PLATFORM_MACOS || plan->loopback_open || is_fixed(*port))
		return;
	for (size_t i = sandbox_listeners(sandbox, servers, MAX_LISTED); i-- > 0;)
		if (!is_reachable(plan, servers[i].port) && !is_fixed(*port))
			*port = servers[i].port;
}

static bool dev_would_open(const struct policy *policy, int port)
{
	AUTO_FREE char *number = xasprintf("%d", port);

	return !settings_is(&policy->settings, KEY_LOOPBACK, "dev") &&
	       settings_find(&policy->settings, KEY_DEV_PORT, number);
}

char *loopback_advice(const struct policy *policy, int port)
{
	AUTO_BUF struct buf text = { 0 };

	buf_addf(&text, "a server inside listened on port %d, which programs inside cannot reach; ",
		 port);
	if (!is_fixed(port))
		buf_adds(&text,
			 "for a port that changes, 'loopback = open' below [macos] opens every "
			 "port of this machine");
	else
		buf_addf(&text, "%sfor that port, from the next launch: projbox allow localhost:%d",
			 dev_would_open(policy, port)
				 ? "'loopback = dev' below [macos] opens the usual ones; "
				 : "",
			 port);
	return buf_detach(&text);
}

void loopback_explain(json_t *answer, const struct plan *plan, const struct policy *policy,
		      const struct target *target)
{
	const struct setting *line = settings_last(&policy->settings, KEY_LOOPBACK);

	if (plan->platform != PLATFORM_MACOS || !target_is_localhost(target))
		return;
	bool by_rule = !strcmp(json_text(answer, "verdict"), "allow");
	if (!by_rule && macos_opens_port(plan, target->port))
		explain_set_verdict(answer, "allow",
				    plan->loopback_open ? "loopback = open" : "loopback = dev",
				    line ? line->source : "at launch", "");
	else if (by_rule && !is_reachable(plan, target->port))
		explain_add_note(answer, "until the next launch, only through the proxy");
	else if (!by_rule && dev_would_open(policy, target->port))
		explain_add_note(answer, "'loopback = dev' below [macos] opens this and the "
					 "other usual development ports");
}
