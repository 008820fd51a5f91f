/* The confined half of `projbox changes` and `projbox undo`. It prints to a file that the other
 * copies. */

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"
#include "checkout/undo/keep_reasons.h"
#include "checkout/undo/restore.h"
#include "checkout/undo/summary.h"

#define MIN_RUN_PREFIX 4
#define RUN_LEN 12

/* What the command is about: one save of this worktree, and the paths that were named. */
static struct {
	struct undo_setup setup;
	const char *cwd;
	struct store store;
	struct saves saves;
	struct save *save;
	const struct save *resumed; /* an undo of it that was cut off, or NULL */
	struct changes changes;
	struct selection selection;
} target;
static const char *const *names; /* the paths and refs that the user gave */

static bool is_here(const struct save *save)
{
	return save->problem || path_same(save->root, target.setup.checkout.root);
}

static struct save *find_run(const char *prefix)
{
	for (size_t i = 0; i < target.saves.len; i++)
		if (text_after(target.saves.items[i].run, prefix))
			return &target.saves.items[i];
	return NULL;
}

/* The newest, or with `changed` the newest that is not known to have changed nothing. */
static struct save *find_latest(bool changed)
{
	for (size_t i = 0; i < target.saves.len; i++) {
		struct save *save = &target.saves.items[i];

		if (is_here(save) && (!changed || save->changed || !id_is_set(&save->end)))
			return save;
	}
	return NULL;
}

static int choose(const char *run, struct error *err)
{
	struct save *latest = find_latest(true);
	bool was_cut_off = latest && latest->undoes && !id_is_set(&latest->end);
	struct save *undone = was_cut_off ? find_run(latest->undoes) : NULL;
	struct save *save = run ? find_run(run) : undone ? undone : latest;

	if (!save && run) {
		error_set(err, "this repository has no save of a run '%s'", run);
		return error_hint(err, "for those that it has: projbox changes --list; before a "
				       "path of that name, put --");
	}
	if (!save && !(save = find_latest(false))) {
		error_set(err, "no run in %s has been saved", target.setup.checkout.root);
		return error_hint(err, "each launch saves, unless [undo] keep is 0");
	}
	if (!is_here(save)) {
		AUTO_FREE char *word = text_shell_word(save->root);

		error_set(err, "the run %s was in another worktree", save->run);
		return error_hint(err, "go there first: cd %s", word);
	}
	target.save = save;
	target.resumed = save == undone ? latest : NULL;
	return 0;
}

/* Lists the saves of the checkout, which may have lost its `.git`. */
static int open_saves(struct order *order, struct error *err)
{
	if (undo_setup_open(&target.setup, &target.store, order, err) < 0)
		return -1;
	saves_list(&target.saves, &target.store, NULL);
	return 0;
}

static bool names_ref(const struct changes *changes, const char *word)
{
	for (size_t i = 0; i < changes->ref_count; i++)
		if (!strcmp(word, changes->refs[i].is_stash ? "refs/stash" : changes->refs[i].name))
			return true;
	return false;
}

static int add_word(const char *word, struct error *err)
{
	const struct changes *changes = &target.changes;
	AUTO_FREE char *joined = path_join(target.cwd, word);
	AUTO_FREE char *path = path_clean(joined);
	const char *name = save_name(target.save, path);
	AUTO_FREE char *branch = xasprintf("refs/heads/%s", word);
	const struct entry *above = snapshot_above(&changes->before, name);

	if (*word && (!*name || snapshot_find(&changes->before, name) ||
		      snapshot_find(&changes->now, name))) {
		strv_add(&target.selection.paths, name);
	} else if (names_ref(changes, word) || names_ref(changes, branch)) {
		strv_add(&target.selection.refs, names_ref(changes, word) ? word : branch);
	} else if (above && above->omission) {
		error_set(err, "%s lies in %s, which was not saved: %s", word, above->path,
			  omission_text(above->omission));
		return error_hint(err, "leave it out");
	} else {
		error_set(err, "'%s' is neither a path of this checkout nor a ref that changed",
			  word);
		if (target.save->undoes)
			return error_hint(err,
					  "this save is an undo's; for the run that it undid, see: "
					  "projbox changes %s",
					  target.save->undoes);
		return error_hint(err, "for the names, see: projbox changes %s", target.save->run);
	}
	return 0;
}

static int begin(struct order *order, struct error *err)
{
	parent_exit_together();
	if (dup2(order->fd, STDOUT_FILENO) < 0)
		return error_errno(err, "cannot write the output");
	return open_saves(order, err);
}

static int finish_output(struct error *err)
{
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		return error_errno(err, "cannot write the output");
	return 0;
}

int do_list_saves(struct order *order, struct error *err)
{
	AUTO_JSON json_t *list = json_array();

	if (begin(order, err) < 0)
		return -1;
	bool as_json = order_number(order);
	for (size_t i = 0; i < target.saves.len; i++) {
		const struct save *save = &target.saves.items[i];

		if (!is_here(save))
			continue;
		json_array_append_new(list, summary_of_save(save));
		if (!as_json)
			summary_print_save("", save);
	}
	if (as_json)
		output_json(list);
	else if (!json_array_size(list))
		notice("no run in this worktree has been saved");
	return finish_output(err);
}

/* Whether a word that could also be a path names a run. */
static bool names_run(const char *word)
{
	size_t len = strspn(word, "0123456789abcdef");

	return len >= MIN_RUN_PREFIX && len <= RUN_LEN && !word[len] &&
	       (find_run(word) || (len == RUN_LEN && !file_exists(word)));
}

int do_choose_save(struct order *order, struct error *err)
{
	if (begin(order, err) < 0)
		return -1;
	target.cwd = order_text(order);
	bool are_paths = order_number(order);
	names = order->next;
	const char *run = *names && !are_paths && names_run(*names) ? *names++ : NULL;
	if (choose(run, err) < 0)
		return -1;
	return changes_open(&target.changes, &target.store, target.save, &target.setup, err);
}

/* Returns whether an undo would change anything. */
static bool print_for_undo(const struct changes *changes)
{
	const struct save *save = changes->save;
	bool found = false, keeps_later = false;

	summary_print_changes(changes, false);
	for (size_t i = 0; i < changes->file_count; i++) {
		found |= !changes->files[i].kept;
		keeps_later |= changes->files[i].kept == KEEP_LATER &&
			       !entry_is_in_git_dir(change_entry(&changes->files[i]));
	}
	for (size_t i = 0; i < changes->ref_count; i++) {
		found |= !changes->refs[i].kept;
		keeps_later |= changes->refs[i].kept == KEEP_LATER;
	}
	/* These follow the list, so they are sent as items and not as notices. */
	AUTO_STRV struct strv notes = { 0 };
	if (keeps_later)
		strv_take(&notes,
			  xasprintf("to undo a later change too, name it: projbox undo %s PATH",
				    save->run));
	if (!found)
		strv_add(&notes, "there is nothing to undo");
	if (!found && *names && save->undoes)
		strv_take(&notes, xasprintf("this save is an undo's; for more of the run that it "
					    "undid: projbox "
					    "undo %s PATH",
					    save->undoes));
	parent_send_list(0, &notes);
	return found;
}

/* Without git the refs can only go back as files, which would move other worktrees' branches. */
static int check_refs_can_go_back(const struct changes *changes, struct error *err)
{
	if (!*changes->refs_problem.text || !changes->has_other_worktrees ||
	    changes->repository_lost)
		return 0;
	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];

		if (change->kept || change_entry(change)->role != ROLE_GIT_REFS)
			continue;
		error_set(err, "cannot tell this run's branches from those of other worktrees: %s",
			  changes->refs_problem.text);
		return error_hint(err,
				  "put a git that works first on PATH; for the files alone: "
				  "projbox undo %s .",
				  changes->save->run);
	}
	return 0;
}

static int show(enum changes_form form, struct error *err)
{
	if (changes_find(&target.changes, target.resumed, err) < 0)
		return -1;
	for (const char *const *word = names; *word; word++)
		if (add_word(*word, err) < 0)
			return -1;
	keep_reasons_decide(&target.changes, &target.selection);
	if (form == CHANGES_FOR_UNDO)
		return check_refs_can_go_back(&target.changes, err) < 0
			       ? -1
			       : print_for_undo(&target.changes);
	if (form == CHANGES_PATCH)
		return patch_print(&target.changes, err);
	AUTO_JSON json_t *summary =
		form == CHANGES_JSON ? summary_of_changes(&target.changes) : NULL;
	if (summary)
		output_json(summary);
	else
		summary_print_changes(&target.changes, !*names);
	return 0;
}

/* The supervisor ends this process as soon as it has the last answer, so scratch files go first. */
int do_show_changes(struct order *order, struct error *err)
{
	int result = show((enum changes_form)order_number(order), err);

	if (result <= 0)
		store_close(&target.store);
	return result < 0 || finish_output(err) < 0 ? -1 : result;
}

int do_restore(struct order *order, struct error *err)
{
	bool is_confirmed = order_number(order);
	struct save undo;

	save_init_undo(&undo, target.save);
	int result = is_confirmed ? restore(&target.changes, &undo, target.resumed, order, err) : 0;
	if (is_confirmed && result == 0)
		notice("restored; to reverse this: projbox undo %s", undo.run);
	store_close(&target.store);
	return result;
}

static int check_save(const struct save *save, struct store *store, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };

	if (save->problem) {
		*err = *save->problem;
		return -1;
	}
	store->id_len = save->id_len;
	if (snapshot_load(&snapshot, store, &save->start, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, &snapshot)
		if (entry->place == PLACE_STORE && store_verify(store, &entry->id, err) < 0)
			return -1;
	return 0;
}

/* For the doctor. Returns whether there is a save, and sends git's error if git cannot run. */
int do_verify_save(struct order *order, struct error *err)
{
	struct error problem = { 0 };
	struct git git;

	if (open_saves(order, err) < 0)
		return -1;
	if (!target.saves.len)
		return 0;
	if (check_save(target.saves.items, &target.store, err) < 0)
		return -1;
	git_init(&git, &target.store, target.saves.items, &target.setup);
	if (git_ask(&git, "/", GIT_ARGS("version"), NULL, NULL, &problem) < 0)
		parent_send_item(0, problem.text);
	return 1;
}
