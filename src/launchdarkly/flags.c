#include "launchdarkly/flags.h"

#include <stdlib.h>
#include <string.h>

#include "launchdarkly/state.h"

#define FIRST_DATA_MS (3 * SECOND_MS)
#define ALLOWS_LAST_MS (10 * MINUTE_MS)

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

json_t *flags_event(const struct flags *flags, const char *flag, long long version,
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

static void note(const struct flags *flags, const char *message, bool is_error)
{
	const struct effective_rules *rules = &flags->rules;
	json_t *event = flags_event(flags, rules->flag, rules->version, rules->reason, message);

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
	flags->config.changed(flags->config.context);
	flag_rules_free(previous);
	if (flags->config.journal)
		record(flags);
	return true;
}

void flags_keep_contact(struct flags *flags)
{
	wakeup_set(flags->deadline, ALLOWS_LAST_MS);
}

void flags_take_result(struct flags *flags, const json_t *result)
{
	const struct service *service = &flags->service;

	if (flags->rules.value == VALUE_UNKNOWN)
		analytics_identify(flags->analytics, service->context);
	flags_keep_contact(flags);
	effective_rules_take(&flags->rules, result);
	if (publish(flags) && (result || !service->flag_optional))
		analytics_count(flags->analytics, service->flag, service->context, result);
}

void flags_lose_contact(struct flags *flags, const char *why)
{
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
		flags_lose_contact(flags, "no answer in 3 seconds");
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
	free(flags);
}

struct flags *flags_start(const struct flags_config *config, struct error *err)
{
	struct flags *flags = xcalloc(1, sizeof(*flags));
	const struct service *service = &flags->service;
	struct judge *judge = config->judge;

	flags->config = *config;
	service_init(&flags->service, config->loop, config->project, judge->policy);
	flags->rules = (struct effective_rules){ .flag = service->flag,
						 .required = service->required,
						 .optional = service->flag_optional,
						 .version = -1 };
	if (fetch_load_libcurl(err) < 0 || saved_load(&flags->rules, flags, err) < 0) {
		flags_free(flags);
		return NULL;
	}
	if (config->journal && service->events)
		flags->analytics = analytics_start(service);
	flags->feed = feed_start(flags);
	if (service->host_flag)
		flags->host_flag = host_flag_start(flags);
	flags->deadline = wakeup_new(config->loop, on_deadline, flags);
	uv_update_time(config->loop);
	wakeup_set(flags->deadline, FIRST_DATA_MS);
	flags->description = effective_rules_describe(&flags->rules);
	judge->flag_rules = flags->flag_rules = flag_rules_new(&flags->rules);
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
	wakeup_free(flags->deadline);
	flags_free(flags);
}
