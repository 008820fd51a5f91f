/* The worker as a whole: its end of the link, the monitor's orders, and its clock. */

#include "proxy/conn.h"

#define TICK_MS 100
/* Past this, the worker waits for the monitor to read. */
#define BACKLOG_MAX MIB

void proxy_note(struct proxy *proxy, const char *message)
{
	link_send(&proxy->link, MESSAGE(REQUEST_LOG_NOTE, TEXTS(message)));
}

static void tick(uv_timer_t *timer)
{
	struct proxy *proxy = timer->data;
	bool needed = false;

	CONN_EACH(conn, proxy)
		needed |= conn_tick(conn);
	if (!needed)
		uv_timer_stop(timer);
	listener_accept_all(proxy);
}

void proxy_wind_clock(struct proxy *proxy)
{
	if (!uv_is_active((uv_handle_t *)&proxy->timer))
		uv_timer_start(&proxy->timer, tick, TICK_MS, TICK_MS);
}

static void start(struct proxy *proxy, const struct message *order)
{
	struct error err;

	proxy->audience = (enum audience)order->numbers[0];
	mem_replace(&proxy->token, xstrdup(order->texts[0]));
	bool failed = order->numbers[1] && intercept_make_authority(proxy, &err) < 0;
	link_send(&proxy->link, MESSAGE(REQUEST_READY, TEXTS(failed ? err.text : NULL)));
}

static void apply_rules(struct proxy *proxy)
{
	rules_release(&proxy->inspector.rules);
	proxy->inspector.rules = proxy->next_rules;
	proxy->next_rules = (struct rules){ 0 };
	request_rules_index(&proxy->inspector.rules.requests);
	CONN_EACH(conn, proxy)
		admission_review(conn);
	transparent_close_ports(proxy);
}

static void obey(struct proxy *proxy, struct message *message)
{
	switch (message->type) {
	case ORDER_START:
		start(proxy, message);
		break;
	case ORDER_PLACEHOLDER:
		inspector_add_placeholder(&proxy->inspector, message);
		break;
	case ORDER_RULE:
	case ORDER_REMOTE:
		rules_add(&proxy->next_rules, message);
		break;
	case ORDER_APPLY:
		apply_rules(proxy);
		break;
	case ORDER_GRANT:
		inspector_add_grant(&proxy->inspector, message);
		break;
	case ANSWER_CREDENTIAL:
		inspector_add_credential(&proxy->inspector, message);
		CONN_EACH(conn, proxy)
			if (conn->stage == STAGE_INSPECT)
				conn_advance(conn);
		break;
	case ORDER_LISTEN:
		listener_add(proxy, message_take_fd(message, 0),
			     message->numbers[0] ? LISTENER_LOCAL : LISTENER_PROXY,
			     (int)message->numbers[0]);
		break;
	case ORDER_UNLISTEN:
		listener_remove(proxy, LISTENER_LOCAL, (int)message->numbers[0]);
		break;
	case ORDER_RELAY:
		listener_relay(proxy, message_take_fd(message, 0), message_take_fd(message, 1));
		break;
	case ORDER_TRANSPARENT:
		transparent_add_socket(proxy, message);
		break;
	case ANSWER_GATEWAY_PORT:
	case ANSWER_NO_GATEWAY_PORT:
		transparent_port_opened(proxy, message_take_fd(message, 0), message->numbers[0]);
		break;
	case ORDER_PING:
		link_send(&proxy->link, MESSAGE(REQUEST_PONG));
		break;
	case ORDER_STOP:
		uv_stop(proxy->loop);
		break;
	default:
		admission_answer(proxy, message);
	}
}

static void obey_all(struct proxy *proxy)
{
	struct message message;
	struct error ignored;

	while (link_next(&proxy->link, &message, &ignored) > 0) {
		obey(proxy, &message);
		message_release(&message);
	}
	if (proxy->link.ended)
		uv_stop(proxy->loop);
}

static void on_link_ready(void *context)
{
	struct proxy *proxy = context;

	while (link_receive(&proxy->link))
		obey_all(proxy);
}

/* Messages may also have arrived during a blocking call. */
static void before_wait(uv_prepare_t *prepare)
{
	struct proxy *proxy = prepare->data;

	while (proxy->link.out.len > BACKLOG_MAX && !proxy->link.ended) {
		link_wait(&proxy->link, -1);
		link_receive(&proxy->link);
	}
	obey_all(proxy);
	link_flush(&proxy->link);
}

struct proxy *proxy_start(uv_loop_t *loop, int monitor, int fd_ceiling)
{
	static struct proxy only;
	struct proxy *proxy = &only;

	if (!(proxy->poller = poller_new(loop)) ||
	    !(proxy->link.watch = watch_new(proxy->poller, monitor, on_link_ready, proxy)))
		return NULL;
	proxy->loop = loop;
	proxy->fd_ceiling = fd_ceiling < FLOW_SLOTS ? fd_ceiling : FLOW_SLOTS;
	inspector_init(&proxy->inspector, &proxy->link);
	uv_timer_init(loop, &proxy->timer);
	uv_prepare_init(loop, &proxy->before_wait);
	proxy->timer.data = proxy->before_wait.data = proxy;
	uv_prepare_start(&proxy->before_wait, before_wait);
	return proxy;
}

void proxy_stop(struct proxy *proxy)
{
	listener_remove_all(proxy);
	transparent_stop(proxy);
	CONN_EACH(conn, proxy)
		conn_free(conn);
	while (proxy->link.out.len && !proxy->link.ended) {
		link_wait(&proxy->link, -1);
		link_receive(&proxy->link);
	}
}
