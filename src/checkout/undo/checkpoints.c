/* Reads a save's checkpoints. */
#include "checkout/undo/saves.h"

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

		if (snapshot_load(&delta, store, &at->snapshot, err) < 0)
			return -1;
		snapshot_apply(&steps, &delta, true);
	}
	snapshot_apply(snapshot, &steps, false);
	return 0;
}

int checkpoint_step(struct snapshot *state, const struct store *store,
		    const struct checkpoint *checkpoint, struct snapshot *before,
		    struct snapshot *after, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot whole = { 0 }, delta = { 0 };

	if (snapshot_load(is_whole(checkpoint) ? &whole : &delta, store, &checkpoint->snapshot,
			  err) < 0)
		return -1;
	if (is_whole(checkpoint))
		snapshot_diff(&delta, state, &whole);
	SNAPSHOT_EACH(entry, &delta) {
		const struct entry *old = snapshot_find(state, entry->path);

		if (old)
			snapshot_add(before, old);
		if (entry->kind != ENTRY_GONE)
			snapshot_add(after, entry);
	}
	snapshot_apply(state, &delta, false);
	return 0;
}
