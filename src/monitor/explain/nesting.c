#include "monitor/explain/nesting.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/explain.h"

static const char *remedy(const struct plan *plan)
{
	if (plan->platform == PLATFORM_MACOS)
		return "--nested is only for Linux; turn the program's own sandbox off, or start "
		       "the container outside and add: --local PORT";
	return geteuid()
		       ? "start again with: projbox --clone --nested COMMAND"
		       : "start again as an ordinary user, with: projbox --clone --nested COMMAND";
}

/* `why` gives a name without a port that of https. */
json_t *explain_nesting(const struct policy *policy, const struct plan *plan, const char *authority)
{
	AUTO_FREE char *name = xstrndup(authority, strcspn(authority, ":"));
	const struct setting *line = settings_last(&policy->settings, KEY_NESTED);

	if (!text_ends(authority, ":443") || !settings_find(&policy->settings, KEY_NESTS, name))
		return NULL;
	json_t *answer = json_pack("{ss s[]}", "program", name, "notes");
	if (plan->nests)
		explain_set_verdict(answer, "allow", line->text, line->source, "");
	else
		explain_set_verdict(answer, "deny", "no sandbox starts inside another", "built-in",
				    remedy(plan));
	explain_add_note(answer, "for a host of that name, ask about https://%s", name);
	return answer;
}

char *explain_nesting_refusal(const struct policy *policy, const struct plan *plan,
			      const char *command_line)
{
	AUTO_FREE char *program = xstrndup(command_line, strcspn(command_line, " "));

	SETTINGS_EACH(probe, &policy->settings, KEY_NESTS_PROBE)
		if (text_ends(command_line, probe->value))
			return NULL;
	return xasprintf("%s was refused a sandbox or a container of its own; if it needs that, %s",
			 path_base(program), remedy(plan));
}
