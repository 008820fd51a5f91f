/* The confined half of `projbox changes` and `projbox undo`, which prints to a file. */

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
#include "plan/plan.h"

#define MIN_RUN_PREFIX 4

/* A process serves one command. */
static struct undo undo;
static struct saves saves;
static struct changes changes;

static bool is_here(const struct save *save)
{
	return save->problem || path_same(save->root, undo.root);
}

static struct save *find_run(const char *prefix)
{
	for (size_t i = 0; i < saves.len; i++)
		if (text_after(saves.items[i].run, prefix))
			return &saves.items[i];
	return NULL;
}

/* The newest that is not known to have changed nothing, or else the newest. */
static struct save *find_latest(void)
{
	struct save *newest = NULL;

	for (size_t i = 0; i < saves.len; i++) {
		struct save *save = &saves.items[i];

		if (is_here(save) && (save->changed || !id_is_set(&save->end)))
			return save;
		if (is_here(save) && !newest)
			newest = save;
	}
	return newest;
}

/* Opens the save, and compares. `run` may be NULL. It may return NEEDS_ALTERNATES. */
static int find_changes(const char *run, struct error *err)
{
	struct save *latest = find_latest();
	bool was_cut_off = latest && latest->undoes && !id_is_set(&latest->end);
	struct save *undone = was_cut_off ? find_run(latest->undoes) : NULL;
	struct save *save = undone ? undone : latest;

	if (run && !(save = find_run(run))) {
		error_set(err, "this repository has no save of a run '%s'", run);
		return error_hint(err, "for those that it has: projbox changes --list; before a "
				       "path of that name, put --");
	}
	if (!save) {
		error_set(err, "no run in %s has been saved", undo.root);
		return error_hint(err, "each launch saves, unless [undo] keep is 0");
	}
	if (!is_here(save)) {
		AUTO_FREE char *word = text_shell_word(save->root);

		error_set(err, "the run %s was in another worktree", save->run);
		return error_hint(err, "go there first: cd %s", word);
	}
	int result = changes_open(&changes, &undo, save, err);
	return result ? result : changes_find(&changes, save == undone ? latest : NULL, err);
}

/* Whether a word that could also be a path names a run. */
static bool names_run(const char *word)
{
	size_t len = strspn(word, "0123456789abcdef");

	return len >= MIN_RUN_PREFIX && len <= RUN_ID_LEN && !word[len] &&
	       (find_run(word) || (len == RUN_ID_LEN && !file_exists(word)));
}

static bool names_ref(const char *word)
{
	for (size_t i = 0; i < changes.ref_count; i++)
		if (!strcmp(word, changes.refs[i].is_stash ? "refs/stash" : changes.refs[i].name))
			return true;
	return false;
}

static int add_word(struct selection *selection, const char *word, const char *cwd,
		    struct error *err)
{
	AUTO_FREE char *joined = path_join(cwd, word);
	AUTO_FREE char *path = path_clean(joined);
	const char *name = undo_name(&undo, path);
	AUTO_FREE char *branch = xasprintf("refs/heads/%s", word);
	const struct entry *above = snapshot_above(&changes.before, name);

	if (*word &&
	    (!*name || snapshot_find(&changes.before, name) || snapshot_find(&changes.now, name))) {
		strv_add(&selection->paths, name);
	} else if (names_ref(word) || names_ref(branch)) {
		strv_add(&selection->refs, names_ref(word) ? word : branch);
	} else if (above && above->omission) {
		error_set(err, "%s lies in %s, which was not saved: %s", word, above->path,
			  omission_text(above->omission));
		return error_hint(err, "leave it out");
	} else {
		error_set(err, "'%s' is neither a path of this checkout nor a ref that changed",
			  word);
		if (changes.save->undoes)
			return error_hint(err,
					  "this save is an undo's; for the run that it undid, see: "
					  "projbox changes %s",
					  changes.save->undoes);
		return error_hint(err, "for the names, see: projbox changes %s", changes.save->run);
	}
	return 0;
}

static int list_saves(bool as_json)
{
	AUTO_JSON json_t *list = json_array();

	for (size_t i = 0; i < saves.len; i++) {
		const struct save *save = &saves.items[i];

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
	return 0;
}

/* Returns HAS_WORK if an undo would change anything. */
static int print_for_undo(bool has_names, struct error *err)
{
	const struct save *save = changes.save;
	bool found = false, keeps_later = false, writes_refs = false;
	AUTO_STRV struct strv notes = { 0 };

	for (size_t i = 0; i < changes.file_count; i++) {
		const struct entry *entry = change_entry(&changes.files[i]);
		enum keep_reason kept = changes.files[i].kept;

		found |= !kept;
		keeps_later |= kept == KEEP_LATER && !entry_is_in_git_dir(entry);
		writes_refs |= !kept && entry->role == ROLE_GIT_REFS;
	}
	for (size_t i = 0; i < changes.ref_count; i++) {
		found |= !changes.refs[i].kept;
		keeps_later |= changes.refs[i].kept == KEEP_LATER;
	}
	/* Without git the refs go back as files, which would move other worktrees' branches. */
	if (writes_refs && *changes.refs_problem.text && changes.has_other_worktrees &&
	    !changes.repository_lost) {
		error_set(err, "cannot tell this run's branches from those of other worktrees: %s",
			  changes.refs_problem.text);
		return error_hint(err,
				  "put a git that works first on PATH; for the files alone: "
				  "projbox undo %s .",
				  save->run);
	}
	summary_print_changes(&changes, false);
	/* These follow the list, so they are sent as items and not as notices. */
	if (keeps_later)
		strv_take(&notes,
			  xasprintf("to undo a later change too, name it: projbox undo %s PATH",
				    save->run));
	if (!found)
		strv_add(&notes, "there is nothing to undo");
	if (!found && has_names && save->undoes)
		strv_take(&notes, xasprintf("this save is an undo's; for more of the run that it "
					    "undid: projbox undo %s PATH",
					    save->undoes));
	parent_send_list(0, &notes);
	return found ? HAS_WORK : 0;
}

static int show(struct order *order, struct error *err)
{
	enum changes_form form = (enum changes_form)order_number(order);
	const char *cwd = order_text(order);
	bool are_paths = order_number(order);
	const char *const *names = order->next;
	static struct selection selection;

	saves_list(&saves, undo.store, NULL);
	if (form == SAVES_TEXT || form == SAVES_JSON)
		return list_saves(form == SAVES_JSON);
	const char *run = *names && !are_paths && names_run(*names) ? *names++ : NULL;
	int result = find_changes(run, err);
	for (const char *const *word = names; *word && !result; word++)
		result = add_word(&selection, *word, cwd, err);
	if (result)
		return result;
	keep_reasons_decide(&changes, &selection);
	if (form == CHANGES_FOR_UNDO)
		return print_for_undo(*names, err);
	if (form == CHANGES_PATCH)
		return patch_print(&changes, err);
	AUTO_JSON json_t *summary = form == CHANGES_JSON ? summary_of_changes(&changes) : NULL;
	if (summary)
		output_json(summary);
	else
		summary_print_changes(&changes, !*names);
	return 0;
}

/* The supervisor may end this process as soon as it has an answer, so scratch files go first. */
int do_show_changes(struct order *order, struct error *err)
{
	parent_exit_together();
	if (dup2(order->fd, STDOUT_FILENO) < 0)
		return error_errno(err, "cannot write the output");
	if (undo_open(&undo, order, err) < 0)
		return -1;
	int result = show(order, err);
	store_remove_scratch(undo.store);
	mem_replace(&changes.saved_objects, NULL);
	if (result >= 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		return error_errno(err, "cannot write the output");
	return result;
}

int do_restore(struct order *order, struct error *err)
{
	int result = restore(&changes, order, err);

	store_close(undo.store);
	return result;
}

/* For the doctor. Returns whether there is a save, and sends git's error if git cannot run. */
int do_verify_save(struct order *order, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };
	struct error problem;

	if (undo_open(&undo, order, err) < 0)
		return -1;
	saves_list(&saves, undo.store, NULL);
	if (!saves.len)
		return 0;
	if (saves.items->problem) {
		*err = *saves.items->problem;
		return -1;
	}
	if (snapshot_load(&snapshot, undo.store, &saves.items->start, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, &snapshot)
		if (entry->place == PLACE_STORE && store_verify(undo.store, &entry->id, err) < 0)
			return -1;
	if (git_ask(&undo, "/", GIT_ARGS("version"), NULL, NULL, &problem) < 0)
		parent_send_item(0, problem.text);
	return 1;
}
