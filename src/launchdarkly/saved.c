/* The flag's restrictions, kept in the state directory so that an outage cannot lift them. */

#include "base/text.h"
#include "launchdarkly/state.h"

/*
 * A file with `only` has the second format, so that a projbox which would ignore that
 * refuses it.
 */
#define SAVED_FORMAT 2
#define SAVED_MAX_BYTES (8 * MIB)

/* One file for each client-side ID, flag and context. */
static char *saved_path(const struct flags *flags)
{
	const struct service *service = &flags->service;
	AUTO_FREE char *context = json_dumps(service->context, JSON_COMPACT | JSON_SORT_KEYS);
	AUTO_FREE char *identity =
		xasprintf("%s %s %s", service->client_id, service->flag, context);
	AUTO_FREE char *digest = text_digest(identity);

	return xasprintf("%s/launchdarkly/%s.json", flags->config.project->state.dir, digest);
}

static int damaged(const char *path, struct error *err)
{
	AUTO_FREE char *place = xasprintf("the denies saved from LaunchDarkly, in %s", path);

	error_at(err, place);
	return error_hint(err, "remove that file; they are saved again when LaunchDarkly answers");
}

int saved_load(struct effective_rules *rules, const struct flags *flags, struct error *err)
{
	AUTO_FREE char *path = saved_path(flags);
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, path, SAVED_MAX_BYTES, err) < 0)
		return file_was_missing(err) ? 0 : damaged(path, err);
	AUTO_JSON json_t *saved = json_loadb(buf_str(&text), text.len, 0, NULL);
	long long format = json_int(saved, "format");
	if (format > SAVED_FORMAT) {
		error_set(err, "%s is in format %lld, and this projbox reads format %d", path,
			  format, SAVED_FORMAT);
		return error_hint(err, "upgrade projbox; nothing stored was changed");
	}
	if (format < 1) {
		error_set(err, "the file is damaged");
		return damaged(path, err);
	}
	return effective_rules_restore(rules, saved, err) < 0 ? damaged(path, err) : 0;
}

static bool saved_is_newer(const struct flags *flags)
{
	AUTO(effective_rules_release) struct effective_rules saved = { .version = -1 };

	return saved_load(&saved, flags, IGNORE_ERROR) == 0 && saved.version > flags->rules.version;
}

static int store(const struct effective_rules *rules, const char *path, struct error *err)
{
	AUTO_BUF struct buf old = { 0 }, text = { 0 };

	if (!rules->kill && !rules->deny.len && !rules->only.len)
		return file_exists(path) ? file_remove_exact(path, err) : 0;
	AUTO_JSON json_t *saved =
		json_pack("{si ss sI sb so}", "format", rules->only.len ? SAVED_FORMAT : 1, "flag",
			  rules->flag, "version", (json_int_t)rules->version, "kill", rules->kill,
			  "deny", json_from_strv(&rules->deny));
	effective_rules_add_only(saved, rules);
	json_add_line(&text, saved, JSON_COMPACT);
	if (file_read(&old, path, SAVED_MAX_BYTES, err) == 0 && buf_equal(&old, &text))
		return 0;
	return file_replace(path, &text, 0600, err);
}

int flags_save(struct flags *flags, struct error *err)
{
	if (!flags->is_unsaved)
		return 0;
	AUTO_FREE char *path = saved_path(flags);
	/* While this run was cut off, another may have heard and saved something newer. */
	if ((flags->rules.contact == CONTACT_GOOD || !saved_is_newer(flags)) &&
	    store(&flags->rules, path, err) < 0) {
		error_at(err, "the flag's denies and kill switch are not saved, so a launch that "
			      "cannot reach LaunchDarkly would not have them");
		return error_hint(err, "mend that, then launch once while LaunchDarkly answers");
	}
	flags->is_unsaved = false;
	return 0;
}
