/* The step of a scan after a run: reads the files that may differ from the save. */
#include "checkout/undo/scan_steps.h"

/* A larger file is compared by its stamp, unless its size says that it could be unchanged. */
#define WORTH_HASHING (16 * MIB)
#define MAX_REFS_BYTES (256 * MIB)

void scan_compare(struct tree_scan *scan, struct scan_item *item, const struct walk *walk)
{
	struct entry *entry = &item->entry;
	bool was_stored = item->cached && item->cached->place == PLACE_STORE;
	bool must_store = scan->stores_refs && entry_holds_refs(entry) && !was_stored &&
			  entry->size <= MAX_REFS_BYTES;
	bool must_hash = !item->cached && (entry->size <= WORTH_HASHING ||
					   (item->before && item->before->size == entry->size));
	int result = 0;

	if (was_stored)
		entry->place = PLACE_STORE;
	if (must_store || must_hash)
		result = entry_read(entry, walk->dir, walk->name, &item->st,
				    READ_UNLOCK | (must_store ? READ_STORE : 0), scan->undo->store,
				    scan->err);
	scan->failed |= result == CONTENT_UNWRITABLE;
	if (result < 0)
		entry->omission = OMIT_UNREADABLE;
	else
		classify_content(item);
}
