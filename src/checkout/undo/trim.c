#include "checkout/undo/trim.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"
#include "checkout/undo/saves.h"

/* The lowest goes first, and the oldest of those. */
enum worth {
	WORTH_NOTHING, /* the run changed nothing */
	WORTH_IGNORED, /* or only ignored files */
	WORTH_WORK,
	WORTH_LATEST, /* the run that `undo` means */
	WORTH_LOSS,
	/* These are never dropped. */
	WORTH_OWN, /* the caller's run, which has ended */
	WORTH_LIVE,
	WORTH_ASIDE, /* an undo's, which does not count either */
};

struct trimmer {
	struct store *store;
	struct saves saves;
	enum worth *worths;
	json_t *marks;
	struct snapshot bulky; /* those that get what room is left, in this order */
	uint64_t size, bytes, live_bulky_bytes;
	bool must_free;
};

static char *path_of_run(const struct store *store, const char *dir, const char *run)
{
	return xasprintf("%s/%s/%s", store->dir, dir, run);
}

void trim_note_live(const struct store *store, const char *run, bool is_live)
{
	AUTO_FREE char *path = path_of_run(store, "live", run);

	if (is_live)
		flock(dir_open_made_exact(path, IGNORE_ERROR), LOCK_EX);
	else
		rmdir(path);
}

static bool is_live(const struct store *store, const struct save *save)
{
	AUTO_FREE char *path = path_of_run(store, "live", save->run);
	AUTO_CLOSE int fd = open(path, OS_READ_DIR);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

static void drop(struct trimmer *trimmer, struct save *save)
{
	AUTO_FREE char *aside = path_of_run(trimmer->store, "aside", save->run);

	if (save->undoes)
		strv_add(&trimmer->store->scratch, aside);
	trim_note_live(trimmer->store, save->run, false);
	unlink(save->file);
	mem_replace((char **)&save->file, NULL);
	trimmer->must_free |= save->changed;
}

/* Losses have at most half of the places to themselves, or they would shut out all other runs. */
static void appraise(struct trimmer *trimmer, const struct trim *trim)
{
	size_t losses = 0, works = 0;

	for (size_t i = 0; i < trimmer->saves.len; i++) {
		struct save *save = &trimmer->saves.items[i];
		enum worth *worth = &trimmer->worths[i];
		bool is_recent =
			!save->problem && time(NULL) - save_newest(save)->time < KEEP_ASIDE_SECONDS;

		if (save->undoes && is_recent)
			*worth = WORTH_ASIDE;
		else if (save->undoes)
			drop(trimmer, save);
		else if (is_live(trimmer->store, save))
			*worth = WORTH_LIVE;
		else if (!strcmp(save->run, trim->run))
			*worth = WORTH_OWN;
		else if (save->holds_loss && is_recent && 2 * losses++ < trim->keep)
			*worth = WORTH_LOSS;
		else if (save->changed_work || !id_is_set(&save->end))
			*worth = works++ ? WORTH_WORK : WORTH_LATEST;
		else
			*worth = save->changed ? WORTH_IGNORED : WORTH_NOTHING;
	}
}

static void drop_by_count(struct trimmer *trimmer, size_t keep)
{
	struct saves *saves = &trimmer->saves;
	size_t left = 0;

	for (size_t i = 0; i < saves->len; i++)
		left += saves->items[i].file && trimmer->worths[i] != WORTH_ASIDE;
	for (enum worth worth = WORTH_NOTHING; worth <= WORTH_LOSS; worth++)
		for (size_t i = saves->len; left > keep && i-- > 0;)
			if (saves->items[i].file && trimmer->worths[i] == worth) {
				drop(trimmer, &saves->items[i]);
				left--;
			}
}

/* Returns the space of what was new among the marks. */
static uint64_t mark_bulky(struct trimmer *trimmer, const struct entry *entry, uint64_t room)
{
	uint64_t space = store_mark(trimmer->store, &entry->id, trimmer->marks);

	if (space && trimmer->bytes + space > room) {
		json_object_del(trimmer->marks, id_format(&entry->id).hex);
		return 0;
	}
	trimmer->bytes += space;
	return space;
}

/* An object keeps its keys in the order in which they were added. */
static void unmark_from(json_t *marks, size_t first)
{
	const char *name;
	json_t *value;
	size_t at = 0;
	void *next;

	json_object_foreach_safe(marks, next, name, value) if (at++ >= first)
		json_object_del(marks, name);
}

/* A file that was lost is not dropped for a live run's, so while that lasts both may be there. */
static void mark_save(struct trimmer *trimmer, struct save *save, enum worth worth)
{
	AUTO_SNAPSHOT struct snapshot bulky = { 0 }, end = { 0 };
	size_t marked = json_object_size(trimmer->marks);
	uint64_t bytes = 0,
		 room = trimmer->size + (worth == WORTH_LOSS ? trimmer->live_bulky_bytes : 0);

	for (size_t i = 0; i < save->checkpoint_count; i++)
		bytes += snapshot_mark(trimmer->store, &save->checkpoints[i].snapshot,
				       trimmer->marks, &bulky);
	if (bytes && worth <= WORTH_LOSS && trimmer->bytes + bytes > room) {
		drop(trimmer, save);
		unmark_from(trimmer->marks, marked);
		return;
	}
	trimmer->bytes += bytes;
	if (worth == WORTH_LOSS && bulky.len && id_is_set(&save->end))
		snapshot_load(&end, trimmer->store, &save->end, IGNORE_ERROR);
	SNAPSHOT_EACH(entry, &bulky) {
		const struct entry *last = snapshot_find(&end, entry->path);

		if (worth == WORTH_ASIDE)
			store_mark(trimmer->store, &entry->id, trimmer->marks);
		else if (worth == WORTH_LIVE)
			trimmer->live_bulky_bytes += mark_bulky(trimmer, entry, UINT64_MAX);
		else if (worth == WORTH_LOSS && !(last && entry_is_bulky(last)))
			mark_bulky(trimmer, entry, room);
		else
			snapshot_add(&trimmer->bulky, entry);
	}
	if (worth == WORTH_ASIDE)
		trimmer->bytes = 0;
}

static void drop_by_size(struct trimmer *trimmer, struct trim *trim)
{
	for (int worth = WORTH_ASIDE; worth >= WORTH_NOTHING; worth--)
		for (size_t i = 0; i < trimmer->saves.len; i++) {
			struct save *save = &trimmer->saves.items[i];
			uint64_t before = trimmer->bytes;

			if (save->file && (int)trimmer->worths[i] == worth)
				mark_save(trimmer, save, trimmer->worths[i]);
			if (worth == WORTH_LIVE && !strcmp(save->run, trim->run))
				trim->bytes_of_run = trimmer->bytes - before;
		}
	SNAPSHOT_EACH(entry, &trimmer->bulky)
		mark_bulky(trimmer, entry, trimmer->size);
	trim->bytes = trimmer->bytes;
}

static void trimmer_release(struct trimmer *trimmer)
{
	saves_release(&trimmer->saves);
	mem_free_variable(&trimmer->worths);
	json_decref(trimmer->marks);
	snapshot_release(&trimmer->bulky);
	store_hold(trimmer->store, false);
	store_remove_scratch(trimmer->store);
}

bool trim_store(struct trim *trim, struct store *store, bool must_free)
{
	AUTO(trimmer_release)
	struct trimmer trimmer = {
		.store = store, .marks = json_object(), .size = trim->size, .must_free = must_free
	};

	if (flock(store->blobs, LOCK_EX | LOCK_NB) < 0)
		return false;
	saves_list(&trimmer.saves, store, NULL);
	for (size_t i = 0; i < trimmer.saves.len; i++)
		if (trimmer.saves.items[i].is_newer)
			return false;
	trimmer.worths = xcalloc(trimmer.saves.len + 1, sizeof(*trimmer.worths));
	appraise(&trimmer, trim);
	drop_by_count(&trimmer, trim->keep);
	/* Freeing reads every snapshot, so a launch that adds nothing is spared it. */
	if (!trimmer.must_free)
		return false;
	drop_by_size(&trimmer, trim);
	store_sweep(store, trimmer.marks);
	return true;
}
