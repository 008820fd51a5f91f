/* `projbox changes`. */
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/saves.h"

int command_changes(const struct options *options, char **args)
{
	bool as_json = false, as_patch = false, list = false, are_paths = false;
	const struct switch_option switches[] = {
		{ "--json", &as_json }, { "--patch", &as_patch }, { "--list", &list }, { 0 }
	};
	AUTO_SAVES_COMMAND struct saves_command command = SAVES_COMMAND_INIT;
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
	enum changes_form form = as_patch ? CHANGES_PATCH : as_json ? CHANGES_JSON : CHANGES_TEXT;
	if (saves_command_open(&command, &err) < 0 ||
	    (list ? saves_command_list(&command, as_json, &err)
		  : saves_command_show(&command, form, args, are_paths, &err)) < 0)
		return error_print(&err);
	return 0;
}
