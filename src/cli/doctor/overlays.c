#include "cli/doctor/overlays.h"

#include "base/path.h"
#include "cli/doctor/output.h"
#include "sandbox/overlays.h"

void doctor_note_overlays(struct plan *plan)
{
	AUTO_STRV struct strv working = { 0 };

	sandbox_try_overlays(plan, true);
	for (size_t i = 0; i < plan->rule_count; i++)
		if (plan->rules[i].access == ACCESS_COPY)
			strv_take(&working, path_pretty(plan->rules[i].path, plan->home));
	AUTO_FREE char *list = strv_join(&working, ", ");
	if (working.len)
		doctor_say("ok", "tools' directories are copy-on-write", list);
	else
		doctor_say("note", "No directory is copy-on-write, so tools get private caches.",
			   NULL);
	for (size_t i = 0; i < plan->rule_count; i++) {
		const char *why = plan->rules[i].overlay_refusal;
		AUTO_STRV struct strv refused = { 0 };

		/* One line for each reason. */
		for (size_t j = i; why && j < plan->rule_count; j++)
			if (plan->rules[j].overlay_refusal == why) {
				strv_take(&refused, path_pretty(plan->rules[j].path, plan->home));
				plan->rules[j].overlay_refusal = NULL;
			}
		AUTO_FREE char *dirs = strv_join(&refused, ", ");
		AUTO_FREE char *text =
			why ? xasprintf("These are not copy-on-write, since %s", why) : NULL;
		if (text)
			doctor_say("note", text, dirs);
	}
}
