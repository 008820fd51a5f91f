#include "checkout/undo/steps.h"

#include <stdlib.h>

int step_start(struct step *step, const struct store *store, const struct save *save,
	       const struct checkpoint *from, struct error *err)
{
	*step = (struct step){ .to = from, .save = save, .store = store };
	return checkpoint_load(&step->state, store, save, from, err);
}

static void forget_files(struct step *step)
{
	snapshot_release(&step->before);
	snapshot_release(&step->after);
	free(step->files);
	step->files = NULL;
	step->count = 0;
	step->changes_refs = false;
}

int step_next(struct step *step, struct changes *present, struct error *err)
{
	const struct save *save = step->save;

	forget_files(step);
	if (!(step->from = step->to))
		return 0;
	if (++step->to == save->checkpoints + save->checkpoint_count)
		step->to = NULL;
	if (!step->to && !present)
		return 0;
	for (; step->to; step->to++) {
		if (checkpoint_step(&step->state, step->store, step->to, &step->before,
				    &step->after, err) < 0)
			return -1;
		if (step->to == save_newest(save) || !step->goes_on ||
		    !step->goes_on(step, step->context))
			break;
	}
	changes_diff(&step->files, &step->count, step->to ? &step->before : &step->state,
		     step->to ? &step->after : &present->now);
	for (size_t i = 0; i < step->count; i++)
		step->changes_refs |= entry_holds_refs(change_entry(&step->files[i]));
	SNAPSHOT_EACH(entry, &step->after)
		if (present && entry->role == ROLE_GIT_OBJECT && entry->place == PLACE_STORE &&
		    !entry_same(entry, snapshot_find(&present->now, entry->path)))
			snapshot_add(&present->gone_objects, entry);
	return 1;
}

void step_release(struct step *step)
{
	forget_files(step);
	snapshot_release(&step->state);
}
