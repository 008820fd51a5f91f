#include "connection_monitor.h"

#include <fcntl.h>
#include <poll.h>

void tell(struct session *session, struct message message)
{
	link_send(&session->link, &message);
	link_flush(&session->link);
	for (size_t i = 0; i < message_shapes[message.type].fd_count; i++)
		fd_close(&message.fds[i]);
}

static struct target valid_target(const char *host, uint64_t port)
{
	struct target target;
	struct error err;

	REQUIRE(port && target_set(&target, host, strlen(host), (int)port, &err) == 0);
	REQUIRE(!strcmp(target.host, host));
	return target;
}

struct flow *add_flow(struct session *session, uint64_t id)
{
	struct flow *flow = ARRAY_PUSH(session->flows, session->flow_count);

	*flow = (struct flow){ .id = id, .server.fd = -1, .errors.fd = -1 };
	return flow;
}

/* An id is never used again, and a slot only after its flow has ended. */
static struct flow *open_flow(struct session *session, uint64_t id)
{
	REQUIRE(id);
	for (size_t i = 0; i < session->flow_count; i++) {
		const struct flow *flow = &session->flows[i];

		REQUIRE(flow->id != id);
		REQUIRE(flow->ended || !flow->id || FLOW_SLOT(flow->id) != FLOW_SLOT(id));
	}
	return add_flow(session, id);
}

struct flow *live_flow(struct session *session, uint64_t id)
{
	size_t i = 0;

	while (i < session->flow_count && session->flows[i].id != id)
		i++;
	REQUIRE(id && i < session->flow_count && !session->flows[i].ended);
	return &session->flows[i];
}

static void check_flow_request(struct session *session, const struct message *request)
{
	struct flow *flow = live_flow(session, request->id);

	if (request->type == REQUEST_DIAL) {
		REQUIRE(flow->admitted && !flow->dial_asked && !flow->is_ssh);
		flow->dial_asked = true;
	} else if (request->type == REQUEST_CHECK_NAME) {
		REQUIRE(flow->connected && !flow->name_asked && !flow->is_ssh);
		valid_target(request->texts[0], (uint64_t)flow->target.port);
		flow->name_asked = true;
	} else {
		REQUIRE(flow->connected || !request->numbers[2]);
		REQUIRE(request->numbers[3] <= flow->server.sent);
		flow->ended = true;
	}
}

static void answer_push(struct session *session, const struct message *request)
{
	AUTO_STRV struct strv texts = { 0 };

	REQUIRE(text_among(request->texts[0], SSH_REMOTE " " HTTP_REMOTE));
	for (size_t i = 1; session->refuses_calls && i < request->text_count; i++)
		strv_add_all(&texts, (const char *[]){ "rule", "source", "remedy", NULL });
	/* What is read back from it is zeros, without end. */
	if (!texts.len && request->text_count > 1)
		tell(session, (struct message){ .type = ANSWER_PUSH_FILE,
						.id = request->id,
						.fds = { open("/dev/zero", O_RDWR | O_CLOEXEC) } });
	tell(session, (struct message){ .type = ANSWER_RESULT,
					.numbers = { texts.len ? PUSH_REFUSED : PUSH_ALLOWED },
					.texts = strv_items(&texts),
					.text_count = texts.len });
}

static void serve(struct session *session, const struct message *request)
{
	struct flow *flow;

	switch (request->type) {
	case REQUEST_OPEN:
		flow = open_flow(session, request->id);
		flow->target = valid_target(request->texts[0], request->numbers[0]);
		flow->dial_asked = request->numbers[3];
		break;
	case REQUEST_SSH:
		REQUIRE(!strcmp(request->texts[0], SSH_REMOTE));
		open_flow(session, request->id)->is_ssh = true;
		break;
	case REQUEST_DIAL:
	case REQUEST_CHECK_NAME:
	case REQUEST_END:
		if (request->id || request->type != REQUEST_END)
			check_flow_request(session, request);
		else if (request->numbers[4])
			valid_target(request->texts[0], request->numbers[4]);
		break;
	case REQUEST_LOG_REQUEST:
	case REQUEST_LOG_BAD_PUSH:
		valid_target(request->texts[0], request->numbers[0]);
		break;
	case REQUEST_CREDENTIAL:
		REQUIRE(!strcmp(request->texts[0], HTTP_REMOTE));
		session->credential_asked = true;
		break;
	case REQUEST_PUSH_CHECK:
		answer_push(session, request);
		break;
	case REQUEST_PUSH_HELD:
		tell(session, (struct message){ .type = ANSWER_PUSH_JUDGED, .id = request->id });
		break;
	case REQUEST_SECRETS:
		tell(session, (struct message){ .type = ANSWER_RESULT,
						.numbers = { 1, true },
						TEXTS("TOKEN", FUZZ_SECRET, "a secret", "") });
		break;
	case REQUEST_LENT_COMMAND:
		tell(session, (struct message){ .type = ANSWER_LENT_COMMAND,
						.id = request->id,
						TEXTS("out", "err") });
		break;
	case REQUEST_EXPLAIN:
	case REQUEST_BROWSE:
	case REQUEST_AUTHORITY:
	case REQUEST_ROOTS:
		tell(session, (struct message){ .type = ANSWER_RESULT,
						TEXTS(session->refuses_calls ? "no" : "") });
		break;
	default:
		break;
	}
}

bool serve_all(struct session *session)
{
	struct message request;
	struct error err;
	int found;

	uv_mutex_lock(&session->lock);
	bool is_open = fuzz_receive(session->watch.fd, &session->link.in);
	while ((found = link_next(&session->link, &request, &err)) > 0) {
		serve(session, &request);
		message_release(&request);
	}
	REQUIRE(found == 0);
	uv_mutex_unlock(&session->lock);
	return is_open;
}

void serve_in_background(void *context)
{
	struct session *session = context;

	while (serve_all(session))
		poll(&(struct pollfd){ session->watch.fd, POLLIN, 0 }, 1, -1);
}
