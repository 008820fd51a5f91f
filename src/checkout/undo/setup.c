#include "checkout/undo/setup.h"

#include <string.h>

#include "base/path.h"
#include "checkout/undo/saves.h"

void undo_setup_from_order(struct undo_setup *setup, struct order *order)
{
	setup->checkout = order_checkout(order);
	setup->store_dir = order_text(order);
	setup->excludes = order_text(order);
	setup->git = order_optional(order);
	setup->library_path = order_optional(order);
	setup->has_alternates = order_number(order);
}

int undo_setup_adopt(const struct undo_setup *setup, struct save *save, struct error *err)
{
	AUTO_FREE char *git_dir = path_clean(save->git_dir);

	if (!path_same(save->root, setup->checkout.root) ||
	    !path_same(save->common_dir, setup->checkout.common_dir) ||
	    strcmp(git_dir, save->git_dir) != 0 || !path_below(git_dir, save->common_dir)) {
		error_set(err,
			  "%s names directories that are not this checkout's, so nothing was "
			  "restored",
			  save->file);
		return error_hint(
			err,
			"try another run's save; for those that there are: projbox changes --list");
	}
	mem_replace(&save->excludes, xstrdup(setup->excludes));
	return 0;
}
