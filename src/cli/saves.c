/* `projbox changes` and `projbox undo`: a confined process does the work, and this prints it. */

#include <unistd.h>

#include "base/os.h"
#include "base/output.h"
#include "base/path.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "plan/saves_process.h"
#include "repo/reader.h"
#include "run/approval.h"
#include "run/status.h"

struct saves_command {
	struct repo repo;
	struct state state;
	struct presets presets;
	struct saves_process saves;
	int output;
};

static void saves_command_close(struct saves_command *command)
{
	saves_process_close(&command->saves);
}

/* Finds the checkout, which may have lost its `.git`. */
static int saves_command_open(struct saves_command *command, struct error *err)
{
	if (state_open_even_if_lost(&command->state, &command->repo, err) < 0)
		return -1;
	reader_close();
	command->saves = (struct saves_process){ .repo = &command->repo,
						 .state = &command->state,
						 .runs_git = true };
	/* No sandbox can reach the state, where macOS gives such a file a name for a moment. */
	if (dir_make_exact(command->state.dir, err) < 0)
		return -1;
	os_keep_anonymous_files_in(command->state.dir);
	command->output = os_anonymous_file();
	return command->output < 0 ? error_errno(err, "cannot make a scratch file") : 0;
}

/* Prints the saves or the changes, and returns the order's result. */
static int show(struct saves_command *command, enum changes_form form,
		const struct invocation *call, struct error *err)
{
	struct saves_process *saves = &command->saves;
	AUTO_STRV struct strv fields = { 0 };

	/* The built-in ones are loaded first, and a broken file must not prevent an undo. */
	if (form >= CHANGES_TEXT &&
	    presets_load(&command->presets, command->state.config_dir, false, err) < 0)
		notice("warning: %s", err->text);
	saves->presets = &command->presets;
	saves->needs_libgit2 = form == CHANGES_PATCH;
	saves->is_writer = form == CHANGES_FOR_UNDO;
	order_add_number(&fields, form);
	order_add(&fields, command->repo.cwd);
	/* The first word is RUN, unless it came after "--". */
	order_add_number(&fields, call->all_literal);
	strv_add_all(&fields, (const char *const *)call->words);
	if (saves_process_start(saves, CHECKOUT_SHOW_CHANGES, &fields, command->output, err) < 0)
		return -1;
	int result = saves_process_await(saves, -1, err);
	output_copy(command->output, &(uint64_t){ 0 });
	STRV_EACH(note, saves->process.answer.lists)
		notice("%s", note);
	return result;
}

int command_changes(struct invocation *call, struct error *err)
{
	bool as_json = args_has(call, "--json"), as_patch = args_has(call, "--patch");
	bool list = args_has(call, "--list");
	AUTO(saves_command_close) struct saves_command command = { 0 };

	if ((as_patch && (as_json || list)) || (list && *call->words)) {
		error_set(err, "%s",
			  as_patch ? "--patch goes with neither --json nor --list"
				   : "--list takes no run and no name");
		return error_hint(err, "see: projbox help changes");
	}
	enum changes_form form = as_json ? CHANGES_JSON : CHANGES_TEXT;
	if (as_patch)
		form = CHANGES_PATCH;
	if (list)
		form = as_json ? SAVES_JSON : SAVES_TEXT;
	if (saves_command_open(&command, err) < 0)
		return -1;
	return show(&command, form, call, err) < 0 ? -1 : 0;
}

/* Returns how many runs of the repository are live, or -1 if one of them could be disturbed. */
static int count_live_runs(const struct saves_command *command, struct error *err)
{
	AUTO_JSON json_t *runs = json_array();
	const char *root = command->repo.root;

	status_list(runs, command->state.dir);
	JSON_EACH(run, runs) {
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

static int restore(struct saves_command *command, struct error *err)
{
	/* Under the repository's lock, no run of it can start. */
	AUTO_CLOSE int lock = state_lock(&command->state, err);
	int live = lock < 0 ? -1 : count_live_runs(command, err);
	AUTO_STRV struct strv order = { 0 };

	if (live < 0)
		return -1;
	order_add_number(&order, live == 0);
	strv_take(&order, path_join(command->state.dir, "aside"));
	order_add(&order, command->repo.home);
	saves_process_add_leftovers(&order, &command->repo, &command->presets);
	return confined_ask(&command->saves.process, CHECKOUT_RESTORE, &order, err) < 0 ? -1 : 0;
}

static int show_and_undo(struct saves_command *command, const struct invocation *call,
			 struct error *err)
{
	int result = show(command, CHANGES_FOR_UNDO, call, err);

	if (result != HAS_WORK)
		return result < 0 ? -1 : 0;
	int status = args_has(call, "--yes")
			     ? 0
			     : approval_require("undo these changes?", "restored", err);
	return status ? status : restore(command, err);
}

int command_undo(struct invocation *call, struct error *err)
{
	AUTO(saves_command_close) struct saves_command command = { 0 };

	if (saves_command_open(&command, err) < 0 || count_live_runs(&command, err) < 0)
		return -1;

	/* The writer can be given only a directory that exists, and cannot make one outside the
	 * worktree. */
	const char *common_dir = command.repo.common_dir;
	bool is_made = !path_below(common_dir, command.repo.root) && !file_exists(common_dir);
	if (is_made && dir_make_exact(common_dir, err) < 0)
		return -1;
	int status = show_and_undo(&command, call, err);
	/* A git directory that was made again is the same repository. */
	state_note_checkout(&command.state, &command.repo, IGNORE_ERROR);
	if (is_made)
		rmdir(common_dir);
	return status;
}
