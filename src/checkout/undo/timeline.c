/* `projbox changes --list`: the saves, and what each step of theirs changed. */
#include "checkout/undo/summary.h"

#include <string.h>
#include <time.h>

#include "base/output.h"
#include "checkout/undo/steps.h"

#define PATHS_SHOWN 3

char *summary_name(const struct save *save, const struct checkpoint *checkpoint)
{
	return checkpoint->number ? xasprintf("%s.%lld", save->run, (long long)checkpoint->number)
				  : xstrdup(save->run);
}

const char *summary_author(enum author author)
{
	return author == AUTHOR_AGENT ? "agent" : author == AUTHOR_USER ? "user" : NULL;
}

char *summary_time(int64_t seconds)
{
	char text[32] = "";
	struct tm local;

	if (localtime_r(&(time_t){ (time_t)seconds }, &local))
		strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S", &local);
	return xstrdup(text);
}

static json_t *describe(const struct save *save, const struct step *step)
{
	static const char *const kinds[] = { "launch", "timed", "before tool", "after tool",
					     "end" };
	const struct checkpoint *checkpoint = step->to;
	AUTO_FREE char *name = xasprintf("%s.%lld", save->run, (long long)checkpoint->number);
	AUTO_STRV struct strv paths = { 0 };
	json_int_t count = 0;

	for (size_t i = 0; i < step->count; i++) {
		const struct entry *entry = change_entry(&step->files[i]);

		if (entry->kind != ENTRY_DIR && !entry_is_in_git_dir(entry) &&
		    count++ < PATHS_SHOWN)
			strv_add(&paths, entry->path);
	}
	json_t *object =
		json_pack("{sI ss sb sI so sb}", "time", (json_int_t)checkpoint->time, "kind",
			  kinds[checkpoint->kind], "ends_turn", checkpoint->ends_turn, "files",
			  count, "paths", json_from_strv(&paths), "refs", step->changes_refs);
	json_set_text(object, "checkpoint", name);
	json_set_text(object, "by", summary_author(checkpoint->author));
	json_set_text(object, "call", checkpoint->call);
	return object;
}

json_t *summary_of_save(const struct save *save, const struct store *store)
{
	AUTO_STEP struct step step = { 0 };
	json_t *object = json_object();

	json_set_text(object, "run", save->run);
	if (save->problem) {
		json_set_text(object, "problem", save->problem->text);
		return object;
	}
	json_object_set_new(object, "started", json_integer(save->time));
	json_set_text(object, "command", save->command);
	json_set_text(object, "undoes", save->undoes);
	json_set_text(object, "worktree", save->root);
	json_object_set_new(object, "ended", json_boolean(id_is_set(&save->end)));
	if (id_is_set(&save->end))
		json_object_set_new(object, "changed", json_boolean(save->changed));
	if (!store || step_start(&step, store, save, save->checkpoints, IGNORE_ERROR) < 0)
		return object;
	json_t *list = json_array();
	do
		json_array_append_new(list, describe(save, &step));
	while (step_next(&step, NULL, IGNORE_ERROR) > 0);
	json_object_set_new(object, "checkpoints", list);
	return object;
}

static void print_checkpoint(const json_t *checkpoint)
{
	AUTO_FREE char *when = summary_time(json_int(checkpoint, "time"));
	const char *by = json_text(checkpoint, "by"), *call = json_text(checkpoint, "call");
	const char *kind = json_text(checkpoint, "kind");
	long long more = json_int(checkpoint, "files") - PATHS_SHOWN;
	AUTO_STRV struct strv changed = { 0 };

	JSON_EACH(path, json_object_get(checkpoint, "paths"))
		strv_add(&changed, json_string_value(path));
	if (more > 0)
		strv_take(&changed, xasprintf("%lld more", more));
	if (json_is_true(json_object_get(checkpoint, "refs")))
		strv_add(&changed, "git's refs");
	AUTO_FREE char *list = strv_join(&changed, ", ");
	/* The call that follows a step of the user's has no part in it. */
	const char *cause = !strcmp(by, "user") && *list    ? "by you"
			    : !strcmp(by, "agent") && *call ? call
							    : kind;
	output_line("  %-17s %s  %s%s%s%s%s", json_text(checkpoint, "checkpoint"), when, cause,
		    *list ? "  (" : "", list, *list ? ")" : "",
		    json_is_true(json_object_get(checkpoint, "ends_turn")) ? "  [end of turn]"
									   : "");
}

void summary_print_save(const json_t *save)
{
	AUTO_FREE char *when = summary_time(json_int(save, "started"));
	const json_t *changed = json_object_get(save, "changed");
	const json_t *checkpoints = json_object_get(save, "checkpoints");
	const char *undone = json_text(save, "undoes");
	const char *ending = json_is_true(changed) ? "" : " (changed nothing)";

	if (*json_text(save, "problem"))
		output_line("%s: %s", json_text(save, "run"), json_text(save, "problem"));
	else
		output_line("%s, %s: %s%s%s%s", json_text(save, "run"), when,
			    json_text(save, "command"), *undone ? " " : "", undone,
			    changed ? ending : " (live, or killed)");
	/* The run's own line stands for a launch and an end with nothing between them. */
	size_t count = json_array_size(checkpoints);
	for (size_t i = changed && count == 2 ? 0 : count; i-- > 1;)
		print_checkpoint(json_array_get(checkpoints, i));
}
