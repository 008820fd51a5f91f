#include "checkout/undo/losses.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "checkout/git/reftable.h"
#include "repo/gitdir.h"

#define NAMES_SHOWN 3
#define FILE_MAX (16 * MIB)

static void add_phrase(struct strv *phrases, const struct strv *names, const char *before,
		       const char *one, const char *many)
{
	AUTO_BUF struct buf list = { 0 };

	for (size_t i = 0; i < names->len && i < NAMES_SHOWN; i++)
		buf_addf(&list, "%s%.100s", i ? ", " : "", names->items[i]);
	if (names->len)
		strv_take(phrases, xasprintf("%s%zu %s (%s%s)", before, names->len,
					     names->len == 1 ? one : many, list.data,
					     names->len > NAMES_SHOWN ? ", ..." : ""));
}

/* `git gc` removes objects too, but makes a pack. After any other removal, git is asked. */
static bool has_lost_objects(struct changes *changes)
{
	bool removed = false, packed = false, overwritten = false;
	struct error err;

	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];
		const struct entry *entry = change_entry(change);

		if (entry->role != ROLE_GIT_OBJECT || entry->kind == ENTRY_DIR ||
		    !changes_is_common(changes, entry) ||
		    !text_after(entry_git_name(entry), "objects/"))
			continue;
		if (text_after(entry_git_name(entry), "objects/info/"))
			continue;
		removed |= !change->now;
		packed |= !change->before && text_ends(change->path, ".pack");
		overwritten |= change->before && change->now &&
			       !id_equal(&change->before->id, &change->now->id);
	}
	if (!overwritten && (!removed || packed))
		return false;

	/* The saved objects must not stand in for the lost ones. */
	struct view_of live = { changes->undo->common_dir, NULL, changes->uses_reftable, true };
	AUTO_FREE char *view = git_view(changes->undo, live, IGNORE_ERROR);
	return view && git_ask(changes->undo, view,
			       GIT_ARGS("rev-list", "--objects", "--quiet",
					"--exclude-promisor-objects", "--glob=refs/*"),
			       NULL, NULL, &err) == SUBPROCESS_REFUSED;
}

/* How much of a path names the outermost checkout below ours, with the slash; or 0. */
static size_t nested_checkout_len(const struct changes *changes, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		AUTO_FREE char *entry = xasprintf("%.*s/.git", (int)(slash - path), path);

		if (snapshot_find(&changes->before, entry))
			return (size_t)(slash + 1 - path);
	}
	return 0;
}

/*
 * What happens in another worktree is its user's business. But they would remove it whole, where
 * the sandbox has to leave its `.git`.
 */
static bool is_in_emptied_worktree(const struct changes *changes, const char *path)
{
	const struct snapshot *now = &changes->now;
	AUTO_FREE char *top = xstrndup(path, nested_checkout_len(changes, path));
	size_t at = mem_seek(now->entries, now->len, sizeof(struct entry), top, strcmp);
	const char *first = at < now->len ? text_after(now->entries[at].path, top) : NULL;

	return first && !strcmp(first, ".git") &&
	       (at + 1 == now->len || !text_after(now->entries[at + 1].path, top));
}

/* A file that still has edits was only edited. Without the repository, that cannot be told. */
static bool may_be_lost(const struct changes *changes, const struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;

	if (!before || before->kind == ENTRY_DIR || entry_is_in_git_dir(before) || !before->size ||
	    (before->flags & ENTRY_GUARDED) || before->omission ||
	    (before->role == ROLE_IGNORED && !undo_is_precious(changes->undo, before->path)))
		return false;
	if (before->flags & ENTRY_FOREIGN)
		return !now && is_in_emptied_worktree(changes, before->path);
	if (!now || now->kind != before->kind)
		return true;
	return !id_equal(&before->id, &now->id) &&
	       (!now->size || now->role == ROLE_CLEAN ||
		(changes->repository_lost && before->role == ROLE_MODIFIED));
}

/* What git is to call the commit at launch. The caller frees it. */
static char *saved_head(const struct changes *changes)
{
	const json_t *refs = changes->refs_before;
	AUTO_FREE char *head =
		refs ? xstrdup(json_text(refs, "HEAD")) : reftable_any_head(changes->undo->git_dir);
	const char *branch = head ? text_after(head, "ref: ") : NULL;

	if (!branch)
		return mem_take(&head);
	return xstrdup(refs ? json_text(refs, branch) : branch);
}

/* Maps each candidate that the commit at launch had, to that content's `base`. */
static json_t *committed_at_launch(struct changes *changes, const char *view,
				   const struct strv *paths)
{
	AUTO_BUF struct buf input = { 0 };
	AUTO_STRV struct strv lines = { 0 };
	AUTO_FREE char *head = saved_head(changes);
	json_t *found = json_object();
	struct id id;

	STRV_EACH(path, paths)
		buf_addf(&input, "%s:%s\n", head && *head ? head : "none",
			 strpbrk(path, "\r\n") ? "/" : path);
	git_ask(changes->undo, view,
		GIT_ARGS("cat-file", "--batch-check=%(objectname)", "--buffer"), &input, &lines,
		IGNORE_ERROR);
	for (size_t i = 0; lines.len == paths->len && i < lines.len; i++) {
		json_int_t base;

		if (!id_parse(&id, lines.items[i], changes->undo->store->id_len) ||
		    text_ends(lines.items[i], " missing"))
			continue;
		memcpy(&base, id.bytes, sizeof(base));
		json_object_set_new_nocheck(found, paths->items[i], json_integer(base));
	}
	return found;
}

/* Its keys are the ids of what has been moved, copied, committed or stashed during the run. */
static json_t *surviving_content(struct changes *changes, const char *view)
{
	AUTO_BUF struct buf input = { 0 };
	AUTO_STRV struct strv lines = { 0 };
	json_t *ids = json_object();

	/* A copy in one of git's own files, such as COMMIT_EDITMSG, does not last. */
	for (size_t i = 0; i < changes->file_count; i++)
		if (changes->files[i].now && changes->files[i].now->role != ROLE_GIT)
			json_object_set_new(ids, id_format(&changes->files[i].now->id).hex,
					    json_true());
	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];

		if (ref->now && !text_after(ref->now, "ref: "))
			buf_addf(&input, "%s\n", ref->is_stash ? ref->name : ref->now);
	}
	if (!input.len)
		return ids;
	changes_add_tips(&input, changes->refs_before, "^");
	git_ask(changes->undo, view,
		GIT_ARGS("rev-list", "--objects", "--no-object-names", "--ignore-missing",
			 "--stdin"),
		&input, &lines, IGNORE_ERROR);
	STRV_EACH(id, &lines)
		json_object_set_new_nocheck(ids, id, json_true());
	return ids;
}

static bool was_uncommitted_and_is_gone(const struct changes *changes,
					const struct file_change *change, const json_t *committed)
{
	const struct entry *before = change->before, *now = change->now;
	const json_t *known = json_object_get(committed, change->path);
	/* Of a submodule we know only the index. */
	bool by_index = strpbrk(change->path, "\r\n") || nested_checkout_len(changes, change->path);
	uint64_t base = by_index ? before->base : (uint64_t)json_integer_value(known);

	if (before->role == ROLE_CLEAN && before->base == base)
		return false;
	/* Clean again, with new content, means that the edits went into a commit. */
	return !now || now->role != ROLE_CLEAN || now->kind != before->kind || now->base == base;
}

static void find_lost_files(struct strv *phrases, struct changes *changes)
{
	AUTO_STRV struct strv candidates = { 0 }, tracked = { 0 }, untracked = { 0 };

	for (size_t i = 0; i < changes->file_count; i++)
		if (may_be_lost(changes, &changes->files[i]))
			strv_add(&candidates, changes->files[i].path);
	AUTO_FREE char *view =
		candidates.len ? changes_view(changes, changes->undo->common_dir, IGNORE_ERROR)
			       : NULL;
	if (!view)
		return;
	AUTO_JSON json_t *committed = committed_at_launch(changes, view, &candidates);
	AUTO_JSON json_t *surviving = NULL;
	STRV_EACH(path, &candidates) {
		const struct file_change *change = changes_find_file(changes, path);

		if (!was_uncommitted_and_is_gone(changes, change, committed))
			continue;
		if (!surviving)
			surviving = surviving_content(changes, view);
		if (!json_object_get(surviving, id_format(&change->before->id).hex))
			strv_add(change->before->role <= ROLE_MODIFIED ? &tracked : &untracked,
				 path);
	}
	add_phrase(phrases, &tracked, "uncommitted changes to ", "file", "files");
	add_phrase(phrases, &untracked, "", "untracked file", "untracked files");
}

/* Any file has blank lines and lone braces, so those prove nothing. */
static bool is_distinctive(const char *line)
{
	while (*line && isascii((unsigned char)*line) && !isalnum((unsigned char)*line))
		line++;
	return *line;
}

static bool has_half_of(const struct changes *changes, const char *path, const json_t *added)
{
	const struct entry *entry = snapshot_find(&changes->now, path);
	AUTO_FREE char *file = undo_locate(changes->undo, path);
	AUTO_JSON json_t *missing = json_deep_copy(added);
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRV struct strv lines = { 0 };

	if (entry && entry->kind == ENTRY_FILE && !entry->omission &&
	    file_read_exact(&text, file, FILE_MAX, IGNORE_ERROR) == 0)
		strv_split(&lines, buf_str(&text), "\n");
	STRV_EACH(line, &lines)
		json_object_del(missing, line);
	return 2 * json_object_size(missing) <= json_object_size(added);
}

/* `header` is a patch's "index OLD..NEW". */
static bool has_new_content(const struct changes *changes, const char *header)
{
	const char *dots = strstr(header, "..");
	struct id id;

	if (!dots || !id_parse(&id, dots + 2, changes->undo->store->id_len))
		return false;
	SNAPSHOT_EACH(entry, &changes->now)
		if (id_equal(&entry->id, &id))
			return true;
	return !id_is_set(&id);
}

static int read_patches(struct strv *lines, struct changes *changes, const char *view,
			const struct ref_change *ref)
{
	AUTO_BUF struct buf input = { 0 };

	if (ref->is_stash) {
		buf_addf(&input, "%s\n^%s^\n", ref->name, ref->name);
	} else {
		buf_addf(&input, "%s\n", ref->before);
		changes_add_tips(&input, changes->refs_now, "^");
	}
	return git_ask(changes->undo, view,
		       GIT_ARGS("-c", "core.quotePath=false", "log", "--format=", "--patch",
				"--unified=0", "--full-index", "--output-indicator-new=>",
				ref->is_stash ? "--diff-merges=first-parent" : "--no-merges",
				"--max-count=200", "--ignore-missing", "--stdin"),
		       &input, lines, IGNORE_ERROR);
}

/*
 * Popping a stash entry or squashing commits drops them, but not the work. The files still have
 * that if each has at least half of the lines that it got. In doubt, they do not. `view` must lead
 * to the objects.
 */
static bool work_kept_in_files(struct changes *changes, const char *view,
			       const struct ref_change *ref)
{
	AUTO_JSON json_t *added = json_object(); /* the set of lines, by path */
	AUTO_STRV struct strv lines = { 0 };
	const char *path = "", *header = "";
	bool has_evidence = false;
	json_t *set;

	if (read_patches(&lines, changes, view, ref) < 0)
		return false;
	for (size_t i = 0; i < lines.len; i++) {
		char *line = lines.items[i];

		if (text_after(line, "index ")) {
			header = line;
		} else if (text_after(line, "+++ ")) {
			/* A name that git has quoted matches no file. */
			path = text_after(line, "+++ b/") ? line + strlen("+++ b/") : line;
		} else if (text_after(line, "Binary files ")) {
			if (!has_new_content(changes, header))
				return false;
			has_evidence = true;
		} else if (*line == '>' && is_distinctive(line + 1)) {
			if (!json_object_get(added, path))
				json_object_set_new_nocheck(added, path, json_object());
			json_object_set_new_nocheck(json_object_get(added, path),
						    text_trim(line + 1), json_true());
			has_evidence = true;
		}
	}
	json_object_foreach(added, path, set)
		if (!has_half_of(changes, path, set))
			return false;
	return has_evidence;
}

static void find_lost_refs(struct strv *branches, struct strv *stash, struct changes *changes)
{
	AUTO_FREE char *view = NULL;

	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];
		const char *branch = text_after(ref->name, "refs/heads/");

		if (!ref->lost || (ref->elsewhere && ref->now))
			continue;
		if (!view)
			view = changes_view(changes, changes->undo->common_dir, IGNORE_ERROR);
		if (view && work_kept_in_files(changes, view, ref))
			continue;
		if (ref->is_stash)
			strv_add(stash, ref->before);
		else
			strv_add(branches, branch ? branch : ref->name);
	}
}

/* Without a HEAD that it understands, git sees no repository. */
static bool has_lost_head(const struct changes *changes, const struct file_change *change)
{
	if (!change->before || change->before->role != ROLE_GIT_HEAD)
		return false;
	AUTO_FREE char *head = undo_locate(changes->undo, change->path);
	AUTO_FREE char *git_dir = path_parent(head);
	return !change->now || !gitdir_has_head(git_dir);
}

void losses_find(struct strv *phrases, struct changes *changes)
{
	AUTO_STRV struct strv branches = { 0 }, stash = { 0 }, nested = { 0 };
	bool lost = changes->repository_lost || has_lost_objects(changes);

	for (size_t i = 0; !lost && i < changes->file_count; i++) {
		const struct entry *head = changes->files[i].before;

		if (!has_lost_head(changes, &changes->files[i]))
			continue;
		AUTO_FREE char *name = xstrndup(head->path, head->git_len);
		AUTO_FREE char *git_dir = undo_locate(changes->undo, name);
		lost = path_same(git_dir, changes->undo->git_dir) ||
		       path_same(git_dir, changes->undo->common_dir);
		if (!(head->flags & ENTRY_FOREIGN))
			strv_add(&nested, name);
	}
	if (lost) {
		strv_release(&nested);
		strv_add(phrases, "the repository");
	} else {
		find_lost_refs(&branches, &stash, changes);
	}
	add_phrase(phrases, &nested, "", "nested repository", "nested repositories");
	add_phrase(phrases, &branches, "commits of ", "branch", "branches");
	add_phrase(phrases, &stash, "", "stash entry", "stash entries");
	/* Only the saved objects can still tell which files were committed. */
	if (lost && !changes->saved_objects)
		changes->saved_objects =
			git_lay_out_objects(changes->undo, &changes->before, IGNORE_ERROR);
	find_lost_files(phrases, changes);
}
