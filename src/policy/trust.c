#include "policy/trust.h"

#include <string.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/parse.h"
#include "policy/seed.h"

#define APPROVAL_MAX_BYTES (32 * MIB)
#define APPROVAL_SOURCE "approved " POLICY_FILE

int trust_read_proposal(struct settings *proposal, const struct project *project, struct error *err)
{
	if (parse_policy_file(proposal, project->policy_file, POLICY_FILE, LAYER_REPO, err) < 0)
		return -1;
	seed_proposals(proposal, project);
	return 0;
}

char *trust_approval_path(const struct project *project)
{
	return path_join(project->state.dir, "approval.json");
}

static int add_stored(struct settings *approval, const json_t *document, struct error *err)
{
	const json_t *lines = json_object_get(document, "settings"), *line;
	size_t i;

	if (json_integer_value(json_object_get(document, "format")) != STATE_FORMAT ||
	    !json_is_array(lines))
		return error_set(err, "it is not an approval of format %d", STATE_FORMAT);
	json_array_foreach(lines, i, line) {
		int id = keys_find(json_text(line, "section"), json_text(line, "key"), err);

		if (id < 0 || settings_add(approval, id, json_text(line, "value"), APPROVAL_SOURCE,
					   LAYER_APPROVAL, err) < 0)
			return -1;
	}
	return 0;
}

int trust_read_approval(struct settings *approval, const struct project *project, struct error *err)
{
	AUTO_FREE char *path = trust_approval_path(project);
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, path, APPROVAL_MAX_BYTES, err) < 0)
		return file_was_missing(err) ? 0 : -1;
	AUTO_JSON json_t *document =
		json_loadb(buf_str(&text), text.len, JSON_REJECT_DUPLICATES, NULL);
	if (add_stored(approval, document, err) == 0)
		return 0;
	error_at(err, path);
	return error_hint(err, "start afresh with 'projbox trust --revoke', then 'projbox trust'");
}

static int store(const struct project *project, const struct settings *approval, struct error *err)
{
	AUTO_FREE char *path = trust_approval_path(project);
	AUTO_JSON json_t *document = json_pack("{si s[]}", "format", STATE_FORMAT, "settings");
	AUTO_BUF struct buf text = { 0 };

	SETTINGS_EACH(setting, approval, KEY_ANY) {
		json_t *line = json_pack("{ss ss}", "section", keys[setting->key].section, "key",
					 keys[setting->key].name);

		json_set_text(line, "value", setting->value);
		json_array_append_new(json_object_get(document, "settings"), line);
	}
	AUTO_FREE char *dumped = json_dumps(document, 0);
	buf_addf(&text, "%s\n", dumped);
	if (text.len > APPROVAL_MAX_BYTES)
		return error_set(err, "%s would grow past 32 MiB", path);
	return file_replace(path, &text, 0600, err);
}

int trust_approve(const struct project *project, const struct settings *proposal, struct error *err)
{
	AUTO_CLOSE int lock = state_lock(&project->state, err);

	return lock < 0 ? -1 : store(project, proposal, err);
}

/* A set of lines, for which a JSON object serves as the hash table. True if the line was in it. */
static bool mark(json_t *set, const struct setting *setting, bool add)
{
	AUTO_FREE char *line = xasprintf("%d %s", setting->key, setting->value);
	bool present = json_object_get(set, line) != NULL;

	if (add)
		json_object_set_new_nocheck(set, line, json_true());
	return present;
}

static json_t *set_of(const struct settings *list)
{
	json_t *set = json_object();

	SETTINGS_EACH(setting, list, KEY_ANY)
		mark(set, setting, true);
	return set;
}

static bool restricts(const struct setting *setting)
{
	return keys_trust(setting->key, setting->value) == TRUST_RESTRICTION;
}

int trust_keep_restrictions(const struct project *project, const struct settings *proposal,
			    struct error *err)
{
	AUTO_SETTINGS struct settings approval = { 0 };
	AUTO_CLOSE int lock = state_lock(&project->state, err);

	if (lock < 0 || trust_read_approval(&approval, project, err) < 0)
		return -1;
	AUTO_JSON json_t *approved = set_of(&approval);
	size_t before = approval.len;
	SETTINGS_EACH(setting, proposal, KEY_ANY)
		if (restricts(setting) && !mark(approved, setting, true))
			settings_copy(&approval, setting);
	return approval.len == before ? 0 : store(project, &approval, err);
}

/* A line that only repeats what holds anyway is not worth a question. */
static bool changes_nothing(const struct settings *effective, const struct setting *setting)
{
	if (keys[setting->key].choices)
		return settings_is(effective, setting->key, setting->value);
	return keys[setting->key].restricting && text_among(setting->value, "auto default") &&
	       !settings_last(effective, setting->key);
}

/* The agent could reorder or remove the values of a key that has one, so only the last counts. */
static void copy_final(struct settings *final, const struct settings *list)
{
	const struct setting *last[KEY_COUNT] = { 0 };

	SETTINGS_EACH(setting, list, KEY_ANY)
		last[setting->key] = setting;
	SETTINGS_EACH(setting, list, KEY_ANY)
		if (keys[setting->key].shape != SHAPE_ONE || restricts(setting) ||
		    setting == last[setting->key])
			settings_copy(final, setting);
}

/* Of the approved lines that the file no longer has, adds those of one kind. */
static void add_dropped(struct settings *effective, struct waiting *waiting,
			const struct settings *approval, json_t *proposed, enum key_trust kind)
{
	SETTINGS_EACH(setting, approval, KEY_ANY) {
		if (keys_trust(setting->key, setting->value) != kind ||
		    mark(proposed, setting, true))
			continue;
		settings_copy(effective, setting);
		settings_copy(&waiting->removed, setting);
	}
}

static void weigh(struct settings *effective, struct waiting *waiting,
		  const struct settings *proposal, const struct settings *approval)
{
	AUTO_JSON json_t *proposed = set_of(proposal);
	AUTO_JSON json_t *approved = set_of(approval);
	AUTO_SETTINGS struct settings unapproved = { 0 };

	SETTINGS_EACH(setting, proposal, KEY_ANY) {
		if (restricts(setting))
			continue;
		if (!mark(approved, setting, false))
			settings_copy(&unapproved, setting);
		else
			settings_copy(effective, setting);
	}
	add_dropped(effective, waiting, approval, proposed, TRUST_AS_APPROVED);
	/* Restrictions go last, so that they win where a key has one value. */
	SETTINGS_EACH(setting, proposal, KEY_ANY)
		if (restricts(setting))
			settings_copy(effective, setting);
	add_dropped(effective, waiting, approval, proposed, TRUST_RESTRICTION);
	SETTINGS_EACH(setting, &unapproved, KEY_ANY)
		if (!mark(approved, setting, true) && !changes_nothing(effective, setting))
			settings_copy(&waiting->added, setting);
}

void trust_weigh(struct settings *effective, struct waiting *waiting,
		 const struct settings *proposal, const struct settings *approval)
{
	AUTO_SETTINGS struct settings proposed = { 0 };
	AUTO_SETTINGS struct settings approved = { 0 };

	copy_final(&proposed, proposal);
	copy_final(&approved, approval);
	weigh(effective, waiting, &proposed, &approved);
}
