/* `projbox changes` and `projbox undo`: a confined process does the work, and this prints it. */

#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "plan/saves_process.h"
#include "policy/clone.h"
#include "repo/reader.h"
#include "run/approval.h"
#include "run/saver.h"
#include "run/status.h"

struct saves_command {
	struct repo repo;
	struct state state;
	struct clone *clone; /* the private copy whose saves are meant, or NULL */
	struct presets presets;
	struct saves_process saves;
	struct strv asked; /* the ids of live runs */
	int output;
};

static void saves_command_close(struct saves_command *command)
{
	saves_process_close(&command->saves);
	strv_release(&command->asked);
}

/* Appends the files that record the saves of a copy, or without a name those of the checkout. */
static void list_records(struct strv *records, const struct state *state, const char *copy)
{
	AUTO_FREE char *dir = xasprintf("%s%s%s/" STORE_DIR "/saves", state->dir,
					copy ? "/" CLONES_DIR "/" : "", copy ? copy : "");

	dir_list(records, dir);
}

/* The report names a run by its whole id, whichever copy it had. */
static char *clone_of_run(const struct state *state, const char *word)
{
	AUTO_STRV struct strv names = { 0 };
	AUTO_FREE char *ending = xasprintf("-%.*s.json", (int)strcspn(word, "."), word);

	clone_list(&names, state);
	STRV_EACH(name, &names) {
		AUTO_STRV struct strv records = { 0 };

		list_records(&records, state, name);
		STRV_EACH(record, &records)
			if (text_ends(record, ending))
				return xstrdup(name);
	}
	return NULL;
}

/* When a save that changed the work was last written, or 0. */
static int64_t last_work_ns(const struct state *state, const char *copy, const char *root)
{
	AUTO_STRV struct strv records = { 0 };
	int64_t last_ns = 0;
	struct stat st;

	list_records(&records, state, copy);
	STRV_EACH(file, &records) {
		AUTO_JSON json_t *record = json_read_exact(file, SAVE_RECORD_MAX);
		AUTO_FREE char *worktree = clone_get_path(record, "worktree");
		const char *flag = *json_text(record, "undoes") ? "changed" : "changed_work";

		if (json_is_true(json_object_get(record, flag)) && path_same(worktree, root) &&
		    stat(file, &st) == 0 && os_mtime_ns(&st) > last_ns)
			last_ns = os_mtime_ns(&st);
	}
	return last_ns;
}

/* The copy that was worked in last, unless the checkout itself was. The caller frees it. */
static char *clone_of_latest_work(const struct saves_command *command)
{
	AUTO_STRV struct strv names = { 0 };
	const char *latest = NULL;

	if (!command->clone)
		clone_list(&names, &command->state);
	int64_t latest_ns = names.len ? last_work_ns(&command->state, NULL, command->repo.root) : 0;
	STRV_EACH(name, &names) {
		const struct clone *clone =
			clone_find(&command->repo, &command->state, name, IGNORE_ERROR);
		int64_t ns = clone && path_same(clone->root, command->repo.root)
				     ? last_work_ns(&command->state, name, clone->repo.root)
				     : 0;

		if (ns > latest_ns) {
			latest_ns = ns;
			latest = name;
		}
	}
	return xstrdup(latest);
}

static const struct repo *work_of(const struct saves_command *command)
{
	return command->clone ? &command->clone->repo : &command->repo;
}

/* Finds the checkout, which may have lost its `.git`. */
static int saves_command_open(struct saves_command *command, const struct invocation *call,
			      struct error *err)
{
	if (state_open_even_if_lost(&command->state, &command->repo, err) < 0)
		return -1;
	AUTO_FREE char *name = call->options->clone || !*call->words || call->all_literal
				       ? xstrdup(call->options->clone)
				       : clone_of_run(&command->state, *call->words);
	if (name && !(command->clone = clone_find(&command->repo, &command->state, name, err)))
		return -1;
	reader_close();
	/* No sandbox can reach the state, where macOS gives such a file a name for a moment. */
	if (dir_make_exact(command->state.dir, err) < 0)
		return -1;
	os_keep_anonymous_files_in(command->state.dir);
	command->output = os_anonymous_file();
	return command->output < 0 ? error_errno(err, "cannot make a scratch file") : 0;
}

static bool is_here(const json_t *run, bool is_own, const struct saves_command *command)
{
	AUTO_JSON json_t *own = json_object();

	if (command->clone || json_object_get(run, "clone"))
		return is_own && command->clone &&
		       !strcmp(json_text(run, "clone"), command->clone->name);
	/* That spells the path as the status does. A run that is starting has none yet. */
	json_set_text(own, "worktree", command->repo.root);
	JSON_EACH(sibling, json_object_get(run, "siblings"))
		if (json_equal(sibling, own))
			return true;
	if (!is_own)
		return false;
	return !*json_text(run, "worktree") ||
	       path_below(json_text(own, "worktree"), json_text(run, "worktree"));
}

/*
 * Appends the directory of each run that is live in this worktree, unless an earlier call has.
 * Returns how many runs the repository has.
 */
static int find_live_runs(struct strv *dirs, struct saves_command *command)
{
	AUTO_FREE char *all = path_parent(command->state.dir);
	AUTO_STRV struct strv repositories = { 0 };
	int count = 0;

	dir_list(&repositories, all);
	STRV_EACH(repository, &repositories) {
		AUTO_JSON json_t *runs = json_array();
		bool is_own = path_same(repository, command->state.dir);

		status_list(runs, repository);
		JSON_EACH(run, runs) {
			const char *id = json_text(run, "id");
			bool writes_here = is_here(run, is_own, command);

			count += is_own || writes_here;
			if (writes_here && strv_add_new(&command->asked, id))
				strv_take(dirs, xasprintf("%s/runs/%s", repository, id));
		}
	}
	return count;
}

/* Has each make a checkpoint. With `pauses`, they stay stopped until this process ends. */
static int ask_runs(const struct strv *dirs, bool pauses, struct error *err)
{
	STRV_EACH(dir, dirs) {
		if (saver_ask(dir, pauses, err) < 0 && pauses)
			return -1;
		if (pauses)
			notice("the run %s is paused meanwhile", path_base(dir));
	}
	return 0;
}

static int send_order(struct saves_command *command, unsigned form, const struct invocation *call,
		      struct error *err)
{
	AUTO_STRV struct strv fields = { 0 }, runs = { 0 };
	AUTO_FREE char *copy = form & SHOW_LIST ? NULL : clone_of_latest_work(command);

	command->saves = (struct saves_process){ .repo = work_of(command),
						 .state = command->clone ? &command->clone->state
									 : &command->state,
						 .presets = &command->presets,
						 .runs_git = true,
						 .needs_libgit2 = form & (SHOW_PATCH | SHOW_STAT),
						 .is_writer = form & SHOW_FOR_UNDO };
	order_add_number(&fields, form);
	order_add(&fields, work_of(command)->cwd);
	order_add(&fields, copy);
	/* The first word is RUN, unless it came after "--". */
	order_add_number(&fields, call->all_literal);
	strv_add_all(&fields, (const char *const *)call->words);
	find_live_runs(&runs, command);
	if (ask_runs(&runs, form & SHOW_FOR_UNDO, err) < 0 ||
	    saves_process_start(&command->saves, CHECKOUT_SHOW_CHANGES, &fields, command->output,
				err) < 0)
		return -1;
	return saves_process_await(&command->saves, -1, err);
}

/* An agent may add a worktree inside the one that it runs in. The reader's word is checked. */
static int move_to_top(struct saves_command *command, struct error *err)
{
	const struct strv *named = command->saves.process.answer.lists;
	AUTO_REPO struct repo top = { 0 };

	if (!named->len || !path_below(command->repo.root, named->items[0]) ||
	    chdir(named->items[0]) < 0 || repo_open(&top, state_trusts, err) < 0 ||
	    !path_same(top.common_dir, command->repo.common_dir))
		return error_set(err, "that run was in a worktree that cannot be found");
	reader_close();
	saves_process_close(&command->saves);
	mem_replace(&top.cwd, mem_take(&command->repo.cwd));
	repo_release(&command->repo);
	command->repo = top;
	top = (struct repo){ 0 };
	return 0;
}

/* Prints the saves or the changes, and returns the order's result. */
static int show(struct saves_command *command, unsigned form, const struct invocation *call,
		struct error *err)
{
	/* The built-in ones are loaded first, and a broken file must not prevent an undo. */
	if (presets_load(&command->presets, command->state.config_dir, false, err) < 0)
		notice("warning: %s", err->text);
	int result = send_order(command, form, call, err);
	if (result == NEEDS_TOP && !command->clone)
		result = move_to_top(command, err) < 0 ? -1 : send_order(command, form, call, err);
	output_copy(command->output, &(uint64_t){ 0 });
	STRV_EACH(note, command->saves.process.answer.lists)
		notice("%s", note);
	return result;
}

int command_changes(struct invocation *call, struct error *err)
{
	static const struct {
		const char *option;
		unsigned form, excluded;
	} options[] = {
		{ "--list", SHOW_LIST, SHOW_PATCH | SHOW_STAT | SHOW_NEW },
		{ "--patch", SHOW_PATCH, SHOW_JSON | SHOW_STAT },
		{ "--json", SHOW_JSON, 0 },
		{ "--stat", SHOW_STAT, 0 },
		{ "--new", SHOW_NEW, 0 },
	};
	AUTO(saves_command_close) struct saves_command command = { 0 };
	unsigned form = 0, excluded = 0;

	for (size_t i = 0; i < ARRAY_LEN(options); i++) {
		if (!args_has(call, options[i].option))
			continue;
		if (options[i].form & excluded) {
			error_set(err, "%s does not go with %s", options[i].option,
				  form & SHOW_LIST ? "--list" : "--patch");
			return error_hint(err, "see: projbox help changes");
		}
		form |= options[i].form;
		excluded |= options[i].excluded;
	}
	if ((form & SHOW_LIST) && *call->words && call->words[1]) {
		error_set(err, "--list takes one run at most");
		return error_hint(err, "see: projbox help changes");
	}
	if (saves_command_open(&command, call, err) < 0)
		return -1;
	return show(&command, form, call, err) < 0 ? -1 : 0;
}

/*
 * Takes the repository's lock, under which no run can start, once all its runs are paused. It is
 * not held while one is asked: a run that is starting needs it before it can answer.
 */
static int lock_out_runs(struct saves_command *command, int *live, struct error *err)
{
	for (;;) {
		AUTO_STRV struct strv runs = { 0 };
		int lock = state_lock(&command->state, err);

		*live = find_live_runs(&runs, command);
		if (lock < 0 || !runs.len)
			return lock;
		fd_close(&lock);
		if (ask_runs(&runs, true, err) < 0)
			return -1;
	}
}

static int restore(struct saves_command *command, struct error *err)
{
	int live;
	AUTO_CLOSE int lock = lock_out_runs(command, &live, err);
	AUTO_STRV struct strv order = { 0 };

	if (lock < 0)
		return -1;
	order_add_number(&order, live == 0);
	strv_take(&order, path_join(command->saves.state->dir, "aside"));
	order_add(&order, command->repo.home);
	saves_process_add_leftovers(&order, &command->repo, &command->presets);
	return confined_ask(&command->saves.process, CHECKOUT_RESTORE, &order, err) < 0 ? -1 : 0;
}

static int show_and_undo(struct saves_command *command, const struct invocation *call,
			 struct error *err)
{
	int result =
		show(command, SHOW_FOR_UNDO | (args_has(call, "--all") ? SHOW_ALL : 0), call, err);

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

	if (saves_command_open(&command, call, err) < 0)
		return -1;

	/*
	 * The writer can be given only a directory that exists, and cannot make one outside the
	 * worktree.
	 */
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
