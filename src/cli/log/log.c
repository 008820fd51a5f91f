#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "cli/log/seatbelt.h"
#include "cli/log/view.h"

#define TICK_MS 100
/* With --follow, repeats are counted for this long before they are printed. */
#define TICKS_PER_FLUSH 50

struct followed {
	char *path;
	struct log_lines lines;
};

struct reading {
	struct log_view view;
	const struct state *state;
	char *dir;
	bool follow;
	const char *run;       /* how the id of the one run that is wanted begins, or NULL */
	struct strv known;     /* every log that has been found */
	struct strv wanted;    /* those of them that are shown */
	struct followed *open; /* those of them that --follow still reads */
	size_t open_count;
	json_t *denials; /* Seatbelt's, until their turn comes */
};

/*
 * Prints the Seatbelt denials that precede an event of the same run, or all with NULL. The
 * timestamps sort as text.
 */
static void show_denials(struct reading *reading, const json_t *before)
{
	for (size_t i = 0; i < json_array_size(reading->denials);) {
		json_t *denial = json_array_get(reading->denials, i);

		if (before && strcmp(json_text(denial, "time"), json_text(before, "time")) > 0)
			return;
		if (before && strcmp(json_text(denial, "run"), json_text(before, "run")) != 0) {
			i++;
			continue;
		}
		log_view_add(&reading->view, denial);
		json_array_remove(reading->denials, i);
	}
}

static void on_log_line(void *context, const char *line, size_t len)
{
	struct reading *reading = context;
	AUTO_JSON json_t *event = json_loadb(line, len, 0, NULL);

	if (!event)
		return;
	show_denials(reading, event);
	log_view_add(&reading->view, event);
}

static void on_system_line(void *context, const char *line, size_t len)
{
	struct reading *reading = context;
	AUTO_JSON json_t *event = len ? log_seatbelt_event(line, &reading->wanted) : NULL;

	log_view_add(&reading->view, event);
}

static bool is_of_run(const char *log, const char *run)
{
	const char *dash = strrchr(log, '-');

	return dash && text_after(dash + 1, run);
}

/* Takes on the logs that have appeared. Without `all` that is the last, and any to be followed. */
static void find_logs(struct reading *reading, bool all)
{
	AUTO_STRV struct strv paths = { 0 };
	AUTO_STRV struct strv live = { 0 };
	size_t first = reading->known.len;

	log_list(&paths, reading->dir);
	STRV_EACH(path, &paths)
		if (!reading->run || is_of_run(path, reading->run))
			strv_add_new(&reading->known, path);
	if (reading->follow && !reading->run && first < reading->known.len)
		state_list_live(&live, reading->state->dir);
	for (size_t i = first; i < reading->known.len; i++) {
		if (!all && i + 1 < reading->known.len &&
		    !log_is_of_any(reading->known.items[i], &live))
			continue;
		strv_add(&reading->wanted, reading->known.items[i]);
		*ARRAY_PUSH(reading->open, reading->open_count) =
			(struct followed){ xstrdup(reading->known.items[i]), { .fd = -1 } };
	}
	/* A short run may have ended already, beside a long one that goes on. */
	if (live.len > 1 ||
	    (live.len && !log_is_of_any(reading->known.items[reading->known.len - 1], &live)))
		reading->view.labelled = true;
}

/* A launch may remove an old log at any time, which is no error. */
static int read_logs(struct reading *reading, struct error *err)
{
	size_t kept = 0;
	int result = 0;

	for (size_t i = 0; i < reading->open_count; i++) {
		struct followed *log = &reading->open[i];

		if (log_read(&log->lines, log->path, on_log_line, reading) == 0) {
			reading->open[kept++] = *log;
			continue;
		}
		if (errno != ENOENT)
			result = error_errno(err, "cannot read the log %s", log->path);
		free(log->path);
		log_lines_release(&log->lines);
	}
	reading->open_count = kept;
	show_denials(reading, NULL);
	return result;
}

static int flush_output(struct error *err)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		return error_errno(err, "cannot print the log");
	return 0;
}

/* Returns only on an error. Polling suits every file system, and a directory not yet made. */
static int follow_logs(struct reading *reading, struct error *err)
{
	AUTO(log_lines_release) struct log_lines system = { .fd = log_seatbelt_stream() };

	for (unsigned tick = 1;; tick++) {
		if (tick % TICKS_PER_FLUSH)
			log_view_show_new(&reading->view);
		else
			log_view_flush(&reading->view);
		if (flush_output(err) < 0)
			return -1;
		poll(NULL, 0, TICK_MS);
		find_logs(reading, true);
		if (read_logs(reading, err) < 0)
			return -1;
		log_lines_drain(&system, on_system_line, reading);
	}
}

static int show_logs(struct reading *reading, bool all, struct error *err)
{
	find_logs(reading, all);
	if (!reading->wanted.len && reading->run) {
		error_set(err, "this repository has no log of a run '%s'", reading->run);
		return error_hint(err, "for the ids, see: projbox runs, or: projbox log --all");
	}
	if (!reading->wanted.len)
		notice("no run of this repository has left a log%s",
		       reading->follow ? "; waiting for one" : "");
	reading->denials = log_seatbelt_past(&reading->wanted);
	int result = read_logs(reading, err);
	if (result == 0 && reading->follow)
		result = follow_logs(reading, err);
	log_view_flush(&reading->view);
	return result < 0 ? -1 : flush_output(err);
}

/* It loads no policy, so that it can show why a broken one was refused. */
int command_log(struct invocation *call, struct error *err)
{
	struct reading reading = { .view.out = stdout, .run = *call->words };
	struct state state = { 0 };
	AUTO_REPO struct repo repo = { 0 };
	const char *terminal = env_value("TERM");

	if (reading.run)
		call->words++;
	if (args_parse(call, ARGS_SWITCHES_ONLY, err) < 0 ||
	    state_open_even_if_lost(&state, &repo, err) < 0)
		return -1;
	reading.follow = args_has(call, "--follow");
	reading.view.json = args_has(call, "--json");
	reading.view.denied_only = args_has(call, "--denied");
	reading.state = &state;
	reading.dir = path_join(state.dir, "logs");
	reading.view.colour = isatty(STDOUT_FILENO) && !env_value("NO_COLOR") &&
			      !(terminal && !strcmp(terminal, "dumb"));
	return show_logs(&reading, args_has(call, "--all"), err);
}
