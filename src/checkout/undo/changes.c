#include "checkout/undo/changes.h"

#include <string.h>

#include "base/path.h"
#include "checkout/undo/tree_scan.h"
#include "repo/gitdir.h"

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
	changes->from = changes->from ? changes->from : save->checkpoints;
	changes->undo = undo;
	changes->save = save;
	changes->extracted = -1;
	if (save_adopt(save, undo, err) < 0 ||
	    checkpoint_load(&changes->before, undo->store, save, changes->from, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, &changes->before)
		if (!is_in_checkout(undo, entry->path))
			return store_damaged(save->file, err);
	return git_send_alternates(undo, &changes->before);
}

int changes_lay_out_objects(struct changes *changes, struct error *err)
{
	const struct snapshot *gone = &changes->gone_objects;

	if (!changes->saved_objects) {
		changes->saved_objects = git_lay_out_objects(changes->undo, &changes->before, err);
		changes->gone_laid_out = 0;
	}
	while (changes->saved_objects && changes->gone_laid_out < gone->len)
		git_lay_out_object(changes->undo, changes->saved_objects,
				   &gone->entries[changes->gone_laid_out++]);
	return changes->saved_objects ? 0 : -1;
}

char *changes_view(const struct changes *changes, const char *refs_dir, bool is_reftable,
		   struct error *err)
{
	struct view_of shown = { refs_dir, changes->saved_objects, is_reftable, true };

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

struct ref_change *changes_find_ref(const struct changes *changes, const char *key)
{
	const json_t *position = json_object_get(changes->ref_positions, key);

	return position ? &changes->refs[json_integer_value(position)] : NULL;
}

const char *changes_named(const struct changes *changes, const char *path)
{
	const char *common = undo_name(changes->undo, changes->undo->common_dir), *found = NULL;
	bool in_git = path_below(path, common);

	STRV_EACH(name, &changes->selection.paths)
		if ((*name ? path_below(path, name) && (!in_git || path_below(name, common))
			   : !in_git) &&
		    (!found || strlen(name) > strlen(found)))
			found = name;
	return found;
}

bool changes_names_ref(const struct changes *changes, const struct ref_change *ref)
{
	return strv_has(&changes->selection.refs, ref->is_stash ? "refs/stash" : ref->name) ||
	       changes_named(changes, undo_name(changes->undo, changes->undo->common_dir));
}

static bool is_in(const struct changes *changes, const struct entry *entry, const char *git_dir)
{
	const char *name = undo_name(changes->undo, git_dir);

	return entry->git_len == strlen(name) && !strncmp(entry->path, name, entry->git_len);
}

bool changes_is_common(const struct changes *changes, const struct entry *entry)
{
	return is_in(changes, entry, changes->undo->common_dir);
}

bool changes_is_own(const struct changes *changes, const struct entry *entry)
{
	return is_in(changes, entry, changes->undo->git_dir);
}

bool changes_is_foreign(const struct changes *changes, const struct entry *entry)
{
	return (entry->flags & ENTRY_FOREIGN) && !path_below_any(entry->path, &changes->inner);
}

const struct entry *changes_git_entry(const struct changes *changes,
				      const struct snapshot *snapshot, const char *git_dir,
				      const char *name)
{
	AUTO_FREE char *path = path_join(git_dir, name);

	return snapshot_find(snapshot, undo_name(changes->undo, path));
}

static bool is_unlisted(const struct snapshot *snapshot, const char *path)
{
	const struct entry *above = snapshot_above(snapshot, path);

	return above && above->omission && above->kind == ENTRY_DIR;
}

void changes_diff(struct file_change **files, size_t *count, const struct snapshot *before,
		  const struct snapshot *now)
{
	for (size_t i = 0, k = 0; i < before->len || k < now->len;) {
		int order = i == before->len ? 1
			    : k == now->len  ? -1
					    : strcmp(before->entries[i].path, now->entries[k].path);
		struct file_change change = { .before = order <= 0 ? &before->entries[i++] : NULL,
					      .now = order >= 0 ? &now->entries[k++] : NULL };

		change.path = change_entry(&change)->path;
		if (order ? !is_unlisted(order < 0 ? now : before, change.path)
			  : !entry_same(change.before, change.now))
			*ARRAY_PUSH(*files, *count) = change;
	}
}

void changes_link_files(struct changes *changes)
{
	mem_sort(changes->files, changes->file_count, sizeof(*changes->files));
	for (size_t i = 0; i < changes->file_count; i++) {
		const char *path = changes->files[i].path, *slash = strrchr(path, '/');
		AUTO_FREE char *dir = xstrndup(path, slash ? (size_t)(slash - path) : 0);

		changes->files[i].parent = changes_find_file(changes, dir);
	}
}

static bool has_gone(const struct changes *changes, const char *dir, const char *name)
{
	const struct entry *before = changes_git_entry(changes, &changes->before, dir, name);
	const struct entry *now = changes_git_entry(changes, &changes->now, dir, name);

	return before && (!now || now->kind != before->kind);
}

static bool has_had_own_run(const struct changes *changes, const char *top)
{
	const struct save *save = saves_list(&(struct saves){ 0 }, changes->undo->store, top);

	return save && (!id_is_set(&save->end) || strcmp(save->file, changes->save->file) > 0 ||
			save_newest(save)->time > changes->save->time);
}

/* An agent may do all its work in a worktree that it adds inside this one. */
static void find_inner(struct changes *changes)
{
	SNAPSHOT_EACH(entry, &changes->now) {
		if (!(entry->flags & ENTRY_FOREIGN) || entry->kind != ENTRY_FILE ||
		    entry->git_len || strcmp(path_base(entry->path), ".git") != 0)
			continue;
		AUTO_FREE char *pointer = undo_locate(changes->undo, entry->path);
		AUTO_FREE char *top = path_parent(pointer), *git_dir = gitdir_follow(pointer);
		const char *name = git_dir ? path_below(git_dir, changes->undo->common_dir) : NULL;

		if (name && *name && !has_had_own_run(changes, top)) {
			strv_add(&changes->inner, undo_name(changes->undo, top));
			strv_add(&changes->inner, undo_name(changes->undo, git_dir));
		}
	}
}

void changes_compare_files(struct changes *changes)
{
	const struct undo *undo = changes->undo;

	changes_diff(&changes->files, &changes->file_count, &changes->before, &changes->now);
	changes_link_files(changes);
	find_inner(changes);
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

int changes_scan_end(const struct changes *changes, struct id *id, struct error *err)
{
	const struct snapshot *start = &changes->now;
	AUTO_SNAPSHOT struct snapshot end = { 0 };
	struct tree_scan scan = { &end, .cache = start, .before = start, .stores_refs = true };

	if (scan_checkout(&scan, changes->undo, err) < 0)
		return -1;
	return snapshot_store(&end, changes->undo->store, id, err);
}

int changes_find(struct changes *changes, const struct save *resumed, struct error *err)
{
	const struct store *store = changes->undo->store;
	const struct save *save = changes->save;
	AUTO_SNAPSHOT struct snapshot cache = { 0 };
	struct tree_scan scan = { &changes->now, .cache = &cache, .before = &changes->before };

	changes->interrupted = resumed ? xcalloc(1, sizeof(struct snapshot)) : NULL;
	if (checkpoint_load(&cache, store, save, save_newest(save), err) < 0 ||
	    (resumed && snapshot_load(changes->interrupted, store, &resumed->start, err) < 0) ||
	    scan_checkout(&scan, changes->undo, err) < 0)
		return -1;
	changes_compare_files(changes);
	return changes_compare_refs(changes, err);
}
