#include "agent/login.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "verdict/secret.h"

#define MAX_LOGIN_BYTES (256 * KIB)

struct side {
	char *path;
	uint64_t stamp; /* when the two sides last agreed */
};

/* An empty stored file records a logout, so that older copies do not bring the login back. */
struct login {
	struct side inside, stored;
	bool present;
};

struct logins {
	struct login *items;
	size_t len;
	bool has_key;
};

static bool has_key(const struct settings *preset)
{
	SETTINGS_EACH(provider, preset, KEY_PROVIDER)
		if (env_value(provider->parts->variable))
			return true;
	SETTINGS_EACH(pass, preset, KEY_PASS)
		if (env_value(pass->value) && secret_name(pass->value))
			return true;
	return false;
}

struct logins *logins_new(const struct project *project, const struct policy *policy)
{
	struct logins *logins = xcalloc(1, sizeof(*logins));

	if (!project->agent || settings_is(&policy->settings, KEY_STATE, "host"))
		return logins;
	logins->has_key = has_key(&project->agent->settings);
	SETTINGS_EACH(setting, &project->agent->settings, KEY_LOGIN) {
		AUTO_FREE char *path = project_path(project, setting->value);
		const char *name = path_below(path, project->agent_state);

		if (!name || !*name) {
			notice("%s: 'login = %s' is ignored, since it is not below ${STATE}",
			       setting->source, setting->value);
			continue;
		}
		struct login *login = ARRAY_PUSH(logins->items, logins->len);
		login->stored.path = xasprintf("%s/logins/%s/%s", project->state.root,
					       project->agent->name, name);
		login->inside.path = mem_take(&path);
	}
	return logins;
}

/* False for a link, or for a file that the agent is halfway through writing. */
static bool read_whole(struct buf *text, const char *path)
{
	if (file_read_exact(text, path, MAX_LOGIN_BYTES, IGNORE_ERROR) < 0 || !text->len)
		return false;
	AUTO_JSON json_t *value = json_loadb(text->data, text->len, 0, NULL);
	return value || !text_ends(path, ".json");
}

/* Compares by ctime, which the agent cannot set. */
static bool is_newer(const char *path, const char *other)
{
	struct stat a, b;

	return lstat(path, &a) == 0 && (lstat(other, &b) < 0 || os_ctime_ns(&a) > os_ctime_ns(&b));
}

static int write_side(struct side *side, const struct buf *text, struct error *err)
{
	if (file_replace_exact(side->path, text, 0600, err) < 0)
		return -1;
	side->stamp = file_stamp(side->path);
	return 0;
}

static int sync_one(struct login *login, struct error *err)
{
	struct side *inside = &login->inside, *stored = &login->stored;
	uint64_t inside_now = file_stamp(inside->path), stored_now = file_stamp(stored->path);
	bool changed_inside = inside_now != inside->stamp;
	bool changed_elsewhere = stored_now != stored->stamp;
	AUTO_BUF struct buf own = { 0 };
	AUTO_BUF struct buf shared = { 0 };

	if (!changed_inside && !changed_elsewhere)
		return 0;
	inside->stamp = inside_now;
	stored->stamp = stored_now;
	bool whole = read_whole(&own, inside->path);
	bool known = file_read_exact(&shared, stored->path, MAX_LOGIN_BYTES, IGNORE_ERROR) == 0;
	bool ours = changed_inside &&
		    (!changed_elsewhere || (whole && is_newer(inside->path, stored->path)));

	/* Some agents start with an empty object. */
	login->present = ours ? whole && own.len > strlen("{}\n") : shared.len > strlen("{}\n");
	if (known && buf_equal(&own, &shared))
		return 0;
	if (ours)
		return whole || !inside_now ? write_side(stored, &own, err) : 0;
	if (shared.len)
		return write_side(inside, &shared, err);
	inside->stamp = 0;
	return file_remove_exact(inside->path, err);
}

/* A copy that failed leaves the stamps as they were, so that the next call tries again. */
static int sync_all(struct logins *logins, struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < logins->len; i++) {
		struct login *login = &logins->items[i], before = *login;

		if (sync_one(login, err) < 0) {
			login->inside = before.inside;
			login->stored = before.stored;
			result = -1;
		}
	}
	return result;
}

void logins_sync(struct logins *logins)
{
	sync_all(logins, IGNORE_ERROR);
}

void logins_finish(struct logins *logins, struct journal *journal)
{
	struct error err;

	if (sync_all(logins, &err) == 0)
		return;
	error_at(&err, "a login or logout was not shared between repositories");
	error_hint(&err, "mend that, then log in or out again");
	journal_error(journal, &err);
}

bool logins_missing(const struct logins *logins)
{
	for (size_t i = 0; i < logins->len; i++)
		if (logins->items[i].present)
			return false;
	return logins->len && !logins->has_key;
}
