/* A flow's life: its admission or its wait for the user, its socket, its end and its log entry. */

#include <stdlib.h>

#include "base/net.h"
#include "base/text.h"
#include "monitor/held.h"
#include "monitor/state.h"

#define VERDICT_MS 30000
/* A connection that lasts this long is logged as "open" too, and not only when it ends. */
#define ANNOUNCE_MS 1000
/* How long the log entry of a cut flow waits for the worker's byte counts. */
#define COUNTS_MS 1000
/* While this many wait for the user, further connections are refused at once. */
#define HELD_MAX 64

struct flow *flow_new(struct monitor *monitor, uint64_t id)
{
	size_t slot = FLOW_SLOT(id);

	while (monitor->slot_count <= slot)
		monitor->flows =
			mem_grow(monitor->flows, monitor->slot_count++, sizeof(struct flow *));
	if (!id || monitor->flows[slot] || monitor->flow_count == MAX_CONNECTIONS)
		return NULL;

	struct flow *flow = monitor->flows[slot] = xcalloc(1, sizeof(*flow));
	*flow = (struct flow){ .monitor = monitor, .id = id, .fd = -1 };
	uv_timer_init(monitor->config.loop, &flow->timer);
	flow->timer.data = flow;
	monitor->flow_count++;
	return flow;
}

struct flow *flow_find(const struct monitor *monitor, uint64_t id)
{
	struct flow *flow =
		FLOW_SLOT(id) < monitor->slot_count ? monitor->flows[FLOW_SLOT(id)] : NULL;

	return flow && flow->id == id ? flow : NULL;
}

static void on_timer(uv_timer_t *timer)
{
	struct flow *flow = timer->data;

	flow->on_timer(flow);
}

void flow_after(struct flow *flow, uint64_t ms, void (*call)(struct flow *flow))
{
	flow->on_timer = call;
	uv_timer_start(&flow->timer, on_timer, ms, 0);
}

static void on_closed(uv_handle_t *timer)
{
	struct flow *flow = timer->data;

	if (flow->ssh)
		free(flow->ssh->remote);
	refusal_free(flow->refusal);
	free(flow->ssh);
	free(flow->rule);
	free(flow->source);
	free(flow);
}

/* Whatever the worker does with its copy of the socket afterwards, no more bytes pass. */
static void cut(struct flow *flow, bool reset)
{
	dial_cancel(flow);
	ssh_stop(flow);
	push_review_cancel(flow->id);
	if (flow->ssh)
		fd_close(&flow->ssh->errors);
	if (flow->fd >= 0)
		net_cut(flow->fd, reset);
	fd_close(&flow->fd);
}

/* Without a refusal, it is the event of an allowed connection. */
static json_t *event_of(const struct flow *flow, const char *name, const struct refusal *refusal)
{
	const struct target *target =
		refusal && refusal->target.port ? &refusal->target : &flow->target;
	json_t *event =
		journal_host_event(flow->monitor->config.journal, name, target->host, target->port);
	bool is_denial = refusal && refusal->rule;
	const char *rule = is_denial ? refusal->rule : flow->rule;
	const char *source = is_denial ? refusal->source : flow->source;

	json_set_text(event, "verdict", is_denial ? "deny" : refusal ? "error" : "allow");
	json_set_text(event, "rule", rule ? rule : "");
	json_set_text(event, "source", source ? source : "");
	if (!refusal)
		return event;
	json_set_text(event, "address", *refusal->address ? refusal->address : NULL);
	json_set_text(event, "message", is_denial ? NULL : refusal->problem);
	json_set_text(event, "remedy",
		      flow->ssh && !refusal->remedy ? refusal->problem : refusal->remedy);
	return event;
}

void flow_log(const struct flow *flow, const struct refusal *refusal, uint64_t sent,
	      uint64_t received)
{
	static const struct refusal abandoned = { .problem = MONITOR_DIAL_ABANDONED };

	/* The monitor's own refusal goes into the log, whatever the worker reports. */
	if (flow->refusal)
		refusal = flow->refusal;
	if (!refusal && flow->state == FLOW_DIALLING)
		refusal = &abandoned;
	if (!refusal && flow->state != FLOW_OPEN)
		return;

	json_t *event = event_of(flow, "connect", refusal);
	json_object_set_new(event, "sent", json_integer((json_int_t)sent));
	json_object_set_new(event, "received", json_integer((json_int_t)received));
	journal_add(flow->monitor->config.journal, event);
}

void flow_free(struct flow *flow, bool reset)
{
	cut(flow, reset);
	flow->monitor->flows[FLOW_SLOT(flow->id)] = NULL;
	flow->monitor->flow_count--;
	uv_close((uv_handle_t *)&flow->timer, on_closed);
}

void flow_abandon(struct flow *flow)
{
	flow_log(flow, NULL, 0, 0);
	flow_free(flow, true);
}

void flow_deny(struct flow *flow, struct refusal *refusal)
{
	struct link *link = &flow->monitor->link;

	if (flow->refusal != refusal)
		refusal_free(flow->refusal);
	flow->refusal = refusal;
	link_send(link,
		  MESSAGE(ANSWER_REFUSED, .id = flow->id, .numbers = { (uint64_t)refusal->status },
			  TEXTS(refusal->rule, refusal->problem, refusal->remedy)));
	if (flow->state != FLOW_OPEN) {
		flow_abandon(flow);
		return;
	}
	/* The worker hears why before it finds the socket dead, and so can tell its client. */
	link_flush(link);
	cut(flow, true);
	flow->state = FLOW_CUT;
	flow_after(flow, COUNTS_MS, flow_abandon);
}

static bool send_admission(struct flow *flow, enum message_type type)
{
	const struct upstream_proxy *forwarder = flow->plain_http ? dial_upstream(flow) : NULL;

	if (forwarder && forwarder->is_socks)
		forwarder = NULL;
	return link_send(
		&flow->monitor->link,
		MESSAGE(type, .id = flow->id, .numbers = { flow->granted, forwarder != NULL },
			TEXTS(forwarder ? forwarder->authorization : NULL), .fds = { flow->fd }));
}

static void announce(struct flow *flow)
{
	journal_add(flow->monitor->config.journal, event_of(flow, "open", NULL));
}

void flow_connected(struct flow *flow, int fd)
{
	dial_cancel(flow);
	flow->fd = fd;
	if (!send_admission(flow, ANSWER_CONNECTED)) {
		flow_deny(flow, refusal_failure(503, OUT_OF_DESCRIPTORS));
		return;
	}
	flow->state = FLOW_OPEN;
	flow_after(flow, ANNOUNCE_MS, announce);
}

static void give_up_on_verdict(struct flow *flow)
{
	flow_deny(flow, refusal_failure(502, "LaunchDarkly gave no verdict within %d seconds",
					VERDICT_MS / 1000));
}

static bool flow_is_held(const struct flow *flow)
{
	return flow->state == FLOW_DECIDING && flow->refusal;
}

/* On another port it is news. */
bool held_is_background(const struct preset *agent, const struct target *target)
{
	return agent && target->port == 443 &&
	       settings_find(&agent->settings, KEY_BACKGROUND, target->host);
}

int flow_hold_seconds(const struct flow *flow, const struct refusal *refusal)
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

/* The first flow to the target that is held, or NULL. */
static const struct flow *held_find(const struct monitor *monitor, const struct target *target)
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

static void give_up_on_user(struct flow *flow)
{
	flow_deny(flow, flow->refusal);
}

/* `projbox allow` or `deny` changes the rules, and every flow is then reviewed. */
static void hold_or_deny(struct flow *flow, struct refusal *refusal)
{
	int seconds = flow_hold_seconds(flow, refusal);

	if (!seconds) {
		flow_deny(flow, refusal);
		return;
	}
	if (flow_is_held(flow)) {
		refusal_free(refusal);
		return;
	}
	bool is_known = held_find(flow->monitor, &flow->target);
	flow->refusal = refusal;
	flow_after(flow, (uint64_t)seconds * 1000, give_up_on_user);
	if (is_known)
		return;

	json_t *event = event_of(flow, "hold", refusal);
	json_object_del(event, "verdict");
	json_object_set_new(event, "seconds", json_integer(seconds));
	journal_add(flow->monitor->config.journal, event);
}

/* While a new verdict is pending, the one that admitted the flow stands. */
void flow_review(struct flow *flow)
{
	bool is_new = flow->state == FLOW_DECIDING, was_granted = flow->granted, pending = false;

	if (flow->state == FLOW_CUT)
		return;
	struct refusal *refusal = access_check(flow, &pending);
	pending |= is_new && flow->monitor->paused;
	if (!refusal && !pending && is_new) {
		uv_timer_stop(&flow->timer);
		refusal_free(flow->refusal);
		flow->refusal = NULL;
		flow->state = FLOW_ADMITTED;
		refusal = flow->ssh ? ssh_start(flow) : NULL;
	}
	if (refusal) {
		hold_or_deny(flow, refusal);
	} else if (pending) {
		if (is_new && !uv_is_active((uv_handle_t *)&flow->timer))
			flow_after(flow, VERDICT_MS, give_up_on_verdict);
	} else if (is_new && flow->dials_at_once) {
		dial_advance(flow);
	} else if (flow->server_name.port && !flow->server_name_passed) {
		flow->server_name_passed = true;
		link_send(&flow->monitor->link, MESSAGE(ANSWER_NAME_PASSED, .id = flow->id));
	} else if (!flow->ssh && (is_new || flow->granted != was_granted)) {
		send_admission(flow, ANSWER_ADMITTED);
	}
}
