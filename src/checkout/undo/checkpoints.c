/* Reads and thins a save's checkpoints. */
#include "checkout/undo/saves.h"

#include <stdlib.h>

static bool is_whole(const struct checkpoint *checkpoint)
{
	return checkpoint->kind == CHECKPOINT_LAUNCH || checkpoint->kind == CHECKPOINT_END;
}

int checkpoint_load(struct snapshot *snapshot, const struct store *store, const struct save *save,
		    const struct checkpoint *checkpoint, struct error *err)
{
	const struct checkpoint *at = is_whole(checkpoint) ? checkpoint : save->checkpoints;
	AUTO_SNAPSHOT struct snapshot steps = { 0 };

	if (snapshot_load(snapshot, store, &at->snapshot, err) < 0)
		return -1;
	while (at++ < checkpoint) {
		AUTO_SNAPSHOT struct snapshot delta = { 0 };

		if (snapshot_load_delta(&delta, store, &at->snapshot, err) < 0)
			return -1;
		snapshot_apply(&steps, &delta, true);
	}
	snapshot_apply(snapshot, &steps, false);
	SNAPSHOT_EACH(entry, snapshot)
		if (entry->place == PLACE_STORE && entry_is_bulky(entry) &&
		    !store_has(store, &entry->id, entry->size)) {
			entry->place = PLACE_NOWHERE;
			entry->omission = OMIT_OVER_SIZE;
		}
	return 0;
}

int checkpoint_step(struct snapshot *state, const struct store *store,
		    const struct checkpoint *checkpoint, struct snapshot *before,
		    struct snapshot *after, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot whole = { 0 }, delta = { 0 }, replaced = { 0 };

	if ((is_whole(checkpoint)
		     ? snapshot_load(&whole, store, &checkpoint->snapshot, err)
		     : snapshot_load_delta(&delta, store, &checkpoint->snapshot, err)) < 0)
		return -1;
	if (is_whole(checkpoint))
		snapshot_diff(&delta, state, &whole);
	SNAPSHOT_EACH(entry, &delta) {
		const struct entry *old = snapshot_find(state, entry->path);

		if (old && !snapshot_find(after, entry->path))
			snapshot_add(&replaced, old);
	}
	snapshot_apply(before, &replaced, false);
	snapshot_apply(after, &delta, false);
	snapshot_apply(state, &delta, false);
	return 0;
}

/* Where the author changes, a checkpoint is all that tells the user's work from the agent's. */
static bool is_spare(const struct save *save, size_t i)
{
	const struct checkpoint *at = &save->checkpoints[i];

	return i > 0 && i + 1 < save->checkpoint_count && !at->holds_loss && !at->ends_turn &&
	       at->author == at[1].author && !is_whole(at + 1);
}

static bool join_with_next(struct checkpoint *at, struct store *store)
{
	AUTO_SNAPSHOT struct snapshot first = { 0 }, second = { 0 };
	struct id joined;

	if (snapshot_load_delta(&first, store, &at->snapshot, IGNORE_ERROR) < 0 ||
	    snapshot_load_delta(&second, store, &at[1].snapshot, IGNORE_ERROR) < 0)
		return false;
	snapshot_apply(&first, &second, true);
	if (snapshot_store(&first, store, &joined, IGNORE_ERROR) < 0)
		return false;
	at[1].snapshot = joined;
	return true;
}

/* Each time halves the older ones again, so they lie further apart the older they are. */
bool checkpoints_thin(struct save *save, struct store *store, size_t most)
{
	size_t spare = 0, seen = 0, kept = 0;

	for (size_t i = 0; i < save->checkpoint_count; i++)
		spare += is_spare(save, i);
	if (spare <= most)
		return false;
	for (size_t i = 0; i < save->checkpoint_count; i++) {
		struct checkpoint *at = &save->checkpoints[i];

		if (is_spare(save, i) && ++seen % 2 && seen <= spare - most / 2 &&
		    join_with_next(at, store))
			free(at->call);
		else
			save->checkpoints[kept++] = *at;
	}
	save->checkpoint_count = kept;
	return true;
}
