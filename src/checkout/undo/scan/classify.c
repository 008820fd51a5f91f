/* The second step of a scan: what an entry is to git and to the plan. */
#include "checkout/undo/scan_steps.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/own_copy.h"
#include "checkout/guard/quarantine.h"
#include "plan/path_rules.h"
#include "repo/gitdir.h"

#define IGNORE_FILE_MAX MIB

/* A digest of what an index stages. It is never 0. */
static uint64_t digest_index(const struct index *index)
{
	uLong names = 0, ids = 0;

	for (size_t i = 0; i < index->len; i++) {
		const struct index_entry *entry = &index->entries[i];

		names = crc32(names ^ entry->flags, (const Bytef *)entry->name,
			      (uInt)strlen(entry->name) + 1);
		ids = crc32(ids ^ entry->mode, (const Bytef *)entry->id, (uInt)index->id_len);
	}
	return ((uint64_t)names << 32 | ids) | 1;
}

static bool is_another_worktrees(const struct undo *undo, const char *git_dir)
{
	AUTO_FREE char *worktrees = path_join(undo->common_dir, "worktrees");
	AUTO_FREE char *parent = path_parent(git_dir);

	return !path_same(git_dir, undo->git_dir) &&
	       (path_same(git_dir, undo->common_dir) || path_same(parent, worktrees));
}

/* One scan sees one version of an index, however often git replaces it meanwhile. */
static struct scan_index *read_index(struct tree_scan *scan, const char *git_dir)
{
	struct scan_index *known = scan->read_indexes;
	AUTO_FREE char *file = path_join(git_dir, "index");
	struct stat st;

	while (known && strcmp(known->git_dir, git_dir) != 0)
		known = known->next;
	if (!known) {
		known = xcalloc(1, sizeof(*known));
		*known = (struct scan_index){ .next = scan->read_indexes,
					      .git_dir = xstrdup(git_dir) };
		scan->read_indexes = known;
	}
	if (known->checked_ns == scan->began_ns)
		return known;
	known->checked_ns = scan->began_ns;
	bool exists = lstat(file, &st) == 0;
	if (exists && file_stamp_of(&st) == known->stamp)
		return known;
	known->stamp = exists && !scan_is_racy(scan, &st) ? file_stamp_of(&st) : 0;
	index_release(&known->index);
	known->index.id_len = scan->undo->store->id_len;
	bool is_read = index_read(&known->index, git_dir, IGNORE_ERROR) == 0;
	if (!is_read)
		index_release(&known->index);
	known->digest = is_read ? digest_index(&known->index) : 0;
	return known;
}

static void add_to_context(struct scan_dir *dir, const void *bytes, size_t len)
{
	dir->inherited.context = (uint32_t)crc32(dir->inherited.context + 1, bytes, (uInt)len);
}

static void add_ignore_file(struct scan_dir *dir, const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, path, IGNORE_FILE_MAX, IGNORE_ERROR) == 0)
		ignore_add(&dir->ignore, buf_str(&text));
	add_to_context(dir, buf_str(&text), text.len);
}

/* Reads the index and the excludes of the checkout that a directory is the top of. */
static void load_checkout(struct tree_scan *scan, struct scan_dir *dir, const char *top)
{
	const struct undo *undo = scan->undo;
	bool is_worktree = !*dir->entry.path;
	AUTO_FREE char *git_dir = is_worktree ? xstrdup(undo->git_dir) : gitdir_of_worktree(top);
	AUTO_FREE char *file = path_join(git_dir, "index");
	AUTO_FREE char *exclude =
		path_join(is_worktree ? undo->common_dir : git_dir, "info/exclude");
	/* git follows a link to these two, though not to a .gitignore. */
	AUTO_FREE char *users = path_real(undo->excludes), *own = path_real(exclude);
	struct scan_index *known = read_index(scan, git_dir);
	uint64_t saved = (uint64_t)json_integer_value(json_object_get(scan->indexes, file));
	const uint64_t digests[] = { known->digest, saved };

	mem_replace(&known->top, xstrdup(dir->entry.path));
	dir->checkout = (struct scan_checkout){ &known->index, dir->ignore.dir_len,
						saved && saved == known->digest };
	dir->inherited.checkout = &dir->checkout;
	dir->inherited.is_ignored = false;
	if (is_another_worktrees(undo, git_dir))
		dir->entry.flags |= ENTRY_FOREIGN;
	dir->ignore.outer = NULL;
	add_to_context(dir, digests, sizeof(digests));
	add_ignore_file(dir, users);
	add_ignore_file(dir, own);
}

static void load_dir(struct tree_scan *scan, struct scan_dir *dir)
{
	AUTO_FREE char *path = undo_locate(scan->undo, dir->entry.path);
	AUTO_FREE char *gitignore = path_join(path, ".gitignore");
	size_t len = strlen(dir->entry.path);

	dir->is_loaded = true;
	dir->ignore =
		(struct ignore){ .outer = dir->inherited.ignore, .dir_len = len ? len + 1 : 0 };
	if (dir->has_dot_git || !len)
		load_checkout(scan, dir, path);
	if (dir->has_gitignore)
		add_ignore_file(dir, gitignore);
	if (dir->ignore.patterns.len || !dir->ignore.outer)
		dir->inherited.ignore = &dir->ignore;
}

void classify_dir(struct scan_dir *dir, const struct scan_item *item, const struct walk *walk)
{
	const struct entry *entry = &item->entry;
	bool is_git_dir = entry->git_len && !*entry_git_name(entry);

	scan_dir_release(dir);
	*dir = (struct scan_dir){
		.entry = *entry,
		.inherited = item->inherited,
		.has_dot_git = walk_has(walk, ".git"),
		.has_head = is_git_dir || (entry->role <= ROLE_GIT && walk_has(walk, "HEAD")),
		.has_gitignore = walk_has(walk, ".gitignore"),
	};
}

void scan_dir_release(struct scan_dir *dir)
{
	strv_release(&dir->ignore.patterns);
}

static bool is_at_or_below(const char *name, const char *dir)
{
	const char *rest = text_after(name, dir);

	return rest && (!*rest || *rest == '/');
}

static enum entry_role git_role(const char *name)
{
	if (!strcmp(name, "HEAD"))
		return ROLE_GIT_HEAD;
	if (!strcmp(name, "index"))
		return ROLE_GIT_INDEX;
	if (!strcmp(name, "packed-refs") || is_at_or_below(name, "refs") ||
	    is_at_or_below(name, "reftable") || is_at_or_below(name, "logs/refs"))
		return ROLE_GIT_REFS;
	if (is_at_or_below(name, "objects") || is_at_or_below(name, "lfs") ||
	    text_after(name, "sharedindex."))
		return ROLE_GIT_OBJECT;
	return ROLE_GIT;
}

static bool holds(const struct walk *walk, const char *name)
{
	AUTO_FREE char *path = path_join(walk->name, name);
	struct stat st;

	return fstatat(walk->dir, path, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Returns false for what a snapshot does not list. */
static bool classify_in_git_dir(const struct undo *undo, struct scan_item *item,
				const struct walk *walk)
{
	struct entry *entry = &item->entry;
	const char *inner = entry_git_name(entry);

	entry->role = (uint8_t)git_role(inner);
	if (!S_ISDIR(item->st.st_mode))
		return !text_ends(walk->name, ".lock") &&
		       !(entry->role == ROLE_GIT_OBJECT && text_after(walk->name, "tmp_"));
	if (entry->role != ROLE_GIT)
		return true;
	/* A bare repository may hold its worktrees. */
	if (*inner && !item->before && holds(walk, ".git"))
		return false;
	if ((item->before && item->before->git_len == walk->path.len) ||
	    ((text_after(inner, "modules/") || text_after(inner, "worktrees/")) &&
	     gitdir_test(walk->dir, walk->name) == GITDIR_WHOLE))
		entry->git_len = (uint16_t)walk->path.len;
	if (entry->git_len == walk->path.len) {
		AUTO_FREE char *git_dir = undo_locate(undo, entry->path);

		if (path_same(git_dir, undo->git_dir))
			entry->flags &= ~ENTRY_FOREIGN;
		if (is_another_worktrees(undo, git_dir))
			entry->flags |= ENTRY_FOREIGN;
	}
	return true;
}

static bool is_another_worktree(const struct undo *undo, const struct walk *walk)
{
	if (!holds(walk, ".git"))
		return false;
	AUTO_FREE char *pointer = xasprintf("%s/%s/.git", undo->root, walk->path.data);
	AUTO_FREE char *git_dir = gitdir_follow(pointer);
	return git_dir && is_another_worktrees(undo, git_dir);
}

/* Sets `tracked`. A directory is tracked if anything below it is. */
static bool look_up_in_index(struct scan_item *item)
{
	const struct scan_checkout *checkout = item->inherited.checkout;

	if (!checkout || item->entry.git_len)
		return false;
	const char *inner = item->entry.path + checkout->path_len;
	item->tracked = index_find(checkout->index, inner);
	return item->tracked ||
	       (S_ISDIR(item->st.st_mode) && index_has_below(checkout->index, inner));
}

static void classify_in_worktree(struct tree_scan *scan, struct scan_item *item,
				 const struct walk *walk)
{
	struct inherited *inherited = &item->inherited;
	struct entry *entry = &item->entry;
	bool is_dir = S_ISDIR(item->st.st_mode), is_tracked = look_up_in_index(item);

	if (!inherited->is_ignored && (!is_tracked || is_dir))
		inherited->is_ignored = ignore_matches(inherited->ignore, entry->path, is_dir);
	if (is_tracked)
		entry->role = ROLE_CLEAN;
	else if (inherited->is_ignored)
		entry->role = ROLE_IGNORED;
	/*
	 * A virtual environment may not be ignored itself, but have git ignore all that
	 * it holds.
	 */
	if (is_dir ? !is_tracked : entry->role == ROLE_IGNORED)
		inherited->is_rebuildable |= undo_is_rebuildable(scan->undo, walk->name) ||
					     (is_dir && holds(walk, "CACHEDIR.TAG"));
	/* What has been saved is still followed, whatever it has come to look like. */
	if (entry->role == ROLE_IGNORED && inherited->is_rebuildable &&
	    (!item->before || item->before->omission == OMIT_REBUILDABLE) &&
	    (is_dir || !undo_is_precious(scan->undo, walk->name)))
		entry->omission = OMIT_REBUILDABLE;
}

static void consult_plan(const struct tree_scan *scan, struct scan_item *item)
{
	const struct plan *plan = scan->saving->plan;
	AUTO_FREE char *path = undo_locate(scan->undo, item->entry.path);
	enum access access = path_rules_decide(plan, path).access;

	if (access == ACCESS_HIDDEN)
		item->entry.omission = OMIT_HIDDEN;
	item->entry.flags &= ~ENTRY_GUARDED;
	if (access != ACCESS_WRITE)
		item->entry.flags |= ENTRY_GUARDED;
	/* For Linux, the matches of patterns are among the rules. */
	item->inherited.may_have_rule = S_ISDIR(item->st.st_mode) &&
					(path_rules_has_rule_below(plan, path) ||
					 (plan->platform == PLATFORM_MACOS && plan->pattern_count));
}

static bool is_passed_over(const struct undo *undo, struct scan_item *item, const char *name)
{
	mode_t mode = item->st.st_mode;

	if (!(S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode)))
		return true;
	/* What git tracks, or the save has, is the user's whatever its name. */
	if ((quarantine_is_name(name) || own_copy_is_temporary(name)) && !item->before &&
	    !look_up_in_index(item))
		return true;
	/* The git directory has a walk of its own. */
	return !item->entry.git_len && !strcmp(item->entry.path, undo_name(undo, undo->common_dir));
}

static void note_index(struct tree_scan *scan, struct entry *entry, const struct entry *cached)
{
	AUTO_FREE char *file = undo_locate(scan->undo, entry->path);
	AUTO_FREE char *git_dir = path_parent(file);
	bool is_own = path_same(git_dir, scan->undo->git_dir);

	if (cached && !(is_own && scan_is_mid_run(scan))) {
		entry->base = cached->base;
	} else {
		struct scan_index *known = read_index(scan, git_dir);

		entry->base = known->digest;
		/* A repository may have many worktrees that lie elsewhere. */
		if (!known->top && !is_own) {
			index_release(&known->index);
			known->stamp = known->checked_ns = 0;
		}
	}
	json_object_set_new_nocheck(scan->indexes, file, json_integer((json_int_t)entry->base));
}

/* A file whose stamp is as an earlier snapshot had it need not be read. */
static void consult_cache(struct tree_scan *scan, struct scan_item *item)
{
	struct entry *entry = &item->entry;
	const struct entry *cached = scan->cache == scan->before || scan_is_mid_run(scan)
					     ? item->before
					     : snapshot_find(scan->cache, entry->path);

	if (cached && cached->stamp == entry->stamp && cached->kind == entry->kind &&
	    !(cached->flags & ENTRY_RACY) && id_is_set(&cached->id)) {
		item->cached = cached;
		entry->id = cached->id;
	}
	if (entry->role == ROLE_GIT_INDEX)
		note_index(scan, entry, item->cached);
}

bool classify_entry(struct tree_scan *scan, struct scan_item *item, struct scan_dir *parent,
		    const struct walk *walk)
{
	struct entry *entry = &item->entry;
	const struct entry *before = snapshot_find(scan->before, entry->path);
	bool is_dir = S_ISDIR(item->st.st_mode), is_dot_git = !strcmp(walk->name, ".git");

	/* `.git` is listed first, so that the index is saved before it is believed. */
	if (!parent->entry.git_len && !parent->is_loaded && !is_dot_git)
		load_dir(scan, parent);
	item->before = scan_is_mid_run(scan) ? snapshot_find(scan->cache, entry->path) : before;
	item->inherited = parent->inherited;
	entry->role = ROLE_UNTRACKED;
	entry->flags = parent->entry.flags;
	entry->git_len = parent->entry.git_len;
	entry->context = parent->inherited.context;
	if (is_passed_over(scan->undo, item, walk->name))
		return false;

	if (is_dir && is_dot_git && !entry->git_len)
		entry->git_len = (uint16_t)walk->path.len;
	if (entry->git_len && !classify_in_git_dir(scan->undo, item, walk))
		return false;
	if (is_dir && !entry->git_len && is_another_worktree(scan->undo, walk))
		entry->flags |= ENTRY_FOREIGN;
	if ((parent->has_head &&
	     text_among(walk->name, "config config.worktree commondir hooks")) ||
	    (!is_dir && is_dot_git) || (entry->git_len && S_ISLNK(item->st.st_mode)))
		item->inherited.is_obeyed = true;
	if (item->inherited.may_have_rule)
		consult_plan(scan, item);
	if (before) {
		entry->flags = before->flags & (ENTRY_GUARDED | ENTRY_FOREIGN | ENTRY_UNCHECKED);
		entry->omission = before->omission;
	}
	if (!entry->git_len && before && before->omission)
		entry->role = before->role;
	else if (!entry->git_len && !is_dot_git && !entry->omission)
		classify_in_worktree(scan, item, walk);

	entry_set_status(entry, &item->st);
	if (item->is_known) {
		entry->stamp = entry->seen = item->cached->stamp;
		entry->mtime_ns = item->cached->mtime_ns;
		entry->id = entry->omission ? entry->id : item->cached->id;
	} else if (entry->omission) {
		entry->stamp = is_dir && before ? before->stamp : file_stamp_of(&item->st);
	} else if (!is_dir) {
		consult_cache(scan, item);
	}
	return true;
}

/* With a filter or other line endings, a clean file has other bytes than git has for it. */
void classify_content(struct scan_item *item)
{
	const struct index_entry *tracked = item->tracked;
	struct entry *entry = &item->entry;

	if (!tracked)
		return;
	bool in_git =
		!memcmp(tracked->id, entry->id.bytes, item->inherited.checkout->index->id_len);
	bool is_as_staged =
		tracked->size == (uint32_t)entry->size && tracked->mtime_ns == entry->mtime_ns;
	memcpy(&entry->base, tracked->id, sizeof(entry->base));
	entry->role = in_git || is_as_staged ? ROLE_CLEAN : ROLE_MODIFIED;
	/* The index may list an empty file, as after `git add -N`, with no object behind it. */
	if (in_git && item->inherited.checkout->index_is_saved && entry->size)
		entry->place = PLACE_GIT;
}
