#include "monitor/held.h"

#include "base/text.h"
#include "monitor/state.h"

/* On another port it is news. */
bool held_is_background(const struct preset *agent, const struct target *target)
{
	return agent && target->port == 443 &&
	       settings_find(&agent->settings, KEY_BACKGROUND, target->host);
}

int held_seconds(const struct flow *flow, const struct refusal *refusal)
{
	const struct monitor *monitor = flow->monitor;
	const char *seconds = settings_value(&monitor_policy(monitor)->settings, KEY_ASK);
	size_t others = 0;

	if (!seconds || !refusal->is_unlisted || flow->state != FLOW_DECIDING ||
	    held_is_background(monitor->config.project->agent, &flow->target))
		return 0;
	FLOW_EACH(other, monitor)
		others += other != flow && flow_is_held(other);
	return others < HELD_MAX ? (int)text_number(seconds, ASK_MAX_SECONDS) : 0;
}

const struct flow *held_find(const struct monitor *monitor, const struct target *target)
{
	FLOW_EACH(flow, monitor)
		if (flow_is_held(flow) && target_same(&flow->target, target))
			return flow;
	return NULL;
}

json_t *held_describe(const struct monitor *monitor)
{
	json_t *list = json_array();

	FLOW_EACH(flow, monitor)
		if (flow_is_held(flow) && held_find(monitor, &flow->target) == flow)
			json_array_append_new(list, json_pack("{ss si}", "host", flow->target.host,
							      "port", flow->target.port));
	return list;
}
