#include "proxy/inspect/push_gate.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/pushed_branches.h"
#include "policy/push_rules.h"
#include "wire/pktline.h"

#define REF_MAX 1024
#define MAX_COMMANDS 2000
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64

struct command {
	enum push_action action;
	char *ref;
	struct push_verdict verdict;
};

struct pushgate {
	const struct proxy_config *config;
	char *remote;
	struct target target;
	enum pushgate_state state;
	const char *problem; /* of a malformed request */

	struct buf request;
	size_t parsed;
	struct command *commands;
	size_t command_count;
	struct strv capabilities;
	bool in_options, has_options;
	bool is_empty; /* a flush alone: git's probe, or a push with nothing to do */

	struct buf answer, report; /* unfinished packets, and those within the side band */
	bool answer_is_garbled;
};

struct pushgate *pushgate_new(const struct proxy_config *config, const char *remote,
			      const struct target *target)
{
	struct pushgate *gate = xcalloc(1, sizeof(*gate));

	gate->config = config;
	gate->remote = xstrdup(remote);
	gate->target = *target;
	return gate;
}

void pushgate_free(struct pushgate *gate)
{
	if (!gate)
		return;
	for (size_t i = 0; i < gate->command_count; i++) {
		free(gate->commands[i].ref);
		push_verdict_release(&gate->commands[i].verdict);
	}
	free(gate->commands);
	free(gate->remote);
	strv_release(&gate->capabilities);
	buf_release(&gate->request);
	buf_release(&gate->answer);
	buf_release(&gate->report);
	free(gate);
}

static void log_push(const struct pushgate *gate, const char *ref, const char *action,
		     const struct push_verdict *verdict)
{
	json_t *event = journal_event(gate->config->journal, "push");

	json_set_text(event, "host", gate->target.host);
	json_object_set_new(event, "port", json_integer(gate->target.port));
	json_set_text(event, "ref", ref);
	json_set_text(event, "action", action);
	json_set_text(event, "verdict", verdict->allowed ? "allow" : "deny");
	json_set_text(event, "rule", verdict->rule);
	json_set_text(event, "source", verdict->source);
	json_set_text(event, "remedy", verdict->remedy);
	journal_add(gate->config->journal, event);
}

static void malformed(struct pushgate *gate, const char *problem)
{
	AUTO_FREE char *remedy = xasprintf("the push %s", problem);

	gate->state = PUSHGATE_MALFORMED;
	gate->problem = problem;
	log_push(gate, NULL, NULL,
		 &(struct push_verdict){ false, "unreadable push", "built-in", remedy });
}

/* The length of the object name that text starts with, or 0. */
static size_t object_name(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return len == SHA1_DIGITS || len == SHA256_DIGITS ? len : 0;
}

/* "OLD NEW REF". Returns what is wrong with it, or NULL. */
static const char *read_command(struct pushgate *gate, const char *line)
{
	size_t digits = object_name(line);

	if (!digits || line[digits] != ' ' || object_name(line + digits + 1) != digits ||
	    line[2 * digits + 1] != ' ')
		return "has a line that is no command";
	const char *ref = line + 2 * digits + 2;
	if (strlen(ref) > REF_MAX || !push_ref_is_valid(ref))
		return "names an invalid ref";
	if (gate->command_count == MAX_COMMANDS)
		return "changes more than 2000 refs";
	/* The server's "ok" names only the ref, so it must stand for one command. */
	for (size_t i = 0; i < gate->command_count; i++)
		if (!strcmp(gate->commands[i].ref, ref))
			return "names a ref twice";
	struct command *command = ARRAY_PUSH(gate->commands, gate->command_count);
	command->ref = xstrdup(ref);
	command->action = strspn(line + digits + 1, "0") == digits ? PUSH_DELETE
			  : strspn(line, "0") == digits		   ? PUSH_CREATE
								   : PUSH_UPDATE;
	return NULL;
}

static const char *read_line(struct pushgate *gate, const char *bytes, size_t len)
{
	len -= bytes[len - 1] == '\n';
	AUTO_FREE char *line = xstrndup(bytes, len);
	const char *shallow = text_after(line, "shallow ");
	size_t used = strlen(line);

	if (!strcmp(line, "push-cert"))
		return "is signed, and projbox does not read certificates; push with --no-signed";
	if (shallow)
		return used == len && object_name(shallow) && !shallow[object_name(shallow)]
			       ? NULL
			       : "has an invalid shallow line";
	if (used < len) {
		AUTO_FREE char *list = xstrndup(bytes + used + 1, len - used - 1);

		/* git takes capabilities from any line, and we would miss push options there. */
		if (gate->command_count || used + 1 + strlen(list) != len)
			return "has capabilities out of place";
		strv_split(&gate->capabilities, list, " \t\r\n\v\f");
	}
	return read_command(gate, line);
}

static bool asked_for(const struct pushgate *gate, const char *capability)
{
	STRV_EACH(word, &gate->capabilities)
		if (text_after(word, capability))
			return true;
	return false;
}

static void write_report(const struct pushgate *gate, const struct push_verdict *options,
			 struct buf *out)
{
	AUTO_BUF struct buf report = { 0 };
	AUTO_BUF struct buf advice = { 0 };

	pktline_add(&report, "unpack ok");
	for (size_t i = 0; i < gate->command_count; i++) {
		const struct command *command = &gate->commands[i];
		const struct push_verdict *verdict = options->allowed ? &command->verdict : options;
		AUTO_FREE char *line =
			xasprintf("ng %s projbox: refused by '%.1024s' (%.1024s); %s", command->ref,
				  verdict->rule, verdict->source, verdict->remedy);
		AUTO_FREE char *escaped = text_escape(line + strlen("ng ") + strlen(command->ref));

		mem_replace(&line, xasprintf("ng %s%s", command->ref, escaped));
		pktline_add(&report, line);
	}
	buf_adds(&report, "0000");
	if (!asked_for(gate, "report-status"))
		buf_resize(&report, 0);
	if (!asked_for(gate, "side-band")) {
		buf_add(out, report.data, report.len);
		return;
	}
	buf_addf(&advice, "projbox: nothing was pushed; only the user can change [git] push, "
			  "outside the sandbox\n");
	pktline_add_band(out, BAND_PROGRESS, &advice);
	pktline_add_band(out, BAND_REPORT, &report);
	buf_adds(out, "0000");
}

/* Decides on each ref, and returns whether all may go. */
static bool judge_commands(struct pushgate *gate)
{
	const struct project *project = gate->config->project;
	AUTO_STRV struct strv agents = { 0 };
	bool allowed = true;
	struct error err;

	if (branches_read(&agents, &project->state, gate->remote, &err) < 0)
		journal_note(gate->config->journal, "error", err.text);
	if (project->repo.branch)
		strv_add(&agents, project->repo.branch);
	for (size_t i = 0; i < gate->command_count; i++) {
		struct command *command = &gate->commands[i];

		command->verdict = push_decide(gate->config->judge->policy, command->action,
					       command->ref, strv_has(&agents, command->ref));
		allowed = allowed && command->verdict.allowed;
	}
	return allowed;
}

static void decide(struct pushgate *gate, struct buf *out)
{
	static const char *const actions[] = {
		[PUSH_CREATE] = "create", [PUSH_UPDATE] = "update", [PUSH_DELETE] = "delete"
	};
	AUTO(push_verdict_release) struct push_verdict options = { .allowed = true };

	if (gate->has_options) {
		options = push_decide(gate->config->judge->policy, PUSH_OPTION, NULL, false);
		log_push(gate, PUSH_OPTIONS, "option", &options);
	}
	bool allowed = judge_commands(gate) && options.allowed;
	for (size_t i = 0; i < gate->command_count; i++) {
		struct command *command = &gate->commands[i];

		if (!allowed && command->verdict.allowed) {
			push_verdict_release(&command->verdict);
			command->verdict = (struct push_verdict){
				false, xstrdup("all or nothing"), xstrdup("built-in"),
				xstrdup("push it again without what else was refused")
			};
		}
		log_push(gate, command->ref, actions[command->action], &command->verdict);
	}
	gate->state = allowed ? PUSHGATE_ALLOWED : PUSHGATE_REFUSED;
	gate->is_empty = !gate->command_count;
	if (allowed)
		buf_add(out, gate->request.data, gate->is_empty ? gate->parsed : gate->request.len);
	else
		write_report(gate, &options, out);
}

static void read_packet(struct pushgate *gate, const char *data, size_t len, struct buf *out)
{
	const char *problem;

	if (len && gate->in_options)
		gate->has_options = true;
	else if (len && (problem = read_line(gate, data, len)))
		malformed(gate, problem);
	else if (!len && !gate->in_options && asked_for(gate, "push-options"))
		gate->in_options = true;
	else if (!len)
		decide(gate, out);
}

static void read_request(struct pushgate *gate, struct buf *out)
{
	while (gate->state == PUSHGATE_READING) {
		const char *packet = buf_str(&gate->request) + gate->parsed;
		int size = pktline_length(packet, gate->request.len - gate->parsed);

		if (size == 0)
			return;
		if (size < 0)
			malformed(gate, "is not made of git's packets");
		else if ((gate->parsed += (size_t)size) > PUSHGATE_MAX_BYTES)
			malformed(gate, "has over 1 MiB of commands");
		else
			read_packet(gate, packet + PKT_HEAD, (size_t)size - PKT_HEAD, out);
	}
	buf_release(&gate->request);
}

static enum pushgate_state conclude(const struct pushgate *gate, struct error *err)
{
	if (gate->state == PUSHGATE_MALFORMED) {
		error_set(err, "the push %s", gate->problem);
		error_hint(err, "nothing was sent to the server");
	}
	return gate->state;
}

enum pushgate_state pushgate_feed(struct pushgate *gate, const void *bytes, size_t len,
				  struct buf *out, struct error *err)
{
	if (gate->state == PUSHGATE_READING) {
		buf_add(&gate->request, bytes, len);
		read_request(gate, out);
	} else if (gate->state == PUSHGATE_ALLOWED && !gate->is_empty) {
		buf_add(out, bytes, len);
	}
	return conclude(gate, err);
}

enum pushgate_state pushgate_finish(struct pushgate *gate, struct error *err)
{
	if (gate->state == PUSHGATE_READING)
		malformed(gate, "ends before its commands do");
	return conclude(gate, err);
}

struct confirmed {
	struct strv created, deleted;
};

static void read_status(const struct pushgate *gate, const char *data, size_t len,
			struct confirmed *confirmed)
{
	AUTO_FREE char *line = xstrndup(data, len - (data[len - 1] == '\n'));
	const char *ref = text_after(line, "ok ");

	for (size_t i = 0; ref && text_after(ref, "refs/heads/") && i < gate->command_count; i++) {
		const struct command *command = &gate->commands[i];

		if (command->action != PUSH_UPDATE && !strcmp(command->ref, ref))
			strv_add(command->action == PUSH_CREATE ? &confirmed->created
								: &confirmed->deleted,
				 ref);
	}
}

/* An advertisement's lines start with an object name, so they pass for neither band nor status. */
static void read_answer(struct pushgate *gate, struct buf *packets, struct confirmed *confirmed)
{
	size_t at = 0;
	int size;

	for (; (size = pktline_length(buf_str(packets) + at, packets->len - at)) > 0;
	     at += (size_t)size) {
		const char *data = packets->data + at + PKT_HEAD;

		if (size > PKT_HEAD && *data == BAND_REPORT && packets == &gate->answer)
			buf_add(&gate->report, data + 1, (size_t)size - PKT_HEAD - 1);
		else if (size > PKT_HEAD)
			read_status(gate, data, (size_t)size - PKT_HEAD, confirmed);
	}
	buf_drop(packets, at);
	gate->answer_is_garbled = gate->answer_is_garbled || size < 0;
}

void pushgate_observe(struct pushgate *gate, const void *bytes, size_t len)
{
	struct confirmed confirmed = { 0 };
	struct error err;

	if (gate->answer_is_garbled)
		return;
	buf_add(&gate->answer, bytes, len);
	read_answer(gate, &gate->answer, &confirmed);
	read_answer(gate, &gate->report, &confirmed);
	if (gate->state == PUSHGATE_ALLOWED && (confirmed.created.len || confirmed.deleted.len) &&
	    branches_change(&gate->config->project->state, gate->remote, &confirmed.created,
			    &confirmed.deleted, &err) < 0)
		journal_note(gate->config->journal, "error", err.text);
	strv_release(&confirmed.created);
	strv_release(&confirmed.deleted);
}
