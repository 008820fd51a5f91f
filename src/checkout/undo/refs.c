#include "checkout/undo/refs.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/reftable.h"

static void set(json_t *object, const char *name, const char *value)
{
	if (value)
		json_object_set_new_nocheck(object, name, json_string_nocheck(value));
}

static const char *get(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

const char *refs_get(const struct refs *refs, const char *key)
{
	return get(refs->values, key);
}

const char *refs_branch(const struct refs *refs)
{
	return text_after(json_text(refs->values, "HEAD"), "ref: ");
}

/* Not if one is a link, which git would follow, or was left out of the snapshot. */
static bool git_may_read_refs(const struct changes *changes, const struct snapshot *snapshot)
{
	const char *common = changes->undo->common_dir;
	const struct entry *logs = changes_git_entry(changes, snapshot, common, "logs");

	SNAPSHOT_EACH(entry, snapshot)
		if (entry_holds_refs(entry) && changes_is_common(changes, entry) &&
		    (entry->kind == ENTRY_LINK || entry->omission))
			return false;
	return changes_git_entry(changes, snapshot, common, "HEAD") &&
	       changes_git_entry(changes, snapshot, common, "refs") &&
	       (!logs || logs->kind == ENTRY_DIR);
}

static void read_heads(struct refs *refs, const struct changes *changes,
		       const struct snapshot *snapshot, const char *dir)
{
	const struct undo *undo = changes->undo;

	SNAPSHOT_EACH(entry, snapshot) {
		if (entry->role != ROLE_GIT_HEAD || entry->kind != ENTRY_FILE)
			continue;
		AUTO_FREE char *file = undo_locate(undo, entry->path);
		AUTO_FREE char *git_dir = path_parent(file);
		const char *name = path_below(git_dir, undo->common_dir);
		AUTO_FREE char *place =
			name && !strstr(name, "modules/") ? path_join(dir, name) : NULL;
		AUTO_FREE char *head = place ? reftable_any_head(place) : NULL;
		/* A bare repository has a HEAD too, but no index and nothing checked out. */
		bool is_bare = path_same(git_dir, undo->common_dir) &&
			       !changes_git_entry(changes, snapshot, git_dir, "index");

		if (path_same(git_dir, undo->git_dir))
			set(refs->values, "HEAD", head);
		else if (head && text_after(head, "ref: ") && !is_bare)
			set(refs->heads, head + strlen("ref: "), entry->path);
	}
}

static void read_values(struct refs *refs, const struct undo *undo)
{
	AUTO_STRV struct strv lines = { 0 }, stash = { 0 };

	refs->readable =
		git_ask(undo, refs->view,
			GIT_ARGS("for-each-ref", "--format=%(refname) %(if)%(symref)%(then)"
						 "ref: %(symref)%(else)%(objectname)%(end)"),
			NULL, &lines, &refs->problem) == 0;
	for (size_t i = 0; i < lines.len; i++) {
		char *value = lines.items[i];
		const char *name = strsep(&value, " ");

		if (strcmp(name, "refs/stash") != 0)
			set(refs->values, name, value);
		else
			git_ask(undo, refs->view,
				GIT_ARGS("log", "--walk-reflogs", "--format=%H %gs", name, "--"),
				NULL, &stash, IGNORE_ERROR);
	}
	for (size_t i = 0; i < stash.len; i++) {
		char *message = stash.items[i];
		AUTO_FREE char *key = xasprintf(STASH_KEY "%s", strsep(&message, " "));

		set(refs->values, key, message ? message : "");
	}
}

/* Only `git refs migrate` changes the format, and it changes the config too. */
static bool uses_reftable(const struct changes *changes, const struct snapshot *snapshot)
{
	const char *common = changes->undo->common_dir;
	const struct entry *config = changes_git_entry(changes, snapshot, common, "config");

	if (!config ||
	    entry_same(config, changes_git_entry(changes, &changes->before, common, "config")))
		snapshot = &changes->before;
	return changes_git_entry(changes, snapshot, common, "reftable");
}

int refs_read(struct refs *refs, struct changes *changes, const struct snapshot *snapshot,
	      struct error *err)
{
	*refs = (struct refs){ json_object(), json_object(),
			       .is_reftable = uses_reftable(changes, snapshot) };
	if (!git_may_read_refs(changes, snapshot))
		return 0;
	if (changes->gone_objects.len && changes_lay_out_objects(changes, err) < 0)
		return -1;
	AUTO_FREE char *dir = snapshot == &changes->now
				      ? xstrdup(changes->undo->common_dir)
				      : git_lay_out_refs(changes->undo, snapshot, err);
	if (!dir || !(refs->view = changes_view(changes, dir, refs->is_reftable, err)))
		return -1;
	read_heads(refs, changes, snapshot, dir);
	read_values(refs, changes->undo);
	if (!refs->readable)
		json_object_clear(refs->values);
	return 0;
}

int refs_read_at(struct refs *refs, struct changes *changes, const struct save *save,
		 const struct checkpoint *checkpoint, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };

	if (checkpoint == changes->from && changes->refs_before.values) {
		*refs = changes->refs_before;
		return 0;
	}
	if (checkpoint_load(&snapshot, changes->undo->store, save, checkpoint, err) < 0)
		return -1;
	return refs_read(refs, changes, &snapshot, err);
}

void refs_diff(struct strv *keys, const struct refs *before, const struct refs *after)
{
	JSON_MEMBERS_EACH(key, value, after->values)
		if (!refs_get(before, key))
			strv_add(keys, key);
	JSON_MEMBERS_EACH(key, value, before->values)
		if (text_after(key, STASH_KEY)
			    ? !refs_get(after, key)
			    : !json_equal(value, json_object_get(after->values, key)))
			strv_add(keys, key);
}

struct ref_change *refs_add_change(struct changes *changes, const char *key, const char *before)
{
	const char *id = text_after(key, STASH_KEY), *now = refs_get(&changes->refs_now, key);

	if (!changes->ref_positions)
		changes->ref_positions = json_object();
	json_object_set_new_nocheck(changes->ref_positions, key,
				    json_integer((json_int_t)changes->ref_count));
	struct ref_change *ref = ARRAY_PUSH(changes->refs, changes->ref_count);
	*ref = (struct ref_change){ xstrdup(id ? id : key), before, now, id, .lost = id && !now,
				    .from = changes->from };
	return ref;
}

void refs_add_tips(struct buf *input, const struct refs *refs, const char *prefix)
{
	JSON_MEMBERS_EACH(key, value, refs->values)
		if (!text_after(key, STASH_KEY) && !text_after(json_string_value(value), "ref: "))
			buf_addf(input, "%s%s\n", prefix, json_string_value(value));
}

/*
 * Appends "ID PARENT...,DATE AUTHOR" for each commit that only `from` leads to, parents first.
 * A rebase keeps what follows the comma.
 */
static void commits_only_in(struct strv *lines, const struct undo *undo, const char *view,
			    const struct refs *from, const struct refs *but)
{
	AUTO_BUF struct buf input = { 0 };

	refs_add_tips(&input, from, "");
	if (!input.len)
		return;
	refs_add_tips(&input, but, "^");
	git_ask(undo, view,
		GIT_ARGS("log", "--ignore-missing", "--topo-order", "--reverse",
			 "--format=%H %P,%at %ae", "--stdin"),
		&input, lines, IGNORE_ERROR);
}

/* Adds to `dropped` each of the commits that was not made again, or has such an ancestor. */
static void find_dropped(json_t *dropped, const struct strv *gone, const struct strv *made)
{
	AUTO_JSON json_t *authors = json_object();

	STRV_EACH(line, made)
		set(authors, line + strcspn(line, ","), "");
	STRV_EACH(line, gone) {
		AUTO_FREE char *text = xstrndup(line, strcspn(line, ","));
		AUTO_STRV struct strv ids = { 0 };

		strv_split(&ids, text, " ");
		/* A rebase leaves merges out. */
		bool is_dropped = ids.len <= 2 && !get(authors, line + strlen(text));
		STRV_EACH(id, &ids)
			is_dropped = is_dropped || get(dropped, id);
		for (size_t i = 0; is_dropped && i < ids.len; i++)
			if (!i || get(dropped, ids.items[i]))
				set(dropped, ids.items[i], i ? "parent" : "");
	}
}

static bool is_branch(const struct ref_change *ref)
{
	return ref->before && (text_after(ref->name, "refs/heads/") || !strcmp(ref->name, "HEAD"));
}

void refs_find_lost(struct changes *changes)
{
	AUTO_JSON json_t *tips = json_object(), *dropped = json_object();
	AUTO_STRV struct strv gone = { 0 }, made = { 0 };
	const struct refs *before = &changes->refs_before, *now = &changes->refs_now;

	for (size_t i = 0; i < changes->ref_count; i++)
		if (is_branch(&changes->refs[i]))
			set(tips, changes->refs[i].before, changes->refs[i].before);
	commits_only_in(&gone, changes->undo, before->view, &(struct refs){ .values = tips }, now);
	if (!gone.len)
		return;
	commits_only_in(&made, changes->undo, before->view, now, before);
	find_dropped(dropped, &gone, &made);
	for (size_t i = 0; i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];
		const char *place = is_branch(ref) ? get(dropped, ref->before) : NULL;

		ref->lost |= place != NULL;
		ref->is_part = place && *place;
	}
}

static bool is_elsewhere(const struct changes *changes, const struct refs *refs, const char *name)
{
	return get(refs->heads, name) && !path_below_any(get(refs->heads, name), &changes->inner);
}

static bool is_own(const struct changes *changes, const struct refs *refs, const char *name)
{
	return (refs_branch(refs) && !strcmp(refs_branch(refs), name)) ||
	       (get(refs->heads, name) && !is_elsewhere(changes, refs, name));
}

static bool has_foreign_head(const struct changes *changes, const struct snapshot *snapshot)
{
	SNAPSHOT_EACH(entry, snapshot)
		if (entry->role == ROLE_GIT_HEAD && changes_is_foreign(changes, entry))
			return true;
	return false;
}

void refs_find_owners(struct changes *changes)
{
	const struct refs *before = &changes->refs_before, *now = &changes->refs_now;

	changes->has_other_worktrees = has_foreign_head(changes, &changes->before) ||
				       has_foreign_head(changes, &changes->now);
	for (size_t i = 0; i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];
		const char *target = ref->before ? text_after(ref->before, "ref: ") : NULL;

		/* git lets only one worktree have a branch, so HEAD cannot go back to that one. */
		ref->elsewhere = is_elsewhere(changes, before, ref->name) ||
				 is_elsewhere(changes, now, ref->name) ||
				 (target && is_elsewhere(changes, now, target) &&
				  !is_elsewhere(changes, before, target));
		ref->is_own = !strcmp(ref->name, "HEAD") || is_own(changes, before, ref->name) ||
			      is_own(changes, now, ref->name);
	}
}

int changes_compare_refs(struct changes *changes, struct error *err)
{
	struct refs *before = &changes->refs_before, *now = &changes->refs_now;
	/* A ref may have come and gone between two of the later checkpoints. */
	bool may_differ = changes->save->checkpoint_count > 2, objects_changed = false;
	AUTO_STRV struct strv keys = { 0 };

	for (size_t i = 0; i < changes->file_count; i++) {
		const struct entry *entry = change_entry(&changes->files[i]);

		may_differ |= entry_holds_refs(entry);
		objects_changed |= entry->role == ROLE_GIT_OBJECT && changes->files[i].before;
	}
	if (!may_differ)
		return 0;
	if ((objects_changed && changes_lay_out_objects(changes, err) < 0) ||
	    refs_read(before, changes, &changes->before, err) < 0)
		return -1;
	if (!before->readable)
		return 0;
	if (refs_read(now, changes, &changes->now, err) < 0)
		return -1;
	changes->repository_lost |= !now->readable;
	refs_diff(&keys, before, now);
	STRV_EACH(key, &keys)
		refs_add_change(changes, key, refs_get(before, key));
	refs_find_lost(changes);
	return 0;
}
