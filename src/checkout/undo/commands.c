/* The confined half of `projbox changes` and `projbox undo`. It prints to a file that the other
 * copies. */

#include <stdio.h>
#include <unistd.h>

#include "base/output.h"
#include "base/path.h"
#include "checkout/parent.h"
#include "checkout/undo/restore.h"
#include "checkout/undo/summary.h"
#include "checkout/undo/target.h"

static struct undo_target target;
static const char *const *names; /* the paths and refs that the user gave */

static int begin(struct order *order, struct error *err)
{
	parent_exit_together();
	if (dup2(order->fd, STDOUT_FILENO) < 0)
		return error_errno(err, "cannot write the output");
	return undo_target_open(&target, order, err);
}

int do_list_saves(struct order *order, struct error *err)
{
	AUTO_JSON json_t *list = json_array();

	if (begin(order, err) < 0)
		return -1;
	bool as_json = order_number(order);
	for (size_t i = 0; i < target.saves.len; i++) {
		const struct save *save = &target.saves.items[i];

		if (!save->problem && !path_same(save->root, target.setup.checkout.root))
			continue;
		json_array_append_new(list, summary_of_save(save));
		if (!as_json)
			summary_print_save("", save);
	}
	if (as_json)
		output_json(list);
	else if (!json_array_size(list))
		notice("no run in this worktree has been saved");
	return 0;
}

int do_choose_save(struct order *order, struct error *err)
{
	if (begin(order, err) < 0)
		return -1;
	target.cwd = order_text(order);
	bool are_paths = order_number(order);
	if (!(names = undo_target_choose(&target, order->next, are_paths, err)))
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

static int show(enum changes_form form, struct error *err)
{
	if (undo_target_compare(&target, names, err) < 0)
		return -1;
	if (form == CHANGES_FOR_UNDO)
		return print_for_undo(&target.changes);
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
	if (result >= 0 && fflush(stdout) != 0)
		return error_errno(err, "cannot write the output");
	return result;
}

int do_restore(struct order *order, struct error *err)
{
	bool is_confirmed = order_number(order), alone = order_number(order);
	AUTO_SAVE struct save undo = { 0 };

	save_init_undo(&undo, target.save);
	int result = is_confirmed ? restore(&target.changes, &undo, alone, err) : 0;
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

/* For the doctor. Returns whether there is a save. */
int do_verify_save(struct order *order, struct error *err)
{
	if (undo_target_open(&target, order, err) < 0)
		return -1;
	return target.saves.len && check_save(target.saves.items, &target.store, err) < 0
		       ? -1
		       : target.saves.len > 0;
}
