/* The worker's requests that concern the sandbox's own network. */

#include "base/net.h"
#include "monitor/state.h"

#define MISSES_A_SECOND 32
#define HTTP_PORT 80

void monitor_give_socket(struct monitor *monitor, enum transparent_socket kind, int fd)
{
	if (fd >= 0)
		link_send(&monitor->link,
			  MESSAGE(ORDER_TRANSPARENT, .numbers = { kind }, .fds = { fd }));
}

/* Whether the message left with its descriptor, which may be -1. */
static bool send_socket(struct monitor *monitor, const struct message *message)
{
	return message->fds[0] >= 0 && message->fds[0] < monitor->fd_ceiling &&
	       link_send(&monitor->link, message);
}

/* The agent could connect to its own server anyway, so this is no flow, and is not logged. */
bool inside_serve(struct monitor *monitor, uint64_t id, const struct target *target)
{
	const struct inside_network *inside = &monitor->config.inside;
	struct address address;

	if (!inside->is_own || !inside->is_own(inside->context, target, &address) ||
	    !verdict_refuses((struct verdict[]){ decide_host(monitor->config.judge, target) }))
		return false;
	AUTO_CLOSE int fd = inside->connect(inside->context, &address, target->port);
	if (fd < 0 && !target->is_address && address_parse(&address, "::1"))
		fd = inside->connect(inside->context, &address, target->port);
	return send_socket(monitor, MESSAGE(ANSWER_CONNECTED, .id = id, .numbers = { [2] = true },
					    TEXTS(NULL), .fds = { fd }));
}

static bool is_over_rate(struct monitor *monitor)
{
	uint64_t second = uv_now(monitor->config.loop) / 1000;

	if (monitor->misses_second != second)
		monitor->misses = 0;
	monitor->misses_second = second;
	return ++monitor->misses > MISSES_A_SECOND;
}

/* Logs the refusal. A client that may be held, or that can read the reason, must connect first. */
static bool refuses_handshake(struct monitor *monitor, const struct target *target)
{
	const struct inside_network *inside = &monitor->config.inside;
	struct verdict verdict = decide_host(monitor->config.judge, target);
	struct refusal *refusal = refusal_by_verdict(&verdict, target, NULL);
	struct flow flow = { monitor, .target = *target };
	struct address own;
	bool refuses = refusal && target->port != HTTP_PORT && !flow_hold_seconds(&flow, refusal) &&
		       !(inside->is_own && inside->is_own(inside->context, target, &own));

	if (refuses)
		flow_log(&flow, refusal, 0, 0);
	refusal_free(refusal);
	return refuses;
}

/* A listener admits nothing: each of its clients needs an OPEN. */
void inside_open_port(struct monitor *monitor, const struct message *request)
{
	const struct inside_network *inside = &monitor->config.inside;
	int port = (int)request->numbers[0];
	struct target target;
	bool refused = target_read(&target, request->texts[0], port) &&
		       refuses_handshake(monitor, &target);
	AUTO_CLOSE int fd =
		port && !refused && inside->listen
			? inside->listen(inside->context, (uint32_t)request->numbers[1], port)
			: -1;

	if (fd >= 0)
		net_tune_for_loopback(fd);
	if (!send_socket(monitor, MESSAGE(ANSWER_GATEWAY_PORT, .fds = { fd })))
		link_send(&monitor->link, MESSAGE(ANSWER_NO_GATEWAY_PORT, .numbers = { refused }));
}

void inside_miss(struct monitor *monitor, const struct message *request)
{
	const struct inside_network *inside = &monitor->config.inside;
	int port = (int)request->numbers[0];
	struct target target;

	if (!inside->is_served_outside || is_over_rate(monitor) ||
	    !target_read(&target, request->texts[0], port ? port : 1))
		return;
	if (!port) {
		AUTO_FREE char *message = xasprintf(
			"a program looked up %s, and may have failed: clients must use the proxy "
			"in $https_proxy, since %s",
			target.host, inside->obstacle);

		if (*inside->obstacle && !monitor->told_obstacle)
			journal_note(monitor->config.journal, "error", message);
		monitor->told_obstacle = true;
		return;
	}
	bool is_loopback = address_classify(&target.address, NULL) == ADDRESS_LOOPBACK;
	if (!target.is_address ||
	    (is_loopback && !inside->is_served_outside(inside->context, &target)))
		return;
	if (target_is_localhost(&target))
		target = target_localhost(0, port);

	struct verdict verdict = decide_host(monitor->config.judge, &target);
	struct refusal *refusal = refusal_by_verdict(&verdict, &target, NULL);
	const char *why = is_loopback
				  ? "only the proxy in $https_proxy leads to this address outside"
				  : "it was dialled before the network was ready; try again";

	if (!refusal)
		refusal = refusal_new(OUTCOME_FAILED, 502, NULL, NULL, why, why);
	flow_log(&(struct flow){ monitor, .target = target }, refusal, 0, 0);
	refusal_free(refusal);
}
