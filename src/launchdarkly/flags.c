#include "launchdarkly/flags.h"

#include <stdlib.h>
#include <string.h>

#include "launchdarkly/feed.h"
#include "launchdarkly/host_flag.h"
#include "launchdarkly/libcurl.h"
#include "launchdarkly/results.h"
#include "launchdarkly/saved.h"

#define FIRST_DATA_MS (3 * SECOND_MS)
#define ALLOWS_LAST_MS (10 * MINUTE_MS)

struct flags {
	struct flags_config config;
	struct service service;
	struct effective_rules rules;
	char *saved_path;
	bool is_unsaved; /* the saved file may lack the latest value */

	/* The rules as they were last published. */
	struct flag_rules *flag_rules;
	json_t *description;

	struct fetcher *fetcher;
	struct feed *feed;
	struct host_flag *host_flag; /* may be NULL */
	struct analytics *analytics; /* may be NULL */
	struct wakeup *deadline;     /* for the first data, and then for the next contact */
	bool awaited;
};

bool flags_configured(const struct policy *policy)
{
	return settings_value(&policy->settings, KEY_LD_CLIENT_ID) != NULL;
}

int flags_check(const struct policy *policy, struct error *err)
{
	if (flags_configured(policy) || !settings_is(&policy->settings, KEY_LD_REQUIRED, "yes"))
		return 0;
	error_set(err, "%s: LaunchDarkly is required, and no client-side ID is set",
		  settings_last(&policy->settings, KEY_LD_REQUIRED)->source);
	return error_hint(err, "set client_id under [launchdarkly], or $LAUNCHDARKLY_CLIENT_ID");
}

bool flags_same_settings(const struct policy *a, const struct policy *b)
{
	for (enum key_id key = 0; key < KEY_COUNT; key++) {
		if (keys[key].group != GROUP_LAUNCHDARKLY)
			continue;
		const char *left = settings_value(&a->settings, key);
		const char *right = settings_value(&b->settings, key);

		if (left && right ? strcmp(left, right) != 0 : left != right)
			return false;
	}
	return true;
}

static void notify(void *context)
{
	const struct flags *flags = context;

	if (flags->config.changed)
		flags->config.changed(flags->config.context);
}

static json_t *new_event(const struct flags *flags, const char *flag, long long version,
			 const char *reason, const char *message)
{
	json_t *event = journal_event(flags->config.journal, "flag");

	json_set_text(event, "flag", flag);
	if (version >= 0)
		json_object_set_new(event, "version", json_integer(version));
	json_set_text(event, "reason", reason && *reason ? reason : NULL);
	json_set_text(event, "message", message);
	return event;
}

static void note_host_flag(void *context, const char *message, const json_t *result)
{
	const struct flags *flags = context;
	const char *flag = flags->service.host_flag;
	AUTO_FREE char *sentence = xasprintf("%s %s", flag, message);

	if (flags->config.journal)
		journal_add(flags->config.journal, new_event(flags, flag, result_version(result),
							     result_reason(result), sentence));
}

static void note(const struct flags *flags, const char *message, bool is_error)
{
	const struct effective_rules *rules = &flags->rules;
	json_t *event = new_event(flags, rules->flag, rules->version, rules->reason, message);

	json_set_text(event, "status", effective_rules_status(rules));
	json_set_text(event, "verdict", is_error ? "error" : NULL);
	journal_add(flags->config.journal, event);
}

static char *summary(const struct effective_rules *rules)
{
	if (rules->contact == CONTACT_LOST)
		return xasprintf("lost contact with LaunchDarkly (%s); the flag still holds",
				 rules->outage);
	if (rules->value == VALUE_MISSING)
		return xasprintf("LaunchDarkly has no flag %s; the host flag alone applies",
				 rules->flag);
	if (rules->kill)
		return xasprintf("%s: the kill switch is on", rules->flag);
	return xasprintf("%s: %zu allowed, %zu denied", rules->flag, rules->allow.len,
			 rules->deny.len);
}

static void record(struct flags *flags)
{
	const struct effective_rules *rules = &flags->rules;
	const char *problem = flags_problem(flags);
	AUTO_FREE char *message = problem ? xstrdup(problem) : summary(rules);
	struct error err;

	note(flags, message, problem != NULL);
	/* During an outage another run may have saved a newer value, so do not save. */
	if (rules->contact != CONTACT_GOOD)
		return;
	flags->is_unsaved = true;
	if (flags_save(flags, &err) < 0)
		note(flags, err.text, true);
}

int flags_save(struct flags *flags, struct error *err)
{
	const struct effective_rules *rules = &flags->rules;

	if (!flags->is_unsaved)
		return 0;
	/* While this run was cut off, another may have heard and saved something newer. */
	if ((rules->contact == CONTACT_GOOD || !saved_is_newer(rules, flags->saved_path)) &&
	    saved_store(rules, flags->saved_path, err) < 0) {
		error_at(err, "the flag's denies and kill switch are not saved, so a launch that "
			      "cannot reach LaunchDarkly would not have them");
		return error_hint(err, "mend that, then launch once while LaunchDarkly answers");
	}
	flags->is_unsaved = false;
	return 0;
}

/* Puts the current rules into force. Returns false if they have not changed. */
static bool publish(struct flags *flags)
{
	AUTO_JSON json_t *description = effective_rules_describe(&flags->rules);
	struct flag_rules *previous = flags->flag_rules;

	if (flags->awaited)
		uv_stop(flags->config.loop);
	if (json_equal(description, flags->description))
		return false;
	json_decref(flags->description);
	flags->description = json_incref(description);
	flags->config.judge->flag_rules = flags->flag_rules = flag_rules_new(&flags->rules);
	/* Connections close first: saving waits for the disk. */
	notify(flags);
	flag_rules_free(previous);
	if (flags->config.journal)
		record(flags);
	return true;
}

static void on_alive(void *context)
{
	struct flags *flags = context;

	wakeup_set(flags->deadline, ALLOWS_LAST_MS);
}

static void on_result(void *context, const json_t *result)
{
	struct flags *flags = context;
	const struct service *service = &flags->service;

	if (flags->rules.value == VALUE_UNKNOWN)
		analytics_identify(flags->analytics, service->context);
	on_alive(flags);
	effective_rules_take(&flags->rules, result);
	if (publish(flags) && (result || !service->flag_optional))
		analytics_count(flags->analytics, service->flag, service->context, result);
}

static void on_announced(void *context)
{
	struct flags *flags = context;

	if (flags->host_flag)
		host_flag_expire(flags->host_flag);
}

static void on_failed(void *context, const char *why)
{
	struct flags *flags = context;

	/* Keep the first cause for the whole outage, so that each retry is not logged. */
	if (flags->rules.contact != CONTACT_GOOD)
		return;
	flags->rules.contact = CONTACT_LOST;
	mem_replace(&flags->rules.outage, xstrdup(why));
	publish(flags);
}

static void on_deadline(void *context)
{
	struct flags *flags = context;

	if (flags->rules.value == VALUE_UNKNOWN) {
		on_failed(flags, "no answer in 3 seconds");
		return;
	}
	flags->rules.contact = CONTACT_EXPIRED;
	publish(flags);
}

static void flags_free(struct flags *flags)
{
	flag_rules_free(flags->flag_rules);
	json_decref(flags->description);
	effective_rules_release(&flags->rules);
	service_release(&flags->service);
	free(flags->saved_path);
	free(flags);
}

struct flags *flags_start(const struct flags_config *config, struct error *err)
{
	struct flags *flags = xcalloc(1, sizeof(*flags));
	const struct service *service = &flags->service;
	struct judge *judge = config->judge;

	flags->config = *config;
	service_init(&flags->service, config->project, judge->policy);
	flags->rules = (struct effective_rules){ .flag = service->flag,
						 .required = service->required,
						 .optional = service->flag_optional,
						 .version = -1 };
	flags->saved_path = saved_path(&config->project->state, service);
	if (libcurl_load(err) < 0 || saved_load(&flags->rules, flags->saved_path, err) < 0) {
		flags_free(flags);
		return NULL;
	}
	flags->fetcher = fetcher_new(config->loop, &service->route);
	if (config->journal && service->events)
		flags->analytics = analytics_start(config->loop, flags->fetcher, service);
	flags->feed = feed_start(&(struct feed_config){ .loop = config->loop,
							.fetcher = flags->fetcher,
							.service = service,
							.once = !config->journal,
							.saved_version = flags->rules.version,
							.result = on_result,
							.announced = on_announced,
							.alive = on_alive,
							.failed = on_failed,
							.context = flags });
	if (service->host_flag)
		flags->host_flag =
			host_flag_start(&(struct host_flag_config){ .loop = config->loop,
								    .fetcher = flags->fetcher,
								    .service = service,
								    .judge = config->judge,
								    .analytics = flags->analytics,
								    .changed = notify,
								    .note = note_host_flag,
								    .context = flags });
	flags->deadline = wakeup_new(config->loop, on_deadline, flags);
	uv_update_time(config->loop);
	wakeup_set(flags->deadline, FIRST_DATA_MS);
	flags->description = effective_rules_describe(&flags->rules);
	judge->flag_rules = flags->flag_rules = flag_rules_new(&flags->rules);
	judge->ask = flags->host_flag ? host_flag_ask : NULL;
	judge->ask_context = flags->host_flag;
	return flags;
}

static bool is_waiting(const struct flags *flags)
{
	return flags->rules.value == VALUE_UNKNOWN && flags->rules.contact == CONTACT_GOOD;
}

int flags_await(struct flags *flags, struct error *err)
{
	uv_update_time(flags->config.loop);
	if (is_waiting(flags))
		wakeup_set(flags->deadline, FIRST_DATA_MS);
	flags->awaited = true;
	while (is_waiting(flags))
		uv_run(flags->config.loop, UV_RUN_ONCE);
	flags->awaited = false;
	if (!flags->service.required || !flags_problem(flags))
		return 0;
	error_set(err, "%s", flags_problem(flags));
	return error_hint(err, "run 'projbox doctor' to find the fault; with 'required = no' in "
			       "[launchdarkly] a run starts without the flag");
}

const char *flags_problem(const struct flags *flags)
{
	return json_string_value(json_object_get(flags->description, "problem"));
}

json_t *flags_describe(const struct flags *flags)
{
	return json_deep_copy(flags->description);
}

void flags_stop(struct flags *flags)
{
	if (!flags)
		return;
	*flags->config.judge = (struct judge){ .policy = flags->config.judge->policy };
	feed_stop(flags->feed);
	host_flag_stop(flags->host_flag);
	analytics_stop(flags->analytics);
	fetcher_free(flags->fetcher);
	wakeup_free(flags->deadline);
	flags_free(flags);
}
