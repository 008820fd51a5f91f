/* `projbox changes`. */
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/saves.h"

int command_changes(struct invocation *call, struct error *err)
{
	bool as_json = args_has(call, "--json"), as_patch = args_has(call, "--patch");
	bool list = args_has(call, "--list");
	AUTO_SAVES_COMMAND struct saves_command command = SAVES_COMMAND_INIT;

	if ((as_patch && (as_json || list)) || (list && *call->words)) {
		error_set(err, "%s",
			  as_patch ? "--patch goes with neither --json nor --list"
				   : "--list takes no run and no name");
		return error_hint(err, "see: projbox help changes");
	}
	enum changes_form form = as_patch ? CHANGES_PATCH : as_json ? CHANGES_JSON : CHANGES_TEXT;
	if (saves_command_open(&command, err) < 0)
		return -1;
	int result = list ? saves_command_list(&command, as_json, err)
			  : saves_command_show(&command, form, call->words, call->all_literal, err);
	return result < 0 ? -1 : 0;
}
