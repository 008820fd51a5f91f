#include "checkout/undo/authors.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/undo/groups.h"
#include "checkout/undo/refs.h"
#include "checkout/undo/steps.h"

#define ZEROS "0000000000000000"

/* What one step did to one path. */
struct edit {
	struct entry entry; /* as it was before, unless the step made it */
	bool is_new;
	char *version; /* that it made */
	int64_t step;  /* the number of the checkpoint where it began */
	struct fate fate;
};

struct authors {
	struct changes *changes;
	struct edit *edits;
	size_t edit_count;
	json_t *claims;	    /* for a path or a group, the user's last {step, reason} */
	json_t *ref_claims; /* for a ref's key, their last {value, reason} */
	json_t *undone; /* for each version that an undo wrote, the first step that can have it */
	int64_t *undos; /* those steps */
	size_t undo_count;
	json_t *pushed; /* its keys are such versions, and commits; NULL if there are none */
	struct strv remote_branches; /* those that have moved, by the names of local ones */
	bool agent_has_staged;	     /* or committed, since the user last moved HEAD */
};

/* Names a version of a file, as far as the index tells its id, or of a ref. */
static char *version_of(const char *path, const struct entry *entry)
{
	struct id id = entry ? entry->id : (struct id){ 0 };

	if (entry && entry->role == ROLE_CLEAN)
		id = id_from_bytes(&entry->base, sizeof(entry->base));
	return xasprintf("%.16s %s", id_is_set(&id) ? id_format(&id).hex : ZEROS, path);
}

static char *written_version(const char *path, const struct entry *entry)
{
	return xasprintf("%s %s", !entry ? "none" : id_format(&entry->id).hex, path);
}

static char *ref_version(const struct refs *refs, const char *key)
{
	return xasprintf("%s\n%s", key, refs_get(refs, key) ? refs_get(refs, key) : "");
}

/* Notes what an earlier undo of this run wrote, which would pass for the user's work. */
static int note_undo(struct authors *authors, const struct save *undo, struct error *err)
{
	struct changes *changes = authors->changes;
	AUTO_JSON json_t *first_step = json_integer(undo->undoes_after);
	AUTO_STRV struct strv keys = { 0 };
	AUTO_STEP struct step step = { 0 };
	struct refs before, after;

	*ARRAY_PUSH(authors->undos, authors->undo_count) = undo->undoes_after;
	if (step_start(&step, changes->undo->store, undo, undo->checkpoints, err) < 0 ||
	    step_next(&step, NULL, err) <= 0)
		return -1;
	for (size_t i = 0; i < step.count; i++) {
		AUTO_FREE char *version = written_version(step.files[i].path, step.files[i].now);

		json_object_set_nocheck(authors->undone, version, first_step);
	}
	if (!step.changes_refs || refs_read_at(&before, changes, undo, step.from, err) < 0 ||
	    refs_read(&after, changes, &step.state, err) < 0)
		return 0;
	refs_diff(&keys, &before, &after);
	STRV_EACH(key, &keys) {
		AUTO_FREE char *version = ref_version(&after, key);

		json_object_set_nocheck(authors->undone, version, first_step);
	}
	return 0;
}

/* Adds the commits of a range, and the versions of files that they bring. */
static void add_versions(json_t *versions, const struct changes *changes, const char *view,
			 const struct buf *range)
{
	AUTO_STRV struct strv lines = { 0 };

	git_ask(changes->undo, view,
		GIT_ARGS("-c", "core.quotePath=false", "log", "--raw", "--no-abbrev",
			 "--no-renames", "--format=%H", "--ignore-missing", "--stdin"),
		range, &lines, IGNORE_ERROR);
	/* A file's line is ":MODE MODE OLD NEW STATUS", a tab, and the path. */
	STRV_EACH(line, &lines) {
		const char *tab = strchr(line, '\t');
		size_t new_at = strlen(":100644 100644 ") + 2 * changes->undo->store->id_len + 1;
		AUTO_FREE char *key = tab && tab > line + new_at
					      ? xasprintf("%.16s %s", line + new_at, tab + 1)
					      : xstrdup(line);

		json_object_set_new_nocheck(versions, key, json_true());
	}
}

/* A remote-tracking ref's log tells a push from a fetch. */
static void find_pushed(struct authors *authors)
{
	const struct changes *changes = authors->changes;
	const char *view = changes->refs_now.view;
	AUTO_BUF struct buf refs = { 0 }, tips = { 0 };
	AUTO_STRV struct strv ids = { 0 };

	for (size_t i = 0; i < changes->ref_count; i++) {
		const char *name = text_after(changes->refs[i].name, "refs/remotes/");

		if (!changes->refs[i].now || !name || !strchr(name, '/'))
			continue;
		buf_addf(&refs, "%s\n", changes->refs[i].name);
		strv_take(&authors->remote_branches, xasprintf("refs/heads%s", strchr(name, '/')));
	}
	if (refs.len)
		git_ask(changes->undo, view,
			GIT_ARGS("log", "--walk-reflogs", "--grep-reflog=^update by push",
				 "--format=%H", "--stdin"),
			&refs, &ids, IGNORE_ERROR);
	if (!ids.len)
		return;
	authors->pushed = json_object();
	STRV_EACH(id, &ids) {
		buf_addf(&tips, "%s\n", id);
		json_object_set_new_nocheck(authors->pushed, id, json_false());
	}
	refs_add_tips(&tips, &changes->refs_before, "^");
	add_versions(authors->pushed, changes, view, &tips);
}

/* Why a version that a step wrote is the user's, if it is by the time of the step. */
static enum keep_reason reason_by_time(const struct authors *authors, const struct step *step,
				       const char *version)
{
	const json_t *undone = json_object_get(authors->undone, version);

	if (undone && step->from->number >= json_integer_value(undone))
		return KEEP_NONE;
	if (!step->to)
		return step->from->kind == CHECKPOINT_END ? KEEP_LATER : KEEP_NONE;
	return step->to->author == AUTHOR_USER ? KEEP_YOURS : KEEP_NONE;
}

static void claim(struct authors *authors, const char *name, int64_t step, enum keep_reason reason)
{
	json_object_set_new_nocheck(
		authors->claims, name,
		json_pack("{sI si}", "step", (json_int_t)step, "reason", reason));
}

/* A worktree inside this one that the user has worked in is theirs, as one outside is. */
static void release_inner(struct strv *inner, const char *path)
{
	for (size_t i = inner->len; i-- > 0;)
		if (path_below(path, inner->items[i])) {
			strv_remove(inner, i & ~1U);
			strv_remove(inner, i & ~1U);
			return;
		}
}

/*
 * The index is one file. If the user only adds to what the agent has staged or committed, keeping
 * it would put the agent's work into their next commit.
 */
static bool index_goes_back(const struct authors *authors)
{
	const struct changes *changes = authors->changes;
	const char *git_dir = changes->undo->git_dir;

	return authors->agent_has_staged &&
	       !changes_git_entry(changes, &changes->now, git_dir, "MERGE_HEAD") &&
	       !changes_git_entry(changes, &changes->now, git_dir, "CHERRY_PICK_HEAD");
}

/* The guards rewrite the config of a repository that the agent has made, whenever they find it. */
static bool may_be_guards(const struct changes *changes, const struct file_change *change)
{
	const struct entry *entry = change->before;
	AUTO_FREE char *git_dir = entry ? xstrndup(entry->path, entry->git_len) : NULL;

	return entry && entry->role == ROLE_GIT && !snapshot_find(&changes->before, git_dir);
}

static void note_file(struct authors *authors, const struct step *step,
		      const struct file_change *change)
{
	struct changes *changes = authors->changes;
	const struct entry *entry = change_entry(change), *now = change->now;
	AUTO_FREE char *written = written_version(change->path, now);
	AUTO_FREE char *version = version_of(change->path, now);
	enum keep_reason reason = reason_by_time(authors, step, written);
	bool in_git = entry_is_in_git_dir(entry);
	struct edit *edit = ARRAY_PUSH(authors->edits, authors->edit_count);

	/* An undo that was cut off may have restored it, or removed it to put something else there.
	 */
	if (!step->to && changes->interrupted &&
	    (!now || now->kind == ENTRY_DIR ||
	     entry_same(now, snapshot_find(&changes->before, change->path))))
		reason = KEEP_NONE;
	if (reason && may_be_guards(changes, change))
		reason = KEEP_NONE;
	*edit = (struct edit){ *entry, !change->before, xstrdup(version),
			       .step = step->from->number };
	edit->entry.path = xstrdup(change->path);
	edit->fate.later = reason == KEEP_LATER;
	if (step->to && (reason || step->to->author == AUTHOR_AGENT))
		edit->fate.by = step->to->author;
	if (!reason && entry->kind != ENTRY_DIR && json_object_get(authors->pushed, version))
		reason = KEEP_PUSHED;
	if (entry->role == ROLE_GIT_INDEX && changes_is_own(changes, entry)) {
		authors->agent_has_staged |= !reason;
		if (index_goes_back(authors))
			return;
	}
	/* Nobody means to keep a repository broken. */
	if (!reason || entry->role == ROLE_GIT_OBJECT ||
	    (!now && changes->repository_lost && (in_git || !strcmp(entry->path, ".git"))))
		return;
	AUTO_FREE char *group = group_of(changes, entry);
	/* These are claimed as refs, whichever files hold them. */
	if (entry->role == ROLE_GIT_REFS && !strcmp(group, change->path))
		return;
	if (!in_git || (now && entry->role != ROLE_GIT && strcmp(group, GROUP_HEAD) != 0))
		claim(authors, group, edit->step, KEEP_TIED);
	claim(authors, change->path, edit->step, reason);
	release_inner(&changes->inner, change->path);
}

static void claim_ref(struct authors *authors, const struct refs *refs, const char *key,
		      enum keep_reason reason)
{
	json_t *claim = json_pack("{si}", "reason", reason);

	json_object_set_nocheck(claim, "value", json_object_get(refs->values, key));
	json_object_set_new_nocheck(authors->ref_claims, key, claim);
}

/* Taking these back would leave the files as if the user had reverted their own commit. */
static void claim_committed(struct authors *authors, const struct refs *before,
			    const struct refs *after, const char *key)
{
	const char *tip = refs_get(after, key);
	AUTO_JSON json_t *versions = json_object();
	AUTO_BUF struct buf range = { 0 };

	if (!tip || !before->readable)
		return;
	buf_addf(&range, "%s\n", tip);
	refs_add_tips(&range, before, "^");
	add_versions(versions, authors->changes, after->view, &range);
	for (const struct edit *edit = authors->edits; edit < authors->edits + authors->edit_count;
	     edit++) {
		const json_t *last = json_object_get(authors->claims, edit->entry.path);

		if (edit->entry.kind != ENTRY_DIR && json_object_get(versions, edit->version) &&
		    (!last || json_int(last, "step") < edit->step))
			claim(authors, edit->entry.path, edit->step, KEEP_COMMITTED);
	}
}

static int note_refs(struct authors *authors, const struct step *step, struct error *err)
{
	struct changes *changes = authors->changes;
	/* An undo that was cut off has changed refs itself, so its start has the user's. */
	const struct snapshot *last = changes->interrupted ? changes->interrupted : &changes->now;
	AUTO_STRV struct strv keys = { 0 };
	struct refs before, after;

	if (refs_read_at(&before, changes, changes->save, step->from, err) < 0 ||
	    refs_read(&after, changes, step->to ? &step->state : last, err) < 0)
		return -1;
	/* A repository that the user has just made again has only a HEAD, and no work to keep. */
	if (!after.readable || (!before.readable && json_object_size(after.values) <= 1))
		return 0;
	const char *branch = refs_branch(&after);
	refs_diff(&keys, &before, &after);
	STRV_EACH(key, &keys) {
		AUTO_FREE char *version = ref_version(&after, key);
		enum keep_reason reason = reason_by_time(authors, step, version);
		const json_t *pushed = json_object_get(authors->pushed, refs_get(&after, key));
		struct ref_change *ref = changes_find_ref(changes, key);

		if (ref && step->to && (reason || step->to->author == AUTHOR_AGENT))
			ref->fate.by = step->to->author;
		if (ref)
			ref->fate.later = reason == KEEP_LATER;
		/* A new branch may only happen to start at a commit that was pushed. */
		bool follows_push = refs_get(&before, key) || !text_after(key, "refs/heads/") ||
				    strv_has(&authors->remote_branches, key);
		if (!reason && ((json_is_true(pushed) && follows_push) ||
				(pushed && text_after(key, "refs/remotes/"))))
			reason = KEEP_PUSHED;
		if (!reason)
			continue;
		claim_ref(authors, &after, key, reason);
		if (reason != KEEP_PUSHED && branch && !strcmp(key, branch))
			claim_committed(authors, &before, &after, key);
		/* Else they would be left on a branch that is gone, or be taken off theirs. */
		const char *other = strcmp(key, "HEAD") ? "HEAD" : branch;
		if (other == branch || (branch && !strcmp(key, branch))) {
			claim(authors, GROUP_HEAD, step->from->number, KEEP_TIED);
			authors->agent_has_staged = false;
			if (other && !(reason != KEEP_PUSHED && strv_has(&keys, other)))
				claim_ref(authors, &after, other, KEEP_TIED);
		}
	}
	return 0;
}

static void settle_refs(struct authors *authors)
{
	struct changes *changes = authors->changes;

	JSON_MEMBERS_EACH(key, claim, authors->ref_claims) {
		const char *value = json_string_value(json_object_get(claim, "value"));
		const char *now = refs_get(&changes->refs_now, key);
		enum keep_reason reason = (enum keep_reason)json_int(claim, "reason");
		bool is_present = value && now ? !strcmp(value, now) : value == now;
		struct ref_change *ref = changes_find_ref(changes, key);
		struct ref_change named = { key, .is_stash = text_after(key, STASH_KEY) };

		if (changes_names_ref(changes, &named) || (!ref && is_present) ||
		    (ref && ref->lost && reason == KEEP_TIED))
			continue;
		ref = ref ? ref : refs_add_change(changes, key, NULL);
		ref->fate.kept = is_present ? reason : KEEP_NONE;
		ref->fate.to_yours = !is_present;
		ref->before = is_present ? ref->before : xstrdup(value);
	}
}

static int by_path_and_step(const void *left, const void *right)
{
	const struct edit *a = left, *b = right;
	int order = strcmp(a->entry.path, b->entry.path);

	return order ? order : (a->step > b->step) - (a->step < b->step);
}

/* Takes all the edits of one path. `change->before` becomes the version that it goes back to. */
static void settle_file(const struct authors *authors, struct file_change *change,
			const struct edit *edit, const struct edit *end)
{
	AUTO_FREE char *group = group_of(authors->changes, &edit->entry);
	const json_t *own = json_object_get(authors->claims, change->path);
	const json_t *shared = json_object_get(authors->claims, group);
	const json_t *claim = own && (!shared || json_int(own, "step") >= json_int(shared, "step"))
				      ? own
				      : shared;

	change->fate = end[-1].fate;
	if (!claim || changes_named(authors->changes, change->path))
		return;
	bool has_agents = false;
	for (; edit < end && edit->step <= json_int(claim, "step"); edit++)
		has_agents |= edit->fate.by == AUTHOR_AGENT;
	change->fate.after_agent = has_agents && edit == end && end[-1].fate.by != AUTHOR_AGENT &&
				   (end[-1].fate.by || end[-1].fate.later);
	const struct entry *yours = edit == end ? change->now : edit->is_new ? NULL : &edit->entry;
	change->fate.to_yours = !entry_same(yours, change->now);
	if (change->fate.to_yours)
		change->before = yours;
	else
		change->fate.kept = (enum keep_reason)json_int(own ? own : claim, "reason");
}

static void settle_files(struct authors *authors)
{
	struct changes *changes = authors->changes;
	struct edit *edit = authors->edits, *last = edit + authors->edit_count;
	size_t sorted = changes->file_count;
	bool any_to_yours = false;

	if (edit)
		qsort(edit, authors->edit_count, sizeof(*edit), by_path_and_step);
	for (struct edit *end = edit; edit && edit < last; edit = end) {
		const char *path = edit->entry.path;
		struct file_change *known = mem_find(changes->files, sorted, sizeof(*known), path);
		struct file_change fresh = { path, .now = snapshot_find(&changes->now, path) };

		while (end < last && !strcmp(end->entry.path, path))
			end++;
		settle_file(authors, known ? known : &fresh, edit, end);
		any_to_yours |= (known ? known : &fresh)->fate.to_yours;
		if (fresh.fate.to_yours)
			*ARRAY_PUSH(changes->files, changes->file_count) = fresh;
	}
	changes_link_files(changes);
	/* The user's commits and index may need any object that the run has seen. */
	sorted = changes->file_count;
	for (size_t i = 0; any_to_yours && i < changes->gone_objects.len; i++) {
		const struct entry *object = &changes->gone_objects.entries[i];

		if (!mem_find(changes->files, sorted, sizeof(*changes->files), object->path) &&
		    !snapshot_find(&changes->now, object->path))
			*ARRAY_PUSH(changes->files, changes->file_count) =
				(struct file_change){ object->path, .before = object };
	}
	changes_link_files(changes);
}

/*
 * The user's steps in a row count as one, so that `git stash` and its `pop`, or a look at another
 * branch, claims nothing. Where an undo wrote, a step has to begin: see reason_by_time().
 */
static bool user_goes_on(const struct step *step, const void *context)
{
	const struct authors *authors = context;

	for (size_t i = 0; i < authors->undo_count; i++)
		if (step->from->number < authors->undos[i] && authors->undos[i] <= step->to->number)
			return false;
	return step->to[0].author == AUTHOR_USER && step->to[1].author == AUTHOR_USER;
}

int authors_find(struct changes *changes, const struct saves *saves, struct error *err)
{
	AUTO_JSON json_t *claims = json_object(), *ref_claims = json_object();
	AUTO_JSON json_t *undone = json_object();
	/* The edits last, since changes may point to their entries. */
	static struct authors authors;
	AUTO_STEP struct step step = { 0 };
	int result;

	authors = (struct authors){ changes, NULL, 0, claims, ref_claims, .undone = undone };
	for (const struct save *save = saves->items; save < changes->save; save++)
		if (save->undoes && !strcmp(save->undoes, changes->save->run))
			note_undo(&authors, save, IGNORE_ERROR);
	find_pushed(&authors);
	if (step_start(&step, changes->undo->store, changes->save, changes->from, err) < 0)
		return -1;
	step.goes_on = user_goes_on;
	step.context = &authors;
	while ((result = step_next(&step, changes, err)) > 0) {
		for (size_t i = 0; i < step.count; i++)
			note_file(&authors, &step, &step.files[i]);
		if (step.changes_refs && changes->refs_before.readable &&
		    !changes->repository_lost && (!step.to || step.to->author || authors.pushed) &&
		    note_refs(&authors, &step, err) < 0)
			return -1;
	}
	settle_refs(&authors);
	settle_files(&authors);
	return result;
}
