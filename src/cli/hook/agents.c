/*
 * Agents' settings are JSON that may hold comments, so they are edited as text. Positions come
 * from a copy in which the comments are blanked.
 */

#include <string.h>

#include "base/json_pick.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/hook/hook.h"
#include "repo/hooks.h"

#define SETTINGS_MAX_BYTES (4 * MIB)
#define SPACE " \t\r\n"
#define BOM "\xef\xbb\xbf"

struct document {
	struct buf text;
	char *bare; /* text, with spaces in place of comments */
};

/* An element of an array, or a member of an object, by its offsets. */
struct item {
	size_t start, value, end;
};

/* The containers round a hook: {"hooks": {EVENT: [{"hooks": [HOOK]}]}} */
enum depth { IN_SETTINGS, IN_HOOKS, IN_EVENT, IN_GROUP, IN_LIST };

static void blank_comments(struct document *doc)
{
	mem_replace(&doc->bare, xstrdup(buf_str(&doc->text)));
	if (text_after(doc->bare, BOM))
		memset(doc->bare, ' ', strlen(BOM));
	json_blank_comments(doc->bare);
}

static void splice(struct document *doc, size_t from, size_t to, const char *text)
{
	struct buf edited = { 0 };

	buf_add(&edited, buf_str(&doc->text), from);
	buf_addf(&edited, "%s%s", text, buf_str(&doc->text) + to);
	buf_move(&doc->text, &edited);
	blank_comments(doc);
}

static size_t skip(const struct document *doc, size_t at, const char *characters)
{
	return at + strspn(doc->bare + at, characters);
}

/* Parses the value at *at, in a document that is known to be valid, and moves past it. */
static json_t *read_value(const struct document *doc, size_t *at)
{
	json_error_t where;
	json_t *value = json_loads(doc->bare + *at,
				   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL |
					   JSON_DECODE_INT_AS_REAL,
				   &where);

	*at += (size_t)where.position;
	return value;
}

/* Moves to a container's next item, with that key unless it is NULL. A zeroed item starts. */
static bool next_item(const struct document *doc, size_t container, const char *key,
		      struct item *item)
{
	for (bool found = false; !found;) {
		size_t at = item->start =
			skip(doc, item->end ? item->end : container + 1, SPACE ",");

		if (strchr("]}", doc->bare[at]))
			return false;
		AUTO_JSON json_t *name = doc->bare[container] == '{' ? read_value(doc, &at) : NULL;
		item->value = item->end = skip(doc, at, SPACE ":");
		json_decref(read_value(doc, &item->end));
		found = !key || (name && !strcmp(json_string_value(name), key));
	}
	return true;
}

/* Finds a member whose value opens with that bracket. Returns 1, 0 if it is missing, or -1. */
static int find_member(const struct document *doc, size_t object, const char *key, char bracket,
		       struct item *item)
{
	*item = (struct item){ 0 };
	if (doc->bare[object] != '{' || !next_item(doc, object, key, item))
		return 0;
	return doc->bare[item->value] == bracket ? 1 : -1;
}

/* Fills in the items that lead to the guard's hook, one for each depth. */
static bool find_guard(const struct document *doc, const char *event, struct item path[])
{
	if (find_member(doc, skip(doc, 0, SPACE), "hooks", '{', &path[IN_SETTINGS]) != 1 ||
	    find_member(doc, path[IN_SETTINGS].value, event, '[', &path[IN_HOOKS]) != 1)
		return false;
	path[IN_EVENT] = (struct item){ 0 };
	while (next_item(doc, path[IN_HOOKS].value, NULL, &path[IN_EVENT])) {
		if (find_member(doc, path[IN_EVENT].value, "hooks", '[', &path[IN_GROUP]) != 1)
			continue;
		path[IN_LIST] = (struct item){ 0 };
		while (next_item(doc, path[IN_GROUP].value, NULL, &path[IN_LIST])) {
			size_t at = path[IN_LIST].value;
			AUTO_JSON json_t *hook = read_value(doc, &at);

			if (strstr(json_text(hook, "command"), "/" HOOKS_GUARD))
				return true;
		}
	}
	return false;
}

static void remove_item(struct document *doc, const struct item *item)
{
	size_t after = skip(doc, item->end, SPACE), before = item->start, from = item->start;

	while (strchr(SPACE, doc->bare[before - 1]))
		before--;
	/* The line break before it goes too, unless that ends a comment. */
	while (strchr(SPACE, doc->text.data[from - 1]))
		from--;
	if (from != before)
		from = item->start;
	bool last = doc->bare[after] != ',';
	if (!last)
		splice(doc, after, after + 1, "");
	splice(doc, from, item->end, "");
	if (last && doc->bare[before - 1] == ',')
		splice(doc, before - 1, before, "");
}

/* Whether outer holds inner alone. One that we made also has it straight after the bracket. */
static bool holds_only(const struct document *doc, const struct item *outer,
		       const struct item *inner, bool made_by_us)
{
	return (made_by_us ? outer->value + 1 : skip(doc, outer->value + 1, SPACE)) ==
		       inner->start &&
	       skip(doc, inner->end, SPACE) + 1 == outer->end;
}

static void remove_guard(struct document *doc, const char *event)
{
	for (struct item path[IN_LIST + 1]; find_guard(doc, event, path);) {
		int depth = IN_LIST;

		if (holds_only(doc, &path[IN_GROUP], &path[IN_LIST], false))
			for (depth = IN_EVENT; depth > IN_SETTINGS; depth--)
				if (!holds_only(doc, &path[depth - 1], &path[depth], true))
					break;
		remove_item(doc, &path[depth]);
	}
}

static void insert_first(struct document *doc, size_t container, enum depth depth, const char *item)
{
	bool alone = strchr("]}", doc->bare[skip(doc, container + 1, SPACE)]) != NULL;
	AUTO_FREE char *line = xasprintf("%s%*s%s%s", strchr(doc->bare, '\r') ? "\r\n" : "\n",
					 2 * ((int)depth + 1), "", item, alone ? "" : ",");

	splice(doc, container + 1, container + 1, line);
}

static int add_guard(struct document *doc, const char *event, const char *command,
		     struct error *err)
{
	AUTO_JSON json_t *value =
		json_pack("{s[{ss ss}]}", "hooks", "type", "command", "command", command);
	size_t root = skip(doc, 0, SPACE);
	struct item hooks, groups;
	int has_hooks = find_member(doc, root, "hooks", '{', &hooks);
	int has_event = has_hooks == 1 ? find_member(doc, hooks.value, event, '[', &groups) : 0;

	if (!value)
		return error_set(err, "the path of projbox's state directory is not UTF-8");
	if (has_hooks < 0 || has_event < 0)
		return error_set(err, "\"hooks\" is not an object with a list for \"%s\"", event);
	AUTO_FREE char *group = json_dumps(value, 0);
	AUTO_FREE char *member = xasprintf("\"%s\": [%s]", event, group);
	AUTO_FREE char *whole = xasprintf("\"hooks\": {%s}", member);
	if (has_event)
		insert_first(doc, groups.value, IN_EVENT, group);
	else if (has_hooks)
		insert_first(doc, hooks.value, IN_HOOKS, member);
	else
		insert_first(doc, root, IN_SETTINGS, whole);
	return 0;
}

static int load(struct document *doc, const char *path, struct error *err)
{
	json_error_t fault;

	if (file_read(&doc->text, path, SETTINGS_MAX_BYTES, err) < 0 && !file_was_missing(err))
		return -1;
	if (strlen(buf_str(&doc->text)) < doc->text.len)
		return error_set(err, "%s is not UTF-8 text", path);
	blank_comments(doc);
	if (!doc->bare[skip(doc, 0, SPACE)])
		splice(doc, 0, text_after(buf_str(&doc->text), BOM) ? strlen(BOM) : 0, "{\n}\n");
	AUTO_JSON json_t *settings = json_loads(
		doc->bare, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
		&fault);
	if (json_is_object(settings))
		return 0;
	error_set(err, "%s:%d: %s", path, settings ? 1 : fault.line,
		  settings ? "the settings are not a JSON object" : fault.text);
	return error_hint(err, "it was left as it is; mend it and run this again");
}

char *hook_agent_path(const struct value_parts *agent, const char *home)
{
	const char *moved = env_value(agent->words.items[HOOK_VARIABLE]);
	AUTO_FREE char *dir = path_expand(moved ? moved : "~", home, home);

	return path_join(dir, moved ? agent->words.items[HOOK_MOVED_FILE]
				    : agent->words.items[HOOK_FILE]);
}

bool hook_agent_has(const struct value_parts *agent, const char *home)
{
	AUTO_FREE char *path = hook_agent_path(agent, home);
	struct document doc = { 0 };
	struct item found[IN_LIST + 1];

	return load(&doc, path, IGNORE_ERROR) == 0 &&
	       find_guard(&doc, agent->words.items[HOOK_EVENT], found);
}

int hook_agent_set(const struct value_parts *agent, const char *home, const char *command,
		   struct error *err)
{
	AUTO_FREE char *path = hook_agent_path(agent, home);
	struct document doc = { 0 };

	if (load(&doc, path, err) < 0)
		return -1;
	AUTO_FREE char *before = xstrdup(doc.text.data);
	remove_guard(&doc, agent->words.items[HOOK_EVENT]);
	if (command && add_guard(&doc, agent->words.items[HOOK_EVENT], command, err) < 0) {
		error_at(err, path);
		return error_hint(err, "it was left as it is; mend it and run this again");
	}
	return strcmp(before, doc.text.data) ? file_replace(path, &doc.text, 0600, err) : 0;
}
