#include "report/events.h"

#include "base/text.h"
#include "policy/clone.h"
#include "policy/variables.h"

void events_add_rule(json_t *list, const struct setting *line)
{
	json_t *entry = json_object();

	json_set_text(entry, "rule", line->text);
	json_set_text(entry, "source", line->source);
	json_array_append_new(list, entry);
}

/* Connections are logged with their rules. Nothing else would show how far files were opened. */
static json_t *describe_grants(const struct policy *policy)
{
	json_t *lines = json_array();

	SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
		if (setting->layer != LAYER_PRESET &&
		    text_among(keys[setting->key].name, "write read socket device pass state"))
			events_add_rule(lines, setting);
	return lines;
}

void events_log_start(struct journal *journal, const struct project *project,
		      const struct policy *policy, const struct plan *plan)
{
	json_t *event = journal_event(journal, "start");

	/* Arguments may hold a prompt or a token. */
	json_set_text(event, "command", project->options->command[0]);
	json_set_text(event, "agent", project->agent ? project->agent->name : NULL);
	json_set_text(event, "worktree", plan->root);
	json_set_text(event, "clone", plan->clone ? plan->clone->name : NULL);
	json_set_text(event, "projbox", PROJBOX_VERSION);
	json_object_set_new(event, "trust", json_boolean(project->options->trust));
	json_object_set_new(event, "auto", json_boolean(project->options->automatic));
	json_object_set_new(event, "grants", describe_grants(policy));
	json_object_set_new(event, "dropped", variables_dropped(&policy->settings));
	journal_add(journal, event);
}

void events_log_exit(struct journal *journal, int status, const char *message)
{
	json_t *event = journal_event(journal, "exit");

	json_object_set_new(event, "status", json_integer(status));
	json_set_text(event, "message", message);
	journal_add(journal, event);
	journal_flush(journal);
}

bool event_target(struct target *target, const json_t *event)
{
	return target_read(target, json_text(event, "host"), (int)json_int(event, "port"));
}

char *event_authority(const json_t *event)
{
	return url_authority(json_text(event, "host"), (int)json_int(event, "port"));
}
