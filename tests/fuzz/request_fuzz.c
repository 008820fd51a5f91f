/*
 * Plays the worker against a real monitor. The input is lines, each of which is one of:
 *
 *   TYPE ID NUMBER...|TEXT|TEXT   a frame, whatever its bounds; the text "*N" is N letters
 *   =BYTES                        bytes for the link as they are
 *   +ID                           that flow gets a socket, as if it had been dialled
 *   !                             the policy becomes empty, or comes back
 */

#include "fuzz.h"

#include <sys/socket.h>

#include "../unit/release.h"
#include "ipc/frame.h"
#include "monitor/state.h"
#include "policy/config/parse.h"
#include "repo/remote.h"

#define NOWHERE "/dev/null/nowhere"
#define NO_DOTENV "/dev" /* a worktree that can be listed, or each start would warn */
#define ALLOWED "192.0.2.1"
#define TEXT_MAX (256 * KIB)

struct session {
	struct monitor *monitor;
	struct judge judge;
	struct journal journal;
	int socket;
	struct buf requests, answers; /* as far as they are not yet whole frames */
	bool broke_protocol;
	size_t calls, results, secrets_sent;
};

static uv_loop_t loop;
static struct project project = {
	.repo = { .root = NO_DOTENV, .cwd = NO_DOTENV, .home = NOWHERE, .common_dir = NOWHERE },
	.state = { .root = NOWHERE, .dir = NOWHERE }
};
static struct policy policy, empty_policy;

static void lend(const char *url, bool may_push)
{
	struct lent *lent = ARRAY_PUSH(policy.lent, policy.lent_count);
	struct error err;

	*lent = (struct lent){ .name = url_redact(url), .may_push = may_push, .source = "f" };
	REQUIRE(remote_parse(&lent->url, url));
	REQUIRE(target_set(&lent->target, lent->url.host, strlen(lent->url.host), lent->url.port,
			   &err) == 0);
}

/*
 * No name is allowed, so none is looked up. The project has neither git nor ssh and trusts no
 * file, so nothing can be run. The secret's host is not allowed, so it may never be lent.
 */
static void set_up(void)
{
	static const char text[] = "[network]\nallow = " ALLOWED " " ALLOWED ":22\n"
				   "[inspect]\nhosts = b.test\n[git]\npush = default, :a\n";
	static char *environment[] = { "FUZZ_TOKEN=" FUZZ_SECRET, NULL };
	extern char **environ;
	struct error err;

	environ = environment;
	strv_add(&project.writable.roots, "/");
	REQUIRE(parse_policy(&policy.settings, text, strlen(text), "f", LAYER_USER, &err) == 0);
	REQUIRE(policy_index(&policy, &err) == 0 && policy_index(&empty_policy, &err) == 0);
	lend("https://" ALLOWED "/r", true);
	lend("git@" ALLOWED ":r", true);
	lend("git@" ALLOWED ":lib", false);
	lend("https://u:" FUZZ_SECRET "@a.test/r", true);
	REQUIRE(uv_loop_init(&loop) == 0);
}

static bool is_within_shape(const struct message *message)
{
	if (message->type >= REQUEST_TYPES || FLOW_SLOT(message->id) >= FLOW_SLOTS)
		return false;
	const struct message_shape *shape = &message_shapes[message->type];

	for (size_t i = 0; i < MESSAGE_NUMBERS; i++)
		if (message->numbers[i] > shape->number_max[i])
			return false;
	for (size_t i = 0; i < message->text_count; i++)
		if (strlen(message->texts[i]) > shape->text_len_max)
			return false;
	return message->text_count >= shape->texts_min && message->text_count <= shape->texts_max;
}

/* Parses the first frame as the monitor will. One that is accepted has only that spelling. */
static ssize_t check_frame(struct message *request, const char *bytes, size_t len)
{
	AUTO_MESSAGE struct message partial = { 0 };
	AUTO_BUF struct buf again = { 0 };
	struct error err;
	ssize_t used = frame_parse(request, bytes, len, PEER_WORKER, &err);

	if (used <= 0)
		return used;
	REQUIRE((size_t)used <= len && is_within_shape(request));
	REQUIRE(!request->texts[request->text_count]);
	REQUIRE(request->fds[0] < 0 && request->fds[1] < 0);
	REQUIRE(frame_parse(&partial, bytes, (size_t)used - 1, PEER_WORKER, &err) == 0);
	frame_format(&again, request);
	REQUIRE(again.len == (size_t)used && !memcmp(again.data, bytes, again.len));
	return used;
}

static void check_answer(struct session *session, const struct message *answer)
{
	REQUIRE(answer->type >= REQUEST_TYPES && answer->type < MESSAGE_TYPES);
	REQUIRE(answer->type != ANSWER_SSH_STARTED && answer->type != ORDER_GRANT);
	REQUIRE(answer->type != ANSWER_LENT_COMMAND || answer->numbers[0] == LENT_REFUSED);
	REQUIRE(answer->type != ANSWER_CREDENTIAL || !*answer->texts[1]);
	session->results += answer->type == ANSWER_RESULT;
	if (answer->type == ANSWER_RESULT && answer->numbers[1])
		REQUIRE(session->judge.policy == &policy && ++session->secrets_sent == 1);
}

/* No connection to another host is logged as allowed. */
static void check_event(void *context, const json_t *event)
{
	(void)context;
	REQUIRE(*json_text(event, "event"));
	if (text_among(json_text(event, "event"), "connect open") &&
	    !strcmp(json_text(event, "verdict"), "allow"))
		REQUIRE(!strcmp(json_text(event, "host"), ALLOWED));
}

static void settle(struct session *session)
{
	struct buf *answers = &session->answers, *log = &session->journal.pending;
	struct error err;

	uv_run(&loop, UV_RUN_NOWAIT);
	link_flush(&session->monitor->link);
	fuzz_receive(session->socket, answers);
	for (;;) {
		AUTO_MESSAGE struct message answer = { 0 };
		ssize_t len =
			frame_parse(&answer, buf_str(answers), answers->len, PEER_TRUSTED, &err);

		if (len <= 0)
			break;
		check_answer(session, &answer);
		buf_drop(answers, (size_t)len);
	}
	FLOW_EACH(flow, session->monitor) {
		REQUIRE(flow->state == FLOW_CUT ||
			(session->judge.policy == &policy && !strcmp(flow->target.host, ALLOWED)));
		REQUIRE(flow->state != FLOW_CUT || flow->fd < 0);
	}
	/* The log cannot steer a terminal. */
	for (size_t i = 0; i < log->len; i++)
		REQUIRE(log->data[i] == '\n' || (log->data[i] >= ' ' && !(log->data[i] & 0x80)));
	buf_release(log);
}

static void transmit(struct session *session, const char *bytes, size_t len)
{
	struct buf *requests = &session->requests;

	buf_add(requests, bytes, len);
	for (ssize_t used = 1; used > 0;) {
		AUTO_MESSAGE struct message request = { 0 };

		if ((used = check_frame(&request, buf_str(requests), requests->len)) > 0)
			buf_drop(requests, (size_t)used);
		session->calls += request.type >= REQUEST_PUSH_CHECK;
		session->broke_protocol |= used < 0;
	}
	for (size_t at = 0; at < len && !monitor_failure(session->monitor); settle(session)) {
		ssize_t sent = send(session->socket, bytes + at,
				    len - at < 4 * KIB ? len - at : 4 * KIB, MSG_NOSIGNAL);

		at += sent > 0 ? (size_t)sent : 0;
	}
}

/* frame_format() would cut the texts to their bounds. A frame is accepted if it is within them. */
static void send_frame(struct session *session, struct span line)
{
	struct span head = fuzz_cut(&line, '|');
	AUTO_FREE char *numbers = xstrndup(head.bytes, head.len);
	AUTO_MESSAGE struct message parsed = { 0 };
	AUTO_STRV struct strv texts = { 0 };
	AUTO_BUF struct buf frame = { 0 };
	struct frame_header header = { 0 };
	char *at = numbers;

	header.type = (uint32_t)strtoull(at, &at, 10);
	header.id = strtoull(at, &at, 10);
	for (size_t i = 0; i < MESSAGE_NUMBERS; i++)
		header.numbers[i] = strtoull(at, &at, 10);
	buf_add(&frame, &header, sizeof(header));
	while (line.len && frame.len < TEXT_MAX) {
		struct span field = fuzz_cut(&line, '|');
		char *text = xstrndup(field.bytes, field.len);
		long long len = *text == '*' ? text_number(text + 1, TEXT_MAX) : -1;

		if (len > 0)
			mem_replace(&text, memset(xcalloc((size_t)len + 1, 1), 'a', (size_t)len));
		buf_add(&frame, text, strlen(text) + 1);
		strv_take(&texts, text);
	}
	header.texts_len = (uint32_t)(frame.len - sizeof(header));
	memcpy(frame.data, &header, sizeof(header));

	struct message meant = { .type = header.type,
				 .id = header.id,
				 .texts = strv_items(&texts),
				 .text_count = texts.len };
	memcpy(meant.numbers, header.numbers, sizeof(meant.numbers));
	REQUIRE(check_frame(&parsed, frame.data, frame.len) ==
		(is_within_shape(&meant) ? (ssize_t)frame.len : -1));
	transmit(session, frame.data, frame.len);
}

static void connect_flow(struct session *session, struct span line)
{
	AUTO_FREE char *id = xstrndup(line.bytes, line.len);
	struct flow *flow = flow_find(session->monitor, strtoull(id, NULL, 10));
	int ends[2];

	if (!flow || flow->state != FLOW_ADMITTED)
		return;
	REQUIRE(uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) == 0);
	flow_connected(flow, ends[0]);
	fd_close(&ends[1]);
}

static void play(struct session *session, struct span line)
{
	struct span rest = { line.bytes + 1, line.len - 1 };

	if (*line.bytes == '=') {
		transmit(session, rest.bytes, rest.len);
	} else if (*line.bytes == '+') {
		connect_flow(session, rest);
	} else if (*line.bytes == '!') {
		session->judge.policy = session->judge.policy == &policy ? &empty_policy : &policy;
		monitor_recheck(session->monitor);
	} else {
		send_frame(session, line);
	}
	settle(session);
}

static int no_listener(void *context, uint32_t address, int port)
{
	(void)context;
	(void)address;
	REQUIRE(port > 0 && port <= 65535);
	return -1;
}

static bool is_own(void *context, const struct target *target, struct address *address)
{
	(void)context;
	*address = target->address;
	return target->is_address && address_classify(address, NULL) == ADDRESS_LOOPBACK;
}

static int no_server(void *context, const struct address *address, int port)
{
	REQUIRE(address_classify(address, NULL) == ADDRESS_LOOPBACK);
	return no_listener(context, 0, port);
}

static bool is_served_outside(void *context, const struct target *target)
{
	(void)context;
	return target->port % 2 == 0;
}

static void start(struct session *session)
{
	struct monitor_config config = { .loop = &loop,
					 .inside = { no_listener, is_own, no_server,
						     is_served_outside, "it is a test", NULL },
					 .project = &project,
					 .judge = &session->judge,
					 .journal = &session->journal,
					 .shared_dir = NOWHERE };
	struct error err;
	int ends[2];

	session->judge.policy = &policy;
	session->journal = (struct journal){
		.path = NOWHERE, .run_id = "fuzz", .fd = -1, .observe = check_event
	};
	REQUIRE(uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) == 0);
	session->socket = ends[1];
	session->monitor = monitor_new(&config, &err);
	REQUIRE(session->monitor && monitor_start(session->monitor, ends[0], &err) == 0);
	/* Every dial runs out of descriptors before it can connect. */
	session->monitor->fd_ceiling = 0;
}

/* A bad frame ends the service and every flow. Until then each blocking call gets one result. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct span rest = { (const char *)data, len };
	struct session session = { 0 };

	if (!policy.lent)
		set_up();
	size_t descriptors = fuzz_open_descriptors();

	start(&session);
	while (rest.len && !monitor_failure(session.monitor)) {
		struct span line = fuzz_cut(&rest, '\n');

		if (line.len)
			play(&session, line);
	}
	while (session.monitor->link.out.len && !monitor_failure(session.monitor))
		settle(&session);
	if (monitor_failure(session.monitor))
		REQUIRE(!session.monitor->flow_count && session.results <= session.calls);
	else
		REQUIRE(!session.broke_protocol && session.results == session.calls);

	fd_close(&session.socket);
	monitor_stop(session.monitor);
	monitor_release(session.monitor);
	buf_release(&session.requests);
	buf_release(&session.answers);
	buf_release(&session.journal.pending);
	REQUIRE(fuzz_open_descriptors() == descriptors);
	return 0;
}
