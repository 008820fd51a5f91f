#include "report/denials.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "sandbox/seatbelt.h"

#define SHOW_TIMEOUT_MS 20000

static const struct strv environment = { (char *[]){ "PATH=/usr/bin:/bin", NULL }, 1 };

/* Harmless denials that system libraries cause in nearly every process. */
static const char *const noise[] = {
	"com.apple.diagnosticd",     "com.apple.analyticsd", "com.apple.cfprefsd.agent",
	"com.apple.cfprefsd.daemon", "/dev/dtracehelper",    "/private/var/run/syslog",
};

void log_seatbelt_command(struct strv *argv, const char *log)
{
	struct tm utc = { 0 };
	char start[64];

	strv_add_all(argv, (const char *const[]){ "/usr/bin/log", log ? "show" : "stream",
						  "--style", "ndjson", "--predicate", NULL });
	strv_add(argv, "sender == \"Sandbox\" AND eventMessage CONTAINS \"" SEATBELT_TAG "\"");
	if (!log)
		return;
	/* A log is called TIME-RUN.jsonl. */
	if (!strptime(path_base(log), "%Y-%m-%dT%H%M%S", &utc))
		gmtime_r(&(time_t){ time(NULL) }, &utc);
	strftime(start, sizeof(start), "%Y-%m-%d %H:%M:%S+0000", &utc);
	strv_add_all(argv, (const char *const[]){ "--start", start, NULL });
}

/* From "2025-03-01 09:30:00.123456-0800" to milliseconds since 1970, or 0. */
static int64_t parse_time(const char *text)
{
	struct tm parts = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d %H:%M:%S.", &parts);

	if (!rest || strlen(rest) != 11 || (rest[6] != '+' && rest[6] != '-'))
		return 0;
	AUTO_FREE char *digits = xstrndup(rest, 3);
	long long ms = text_number(digits, 999), zone = text_number(rest + 7, 2359);
	long long east_s = (zone / 100 * 3600 + zone % 100 * 60) * (rest[6] == '+' ? 1 : -1);

	return ms < 0 || zone < 0 ? 0 : ((int64_t)timegm(&parts) - east_s) * 1000 + ms;
}

static void set_time(json_t *event, int64_t time_ms)
{
	time_t seconds = time_ms ? time_ms / 1000 : time(NULL);
	char clock[32];
	struct tm parts;

	strftime(clock, sizeof(clock), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
	json_object_set_new(event, "time", json_sprintf("%s.%03dZ", clock, (int)(time_ms % 1000)));
}

/* "[N duplicate reports for ]Sandbox: NAME(PID) deny(1) OPERATION[ TARGET]" */
static bool parse_report(json_t *event, char *report)
{
	char *name = strstr(report, "Sandbox: ");
	char *verdict = name ? strstr(name, ") deny(") : NULL;
	char *operation = verdict ? strstr(verdict + 1, ") ") : NULL;

	if (!operation)
		return false;
	*verdict = '\0';
	char *pid = strrchr(name, '(');
	if (!pid)
		return false;
	*pid++ = '\0';
	char *target = operation + 2;
	long repeats = strtol(report, NULL, 10);

	json_object_set_new(event, "count",
			    json_integer(repeats > 0 && repeats < INT_MAX ? repeats : 1));
	json_set_text(event, "process", name + strlen("Sandbox: "));
	json_set_text(event, "operation", strsep(&target, " "));
	json_set_text(event, "path", target ? target : "");
	return text_number(pid, INT_MAX) >= 0 && *json_text(event, "operation");
}

static bool is_noise(const json_t *event)
{
	AUTO_FREE char *markers = xasprintf(MACOS_RUN_MARKERS, (unsigned)getuid());

	for (size_t i = 0; i < ARRAY_LEN(noise); i++)
		if (text_after(json_text(event, "path"), noise[i]))
			return true;
	/* The stand-in for ps asks about each of the user's processes, to find the run's own. */
	if (!strcmp(json_text(event, "process"), "projbox") &&
	    text_after(json_text(event, "operation"), "process-info"))
		return true;
	/* The git hook lists this to see that it is refused. */
	return !strcmp(json_text(event, "path"), markers);
}

json_t *log_seatbelt_event(const char *line, const struct strv *logs)
{
	AUTO_JSON json_t *entry = json_loads(line, 0, NULL), *event = json_object();
	AUTO_FREE char *message = xstrdup(json_text(entry, "eventMessage"));
	char *last_line = strrchr(text_trim(message), '\n');
	const char *run = last_line ? text_after(last_line + 1, SEATBELT_TAG) : NULL;

	if (!run)
		return NULL;
	*last_line = '\0';
	set_time(event, parse_time(json_text(entry, "timestamp")));
	json_set_text(event, "run", run);
	json_set_text(event, "event", "seatbelt");
	json_set_text(event, "verdict", "deny");
	if (!parse_report(event, message) || is_noise(event))
		return NULL;
	AUTO_FREE char *ending = xasprintf("-%s.jsonl", run);
	STRV_EACH(log, logs)
		if (text_ends(log, ending))
			return json_incref(event);
	return NULL;
}

json_t *log_seatbelt_past(const struct strv *logs)
{
	AUTO_STRV struct strv argv = { 0 }, lines = { 0 };
	AUTO_BUF struct buf output = { 0 };
	json_t *events = json_array();
	struct error err;

	if (!os_is_macos || !logs->len)
		return events;
	log_seatbelt_command(&argv, logs->items[0]);
	if (subprocess_output(&output, &argv, &environment, SHOW_TIMEOUT_MS, &err) < 0)
		notice("Seatbelt's denials are left out (%s); reading them needs an "
		       "administrator's account",
		       err.text);
	strv_split(&lines, buf_str(&output), "\n");
	STRV_EACH(line, &lines)
		json_array_append_new(events, log_seatbelt_event(line, logs));
	return events;
}

/* The child shares our process group, so the Ctrl-C that ends --follow ends it too. */
int log_seatbelt_stream(void)
{
	AUTO_STRV struct strv argv = { 0 };
	int ends[2];

	if (!os_is_macos || uv_pipe(ends, UV_NONBLOCK_PIPE, 0) < 0)
		return -1;
	log_seatbelt_command(&argv, NULL);
	program_start(strv_items(&argv), &environment, NULL, (int[]){ -1, ends[1], STDERR_FILENO },
		      3);
	fd_close(&ends[1]);
	return ends[0];
}
