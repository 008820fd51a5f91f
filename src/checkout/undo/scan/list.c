/* The first step of a scan: walks the git directory and the worktree. */
#include "checkout/undo/scan_steps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/cursor.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "repo/gitdir.h"

#define MAX_TRIES 4
#define BLOCK_BYTES 512
/* How far ahead of ours a file server's clock may be. */
#define CLOCK_SLACK_SECONDS 300

struct lister {
	struct tree_scan *scan;
	struct walk walk;
	struct scan_ahead ahead;
	struct scan_dir parents[SCAN_MAX_DEPTH + 1]; /* by the depth of their entries */
};

static void lister_release(struct lister *lister)
{
	scan_ahead_stop(&lister->ahead);
	walk_release(&lister->walk);
	for (size_t i = 0; i < ARRAY_LEN(lister->parents); i++)
		scan_dir_release(&lister->parents[i]);
}

/*
 * A git that runs meanwhile writes objects before the refs that name them, and packs refs and
 * objects before it removes the loose ones. In this order, a save has all that its refs need.
 */
static int rank(const char *name)
{
	if (!strcmp(name, ".git"))
		return 0;
	return !strcmp(name, "objects") ? 3 : !strcmp(name, "packed-refs") ? 2 : 1;
}

static int by_rank(const void *left, const void *right)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return rank(a) != rank(b) ? rank(a) - rank(b) : strcmp(a, b);
}

bool scan_is_mid_run(const struct tree_scan *scan)
{
	return scan->saving && scan->saving->kind != CHECKPOINT_LAUNCH;
}

/* A time far ahead is left from before the clock was set back, and any change replaces it. */
bool scan_is_racy(const struct tree_scan *scan, const struct stat *st)
{
	return file_changed_since(st, scan->began_ns) &&
	       os_ctime_ns(st) / SECOND_NS <= time(NULL) + CLOCK_SLACK_SECONDS;
}

/* After a run, directories may be closed because the command took our permissions off them. */
static struct walk walk_for(const struct tree_scan *scan)
{
	return (struct walk){ .order = by_rank,
			      .opens_closed =
				      !scan->saving || scan->saving->kind == CHECKPOINT_END };
}

/* Objects may have come since the changes were collected, with refs that this scan has seen. */
static bool is_unchanged(const struct tree_scan *scan, const struct scan_item *item)
{
	const struct entry *entry = &item->entry, *before = item->before;

	return scan->dirty && before && !before->omission && entry->seen &&
	       entry->seen == before->seen && entry->context == before->context &&
	       entry->git_len == before->git_len && entry->flags == before->flags &&
	       !json_object_get(scan->dirty, entry->path) &&
	       !(entry->git_len && !strcmp(entry_git_name(entry), "objects"));
}

static void enter_dir(struct lister *lister, struct scan_item *item)
{
	struct tree_scan *scan = lister->scan;
	struct walk *walk = &lister->walk;

	if ((item->entry.is_skipped = is_unchanged(scan, item)))
		return;
	if (scan->saving)
		tree_watch_add(&scan->saving->watch, item->entry.path);
	if (walk->depth < SCAN_MAX_DEPTH && walk->path.len <= CURSOR_NAME_MAX - 2 * KIB &&
	    walk_enter(walk))
		classify_dir(&lister->parents[walk->depth], item, walk);
	else
		item->entry.omission = OMIT_UNREADABLE;
}

static bool is_config(const char *name)
{
	return text_among(name, "config config.worktree");
}

static void read_file(struct tree_scan *scan, struct scan_item *item, const struct walk *walk)
{
	struct entry *entry = &item->entry;

	if (scan->saving)
		scan_store(scan, item, walk);
	else
		scan_compare(scan, item, walk);
	if (entry->omission) {
		entry->id = (struct id){ 0 };
		entry->place = PLACE_NOWHERE;
	}
	if (!item->cached && entry_stamp_has_ctime(entry) && scan_is_racy(scan, &item->st))
		entry->flags |= ENTRY_RACY;
	/* Each run moves a locked config, so its stamp would only make every snapshot differ. */
	if (entry->git_len && (entry->flags & ENTRY_GUARDED) && id_is_set(&entry->id) &&
	    is_config(entry_git_name(entry))) {
		entry->stamp = 0;
		entry->flags &= ~ENTRY_RACY;
	}
}

static bool find_status(struct lister *lister, struct scan_item *item, const struct walk *walk)
{
	const struct entry *known = scan_ahead_find(&lister->ahead, item->entry.path);

	if (!known)
		return walk_stat(walk, &item->st);
	item->cached = known;
	item->is_known = true;
	item->st.st_mode = S_IFREG | known->mode;
	item->st.st_size = (off_t)known->size;
	item->st.st_blocks = (blkcnt_t)(known->size / BLOCK_BYTES + 1);
	return true;
}

static void list_entry(struct lister *lister, const struct walk *walk)
{
	struct tree_scan *scan = lister->scan;
	struct scan_item item = { .entry.path = walk->path.data };

	if (!find_status(lister, &item, walk) ||
	    (walk != &lister->walk &&
	     (!S_ISREG(item.st.st_mode) || gitdir_is_placeholder(&item.st))) ||
	    !classify_entry(scan, &item, &lister->parents[walk->depth], walk))
		return;
	item.entry.path = xstrdup(walk->path.data);
	if (!item.is_known)
		item.entry.seen = scan_is_racy(scan, &item.st) ? 0 : file_stamp_of(&item.st);
	if (progress_is_due(&scan->undo->progress))
		notice("looking for changes: %zu files so far", scan->snapshot->len);
	if (!item.entry.omission && item.entry.kind == ENTRY_DIR)
		enter_dir(lister, &item);
	else if (!item.entry.omission)
		read_file(scan, &item, walk);
	if (item.entry.omission == OMIT_UNREADABLE || item.entry.omission == OMIT_CHANGING)
		item.entry.seen = 0;
	*ARRAY_PUSH(scan->snapshot->entries, scan->snapshot->len) = item.entry;
}

/*
 * While runs are live a config is a link, and is listed as the file that it leads to. Another run
 * may make or remove the link at any moment, so the entry is listed again if that has happened.
 */
static void list_config(struct lister *lister)
{
	struct snapshot *snapshot = lister->scan->snapshot;
	AUTO_FREE char *path = undo_locate(lister->scan->undo, lister->walk.path.data);

	for (size_t len = snapshot->len, tries = 1;; tries++) {
		AUTO_FREE char *file = gitdir_config_path(path);
		struct walk linked = lister->walk;
		bool is_linked = strcmp(file, path) != 0;
		AUTO_CLOSE int dir =
			is_linked ? openat(linked.dir, GITDIR_LOCKED, OS_READ_DIR | O_NOFOLLOW)
				  : -1;

		linked.dir = dir;
		list_entry(lister, is_linked ? &linked : &lister->walk);
		AUTO_FREE char *again = gitdir_config_path(path);
		if (!strcmp(file, again) || tries == MAX_TRIES)
			return;
		while (snapshot->len > len)
			free(snapshot->entries[--snapshot->len].path);
	}
}

static int list_rest(struct lister *lister)
{
	struct walk *walk = &lister->walk;

	while (!lister->scan->failed && walk_next(walk)) {
		const struct entry *parent = &lister->parents[walk->depth].entry;
		bool in_git_dir = parent->git_len && !*entry_git_name(parent);

		if (in_git_dir && is_config(walk->name) && !walk_is_dir(walk))
			list_config(lister);
		else if (!in_git_dir || strcmp(walk->name, GITDIR_LOCKED) != 0)
			list_entry(lister, walk);
	}
	return lister->scan->failed ? -1 : 0;
}

/* A submodule's index lies outside the directory that it describes, so each is looked at. */
static void take_dirty(struct tree_scan *scan)
{
	struct tree_watch *watch = &scan->saving->watch;

	tree_watch_mark(watch, undo_name(scan->undo, scan->undo->git_dir));
	tree_watch_mark(watch, undo_name(scan->undo, scan->undo->common_dir));
	for (const struct scan_index *known = scan->read_indexes; known; known = known->next)
		if (known->top)
			tree_watch_mark(watch, known->top);
	json_decref(scan->dirty);
	scan->dirty = watch->dirty;
	watch->dirty = json_object();
}

int tree_scan_git_dir(struct tree_scan *scan)
{
	const char *common_dir = scan->undo->common_dir, *name = undo_name(scan->undo, common_dir);
	AUTO_CLOSE int dir = dir_open_parent(common_dir);
	AUTO(lister_release) struct lister lister = { .scan = scan, .walk = walk_for(scan) };

	scan->began_ns = os_file_clock_ns();
	scan->failed = false;
	if (scan_is_mid_run(scan)) {
		take_dirty(scan);
	} else {
		scan->indexes = json_object();
		scan->counted = json_object();
	}
	lister.parents[0].entry.git_len = (uint16_t)strlen(name);
	lister.parents[0].inherited.may_have_rule = scan->saving;
	walk_start(&lister.walk, dir, path_base(common_dir), name);
	list_entry(&lister, &lister.walk);
	return list_rest(&lister);
}

int tree_scan_worktree(struct tree_scan *scan)
{
	AUTO(lister_release) struct lister lister = { .scan = scan, .walk = walk_for(scan) };
	struct scan_item top = { .entry.path = (char *)"",
				 .inherited.may_have_rule = scan->saving };
	AUTO_FREE char *word = text_shell_word(scan->undo->root);

	if (scan->saving)
		tree_watch_add(&scan->saving->watch, "");
	if (!walk_open(&lister.walk, os_open_exact(scan->undo->root, OS_READ_DIR), "")) {
		error_errno(scan->err, "cannot list %s", scan->undo->root);
		return error_hint(scan->err, "to let projbox look: mkdir -p %s; chmod u+rwx %s",
				  word, word);
	}
	scan_ahead_start(&lister.ahead, scan);
	classify_dir(&lister.parents[1], &top, &lister.walk);
	list_rest(&lister);
	scan_store_deferred(scan);
	return scan->failed ? -1 : 0;
}

int tree_scan_finish(struct tree_scan *scan)
{
	scan_store_finish(scan);
	mem_sort(scan->snapshot->entries, scan->snapshot->len, sizeof(struct entry));
	return scan->failed ? -1 : 0;
}
