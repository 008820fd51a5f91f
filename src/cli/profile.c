#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "sandbox/seatbelt.h"

/* A launch chooses its own. */
#define EXAMPLE_RUN "000000000000"
#define EXAMPLE_PORT 49152

int command_profile(struct invocation *call, struct error *err)
{
	struct project project = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	struct plan plan = { 0 };
	AUTO_SEATBELT struct seatbelt profile = { 0 };

	call->options->for_macos = true;
	call->options->command = call->words;
	if (project_open(&project, call->options, err) < 0 ||
	    !(policy = policy_load(&project, err)) ||
	    plan_build(&plan, &project, policy, PLATFORM_MACOS, EXAMPLE_RUN, err) < 0 ||
	    seatbelt_render(&profile, &plan, EXAMPLE_PORT, err) < 0)
		return -1;
	fputs(buf_str(&profile.text), stdout);
	/* The parameters are comments, so that the output as a whole is still a profile. */
	printf("\n; Parameters. The run's id and the proxy's port, %d, are examples.\n",
	       EXAMPLE_PORT);
	STRV_EACH(parameter, &profile.parameters) {
		AUTO_FREE char *shown = text_escape(parameter);

		printf("; -D%s\n", shown);
	}
	return 0;
}
