#include "run/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/url.h"
#include "gitguard/findings.h"

#define MAX_REMEMBERED 1000
#define MAX_REFUSALS_SHOWN 15

static char *subject_of(const json_t *event)
{
	const char *host = json_text(event, "host"), *kind = json_text(event, "event");
	AUTO_FREE char *where =
		url_authority(host, (int)json_integer_value(json_object_get(event, "port")));

	if (!strcmp(kind, "push"))
		return xasprintf("the push of %s to %s", json_text(event, "ref"), host);
	if (!strcmp(kind, "browse"))
		return xasprintf("to open %s in the browser", json_text(event, "path"));
	if (!strcmp(kind, "request"))
		return xasprintf("%s %s%.100s", json_text(event, "method"), where,
				 json_text(event, "path"));
	return *host ? mem_take(&where) : NULL;
}

/* A refusal by any other rule, or on another port, is news. */
static bool is_background(const struct report *report, const json_t *event)
{
	return report->agent && !strcmp(json_text(event, "rule"), verdict_unlisted.rule) &&
	       json_integer_value(json_object_get(event, "port")) == 443 &&
	       settings_find(&report->agent->settings, KEY_BACKGROUND, json_text(event, "host"));
}

static void count_refusal(void *context, const json_t *event)
{
	struct report *report = context;

	if (!strcmp(json_text(event, "event"), "publish") &&
	    !strcmp(json_text(event, "verdict"), "error"))
		report->skipped_port = (int)json_integer_value(json_object_get(event, "port"));
	if (!strcmp(json_text(event, "event"), "error") && report->findings.len < MAX_REMEMBERED)
		strv_add_new(&report->findings, json_text(event, "message"));
	if (strcmp(json_text(event, "verdict"), "deny") != 0)
		return;
	if (is_background(report, event)) {
		strv_add_new(&report->background, json_text(event, "host"));
		return;
	}
	AUTO_FREE char *subject = subject_of(event);
	if (!subject)
		return;
	json_t *entry = json_object_get(report->refusals, subject);
	if (!entry && json_object_size(report->refusals) >= MAX_REMEMBERED) {
		report->uncounted++;
		return;
	}
	json_int_t count = json_integer_value(json_object_get(entry, "count")) + 1;
	json_object_set_new_nocheck(report->refusals, subject,
				    json_pack("{sI ss ss}", "count", count, "rule",
					      json_text(event, "rule"), "remedy",
					      json_text(event, "remedy")));
}

void report_init(struct report *report, struct journal *journal, const struct preset *agent)
{
	*report = (struct report){ .journal = journal, .agent = agent, .refusals = json_object() };
	journal->observe = count_refusal;
	journal->context = report;
}

void report_finding(struct report *report, const char *path, const char *format, ...)
{
	AUTO_FREE char *line = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&line, format, args) < 0)
		abort();
	va_end(args);
	if (report->findings.len >= MAX_REMEMBERED || strv_add_new(&report->findings, line))
		findings_log(report->journal, path, line);
}

static void print_refusals(const struct report *report)
{
	size_t shown = 0;
	const char *subject;
	json_t *entry;

	if (report->background.len) {
		AUTO_FREE char *hosts = strv_join(&report->background, ", ");

		notice("refused %s, which %s contacts in the background and works without; that "
		       "can stay so, unless your task needed one: projbox allow HOST",
		       hosts, report->agent->name);
	}
	json_object_foreach(report->refusals, subject, entry) {
		json_int_t count = json_integer_value(json_object_get(entry, "count"));
		AUTO_FREE char *times =
			count > 1 ? xasprintf(" %lld times", (long long)count) : xstrdup("");
		const char *remedy = json_text(entry, "remedy");

		if (shown++ < MAX_REFUSALS_SHOWN)
			notice("refused %s%s (%s); %s", subject, times, json_text(entry, "rule"),
			       *remedy ? remedy : "see: projbox log --denied");
	}
	if (shown > MAX_REFUSALS_SHOWN)
		notice("refused %zu more; see: projbox log --denied",
		       shown - MAX_REFUSALS_SHOWN + report->uncounted);
}

void report_print(const struct report *report, bool quiet)
{
	if (!quiet)
		print_refusals(report);
	if (!quiet && report->skipped_port)
		notice("the server on port %d inside was not published, as the host's port could "
		       "not be had; see: projbox log",
		       report->skipped_port);
	findings_print(&report->findings);
	if (report->journal->lost)
		notice("%zu events could not be logged; free some space for %s",
		       report->journal->lost, report->journal->path);
}
