/* A run's save, and the record of how the run ended. Each is made by a reader of its own. */

#include <sys/mman.h>

#include "base/os.h"
#include "base/path.h"
#include "checkout/parent.h"
#include "checkout/undo/losses.h"
#include "checkout/undo/tree_scan.h"
#include "plan/plan_order.h"

static void load_cache(struct snapshot *cache, const struct store *store, const struct save *save)
{
	const struct save *last = saves_list(&(struct saves){ 0 }, store, save->root);

	if (last && last->id_len == save->id_len &&
	    snapshot_load(cache, store, id_is_set(&last->end) ? &last->end : &last->start,
			  IGNORE_ERROR) < 0)
		snapshot_release(cache);
}

/* Only an earlier save can tell what a directory held that the command changed first. */
static void find_missed(const struct tree_scan *scan, int64_t started_ns)
{
	struct stat st;

	SNAPSHOT_EACH(old, scan->cache) {
		const struct entry *entry = snapshot_find(scan->snapshot, old->path);

		if (entry ? entry->omission != OMIT_LATE
			  : entry_is_in_git_dir(old) || old->omission)
			continue;
		const struct entry *above = snapshot_above(scan->snapshot, old->path);
		AUTO_FREE char *dir = save_locate(scan->save, above ? above->path : "");
		if (entry || (!(above && above->omission) &&
			      (lstat(dir, &st) < 0 || os_ctime_ns(&st) >= started_ns))) {
			parent_send_item(0, old->path);
			return;
		}
	}
}

static int make_save(struct save *save, struct store *store, const struct undo_setup *setup,
		     const struct launch_scan *launch, struct error *err)
{
	struct snapshot snapshot = { 0 }, cache = { 0 };
	struct tree_scan scan = { .snapshot = &snapshot,
				  .store = store,
				  .setup = setup,
				  .save = save,
				  .cache = &cache,
				  .launch = launch,
				  .err = err };

	load_cache(&cache, store, save);
	if (tree_scan_git_dir(&scan) < 0)
		return -1;
	parent_send_done(SAVE_GIT_DIR, NULL);
	if (tree_scan_worktree(&scan) < 0)
		return -1;
	int64_t started_ns = *launch->started_ns;
	parent_send_done(SAVE_WORKTREE, NULL);
	if (tree_scan_finish(&scan) < 0 ||
	    snapshot_store(&snapshot, store, &save->start, err) < 0 ||
	    save_write(save, store, err) < 0)
		return -1;
	if (started_ns)
		find_missed(&scan, started_ns);
	parent_send_done(SAVE_RECORDED, NULL);
	return 0;
}

/* It goes on if the supervisor is killed. That writes to the order's file as the command starts. */
int do_save(struct order *order, struct error *err)
{
	AUTO_STORE struct store store = { .blobs = -1 };
	struct save save;
	AUTO_STRV struct strv live = { 0 };
	static struct undo_setup setup;
	static struct plan plan;

	if (undo_setup_open(&setup, &store, order, err) < 0)
		return -1;
	plan_from_order(&plan, order);
	save_init(&save, &setup, plan.run_id, order_text(order));
	order_list(order, &live);
	size_t keep = (size_t)order_number(order);
	struct launch_scan launch = { .plan = &plan,
				      .size = (uint64_t)order_number(order),
				      .alone = live.len <= 1,
				      .started_ns = mmap(NULL, sizeof(int64_t), PROT_READ,
							 MAP_SHARED, order->fd, 0) };

	if (launch.started_ns == MAP_FAILED)
		return error_errno(err, "cannot share memory");
	/* A save tells git's files from the worktree's by their directory. */
	if (path_same(save.git_dir, save.root) || path_same(save.common_dir, save.root)) {
		error_set(err, "%s is a git directory, and not a worktree", save.root);
		return error_hint(err, "work in one that 'git worktree add' makes");
	}
	if (make_save(&save, &store, &setup, &launch, err) < 0)
		return -1;
	saves_trim(&store, &live, keep, launch.size);
	return SAVE_OVER;
}

static struct {
	struct undo_setup setup;
	struct store store;
	struct save *save;
	struct changes changes;
} end;

/* This may come before the guard's last check, and does not look at the worktree. */
int do_open_end(struct order *order, struct error *err)
{
	if (undo_setup_open(&end.setup, &end.store, order, err) < 0)
		return -1;
	const char *run = order_text(order);
	end.save = saves_list(&(struct saves){ 0 }, &end.store, run);
	if (!end.save)
		return error_set(err, "the save of run %s has been removed", run);
	return changes_open(&end.changes, &end.store, end.save, &end.setup, err);
}

static void report_omissions(const struct snapshot *before, const char *late, bool quiet)
{
	const char *large = NULL;
	size_t count = 0;

	SNAPSHOT_EACH(entry, before) {
		if (entry->omission == OMIT_LATE && entry->role == ROLE_CLEAN)
			late = entry->path;
		if (entry->omission == OMIT_OVER_SIZE && !count++)
			large = entry->path;
	}
	if (late)
		parent_report(end.save->root,
			      "files such as %s were changed before they could be saved for undo; "
			      "to have a "
			      "launch wait for the save, set [undo] wait = yes",
			      late);
	if (large && !quiet)
		parent_report(end.save->root,
			      "%zu file%s, such as %s, did not fit into the save for undo; have "
			      "git ignore "
			      "what needs none, or raise [undo] size",
			      count, count == 1 ? "" : "s", large);
}

static int record_end(struct order *order, struct error *err)
{
	struct changes *changes = &end.changes;
	AUTO_STRV struct strv losses = { 0 };
	struct save *save = end.save;
	const char *missed = order_optional(order);

	report_omissions(&changes->before, missed, order_number(order));
	if (changes_scan_end(changes, &changes->now, &changes->before, &save->end, err) < 0)
		return -1;
	changes_compare_files(changes);
	save->changed = changes->file_count;
	if (save_write(save, &end.store, err) < 0 || changes_compare_refs(changes, NULL, err) < 0)
		return -1;
	if (*changes->refs_problem.text)
		parent_report(
			save->root,
			"cannot tell whether commits were lost: %s; to look: git reflog --all",
			changes->refs_problem.text);
	losses_find(&losses, changes);
	if (losses.len) {
		AUTO_FREE char *list = strv_join(&losses, ", ");

		parent_report(save->root,
			      "work was lost in this run: %s; to see it: projbox changes %s; to "
			      "get it back: "
			      "projbox undo %s",
			      list, save->run, save->run);
	}
	return 0;
}

/* The supervisor ends this process as soon as it has the answer, so the scratch files go first. */
int do_record_end(struct order *order, struct error *err)
{
	int result = record_end(order, err);

	store_close(&end.store);
	return result;
}
