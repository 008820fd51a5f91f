#include "monitor/ssh.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/uvwrite.h"
#include "monitor/ssh_request.h"
#include "proxy/inspect/push_gate.h"

#define BACKLOG_MAX (256 * KIB)
#define MAX_PROCESSES 64
#define MAX_SESSIONS (2 * MAX_PROCESSES)
#define MAX_GRANT_BYTES (64 * KIB)

enum phase { PHASE_ASKING, PHASE_PENDING, PHASE_RUNNING, PHASE_ENDED };

struct session {
	uv_tcp_t client;
	struct sshrelay *relay;
	struct session *next;
	enum phase phase;
	struct buf input; /* what came before ssh started */
	json_t *asked;
	bool input_ended;

	struct target target;
	struct resolver *resolver;
	struct answer answer; /* the target's addresses, once it has been looked up */
	bool is_looked_up, awaits_lookup;
	char *remote;
	enum ssh_service service;
	struct subprocess *ssh;
	struct pushgate *gate;
	bool refused;	  /* by the gate */
	struct buf grant; /* the output of git-lfs-authenticate */

	const char *verdict;
	char *rule, *source, *remedy;
	uint64_t sent, received;
};

struct sshrelay {
	const struct proxy_config *config;
	struct lender *lender;
	struct session *sessions;
	size_t processes;
	char *room; /* for reading */
};

struct sshrelay *sshrelay_new(const struct proxy_config *config, struct lender *lender)
{
	struct sshrelay *relay = xcalloc(1, sizeof(*relay));

	relay->config = config;
	relay->lender = lender;
	return relay;
}

void sshrelay_environment(const struct sshrelay *relay, int port, const char *token,
			  struct strv *env)
{
	if (settings_is(&relay->config->judge->policy->settings, KEY_LEND, "no"))
		return;
	AUTO_FREE char *self = os_own_executable();
	AUTO_FREE char *word = text_shell_word(self ? self : "projbox");
	AUTO_FREE char *command = xasprintf("%s --ssh %d %s", word, port, token);

	env_set(env, "GIT_SSH_COMMAND", command);
	env_set(env, "GIT_SSH_VARIANT", "ssh");
}

static void note(struct session *session, const char *verdict, const char *rule, const char *source,
		 const char *remedy)
{
	session->verdict = verdict;
	mem_replace(&session->rule, xstrdup(rule));
	mem_replace(&session->source, xstrdup(source));
	mem_replace(&session->remedy, xstrdup(remedy));
}

/* Ends ssh, and logs the connection. */
static void stop(struct session *session)
{
	struct journal *journal = session->relay->config->journal;

	session->relay->processes -= session->ssh != NULL;
	subprocess_free(session->ssh);
	session->ssh = NULL;
	if (session->phase != PHASE_ENDED && session->verdict) {
		json_t *event = journal_event(journal, "connect");

		json_set_text(event, "host", session->target.host);
		json_object_set_new(event, "port", json_integer(session->target.port));
		json_set_text(event, "verdict", session->verdict);
		json_set_text(event, "rule", session->rule);
		json_set_text(event, "source", session->source);
		json_set_text(event, "remedy", session->remedy);
		json_object_set_new(event, "sent", json_integer((json_int_t)session->sent));
		json_object_set_new(event, "received", json_integer((json_int_t)session->received));
		journal_add(journal, event);
	}
	session->phase = PHASE_ENDED;
}

static void on_closed(uv_handle_t *handle)
{
	struct session *session = handle->data;

	note(session, NULL, NULL, NULL, NULL);
	buf_release(&session->input);
	buf_release(&session->grant);
	json_decref(session->asked);
	pushgate_free(session->gate);
	free(session->remote);
	free(session);
}

static void drop(struct session *session)
{
	struct session **link = &session->relay->sessions;

	stop(session);
	while (*link != session)
		link = &(*link)->next;
	*link = session->next;
	uv_close((uv_handle_t *)&session->client, on_closed);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
	struct sshrelay *relay = ((struct session *)handle->data)->relay;

	(void)suggested;
	if (!relay->room)
		relay->room = xrealloc(NULL, 64 * KIB);
	*room = uv_buf_init(relay->room, 64 * KIB);
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *room);

/*
 * Reads from each side only while the other keeps up, and closes when all is said. Closing before
 * the client's own end would reset the connection, and lose the exit status.
 */
static void pace(void *context)
{
	struct session *session = context;
	uv_stream_t *client = (uv_stream_t *)&session->client;
	size_t unsent = uv_stream_get_write_queue_size(client);

	if (session->phase == PHASE_ENDED && session->input_ended && !unsent) {
		drop(session);
		return;
	}
	if (session->ssh)
		subprocess_pause(session->ssh, unsent > BACKLOG_MAX || session->awaits_lookup);
	if (session->input_ended || session->phase == PHASE_PENDING ||
	    (session->ssh &&
	     (session->awaits_lookup || subprocess_backlog(session->ssh) > BACKLOG_MAX)))
		uv_read_stop(client);
	else
		uv_read_start(client, on_allocate, on_read);
}

static void on_written(uv_stream_t *stream, int status)
{
	if (status < 0)
		drop(stream->data);
	else
		pace(stream->data);
}

static void send_frame(struct session *session, enum frame_type type, const char *bytes, size_t len)
{
	AUTO_BUF struct buf frame = { 0 };

	buf_addc(&frame, (char)type);
	for (int shift = 24; shift >= 0; shift -= 8)
		buf_addc(&frame, (char)(len >> shift));
	buf_add(&frame, bytes, len);
	uvwrite_copy((uv_stream_t *)&session->client, frame.data, frame.len, on_written);
}

static void finish(struct session *session, int status)
{
	stop(session);
	send_frame(session, FRAME_EXIT, &(char){ (char)status }, 1);
}

static void fail(struct session *session, const struct error *err)
{
	AUTO_FREE char *text = text_escape(err->text);
	AUTO_FREE char *hint = text_escape(err->hint);
	AUTO_FREE char *message = xasprintf("projbox: %s\n%s%s%s", text, *hint ? "hint: " : "",
					    hint, *hint ? "\n" : "");

	send_frame(session, FRAME_STDERR, message, strlen(message));
	finish(session, EXIT_SSH);
}

/* For what goes wrong after the host was allowed. */
static void fail_allowed(struct session *session, const struct error *err)
{
	session->verdict = "error";
	mem_replace(&session->remedy, xstrdup(*err->hint ? err->hint : err->text));
	fail(session, err);
}

/* The header stays with the lender, which adds it to git-lfs's requests. */
static int pass_grant(struct session *session, struct error *err)
{
	AUTO_JSON json_t *grant = json_loadb(buf_str(&session->grant), session->grant.len, 0, NULL);
	json_t *header = json_object_get(grant, "header");
	const char *authorization = NULL;

	for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at))
		if (text_among(json_object_iter_key(at), "authorization"))
			authorization = json_string_value(json_object_iter_value(at));
	if (lender_grant(session->relay->lender, session->remote, json_text(grant, "href"),
			 authorization, err) < 0)
		return -1;
	AUTO_JSON json_t *reply = json_pack("{sO sO* sO*}", "href", json_object_get(grant, "href"),
					    "expires_in", json_object_get(grant, "expires_in"),
					    "expires_at", json_object_get(grant, "expires_at"));
	AUTO_FREE char *text = json_dumps(reply, JSON_COMPACT);
	send_frame(session, FRAME_STDOUT, text, strlen(text));
	return 0;
}

static void on_ssh_output(void *context, int stream, const char *bytes, size_t len)
{
	struct session *session = context;

	if (stream == STDERR_FILENO) {
		send_frame(session, FRAME_STDERR, bytes, len);
	} else if (session->service != SSH_LFS_AUTHENTICATE) {
		if (session->gate)
			pushgate_observe(session->gate, bytes, len);
		send_frame(session, FRAME_STDOUT, bytes, len);
	} else if (session->grant.len < MAX_GRANT_BYTES) {
		buf_add(&session->grant, bytes, len);
	}
	session->received += stream == STDOUT_FILENO ? len : 0;
	pace(session);
}

static void on_ssh_ended(void *context, int status)
{
	struct session *session = context;
	struct error err;

	if (status == EXIT_SSH && !session->received) {
		AUTO_FREE char *word = text_shell_word(session->remote);

		error_set(&err,
			  "your ssh, which runs outside the sandbox and cannot prompt, failed");
		error_hint(
			&err,
			"outside the sandbox, load the key with ssh-add and accept the host's key, "
			"until this asks nothing: git ls-remote %s",
			word);
		fail_allowed(session, &err);
	} else if (status == 0 && session->service == SSH_LFS_AUTHENTICATE &&
		   pass_grant(session, &err) < 0) {
		fail_allowed(session, &err);
	} else if (!session->refused || session->input_ended) {
		finish(session, status);
	} else {
		/* git reads the report only once it has written its whole pack. */
		session->relay->processes--;
		subprocess_free(session->ssh);
		session->ssh = NULL;
	}
	pace(session);
}

static void forward(struct session *session, const char *bytes, size_t len)
{
	subprocess_write(session->ssh, bytes, len);
	session->sent += len;
}

static void take_input(struct session *session, const char *bytes, size_t len)
{
	AUTO_BUF struct buf out = { 0 };
	struct error err;

	if (session->refused || session->service == SSH_LFS_AUTHENTICATE)
		return;
	if (!session->gate) {
		forward(session, bytes, len);
		return;
	}
	enum pushgate_state state = pushgate_feed(session->gate, bytes, len, &out, &err);
	if (state == PUSHGATE_ALLOWED) {
		forward(session, out.data, out.len);
	} else if (state == PUSHGATE_MALFORMED) {
		fail(session, &err);
	} else if (state == PUSHGATE_REFUSED) {
		/* To the server, this becomes a push with nothing to do. */
		session->refused = true;
		subprocess_write(session->ssh, "0000", 4);
		subprocess_end_input(session->ssh);
		send_frame(session, FRAME_STDOUT, out.data, out.len);
	}
}

static int start_ssh(struct session *session, const struct sshrequest *request, struct error *err)
{
	static const struct subprocess_events events = { on_ssh_output, pace, on_ssh_ended };
	const struct proxy_config *config = session->relay->config;
	AUTO_STRV struct strv argv = { 0 };
	AUTO_STRV struct strv env = { 0 };

	if (session->relay->processes == MAX_PROCESSES)
		return error_set(err, "%d ssh connections are open already", MAX_PROCESSES);
	if (sshrequest_command(request, config->project, &argv, &env, err) < 0)
		return -1;
	if (!(session->ssh = subprocess_start(config->loop, &argv, &env, 0, &events, session, err)))
		return -1;
	session->relay->processes++;
	session->phase = PHASE_RUNNING;
	session->service = request->service;
	session->remote = xstrdup(request->lent->name);
	if (request->service == SSH_PUSH)
		session->gate = pushgate_new(config, session->remote, &session->target);
	return 0;
}

/*
 * ssh does its own look-up and may use any of the name's addresses, so one that is denied refuses
 * the remote. The address guards do not apply: the user chose the host, and ssh checks its key. A
 * name that has no address here passes, since a jump host may know it.
 */
static int judge_addresses(struct session *session, struct verdict *verdict, struct error *err)
{
	const struct judge *judge = session->relay->config->judge;
	const struct target *target = &session->target;

	session->awaits_lookup = false;
	if (target->is_address || !decide_denies_addresses(judge, target->port))
		return 0;
	if (!session->is_looked_up) {
		int found = resolver_get(session->resolver, target->host, &session->answer, err);

		if (found < 0 && err->code != ENOENT)
			return -1;
		session->is_looked_up = found != 0;
		session->awaits_lookup = !found;
	}
	if (session->awaits_lookup)
		verdict->reason = REASON_PENDING;
	for (size_t i = 0; i < session->answer.count; i++) {
		struct verdict by_address =
			decide_address(judge, verdict, &session->answer.addresses[i], target->port);

		if (by_address.reason == REASON_DENIED) {
			*verdict = by_address;
			break;
		}
	}
	return 0;
}

/* Called for the request, and again whenever the rules change or a look-up ends. */
static void decide(struct session *session)
{
	const struct judge *judge = session->relay->config->judge;
	AUTO(sshrequest_release) struct sshrequest request = { 0 };
	struct error err;
	bool lent = sshrequest_match(&request, judge->policy, session->asked, &err);

	session->target = request.target;
	if (!lent) {
		note(session, "deny", request.refusal.rule, request.refusal.source,
		     request.refusal.remedy);
		fail(session, &err);
		return;
	}
	struct verdict verdict = decide_host(judge, &session->target);
	bool is_admitted = verdict.reason == REASON_ALLOWED ||
			   (verdict.reason == REASON_PENDING && session->phase == PHASE_RUNNING);

	if (is_admitted && judge_addresses(session, &verdict, &err) < 0) {
		fail_allowed(session, &err);
	} else if (verdict.reason == REASON_PENDING) {
		session->phase = session->phase == PHASE_RUNNING ? PHASE_RUNNING : PHASE_PENDING;
	} else if (verdict.reason != REASON_ALLOWED) {
		AUTO_FREE char *remedy = decide_remedy(&verdict, &session->target, NULL);

		note(session, "deny", verdict.rule, verdict.source, remedy);
		error_set(&err, "%s:%d is refused by '%s' (%s)", session->target.host,
			  session->target.port, verdict.rule, verdict.source);
		error_hint(&err, "%s", remedy);
		fail(session, &err);
	} else if (session->phase != PHASE_RUNNING) {
		note(session, "allow", verdict.rule, verdict.source, NULL);
		if (start_ssh(session, &request, &err) < 0)
			fail_allowed(session, &err);
		else
			take_input(session, buf_str(&session->input), session->input.len);
	}
}

static void take_request(struct session *session, const char *bytes, size_t len)
{
	struct buf *input = &session->input;
	struct error err;

	buf_add(input, bytes, len);
	const char *end = memchr(input->data, '\n', input->len);
	if (end && end < input->data + SSHREQUEST_MAX_BYTES) {
		session->asked = json_loadb(input->data, (size_t)(end - input->data), 0, NULL);
		buf_drop(input, (size_t)(end - input->data) + 1);
		decide(session);
	} else if (input->len >= SSHREQUEST_MAX_BYTES) {
		error_set(&err, "the ssh command is longer than 16 KiB");
		fail(session, &err);
	}
}

static void end_input(struct session *session)
{
	session->input_ended = true;
	if (session->ssh)
		subprocess_end_input(session->ssh);
	else if (session->phase != PHASE_ENDED)
		finish(session, session->refused ? 0 : EXIT_SSH);
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *room)
{
	struct session *session = stream->data;

	if (len < 0 && len != UV_EOF) {
		drop(session);
		return;
	}
	if (len == UV_EOF)
		end_input(session);
	else if (len && session->phase == PHASE_ASKING)
		take_request(session, room->base, (size_t)len);
	else if (session->phase == PHASE_RUNNING)
		take_input(session, room->base, (size_t)len);
	pace(session);
}

bool sshrelay_is_full(const struct sshrelay *relay)
{
	int count = 0;

	for (const struct session *session = relay->sessions; session; session = session->next)
		count++;
	return count >= MAX_SESSIONS;
}

void sshrelay_take(struct sshrelay *relay, struct resolver *resolver, int client)
{
	struct session *session = xcalloc(1, sizeof(*session));

	session->relay = relay;
	session->resolver = resolver;
	session->next = relay->sessions;
	relay->sessions = session;
	uv_tcp_init(relay->config->loop, &session->client);
	session->client.data = session;
	if (uv_tcp_open(&session->client, client) < 0) {
		close(client);
		drop(session);
		return;
	}
	uv_tcp_nodelay(&session->client, 1);
	if (uvwrite_copy((uv_stream_t *)&session->client, SSHREQUEST_READY,
			 strlen(SSHREQUEST_READY), on_written) < 0)
		drop(session);
}

void sshrelay_recheck(struct sshrelay *relay)
{
	for (struct session *session = relay->sessions, *next; session; session = next) {
		next = session->next;
		if (session->phase == PHASE_PENDING || session->phase == PHASE_RUNNING) {
			decide(session);
			pace(session);
		}
	}
}

void sshrelay_free(struct sshrelay *relay)
{
	if (!relay)
		return;
	while (relay->sessions)
		drop(relay->sessions);
	free(relay->room);
	free(relay);
}
