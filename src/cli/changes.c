/* `projbox changes`. */
#include "base/path.h"
#include "checkout/undo/summary.h"
#include "checkout/undo/target.h"
#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"

static void list_saves(const struct undo_target *target, bool as_json)
{
	AUTO_JSON json_t *list = json_array();

	for (size_t i = 0; i < target->saves.len; i++) {
		const struct save *save = &target->saves.items[i];

		if (save->problem || path_same(save->root, target->repo.root))
			json_array_append_new(list, summary_of_save(save));
	}
	if (as_json)
		ask_print_json(list);
	else if (!json_array_size(list))
		notice("no run in this worktree has been saved");
	for (size_t i = 0; !as_json && i < json_array_size(list); i++)
		summary_print_save("", json_array_get(list, i));
}

int command_changes(const struct options *options, char **args)
{
	bool as_json = false, as_patch = false, list = false, are_paths = false;
	const struct switch_option switches[] = {
		{ "--json", &as_json }, { "--patch", &as_patch }, { "--list", &list }, { 0 }
	};
	AUTO_UNDO_TARGET struct undo_target target = UNDO_TARGET_INIT;
	struct error err;

	(void)options;
	if (!(args = args_switches_anywhere(args, switches, &are_paths, "changes", &err)) ||
	    args_require_outside("changes", &err) < 0)
		return error_print(&err);
	if ((as_patch && (as_json || list)) || (list && *args)) {
		error_set(&err, "%s",
			  as_patch ? "--patch goes with neither --json nor --list"
				   : "--list takes no run and no name");
		error_hint(&err, "see: projbox help changes");
		return error_print(&err);
	}
	if (undo_target_open(&target, &err) < 0)
		return error_print(&err);
	if (list) {
		list_saves(&target, as_json);
		return 0;
	}
	if (!(args = undo_target_choose(&target, args, are_paths, &err)) ||
	    undo_target_compare(&target, args, &err) < 0 ||
	    (as_patch && patch_print(&target.changes, &err) < 0))
		return error_print(&err);
	AUTO_JSON json_t *summary = as_json ? summary_of_changes(&target.changes) : NULL;
	if (as_json)
		ask_print_json(summary);
	else if (!as_patch)
		summary_print_changes(&target.changes, !*args);
	return 0;
}
