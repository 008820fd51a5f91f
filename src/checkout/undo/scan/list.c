/* The first step of a scan: walks the git directory and the worktree. */
#include "checkout/undo/scan_steps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "repo/gitdir.h"

#define DIR_FLAGS (O_RDONLY | O_DIRECTORY)
#define MAX_TRIES 4

struct lister {
	struct tree_scan *scan;
	struct walk walk;
	struct scan_dir parents[SCAN_MAX_DEPTH + 1]; /* by the depth of their entries */
};

static void lister_release(struct lister *lister)
{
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

/* After a run, directories may be closed because the command took our permissions off them. */
static struct walk walk_for(const struct tree_scan *scan)
{
	return (struct walk){ .order = by_rank, .opens_closed = !scan->launch };
}

static void enter_dir(struct lister *lister, struct scan_item *item)
{
	struct walk *walk = &lister->walk;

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

	if (scan->launch)
		scan_store(scan, item, walk);
	else
		scan_compare(scan, item, walk);
	if (entry->omission) {
		entry->id = (struct id){ 0 };
		entry->place = PLACE_NOWHERE;
	}
	if (!item->cached && entry_stamp_has_ctime(entry) &&
	    file_changed_since(&item->st, scan->began_ns))
		entry->flags |= ENTRY_RACY;
	/* Each run moves a locked config, so its stamp would only make every snapshot differ. */
	if (entry->git_len && (entry->flags & ENTRY_GUARDED) && id_is_set(&entry->id) &&
	    is_config(entry_git_name(entry))) {
		entry->stamp = 0;
		entry->flags &= ~ENTRY_RACY;
	}
}

static void list_entry(struct lister *lister, const struct walk *walk)
{
	struct tree_scan *scan = lister->scan;
	struct scan_item item = { .entry.path = walk->path.data };

	if (!walk_stat(walk, &item.st) ||
	    (walk != &lister->walk &&
	     (!S_ISREG(item.st.st_mode) || gitdir_is_placeholder(&item.st))) ||
	    !classify_entry(scan, &item, &lister->parents[walk->depth], walk))
		return;
	item.entry.path = xstrdup(walk->path.data);
	if (progress_is_due(&scan->undo->progress))
		notice("looking for changes: %zu files so far", scan->snapshot->len);
	if (!item.entry.omission && item.entry.kind == ENTRY_DIR)
		enter_dir(lister, &item);
	else if (!item.entry.omission)
		read_file(scan, &item, walk);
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
		AUTO_CLOSE int dir = is_linked ? openat(linked.dir, GITDIR_LOCKED,
							DIR_FLAGS | O_NOFOLLOW | O_CLOEXEC)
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

int tree_scan_git_dir(struct tree_scan *scan)
{
	const char *common_dir = scan->undo->common_dir, *name = undo_name(scan->undo, common_dir);
	AUTO_CLOSE int dir = dir_open_parent(common_dir);
	AUTO(lister_release) struct lister lister = { .scan = scan, .walk = walk_for(scan) };

	scan->began_ns = os_file_clock_ns();
	scan->indexes = json_object();
	scan->counted = json_object();
	lister.parents[0].entry.git_len = (uint16_t)strlen(name);
	lister.parents[0].inherited.may_have_rule = scan->launch;
	walk_start(&lister.walk, dir, path_base(common_dir), name);
	list_entry(&lister, &lister.walk);
	return list_rest(&lister);
}

int tree_scan_worktree(struct tree_scan *scan)
{
	AUTO(lister_release) struct lister lister = { .scan = scan, .walk = walk_for(scan) };
	struct scan_item top = { .entry.path = (char *)"",
				 .inherited.may_have_rule = scan->launch };
	AUTO_FREE char *word = text_shell_word(scan->undo->root);

	if (!walk_open(&lister.walk, os_open_exact(scan->undo->root, DIR_FLAGS), "")) {
		error_errno(scan->err, "cannot list %s", scan->undo->root);
		return error_hint(scan->err, "to let projbox look: mkdir -p %s; chmod u+rwx %s",
				  word, word);
	}
	classify_dir(&lister.parents[1], &top, &lister.walk);
	return list_rest(&lister);
}

int tree_scan_finish(struct tree_scan *scan)
{
	scan_store_finish(scan);
	mem_sort(scan->snapshot->entries, scan->snapshot->len, sizeof(struct entry));
	return scan->failed ? -1 : 0;
}
