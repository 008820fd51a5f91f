/* `projbox undo`. */
#include <stdio.h>

#include "base/path.h"
#include "checkout/undo/restore.h"
#include "checkout/undo/summary.h"
#include "checkout/undo/target.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "run/approval.h"
#include "run/status.h"

#define DECLINED 1

/* Returns how many runs of the repository are live, or -1 if one of them could be disturbed. */
static int count_live_runs(const struct undo_target *target, struct error *err)
{
	AUTO_JSON json_t *runs = json_array();
	const char *root = target->repo.root;

	status_list(runs, target->state.dir);
	for (size_t i = 0; i < json_array_size(runs); i++) {
		const json_t *run = json_array_get(runs, i);
		const char *worktree = json_text(run, "worktree");
		AUTO_JSON json_t *own = json_object();

		/* That spells the path as the status does. One that is starting has none yet. */
		json_set_text(own, "worktree", root);
		if (*worktree && !path_below(json_text(own, "worktree"), worktree))
			continue;
		error_set(err, "the run %s is live in this worktree", json_text(run, "id"));
		return error_hint(err, "end it first; to find it: projbox runs");
	}
	return (int)json_array_size(runs);
}

static bool has_work(const struct changes *changes, bool *keeps_later)
{
	bool found = false;

	for (size_t i = 0; i < changes->file_count; i++) {
		found |= !changes->files[i].kept;
		*keeps_later |= changes->files[i].kept == KEEP_LATER &&
				!entry_is_in_git_dir(change_entry(&changes->files[i]));
	}
	for (size_t i = 0; i < changes->ref_count; i++) {
		found |= !changes->refs[i].kept;
		*keeps_later |= changes->refs[i].kept == KEEP_LATER;
	}
	return found;
}

static int carry_out(struct undo_target *target, struct error *err)
{
	/* Under the repository's lock, no run of it can start. */
	AUTO_CLOSE int lock = state_lock(&target->state, err);
	int live = lock < 0 ? -1 : count_live_runs(target, err);
	AUTO_SAVE struct save undo = { 0 };

	save_init_undo(&undo, target->save);
	if (live < 0 || restore(&target->changes, &undo, live == 0, err) < 0)
		return -1;
	notice("restored; to reverse this: projbox undo %s", undo.run);
	return 0;
}

int command_undo(const struct options *options, char **args)
{
	bool yes = false, are_paths = false, keeps_later = false;
	const struct switch_option switches[] = { { "--yes", &yes }, { 0 } };
	AUTO_UNDO_TARGET struct undo_target target = UNDO_TARGET_INIT;
	struct error err;

	(void)options;
	if (!(args = args_switches_anywhere(args, switches, &are_paths, "undo", &err)) ||
	    args_require_outside("undo", &err) < 0 || undo_target_open(&target, &err) < 0 ||
	    count_live_runs(&target, &err) < 0 ||
	    !(args = undo_target_choose(&target, args, are_paths, &err)) ||
	    undo_target_compare(&target, args, &err) < 0)
		return error_print(&err);
	summary_print_changes(&target.changes, false);
	fflush(stdout);

	bool found = has_work(&target.changes, &keeps_later);
	if (keeps_later)
		notice("to undo a later change too, name it: projbox undo %s PATH",
		       target.save->run);
	if (!found) {
		notice("there is nothing to undo");
		if (*args && target.save->undoes)
			notice("this save is an undo's; for more of the run that it undid: projbox "
			       "undo %s PATH",
			       target.save->undoes);
		return 0;
	}
	int answer = yes ? 1 : approval_confirm("undo these changes?");
	if (answer < 0) {
		error_set(&err, "there is nobody to ask, so nothing was restored");
		error_hint(&err, "run it on a terminal, or add --yes");
		return error_print(&err);
	}
	if (!answer) {
		notice("nothing was restored");
		return DECLINED;
	}
	return carry_out(&target, &err) < 0 ? error_print(&err) : 0;
}
