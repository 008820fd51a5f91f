/* A run's save, and the record of how the run ended. Each is made by a reader of its own. */

#include <sys/mman.h>
#include <time.h>

#include "base/os.h"
#include "base/path.h"
#include "checkout/parent.h"
#include "checkout/undo/losses.h"
#include "checkout/undo/tree_scan.h"
#include "plan/plan_order.h"

/* A process has one of the two jobs. */
static struct undo undo;
static struct changes changes;

static void load_cache(struct snapshot *cache)
{
	const struct save *last = saves_list(&(struct saves){ 0 }, undo.store, undo.root);

	if (last && last->start.len == undo.store->id_len &&
	    snapshot_load(cache, undo.store, id_is_set(&last->end) ? &last->end : &last->start,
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
		AUTO_FREE char *dir = undo_locate(scan->undo, above ? above->path : "");
		if (entry || (!(above && above->omission) &&
			      (lstat(dir, &st) < 0 || os_ctime_ns(&st) >= started_ns))) {
			parent_send_item(0, old->path);
			return;
		}
	}
}

static int make_save(struct save *save, const struct launch_scan *launch, struct error *err)
{
	struct snapshot snapshot = { 0 }, cache = { 0 };
	struct tree_scan scan = { &snapshot, &undo, .cache = &cache, .launch = launch, .err = err };

	if (launch->started_ns == MAP_FAILED)
		return error_errno(err, "cannot share memory");
	/* A save tells git's files from the worktree's by their directory. */
	if (path_same(undo.git_dir, undo.root) || path_same(undo.common_dir, undo.root)) {
		error_set(err, "%s is a git directory, and not a worktree", undo.root);
		return error_hint(err, "work in one that 'git worktree add' makes");
	}
	load_cache(&cache);
	if (tree_scan_git_dir(&scan) < 0)
		return -1;
	parent_send_done(SAVE_GIT_DIR, NULL);
	if (tree_scan_worktree(&scan) < 0)
		return -1;
	int64_t started_ns = *launch->started_ns;
	parent_send_done(SAVE_WORKTREE, NULL);
	if (tree_scan_finish(&scan) < 0 ||
	    snapshot_store(&snapshot, undo.store, &save->start, err) < 0 ||
	    save_write(save, &undo, err) < 0)
		return -1;
	if (started_ns)
		find_missed(&scan, started_ns);
	parent_send_done(SAVE_RECORDED, NULL);
	return 0;
}

/* It goes on if the supervisor is killed. That writes to the order's file as the command starts. */
int do_save(struct order *order, struct error *err)
{
	AUTO_STRV struct strv live = { 0 };
	static struct plan plan;

	if (undo_open(&undo, order, err) < 0)
		return -1;
	plan_from_order(&plan, order);
	struct save save = { .run = plan.run_id, .command = order_text(order), .time = time(NULL) };
	order_list(order, &live);
	size_t keep = (size_t)order_number(order);
	struct launch_scan launch = { .plan = &plan,
				      .size = (uint64_t)order_number(order),
				      .alone = live.len <= 1,
				      .started_ns = mmap(NULL, sizeof(int64_t), PROT_READ,
							 MAP_SHARED, order->fd, 0) };

	int result = make_save(&save, &launch, err);
	if (result == 0)
		saves_trim(undo.store, &live, keep, launch.size);
	store_close(undo.store);
	return result < 0 ? -1 : SAVE_OVER;
}

/* This may come before the guard's last check, and does not look at the worktree. */
int do_open_end(struct order *order, struct error *err)
{
	if (undo_open(&undo, order, err) < 0)
		return -1;
	const char *run = order_text(order);
	struct save *save = saves_list(&(struct saves){ 0 }, undo.store, run);
	if (!save)
		return error_set(err, "the save of run %s has been removed", run);
	return changes_open(&changes, &undo, save, err);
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
		parent_report(undo.root,
			      "files such as %s were changed before they could be saved for undo; "
			      "to have a launch wait for the save, set [undo] wait = yes",
			      late);
	if (large && !quiet)
		parent_report(undo.root,
			      "%zu file%s, such as %s, did not fit into the save for undo; have "
			      "git ignore what needs none, or raise [undo] size",
			      count, count == 1 ? "" : "s", large);
}

static int record_end(struct order *order, struct error *err)
{
	AUTO_STRV struct strv losses = { 0 };
	struct save *save = changes.save;
	const char *missed = order_optional(order);

	report_omissions(&changes.before, missed, order_number(order));
	if (changes_scan_end(&changes, &changes.now, &changes.before, &save->end, err) < 0)
		return -1;
	changes_compare_files(&changes);
	save->changed = changes.file_count;
	if (save_write(save, &undo, err) < 0 || changes_compare_refs(&changes, err) < 0)
		return -1;
	if (*changes.refs_problem.text)
		parent_report(
			undo.root,
			"cannot tell whether commits were lost: %s; to look: git reflog --all",
			changes.refs_problem.text);
	losses_find(&losses, &changes);
	if (losses.len) {
		AUTO_FREE char *list = strv_join(&losses, ", ");

		parent_report(undo.root,
			      "work was lost in this run: %s; to see it: projbox changes %s; to "
			      "get it back: projbox undo %s",
			      list, save->run, save->run);
	}
	return 0;
}

/* The supervisor ends this process as soon as it has the answer, so the scratch files go first. */
int do_record_end(struct order *order, struct error *err)
{
	int result = record_end(order, err);

	store_close(undo.store);
	return result;
}
