#include "sandbox/denials.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "sandbox/seatbelt.h"

/* Harmless denials that system libraries cause in nearly every process. */
static const char *const noise[] = {
	"com.apple.diagnosticd",     "com.apple.analyticsd", "com.apple.cfprefsd.agent",
	"com.apple.cfprefsd.daemon", "/dev/dtracehelper",    "/private/var/run/syslog",
};

/* Only hexadecimal reaches the log predicate, which prevents injection into it. */
static char *run_tag(const char *run_id)
{
	bool named = run_id && !run_id[strspn(run_id, "0123456789abcdef")];

	return xasprintf(SEATBELT_TAG "%s", named ? run_id : "");
}

static void add_command(struct strv *argv, const char *verb, const char *run_id)
{
	AUTO_FREE char *tag = run_tag(run_id);

	strv_add_all(argv, (const char *const[]){ "/usr/bin/log", verb, "--style", "ndjson",
						  "--predicate", NULL });
	strv_take(argv, xasprintf("sender == \"Sandbox\" AND eventMessage CONTAINS \"%s\"", tag));
}

void denials_show_command(struct strv *argv, const char *run_id, int64_t since_s)
{
	time_t since = (time_t)since_s;
	struct tm utc = { 0 };
	char start[64];

	gmtime_r(&since, &utc);
	strftime(start, sizeof(start), "%Y-%m-%d %H:%M:%S+0000", &utc);
	add_command(argv, "show", run_id);
	strv_add(argv, "--start");
	strv_add(argv, start);
}

void denials_stream_command(struct strv *argv, const char *run_id)
{
	add_command(argv, "stream", run_id);
}

/* "2025-03-01 09:30:00.123456-0800" */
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

/* "[N duplicate reports for ]Sandbox: NAME(PID) deny(1) OPERATION[ TARGET]" */
static bool parse_report(struct seatbelt_denial *denial, char *report)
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

	denial->count = repeats > 0 && repeats < INT_MAX ? (int)repeats : 1;
	denial->process = xstrdup(name + strlen("Sandbox: "));
	denial->pid = (int)text_number(pid, INT_MAX);
	denial->operation = xstrdup(strsep(&target, " "));
	denial->target = xstrdup(target ? target : "");
	return denial->pid >= 0 && *denial->operation;
}

bool denial_parse(struct seatbelt_denial *denial, const char *line, const char *run_id)
{
	AUTO_JSON json_t *entry = json_loads(line, 0, NULL);
	AUTO_FREE char *message = xstrdup(json_text(entry, "eventMessage"));
	AUTO_FREE char *tag = run_tag(run_id);
	char *last_line = strrchr(text_trim(message), '\n');

	if (!last_line || !text_after(last_line + 1, tag))
		return false;
	*last_line = '\0';
	if (!parse_report(denial, message))
		return false;
	denial->time_ms = parse_time(json_text(entry, "timestamp"));
	for (size_t i = 0; i < ARRAY_LEN(noise); i++)
		if (strstr(denial->target, noise[i]) == denial->target)
			return false;
	/* The stand-in for ps asks about each of the user's processes, to find the run's own. */
	if (!strcmp(denial->process, "projbox") && text_after(denial->operation, "process-info"))
		return false;
	/* The git hook lists this to see that it is refused. */
	AUTO_FREE char *markers = xasprintf(MACOS_RUN_MARKERS, (unsigned)getuid());
	return strcmp(denial->target, markers) != 0;
}

void denial_release(struct seatbelt_denial *denial)
{
	free(denial->process);
	free(denial->operation);
	free(denial->target);
	*denial = (struct seatbelt_denial){ 0 };
}
