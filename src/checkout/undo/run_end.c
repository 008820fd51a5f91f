/* Tells the user what a run has lost. It needs git, which the reader that saves may not run. */

#include "checkout/parent.h"
#include "checkout/undo/losses.h"

static int report_end(struct undo *undo, const char *run, struct error *err)
{
	static struct changes changes;
	static struct saves saves;
	struct save *save = saves_list(&saves, undo->store, run);

	if (!save)
		return error_set(err, "the save of run %s has been removed", run);
	int result = changes_open(&changes, undo, save, err);
	if (result)
		return result;
	save->holds_loss = losses_report(&changes, &saves);
	/* After a kill, the reader that saves may still be at work on the record. */
	return id_is_set(&save->end) ? save_write(save, undo, err) : 0;
}

/* The supervisor ends this process as soon as it has the answer, so the scratch files go first. */
int do_report_end(struct order *order, struct error *err)
{
	static struct undo undo;

	if (undo_open(&undo, order, err) < 0)
		return -1;
	int result = report_end(&undo, order_text(order), err);
	store_close(undo.store);
	return result;
}
