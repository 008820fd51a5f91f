#include "policy/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "base/file.h"

#define DEFAULT_PROCESSES 16384
#define DEFAULT_KEEP 20
#define DEFAULT_UNDO_SIZE ((uint64_t)2048 * MIB)
#define UNITS "MGT"

static uint64_t number_of(const char *canonical)
{
	char *unit;
	uint64_t number = strtoull(canonical, &unit, 10);

	return *unit ? number * MIB << 10 * (strchr(UNITS, *unit) - UNITS) : number;
}

struct limit limits_get(const struct settings *list, enum key_id key)
{
	struct limit lowest = { UINT64_MAX, NULL };
	bool has_users = false;

	SETTINGS_EACH(line, list, key) {
		has_users |= line->layer != LAYER_REPO && line->layer != LAYER_APPROVAL;
		if (number_of(line->value) < lowest.value)
			lowest = (struct limit){ number_of(line->value), line };
	}
	uint64_t usual =
		key == KEY_PROCESSES ? DEFAULT_PROCESSES : uv_get_total_memory() / 2 / MIB * MIB;
	return has_users || lowest.value <= usual ? lowest : (struct limit){ usual, NULL };
}

char *limits_describe_reached(const struct settings *list, enum key_id key)
{
	struct limit limit = limits_get(list, key);
	const char *what = key == KEY_PROCESSES
				   ? "the run reached its limit on processes and threads"
				   : "the run filled its temporary space";

	if (limit.line)
		return xasprintf("%s, [limits] %s; to raise it, edit %s", what, limit.line->text,
				 limit.line->source);
	return xasprintf("%s, [limits] %s = %" PRIu64 "%s; to raise it, set that key in "
			 "~/.config/projbox/config.ini",
			 what, keys[key].name, key == KEY_TMP ? limit.value / MIB : limit.value,
			 key == KEY_TMP ? "M" : "");
}

size_t limits_undo_keep(const struct settings *list)
{
	const char *value = settings_value(list, KEY_UNDO_KEEP);

	return value ? (size_t)number_of(value) : DEFAULT_KEEP;
}

uint64_t limits_undo_size(const struct settings *list)
{
	const char *value = settings_value(list, KEY_UNDO_SIZE);

	return value ? number_of(value) : DEFAULT_UNDO_SIZE;
}
