#include "run/status.h"

#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "monitor/held.h"
#include "policy/clone.h"

#define STATUS_FILE "status.json"
#define STATUS_FORMAT 1

void status_init(struct status *status, const struct project *project, const struct plan *plan)
{
	json_t *facts = json_pack("{si si sI}", "format", STATUS_FORMAT, "pid", (int)getpid(),
				  "started", (json_int_t)time(NULL));

	json_set_text(facts, "worktree", plan->root);
	json_set_text(facts, "clone", plan->clone ? plan->clone->name : NULL);
	for (size_t i = 0; i < project->sibling_count; i++) {
		json_t *entry = json_object();

		if (!i)
			json_object_set_new(facts, "siblings", json_array());
		json_set_text(entry, "worktree", project->siblings[i].repo.root);
		json_array_append_new(json_object_get(facts, "siblings"), entry);
	}
	/* Arguments may hold a prompt or a token. */
	json_set_text(facts, "command", project->options->command[0]);
	json_set_text(facts, "agent", project->agent ? project->agent->name : NULL);
	*status = (struct status){ .path = path_join(plan->run_dir, STATUS_FILE), .facts = facts };
}

static void set_fact(struct status *status, const char *name, json_t *value)
{
	status->is_saved &= json_equal(json_object_get(status->facts, name), value);
	json_object_set_new(status->facts, name, value);
}

void status_update(struct status *status, const struct monitor *monitor, const struct ports *ports,
		   const struct refusals *refusals)
{
	AUTO_BUF struct buf text = { 0 };

	set_fact(status, "ports", ports_describe(ports));
	set_fact(status, "held", held_describe(monitor));
	set_fact(status, "refusals", json_integer((json_int_t)refusals->total));
	if (status->is_saved)
		return;
	json_add_line(&text, status->facts, JSON_COMPACT | JSON_ENSURE_ASCII);
	status->is_saved = file_replace_exact(status->path, &text, 0600, IGNORE_ERROR) == 0;
}

/* A run whose file is missing, or is another version's, is still listed, by its id alone. */
void status_list(json_t *runs, const char *state_dir)
{
	AUTO_STRV struct strv dirs = { 0 };

	state_list_live(&dirs, state_dir);
	STRV_EACH(dir, &dirs) {
		AUTO_FREE char *path = path_join(dir, STATUS_FILE);
		AUTO_JSON json_t *facts = json_read_exact(path, MIB);
		json_t *run = json_object();

		json_set_text(run, "id", path_base(dir));
		if (json_int(facts, "format") == STATUS_FORMAT)
			json_object_update_missing(run, facts);
		json_object_del(run, "format");
		json_object_set_new(run, "suspended", json_boolean(rundir_is_suspended(dir)));
		json_array_append_new(runs, run);
	}
}
