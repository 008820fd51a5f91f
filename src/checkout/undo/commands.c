/* The confined half of `projbox changes` and `projbox undo`, which prints to a file. */

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"
#include "checkout/undo/authors.h"
#include "checkout/undo/groups.h"
#include "checkout/undo/keep_reasons.h"
#include "checkout/undo/refs.h"
#include "checkout/undo/restore.h"
#include "checkout/undo/seen.h"
#include "checkout/undo/summary.h"
#include "plan/plan.h"

#define MIN_RUN_PREFIX 4

/* A process serves one command. */
static struct undo undo;
static struct saves saves;
static struct changes changes;
static bool is_lost; /* the checkout has no repository */

static bool is_here(const struct save *save)
{
	return save->problem || path_same(save->root, undo.root);
}

/* Takes RUN or RUN.N. */
static struct save *find_run(const char *name)
{
	for (size_t i = 0; i < saves.len; i++)
		if (!strncmp(saves.items[i].run, name, strcspn(name, ".")))
			return &saves.items[i];
	return NULL;
}

/*
 * Lower is likelier to be meant. A run without an end may have changed anything. Once the
 * repository is gone, the newest run has the most of it, and an undo may have begun without one.
 */
static int rank(const struct save *save)
{
	int by_changes = save->changed_work ? 0 : save->changed ? 1 : 2;

	if (!id_is_set(&save->end))
		by_changes = 0;
	else if (is_lost)
		by_changes = save->undoes != NULL;
	return is_here(save) ? by_changes : 3 + by_changes;
}

/* Whether a run has worked or ended since a finished undo. */
static bool has_gone_on(const struct save *run, const struct save *undoing)
{
	for (size_t i = 1; !run->undoes && id_is_set(&undoing->end) && i < run->checkpoint_count;
	     i++) {
		const struct checkpoint *checkpoint = &run->checkpoints[i];
		/* Times are whole seconds. */
		bool is_later = checkpoint->time == undoing->time
					? !strcmp(run->run, undoing->undoes) &&
						  checkpoint->number > undoing->undoes_after
					: checkpoint->time > undoing->time;

		if (is_later &&
		    (checkpoint->author != AUTHOR_USER || checkpoint->kind == CHECKPOINT_END))
			return true;
	}
	return false;
}

/* For a worktree that has had no run, that of one around it may have worked here. */
static struct save *find_latest(void)
{
	struct save *best = NULL;

	for (struct save *save = saves.items; save < saves.items + saves.len; save++)
		if ((is_here(save) || path_below(undo.root, save->root)) &&
		    (!best || rank(save) < rank(best) ||
		     (rank(save) == rank(best) && best->undoes && has_gone_on(save, best))))
			best = save;
	return best;
}

/* With `or_earlier`, one that has been thinned out stands for the last before it. */
static int find_checkpoint(const struct save *save, const char *name, bool or_earlier,
			   struct error *err)
{
	const char *dot = name ? strchr(name, '.') : NULL;
	long long number = dot ? text_number(dot + 1, INT64_MAX) : 0;

	for (size_t i = 0; i < save->checkpoint_count; i++)
		if (save->checkpoints[i].number <= number)
			changes.from = &save->checkpoints[i];
	if (!changes.from || or_earlier || changes.from->number == number)
		return 0;
	error_set(err, "the run %s has no checkpoint %lld", save->run, number);
	return error_hint(err, "for those that it has: projbox changes --list %s", save->run);
}

static int fail_without_run(const char *run, struct error *err)
{
	error_set(err, "this repository has no save of a run '%s'", run);
	return error_hint(err, "for those that it has: projbox changes --list; before a path of "
			       "that name, put --");
}

/* Opens the save, and compares. `run` may be NULL. It may return NEEDS_ALTERNATES or NEEDS_TOP. */
static int find_changes(const char *run, bool is_seen, const char *copy, struct error *err)
{
	struct save *latest = find_latest();
	bool was_cut_off = latest && latest->undoes && !id_is_set(&latest->end);
	struct save *undone = was_cut_off ? find_run(latest->undoes) : NULL;
	struct save *save = undone ? undone : latest;

	if (run && !(save = find_run(run)))
		return fail_without_run(run, err);
	if (!save) {
		error_set(err, "no run in %s has been saved", undo.root);
		return copy ? error_hint(err, "for the copy, put --clone=%s after projbox", copy)
			    : error_hint(err, "each launch saves, unless [undo] keep is 0");
	}
	if (!is_here(save) && path_below(undo.root, save->root)) {
		parent_send_item(0, save->root);
		return NEEDS_TOP;
	}
	if (!is_here(save)) {
		AUTO_FREE char *word = text_shell_word(save->root);

		error_set(err, "the run %s was in another worktree", save->run);
		return error_hint(err, "go there first: cd %s", word);
	}
	if (find_checkpoint(save, run, is_seen, err) < 0)
		return -1;
	int result = changes_open(&changes, &undo, save, err);
	return result ? result : changes_find(&changes, save == undone ? latest : NULL, err);
}

/* Whether a word that could also be a path names a run or a checkpoint. */
static bool names_run(const char *word)
{
	size_t len = strspn(word, "0123456789abcdef");

	return len >= MIN_RUN_PREFIX && len <= RUN_ID_LEN &&
	       (!word[len] || (word[len] == '.' && text_number(word + len + 1, INT64_MAX) >= 0)) &&
	       (find_run(word) || (len == RUN_ID_LEN && !file_exists(word)));
}

static bool names_ref(const char *word)
{
	for (size_t i = 0; i < changes.ref_count; i++)
		if (!strcmp(word, changes.refs[i].is_stash ? "refs/stash" : changes.refs[i].name))
			return true;
	return false;
}

/* A database without its journals would be corrupt, so a name for one names them all. */
static void add_path(struct selection *selection, const char *name, const struct entry *entry)
{
	AUTO_FREE char *group = entry && entry->kind == ENTRY_FILE && !entry_is_in_git_dir(entry)
					? group_of(&changes, entry)
					: NULL;

	strv_add(&selection->paths, name);
	for (size_t i = 0; group && i < changes.file_count; i++) {
		const struct file_change *change = &changes.files[i];
		AUTO_FREE char *other = text_after(change->path, group)
						? group_of(&changes, change_entry(change))
						: NULL;

		if (other && !strcmp(other, group) && strcmp(change->path, name) != 0)
			strv_add(&selection->paths, change->path);
	}
}

static int add_word(struct selection *selection, const char *word, const char *cwd,
		    struct error *err)
{
	AUTO_FREE char *joined = path_join(cwd, word);
	AUTO_FREE char *path = path_clean(joined);
	const char *name = undo_name(&undo, path);
	AUTO_FREE char *branch = xasprintf("refs/heads/%s", word);
	const struct entry *above = snapshot_above(&changes.before, name);
	const struct entry *saved = snapshot_find(&changes.before, name);
	const struct entry *entry = saved ? saved : snapshot_find(&changes.now, name);

	if (*word && (!*name || entry)) {
		add_path(selection, name, entry);
	} else if (names_ref(word) || names_ref(branch)) {
		strv_add(&selection->refs, names_ref(word) ? word : branch);
	} else if (above && above->omission) {
		error_set(err, "%s lies in %s, which was not saved: %s", word, above->path,
			  omission_text(above->omission));
		return error_hint(err, "leave it out");
	} else {
		error_set(err, "'%s' is neither a path of this checkout nor a ref that changed",
			  word);
		size_t digits = strspn(word, "0123456789abcdef");
		if (digits >= MIN_RUN_PREFIX - 1 && digits == strcspn(word, "."))
			return error_hint(err,
					  "a run comes before any name, as %d or more digits of an "
					  "id from: projbox changes --list",
					  MIN_RUN_PREFIX);
		if (changes.save->undoes)
			return error_hint(err,
					  "this save is an undo's; for the run that it undid, see: "
					  "projbox changes %s",
					  changes.save->undoes);
		return error_hint(err, "for the names, see: projbox changes %s", changes.save->run);
	}
	return 0;
}

static int list_saves(const char *run, bool as_json, struct error *err)
{
	AUTO_JSON json_t *list = json_array();

	if (run && !find_run(run))
		return fail_without_run(run, err);
	for (const struct save *save = saves.items; save < saves.items + saves.len; save++)
		if (run ? save == find_run(run) : is_here(save))
			json_array_append_new(list, summary_of_save(save, undo.store));
	if (as_json)
		output_json(list);
	else if (!json_array_size(list))
		notice("no run in this worktree has been saved");
	JSON_EACH(save, as_json ? NULL : list)
		summary_print_save(save);
	return 0;
}

/* Returns HAS_WORK if an undo would change anything. */
static int print_for_undo(bool has_names, struct error *err)
{
	const struct save *save = changes.save;
	AUTO_FREE char *name = summary_name(save, changes.from);
	const char *branch = refs_branch(&changes.refs_now);
	const struct ref_change *current = branch ? changes_find_ref(&changes, branch) : NULL;
	bool found = changes.interrupted, keeps_yours = false, writes_refs = false;
	bool reverts_commits = false;
	AUTO_STRV struct strv notes = { 0 };

	for (size_t i = 0; i < changes.file_count; i++) {
		const struct entry *entry = change_entry(&changes.files[i]);
		const struct entry *now = changes.files[i].now;
		enum keep_reason kept = changes.files[i].fate.kept;

		found |= !kept;
		keeps_yours |= kept && kept <= KEEP_PUSHED && !entry_is_in_git_dir(entry);
		writes_refs |= !kept && entry->role == ROLE_GIT_REFS;
		reverts_commits |= !kept && now && now->role == ROLE_CLEAN && current &&
				   current->fate.kept && current->fate.kept != KEEP_UNNAMED;
	}
	for (size_t i = 0; i < changes.ref_count; i++) {
		found |= !changes.refs[i].fate.kept;
		keeps_yours |=
			changes.refs[i].fate.kept && changes.refs[i].fate.kept <= KEEP_PUSHED;
	}
	/* Without git the refs go back as files, which would move other worktrees' branches. */
	if (writes_refs && *changes.refs_before.problem.text && changes.has_other_worktrees &&
	    !changes.repository_lost) {
		error_set(err, "cannot tell this run's branches from those of other worktrees: %s",
			  changes.refs_before.problem.text);
		return error_hint(err,
				  "put a git that works first on PATH; for the files alone: "
				  "projbox undo %s .",
				  save->run);
	}
	summary_print_changes(&changes, false);
	/* These follow the list, so they are sent as items and not as notices. */
	if (reverts_commits)
		strv_take(&notes,
			  xasprintf("%s keeps its commits, the agent's too; the files that go back "
				    "will show as changed, and committing them reverts that work",
				    branch));
	if (keeps_yours)
		strv_take(&notes, xasprintf("to undo a change that is kept, name it, or add --all: "
					    "projbox undo %s PATH",
					    name));
	if (!found)
		strv_add(&notes, "there is nothing to undo");
	if (!found && has_names && save->undoes)
		strv_take(&notes, xasprintf("this save is an undo's; for more of the run that it "
					    "undid: projbox undo %s PATH",
					    save->undoes));
	parent_send_list(0, &notes);
	return found ? HAS_WORK : 0;
}

/* An undo that names no run could be meant for either. The cures keep its names. */
static int point_to_copy(const char *copy, unsigned form, const char *const *names,
			 struct error *err)
{
	AUTO_BUF struct buf rest = { 0 };

	error_set(err, "the latest work was done in the copy %s", copy);
	buf_adds(&rest, form & SHOW_ALL ? " --all" : "");
	for (; *names; names++) {
		AUTO_FREE char *word = text_shell_word(*names);

		buf_addf(&rest, " %s", word);
	}
	if (form & SHOW_FOR_UNDO)
		return error_hint(err,
				  "for that: projbox --clone=%s undo%s; for this checkout: projbox "
				  "undo %s%s",
				  copy, buf_str(&rest), changes.save->run, buf_str(&rest));
	AUTO_FREE char *note =
		xasprintf("%s; for that: projbox --clone=%s changes", err->text, copy);
	parent_send_item(0, note);
	return 0;
}

static int show(struct order *order, struct error *err)
{
	unsigned form = (unsigned)order_number(order);
	const char *cwd = order_text(order);
	const char *copy = order_optional(order); /* if the latest work was done in one */
	bool are_paths = order_number(order);
	const char *const *names = order->next;
	struct selection *selection = &changes.selection;

	is_lost = !undo.git_dir;
	saves_list(&saves, undo.store, NULL);
	saves_follow_move(&saves, &undo);
	if (form & SHOW_LIST)
		return list_saves(*names, form & SHOW_JSON, err);
	const char *run = *names && !are_paths && names_run(*names) ? *names++ : NULL;
	AUTO_JSON json_t *seen = form & SHOW_NEW ? seen_read(&undo) : NULL;
	if (run && (form & SHOW_NEW)) {
		error_set(err, "--new takes no run");
		return error_hint(err, "leave one of the two out");
	}
	const char *last = json_string_value(json_object_get(seen, "checkpoint"));
	int result = find_changes(last && find_run(last) ? last : run, last, copy, err);
	if (!result && copy && !run && !is_lost)
		result = point_to_copy(copy, form, names, err);
	for (const char *const *word = names; *word && !result; word++)
		result = add_word(selection, *word, cwd, err);
	if (result)
		return result;
	/* These show all that differs, whatever an undo would keep. */
	selection->all = !*names && (form & (SHOW_ALL | SHOW_PATCH | SHOW_NEW));
	if (selection->all)
		strv_add_all(&selection->paths,
			     (const char *[]){ "", undo_name(&undo, undo.common_dir), NULL });
	if (authors_find(&changes, &saves, err) < 0)
		return -1;
	keep_reasons_decide(&changes);
	if (form & SHOW_FOR_UNDO)
		return print_for_undo(*names, err);
	if (!*names && (last || changes.save == find_latest()))
		seen_write(&changes, find_latest());
	seen_hide(&changes, seen);
	if ((form & (SHOW_PATCH | SHOW_STAT)) && patch_make(&changes, form & SHOW_PATCH, err) < 0)
		return -1;
	AUTO_JSON json_t *summary = form & SHOW_JSON ? summary_of_changes(&changes) : NULL;
	if (summary)
		output_json(summary);
	else if (!(form & SHOW_PATCH))
		summary_print_changes(&changes, !*names && !(form & SHOW_NEW));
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
