/* `projbox runs`. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/output.h"
#include "base/path.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "run/status.h"

static const char *const headings[] = { "ID",	 "PID",	    "AGE",	"REFUSALS",
					"PORTS", "COMMAND", "WORKTREE", NULL };
#define COLUMNS (ARRAY_LEN(headings) - 1)

/* Of every repository, the oldest first. It needs no checkout, and loads no policy. */
static int find_runs(json_t *runs, struct error *err)
{
	struct state state = { 0 };
	AUTO_STRV struct strv repositories = { 0 };
	AUTO_JSON json_t *found = json_array();

	if (state_open_shared(&state, err) < 0)
		return -1;
	AUTO_FREE char *dir = path_join(state.root, "repos");
	if (dir_list(&repositories, dir) < 0)
		return error_errno(err, "cannot list %s", dir);
	STRV_EACH(repository, &repositories)
		status_list(found, repository);
	JSON_EACH(run, found) {
		long long started = json_int(run, "started"), now = time(NULL);
		size_t at = json_array_size(runs);

		if (started > 0)
			json_object_set_new(run, "age",
					    json_integer(now > started ? now - started : 0));
		while (at && json_int(json_array_get(runs, at - 1), "started") > started)
			at--;
		json_array_insert(runs, at, run);
	}
	return 0;
}

static char *format_age(long long seconds)
{
	if (seconds < 60)
		return xasprintf("%llds", seconds);
	if (seconds < 3600)
		return xasprintf("%lldm", seconds / 60);
	return xasprintf("%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
}

/* As in Docker's listing, the host's port comes first. */
static char *format_ports(const json_t *ports)
{
	AUTO_STRV struct strv words = { 0 };

	JSON_EACH(port, ports) {
		long long inside = json_int(port, "port"), outside = json_int(port, "host_port");

		strv_take(&words, outside == inside ? xasprintf("%lld", inside)
						    : xasprintf("%lld->%lld", outside, inside));
	}
	return words.len ? strv_join(&words, ",") : xstrdup("-");
}

static void add_row(struct strv *cells, const json_t *run, const char *home)
{
	size_t held = json_array_size(json_object_get(run, "held"));
	AUTO_FREE char *waiting = held ? xasprintf(", %zu held", held) : xstrdup("");
	AUTO_FREE char *place = path_pretty(json_text(run, "worktree"), home);

	strv_add(cells, json_text(run, "id"));
	if (!json_object_get(run, "pid")) {
		while (cells->len % COLUMNS)
			strv_add(cells, "?");
		return;
	}
	strv_take(cells, xasprintf("%lld", json_int(run, "pid")));
	strv_take(cells, format_age(json_int(run, "age")));
	strv_take(cells, xasprintf("%lld%s", json_int(run, "refusals"), waiting));
	strv_take(cells, format_ports(json_object_get(run, "ports")));
	strv_take(cells,
		  xasprintf("%s%s", path_base(json_text(run, "command")),
			    json_is_true(json_object_get(run, "suspended")) ? " (suspended)" : ""));
	strv_take(cells, json_object_get(run, "clone")
				 ? xasprintf("%s (copy %s)", place, json_text(run, "clone"))
				 : xstrdup(place));
}

static void print_table(const json_t *runs, const char *home)
{
	AUTO_STRV struct strv cells = { 0 };

	JSON_EACH(run, runs)
		add_row(&cells, run, home);
	output_table(headings, &cells);
}

int command_runs(struct invocation *call, struct error *err)
{
	AUTO_JSON json_t *runs = json_array();
	AUTO_FREE char *home = repo_find_home(err);

	if (!home || find_runs(runs, err) < 0)
		return -1;
	if (args_has(call, "--json"))
		output_json(runs);
	else if (json_array_size(runs))
		print_table(runs, home);
	else
		notice("no sandbox is running");
	return 0;
}
