/* The monitor's life, its end of the link, and its watch on the worker. */

#include <string.h>

#include "base/clock.h"
#include "base/net.h"
#include "base/text.h"
#include "monitor/state.h"

#define PING_MS 1000
/* Pings are counted, not timed, so that a suspended run or a sleeping laptop is no hang. */
#define PINGS_MISSED_MAX 10
#define READY_MS 10000
#define STOP_MS 2000
/* A worker that does not read its answers gets no more of them. */
#define BACKLOG_MAX (4 * MIB)

struct monitor *monitor_new(const struct monitor_config *config, struct error *err)
{
	static struct monitor only;
	struct monitor *monitor = &only;

	*monitor = (struct monitor){ .config = *config, .grants = json_object() };
	monitor->audience = trust_files_audience(monitor_policy(monitor));
	text_random_hex(monitor->token, sizeof(monitor->token));
	monitor->opener = browser_find_opener(config->project);
	if (upstream_proxies_read(&monitor->upstream, err) < 0 ||
	    placeholders_make(&monitor->placeholders, monitor_policy(monitor), err) < 0)
		return NULL;
	return monitor;
}

static void disconnect(struct monitor *monitor)
{
	link_close(&monitor->link);
	while (monitor->listener_count)
		fd_close(&monitor->listeners[--monitor->listener_count]);
	FLOW_EACH(flow, monitor)
		flow_abandon(flow);
	push_review_cancel(0);
	credential_cancel_all(monitor);
	lent_commands_cancel(monitor, 0);
}

void monitor_fail(struct monitor *monitor, const char *what)
{
	if (!monitor->failure)
		monitor->failure = xasprintf("the proxy's worker process %s", what);
	disconnect(monitor);
}

bool monitor_saw_other_port(const struct monitor *monitor)
{
	return monitor->saw_other_port;
}

const char *monitor_failure(const struct monitor *monitor)
{
	return monitor->failure;
}

/*
 * One read at a time, so that a worker that floods the link cannot hold up the rest of the loop,
 * and only once every earlier request is served, so that it cannot fill memory.
 */
static void serve(void *context)
{
	struct monitor *monitor = context;
	struct link *link = &monitor->link;
	struct error err;
	bool arrived = false;
	int found = 0;

	link_flush(link);
	while (found >= 0 && link->watch && link->out.len < BACKLOG_MAX) {
		AUTO_MESSAGE struct message request = { 0 };

		if ((found = link_next(link, &request, &err)) > 0)
			requests_serve(monitor, &request);
		else if (found == 0 && (arrived || !(arrived = link_receive(link))))
			break;
	}
	if (found < 0) {
		AUTO_FREE char *what = xasprintf("sent %s", err.text);

		monitor_fail(monitor, what);
	} else if (link->ended) {
		monitor_fail(monitor, "has died");
	} else if (arrived && link->watch && link->watch->readable) {
		watch_yield(link->watch);
	}
}

static void before_wait(uv_prepare_t *prepare)
{
	link_flush(&((struct monitor *)prepare->data)->link);
}

static void ping(uv_timer_t *timer)
{
	struct monitor *monitor = timer->data;

	if (++monitor->unanswered_pings > PINGS_MISSED_MAX)
		monitor_fail(monitor, "has not answered for 10 seconds");
	link_send(&monitor->link, MESSAGE(ORDER_PING));
}

static void resume_lookups(void *context)
{
	struct monitor *monitor = context;

	FLOW_EACH(flow, monitor) {
		if (flow->ssh)
			flow_review(flow);
		else if (flow->state == FLOW_DIALLING)
			dial_advance(flow);
	}
}

/* What the worker knows of the policy: the [inspect] rules, and the lent repositories. */
static void send_rules(struct monitor *monitor)
{
	const struct policy *policy = monitor_policy(monitor);

	if (policy == monitor->sent_policy)
		return;
	monitor->sent_policy = policy;
	for (size_t i = 0; i < policy->requests.line_count; i++) {
		const struct request_line *line = &policy->requests.lines[i];

		link_send(&monitor->link,
			  MESSAGE(ORDER_RULE, .numbers = { line->kind, line->layer },
				  TEXTS(line->host, line->name, line->path, line->text,
					line->source)));
	}
	for (size_t i = 0; i < policy->lent_count; i++) {
		const struct lent *lent = &policy->lent[i];
		const struct url *url = &lent->url;
		AUTO(push_verdict_release)
		struct push_verdict writing = push_may_write(policy, lent);
		/* The user name in an HTTP URL may be a token. */
		const char *user = strcmp(url->scheme, "ssh") ? NULL : url->user;

		link_send(&monitor->link,
			  MESSAGE(ORDER_REMOTE,
				  .numbers = { lent->may_push, url->has_port, (uint64_t)url->port,
					       (uint64_t)lent->target.port },
				  TEXTS(lent->name, url->scheme, user, url->host, url->path,
					lent->target.host, writing.rule, writing.source,
					writing.remedy, lent->source)));
	}
	link_send(&monitor->link, MESSAGE(ORDER_APPLY));
}

int monitor_start(struct monitor *monitor, int worker, struct error *err)
{
	const struct monitor_config *config = &monitor->config;
	bool needs_authority = trust_files_need_authority(monitor);

	if (!(monitor->poller = poller_new(config->loop)))
		fd_close(&worker);
	monitor->link.peer = PEER_WORKER;
	if (!(monitor->link.watch = watch_new(monitor->poller, worker, serve, monitor)))
		return error_errno(err, "cannot start the proxy");
	monitor->link.watch->writable = true;
	monitor->fd_ceiling = net_descriptor_ceiling();
	monitor->resolver = (struct resolver){ config->loop, monitor->poller, resume_lookups,
					       .context = monitor };

	uv_prepare_init(config->loop, &monitor->before_wait);
	uv_timer_init(config->loop, &monitor->ping);
	uv_timer_init(config->loop, &monitor->review_poll);
	monitor->before_wait.data = monitor->ping.data = monitor;
	uv_prepare_start(&monitor->before_wait, before_wait);
	uv_timer_start(&monitor->ping, ping, PING_MS, PING_MS);

	for (size_t i = 0; i < monitor->placeholders.len; i++) {
		const struct placeholder *item = &monitor->placeholders.items[i];

		link_send(&monitor->link,
			  MESSAGE(ORDER_PLACEHOLDER, TEXTS(item->variable, item->host, item->source,
							   item->real, item->text)));
	}
	send_rules(monitor);
	link_send(&monitor->link,
		  MESSAGE(ORDER_START, .numbers = { monitor->audience, needs_authority },
			  TEXTS(monitor->token)));
	link_flush(&monitor->link);

	/* Now, before the command can move their files, since inspection may begin later. */
	secrets_collect(&monitor->secrets, config->project, &monitor_policy(monitor)->settings);
	if (monitor_policy(monitor)->requests.hosts[RULE_SCAN].len)
		STRV_EACH(omission, &monitor->secrets.omissions)
			notice("warning: %s", omission);
	if (monitor->audience == AUDIENCE_NONE || needs_authority)
		return 0;
	return trust_files_write(monitor, NULL, err);
}

/* Serves the worker without the loop, until the link closes or *done. */
static void serve_until(struct monitor *monitor, const bool *done, int timeout_ms)
{
	int64_t deadline_ms = clock_now_ms() + timeout_ms;

	for (int64_t now_ms;
	     monitor->link.watch && !*done && (now_ms = clock_now_ms()) < deadline_ms;) {
		link_wait(&monitor->link, (int)(deadline_ms - now_ms));
		serve(monitor);
	}
}

int monitor_await_worker(struct monitor *monitor, struct error *err)
{
	serve_until(monitor, &monitor->ready, READY_MS);
	if (!monitor->ready)
		monitor_fail(monitor, "has not answered for 10 seconds");
	if (!monitor->failure)
		return 0;
	error_set(err, "%s", monitor->failure);
	return error_hint(err, "the command was not run; 'projbox doctor' tries each step");
}

/*
 * macOS takes a socket whose only reference is in a queued message for garbage, and shuts its
 * receiving side. So the proxy's listeners stay open here too. Those of local ports, which must be
 * free to close, exist on Linux alone.
 */
void monitor_listen(struct monitor *monitor, int listener, int local_port)
{
	net_tune_for_loopback(listener);
	link_send(&monitor->link,
		  MESSAGE(ORDER_LISTEN, .numbers = { (uint64_t)local_port }, .fds = { listener }));
	if (local_port)
		fd_close(&listener);
	else
		*ARRAY_PUSH(monitor->listeners, monitor->listener_count) = listener;
}

void monitor_unlisten(struct monitor *monitor, int local_port)
{
	link_send(&monitor->link, MESSAGE(ORDER_UNLISTEN, .numbers = { (uint64_t)local_port }));
	link_flush(&monitor->link);
}

void monitor_relay(struct monitor *monitor, int outside, int inside)
{
	net_tune_for_loopback(outside);
	net_tune_for_loopback(inside);
	link_send(&monitor->link, MESSAGE(ORDER_RELAY, .fds = { outside, inside }));
	fd_close(&outside);
	fd_close(&inside);
}

void monitor_recheck(struct monitor *monitor)
{
	if (!monitor->link.watch)
		return;
	FLOW_EACH(flow, monitor)
		flow_review(flow);
	lent_commands_review(monitor);
	send_rules(monitor);
	link_flush(&monitor->link);
}

void monitor_pause(struct monitor *monitor, bool paused)
{
	bool resumes = monitor->paused && !paused;

	monitor->paused = paused;
	if (resumes)
		monitor_recheck(monitor);
}

void monitor_stop(struct monitor *monitor)
{
	if (!monitor)
		return;
	/* The worker reports the end of each flow, and exits. */
	link_send(&monitor->link, MESSAGE(ORDER_STOP));
	serve_until(monitor, &monitor->link.ended, STOP_MS);
	disconnect(monitor);
}
