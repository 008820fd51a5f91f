#include "checkout/undo/recorder.h"

#include <time.h>

#include "base/path.h"
#include "checkout/parent.h"

/* Of the checkpoints that nothing protects. The second holds once half of the room is taken. */
#define MOST_SPARE 128
#define MOST_SPARE_IF_FULL 4
/* Checkpoints may add this share of `size` between two trims. */
#define TRIMS_PER_SIZE 32

static void load_cache(struct snapshot *cache, const struct undo *undo)
{
	AUTO(saves_release) struct saves saves = { 0 };
	const struct save *last = saves_list(&saves, undo->store, undo->root);

	if (last && last->start.len == undo->store->id_len &&
	    snapshot_load(cache, undo->store, id_is_set(&last->end) ? &last->end : &last->start,
			  IGNORE_ERROR) < 0)
		snapshot_release(cache);
}

int recorder_begin(struct recorder *recorder, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot cache = { 0 };
	struct tree_scan *scan = &recorder->scan;
	struct undo *undo = &recorder->undo;
	struct save *save = &recorder->save;

	/* A save tells git's files from the worktree's by their directory. */
	if (path_same(undo->git_dir, undo->root) || path_same(undo->common_dir, undo->root)) {
		error_set(err, "%s is a git directory, and not a worktree", undo->root);
		return error_hint(err, "work in one that 'git worktree add' makes");
	}
	save->time = time(NULL);
	load_cache(&cache, undo);
	*scan = (struct tree_scan){ &recorder->last, undo, &cache, &recorder->saving, .err = err };
	/* Nothing has happened yet that needs undoing, so Ctrl-C stops a long save. */
	parent_exit_together();
	if (tree_scan_git_dir(scan) < 0)
		return -1;
	save->began_ns = scan->began_ns;
	parent_send_done(SAVE_GIT_DIR, NULL);
	if (tree_scan_worktree(scan) < 0)
		return -1;
	parent_outlive();
	parent_send_done(SAVE_WORKTREE, NULL);
	if (tree_scan_finish(scan) < 0 ||
	    snapshot_store(&recorder->last, undo->store, &save->start, err) < 0)
		return -1;
	*ARRAY_PUSH(save->checkpoints, save->checkpoint_count) =
		(struct checkpoint){ .time = save->time, .snapshot = save->start };
	trim_note_live(undo->store, save->run, true);
	if (save_write(save, undo, err) < 0)
		return -1;
	parent_send_done(SAVE_RECORDED, NULL);
	trim_store(&recorder->trim, undo->store, undo->store->grew);
	recorder->trimmed_bytes = recorder->saving.stored_bytes;
	return 0;
}

/* A new stamp alone is none, and nor is a build's rewriting of its own files. */
static bool is_change(const struct entry *before, const struct entry *now)
{
	if (!before || before->omission != now->omission || before->place != now->place)
		return true;
	return before->omission != OMIT_REBUILDABLE && !entry_same(before, now);
}

/* It cannot ask git, so it errs towards yes. `moved` has the ids of the step's new content. */
static bool may_lose_work(const struct entry *before, const struct entry *now, const json_t *moved)
{
	if (!before || before->kind == ENTRY_DIR || before->omission || !before->size)
		return false;
	if (entry_is_in_git_dir(before))
		return entry_holds_refs(before) ||
		       (before->role == ROLE_GIT_OBJECT && !entry_same(before, now));
	if (json_object_get(moved, id_format(&before->id).hex))
		return false;
	if (now->kind != before->kind || !now->size)
		return true;
	/* Clean again, with new content in the index, means that the edits were staged. */
	return now->role == ROLE_CLEAN && (before->role == ROLE_CLEAN || now->base == before->base);
}

/* Notes in the save what a step amounts to. Returns whether it changes anything. */
static bool assess(struct recorder *recorder, const struct snapshot *delta)
{
	AUTO_JSON json_t *moved = json_object();
	struct save *save = &recorder->save;
	bool changes = false;

	SNAPSHOT_EACH(now, delta)
		if (!entry_is_in_git_dir(now) && now->place != PLACE_NOWHERE)
			json_object_set_new_nocheck(moved, id_format(&now->id).hex, json_true());
	SNAPSHOT_EACH(now, delta) {
		const struct entry *before = snapshot_find(&recorder->last, now->path);

		if (!is_change(before, now))
			continue;
		changes = save->changed = true;
		save->changed_work |= now->role != ROLE_IGNORED;
		if (may_lose_work(before, now, moved))
			save_newest(save)->holds_loss = save->holds_loss = true;
	}
	return changes;
}

static int add(struct recorder *recorder, struct checkpoint next, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot found = { 0 }, delta = { 0 };
	struct tree_scan *scan = &recorder->scan;
	struct store *store = recorder->undo.store;
	struct save *save = &recorder->save;
	bool is_end = next.kind == CHECKPOINT_END;

	recorder->saving.kind = next.kind;
	scan->snapshot = &found;
	scan->cache = &recorder->last;
	scan->err = err;
	if (tree_scan_git_dir(scan) < 0 || tree_scan_worktree(scan) < 0 ||
	    tree_scan_finish(scan) < 0)
		return -1;
	snapshot_diff(&delta, &recorder->last, &found);
	bool changes = assess(recorder, &delta);
	if (changes && !is_end && snapshot_store(&delta, store, &next.snapshot, err) < 0)
		return -1;
	snapshot_apply(&recorder->last, &delta, false);
	/* What is not stored, such as `seen`, is in no delta. */
	snapshot_apply(&recorder->last, &found, false);
	if (!changes && !is_end)
		return 0;
	if (is_end && snapshot_store(&recorder->last, store, &next.snapshot, err) < 0)
		return -1;
	if (is_end)
		save->end = next.snapshot;
	next.number = save_newest(save)->number + 1;
	next.time = time(NULL);
	next.call = xstrdup(next.call);
	*ARRAY_PUSH(save->checkpoints, save->checkpoint_count) = next;
	return save_write(save, &recorder->undo, err) < 0 ? -1 : 1;
}

int recorder_add(struct recorder *recorder, struct checkpoint next, bool is_thorough,
		 struct error *err)
{
	struct tree_watch *watch = &recorder->saving.watch;

	store_hold(recorder->undo.store, true);
	tree_watch_collect(watch, &recorder->last, is_thorough);
	int result = add(recorder, next, err);
	if (result < 0)
		json_object_update(watch->dirty, recorder->scan.dirty);
	store_hold(recorder->undo.store, false);
	return result;
}

void recorder_tidy(struct recorder *recorder)
{
	struct saving *saving = &recorder->saving;
	struct store *store = recorder->undo.store;
	struct trim *trim = &recorder->trim;
	struct save *save = &recorder->save;
	bool has_grown =
		saving->stored_bytes - recorder->trimmed_bytes > trim->size / TRIMS_PER_SIZE;
	bool is_over = id_is_set(&save->end);

	store_hold(store, true);
	bool is_thinned =
		!is_over && checkpoints_thin(save, store,
					     has_grown && saving->stored_bytes > trim->size / 2
						     ? MOST_SPARE_IF_FULL
						     : MOST_SPARE);
	int result = is_thinned ? save_write(save, &recorder->undo, IGNORE_ERROR) : 0;
	store_hold(store, false);
	/* A trim would free the joined steps, which only the next record will name. */
	if (result < 0)
		return;
	if (is_over)
		trim_note_live(store, save->run, false);
	if (!is_thinned && !has_grown && !(is_over && trim->bytes > trim->size))
		return;
	if (trim_store(trim, store, true) && trim->bytes_of_run < saving->stored_bytes)
		saving->stored_bytes = trim->bytes_of_run;
	recorder->trimmed_bytes = saving->stored_bytes;
}
