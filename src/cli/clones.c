/* `projbox clones`: lists the private copies and brings their work back, or removes some. */
#include <stdio.h>
#include <string.h>

#include "base/os.h"
#include "base/output.h"
#include "base/walk.h"
#include "cli/commands.h"
#include "repo/reader.h"
#include "run/approval.h"
#include "run/clone_return.h"

static const char *const headings[] = { "NAME", "STATE", "SIZE", "BRANCHES", NULL };

/* A copy whose work cannot come back is listed all the same. */
static json_t *describe(const struct project *project, const char *name, int *status)
{
	struct error err = { 0 };
	struct clone *clone = clone_find(&project->repo, &project->state, name, &err);
	json_t *entry = clone ? clone_collect(clone, project, NULL, CLONE_TO_RETURN, &err) : NULL;

	if (!entry) {
		entry = json_pack("{ss}", "name", name);
		json_set_text(entry, "error", err.text);
		*status = error_print(&err);
	}
	if (!clone)
		return entry;
	json_set_text(entry, "state", clone_is_running(clone) ? "running" : "stopped");
	json_set_text(entry, "worktree", clone->root);
	json_object_set(entry, "made", json_object_get(clone->record, "made"));
	json_object_set_new(entry, "bytes", json_integer((json_int_t)walk_count_bytes(clone->dir)));
	return entry;
}

static void add_row(struct strv *cells, const json_t *entry)
{
	AUTO_STRV struct strv names = { 0 };

	JSON_EACH(branch, json_object_get(entry, "branches"))
		if (!json_object_get(branch, "submodule"))
			strv_add(&names, json_text(branch, "branch"));
	strv_add(cells, json_text(entry, "name"));
	strv_add(cells, json_object_get(entry, "error") ? "failed" : json_text(entry, "state"));
	strv_take(cells, xasprintf("%.1f MiB", (double)json_int(entry, "bytes") / MIB));
	strv_take(cells, names.len ? strv_join(&names, " ") : xstrdup("-"));
}

static int list(const struct project *project, bool as_json)
{
	AUTO_STRV struct strv names = { 0 }, cells = { 0 };
	AUTO_JSON json_t *entries = json_array();
	int status = 0;

	clone_list(&names, &project->state);
	STRV_EACH(name, &names)
		json_array_append_new(entries, describe(project, name, &status));
	JSON_EACH(entry, entries)
		add_row(&cells, entry);
	JSON_EACH(entry, entries)
		if (!as_json && (json_array_size(json_object_get(entry, "runs_code")) ||
				 json_array_size(json_object_get(entry, "left_out"))))
			clone_print_outcome(entry);
	if (as_json)
		output_json(entries);
	else if (names.len)
		output_table(headings, &cells);
	else
		notice("this repository has no private copy; to make one: projbox --clone COMMAND");
	return status;
}

static int remove_one(const struct project *project, const char *name, bool is_confirmed,
		      struct error *err)
{
	struct clone *clone = clone_find(&project->repo, &project->state, name, err);
	AUTO_CLOSE int lock = clone ? clone_lock(clone, err) : -1;

	if (lock < 0)
		return -1;
	AUTO_JSON json_t *outcome = clone_collect(clone, project, NULL, CLONE_TO_REMOVE, err);
	if (!outcome)
		return error_hint(err,
				  "nothing was removed; to mend it: projbox --clone=%s sh; to give "
				  "its work up: rm -rf '%s'",
				  name, clone->dir);
	clone_print_outcome(outcome);
	clone_print_names(outcome, "ignored", "these are ignored, and would go with the copy:");
	clone_print_names(outcome, "untouched",
			  "these were uncommitted when the copy was made, and are on no branch:");
	bool loses = json_array_size(json_object_get(outcome, "ignored")) ||
		     json_array_size(json_object_get(outcome, "untouched")) ||
		     json_array_size(json_object_get(outcome, "left_out"));
	int status = is_confirmed || !loses ? 0 : approval_require("remove it?", "removed", err);
	if (status || clone_remove(clone, err) < 0)
		return status ? status : -1;
	notice("removed the copy %s", name);
	return 0;
}

int command_clones(struct invocation *call, struct error *err)
{
	bool removes = args_has(call, "--remove");
	struct project project;
	int status = 0;

	if (removes ? !*call->words || args_has(call, "--json")
		    : *call->words || args_has(call, "--yes")) {
		error_set(err, "'clones' takes --json, or else --remove and the names of copies");
		return error_hint(err, "see: projbox help clones");
	}
	if (project_open(&project, call->options, err) < 0)
		return -1;
	reader_close();
	os_keep_anonymous_files_in(project.state.dir);
	if (!removes)
		return list(&project, args_has(call, "--json"));
	for (char **name = call->words; *name; name++) {
		int result = remove_one(&project, *name, args_has(call, "--yes"), err);

		if (result)
			status = result < 0 ? error_print(err) : result;
	}
	return status;
}
