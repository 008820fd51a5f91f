#include "checkout/undo/keep_reasons.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

struct decider {
	struct changes *changes;
	const struct selection *selection;
	const char *common;
	bool undoes_all; /* the user named nothing */
	bool names_git_dir;
	bool objects_damaged; /* by the run, so the objects that it added are removed too */
	bool restores_git;    /* a ref or an index is restored, and needs its objects */
	bool keeps_head;      /* HEAD stays on its present commit */
	json_t *later_dirs; /* its keys are the git directories that the user has worked in since */
};

static const char *below(const char *path, const char *dir)
{
	return *dir ? path_below(path, dir) : path;
}

/* The longest of the named paths that covers a change. `.` means the files, as it does to git. */
static const char *longest_named(const struct changes *changes, const struct selection *selection,
				 const struct file_change *change)
{
	const char *common = undo_name(changes->undo, changes->undo->common_dir), *found = NULL;

	STRV_EACH(name, &selection->paths)
		if (below(change->path, name) &&
		    (!below(change->path, common) || (*name && below(name, common))) &&
		    (!found || strlen(name) > strlen(found)))
			found = name;
	return found;
}

static enum keep_reason reason_for_ref(const struct decider *decider, const struct ref_change *ref)
{
	const struct changes *changes = decider->changes;

	if (strv_has(&decider->selection->refs, ref->is_stash ? "refs/stash" : ref->name))
		return KEEP_NONE;
	if (!decider->undoes_all && !decider->names_git_dir)
		return KEEP_UNNAMED;
	/* Without a HEAD, the rest of its git directory would come back unusable. */
	if (!ref->now && !strcmp(ref->name, "HEAD"))
		return KEEP_NONE;
	if (ref->later && !decider->names_git_dir)
		return KEEP_LATER;
	if (!changes->has_other_worktrees || !ref->now)
		return KEEP_NONE;
	return !ref->elsewhere && (ref->is_own || ref->lost) ? KEEP_NONE : KEEP_OTHERS;
}

/* The change to the branch that HEAD names among those refs, or NULL. */
static struct ref_change *branch_of_head(const struct changes *changes, const json_t *refs)
{
	const char *name = text_after(json_text(refs, "HEAD"), "ref: ");

	return name ? changes_find_ref(changes, name) : NULL;
}

/*
 * HEAD and its branch go back together or stay together. Else the user would be left on a branch
 * that is gone, or be taken off the one that they have gone on with. Returns whether they stay.
 */
static bool keep_head_with_branch(struct changes *changes)
{
	struct ref_change *head = changes_find_ref(changes, "HEAD");
	struct ref_change *current = branch_of_head(changes, changes->refs_now);
	const struct ref_change *former = branch_of_head(changes, changes->refs_before);
	bool stays = (head && head->kept) || (current && current->kept == KEEP_LATER) ||
		     (former && former->kept);

	if (!stays || (head && !head->now))
		return false;
	if (head && !head->kept)
		head->kept = KEEP_TIED;
	if (current && !current->kept && !current->lost)
		current->kept = KEEP_TIED;
	return true;
}

/* git cannot have both `a` and `a/b`, and would refuse all other refs along with that one. */
static void keep_clashing_refs(struct changes *changes)
{
	for (size_t k = 0; k < changes->ref_count; k++) {
		const struct ref_change *kept = &changes->refs[k];

		for (size_t i = 0; kept->kept && !kept->before && i < changes->ref_count; i++) {
			struct ref_change *ref = &changes->refs[i];

			if (!ref->kept && !ref->now &&
			    (path_below(kept->name, ref->name) ||
			     path_below(ref->name, kept->name)))
				ref->kept = KEEP_BLOCKED;
		}
	}
}

static void decide_refs(struct decider *decider)
{
	struct changes *changes = decider->changes;
	bool by_git =
		changes->has_other_worktrees || !(decider->undoes_all || decider->names_git_dir);

	for (size_t i = 0; i < changes->ref_count; i++)
		changes->refs[i].kept = reason_for_ref(decider, &changes->refs[i]);
	keep_clashing_refs(changes);
	decider->keeps_head = decider->undoes_all && keep_head_with_branch(changes);
	for (size_t i = 0; i < changes->ref_count; i++) {
		by_git |= changes->refs[i].kept != KEEP_NONE;
		decider->restores_git |= changes->refs[i].kept == KEEP_NONE;
	}
	/* Where git cannot read the refs, it cannot set them either. */
	changes->refs_through_git = by_git && !changes->refs_unreadable &&
				    (!changes->refs_now || json_object_size(changes->refs_now));
	for (size_t i = 0; changes->refs_through_git && i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];

		if (ref->is_stash && ref->now && !ref->kept)
			ref->kept = KEEP_NEEDLESS;
	}
}

static char *git_dir_of(const struct entry *entry)
{
	return xstrndup(entry->path, entry->git_len);
}

/* Where refs are handled as plain files, a git directory is restored whole or not at all. */
static void find_later_dirs(const struct decider *decider)
{
	const struct changes *changes = decider->changes;

	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];
		const struct entry *entry = change_entry(change);

		if (!change->later || !change->now || entry->role <= ROLE_GIT ||
		    entry->role == ROLE_GIT_OBJECT)
			continue;
		AUTO_FREE char *dir = git_dir_of(entry);
		bool is_ours = !strcmp(dir, decider->common) ||
			       !strcmp(dir, undo_name(changes->undo, changes->undo->git_dir));
		if (!is_ours || changes->refs_unreadable)
			json_object_set_new_nocheck(decider->later_dirs, dir, json_true());
	}
}

/* The top of the other worktree's directory, or git directory, that an entry lies in. */
static const struct entry *foreign_top(const struct changes *changes, const struct entry *entry)
{
	for (const struct entry *up; (up = snapshot_above(&changes->before, entry->path)) &&
				     (up->flags & ENTRY_FOREIGN) && up->git_len == entry->git_len;)
		entry = up;
	return entry;
}

/* Another worktree makes and removes files of its own, and the user may have removed it whole. */
static bool was_lost(const struct changes *changes, const struct file_change *change)
{
	const struct entry *entry = change->before;

	if (!entry || (change->now && entry->role != ROLE_GIT_OBJECT))
		return false;
	const struct entry *top = foreign_top(changes, entry);
	if (!snapshot_find(&changes->now, top->path))
		return changes->repository_lost;
	AUTO_FREE char *head = path_join(top->path, "HEAD");
	return entry->role != ROLE_GIT || !snapshot_find(&changes->now, head);
}

/* When git sets the refs, it writes their files too. Only a lost reflog is put back first. */
static enum keep_reason reason_for_refs_file(const struct changes *changes,
					     const struct file_change *change)
{
	const struct entry *entry = change_entry(change);
	const char *name = text_after(entry_git_name(entry), "logs/");

	if (!name || change->now || entry->kind != ENTRY_FILE || !strcmp(name, "refs/stash"))
		return KEEP_NEEDLESS;
	const struct ref_change *ref = changes_find_ref(changes, name);
	return ref && ref->kept ? KEEP_NEEDLESS : KEEP_NONE;
}

static bool is_unsaved(const struct file_change *change)
{
	const struct entry *before = change->before;

	return (change->now && change->now->omission) ||
	       (before && (before->omission || (before->kind != ENTRY_DIR && !before->place)));
}

/* A new pack may be all that is left of objects that the save had no room for. */
static bool objects_damaged(const struct changes *changes)
{
	bool damaged = false;

	for (size_t i = 0; i < changes->file_count; i++) {
		const struct entry *before = changes->files[i].before, *now = changes->files[i].now;

		if (!now || now->role != ROLE_GIT_OBJECT || now->kind != ENTRY_FILE ||
		    strstr(now->path, "/info/") || text_ends(now->path, ".keep") ||
		    text_ends(now->path, ".promisor"))
			continue;
		damaged |= !now->size || (before && !id_equal(&before->id, &now->id));
	}
	SNAPSHOT_EACH(entry, &changes->before)
		damaged &= entry->role != ROLE_GIT_OBJECT || !entry->omission;
	return damaged && !changes->refs_through_git;
}

/* Unlike a new object, a new list of alternates or a new cache can mislead git. */
static bool describes_objects(const struct entry *entry)
{
	const char *name = entry_git_name(entry);

	return text_after(name, "objects/info/") ||
	       text_after(name, "objects/pack/multi-pack-index");
}

/* Nobody can depend on an object, pack or index that is empty, and git complains of one. */
static bool is_emptied(const struct entry *entry)
{
	return entry->kind == ENTRY_FILE && !entry->size && !text_ends(entry->path, ".keep") &&
	       !text_ends(entry->path, ".promisor");
}

/* What is staged, and the state of a merge, rebase or the like, are relative to HEAD. */
static bool depends_on_head(const struct file_change *change)
{
	const char *name = entry_git_name(change_entry(change));
	AUTO_FREE char *top = xstrndup(name, strcspn(name, "/"));

	if (change_entry(change)->role == ROLE_GIT_INDEX)
		return change->now;
	return text_after(top, "MERGE_") || text_after(top, "BISECT_") || text_ends(top, "_HEAD") ||
	       text_among(top, "AUTO_MERGE SQUASH_MSG rebase-apply rebase-merge sequencer");
}

/* Returns false if the entry is to be judged as any file is. */
static bool reason_in_git_dir(const struct decider *decider, const struct file_change *change,
			      bool is_named, enum keep_reason *kept)
{
	const struct changes *changes = decider->changes;
	const struct entry *entry = change_entry(change);
	const struct ref_change *head = changes_find_ref(changes, "HEAD");
	AUTO_FREE char *dir = git_dir_of(entry);
	bool is_common = changes_is_common(changes, entry);
	bool is_own = !strcmp(dir, undo_name(changes->undo, changes->undo->git_dir));
	bool is_wanted = decider->undoes_all || is_named;

	if (entry->role == ROLE_GIT_OBJECT && !change->before &&
	    snapshot_find(&changes->before, dir) && (change->later || !is_emptied(entry)) &&
	    (changes->has_other_worktrees || change->later ||
	     !(decider->objects_damaged || describes_objects(entry))))
		*kept = KEEP_NEEDLESS;
	else if (entry->role == ROLE_GIT_OBJECT && is_common)
		*kept = is_wanted || decider->restores_git ? KEEP_NONE : KEEP_UNNAMED;
	else if (json_object_get(decider->later_dirs, dir) && !is_named)
		*kept = decider->undoes_all ? KEEP_LATER : KEEP_UNNAMED;
	else if (is_own && decider->keeps_head && depends_on_head(change))
		*kept = change->later ? KEEP_LATER : KEEP_TIED;
	else if (is_own && head &&
		 (entry->role == ROLE_GIT_HEAD || (entry->role == ROLE_GIT_REFS && !is_common)))
		*kept = is_named ? KEEP_NONE : head->kept;
	else if (!is_common || entry->role != ROLE_GIT_REFS)
		return false;
	else if (!is_wanted && !decider->restores_git)
		*kept = KEEP_UNNAMED;
	else
		*kept = changes->refs_through_git ? reason_for_refs_file(changes, change)
						  : KEEP_NONE;
	return true;
}

static enum keep_reason reason_for_file(const struct decider *decider,
					const struct file_change *change)
{
	const struct changes *changes = decider->changes;
	const struct entry *entry = change_entry(change);
	const char *named = longest_named(changes, decider->selection, change);
	const struct entry *named_entry = named ? snapshot_find(&changes->before, named) : NULL;
	bool in_git = entry_is_in_git_dir(entry);
	bool is_config = in_git && text_among(entry_git_name(entry), "config config.worktree");
	enum keep_reason kept;

	if (in_git && reason_in_git_dir(decider, change, named, &kept))
		return !kept && is_unsaved(change) ? KEEP_UNSAVED : kept;
	if (!decider->undoes_all && !named)
		return KEEP_UNNAMED;
	if (is_unsaved(change))
		return KEEP_UNSAVED;
	if (!change->now && changes->repository_lost && (in_git || !strcmp(entry->path, ".git")))
		return KEEP_NONE;
	if (change->later && !named)
		return KEEP_LATER;
	if ((entry->flags & ENTRY_FOREIGN) && !was_lost(changes, change) &&
	    !(named && !in_git && (!named_entry || (named_entry->flags & ENTRY_FOREIGN)) && *named))
		return KEEP_OTHERS;
	if (named)
		return KEEP_NONE;
	if (changes->has_other_worktrees && change->now && in_git &&
	    changes_is_common(changes, entry) &&
	    text_among(entry_git_name(entry), "config shallow"))
		return KEEP_OTHERS;
	/* The config is read-only inside, but projbox carries some keys back to it. */
	return (entry->flags & ENTRY_GUARDED) && !is_config && entry->role != ROLE_GIT_OBJECT
		       ? KEEP_YOURS
		       : KEEP_NONE;
}

static bool is_dir(const struct entry *entry)
{
	return entry && entry->kind == ENTRY_DIR;
}

/*
 * The run may have moved a file that the save left out, and undo would then remove the only copy.
 * So if such a file has gone, a new file is kept if it is older than the run and was not saved.
 */
static void keep_moved_unsaved(const struct decider *decider)
{
	const struct changes *changes = decider->changes;
	AUTO_JSON json_t *saved = json_object();
	bool any_gone = false;

	for (size_t i = 0; i < changes->file_count; i++)
		any_gone |= !changes->files[i].now && changes->files[i].before->omission;
	if (!any_gone)
		return;
	SNAPSHOT_EACH(entry, &changes->before)
		if (entry->place != PLACE_NOWHERE)
			json_object_set_new(saved, id_format(&entry->id).hex, json_true());
	for (size_t i = 0; i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];
		const struct entry *now = change->now;

		if (!change->kept && !change->before && !is_dir(now) && !entry_is_in_git_dir(now) &&
		    now->mtime_ns / 1000000000 < changes->save->time &&
		    !json_object_get(saved, id_format(&now->id).hex) &&
		    !longest_named(changes, decider->selection, change))
			change->kept = KEEP_UNSAVED;
	}
}

/* A directory stays if something in it does, and nothing is put below a file that stays. */
static void keep_blocked(struct changes *changes)
{
	for (size_t i = changes->file_count; i-- > 0;) {
		const struct file_change *change = &changes->files[i];
		struct file_change *parent = change->parent;

		if (change->kept && change->now && parent && !parent->kept &&
		    !is_dir(parent->before))
			parent->kept = parent->before ? KEEP_BLOCKED : change->kept;
	}
	for (size_t i = 0; i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];

		for (const struct file_change *up = change->parent; up && !change->kept;
		     up = up->parent)
			if (up->kept && up->now && !is_dir(up->now))
				change->kept = KEEP_BLOCKED;
	}
}

void keep_reasons_decide(struct changes *changes, const struct selection *selection)
{
	AUTO_JSON json_t *later_dirs = json_object();
	struct decider decider = { .changes = changes,
				   .selection = selection,
				   .common = undo_name(changes->undo, changes->undo->common_dir),
				   .undoes_all = !selection->paths.len && !selection->refs.len,
				   .later_dirs = later_dirs };

	decider.names_git_dir = strv_has(&selection->paths, decider.common);
	decide_refs(&decider);
	find_later_dirs(&decider);
	decider.objects_damaged = objects_damaged(changes);
	for (size_t i = 0; i < changes->file_count; i++)
		changes->files[i].kept = reason_for_file(&decider, &changes->files[i]);
	keep_moved_unsaved(&decider);
	keep_blocked(changes);
}
