#include "checkout/undo/saved_content.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/path.h"
#include "checkout/undo/aside.h"

static bool needs(const struct file_change *change, saved_content_filter *wanted,
		  enum entry_place place)
{
	return change->before && change->before->place == place && wanted(change);
}

static int verify_stored(const struct store *store, const struct entry *entry, struct error *err)
{
	return store_verify(store, &entry->id, err) < 0 ? error_at(err, entry->path) : 0;
}

/* After git has failed: if a saved pack or object is damaged, err names that instead. */
static int fail_naming_damage(const struct changes *changes, struct error *err)
{
	SNAPSHOT_EACH(entry, &changes->before)
		if (entry->role == ROLE_GIT_OBJECT && entry->place == PLACE_STORE &&
		    verify_stored(changes->undo->store, entry, err) < 0)
			break;
	return -1;
}

static bool lacks_objects(const struct snapshot *snapshot)
{
	SNAPSHOT_EACH(entry, snapshot)
		if (entry->role == ROLE_GIT_OBJECT &&
		    (entry->omission || entry->kind == ENTRY_LINK))
			return true;
	return false;
}

/* git writes "ID blob SIZE", the content and a newline for each, all into one file. */
static int extract(struct changes *changes, const struct buf *ids, struct error *err)
{
	const struct undo *undo = changes->undo;
	bool is_whole = !lacks_objects(&changes->before);

	/* A later version of the user's may be in an object that was made during the run. */
	for (size_t i = 0; i < changes->file_count; i++)
		is_whole &= !changes->files[i].fate.to_yours;
	if (changes_lay_out_objects(changes, err) < 0)
		return -1;
	struct view_of shown = { .objects = changes->saved_objects, .live_objects = !is_whole };
	AUTO_FREE char *view = git_view(undo, shown, err);
	if (!view)
		return -1;
	AUTO_FREE char *file = path_join(view, "extracted");
	AUTO_CLOSE int input = git_input(ids);
	changes->extracted = open(file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return git_run(undo, view, GIT_ARGS("cat-file", "--batch", "--buffer"), input,
		       changes->extracted, 0, err);
}

int saved_content_gather(struct changes *changes, saved_content_filter *wanted, struct error *err)
{
	size_t id_len = changes->undo->store->id_len;
	AUTO_BUF struct buf ids = { 0 };
	uint64_t offset = 0;

	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];

		if (needs(change, wanted, PLACE_GIT))
			buf_addf(&ids, "%s\n", id_format(&change->before->id).hex);
		if (needs(change, wanted, PLACE_STORE) &&
		    verify_stored(changes->undo->store, change->before, err) < 0)
			return -1;
		if (progress_is_due(&changes->undo->progress))
			notice("checking the save: %zu of %zu files", i, changes->file_count);
	}
	if (ids.len && extract(changes, &ids, err) < 0)
		return fail_naming_damage(changes, err);
	for (size_t i = 0; i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];

		if (!needs(change, wanted, PLACE_GIT))
			continue;
		uint64_t size = change->before->size;
		change->offset = offset + 2 * id_len +
				 (uint64_t)snprintf(NULL, 0, " blob %" PRIu64 "\n", size);
		offset = change->offset + size + 1;
		struct content content = { NULL, changes->extracted, change->offset, size };
		if (!content_has_id(&content, "blob", &change->before->id)) {
			error_set(err, "the saved git objects lack %s, so nothing was restored",
				  change->path);
			error_hint(err,
				   "name only the paths that you need, or try another run's save");
			return fail_naming_damage(changes, err);
		}
	}
	return 0;
}

int saved_content_open(const struct changes *changes, const struct file_change *change,
		       struct content *content, struct error *err)
{
	if (change->before->place == PLACE_ASIDE)
		return aside_open(changes->undo->store, changes->save->run, change->path, content,
				  err);
	if (change->before->place == PLACE_STORE)
		return store_open_blob(changes->undo->store, &change->before->id, content, err);
	*content = (struct content){ .fd = fcntl(changes->extracted, F_DUPFD_CLOEXEC, 0),
				     .offset = change->offset,
				     .size = change->before->size };
	return content->fd < 0 ? error_errno(err, "cannot read the saved %s", change->path) : 0;
}
