/* `projbox undo`. */
#include <unistd.h>

#include "base/path.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/saves.h"
#include "run/approval.h"
#include "run/status.h"

#define DECLINED 1

/* Returns how many runs of the repository are live, or -1 if one of them could be disturbed. */
static int count_live_runs(const struct saves_command *command, struct error *err)
{
	AUTO_JSON json_t *runs = json_array();
	const char *root = command->repo.root;

	status_list(runs, command->state.dir);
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

static int restore(struct saves_command *command, bool is_confirmed, bool alone, struct error *err)
{
	AUTO_STRV struct strv order = { 0 };

	order_add_number(&order, is_confirmed);
	order_add_number(&order, alone);
	return confined_ask(&command->saves.process, CHECKOUT_RESTORE, &order, err);
}

static int carry_out(struct saves_command *command, struct error *err)
{
	/* Under the repository's lock, no run of it can start. */
	AUTO_CLOSE int lock = state_lock(&command->state, err);
	int live = lock < 0 ? -1 : count_live_runs(command, err);

	return live < 0 ? -1 : restore(command, true, live == 0, err);
}

static int show_and_undo(struct saves_command *command, const struct invocation *call,
			 struct error *err)
{
	int has_work =
		saves_command_show(command, CHANGES_FOR_UNDO, call->words, call->all_literal, err);

	if (has_work <= 0)
		return has_work;
	int answer = args_has(call, "--yes") ? 1 : approval_confirm("undo these changes?");
	if (answer > 0)
		return carry_out(command, err) < 0 ? -1 : 0;
	restore(command, false, false, err);
	if (!answer) {
		notice("nothing was restored");
		return DECLINED;
	}
	error_set(err, "there is nobody to ask, so nothing was restored");
	return error_hint(err, "run it on a terminal, or add --yes");
}

int command_undo(struct invocation *call, struct error *err)
{
	AUTO_SAVES_COMMAND struct saves_command command = SAVES_COMMAND_INIT;

	if (saves_command_open(&command, err) < 0 || count_live_runs(&command, err) < 0)
		return -1;

	/* The writer can be given only a directory that exists, and cannot make one outside the
	 * worktree. */
	const char *common_dir = command.repo.common_dir;
	bool is_made = !path_below(common_dir, command.repo.root) && !file_exists(common_dir);
	if (is_made && dir_make_exact(common_dir, err) < 0)
		return -1;
	int status = show_and_undo(&command, call, err);
	if (is_made)
		rmdir(common_dir);
	return status;
}
