#include "policy/config/trust.h"

#include <string.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/config/parse.h"
#include "policy/seed/seed.h"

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
	const json_t *lines = json_object_get(document, "settings");

	if (json_int(document, "format") != STATE_FORMAT || !json_is_array(lines))
		return error_set(err, "it is not an approval of format %d", STATE_FORMAT);
	JSON_EACH(line, lines) {
		int id = keys_find(json_text(line, "section"), json_text(line, "key"), err);
		char *value = id < 0 ? NULL : keys_check_value(id, json_text(line, "value"), err);

		if (!value)
			return -1;
		struct setting *added =
			settings_take(approval, id, value, APPROVAL_SOURCE, LAYER_APPROVAL);
		added->is_stored = true;
		added->is_kept = json_is_true(json_object_get(line, "kept"));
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
		if (setting->is_kept)
			json_object_set_new(line, "kept", json_true());
		json_array_append_new(json_object_get(document, "settings"), line);
	}
	json_add_line(&text, document, 0);
	if (text.len > APPROVAL_MAX_BYTES)
		return error_set(err, "%s would grow past 32 MiB", path);
	return file_replace(path, &text, 0600, err);
}

int trust_approve(const struct project *project, const struct settings *proposal, struct error *err)
{
	AUTO_CLOSE int lock = state_lock(&project->state, err);

	return lock < 0 ? -1 : store(project, proposal, err);
}

/*
 * A set of lines is a JSON object of their texts, as no two keys of a repository's share a name.
 * Jansson's hash is seeded at random, which matters as the agent chooses them.
 */
static bool lineset_has(const json_t *set, const struct setting *setting)
{
	return json_object_get(set, setting->text);
}

/* Returns false if the set had the line already. */
static bool lineset_add(json_t *set, const struct setting *setting)
{
	if (lineset_has(set, setting))
		return false;
	json_object_set_new_nocheck(set, setting->text, json_true());
	return true;
}

static bool restricts(const struct setting *setting)
{
	return keys_trust(setting->key, setting->value) == TRUST_RESTRICTION;
}

bool trust_add_restrictions(struct settings *list, const struct settings *proposal,
			    const struct settings *known)
{
	AUTO_JSON json_t *seen = json_object();
	AUTO_SETTINGS struct settings added = { 0 };
	size_t lines = list->len, bytes = 0;

	SETTINGS_EACH(setting, known, KEY_ANY) {
		lineset_add(seen, setting);
		lines += setting->is_kept;
		bytes += setting->is_kept ? strlen(setting->value) : 0;
	}
	SETTINGS_EACH(setting, list, KEY_ANY) {
		lineset_add(seen, setting);
		bytes += strlen(setting->value);
	}
	SETTINGS_EACH(setting, proposal, KEY_ANY) {
		if (!restricts(setting) || !lineset_add(seen, setting))
			continue;
		bytes += strlen(setting->value);
		if (++lines > TRUST_KEPT_LINES || bytes > TRUST_KEPT_BYTES)
			return false;
		settings_copy(&added, setting)->is_kept = true;
	}
	settings_copy_all(list, &added);
	return true;
}

int trust_keep_restrictions(const struct project *project, const struct settings *proposal,
			    struct error *err)
{
	AUTO_SETTINGS struct settings approval = { 0 };
	AUTO_SETTINGS struct settings added = { 0 };
	AUTO_CLOSE int lock = state_lock(&project->state, err);

	if (lock < 0 || trust_read_approval(&approval, project, err) < 0)
		return -1;
	if (!trust_add_restrictions(&added, proposal, &approval))
		return 1;
	settings_copy_all(&approval, &added);
	return added.len ? store(project, &approval, err) : 0;
}

/* A line that only repeats what holds anyway is not worth a question. */
static bool changes_nothing(const struct settings *effective, const struct setting *setting)
{
	if (keys[setting->key].choices)
		return settings_is(effective, setting->key, setting->value);
	return keys[setting->key].restricting && text_among(setting->value, "auto default") &&
	       !settings_last(effective, setting->key);
}

/*
 * Returns the effective lines, and adds them to `seen`. For a key with one value only the last line
 * is kept, or the agent could choose among them by reordering. Repeated lines are dropped, as some
 * are costly to load, except for `set`, where order matters.
 */
static struct settings final_lines(const struct settings *list, json_t *seen)
{
	struct settings final = { 0 };
	const struct setting *last[KEY_COUNT] = { 0 };

	SETTINGS_EACH(setting, list, KEY_ANY)
		last[setting->key] = setting;
	SETTINGS_EACH(setting, list, KEY_ANY) {
		if (keys[setting->key].shape == SHAPE_ONE && !restricts(setting) &&
		    setting != last[setting->key])
			continue;
		if (lineset_add(seen, setting) || setting->key == KEY_SET)
			settings_copy(&final, setting);
	}
	return final;
}

/* Of the approved lines that the file no longer has, adds those of one kind. */
static void add_dropped(struct settings *effective, struct waiting *waiting,
			const struct settings *approval, const json_t *proposed,
			enum key_trust kind)
{
	SETTINGS_EACH(setting, approval, KEY_ANY) {
		if (keys_trust(setting->key, setting->value) != kind ||
		    lineset_has(proposed, setting))
			continue;
		settings_copy(effective, setting);
		settings_copy(&waiting->removed, setting);
	}
}

void trust_weigh(struct settings *effective, struct waiting *waiting,
		 const struct settings *proposal, const struct settings *approval)
{
	AUTO_JSON json_t *proposed = json_object(), *approved = json_object();
	AUTO_SETTINGS struct settings asked = final_lines(proposal, proposed);
	AUTO_SETTINGS struct settings granted = final_lines(approval, approved);

	SETTINGS_EACH(setting, &asked, KEY_ANY)
		if (!restricts(setting) && lineset_has(approved, setting))
			settings_copy(effective, setting);
	add_dropped(effective, waiting, &granted, proposed, TRUST_AS_APPROVED);
	/* Restrictions go last, so that they win where a key has one value. */
	SETTINGS_EACH(setting, &asked, KEY_ANY)
		if (restricts(setting))
			settings_copy(effective, setting);
	add_dropped(effective, waiting, &granted, proposed, TRUST_RESTRICTION);
	SETTINGS_EACH(setting, &asked, KEY_ANY)
		if (!restricts(setting) && lineset_add(approved, setting) &&
		    !changes_nothing(effective, setting))
			settings_copy(&waiting->added, setting);

	/* Lines from --trust last for one run, so only stored lines count towards the limit. */
	AUTO_SETTINGS struct settings added = { 0 };
	struct settings stored = *approval;
	while (stored.len && !stored.items[stored.len - 1].is_stored)
		stored.len--;
	waiting->is_over_bound = !trust_add_restrictions(&added, proposal, &stored);
	/* These restrictions could not be stored, so lock the file that has them. */
	if (waiting->is_over_bound)
		settings_add(effective, KEY_READONLY, POLICY_FILE,
			     "too many restrictions wait for 'projbox trust'", LAYER_APPROVAL,
			     IGNORE_ERROR);
}
