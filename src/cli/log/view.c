#include "cli/log/view.h"

#include <string.h>
#include <time.h>

#include "base/path.h"
#include "base/text.h"
#include "report/events.h"

#define SUBJECT_WIDTH 32
#define LABEL_WIDTH 20
#define REMEDY_INDENT ((int)sizeof("00:00:00  allow  seatbelt  ") - 1)
/* More kinds of traffic than this are printed in several stretches. */
#define FOLDS_MAX 1000

#define DIM "\033[2m"
#define BOLD "\033[1m"
#define PLAIN "\033[0m"

static const struct {
	const char *verdict, *colour;
} colours[] = { { "allow", "\033[32m" }, { "deny", "\033[31m" }, { "error", "\033[33m" } };

/* The events whose repeats are folded. */
#define TRAFFIC "connect open hold reply request push publish browse lend file seatbelt proxy error"

/* Two events are repeats if they agree on all of these. */
static const char *const identity[] = { "run",	  "event",  "verdict", "host",	  "port",
					"method", "path",   "ref",     "action",  "rule",
					"source", "remedy", "message", "process", "operation" };

static double number(const json_t *event, const char *name)
{
	return json_number_value(json_object_get(event, name));
}

static void add_word(struct buf *text, const char *separator, const char *word)
{
	if (*word)
		buf_addf(text, "%s%s", text->len ? separator : "", word);
}

/* It goes by the fields that docs/commands.md lists, of which each kind of event has a few. */
static void describe_subject(struct buf *subject, const json_t *event)
{
	static const char *const words[] = { "command", "method", "action", "operation", "ref" };
	const char *host = json_text(event, "host");
	AUTO_FREE char *authority =
		json_int(event, "port") ? event_authority(event) : xstrdup(host);

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		add_word(subject, " ", json_text(event, words[i]));
	JSON_EACH(argument, json_object_get(event, "command")) {
		const char *text = json_string_value(argument);
		AUTO_FREE char *word = text_shell_word(text ? text : "");

		add_word(subject, " ", word);
	}
	if (*json_text(event, "agent"))
		buf_addf(subject, " (preset %s)", json_text(event, "agent"));
	if (!strcmp(json_text(event, "event"), "push"))
		add_word(subject, " at ", host);
	else if (*host)
		add_word(subject, " ", authority);
	else if (json_object_get(event, "port"))
		buf_addf(subject, "port %.0f", number(event, "port"));
	add_word(subject, *host ? "" : " ", json_text(event, "path"));
	if (json_is_number(json_object_get(event, "status")))
		buf_addf(subject, "status %.0f", number(event, "status"));
	if (json_object_get(event, "version"))
		buf_addf(subject, "v%.0f", number(event, "version"));
	add_word(subject, " ", json_text(event, "reason"));
}

static char *format_size(double bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	size_t unit = 0;

	for (; bytes >= 999.95 && unit < ARRAY_LEN(units) - 1; unit++)
		bytes /= 1000;
	return xasprintf("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

static void describe_details(struct buf *details, const json_t *event)
{
	if (number(event, "count") > 1)
		buf_addf(details, "%.0f times", number(event, "count"));
	if (number(event, "seconds") > 0)
		buf_addf(details, "%swaits up to %.0f s for you", details->len ? "; " : "",
			 number(event, "seconds"));
	add_word(details, "; ", json_text(event, "rule"));
	if (*json_text(event, "source"))
		buf_addf(details, " (%s)", json_text(event, "source"));
	add_word(details, "; ", json_text(event, "process"));
	add_word(details, "; ", json_text(event, "message"));
	if (number(event, "sent") + number(event, "received") > 0) {
		AUTO_FREE char *sent = format_size(number(event, "sent"));
		AUTO_FREE char *received = format_size(number(event, "received"));
		AUTO_FREE char *sizes = xasprintf("sent %s, received %s", sent, received);

		add_word(details, "; ", sizes);
	}
}

/* In the user's time zone. */
struct moment {
	char day[32], clock[32];
};

static struct moment moment_of(const json_t *event)
{
	struct moment moment = { "?", "?" };
	struct tm parts = { 0 };

	if (!strptime(json_text(event, "time"), "%Y-%m-%dT%H:%M:%S", &parts))
		return moment;
	time_t seconds = timegm(&parts);
	if (localtime_r(&seconds, &parts)) {
		strftime(moment.day, sizeof(moment.day), "%Y-%m-%d", &parts);
		strftime(moment.clock, sizeof(moment.clock), "%H:%M:%S", &parts);
	}
	return moment;
}

/* All text from the log leaves through here. */
static void put(const struct log_view *view, const char *colour, int width, const char *text)
{
	AUTO_FREE char *shown = text_escape(text);
	bool painted = view->colour && colour;

	fprintf(view->out, "%s%-*s%s", painted ? colour : "", width, shown, painted ? PLAIN : "");
}

static void put_column(const struct log_view *view, const char *colour, int width, const char *text)
{
	fputs("  ", view->out);
	put(view, colour, width, text);
}

static void announce_run(struct log_view *view, const char *run, const char *day)
{
	AUTO_FREE char *heading = view->labelled ? xasprintf("several runs, %s", day)
						 : xasprintf("run %s, %s", run, day);

	if (view->heading && !strcmp(heading, view->heading))
		return;
	if (view->heading)
		fputc('\n', view->out);
	put(view, BOLD, 0, heading);
	fputc('\n', view->out);
	mem_replace(&view->heading, mem_take(&heading));
}

/* The start of a run's id tells it from others, and its worktree tells the user which it is. */
static void note_label(struct log_view *view, const json_t *start)
{
	const char *run = json_text(start, "run");
	AUTO_FREE char *label = xasprintf("%.6s %s", run, path_base(json_text(start, "worktree")));

	if (!view->labels)
		view->labels = json_object();
	json_set_text(view->labels, run, label);
}

static void put_label(const struct log_view *view, const char *run)
{
	const char *label = json_text(view->labels, run);

	if (!view->labelled)
		return;
	put(view, BOLD, LABEL_WIDTH, *label ? label : run);
	fputs("  ", view->out);
}

static void print_event(struct log_view *view, const json_t *event)
{
	AUTO_BUF struct buf subject = { 0 };
	AUTO_BUF struct buf details = { 0 };
	bool is_traffic = text_among(json_text(event, "event"), TRAFFIC);
	const char *verdict = json_text(event, "verdict"), *colour = NULL;
	struct moment moment = moment_of(event);

	for (size_t i = 0; i < ARRAY_LEN(colours); i++)
		if (!strcmp(verdict, colours[i].verdict))
			colour = colours[i].colour;
	describe_subject(&subject, event);
	describe_details(&details, event);

	announce_run(view, json_text(event, "run"), moment.day);
	put_label(view, json_text(event, "run"));
	put(view, DIM, (int)strlen("00:00:00"), moment.clock);
	put_column(view, colour, (int)strlen("allow"), verdict);
	put_column(view, NULL, (int)strlen("seatbelt"), json_text(event, "event"));
	if (subject.len)
		put_column(view, NULL, details.len ? SUBJECT_WIDTH : 0, subject.data);
	if (details.len)
		put_column(view, is_traffic ? DIM : NULL, 0, details.data);
	if (*json_text(event, "remedy")) {
		fputc('\n', view->out);
		put_label(view, json_text(event, "run"));
		fprintf(view->out, "%*s", REMEDY_INDENT, "");
		put(view, NULL, 0, json_text(event, "remedy"));
	}
	fputc('\n', view->out);
}

static void add_number(json_t *total, const char *name, double more)
{
	json_object_set_new(total, name, json_real(number(total, name) + more));
}

/* A fold is an event that stands for those not yet printed, or null once they all have been. */
static void fold(struct log_view *view, json_t *event)
{
	AUTO_JSON json_t *fields = json_array();
	double count = number(event, "count") > 1 ? number(event, "count") : 1;

	for (size_t i = 0; i < ARRAY_LEN(identity); i++) {
		json_t *field = json_object_get(event, identity[i]);

		json_array_append(fields, field ? field : json_null());
	}
	AUTO_FREE char *key = json_dumps(fields, JSON_COMPACT);
	if (!view->folds)
		view->folds = json_object();
	if (!json_object_get(view->folds, key))
		json_object_set_new(view->folds, key, json_object());
	json_t *entry = json_object_get(view->folds, key), *total = json_object_get(entry, "total");
	if (total) {
		add_number(total, "count", count);
		add_number(total, "sent", number(event, "sent"));
		add_number(total, "received", number(event, "received"));
	} else {
		total = json_copy(event);
		json_object_set_new(total, "count", json_real(count));
		json_object_set_new(entry, "total", total);
	}
}

static void print_folds(struct log_view *view, bool only_new)
{
	JSON_MEMBERS_EACH(key, entry, view->folds) {
		const json_t *total = json_object_get(entry, "total");

		if (!total || (only_new && json_object_get(entry, "shown")))
			continue;
		print_event(view, total);
		json_object_del(entry, "total");
		json_object_set_new(entry, "shown", json_true());
	}
}

void log_view_add(struct log_view *view, json_t *event)
{
	bool is_traffic = text_among(json_text(event, "event"), TRAFFIC);
	bool is_denial = !strcmp(json_text(event, "verdict"), "deny") ||
			 text_among(json_text(event, "event"), "guard hold");

	if (!strcmp(json_text(event, "event"), "start"))
		note_label(view, event);
	if (!*json_text(event, "event") || (view->denied_only && !is_denial))
		return;
	if (view->json) {
		json_dumpf(event, view->out, JSON_COMPACT | JSON_ENSURE_ASCII);
		fputc('\n', view->out);
		return;
	}
	/* Traffic is never folded across a change of policy, which may be why a verdict differs. */
	if (!is_traffic || json_object_size(view->folds) >= FOLDS_MAX)
		log_view_flush(view);
	if (is_traffic)
		fold(view, event);
	else
		print_event(view, event);
}

void log_view_show_new(struct log_view *view)
{
	print_folds(view, true);
}

void log_view_flush(struct log_view *view)
{
	print_folds(view, false);
	json_release(&view->folds);
}
