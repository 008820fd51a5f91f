#include "checkout/undo/keep_reasons.h"

#include <fcntl.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/config/carry_back.h"
#include "checkout/config/config_merge.h"
#include "checkout/undo/groups.h"
#include "checkout/undo/refs.h"
#include "repo/gitdir.h"

struct decider {
	struct changes *changes;
	bool undoes_all;      /* the user named nothing */
	bool objects_damaged; /* by the run, so the objects that it added are removed too */
	bool restores_git;    /* a ref or an index is restored, and needs its objects */
	bool keeps_head;      /* HEAD stays on its present commit */
	bool is_rebasing;  /* the user is, and git needs the branches and its files as they are */
	bool keeps_format; /* of the refs, which has changed */
};

static struct file_change *find_in(const struct changes *changes, const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);

	return changes_find_file(changes, undo_name(changes->undo, path));
}

static bool is_kept(const struct file_change *change)
{
	return change && change->now && change->fate.kept;
}

static enum keep_reason reason_for_ref(const struct decider *decider, const struct ref_change *ref)
{
	const struct changes *changes = decider->changes;

	if (strv_has(&changes->selection.refs, ref->is_stash ? "refs/stash" : ref->name))
		return KEEP_NONE;
	if (!decider->undoes_all && !changes_names_ref(changes, ref))
		return KEEP_UNNAMED;
	if (ref->fate.kept || !ref->now)
		return ref->fate.kept;
	if (decider->is_rebasing)
		return KEEP_TIED;
	bool is_ours = ref->is_own || ref->lost || changes->selection.all;
	return !changes->has_other_worktrees || (is_ours && !ref->elsewhere) ? KEEP_NONE
									     : KEEP_OTHERS;
}

/* HEAD cannot go back to a branch that does not. Returns whether it stays, with its own. */
static bool keep_head_with_branch(struct changes *changes)
{
	struct ref_change *head = changes_find_ref(changes, "HEAD");

	if (!head || !head->now || !head->before)
		return false;
	struct ref_change *current = changes_find_ref(changes, text_after(head->now, "ref: "));
	struct ref_change *former = changes_find_ref(changes, text_after(head->before, "ref: "));
	if (!head->fate.kept && former && former->fate.kept &&
	    (!former->now || !head->fate.to_yours))
		head->fate.kept = KEEP_TIED;
	else if (head->fate.kept != KEEP_OTHERS)
		return false;
	if (current && !current->fate.kept && !current->lost)
		current->fate.kept = KEEP_TIED;
	return true;
}

/* git cannot have both `a` and `a/b`, and would refuse all other refs along with that one. */
static void keep_clashing_refs(struct changes *changes)
{
	for (size_t i = 0; i < changes->ref_count; i++) {
		AUTO_FREE char *name = xstrdup(changes->refs[i].name);

		for (char *slash; (slash = strrchr(name, '/'));) {
			*slash = '\0';
			struct ref_change *ref = &changes->refs[i];
			struct ref_change *above = changes_find_ref(changes, name);
			struct ref_change *there = ref->now ? ref : above,
					  *gone = ref->now ? above : ref;

			if (above && there->fate.kept && there->now && !gone->fate.kept)
				gone->fate.kept = KEEP_BLOCKED;
		}
	}
}

static void decide_refs(struct decider *decider)
{
	struct changes *changes = decider->changes;
	const char *common = changes->undo->common_dir;
	bool has_migrated = changes->refs_now.readable &&
			    changes->refs_before.is_reftable != changes->refs_now.is_reftable;
	bool by_git = changes->has_other_worktrees ||
		      !(decider->undoes_all ||
			changes_named(changes, undo_name(changes->undo, common))) ||
		      (has_migrated && is_kept(find_in(changes, common, "config")));

	for (size_t i = 0; i < changes->ref_count; i++)
		changes->refs[i].fate.kept = reason_for_ref(decider, &changes->refs[i]);
	keep_clashing_refs(changes);
	decider->keeps_head = decider->undoes_all && keep_head_with_branch(changes);
	for (size_t i = 0; i < changes->ref_count; i++) {
		by_git |= changes->refs[i].fate.kept || changes->refs[i].fate.to_yours;
		decider->restores_git |= !changes->refs[i].fate.kept;
	}
	/* Where git cannot read the refs, it cannot set them either. */
	changes->refs_through_git = by_git && (!changes->refs_before.values ||
					       json_object_size(changes->refs_now.values));
	decider->keeps_format = has_migrated && changes->refs_through_git;
	for (size_t i = 0; changes->refs_through_git && i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];

		if (ref->is_stash && ref->now && !ref->fate.kept)
			ref->fate.kept = KEEP_NEEDLESS;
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
	return ref && ref->fate.kept ? KEEP_NEEDLESS : KEEP_NONE;
}

static bool is_unsaved(const struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;

	/* A file can be set aside unread, but a directory that was not listed cannot. */
	return (now && now->omission &&
		(now->kind == ENTRY_DIR || now->omission == OMIT_HIDDEN ||
		 now->omission == OMIT_UNREADABLE)) ||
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

/* The config is read-only inside, but projbox carries some keys back to it. */
static bool has_users_key(const struct changes *changes, const struct file_change *change)
{
	AUTO_GITCONFIG struct gitconfig before = { 0 }, now = { 0 }, changed = { 0 };
	AUTO_FREE char *path = undo_locate(changes->undo, change->path);
	AUTO_FREE char *file = gitdir_config_path(path);
	AUTO_BUF struct buf saved = { 0 }, live = { 0 };

	if (!change->before || !change->now ||
	    store_load(changes->undo->store, &change->before->id, &saved, IGNORE_ERROR) < 0 ||
	    file_read_exact(&live, file, GITCONFIG_MAX_BYTES, IGNORE_ERROR) < 0)
		return false;
	gitconfig_parse(&before, &saved, IGNORE_ERROR);
	gitconfig_parse(&now, &live, IGNORE_ERROR);
	config_merge_changes(&changed, &before, &now);
	GITCONFIG_EACH(entry, &changed)
		if (!carry_back_covers(entry->key))
			return true;
	return false;
}

/* Returns false if the entry is to be judged as any file is. */
static bool reason_in_git_dir(const struct decider *decider, const struct file_change *change,
			      bool is_named, enum keep_reason *kept)
{
	const struct changes *changes = decider->changes;
	const struct entry *entry = change_entry(change);
	const struct ref_change *head = changes_find_ref(changes, "HEAD");
	AUTO_FREE char *dir = xstrndup(entry->path, entry->git_len);
	AUTO_FREE char *group = group_of(changes, entry);
	bool is_common = changes_is_common(changes, entry), is_own = changes_is_own(changes, entry);
	bool is_wanted = decider->undoes_all || is_named, later = change->fate.later;
	bool is_spare_object = entry->role == ROLE_GIT_OBJECT && !change->before &&
			       snapshot_find(&changes->before, dir) &&
			       (later || !is_emptied(entry)) &&
			       (changes->has_other_worktrees || later ||
				!(decider->objects_damaged || describes_objects(entry)));
	bool is_of_kept_format =
		is_common && decider->keeps_format &&
		(entry_holds_refs(entry) || !strcmp(entry_git_name(entry), "config") ||
		 text_after(entry_git_name(entry), "logs"));
	bool is_own_head =
		is_own && head &&
		(entry->role == ROLE_GIT_HEAD || (entry->role == ROLE_GIT_REFS && !is_common));
	bool goes_with_dir = text_ends(group, "/") && (change->fate.kept || change->fate.to_yours);

	if (is_spare_object || is_of_kept_format)
		*kept = KEEP_NEEDLESS;
	else if (entry->role == ROLE_GIT_OBJECT && is_common)
		*kept = is_wanted || decider->restores_git ? KEEP_NONE : KEEP_UNNAMED;
	else if (decider->keeps_head && !strcmp(group, GROUP_HEAD) &&
		 (change->now || entry->role != ROLE_GIT_INDEX))
		*kept = KEEP_TIED;
	else if (is_own_head && !goes_with_dir)
		*kept = is_named ? KEEP_NONE : head->fate.kept;
	else if (goes_with_dir || !is_common || entry->role != ROLE_GIT_REFS)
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
	const struct entry *entry = change_entry(change), *now = change->now;
	const char *named = changes_named(changes, change->path);
	const struct entry *named_entry = named ? snapshot_find(&changes->before, named) : NULL;
	bool in_git = entry_is_in_git_dir(entry);
	bool is_config = in_git && text_among(entry_git_name(entry), "config config.worktree");
	enum keep_reason kept;

	if (in_git && reason_in_git_dir(decider, change, named, &kept))
		return !kept && is_unsaved(change) ? KEEP_UNSAVED : kept;
	if (!decider->undoes_all && !named)
		return KEEP_UNNAMED;
	if (change->fate.kept)
		return change->fate.kept;
	if (is_unsaved(change))
		return KEEP_UNSAVED;
	if (!now && changes->repository_lost && (in_git || !strcmp(entry->path, ".git")))
		return KEEP_NONE;
	if (changes_is_foreign(changes, entry) && !was_lost(changes, change) &&
	    !(named && !in_git && (!named_entry || (named_entry->flags & ENTRY_FOREIGN)) && *named))
		return KEEP_OTHERS;
	if (named)
		return KEEP_NONE;
	if (decider->is_rebasing && now && now->role <= ROLE_MODIFIED)
		return KEEP_TIED;
	if ((entry->flags & ENTRY_GUARDED) && entry->role != ROLE_GIT_OBJECT &&
	    !changes->save->undoes && (!is_config || has_users_key(changes, change)))
		return KEEP_READ_ONLY;
	return changes->has_other_worktrees && now && changes_is_common(changes, entry) &&
			       text_among(entry_git_name(entry), "config shallow")
		       ? KEEP_OTHERS
		       : KEEP_NONE;
}

static bool is_dir(const struct entry *entry)
{
	return entry && entry->kind == ENTRY_DIR;
}

/*
 * The run may have moved what the save left out, and an undo would take away the only copy. So
 * what is new is then kept if it is older than the checkpoint, unless it is restored elsewhere.
 */
static void keep_moved_unsaved(struct changes *changes)
{
	bool is_exact = !changes->from->number && changes->save->began_ns;
	int64_t since_ns = is_exact ? changes->save->began_ns : changes->from->time * SECOND_NS;
	AUTO_JSON json_t *saved = json_object();
	bool may_have_moved = false;

	SNAPSHOT_EACH(entry, &changes->before)
		may_have_moved |=
			entry->omission &&
			(!snapshot_find(&changes->now, entry->path) ||
			 (is_dir(entry) && entry->role == ROLE_IGNORED &&
			  entry->omission != OMIT_REBUILDABLE && entry->omission != OMIT_HIDDEN));
	for (size_t i = 0; may_have_moved && i < changes->file_count; i++) {
		const struct entry *before = changes->files[i].before;

		if (before && before->place && before->size)
			json_object_set_new(saved, id_format(&before->id).hex, json_true());
	}
	for (size_t i = 0; may_have_moved && i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];
		const struct entry *now = change->now;

		if (!change->fate.kept && !change->before && !entry_is_in_git_dir(now) &&
		    now->mtime_ns <= since_ns && !json_object_get(saved, id_format(&now->id).hex) &&
		    !changes_named(changes, change->path))
			change->fate.kept = KEEP_UNSAVED;
	}
}

static bool is_being_written(const struct changes *changes, const char *name)
{
	AUTO_FREE char *path = undo_locate(changes->undo, name);
	const struct entry *entry = snapshot_find(&changes->now, name);
	AUTO_CLOSE int fd =
		entry && entry->kind == ENTRY_FILE ? os_open_exact(path, OS_READ_FILE) : -1;

	return fd >= 0 && os_has_writer(fd);
}

/* A writer would go on in the file that is set aside. A database needs all its files as they are.
 */
static void keep_in_use(struct changes *changes)
{
	AUTO_JSON json_t *stays = json_object();

	for (size_t i = 0; i < 2 * changes->file_count; i++) {
		struct file_change *change = &changes->files[i % changes->file_count];
		enum keep_reason *kept = &change->fate.kept;

		if (entry_is_in_git_dir(change_entry(change)) || (*kept && *kept != KEEP_UNSAVED))
			continue;
		AUTO_FREE char *group = group_of(changes, change_entry(change));
		if (i >= changes->file_count)
			*kept = *kept ? *kept : (enum keep_reason)json_int(stays, group);
		else if (*kept)
			json_object_set_new_nocheck(stays, group, json_integer(KEEP_TIED));
		else if (is_being_written(changes, change->path) ||
			 (strcmp(group, change->path) != 0 && is_being_written(changes, group)))
			json_object_set_new_nocheck(stays, group, json_integer(KEEP_IN_USE));
	}
}

/* A directory stays if something in it does, and nothing is put below a file that stays. */
static void keep_blocked(struct changes *changes)
{
	for (size_t i = changes->file_count; i-- > 0;) {
		const struct file_change *change = &changes->files[i];
		struct file_change *parent = change->parent;
		enum keep_reason kept = change->fate.kept;

		if ((kept ? change->now : change->before) && parent && !parent->fate.kept &&
		    !is_dir(parent->before) && is_dir(parent->now))
			parent->fate.kept = parent->before || !kept ? KEEP_BLOCKED : kept;
	}
	for (size_t i = 0; i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];

		for (const struct file_change *up = change->parent; up && !change->fate.kept;
		     up = up->parent)
			if (is_kept(up) && !is_dir(up->now))
				change->fate.kept = KEEP_BLOCKED;
	}
}

void keep_reasons_decide(struct changes *changes)
{
	const char *git_dir = changes->undo->git_dir;
	struct decider decider = {
		.changes = changes,
		.undoes_all = changes->selection.all ||
			      (!changes->selection.paths.len && !changes->selection.refs.len),
		.is_rebasing = is_kept(find_in(changes, git_dir, "rebase-merge")) ||
			       is_kept(find_in(changes, git_dir, "rebase-apply")),
	};

	refs_find_owners(changes);
	decide_refs(&decider);
	decider.objects_damaged = objects_damaged(changes);
	for (size_t i = 0; i < changes->file_count; i++)
		changes->files[i].fate.kept = reason_for_file(&decider, &changes->files[i]);
	keep_moved_unsaved(changes);
	keep_in_use(changes);
	keep_blocked(changes);
}
