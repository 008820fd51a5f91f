#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "cli/log/view.h"
#include "report/denials.h"

#define TICK_MS 100
/* With --follow, repeats are counted for this long before they are printed. */
#define TICKS_PER_FLUSH 50

struct reading {
	struct log_view view;
	struct state state;
	bool follow;
	const char *run;	    /* how the id of the one run that is wanted begins, or NULL */
	struct strv known;	    /* every log that has been found */
	struct strv wanted;	    /* those of them that are shown */
	struct log_reader *readers; /* one for each of those */
	json_t *denials;	    /* Seatbelt's, until their turn comes */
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

static void show_lines(struct reading *reading, const struct strv *lines)
{
	STRV_EACH(line, lines) {
		AUTO_JSON json_t *event = json_loads(line, 0, NULL);

		if (event)
			show_denials(reading, event);
		log_view_add(&reading->view, event);
	}
}

static bool is_of_run(const char *log, const char *run)
{
	const char *dash = strrchr(log, '-');

	return dash && text_after(dash + 1, run);
}

/* Takes on the logs that have appeared. Without `all` that is the last, and any to be followed. */
static void find_logs(struct reading *reading, bool all)
{
	AUTO_STRV struct strv paths = { 0 }, live = { 0 };
	size_t first = reading->known.len;

	log_list(&paths, &reading->state);
	STRV_EACH(path, &paths)
		if (!reading->run || is_of_run(path, reading->run))
			strv_add_new(&reading->known, path);
	if (reading->follow && !reading->run && first < reading->known.len)
		state_list_live(&live, reading->state.dir);
	for (size_t i = first; i < reading->known.len; i++) {
		if (!all && i + 1 < reading->known.len &&
		    !log_is_of_any(reading->known.items[i], &live))
			continue;
		reading->readers =
			mem_grow(reading->readers, reading->wanted.len, sizeof(*reading->readers));
		reading->readers[reading->wanted.len].fd = -1;
		strv_add(&reading->wanted, reading->known.items[i]);
	}
	/* A short run may have ended already, beside a long one that goes on. */
	if (live.len > 1 ||
	    (live.len && !log_is_of_any(reading->known.items[reading->known.len - 1], &live)))
		reading->view.labelled = true;
}

static int read_logs(struct reading *reading, struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < reading->wanted.len; i++) {
		AUTO_STRV struct strv lines = { 0 };

		if (log_read(&reading->readers[i], reading->wanted.items[i], &lines, err) < 0)
			result = -1;
		show_lines(reading, &lines);
	}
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
	AUTO(log_reader_release) struct log_reader system = { .fd = log_seatbelt_stream() };

	for (unsigned tick = 1;; tick++) {
		AUTO_STRV struct strv lines = { 0 };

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
		log_reader_drain(&system, &lines);
		STRV_EACH(line, &lines)
			json_array_append_new(reading->denials,
					      log_seatbelt_event(line, &reading->wanted));
		show_denials(reading, NULL);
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
	const char *terminal = env_value("TERM");
	struct reading reading = {
		.view = { .out = stdout,
			  .json = args_has(call, "--json"),
			  .denied_only = args_has(call, "--denied"),
			  .colour = isatty(STDOUT_FILENO) && !env_value("NO_COLOR") &&
				    !(terminal && !strcmp(terminal, "dumb")) },
		.follow = args_has(call, "--follow"),
		.run = *call->words,
	};
	AUTO_REPO struct repo repo = { 0 };

	if (state_open_even_if_lost(&reading.state, &repo, err) < 0)
		return -1;
	return show_logs(&reading, args_has(call, "--all"), err);
}
