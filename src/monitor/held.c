#include "monitor/held.h"

#include "base/text.h"
#include "monitor/state.h"

/* On another port it is news. */
bool held_is_background(const struct preset *agent, const struct target *target)
{
	return agent && target->port == 443 &&
	       settings_find(&agent->settings, KEY_BACKGROUND, target->host);
}

int held_seconds(const struct flow *flow, const struct denial *denial)
{
	const struct monitor *monitor = flow->monitor;

	if (!denial->is_unlisted || flow->state != FLOW_DECIDING ||
	    (!flow->held && monitor->held_count == HELD_MAX) ||
	    held_is_background(monitor->config.project->agent, &flow->target))
		return 0;
	const char *seconds = settings_value(&monitor_policy(monitor)->settings, KEY_ASK);
	return seconds ? (int)text_number(seconds, ASK_MAX_SECONDS) : 0;
}

bool held_already(const struct flow *flow)
{
	FLOW_EACH(other, flow->monitor)
	{
		if (other != flow && other->held && target_same(&other->target, &flow->target))
			return true;
	}
	return false;
}

json_t *held_describe(const struct monitor *monitor)
{
	const struct target *seen[HELD_MAX];
	size_t count = 0;
	json_t *list = json_array();

	if (!monitor->held_count)
		return list;
	FLOW_EACH(flow, monitor)
	{
		size_t i = 0;

		if (!flow->held)
			continue;
		while (i < count && !target_same(seen[i], &flow->target))
			i++;
		if (i < count)
			continue;
		seen[count++] = &flow->target;
		json_array_append_new(list, json_pack("{ss si}", "host", flow->target.host, "port",
						      flow->target.port));
	}
	return list;
}
