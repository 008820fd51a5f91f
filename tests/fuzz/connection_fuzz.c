/*
 * Plays the clients, the servers and the monitor against a real worker. The input is steps, parted
 * by '|'. Each is a letter from `actions` and its bytes, and concerns the latest client or flow.
 * Before the letter, '<' goes one further back, and '&' keeps the worker from running afterwards.
 */

#include "connection_monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../unit/release.h"

#define MAX_FLOWS 16 /* that get a socket */
#define MAX_UNSETTLED 4
#define LOCAL_PORT 80
#define BULK_BYTES (20 * KIB)
/* No step can hold a '|', so these reach a server only if the worker puts them in. */
#define REAL_VALUE "real|value"
#define GIT_LOGIN "git|login"

/* What one step acts on. Either pointer may be NULL. */
struct step_input {
	struct session *session;
	struct endpoint *client;
	struct flow *flow;
	struct span bytes;
};

static uv_loop_t loop;
static char socket_dir[] = "/tmp/projbox-fuzz.XXXXXX";
static struct sockaddr_un addresses[2]; /* of the proxy's own port, and of a local port */
static int listeners[2];

static void remove_sockets(void)
{
	for (size_t i = 0; i < ARRAY_LEN(addresses); i++)
		unlink(addresses[i].sun_path);
	rmdir(socket_dir);
}

static int new_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	REQUIRE(fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
	return fd;
}

static void set_up(void)
{
	signal(SIGPIPE, SIG_IGN);
	REQUIRE(uv_loop_init(&loop) == 0 && mkdtemp(socket_dir));
	atexit(remove_sockets);
	for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
		struct sockaddr_un *address = &addresses[i];

		address->sun_family = AF_UNIX;
		snprintf(address->sun_path, sizeof(address->sun_path), "%s/%zu", socket_dir, i);
		listeners[i] = new_socket();
		REQUIRE(bind(listeners[i], (struct sockaddr *)address, sizeof(*address)) == 0);
		REQUIRE(listen(listeners[i], 2 * MAX_CLIENTS) == 0);
	}
}

/* Returns the worker's end. */
static int pair_with(struct endpoint *peer)
{
	int ends[2];

	REQUIRE(uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) == 0);
	peer->fd = ends[0];
	return ends[1];
}

static void send_rule(struct session *session, enum request_rule kind, const char *host,
		      const char *name, const char *path)
{
	tell(session, (struct message){ .type = ORDER_RULE,
					.numbers = { kind, LAYER_USER },
					TEXTS(host, name, path, "rule", "source") });
}

static void switch_rules(const struct step_input *in)
{
	struct session *session = in->session;

	if ((session->inspects = !session->inspects)) {
		send_rule(session, RULE_SCAN, "scan.test", NULL, NULL);
		send_rule(session, RULE_CREDENTIAL, "key.test", "KEY", NULL);
		send_rule(session, RULE_DOWNLOAD, "get.test", NULL, NULL);
		send_rule(session, RULE_ROUTE, "get.test", "POST", "/ok");
		tell(session, (struct message){ .type = ORDER_REMOTE,
						.numbers = { true, false, 22, 22 },
						TEXTS(SSH_REMOTE, "ssh", "git", "git.test", "r",
						      "git.test", "", "", "", "remote origin") });
		tell(session, (struct message){ .type = ORDER_REMOTE,
						.numbers = { true, false, 80, 80 },
						TEXTS(HTTP_REMOTE, "http", "", "git.test", "/r",
						      "git.test", "", "", "", "remote origin") });
	}
	tell(session, (struct message){ .type = ORDER_APPLY });
}

static void switch_calls(const struct step_input *in)
{
	in->session->refuses_calls = !in->session->refuses_calls;
}

static bool has_option(const struct step_input *in, char option)
{
	return memchr(in->bytes.bytes, option, in->bytes.len);
}

/* With 'l' it dials a local port, and with 'p' it comes from a published one. */
static void add_client(const struct step_input *in)
{
	struct session *session = in->session;

	if (session->client_count == MAX_CLIENTS)
		return;
	struct endpoint *client = &session->clients[session->client_count++];
	if (has_option(in, 'p')) {
		int outside = pair_with(client), inside = pair_with(&add_flow(session, 0)->server);

		tell(session, (struct message){ .type = ORDER_RELAY, .fds = { outside, inside } });
		return;
	}
	const struct sockaddr_un *address = &addresses[has_option(in, 'l')];
	client->fd = new_socket();
	REQUIRE(connect(client->fd, (const struct sockaddr *)address, sizeof(*address)) == 0);
}

/* Gives a flow what it waits for, even if it has ended. 'g' is a grant, and 'f' forwards it. */
static void answer_flow(const struct step_input *in)
{
	struct flow *flow = in->flow;

	if (!flow || !flow->id || flow->over || in->session->socket_count == MAX_FLOWS)
		return;
	struct message answer = { .id = flow->id,
				  .numbers = { has_option(in, 'g'), has_option(in, 'f') },
				  TEXTS(has_option(in, 'f') ? "Basic dTpw" : NULL) };

	if (flow->is_ssh && flow->connected) {
		answer.type = ANSWER_SSH_ENDED;
		answer.numbers[0] = in->bytes.len ? (uint8_t)in->bytes.bytes[0] : 0;
		flow->over = true;
	} else if (!flow->connected && (flow->is_ssh || flow->dial_asked)) {
		answer.type = flow->is_ssh ? ANSWER_SSH_STARTED : ANSWER_CONNECTED;
		answer.fds[0] = pair_with(&flow->server);
		answer.fds[1] = flow->is_ssh ? pair_with(&flow->errors) : -1;
		flow->admitted = flow->connected = true;
		in->session->socket_count++;
	} else if (flow->name_asked && !flow->name_passed) {
		answer.type = ANSWER_NAME_PASSED;
		flow->name_passed = true;
	} else {
		answer.type = ANSWER_ADMITTED;
		flow->admitted = true;
	}
	tell(in->session, answer);
}

static void refuse_flow(const struct step_input *in)
{
	if (!in->flow || !in->flow->id)
		return;
	in->flow->over = true;
	tell(in->session, (struct message){ .type = ANSWER_REFUSED,
					    .id = in->flow->id,
					    .numbers = { in->bytes.len ? 502 : 403 },
					    TEXTS(in->bytes.len ? "" : "rule", "problem", "") });
}

static void answer_credential(const struct step_input *in)
{
	const char *login = in->bytes.len ? NULL : "Bearer " GIT_LOGIN;

	if (in->session->credential_asked)
		tell(in->session, (struct message){ .type = ANSWER_CREDENTIAL,
						    TEXTS(HTTP_REMOTE, login, "there is none") });
	in->session->credential_asked = false;
}

static void grant(const struct step_input *in)
{
	tell(in->session, (struct message){ .type = ORDER_GRANT,
					    TEXTS(SSH_REMOTE, "http://lfs.test/r", "Token abc") });
}

/* The worker makes its CA at once. */
static void restart(const struct step_input *in)
{
	tell(in->session, (struct message){ .type = ORDER_START,
					    .numbers = { AUDIENCE_ALL, true },
					    TEXTS("t") });
}

/* No bytes shut the peer's side, "!" closes it, and a leading '*' repeats them in bulk. */
static void speak(struct endpoint *peer, struct span bytes)
{
	AUTO_BUF struct buf out = { 0 };

	if (!peer || peer->fd < 0)
		return;
	if (!bytes.len) {
		shutdown(peer->fd, SHUT_WR);
		return;
	}
	if (bytes.len == 1 && *bytes.bytes == '!') {
		fd_close(&peer->fd);
		return;
	}
	do
		buf_add(&out, bytes.bytes, bytes.len);
	while (*bytes.bytes == '*' && out.len < BULK_BYTES);
	ssize_t sent = send(peer->fd, out.data, out.len, MSG_NOSIGNAL);
	peer->sent += sent > 0 ? (size_t)sent : 0;
}

static void speak_as_client(const struct step_input *in)
{
	speak(in->client, in->bytes);
}

static void speak_as_server(const struct step_input *in)
{
	speak(in->flow ? &in->flow->server : NULL, in->bytes);
}

static void speak_as_ssh(const struct step_input *in)
{
	speak(in->flow ? &in->flow->errors : NULL, in->bytes);
}

/* Brings every time limit forward. The worker acts on them in settle(). */
static void pass_time(const struct step_input *in)
{
	CONN_EACH(conn, in->session->proxy)
		conn->deadline_ms = conn->deadline_ms != 0;
}

static const struct {
	char letter;
	void (*act)(const struct step_input *in);
} actions[] = {
	{ 'n', add_client },   { 'c', speak_as_client }, { 's', speak_as_server },
	{ 'e', speak_as_ssh }, { 'a', answer_flow },	 { 'd', refuse_flow },
	{ 'g', grant },	       { 'k', restart },	 { 'u', answer_credential },
	{ 'i', switch_rules }, { 'r', switch_calls },	 { 't', pass_time },
};

/* Returns whether the worker still holds its end. */
static bool listen_to(struct endpoint *peer)
{
	return peer->fd >= 0 && fuzz_receive(peer->fd, &peer->received);
}

static void settle(struct session *session)
{
	session->unsettled = 0;
	CONN_EACH(conn, session->proxy)
		conn_tick(conn);
	for (int turn = 0; turn < 2; turn++)
		uv_run(&loop, UV_RUN_NOWAIT);
	link_flush(&session->proxy->link);
	serve_all(session);

	uv_mutex_lock(&session->lock);
	for (size_t i = 0; i < session->client_count; i++)
		listen_to(&session->clients[i]);
	for (size_t i = 0; i < session->flow_count; i++) {
		struct flow *flow = &session->flows[i];

		REQUIRE(!listen_to(&flow->server) || !flow->ended);
	}
	/* A connection has a server only from its own flow's ANSWER_CONNECTED until its END. */
	CONN_EACH(conn, session->proxy) {
		if (conn->flow.id)
			REQUIRE(live_flow(session, conn->flow.id)->connected ||
				!conn->server.watch);
		else
			REQUIRE(!conn->server.watch || !conn->target.port);
	}
	uv_mutex_unlock(&session->lock);
}

static void play(struct session *session, struct span step)
{
	struct step_input in = { .session = session };
	bool settles = true;
	size_t back = 1;

	for (; step.len && (*step.bytes == '<' || *step.bytes == '&'); step.bytes++, step.len--) {
		back += *step.bytes == '<';
		settles &= *step.bytes != '&';
	}
	for (size_t i = 0; step.len && i < ARRAY_LEN(actions); i++) {
		if (actions[i].letter != *step.bytes)
			continue;
		uv_mutex_lock(&session->lock);
		in.bytes = (struct span){ step.bytes + 1, step.len - 1 };
		if (back <= session->client_count)
			in.client = &session->clients[session->client_count - back];
		if (back <= session->flow_count)
			in.flow = &session->flows[session->flow_count - back];
		actions[i].act(&in);
		/* What the worker leaves unread must fit into its socket. */
		settles |= ++session->unsettled == MAX_UNSETTLED;
		uv_mutex_unlock(&session->lock);
		if (settles)
			settle(session);
	}
}

static void start(struct session *session)
{
	int ends[2];

	REQUIRE(uv_mutex_init(&session->lock) == 0);
	REQUIRE(uv_socketpair(SOCK_STREAM, 0, ends, 0, UV_NONBLOCK_PIPE) == 0);
	session->watch = (struct watch){ .fd = ends[0], .writable = true };
	session->link = (struct link){ .watch = &session->watch, .peer = PEER_WORKER };
	session->proxy = proxy_start(&loop, ends[1], FLOW_SLOTS);
	REQUIRE(session->proxy);

	tell(session,
	     (struct message){ .type = ORDER_PLACEHOLDER,
			       TEXTS("KEY", "key.test", "source", REAL_VALUE, "stand-in-1") });
	switch_rules(&(struct step_input){ .session = session });
	tell(session,
	     (struct message){ .type = ORDER_START, .numbers = { AUDIENCE_ALL }, TEXTS("t") });
	for (size_t i = 0; i < ARRAY_LEN(listeners); i++)
		tell(session, (struct message){ .type = ORDER_LISTEN,
						.numbers = { i ? LOCAL_PORT : 0 },
						.fds = { dup(listeners[i]) } });
}

static bool was_sent(const struct endpoint *peer, const char *text)
{
	return memmem(buf_str(&peer->received), peer->received.len, text, strlen(text));
}

/* The user's credentials go only to their own hosts. `host` is "" for a peer that is no server. */
static void finish_peer(struct endpoint *peer, const char *host)
{
	REQUIRE(!listen_to(peer));
	REQUIRE(!was_sent(peer, REAL_VALUE) || text_among(host, "key.test"));
	REQUIRE(!was_sent(peer, GIT_LOGIN) || text_among(host, "git.test"));
	fd_close(&peer->fd);
	buf_release(&peer->received);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct span rest = { (const char *)data, len };
	struct session session = { 0 };
	uv_thread_t thread;

	if (!addresses[0].sun_family)
		set_up();
	size_t descriptors = fuzz_open_descriptors();

	start(&session);
	REQUIRE(uv_thread_create(&thread, serve_in_background, &session) == 0);
	settle(&session);
	while (rest.len)
		play(&session, fuzz_cut(&rest, '|'));
	settle(&session);
	proxy_stop(session.proxy);
	proxy_release(session.proxy);
	uv_thread_join(&thread);

	REQUIRE(!session.link.in.len);
	for (size_t i = 0; i < session.flow_count; i++) {
		struct flow *flow = &session.flows[i];

		REQUIRE(flow->ended || !flow->id);
		finish_peer(&flow->server, flow->target.host);
		finish_peer(&flow->errors, "");
	}
	for (size_t i = 0; i < session.client_count; i++)
		finish_peer(&session.clients[i], "");
	free(session.flows);
	fd_close(&session.watch.fd);
	session.link.watch = NULL;
	link_close(&session.link);
	uv_mutex_destroy(&session.lock);
	REQUIRE(fuzz_open_descriptors() == descriptors);
	return 0;
}
