#include "agent/login.h"

#include <string.h>

#include "base/clock.h"
#include "base/document.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "verdict/secret.h"

#define MAX_LOGIN_BYTES (256 * KIB)

/* A token that was refreshed is saved within this time of a connection to its server. */
#define REFRESH_WINDOW_MS 120000
/* Starts the record of a login that the user chose not to share. */
#define OWN_MARK "own\n"

/* An empty stored file records a logout, so that older copies do not bring the login back. */
struct login {
	char *inside, *stored;
	char *record;	 /* holds what `inside` had when it was last settled */
	uint64_t stamps; /* of the first two, at the last sync */
	bool is_present, is_waiting;
};

struct logins {
	const struct project *project;
	struct login *items;
	size_t len;
	bool has_key;
	bool is_approved; /* the user's command is the agent's own for logging in or out */
	int64_t refresh_until_ms;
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

static bool is_login_command(const struct project *project)
{
	AUTO_STRV struct strv words = { 0 };

	strv_add_all(&words, (const char *const *)project->options->command + 1);
	AUTO_FREE char *given = strv_join(&words, " ");
	SETTINGS_EACH(line, &project->agent->settings, KEY_LOGIN_COMMAND) {
		const char *rest = text_after(given, line->value);

		/* More words would be a prompt, unless they are options. */
		if (project->is_direct && rest && (!*rest || text_after(rest, " -")))
			return true;
	}
	return false;
}

struct logins *logins_new(const struct project *project, const struct policy *policy)
{
	struct logins *logins = xcalloc(1, sizeof(*logins));

	if (!project->agent || settings_is(&policy->settings, KEY_STATE, "host"))
		return logins;
	logins->project = project;
	logins->has_key = has_key(&project->agent->settings);
	logins->is_approved = is_login_command(project);
	SETTINGS_EACH(setting, &project->agent->settings, KEY_LOGIN) {
		AUTO_FREE char *path = project_path(project, setting->value);
		const char *name = path_below(path, project->agent_state);

		if (!name || !*name) {
			notice("%s: 'login = %s' is ignored, since it is not below ${STATE}",
			       setting->source, setting->value);
			continue;
		}
		struct login *login = ARRAY_PUSH(logins->items, logins->len);
		AUTO_FREE char *id = path_join(project->agent->name, name);
		login->stored = xasprintf("%s/logins/%s", project->state.root, id);
		login->record = state_file_for(project->state.dir, "logins", id);
		login->inside = mem_take(&path);
		login->stamps = 1;
	}
	return logins;
}

static const struct value_parts *refresh_line(const struct logins *logins)
{
	const struct setting *line =
		logins->len ? settings_last(&logins->project->agent->settings, KEY_LOGIN_REFRESH)
			    : NULL;

	return line ? line->parts : NULL;
}

void logins_observe(struct logins *logins, const json_t *event)
{
	const struct value_parts *line = logins ? refresh_line(logins) : NULL;

	if (line && !strcmp(json_text(event, "verdict"), "allow") && *json_text(event, "host") &&
	    (!strcmp(line->path, "*") || !strcmp(line->path, json_text(event, "host"))))
		logins->refresh_until_ms = clock_now_ms() + REFRESH_WINDOW_MS;
}

/* A JSON Web Token stands for its subject, and any other value for itself. */
static char *subject_of(const char *value)
{
	const char *claims = text_after(value, "eyJ") ? strchr(value, '.') : NULL;

	if (!claims)
		return xstrdup(value);
	size_t len = strcspn(++claims, ".");
	AUTO_FREE char *padded = xasprintf("%.*s%.*s", (int)len, claims, (int)(-len % 4), "===");
	AUTO_FREE char *encoded = text_fill(padded, "-", "+", "_", "/", NULL);
	AUTO_FREE char *text = text_base64_decode(encoded);
	AUTO_JSON json_t *token = json_loads(text, 0, NULL);
	return xstrdup(*json_text(token, "sub") ? json_text(token, "sub") : value);
}

/* The members that say whose login it is, as text; NULL if it is none. */
static char *account_of(const struct buf *text, const struct strv *members)
{
	AUTO_JSON json_t *parsed = json_loadb(buf_str(text), text->len, 0, NULL);
	AUTO_FREE char *sorted = json_dumps(parsed, JSON_SORT_KEYS);
	AUTO_DOCUMENT struct document document = { 0 };
	AUTO_BUF struct buf account = { 0 };

	if (!json_object_size(parsed) ||
	    document_parse(&document, ".json", BUF_OF(sorted), IGNORE_ERROR) < 0)
		return NULL;
	NODES_EACH(node, &document) {
		AUTO_FREE char *subject = node->value && strv_has(members, node->name)
						  ? subject_of(node->value)
						  : NULL;

		if (subject)
			buf_addf(&account, "%s/%s=%s\n", node->parent->name, node->name, subject);
	}
	return buf_detach(&account);
}

static bool is_refresh(const struct logins *logins, const struct buf *old, const struct buf *new)
{
	const struct value_parts *line = refresh_line(logins);

	if (!line || clock_now_ms() >= logins->refresh_until_ms)
		return false;
	AUTO_FREE char *before = account_of(old, &line->words);
	AUTO_FREE char *after = account_of(new, &line->words);
	return before && after && !strcmp(before, after);
}

/* A missing file is a logout. False for a link, or a file that is halfway written. */
static bool read_inside(struct buf *text, const char *path)
{
	struct error err;

	if (file_read_exact(text, path, MAX_LOGIN_BYTES, &err) < 0)
		return file_was_missing(&err) && !file_exists(path);
	AUTO_JSON json_t *value = json_loadb(buf_str(text), text->len, 0, NULL);
	/* Some agents start with an empty object. */
	if (json_is_object(value) && !json_object_size(value))
		buf_resize(text, 0);
	return value || (text->len && !text_ends(path, ".json"));
}

static int record(const struct login *login, const struct buf *text, bool is_own, struct error *err)
{
	AUTO_BUF struct buf noted = { 0 };

	buf_addf(&noted, "%s%s", is_own ? OWN_MARK : "", buf_str(text));
	return file_replace_exact(login->record, &noted, 0600, err);
}

static int share(const struct login *login, const struct buf *text, struct error *err)
{
	if (file_replace_exact(login->stored, text, 0600, err) < 0)
		return -1;
	return record(login, text, false, err);
}

static int sync_one(const struct logins *logins, struct login *login, struct error *err)
{
	AUTO_BUF struct buf own = { 0 }, shared = { 0 }, noted = { 0 };
	bool is_whole = read_inside(&own, login->inside);
	bool has_record =
		file_read_exact(&noted, login->record, 2 * MAX_LOGIN_BYTES, IGNORE_ERROR) == 0;
	const char *unshared = text_after(buf_str(&noted), OWN_MARK);
	const struct buf *settled = unshared ? BUF_OF(unshared) : &noted;
	bool is_changed = is_whole && has_record && !buf_equal(&own, settled);

	file_read_exact(&shared, login->stored, MAX_LOGIN_BYTES, IGNORE_ERROR);
	login->is_present = own.len || (!is_changed && shared.len);
	login->is_waiting = false;
	if (is_whole && buf_equal(&own, &shared))
		return has_record && buf_equal(&noted, &own) ? 0 : record(login, &own, false, err);
	if (is_changed && (logins->is_approved || (!unshared && buf_equal(settled, &shared) &&
						   is_refresh(logins, &shared, &own))))
		return share(login, &own, err);
	if (is_changed && unshared && is_refresh(logins, settled, &own))
		return record(login, &own, true, err);
	login->is_waiting = is_changed && !(unshared && !own.len);
	if (login->is_waiting || (unshared && own.len) || (!is_whole && buf_equal(&noted, &shared)))
		return 0;
	login->is_present = shared.len;
	if ((shared.len ? file_replace_exact(login->inside, &shared, 0600, err)
			: file_remove_exact(login->inside, err)) < 0)
		return -1;
	return record(login, &shared, false, err);
}

/* A sync that fails is tried again. */
static int sync_all(struct logins *logins, bool even_unchanged, struct error *err)
{
	int result = 0;

	for (struct login *login = logins->items; login < logins->items + logins->len; login++) {
		uint64_t stamps = file_stamp(login->inside) * 3 + file_stamp(login->stored);

		/* A refresh can be saved before its connection has ended, and is logged. */
		if (stamps == login->stamps && !login->is_waiting && !even_unchanged)
			continue;
		if (sync_one(logins, login, err) < 0)
			result = -1;
		else
			login->stamps = stamps;
	}
	return result;
}

void logins_sync(struct logins *logins)
{
	sync_all(logins, false, IGNORE_ERROR);
}

/* Without a yes, a new login stays this repository's own, and a logout is taken back. */
static int settle(struct logins *logins, struct login *login, struct journal *journal,
		  int (*ask)(const char *), struct error *err)
{
	const struct preset *agent = logins->project->agent;
	AUTO_BUF struct buf own = { 0 };

	read_inside(&own, login->inside);
	const char *what = own.len ? "login" : "logout";
	AUTO_FREE char *question =
		xasprintf("%s has a new %s here; if you did that, use it in every repository?",
			  agent->name, what);
	int answer = ask ? ask(question) : -1;
	if (answer > 0)
		return share(login, &own, err);
	AUTO_FREE char *message = xasprintf(
		"%s's %s in this repository %s; to log in or out everywhere, do that on "
		"a terminal, and answer the question at exit",
		agent->name, what, own.len ? "was replaced, and is not shared" : "is not kept");
	if (answer < 0)
		journal_note(journal, "error", message);
	return record(login, &own, true, err) < 0 ? -1 : sync_one(logins, login, err);
}

void logins_finish(struct logins *logins, struct journal *journal, int (*ask)(const char *))
{
	struct error err;
	int result = sync_all(logins, true, &err);

	for (size_t i = 0; i < logins->len; i++)
		if (logins->items[i].is_waiting &&
		    settle(logins, &logins->items[i], journal, ask, &err) < 0)
			result = -1;
	if (result == 0)
		return;
	error_at(&err, "a login or logout was not shared between repositories");
	error_hint(&err, "mend that, then log in or out again");
	journal_error(journal, &err);
}

bool logins_missing(const struct logins *logins)
{
	for (size_t i = 0; i < logins->len; i++)
		if (logins->items[i].is_present)
			return false;
	return logins->len && !logins->has_key;
}
