#include "cli/doctor/lend.h"

#include "cli/doctor/output.h"
#include "monitor/explain/explain.h"
#include "monitor/lend/lend.h"

void doctor_check_lending(const struct project *project, const struct policy *policy)
{
	for (enum key_id key = KEY_LEND_SIGNING; lend_is_key(key); key++) {
		if (!lend_is_on(policy, key))
			continue;
		AUTO_JSON json_t *answer = explain_lend(project, policy, policy, keys[key].name);
		AUTO_FREE char *text = xasprintf("%s (%s)", json_text(answer, "rule"),
						 json_text(answer, "source"));
		const json_t *note;
		size_t i;

		doctor_say("note", text, NULL);
		json_array_foreach(json_object_get(answer, "notes"), i, note)
			doctor_detail("", json_string_value(note));
	}
}
