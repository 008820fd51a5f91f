#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const struct verdict verdict_unlisted = { .reason = REASON_UNLISTED,
					  .rule = "default deny",
					  .source = "built-in" };

const char *const push_actions[] = { "create", "update", "delete", "option" };

struct verdict verdict_by_rule(enum reason reason, const struct host_rule *rule)
{
	return (struct verdict){ reason,
				 rule->text,
				 rule->source,
				 (enum layer)rule->layer,
				 rule->pattern.kind == PATTERN_NAME,
				 &rule->pattern,
				 NULL };
}

bool verdict_refuses(const struct verdict *verdict)
{
	return verdict->reason != REASON_ALLOWED && verdict->reason != REASON_PENDING;
}

char *verdict_grant(const char *option, const char *value, bool is_live)
{
	AUTO_FREE char *word = text_shell_word(value);

	return xasprintf("to allow it%s, run outside the sandbox: projbox allow %s%s%s",
			 is_live ? "" : " from the next launch", option, *option ? " " : "", word);
}

static char *allow_command(const struct target *target)
{
	AUTO_FREE char *pattern = target_as_pattern(target);

	return verdict_grant("", pattern, true);
}

/* To allow the denied pattern itself could open far more than the target, or not the target. */
static char *lift_command(const struct verdict *verdict, const struct target *target)
{
	AUTO_FREE char *denied = pattern_format(verdict->pattern);
	AUTO_FREE char *wanted = target_as_pattern(target);
	AUTO_FREE char *denied_word = text_shell_word(denied);
	AUTO_FREE char *wanted_word = text_shell_word(wanted);
	AUTO_FREE char *removal =
		verdict->layer == LAYER_RULES && !strcmp(denied, wanted)
			? xstrdup("")
			: xasprintf("projbox deny%s --remove %s && ",
				    verdict->layer == LAYER_USER ? " --global" : "", denied_word);

	return xasprintf("to lift it, run outside the sandbox: %sprojbox allow %s", removal,
			 wanted_word);
}

static char *guard_remedy(const struct target *target, const struct address *address)
{
	struct target named = *target;

	if (!address && target->is_address)
		address = &target->address;
	enum address_class class = address ? address_classify(address, NULL) : ADDRESS_LOOPBACK;
	if (class == ADDRESS_UNROUTABLE)
		return xstrdup("no rule can allow such an address; use the host's real one");
	if (address && class != ADDRESS_PRIVATE)
		address_format(address, named.host);
	return allow_command(&named);
}

char *verdict_remedy(const struct verdict *verdict, const struct target *target,
		     const struct address *address)
{
	if (!verdict_refuses(verdict))
		return xstrdup("");
	if (verdict->layer == LAYER_FLAG)
		return xasprintf("only a change to the flag in LaunchDarkly can lift this%s%s",
				 verdict->note ? "; its note says: " : "",
				 verdict->note ? verdict->note : "");
	if (verdict->reason == REASON_GUARDED)
		return guard_remedy(target, address);
	if (verdict->reason == REASON_UNLISTED && verdict->note)
		return xasprintf(
			"%s allows it once approved; run outside the sandbox: projbox trust",
			verdict->note);
	if (verdict->layer == LAYER_SYSTEM)
		return xasprintf("ask whoever manages this machine, who set that at %s",
				 verdict->source);
	if (verdict->reason == REASON_UNLISTED)
		return allow_command(target);
	if (verdict->layer == LAYER_OPTIONS)
		return xasprintf("start projbox without that %s", verdict->source);
	if (verdict->layer == LAYER_APPROVAL)
		return xstrdup(
			"the line has left .agentbox.ini; to accept that, run: projbox trust");
	if ((verdict->layer == LAYER_RULES || verdict->layer == LAYER_USER) &&
	    verdict->reason == REASON_DENIED && verdict->pattern)
		return lift_command(verdict, target);
	return xasprintf("change '%s' at %s%s", verdict->rule, verdict->source,
			 verdict->layer == LAYER_REPO ? ", then run: projbox trust" : "");
}

void push_verdict_release(struct push_verdict *verdict)
{
	free(verdict->rule);
	free(verdict->source);
	free(verdict->remedy);
}
