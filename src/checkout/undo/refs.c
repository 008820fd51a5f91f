/* The changes to refs and to the stash, whatever files hold them. */
#include "checkout/undo/changes.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/reftable.h"

/* Each maps a name to its value, as struct ref_change has them. They are never freed. */
struct refs {
	json_t *values, *stash;
	json_t *elsewhere; /* its keys are the branches that other worktrees have checked out */
	char *view;
	bool readable;
	struct error problem; /* if git was asked, and failed */
};

static void set(json_t *object, const char *name, const char *value)
{
	if (value)
		json_object_set_new_nocheck(object, name, json_string_nocheck(value));
}

static const char *get(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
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
			set(refs->elsewhere, head + strlen("ref: "), "");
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
		const char *id = strsep(&message, " ");

		set(refs->stash, id, message ? message : "");
	}
}

/* If git cannot read the refs, the result is empty and not `readable`. That is no error. */
static int refs_read(struct refs *refs, struct changes *changes, const struct snapshot *snapshot,
		     struct error *err)
{
	const char *common = changes->undo->common_dir;

	*refs = (struct refs){ .values = json_object(),
			       .stash = json_object(),
			       .elsewhere = json_object() };
	if (!git_may_read_refs(changes, snapshot))
		return 0;
	AUTO_FREE char *dir = snapshot == &changes->now
				      ? xstrdup(common)
				      : git_lay_out_refs(changes->undo, snapshot, err);
	if (!dir || !(refs->view = changes_view(changes, dir, err)))
		return -1;
	read_heads(refs, changes, snapshot, dir);
	read_values(refs, changes->undo);
	if (!refs->readable)
		json_object_clear(refs->values);
	return 0;
}

static bool differ(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) != 0 : a != b;
}

static void add_differences(struct changes *changes, json_t *before, json_t *now, bool is_stash)
{
	JSON_MEMBERS_EACH(name, value, now)
		if (!get(before, name))
			*ARRAY_PUSH(changes->refs, changes->ref_count) =
				(struct ref_change){ .name = xstrdup(name),
						     .now = xstrdup(json_string_value(value)),
						     .is_stash = is_stash };
	JSON_MEMBERS_EACH(name, value, before)
		if (is_stash ? !get(now, name) : differ(json_string_value(value), get(now, name)))
			*ARRAY_PUSH(changes->refs, changes->ref_count) =
				(struct ref_change){ .name = xstrdup(name),
						     .before = xstrdup(json_string_value(value)),
						     .now = xstrdup(get(now, name)),
						     .is_stash = is_stash,
						     .lost = is_stash };
}

static bool is_checked_out(const struct refs *refs, const char *name)
{
	const char *head = get(refs->values, "HEAD");

	return head && !differ(text_after(head, "ref: "), name);
}

void changes_add_tips(struct buf *input, json_t *refs, const char *prefix)
{
	JSON_MEMBERS_EACH(name, value, refs)
		if (!text_after(json_string_value(value), "ref: "))
			buf_addf(input, "%s%s\n", prefix, json_string_value(value));
}

/*
 * Appends "ID PARENT...,DATE AUTHOR" for each commit that only `from` leads to, parents first.
 * A rebase keeps what follows the comma.
 */
static void commits_only_in(struct strv *lines, const struct undo *undo, const char *view,
			    json_t *from, json_t *but)
{
	AUTO_BUF struct buf input = { 0 };

	changes_add_tips(&input, from, "");
	if (!input.len)
		return;
	changes_add_tips(&input, but, "^");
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
		if (is_dropped && ids.len)
			set(dropped, ids.items[0], "");
	}
}

static void find_lost(struct changes *changes, const char *view)
{
	AUTO_JSON json_t *tips = json_object(), *dropped = json_object();
	AUTO_STRV struct strv gone = { 0 }, made = { 0 };

	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];

		if (text_after(ref->name, "refs/heads/") || !strcmp(ref->name, "HEAD"))
			set(tips, ref->name, ref->before);
	}
	commits_only_in(&gone, changes->undo, view, tips, changes->refs_now);
	if (!gone.len)
		return;
	commits_only_in(&made, changes->undo, view, changes->refs_now, changes->refs_before);
	find_dropped(dropped, &gone, &made);
	for (size_t i = 0; i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];

		ref->lost |= get(tips, ref->name) && get(dropped, ref->before);
	}
}

static void find_later(struct changes *changes, const struct refs *end, const struct refs *since)
{
	for (size_t i = 0; i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];

		ref->later = ref->is_stash
				     ? !get(end->stash, ref->name) != !get(since->stash, ref->name)
				     : differ(get(end->values, ref->name),
					      get(since->values, ref->name));
		ref->is_own |= is_checked_out(end, ref->name);
	}
}

/* An undo that was cut off has changed refs itself, so its own save tells what the user did. */
static int compare_with_end(struct changes *changes, const struct refs *now, struct error *err)
{
	struct refs end, since = *now;

	if (refs_read(&end, changes, &changes->end, err) < 0 ||
	    (changes->interrupted && refs_read(&since, changes, changes->interrupted, err) < 0))
		return -1;
	/* A repository that the user has just made again has only a HEAD, and no work to keep. */
	if (!end.readable && json_object_size(now->values) <= 1)
		return 0;
	if (now->readable && since.readable)
		find_later(changes, &end, &since);
	return 0;
}

int changes_compare_refs(struct changes *changes, struct error *err)
{
	struct refs before = { 0 }, now = { 0 };
	bool refs_changed = false, objects_changed = false;

	changes->uses_reftable =
		changes_git_entry(changes, &changes->before, changes->undo->common_dir, "reftable");
	for (size_t i = 0; i < changes->file_count; i++) {
		const struct entry *entry = change_entry(&changes->files[i]);

		refs_changed |= entry_holds_refs(entry);
		objects_changed |= entry->role == ROLE_GIT_OBJECT && changes->files[i].before;
	}
	if (!refs_changed)
		return 0;
	if (objects_changed)
		changes->saved_objects = git_lay_out_objects(changes->undo, &changes->before, err);
	if ((objects_changed && !changes->saved_objects) ||
	    refs_read(&before, changes, &changes->before, err) < 0)
		return -1;
	changes->refs_unreadable = !before.readable;
	if (!before.readable) {
		changes->refs_problem = before.problem;
		return 0;
	}
	if (refs_read(&now, changes, &changes->now, err) < 0)
		return -1;
	changes->repository_lost |= !now.readable;
	changes->refs_before = before.values;
	changes->refs_now = now.values;
	add_differences(changes, before.values, now.values, false);
	add_differences(changes, before.stash, now.stash, true);
	for (size_t i = 0; i < changes->ref_count; i++) {
		struct ref_change *ref = &changes->refs[i];
		const char *target = ref->before ? text_after(ref->before, "ref: ") : NULL;

		/* git lets only one worktree have a branch, so HEAD cannot go back to that one. */
		ref->elsewhere =
			get(before.elsewhere, ref->name) || get(now.elsewhere, ref->name) ||
			(target && get(now.elsewhere, target) && !get(before.elsewhere, target));
		ref->is_own = !strcmp(ref->name, "HEAD") || is_checked_out(&before, ref->name) ||
			      is_checked_out(&now, ref->name);
	}
	find_lost(changes, before.view);
	return changes->ref_count && changes->end.len ? compare_with_end(changes, &now, err) : 0;
}
