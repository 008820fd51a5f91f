#include "cli/log/seatbelt.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/subprocess.h"
#include "sandbox/denials.h"

#define SHOW_TIMEOUT_MS 20000

/* A log is called TIME-RUN.jsonl. */
static char *run_of(const char *log)
{
	const char *dash = strrchr(path_base(log), '-');

	return dash ? xstrndup(dash + 1, strcspn(dash + 1, ".")) : xstrdup("0");
}

static int64_t start_of(const char *log)
{
	struct tm parts = { 0 };

	return strptime(path_base(log), "%Y-%m-%dT%H%M%S", &parts) ? timegm(&parts) : time(NULL);
}

static json_t *denial_event(const struct seatbelt_denial *denial, const char *run)
{
	time_t seconds = denial->time_ms ? denial->time_ms / 1000 : time(NULL);
	char clock[32];
	struct tm parts;

	strftime(clock, sizeof(clock), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
	AUTO_FREE char *when = xasprintf("%s.%03dZ", clock, (int)(denial->time_ms % 1000));
	json_t *event = json_pack("{ss ss ss ss si}", "time", when, "run", run, "event", "seatbelt",
				  "verdict", "deny", "count", denial->count);
	json_set_text(event, "process", denial->process);
	json_set_text(event, "operation", denial->operation);
	json_set_text(event, "path", denial->target);
	return event;
}

json_t *log_seatbelt_event(const char *line, const struct strv *logs)
{
	STRV_EACH(log, logs) {
		AUTO_DENIAL struct seatbelt_denial denial = { 0 };
		AUTO_FREE char *run = run_of(log);

		if (denial_parse(&denial, line, run))
			return denial_event(&denial, run);
	}
	return NULL;
}

json_t *log_seatbelt_past(const struct strv *logs)
{
	AUTO_STRV struct strv argv = { 0 };
	AUTO_STRV struct strv lines = { 0 };
	AUTO_STRV struct strv env = { 0 };
	AUTO_BUF struct buf output = { 0 };
	json_t *events = json_array();
	struct error err;

	if (!os_is_macos || !logs->len)
		return events;
	env_set(&env, "PATH", "/usr/bin:/bin");
	denials_show_command(&argv, NULL, start_of(logs->items[0]));
	if (subprocess_output(&output, &argv, &env, SHOW_TIMEOUT_MS, &err) < 0)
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
	const struct strv env = { (char *[]){ "PATH=/usr/bin:/bin", NULL }, 1 };
	AUTO_STRV struct strv argv = { 0 };
	int ends[2];

	if (!os_is_macos || uv_pipe(ends, UV_NONBLOCK_PIPE, 0) < 0)
		return -1;
	denials_stream_command(&argv, NULL);
	program_start(strv_items(&argv), &env, NULL, (int[]){ -1, ends[1], STDERR_FILENO }, 3);
	fd_close(&ends[1]);
	return ends[0];
}
