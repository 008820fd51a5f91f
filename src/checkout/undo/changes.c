#include "checkout/undo/changes.h"

#include <string.h>

#include "base/path.h"
#include "checkout/parent.h"
#include "checkout/undo/tree_scan.h"

/* A name that leads elsewhere would have a restore write there. */
static bool is_in_checkout(const struct save *save, const char *name)
{
	if (*name == '/' && !path_below(name, save->common_dir))
		return false;
	for (const char *at = name; (at = strstr(at, "..")); at++)
		if ((at == name || at[-1] == '/') && (!at[2] || at[2] == '/'))
			return false;
	return true;
}

int changes_open(struct changes *changes, struct store *store, struct save *save,
		 const struct undo_setup *setup, struct error *err)
{
	*changes =
		(struct changes){ .store = store, .save = save, .setup = setup, .extracted = -1 };
	store->id_len = save->id_len;
	git_init(&changes->git, store, save, setup);
	if (save_adopt(save, setup, err) < 0 ||
	    snapshot_load(&changes->before, store, &save->start, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, &changes->before)
		if (!is_in_checkout(save, entry->path))
			return store_damaged(store, path_below(save->file, store->dir), err);
	if (setup->has_alternates)
		return 0;
	AUTO_STRV struct strv alternates = { 0 };
	git_list_alternates(&alternates, &changes->git, &changes->before);
	parent_send_list(0, &alternates);
	return alternates.len ? NEEDS_ALTERNATES : 0;
}

const struct entry *change_entry(const struct file_change *change)
{
	return change->before ? change->before : change->now;
}

struct file_change *changes_find_file(const struct changes *changes, const char *path)
{
	return mem_find(changes->files, changes->file_count, sizeof(*changes->files), path);
}

struct ref_change *changes_find_ref(const struct changes *changes, const char *name)
{
	for (size_t i = 0; i < changes->ref_count; i++)
		if (!strcmp(changes->refs[i].name, name))
			return &changes->refs[i];
	return NULL;
}

bool changes_is_common(const struct changes *changes, const struct entry *entry)
{
	const char *common = save_name(changes->save, changes->save->common_dir);

	return entry->git_len == strlen(common) && !strncmp(entry->path, common, entry->git_len);
}

const struct entry *changes_git_entry(const struct changes *changes,
				      const struct snapshot *snapshot, const char *git_dir,
				      const char *name)
{
	AUTO_FREE char *path = path_join(git_dir, name);

	return snapshot_find(snapshot, save_name(changes->save, path));
}

static void add_file(struct changes *changes, const struct entry *before, const struct entry *now)
{
	if (!before && !now)
		return;
	const char *path = before ? before->path : now->path;
	const struct entry *above = now ? NULL : snapshot_above(&changes->now, path);

	if (above && above->omission && above->kind == ENTRY_DIR)
		return;
	if (before && now && entry_same(before, now) && before->omission == now->omission)
		return;
	*ARRAY_PUSH(changes->files, changes->file_count) = (struct file_change){
		.path = path,
		.before = before,
		.now = now,
		.later = changes->end.len && !entry_same(snapshot_find(&changes->end, path), now),
	};
}

static bool has_gone(const struct changes *changes, const char *dir, const char *name)
{
	const struct entry *before = changes_git_entry(changes, &changes->before, dir, name);
	const struct entry *now = changes_git_entry(changes, &changes->now, dir, name);

	return before && (!now || now->kind != before->kind);
}

static bool has_foreign_head(const struct snapshot *snapshot)
{
	SNAPSHOT_EACH(entry, snapshot)
		if (entry->role == ROLE_GIT_HEAD && (entry->flags & ENTRY_FOREIGN))
			return true;
	return false;
}

void changes_compare_files(struct changes *changes)
{
	const struct snapshot *before = &changes->before, *now = &changes->now;
	const struct save *save = changes->save;

	for (size_t b = 0, n = 0; b < before->len || n < now->len;) {
		int order = b == before->len ? 1
			    : n == now->len  ? -1
					    : strcmp(before->entries[b].path, now->entries[n].path);
		const struct entry *old = order <= 0 ? &before->entries[b++] : NULL;

		add_file(changes, old, order >= 0 ? &now->entries[n++] : NULL);
	}
	for (size_t i = 0; i < changes->file_count; i++) {
		const char *path = changes->files[i].path, *slash = strrchr(path, '/');
		AUTO_FREE char *dir = xstrndup(path, slash ? (size_t)(slash - path) : 0);

		changes->files[i].parent = changes_find_file(changes, dir);
	}
	changes->has_other_worktrees = has_foreign_head(before) || has_foreign_head(now);
	changes->repository_lost = has_gone(changes, save->root, ".git") ||
				   has_gone(changes, save->git_dir, "HEAD") ||
				   has_gone(changes, save->common_dir, "HEAD") ||
				   has_gone(changes, save->common_dir, "refs") ||
				   has_gone(changes, save->common_dir, "objects");
}

/* The caller has set the snapshots. */
static int scan_checkout(const struct changes *changes, struct tree_scan *scan, struct error *err)
{
	scan->store = changes->store;
	scan->setup = changes->setup;
	scan->save = changes->save;
	scan->progress = progress_start();
	scan->err = err;
	return tree_scan_git_dir(scan) < 0 || tree_scan_worktree(scan) < 0 ? -1
									   : tree_scan_finish(scan);
}

int changes_scan_end(const struct changes *changes, struct snapshot *end,
		     const struct snapshot *start, struct id *id, struct error *err)
{
	struct tree_scan scan = { end, .cache = start, .before = start, .stores_refs = true };

	return scan_checkout(changes, &scan, err) < 0
		       ? -1
		       : snapshot_store(end, changes->store, id, err);
}

int changes_find(struct changes *changes, const struct save *resumed, struct error *err)
{
	const struct save *save = changes->save;
	struct tree_scan scan = { &changes->now, .before = &changes->before };

	if (id_is_set(&save->end) &&
	    snapshot_load(&changes->end, changes->store, &save->end, err) < 0)
		return -1;
	scan.cache = changes->end.len ? &changes->end : &changes->before;
	if (scan_checkout(changes, &scan, err) < 0)
		return -1;
	changes_compare_files(changes);
	/* An undo removes what is in the way before it puts something there. */
	for (size_t i = 0; resumed && i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];

		change->later &= change->now && change->now->kind != ENTRY_DIR;
	}
	return changes_compare_refs(changes, resumed, err);
}
