#include "report/report.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/url.h"
#include "monitor/explain/explain.h"
#include "monitor/monitor.h"
#include "policy/seed/logins.h"
#include "policy/variables.h"
#include "repo/reader.h"
#include "report/findings.h"
#include "verdict/secret.h"

#define MAX_REMEMBERED 1000
#define MAX_REFUSALS_SHOWN 15
#define MAX_PORTS_SHOWN 5
#define MAX_FAILURES_SHOWN 3
#define MAX_UNAUTHORIZED 100
#define MAX_REACHED 100

/* Where HEAD's reflog ends, or -1 if the user does not sign commits. */
static long long mark_reflog(const struct repo *repo)
{
	AUTO_FREE char *path = path_join(repo->git_dir, "logs/HEAD");
	struct stat st;

	if (!gitconfig_is_true(gitconfig_get(&repo->config, "commit.gpgsign")))
		return -1;
	return lstat(path, &st) < 0 ? 0 : st.st_size;
}

void report_init(struct report *report, struct journal *journal, const struct project *project,
		 const struct judge *judge)
{
	*report = (struct report){ .journal = journal,
				   .project = project,
				   .refusals.judge = judge,
				   .ports = json_object(),
				   .failures = json_object(),
				   .reflog_mark = mark_reflog(project->work) };
}

static void note_port(struct report *report, const json_t *event)
{
	AUTO_FREE char *port = xasprintf("%d", (int)json_int(event, "port"));

	json_object_del(report->ports, port);
	if (json_int(event, "host_port") != json_int(event, "port") &&
	    json_object_size(report->ports) < MAX_PORTS_SHOWN)
		json_object_set_new(report->ports, port, json_deep_copy(event));
}

/* Most clients get only a reset or a bare 502, where outside they would have got the cause. */
static void note_connection(struct report *report, const json_t *event)
{
	bool failed = !strcmp(json_text(event, "verdict"), "error");
	AUTO_FREE char *subject =
		failed || json_object_size(report->failures) ? refusal_subject(event) : NULL;

	if (!strcmp(json_text(event, "verdict"), "allow") && report->reached.len < MAX_REACHED)
		strv_add_new(&report->reached, json_text(event, "host"));
	if (!subject || !strcmp(json_text(event, "message"), MONITOR_DIAL_ABANDONED))
		return;
	json_object_del(report->failures, subject);
	if (failed && json_object_size(report->failures) < MAX_REMEMBERED)
		json_set_text(report->failures, subject, json_text(event, "message"));
}

void report_explain(const struct report *report, json_t *answer)
{
	AUTO_FREE char *subject = refusal_subject(answer);
	const char *cause = subject ? json_text(report->failures, subject) : "";

	if (*cause)
		explain_add_note(answer, "the last connection failed: %s", cause);
}

void report_observe(struct report *report, const json_t *event)
{
	const char *kind = json_text(event, "event");

	if (!strcmp(kind, "connect") || !strcmp(kind, "open"))
		note_connection(report, event);
	if (!strcmp(kind, "publish"))
		note_port(report, event);
	if (!strcmp(kind, "advice") && report->advice.len < MAX_REMEMBERED)
		strv_add_new(&report->advice, json_text(event, "message"));
	if (!strcmp(kind, "reply") && report->unauthorized.len < MAX_UNAUTHORIZED)
		strv_add_new(&report->unauthorized, json_text(event, "host"));
	findings_observe(&report->findings, event);
	refusals_observe(&report->refusals, event);
}

static void print_background(const struct report *report)
{
	AUTO_STRV struct strv hosts = { 0 };

	JSON_MEMBERS_EACH(subject, entry, report->refusals.entries)
		if (refusal_is_background(report->project->agent, entry))
			strv_add(&hosts, json_text(entry, "host"));
	if (!hosts.len)
		return;
	AUTO_FREE char *list = strv_join(&hosts, ", "), *words = strv_join(&hosts, " ");
	notice("refused %s, which %s contacts in the background and works without; that can stay "
	       "so, unless your task needed that: projbox allow %s",
	       list, report->project->agent->name, words);
}

static void print_refusals(const struct report *report)
{
	AUTO_FREE char *see_log =
		xasprintf("see: projbox log --denied %s", report->journal->run_id);
	size_t shown = 0, more = report->refusals.uncounted;

	JSON_MEMBERS_EACH(subject, entry, report->refusals.entries) {
		json_int_t count = json_int(entry, "count");
		AUTO_FREE char *times =
			count > 1 ? xasprintf(" %lld times", (long long)count) : xstrdup("");
		const char *remedy = json_text(entry, "remedy");

		if (refusal_is_background(report->project->agent, entry))
			continue;
		if (shown++ < MAX_REFUSALS_SHOWN)
			notice("refused %s%s (%s); %s", subject, times, json_text(entry, "rule"),
			       *remedy ? remedy : see_log);
		else
			more++;
	}
	if (more)
		notice("refused %zu more; %s", more, see_log);
}

static void print_failures(const struct report *report)
{
	size_t count = 0;

	JSON_MEMBERS_EACH(subject, cause, report->failures)
		if (count++ < MAX_FAILURES_SHOWN)
			notice("the last connection to %s failed: %s", subject,
			       json_string_value(cause));
	if (count > MAX_FAILURES_SHOWN)
		notice("%zu more failed; see: projbox log %s", count - MAX_FAILURES_SHOWN,
		       report->journal->run_id);
}

/* SENTRY_AUTH_TOKEN is named for sentry.io, and GH_TOKEN for api.github.com. */
static bool is_named_for(const struct settings *settings, const char *variable,
			 const struct strv *labels)
{
	AUTO_FREE char *name = text_lower(xstrdup(variable));
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, name, "_");
	STRV_EACH(word, &words) {
		if (strv_has(labels, word) && !settings_find(settings, KEY_TOKEN_IGNORE, word))
			return true;
		SETTINGS_EACH(alias, settings, KEY_TOKEN_ALIAS)
			if (!strcmp(word, alias->parts->path) && alias->parts->words.len &&
			    strv_has(labels, alias->parts->words.items[0]))
				return true;
	}
	return false;
}

static bool has_placeholder(const struct policy *policy, const char *variable)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_CREDENTIAL)
		if (!strcmp(setting->parts->variable, variable))
			return true;
	return false;
}

/* Guesses, by its name, which of the variables that stay outside holds a host's token. */
static char *withheld_token_for(const struct policy *policy, const char *host)
{
	AUTO_STRV struct strv dropped = { 0 };
	AUTO_STRV struct strv labels = { 0 };

	strv_split(&labels, host, ".");
	if (labels.len > 1)
		strv_remove(&labels, labels.len - 1);
	variables_inherit(NULL, &dropped, &policy->settings);
	strv_sort(&dropped);
	STRV_EACH(name, &dropped)
		if (secret_name(name) && env_value(name) &&
		    is_named_for(&policy->settings, name, &labels) &&
		    !has_placeholder(policy, name))
			return xstrdup(name);
	return NULL;
}

static void print_withheld_tokens(const struct report *report)
{
	AUTO_STRV struct strv named = { 0 };

	STRV_EACH(host, &report->unauthorized) {
		AUTO_FREE char *name = withheld_token_for(report->refusals.judge->policy, host);

		if (name && strv_add_new(&named, name))
			notice("%s answered 401, and $%s stays outside the sandbox; if the agent "
			       "should have that token, run: projbox allow --pass %s",
			       host, name, name);
	}
}

/* A user who has written "no" has heard the offer. */
static bool may_offer(const struct report *report, enum key_id key)
{
	return !settings_last(&report->refusals.judge->policy->settings, key);
}

/* A tunnel does not show whether the registry wanted the login. */
static void print_unlent_logins(const struct report *report)
{
	AUTO_REGISTRY_LOGINS struct registry_logins logins = { 0 };

	if (report->reached.len && may_offer(report, KEY_LEND_REGISTRIES))
		registry_logins_find(&logins, report->project);
	for (size_t i = 0; i < logins.len; i++) {
		AUTO_URL struct url url = { 0 };

		if (!url_parse(&url, logins.items[i].url) || !strv_has(&report->reached, url.host))
			continue;
		notice("%s was reached without your login from %s; if it refused a download, run: "
		       "projbox allow --lend registries",
		       url.host, logins.items[i].source);
		return;
	}
}

static void print_ports(const struct report *report)
{
	JSON_MEMBERS_EACH(port, event, report->ports) {
		if (json_int(event, "host_port"))
			notice("the server on port %s inside was published on port %d, as the "
			       "host's port %s could not be had",
			       port, (int)json_int(event, "host_port"), port);
		else
			notice("the server on port %s inside was not published, as no port of the "
			       "host could be had; see: projbox log %s",
			       port, report->journal->run_id);
	}
}

void report_log_unsigned(struct report *report)
{
	AUTO_STRV struct strv advice = { 0 };

	if (report->reflog_mark >= 0 && !report->project->options->quiet)
		reader_find_unsigned(report->project->work, report->reflog_mark, &advice);
	if (advice.len && may_offer(report, KEY_LEND_SIGNING))
		strv_add(&advice,
			 "to have the agent's commits signed, run: projbox allow --lend signing");
	STRV_EACH(line, &advice)
		journal_note(report->journal, "advice", line);
}

void report_print(struct report *report, bool quiet)
{
	if (!quiet) {
		refusals_review(&report->refusals);
		print_background(report);
		print_refusals(report);
		print_failures(report);
		print_withheld_tokens(report);
		print_unlent_logins(report);
		print_ports(report);
		STRV_EACH(line, &report->advice)
			notice("%s", line);
	}
	findings_print(&report->findings);
	if (report->journal->lost)
		notice("%zu events could not be logged; free some space for %s",
		       report->journal->lost, report->journal->path);
}
