#include "cli/doctor/undo.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/path.h"
#include "checkout/undo/saves.h"
#include "cli/doctor/output.h"
#include "policy/limits.h"

static int check_save(const struct save *save, struct store *store, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };
	struct content content;

	if (save->problem) {
		*err = *save->problem;
		return -1;
	}
	store->id_len = save->id_len;
	if (snapshot_load(&snapshot, store, &save->start, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, &snapshot) {
		if (entry->place != PLACE_STORE)
			continue;
		if (store_verify(store, &entry->id, &content, err) < 0)
			return -1;
		close(content.fd);
	}
	return 0;
}

static void check_store(const struct project *project)
{
	static const char text[] = "the latest save for undo is whole";
	AUTO_FREE char *dir = path_join(project->state.dir, STORE_DIR);
	AUTO_STORE struct store store = STORE_INIT;
	AUTO_SAVES struct saves saves = { 0 };
	struct error err;

	if (!file_exists(dir))
		return;
	int result = store_open(&store, &project->state, SHA1_LEN, &err);
	if (result == 0)
		saves_list(&saves, &store);
	if (saves.len)
		result = check_save(saves.items, &store, &err);
	if (saves.len || result < 0)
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
