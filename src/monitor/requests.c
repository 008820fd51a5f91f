/*
 * Everything that the worker can ask for. Assume that it is hostile: each field is within its
 * bounds in ipc/protocol.c, and nothing more is known of it.
 */

#include "monitor/ca_bundle.h"
#include "monitor/state.h"
#include "repo/reader.h"

static void send_result(struct monitor *monitor, const char *text)
{
	link_send(&monitor->link, MESSAGE(ANSWER_RESULT, TEXTS(text)));
}

static void serve_open(struct monitor *monitor, const struct message *request)
{
	struct target target;
	struct flow *flow = NULL;
	bool is_valid = target_read(&target, request->texts[0], (int)request->numbers[0]);

	if (is_valid && inside_serve(monitor, request->id, &target))
		return;
	if (!is_valid || !(flow = flow_new(monitor, request->id))) {
		monitor_fail(monitor, "sent OPEN with an invalid host or id");
		return;
	}
	monitor->saw_other_port |= target.port != 80 && target.port != 443;
	flow->target = target;
	flow->from_git = request->numbers[1];
	flow->plain_http = request->numbers[2];
	flow->dials_at_once = request->numbers[3];
	flow_review(flow);
}

/* A request for a flow that is gone is ignored: the worker may not have seen our refusal yet. */
static void serve_dial(struct monitor *monitor, const struct message *request)
{
	struct flow *flow = flow_find(monitor, request->id);

	if (flow && flow->state == FLOW_ADMITTED)
		dial_advance(flow);
}

static void serve_check_name(struct monitor *monitor, const struct message *request)
{
	struct flow *flow = flow_find(monitor, request->id);

	if (!flow || flow->state != FLOW_OPEN || flow->ssh || flow->server_name.port)
		return;
	flow->decrypted = request->numbers[0];
	if (target_read(&flow->server_name, request->texts[0], flow->target.port))
		flow_review(flow);
	else
		monitor_fail(monitor, "sent CHECK_NAME with an invalid host");
}

/* The worker only chooses a remote and a service. ssh's arguments come from the policy. */
static void serve_ssh(struct monitor *monitor, const struct message *request)
{
	struct flow *flow = flow_new(monitor, request->id);

	if (!flow) {
		monitor_fail(monitor, "sent SSH with an invalid id");
		return;
	}
	flow->ssh = xcalloc(1, sizeof(*flow->ssh));
	*flow->ssh = (struct flow_ssh){ .remote = xstrdup(request->texts[0]),
					.service = (enum ssh_service)request->numbers[0],
					.uploads = request->numbers[1],
					.errors = -1,
					.protocol = (int)request->numbers[2] - 1,
					.reply = -1 };
	flow_review(flow);
}

static void serve_end(struct monitor *monitor, const struct message *request)
{
	const uint64_t *numbers = request->numbers;
	char *const *texts = (char *const *)request->texts;
	struct refusal reported = { .rule = numbers[0] == OUTCOME_DENIED ? texts[1] : NULL,
				    .source = texts[2],
				    .problem = texts[3],
				    .remedy = *texts[4] ? texts[4] : NULL };
	const struct refusal *refusal = numbers[0] == OUTCOME_DONE ? NULL : &reported;
	struct flow *flow = flow_find(monitor, request->id);
	struct target named;

	if (!target_read(&named, texts[0], flow ? flow->target.port : (int)numbers[4]))
		named = (struct target){ 0 };
	if (flow) {
		/* On a local port, only the client's request shows how it spells this machine. */
		if (target_is_localhost(&flow->target) && target_is_localhost(&named))
			flow->target = named;
		flow_log(flow, refusal, numbers[2], numbers[3]);
		flow_free(flow, numbers[1]);
	} else if (!request->id) {
		flow_log(&(struct flow){ monitor, .target = named }, refusal, numbers[2],
			 numbers[3]);
	} else {
		lent_commands_cancel(monitor, request->id);
	}
}

static void serve_log_note(struct monitor *monitor, const struct message *request)
{
	journal_note(monitor->config.journal, "proxy", request->texts[0]);
}

/* git asked a lent repository's server for another repository, and had no login for it. */
static void advise_fetch(struct monitor *monitor, const struct target *target, const char *path)
{
	const struct policy *policy = monitor_policy(monitor);
	const char *end = strstr(path, "/info/refs?");

	for (const struct lent *lent = policy->lent;
	     end && lent < policy->lent + policy->lent_count; lent++) {
		if (!target_same(&lent->target, target))
			continue;
		AUTO_FREE char *authority = lent->url.has_port
						    ? url_authority(target->host, target->port)
						    : xstrdup(target->host);
		AUTO_FREE char *url = xasprintf("%s://%s%.*s", lent->url.scheme, authority,
						(int)(end - path), path);
		AUTO_FREE char *cure = verdict_grant("--fetch", url, false);
		AUTO_FREE char *advice = xasprintf(
			"%.300s wanted a login, and your identity is not lent to it; %.500s", url,
			cure);

		journal_note(monitor->config.journal, "advice", advice);
		return;
	}
}

static void serve_log_request(struct monitor *monitor, const struct message *request)
{
	static const char *const fields[] = { "method", "path", "rule", "source" };
	const char *remedy = message_optional(request, 5);
	bool is_401 = request->numbers[1];
	struct target target;

	if (!target_read(&target, request->texts[0], (int)request->numbers[0]))
		return;
	if (is_401 && *request->texts[2]) {
		advise_fetch(monitor, &target, request->texts[2]);
		return;
	}
	json_t *event = journal_host_event(monitor->config.journal, is_401 ? "reply" : "request",
					   target.host, target.port);
	if (is_401) {
		json_set_text(event, "message", "401 Unauthorized");
	} else {
		json_set_text(event, "verdict", remedy ? "deny" : "allow");
		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			json_set_text(event, fields[i], request->texts[1 + i]);
		json_set_text(event, "remedy", remedy);
	}
	journal_add(monitor->config.journal, event);
}

static void serve_ready(struct monitor *monitor, const struct message *request)
{
	AUTO_FREE char *what = xasprintf("cannot start: %s", request->texts[0]);

	monitor->ready = true;
	if (*request->texts[0])
		monitor_fail(monitor, what);
}

static void serve_pong(struct monitor *monitor, const struct message *request)
{
	(void)request;
	monitor->unanswered_pings = 0;
}

static void serve_explain(struct monitor *monitor, const struct message *request)
{
	const struct monitor_config *config = &monitor->config;
	AUTO_FREE char *answer =
		config->answer ? config->answer(config->context, request->texts[0]) : NULL;

	send_result(monitor, answer);
}

static void serve_browse(struct monitor *monitor, const struct message *request)
{
	send_result(monitor, browser_open(monitor, request->texts[0]));
}

/* The CA is trusted inside the sandbox alone, and the worker keeps its key. */
static void serve_authority(struct monitor *monitor, const struct message *request)
{
	struct error err = { .text = "this run takes no further certificate authority" };

	if (monitor->audience != AUDIENCE_NONE && !monitor->has_authority &&
	    trust_files_write(monitor, request->texts[0], &err) == 0) {
		monitor->has_authority = true;
		*err.text = '\0';
	}
	send_result(monitor, err.text);
}

static void serve_roots(struct monitor *monitor, const struct message *request)
{
	AUTO_FREE char *pem = roots_for_servers(monitor->config.project);

	(void)request;
	send_result(monitor, pem);
}

/* The worker learns the user's secrets only if the policy has it search requests for them. */
static void serve_secrets(struct monitor *monitor, const struct message *request)
{
	const struct project *project = monitor->config.project;
	const struct policy *policy = monitor_policy(monitor);
	struct secrets *secrets = &monitor->secrets;
	AUTO_STRV struct strv texts = { 0 };

	(void)request;
	if (!policy->requests.hosts[RULE_SCAN].len || secrets->were_sent) {
		send_result(monitor, NULL);
		return;
	}
	secrets->were_sent = true;
	secrets_collect(secrets, project, &policy->settings);
	reader_close();
	STRV_EACH(omission, &secrets->omissions)
		journal_note(monitor->config.journal, "error", omission);
	for (size_t i = 0; i < secrets->len; i++) {
		const struct secret *secret = &secrets->items[i];
		const char *owner = secrets_is_agents(project->agent, secret->name) ? "agent" : "";

		strv_add_all(&texts, (const char *[]){ secret->name, secret->value, secret->kind,
						       owner, NULL });
	}
	secrets_add_agent_hosts(&texts, project, &policy->settings);
	link_send(&monitor->link, MESSAGE(ANSWER_RESULT, .numbers = { secrets->len, true },
					  .texts = strv_items(&texts), .text_count = texts.len));
}

static void (*const handlers[REQUEST_TYPES])(struct monitor *, const struct message *) = {
	[REQUEST_OPEN] = serve_open,
	[REQUEST_DIAL] = serve_dial,
	[REQUEST_CHECK_NAME] = serve_check_name,
	[REQUEST_SSH] = serve_ssh,
	[REQUEST_LENT_COMMAND] = lent_commands_request,
	[REQUEST_END] = serve_end,
	[REQUEST_CREDENTIAL] = credential_request,
	[REQUEST_CREDENTIAL_USED] = credential_used,
	[REQUEST_PUSH_HELD] = push_review_begin,
	[REQUEST_PUSH_DONE] = push_done,
	[REQUEST_LOG_NOTE] = serve_log_note,
	[REQUEST_LOG_REQUEST] = serve_log_request,
	[REQUEST_LOG_BAD_PUSH] = push_log_unreadable,
	[REQUEST_GATEWAY_PORT] = inside_open_port,
	[REQUEST_MISS] = inside_miss,
	[REQUEST_READY] = serve_ready,
	[REQUEST_PONG] = serve_pong,
	[REQUEST_PUSH_CHECK] = push_check,
	[REQUEST_EXPLAIN] = serve_explain,
	[REQUEST_BROWSE] = serve_browse,
	[REQUEST_AUTHORITY] = serve_authority,
	[REQUEST_ROOTS] = serve_roots,
	[REQUEST_SECRETS] = serve_secrets,
};

void requests_serve(struct monitor *monitor, const struct message *request)
{
	handlers[request->type](monitor, request);
}
