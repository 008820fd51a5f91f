#include "checkout/undo/changes.h"

#include <string.h>

#include "base/path.h"
#include "checkout/undo/tree_scan.h"

/* A name that leads elsewhere would have a restore write there. */
static bool is_in_checkout(const struct undo *undo, const char *name)
{
	if (*name == '/' && !path_below(name, undo->common_dir))
		return false;
	for (const char *at = name; (at = strstr(at, "..")); at++)
		if ((at == name || at[-1] == '/') && (!at[2] || at[2] == '/'))
			return false;
	return true;
}

int changes_open(struct changes *changes, struct undo *undo, struct save *save, struct error *err)
{
	*changes = (struct changes){ .undo = undo, .save = save, .extracted = -1 };
	if (save_adopt(save, undo, err) < 0 ||
	    snapshot_load(&changes->before, undo->store, &save->start, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, &changes->before)
		if (!is_in_checkout(undo, entry->path))
			return store_damaged(save->file, err);
	return git_send_alternates(undo, &changes->before);
}

char *changes_view(const struct changes *changes, const char *refs_dir, struct error *err)
{
	struct view_of shown = { refs_dir, changes->saved_objects, changes->uses_reftable, true };

	return git_view(changes->undo, shown, err);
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
	const char *common = undo_name(changes->undo, changes->undo->common_dir);

	return entry->git_len == strlen(common) && !strncmp(entry->path, common, entry->git_len);
}

const struct entry *changes_git_entry(const struct changes *changes,
				      const struct snapshot *snapshot, const char *git_dir,
				      const char *name)
{
	AUTO_FREE char *path = path_join(git_dir, name);

	return snapshot_find(snapshot, undo_name(changes->undo, path));
}

static void add_file(struct changes *changes, const struct entry *before, const struct entry *now)
{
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
	const struct undo *undo = changes->undo;
	size_t next = 0;

	SNAPSHOT_EACH(old, before) {
		int order = 1;

		while (next < now->len && (order = strcmp(now->entries[next].path, old->path)) < 0)
			add_file(changes, NULL, &now->entries[next++]);
		add_file(changes, old, order == 0 ? &now->entries[next++] : NULL);
	}
	while (next < now->len)
		add_file(changes, NULL, &now->entries[next++]);
	for (size_t i = 0; i < changes->file_count; i++) {
		const char *path = changes->files[i].path, *slash = strrchr(path, '/');
		AUTO_FREE char *dir = xstrndup(path, slash ? (size_t)(slash - path) : 0);

		changes->files[i].parent = changes_find_file(changes, dir);
	}
	changes->has_other_worktrees = has_foreign_head(before) || has_foreign_head(now);
	changes->repository_lost = has_gone(changes, undo->root, ".git") ||
				   has_gone(changes, undo->git_dir, "HEAD") ||
				   has_gone(changes, undo->common_dir, "HEAD") ||
				   has_gone(changes, undo->common_dir, "refs") ||
				   has_gone(changes, undo->common_dir, "objects");
}

static int scan_checkout(struct tree_scan *scan, struct undo *undo, struct error *err)
{
	scan->undo = undo;
	scan->err = err;
	undo->progress = progress_start();
	if (tree_scan_git_dir(scan) < 0 || tree_scan_worktree(scan) < 0)
		return -1;
	return tree_scan_finish(scan);
}

int changes_scan_end(const struct changes *changes, struct snapshot *end,
		     const struct snapshot *start, struct id *id, struct error *err)
{
	struct tree_scan scan = { end, .cache = start, .before = start, .stores_refs = true };

	if (scan_checkout(&scan, changes->undo, err) < 0)
		return -1;
	return snapshot_store(end, changes->undo->store, id, err);
}

int changes_find(struct changes *changes, const struct save *resumed, struct error *err)
{
	const struct store *store = changes->undo->store;
	const struct id *end = &changes->save->end;
	struct tree_scan scan = { &changes->now, .before = &changes->before };

	changes->interrupted = resumed ? xcalloc(1, sizeof(struct snapshot)) : NULL;
	if ((id_is_set(end) && snapshot_load(&changes->end, store, end, err) < 0) ||
	    (resumed && snapshot_load(changes->interrupted, store, &resumed->start, err) < 0))
		return -1;
	scan.cache = changes->end.len ? &changes->end : &changes->before;
	if (scan_checkout(&scan, changes->undo, err) < 0)
		return -1;
	changes_compare_files(changes);
	/* An undo removes what is in the way before it puts something there. */
	for (size_t i = 0; resumed && i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];

		change->later &= change->now && change->now->kind != ENTRY_DIR;
	}
	return changes_compare_refs(changes, err);
}
