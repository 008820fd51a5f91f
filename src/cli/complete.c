/* `projbox --complete copies|runs`, for the shells. Unlike `clones`, it brings no work back. */

#include <string.h>

#include "base/output.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "policy/clone.h"

int complete_main(char *const *args)
{
	AUTO_REPO struct repo repo = { 0 };
	AUTO_STRV struct strv names = { 0 }, logs = { 0 };
	struct state state = { 0 };

	if (!*args || state_open_even_if_lost(&state, &repo, IGNORE_ERROR) < 0)
		return EXIT_PROJBOX;
	if (!strcmp(*args, "copies"))
		clone_list(&names, &state);
	else
		log_list(&logs, &state);
	STRV_EACH(log, &logs) {
		const char *dash = strrchr(path_base(log), '-');

		if (dash)
			strv_take(&names, xstrndup(dash + 1, strcspn(dash + 1, ".")));
	}
	STRV_EACH(name, &names)
		output_line("%s", name);
	return 0;
}
