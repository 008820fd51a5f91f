#include "checkout/undo/losses.h"

#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "checkout/parent.h"
#include "checkout/undo/groups.h"
#include "checkout/undo/loss_report.h"
#include "checkout/undo/refs.h"
#include "checkout/undo/steps.h"
#include "repo/gitdir.h"

#define FLEETING_SECONDS 5

struct finder {
	struct changes *changes;
	struct loss *losses; /* in the order of the steps, but for those of refs */
	size_t count;
	json_t *new_objects; /* for each that git has made in the run, the step that made it */
	json_t *began;	     /* for a path, when a timed checkpoint first saw work there */
	const struct checkpoint *last_whole; /* the last before the repository lost anything */
};

/* Contents are compared by as much of their ids as an entry has of the index's. */
static struct id_text shorten(const char *hex)
{
	struct id_text text = { 0 };

	memcpy(text.hex, hex, strnlen(hex, 2 * sizeof(uint64_t)));
	return text;
}

static struct id_text content_of(const struct entry *entry)
{
	struct id base = id_from_bytes(&entry->base, sizeof(entry->base));

	return shorten(id_format(entry->role == ROLE_CLEAN ? &base : &entry->id).hex);
}

static void add_loss(struct finder *finder, const struct checkpoint *from, enum loss_kind kind,
		     const char *name)
{
	*ARRAY_PUSH(finder->losses, finder->count) =
		(struct loss){ from, kind, .name = xstrdup(name) };
}

static bool uses_reftable(const struct changes *changes)
{
	return changes_git_entry(changes, &changes->now, changes->undo->common_dir, "reftable");
}

/* `git gc` removes objects too, but makes a pack. After any other removal, git is asked. */
static bool has_lost_objects(struct changes *changes)
{
	bool removed = false, packed = false, overwritten = false;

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
	struct view_of live = { changes->undo->common_dir, NULL, uses_reftable(changes), true };
	AUTO_FREE char *view = git_view(changes->undo, live, IGNORE_ERROR);
	return view && git_ask(changes->undo, view,
			       GIT_ARGS("rev-list", "--objects", "--quiet",
					"--exclude-promisor-objects", "--glob=refs/*"),
			       NULL, NULL, IGNORE_ERROR) == SUBPROCESS_REFUSED;
}

/* Without a HEAD that it understands, git sees no repository. */
static void note_git_file(struct finder *finder, const struct step *step,
			  const struct file_change *change)
{
	struct changes *changes = finder->changes;
	const struct entry *entry = change_entry(change);
	const char *object = text_after(entry_git_name(entry), "objects/");
	bool is_ours = changes_is_common(changes, entry) || changes_is_own(changes, entry);

	if (object && !change->before) {
		AUTO_FREE char *id = text_replace(object, "/", "");

		json_object_set_new_nocheck(finder->new_objects, shorten(id).hex,
					    json_integer(step->from->number));
	}
	if (!change->before)
		return;
	if (is_ours && (object || (entry->role == ROLE_GIT_HEAD && !change->now)) &&
	    (!finder->last_whole || finder->last_whole + 1 < step->from))
		finder->last_whole = step->from;
	AUTO_FREE char *name = xstrndup(entry->path, entry->git_len);
	AUTO_FREE char *git_dir = undo_locate(changes->undo, name);
	if (entry->role != ROLE_GIT_HEAD || gitdir_has_head(git_dir))
		return;
	changes->repository_lost |= is_ours;
	if (!is_ours && !(entry->flags & ENTRY_FOREIGN) &&
	    (!change->now || step->to->kind == CHECKPOINT_END))
		add_loss(finder, step->from, LOSS_NESTED, name);
}

/* A file that still has edits was only edited. Without the repository, that cannot be told. */
static bool is_destroyed(const struct finder *finder, const struct step *step,
			 const struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;
	const struct entry *end = snapshot_find(&finder->changes->now, change->path);
	bool is_written_again = end && end->kind == before->kind && (end->size || !before->size);

	if (!now || now->kind != before->kind)
		return !is_written_again || before->role != ROLE_IGNORED;
	if (before->kind == ENTRY_DIR || id_equal(&before->id, &now->id))
		return before->size && !now->size && !is_written_again;
	if (!now->size)
		return !is_written_again;
	/* Clean again, with content that is new to git, means that the edits went into a commit. */
	const json_t *made = json_object_get(finder->new_objects, content_of(now).hex);
	return now->role == ROLE_CLEAN
		       ? !made || json_integer_value(made) != step->from->number
		       : finder->changes->repository_lost && now->role != ROLE_MODIFIED &&
				 before->role == ROLE_MODIFIED;
}

static bool is_nested(const struct changes *changes, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		AUTO_FREE char *entry = xasprintf("%.*s/.git", (int)(slash - path), path);

		if (snapshot_find(&changes->before, entry))
			return true;
	}
	return false;
}

/* Whether an entry had work that may be nowhere else. */
static bool is_work(const struct finder *finder, const struct entry *entry)
{
	const struct changes *changes = finder->changes;
	const struct entry *first = snapshot_find(&changes->before, entry->path);

	if ((entry->flags & ENTRY_GUARDED) || changes_is_foreign(changes, entry) ||
	    entry->omission == OMIT_REBUILDABLE || entry->omission == OMIT_HIDDEN ||
	    (!entry->size && !(entry->kind == ENTRY_DIR && entry->omission)) ||
	    entry->path[group_database_len(entry->path)] || !strcmp(path_base(entry->path), ".git"))
		return false;
	if (entry->role == ROLE_IGNORED)
		return !undo_is_rebuildable(changes->undo, entry->path);
	/* What is as the index has it may only be staged, during the run or before it. */
	return entry->role != ROLE_CLEAN ||
	       json_object_get(finder->new_objects, content_of(entry).hex) ||
	       (first && first->base == entry->base && !is_nested(changes, entry->path));
}

/* By this a move is told from a loss. What was not read has only its size and mode. */
static struct id_text mark_of(const struct entry *entry)
{
	struct id_text mark = id_format(&entry->id);

	if (!id_is_set(&entry->id))
		snprintf(mark.hex, sizeof(mark.hex), "%llu %o", (unsigned long long)entry->size,
			 entry->mode);
	return mark;
}

/* A timed checkpoint also catches the locks and temporary files of a command that is under way. */
static bool is_fleeting(const struct finder *finder, const struct step *step, const char *path)
{
	const json_t *began = json_object_get(finder->began, path);

	return began && step->to->time - json_integer_value(began) < FLEETING_SECONDS;
}

static void note_beginnings(struct finder *finder, const struct step *step)
{
	if (step->to->kind != CHECKPOINT_TIMED || step->to->author == AUTHOR_USER) {
		json_object_clear(finder->began);
		return;
	}
	for (const struct file_change *change = step->files; change < step->files + step->count;
	     change++)
		if (!change->before || (change->before->role == ROLE_CLEAN && change->now &&
					change->now->role == ROLE_MODIFIED))
			json_object_set_new_nocheck(finder->began, change->path,
						    json_integer(step->to->time));
}

static void note_files(struct finder *finder, const struct step *step)
{
	AUTO_JSON json_t *arrived = json_object();

	for (size_t i = 0; i < step->count; i++) {
		const struct entry *now = step->files[i].now;

		if (entry_is_in_git_dir(change_entry(&step->files[i])))
			note_git_file(finder, step, &step->files[i]);
		else if (now && (now->kind != ENTRY_DIR || now->omission))
			json_object_set_new_nocheck(arrived, mark_of(now).hex, json_true());
	}
	for (size_t i = 0; i < step->count; i++) {
		const struct entry *before = step->files[i].before;

		if (!before || entry_is_in_git_dir(before) || !is_work(finder, before) ||
		    !is_destroyed(finder, step, &step->files[i]) ||
		    json_object_get(arrived, mark_of(before).hex) ||
		    is_fleeting(finder, step, before->path))
			continue;
		enum loss_kind kind = before->role <= ROLE_MODIFIED ? LOSS_EDITS : LOSS_UNTRACKED;
		add_loss(finder, step->from, before->place ? kind : LOSS_UNSAVED, before->path);
		finder->losses[finder->count - 1].content = content_of(before);
	}
}

/* Adds a change for each branch and stash entry as it was before a step, if that is new. */
static void note_refs(struct changes *changes, const struct step *step, json_t *seen)
{
	AUTO_STRV struct strv keys = { 0 };
	struct refs refs;

	if (refs_read_at(&refs, changes, changes->save, step->from, IGNORE_ERROR) < 0)
		return;
	refs_diff(&keys, &refs, &changes->refs_now);
	STRV_EACH(key, &keys) {
		const char *value = refs_get(&refs, key);
		AUTO_FREE char *version = value ? xasprintf("%s %s", key, value) : NULL;
		const json_t *position = json_object_get(seen, version);

		/* Amid a rebase or a bisection, HEAD is on commits that nobody will miss. */
		if (position) {
			changes->refs[json_integer_value(position)].from = step->from;
		} else if (value && (text_after(key, "refs/heads/") || text_after(key, STASH_KEY) ||
				     (!strcmp(key, "HEAD") && !step->from->number))) {
			json_object_set_new_nocheck(seen, version,
						    json_integer((json_int_t)changes->ref_count));
			refs_add_change(changes, key, value)->from = step->from;
		}
	}
}

static void find_lost_refs(struct finder *finder, const char *view)
{
	struct changes *changes = finder->changes;

	refs_find_lost(changes);
	refs_find_owners(changes);
	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];
		const struct ref_change *last = changes_find_ref(changes, ref->name);
		const char *branch = text_after(ref->name, "refs/heads/");

		if (!ref->lost || (ref->is_part && last != ref && last->lost) ||
		    (ref->elsewhere && ref->now) || losses_files_have_work(changes, view, ref))
			continue;
		add_loss(finder, ref->from, ref->is_stash ? LOSS_STASH : LOSS_BRANCH,
			 ref->is_stash ? ref->before
			 : branch      ? branch
				       : ref->name);
	}
}

static void add_listed(json_t *contents, const struct changes *changes, const char *view,
		       const char *how, const struct buf *input)
{
	AUTO_STRV struct strv ids = { 0 };

	git_ask(changes->undo, view,
		GIT_ARGS("rev-list", "--objects", "--no-object-names", "--ignore-missing", how,
			 "--stdin"),
		input, &ids, IGNORE_ERROR);
	STRV_EACH(id, &ids)
		json_object_set_new_nocheck(contents, shorten(id).hex, json_true());
}

/* Its keys are what the files have, the commit at launch, and each commit or stash of the run. */
static json_t *surviving_content(struct changes *changes, const char *view)
{
	AUTO_BUF struct buf launch = { 0 }, made = { 0 };
	const struct refs *before = &changes->refs_before;
	const char *head = refs_get(before, refs_branch(before) ? refs_branch(before) : "HEAD");
	json_t *contents = json_object();

	/* A copy in one of git's own files, such as COMMIT_EDITMSG, does not last. */
	SNAPSHOT_EACH(entry, &changes->now)
		if (entry->role != ROLE_GIT)
			json_object_set_new(contents, content_of(entry).hex, json_true());
	buf_addf(&launch, "%s\n", head ? head : "");
	add_listed(contents, changes, view, "--no-walk", &launch);
	JSON_MEMBERS_EACH(key, value, changes->refs_now.values)
		if (text_after(key, STASH_KEY))
			buf_addf(&made, "%s\n", key + strlen(STASH_KEY));
	/* If these are lost too, the report says so in their own name. */
	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];

		if (ref->is_stash ? ref->from->number : !text_after(ref->before, "ref: "))
			buf_addf(&made, "%s\n", ref->is_stash ? ref->name : ref->before);
	}
	refs_add_tips(&made, &changes->refs_now, "");
	refs_add_tips(&made, before, "^");
	add_listed(contents, changes, view, "--do-walk", &made);
	return contents;
}

static int find(struct finder *finder, struct error *err)
{
	struct changes *changes = finder->changes;
	const struct save *save = changes->save;
	const struct store *store = changes->undo->store;
	AUTO_JSON json_t *seen = json_object();
	AUTO_STEP struct step step = { 0 };
	int result;

	if (checkpoint_load(&changes->now, store, save, save_newest(save), err) < 0)
		return -1;
	changes_compare_files(changes);
	if (changes_compare_refs(changes, err) < 0 ||
	    step_start(&step, store, save, changes->from, err) < 0)
		return -1;
	changes->ref_count = 0;
	while ((result = step_next(&step, changes, err)) > 0 && step.to) {
		note_files(finder, &step);
		note_beginnings(finder, &step);
		if (step.changes_refs && changes->refs_now.readable)
			note_refs(changes, &step, seen);
	}
	bool is_lost = changes->repository_lost || has_lost_objects(changes);
	if (is_lost)
		add_loss(finder, finder->last_whole ? finder->last_whole : changes->from,
			 LOSS_REPOSITORY, "");
	if (result < 0 || (!finder->count && !changes->ref_count))
		return result;
	/* Only the saved objects can still tell which files were committed. */
	if ((is_lost && changes_lay_out_objects(changes, err) < 0) ||
	    (!changes->refs_before.values &&
	     refs_read(&changes->refs_before, changes, &changes->before, err) < 0))
		return -1;
	AUTO_FREE char *view = changes_view(changes, NULL, false, err);
	if (!view)
		return -1;
	AUTO_JSON json_t *surviving = finder->count ? surviving_content(changes, view) : NULL;
	for (size_t i = 0; i < finder->count; i++)
		if ((finder->losses[i].kind == LOSS_NESTED && is_lost) ||
		    (strspn(finder->losses[i].content.hex, "0") < 2 * sizeof(uint64_t) &&
		     json_object_get(surviving, finder->losses[i].content.hex)))
			finder->losses[i].from = NULL;
	if (!is_lost)
		find_lost_refs(finder, view);
	return 0;
}

bool losses_report(struct changes *changes, const struct saves *saves)
{
	AUTO_JSON json_t *new_objects = json_object(), *began = json_object();
	/* It lasts until the process ends, as the changes do. */
	static struct finder finder;
	struct error err;

	finder = (struct finder){ changes, .new_objects = new_objects, .began = began };
	if (find(&finder, &err) < 0) {
		parent_report(changes->undo->root,
			      "cannot tell whether work was lost: %s; to look: projbox changes %s",
			      err.text, changes->save->run);
		return true;
	}
	if (*changes->refs_before.problem.text)
		parent_report(
			changes->undo->root,
			"cannot tell whether commits were lost: %s; to look: git reflog --all",
			changes->refs_before.problem.text);
	return loss_report_send(
		&(struct loss_report){ changes, saves, finder.losses, finder.count });
}
