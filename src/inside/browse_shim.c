#include "inside/shims.h"

#include <string.h>

#include "inside/control_client.h"
#include "wire/control.h"

int browse_shim_main(char *const *args)
{
	struct error err;

	if (!args[0] || args[1] || strlen(args[0]) > CONTROL_URL_MAX) {
		notice("inside the sandbox, only the URL of the agent's login page can be opened");
		return 1;
	}
	AUTO_FREE char *answer = control_call(CONTROL_BROWSE, args[0], &err);
	if (!answer)
		return error_print(&err);
	if (!strcmp(answer, CONTROL_OPENED))
		return 0;
	notice("the browser was not opened, since %s; ask the user to open: %s", answer, args[0]);
	return 1;
}
