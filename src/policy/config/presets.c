#include "policy/config/presets.h"

#include <string.h>
#include <strings.h>

#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/config/parse.h"
#include "repo/reader.h"

static struct preset *find(const struct presets *presets, const char *name)
{
	PRESETS_EACH(preset, presets)
		if (!strcasecmp(name, preset->name))
			return preset;
	return NULL;
}

static struct preset *preset_for_file(struct presets *presets, const char *path)
{
	const char *base = path_base(path);
	AUTO_FREE char *name = text_lower(xstrndup(base, strlen(base) - strlen(".ini")));
	struct preset *preset = find(presets, name);

	if (!preset) {
		preset = ARRAY_PUSH(presets->items, presets->len);
		preset->name = mem_take(&name);
	}
	return preset;
}

static int apply_includes(const struct presets *presets, struct preset *preset, struct error *err)
{
	AUTO_SETTINGS struct settings included = { 0 };

	SETTINGS_EACH(include, &preset->settings, KEY_INCLUDE) {
		const struct preset *part = presets_named(presets, "part", include->value, err);

		if (!part)
			return error_at(err, include->source);
		SETTINGS_EACH(setting, &part->settings, KEY_ANY)
			if (setting->key != KEY_KIND)
				settings_copy(&included, setting);
	}
	settings_copy_all(&preset->settings, &included);
	return 0;
}

/* A user who has set CODEX_HOME or its like keeps the agent's real state there. */
static void add_moved_state(struct preset *preset)
{
	AUTO_SETTINGS struct settings moved = { 0 };

	SETTINGS_EACH(set, &preset->settings, KEY_STATE_SET) {
		const char *dir = env_value(set->parts->variable);

		if (dir && *dir == '/' && !strcmp(set->parts->text, "${STATE}"))
			settings_add(&moved, KEY_REAL_STATE, dir, set->source, LAYER_PRESET,
				     IGNORE_ERROR);
	}
	settings_copy_all(&preset->settings, &moved);
}

static void add_move(struct moves *moves, const char *usual, const char *value, const char *rest)
{
	if (value && *value == '/')
		*ARRAY_PUSH(moves->items, moves->len) =
			(struct move){ xstrdup(usual), xasprintf("%s%s", value, rest) };
}

static void add_stated(struct moves *moves, const struct value_parts *moved)
{
	const char *value = env_value(moved->variable);
	AUTO_STRV struct strv values = { 0 };

	strv_split(&values, value ? value : "", moved->is_list ? ":" : "");
	STRV_EACH(one, &values)
		add_move(moves, moved->path, one, moved->text);
}

static void add_implied(struct moves *moves, const struct settings *preset,
			const struct value_parts *set)
{
	const char *value = env_value(set->variable);

	if (!value || *set->text != '$' || !strcmp(set->text, "${CACHE}"))
		return;
	SETTINGS_EACH(import, preset, KEY_ANY) {
		if (keys[import->key].group != GROUP_IMPORT)
			continue;
		const char *rest = text_after(import->parts->destination, set->text);
		if (rest && (!*rest || *rest == '/'))
			add_move(moves, import->parts->path, value, rest);
	}
}

/*
 * Adds a preset's `moved` lines. If the preset sets a variable such as PIP_CONFIG_FILE to an
 * imported copy, the user's own value of that variable also relocates the copy's source. The
 * variable of a `fallback` or `pin` line relocates that line's path.
 */
static void add_moves(struct moves *moves, const struct settings *preset)
{
	SETTINGS_EACH(setting, preset, KEY_ANY) {
		const struct value_parts *parts = setting->parts;

		if (setting->key == KEY_MOVED)
			add_stated(moves, parts);
		else if (setting->key == KEY_SET || setting->key == KEY_STATE_SET)
			add_implied(moves, preset, parts);
		else if (setting->key == KEY_FALLBACK || setting->key == KEY_PIN)
			add_move(moves, parts->path, env_value(parts->variable), "");
	}
}

char *move_apply(const struct move *move, const char *usual)
{
	const char *rest = text_after(usual, move->usual);

	return rest && (!*rest || *rest == '/') ? xasprintf("%s%s", move->actual, rest) : NULL;
}

char *relocations_find(const struct moves *moves, const char *usual)
{
	size_t longest = 0;
	char *found = NULL;

	for (size_t i = 0; i < moves->len; i++) {
		const struct move *move = &moves->items[i];
		char *path = strlen(move->usual) > longest ? move_apply(move, usual) : NULL;

		if (path) {
			mem_replace(&found, path);
			longest = strlen(move->usual);
		}
	}
	return found;
}

int presets_load(struct presets *presets, const char *config_dir, bool for_macos, struct error *err)
{
	AUTO_FREE char *user_dir = path_join(config_dir, "presets");
	AUTO_STRV struct strv files = { 0 };

	for (const struct embedded *file = embedded_files; file->name; file++) {
		if (!text_after(file->name, "templates/presets/") ||
		    (!for_macos && text_after(file->name, "templates/presets/macos/")))
			continue;
		struct preset *preset = preset_for_file(presets, file->name);
		AUTO_FREE char *source = xasprintf("preset %s", preset->name);
		if (parse_built_in(&preset->settings, file->text, source, err) < 0)
			return -1;
	}
	dir_list(&files, user_dir);
	STRV_EACH(path, &files)
		if (text_ends(path, ".ini") && *path_base(path) != '.' &&
		    parse_policy_file(&preset_for_file(presets, path)->settings, path, path,
				      LAYER_PRESET, err) < 0)
			return -1;
	PRESETS_EACH(preset, presets) {
		if (apply_includes(presets, preset, err) < 0)
			return -1;
		add_moved_state(preset);
		add_moves(&presets->moves, &preset->settings);
	}
	return 0;
}

static void note_marker(void *context, size_t pattern, const char *dir, const char *tracked)
{
	struct preset *preset = ((void **)context)[pattern];

	if (!preset->detected)
		preset->marker = xstrdup(tracked);
	preset->detected = true;
	if (preset->dirs.len < PRESET_MAX_DIRS)
		strv_add_new(&preset->dirs, dir);
}

int markers_detect(struct presets *presets, const struct repo *repo, const struct strv *dirs,
		   bool in_index, struct error *err)
{
	struct marker_search search = { .dirs = *dirs, .in_index = in_index, .found = note_marker };
	AUTO_FREE void **owners = NULL; /* the preset of each pattern */
	size_t count = 0;

	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(marker, &preset->settings, KEY_MARKER) {
			strv_add(&search.patterns, marker->value);
			*ARRAY_PUSH(owners, count) = preset;
		}
	search.context = owners;
	int result = reader_find_markers(repo, &search, err);
	strv_release(&search.patterns);
	return result;
}

bool preset_is(const struct preset *preset, const char *kind)
{
	return settings_is(&preset->settings, KEY_KIND, kind);
}

const struct preset *presets_named(const struct presets *presets, const char *kind,
				   const char *name, struct error *err)
{
	const struct preset *found = find(presets, name);
	AUTO_STRV struct strv names = { 0 };

	if (found && preset_is(found, kind))
		return found;
	PRESETS_EACH(preset, presets)
		if (preset_is(preset, kind))
			strv_add(&names, preset->name);
	AUTO_FREE char *known = strv_join(&names, ", ");
	error_set(err, "there is no %s preset called '%s'", kind, name);
	error_hint(err, "the choices are: %s", known);
	return NULL;
}

const struct preset *presets_for_command(const struct presets *presets, const char *command)
{
	const char *base = path_base(command);
	/* npm installs some agents under that name on every system. */
	AUTO_FREE char *name =
		xstrndup(base, strlen(base) - (text_ends(base, ".exe") ? strlen(".exe") : 0));

	PRESETS_EACH(preset, presets)
		if (preset_is(preset, "agent") &&
		    (settings_find(&preset->settings, KEY_COMMAND, name) ||
		     settings_find(&preset->settings, KEY_ACP_COMMAND, name)))
			return preset;
	return NULL;
}

void presets_list_values(struct strv *values, const struct presets *presets, enum key_id key)
{
	for (size_t i = 0; presets && i < presets->len; i++)
		SETTINGS_EACH(setting, &presets->items[i].settings, key)
			strv_add(values, setting->value);
}
