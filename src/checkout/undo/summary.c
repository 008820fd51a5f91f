#include "checkout/undo/summary.h"

#include <string.h>

#include "base/output.h"
#include "base/text.h"

#define SHORT_ID 12
#define OMISSIONS_SHOWN 10

/* A word for JSON, and a phrase for people. */
static const struct {
	const char *name, *text;
} reasons[] = {
	[KEEP_YOURS] = { "yours", "changed between tool calls" },
	[KEEP_LATER] = { "later", "changed after the run" },
	[KEEP_READ_ONLY] = { "read-only", "the sandbox could not write it" },
	[KEEP_COMMITTED] = { "committed", "you have committed it" },
	[KEEP_PUSHED] = { "pushed", "it has been pushed" },
	[KEEP_OTHERS] = { "other worktree", "may be another worktree's" },
	[KEEP_UNSAVED] = { "unsaved", "not saved" },
	[KEEP_IN_USE] = { "in use", "open for writing" },
	[KEEP_BLOCKED] = { "blocked", "something that is kept is in the way" },
	[KEEP_TIED] = { "tied", "it goes with something that is kept" },
	[KEEP_UNNAMED] = { "unnamed", "not named" },
	[KEEP_NEEDLESS] = { "needless", "it does no harm" },
};

static const char *file_verb(const struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;

	if (!before || !now)
		return before ? "deleted" : "added";
	if (before->kind != now->kind)
		return "replaced";
	return before->mode != now->mode && id_equal(&before->id, &now->id) ? "mode" : "modified";
}

static const char *ref_verb(const struct ref_change *ref)
{
	return !ref->before ? "added" : !ref->now ? "deleted" : "moved";
}

static const char *status_of(const struct entry *entry)
{
	static const char *const names[] = { [ROLE_CLEAN] = "tracked",
					     [ROLE_MODIFIED] = "modified",
					     [ROLE_UNTRACKED] = "untracked",
					     [ROLE_IGNORED] = "ignored" };

	return entry_is_in_git_dir(entry) ? "git" : names[entry->role];
}

/* Of git's own files, only those are listed that a person would know. */
static bool is_listed(const struct changes *changes, const struct file_change *change)
{
	const struct entry *entry = change_entry(change);
	const char *name = entry_git_name(entry);

	if (change->fate.kept == KEEP_UNNAMED)
		return false;
	if (!entry_is_in_git_dir(entry))
		return true;
	if (entry->role == ROLE_GIT_HEAD)
		return !changes->refs_before.readable || !changes_is_common(changes, entry);
	return !*name || entry->role == ROLE_GIT_INDEX ||
	       (entry->role == ROLE_GIT && entry->kind != ENTRY_DIR &&
		(text_among(name, "config config.worktree") || text_after(name, "info/exclude") ||
		 (text_after(name, "hooks/") && !text_ends(name, ".sample"))));
}

static size_t count_unlisted(const struct changes *changes)
{
	size_t count = 0;

	for (size_t i = 0; i < changes->file_count; i++)
		count += !changes->files[i].fate.kept && !is_listed(changes, &changes->files[i]) &&
			 change_entry(&changes->files[i])->kind != ENTRY_DIR;
	return count;
}

static enum author author_of(const struct fate *fate)
{
	return fate->kept == KEEP_READ_ONLY ? AUTHOR_USER : fate->by;
}

static json_t *new_item(json_t *list, const char *verb, const struct fate *fate)
{
	json_t *item = json_pack("{ss sb}", "change", verb, "later", fate->later);

	json_set_text(item, "kept", fate->kept ? reasons[fate->kept].name : NULL);
	json_set_text(item, "by", summary_author(author_of(fate)));
	json_set_text(item, "since", fate->to_yours ? "yours" : NULL);
	json_array_append_new(list, item);
	return item;
}

json_t *summary_of_changes(const struct changes *changes)
{
	static const char *const kinds[] = {
		[ENTRY_DIR] = "directory", [ENTRY_FILE] = "file", [ENTRY_LINK] = "link"
	};
	json_t *files = json_array(), *refs = json_array(), *stash = json_array();
	json_t *unsaved = json_array(), *summary = summary_of_save(changes->save, NULL);
	AUTO_FREE char *name = summary_name(changes->save, changes->from);

	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];

		if (!is_listed(changes, change))
			continue;
		json_t *item = new_item(files, file_verb(change), &change->fate);
		json_set_text(item, "path", change->path);
		json_set_text(item, "type", kinds[change_entry(change)->kind]);
		json_set_text(item, "status", status_of(change_entry(change)));
		if (change->is_counted)
			json_object_set_new(item, "lines",
					    json_pack("{sI sI}", "added",
						      (json_int_t)change->lines_added, "removed",
						      (json_int_t)change->lines_removed));
	}
	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];

		if (ref->fate.kept == KEEP_UNNAMED)
			continue;
		json_t *item = new_item(ref->is_stash ? stash : refs, ref_verb(ref), &ref->fate);
		json_set_text(item, ref->is_stash ? "id" : "name", ref->name);
		if (ref->is_stash) {
			json_set_text(item, "message", ref->before ? ref->before : ref->now);
			continue;
		}
		json_set_text(item, "before", ref->before);
		json_set_text(item, "now", ref->now);
		json_object_set_new(item, "lost", json_boolean(ref->lost));
	}
	SNAPSHOT_EACH(entry, &changes->before) {
		if (!entry->omission)
			continue;
		json_t *item = json_object();
		json_set_text(item, "path", entry->path);
		json_set_text(item, "reason", omission_text(entry->omission));
		json_array_append_new(unsaved, item);
	}
	json_set_text(summary, "checkpoint", name);
	json_object_set_new(summary, "repository_lost", json_boolean(changes->repository_lost));
	json_object_set_new(summary, "files", files);
	json_object_set_new(summary, "other_git_files",
			    json_integer((json_int_t)count_unlisted(changes)));
	json_object_set_new(summary, "refs", refs);
	json_object_set_new(summary, "stash", stash);
	json_object_set_new(summary, "not_saved", unsaved);
	return summary;
}

static void print_line(const char *verb, const char *name, struct strv *notes,
		       const struct fate *fate)
{
	if (fate->after_agent)
		strv_add(notes, "by the agent, then by you");
	else if (fate->by)
		strv_add(notes, fate->by == AUTHOR_USER ? "by you" : "by the agent");
	if (fate->kept)
		strv_take(notes, xasprintf("undo keeps it: %s", reasons[fate->kept].text));
	else if (fate->to_yours)
		strv_add(notes, "since your version, which undo goes back to");
	else if (fate->later)
		strv_add(notes, reasons[KEEP_LATER].text);
	AUTO_FREE char *list = strv_join(notes, "; ");
	output_line("  %-9s %s%s%s%s", verb, name, *list ? "  (" : "", list, *list ? ")" : "");
}

/* A directory that came or went stands for all in it that shares its fate. */
static const struct file_change *standing_for(const struct file_change *change)
{
	while (change->parent && !change->is_counted &&
	       change->fate.kept == change->parent->fate.kept && !change->before != !change->now &&
	       (change->before ? !change->parent->now : !change->parent->before))
		change = change->parent;
	return change;
}

static void print_files(const struct changes *changes)
{
	AUTO_FREE size_t *counts = xcalloc(changes->file_count + 1, sizeof(size_t));

	for (size_t i = 0; i < changes->file_count; i++)
		counts[standing_for(&changes->files[i]) - changes->files] +=
			change_entry(&changes->files[i])->kind != ENTRY_DIR;
	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];
		const struct entry *entry = change_entry(change);
		bool is_dir = entry->kind == ENTRY_DIR;
		AUTO_STRV struct strv notes = { 0 };

		if (standing_for(change) != change || !is_listed(changes, change))
			continue;
		if (change->is_counted)
			strv_take(&notes, xasprintf("+%zu -%zu", change->lines_added,
						    change->lines_removed));
		if (is_dir && counts[i])
			strv_take(&notes,
				  xasprintf("%zu file%s", counts[i], counts[i] == 1 ? "" : "s"));
		if (entry->role == ROLE_GIT_INDEX)
			strv_add(&notes, "what is staged");
		if (change->before && entry->role == ROLE_MODIFIED)
			strv_add(&notes, "had uncommitted changes");
		if (entry->role == ROLE_IGNORED ||
		    (change->before && entry->role == ROLE_UNTRACKED))
			strv_add(&notes, status_of(entry));
		if (!strcmp(file_verb(change), "mode"))
			strv_take(&notes, xasprintf("%o, now %o", entry->mode, change->now->mode));
		AUTO_FREE char *name = xasprintf("%s%s", change->path, is_dir ? "/" : "");
		print_line(file_verb(change), name, &notes, &change->fate);
	}
}

static char *shorten(const char *value)
{
	const char *target = text_after(value, "ref: ");

	return target ? xstrdup(target) : xstrndup(value, SHORT_ID);
}

static void print_ref(const struct ref_change *ref)
{
	AUTO_FREE char *before = ref->before ? shorten(ref->before) : NULL;
	AUTO_FREE char *now = ref->now ? shorten(ref->now) : NULL;
	AUTO_STRV struct strv notes = { 0 };

	if (ref->is_stash)
		strv_add(&notes, ref->before ? ref->before : ref->now);
	else if (before && now)
		strv_take(&notes, xasprintf("%s, now %s", before, now));
	else
		strv_add(&notes, before ? before : now);
	if (ref->lost && !ref->is_stash)
		strv_add(&notes, "has commits that are on no branch now");
	print_line(ref_verb(ref), ref->is_stash ? "an entry of refs/stash" : ref->name, &notes,
		   &ref->fate);
}

static void print_omissions(const struct snapshot *snapshot)
{
	size_t count = 0;

	SNAPSHOT_EACH(entry, snapshot) {
		if (!entry->omission ||
		    (entry->omission == OMIT_REBUILDABLE && entry->kind != ENTRY_DIR) ||
		    ++count > OMISSIONS_SHOWN)
			continue;
		if (count == 1)
			output_line("Not saved:");
		output_line("  %s%s  (%s)", entry->path, entry->kind == ENTRY_DIR ? "/" : "",
			    omission_text(entry->omission));
	}
	if (count > OMISSIONS_SHOWN)
		output_line("  and %zu more; for all: projbox changes --json",
			    count - OMISSIONS_SHOWN);
}

void summary_print_changes(const struct changes *changes, bool whole)
{
	size_t unlisted = count_unlisted(changes), shown = unlisted;
	size_t counted = 0, added = 0, removed = 0;
	const struct save *save = changes->save;
	AUTO_FREE char *name = summary_name(save, changes->from);
	AUTO_FREE char *when = summary_time(changes->from->time);

	output_line("Since %s %s, %s: %s%s%s",
		    changes->from->number ? "checkpoint" : "the start of run", name, when,
		    save->command, save->undoes ? " " : "", save->undoes ? save->undoes : "");
	if (changes->repository_lost)
		output_line("  git cannot read the repository any more");
	if (*changes->refs_before.problem.text)
		output_line("  changes to branches and tags cannot be listed: %s",
			    changes->refs_before.problem.text);
	print_files(changes);
	for (size_t i = 0; i < changes->file_count; i++) {
		shown += is_listed(changes, &changes->files[i]);
		counted += changes->files[i].is_counted;
		added += changes->files[i].lines_added;
		removed += changes->files[i].lines_removed;
	}
	for (size_t i = 0; i < changes->ref_count; i++)
		if (changes->refs[i].fate.kept != KEEP_UNNAMED && ++shown)
			print_ref(&changes->refs[i]);
	if (unlisted)
		output_line("  %-9s %zu of git's own files", "changed", unlisted);
	if (!shown)
		output_line("  nothing has changed");
	if (counted)
		output_line("%zu file%s, +%zu -%zu lines", counted, counted == 1 ? "" : "s", added,
			    removed);
	if (whole)
		print_omissions(&changes->before);
}
