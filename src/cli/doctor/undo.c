#include "cli/doctor/undo.h"

#include <inttypes.h>

#include "base/path.h"
#include "cli/doctor/output.h"
#include "policy/limits.h"
#include "run/saves_process.h"

static void check_store(const struct project *project)
{
	static const char text[] = "the latest save for undo is whole";
	AUTO_FREE char *dir = path_join(project->state.dir, STORE_DIR);
	AUTO_SAVES_PROCESS struct saves_process saves = { .repo = &project->repo,
							  .state = &project->state,
							  .name = "projbox-read" };
	struct error err;

	if (!file_exists(dir))
		return;
	int result =
		saves_process_start(&saves, CHECKOUT_VERIFY_SAVE, &(struct strv){ 0 }, -1, &err);
	if (result == 0)
		result = confined_await(&saves.process, -1, &err);
	if (result)
		doctor_say(result < 0 ? "FAIL" : "ok", text, NULL);
	if (result < 0) {
		doctor_detail("", err.text);
		doctor_detail("cure: ", "to start a new store: projbox forget");
	}
}

void doctor_check_undo(const struct project *project, const struct policy *policy)
{
	const struct settings *list = &policy->settings;
	AUTO_FREE char *limits = xasprintf("processes = %" PRIu64 ", tmp = %" PRIu64 "M",
					   limits_get(list, KEY_PROCESSES).value,
					   limits_get(list, KEY_TMP).value / MIB);

	if (limits_undo_keep(list))
		check_store(project);
	else
		doctor_say("note", "Runs cannot be undone, since [undo] keep is 0.", NULL);
	doctor_say("note", "[limits] has", limits);
}
