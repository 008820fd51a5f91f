/* The per-host boolean flag: one cached look-up for each host that the agent asks for. */

#include <stdlib.h>
#include <string.h>

#include "launchdarkly/state.h"

#define CACHE_MS MINUTE_MS
#define WAIT_MS (2 * SECOND_MS)
/* How often open connections are decided again, which renews the answers for their hosts. */
#define SWEEP_MS (15 * SECOND_MS)

struct entry {
	struct entry *next;
	struct flags *flags;
	json_t *context; /* its key is the host */
	enum opinion opinion;
	uint64_t expires_ms;
	unsigned failures; /* in a row */
	struct fetch *lookup;
	struct wakeup *wait_timer;
	bool waiting;	 /* requests are held for the look-up */
	bool overtaken;	 /* the flags changed during it */
	bool identified; /* to analytics */
};

struct host_flag {
	struct flags *flags;
	struct entry *entries;
	size_t unnamed; /* entries that count toward HOST_FLAG_MAX_HOSTS */
	struct wakeup *sweep;
	bool told_full, told_absent, told_failing;
};

enum opinion host_flag_opinion(const json_t *result, bool strict)
{
	const json_t *value = json_object_get(result, "value");
	const char *reason = result_reason(result);
	bool chosen = !strcmp(reason, "TARGET_MATCH") || !strcmp(reason, "RULE_MATCH");

	if (!json_is_boolean(value) || !strcmp(reason, "ERROR"))
		return OPINION_NONE;
	/* A flag written for allow-by-default must not open every host. */
	if (json_is_true(value))
		return chosen ? OPINION_ALLOW : OPINION_NONE;
	/* A new or switched-off flag must not cut off the model's API, unless `strict` is set. */
	return chosen || strict || !*reason ? OPINION_DENY : OPINION_NONE;
}

static const char *host_of(const struct entry *entry)
{
	return json_text(entry->context, "key");
}

static void note(const struct flags *flags, const char *message, const json_t *result)
{
	const char *flag = flags->service.host_flag;
	AUTO_FREE char *sentence = xasprintf("%s %s", flag, message);

	if (flags->config.journal)
		journal_add(flags->config.journal, flags_event(flags, flag, result_version(result),
							       result_reason(result), sentence));
}

static void note_once(const struct flags *flags, bool *told, const char *message)
{
	if (!*told)
		note(flags, message, NULL);
	*told = true;
}

static void forget_allow(struct entry *entry)
{
	if (entry->opinion != OPINION_DENY)
		entry->opinion = OPINION_NONE;
}

static void take_failure(struct entry *entry, const struct fetch_reply *reply, const char *why)
{
	const struct flags *flags = entry->flags;
	AUTO_FREE char *message =
		xasprintf("cannot look up %s (%s); the local policy and earlier denies hold",
			  host_of(entry), why);

	forget_allow(entry);
	entry->expires_ms =
		wakeup_now_ms(flags->config.loop) + service_backoff_ms(entry->failures++, reply);
	note_once(flags, &flags->host_flag->told_failing, message);
}

static void take_result(struct entry *entry, const json_t *result)
{
	static const char *const verbs[] = { [OPINION_NONE] = "has no opinion on",
					     [OPINION_ALLOW] = "allows",
					     [OPINION_DENY] = "denies" };
	const struct flags *flags = entry->flags;
	enum opinion opinion = host_flag_opinion(result, flags->service.strict);
	AUTO_FREE char *message = xasprintf("%s %s", verbs[opinion], host_of(entry));

	if (opinion != entry->opinion)
		note(flags, message, result);
	if (!json_is_boolean(json_object_get(result, "value")))
		note_once(flags, &flags->host_flag->told_absent,
			  "is not a boolean flag that is available to client-side SDKs");
	entry->opinion = opinion;
	entry->failures = 0;
	entry->expires_ms = wakeup_now_ms(flags->config.loop) + CACHE_MS;
	flags->host_flag->told_failing = false;
	if (!entry->identified)
		analytics_identify(flags->analytics, entry->context);
	entry->identified = true;
	analytics_count(flags->analytics, flags->service.host_flag, entry->context, result);
}

static void release_waiters(struct entry *entry)
{
	entry->waiting = false;
	wakeup_clear(entry->wait_timer);
	entry->flags->config.changed(entry->flags->config.context);
}

static void on_wait_timeout(void *context)
{
	struct entry *entry = context;

	forget_allow(entry);
	release_waiters(entry);
}

static void on_answer(void *context, const struct fetch_reply *reply)
{
	struct entry *entry = context;
	const struct service *service = &entry->flags->service;
	AUTO(results_release) struct results results = { .key = service->host_flag };
	AUTO_FREE char *why = service_read_poll(service, reply, &results);

	entry->lookup = NULL;
	if (why)
		take_failure(entry, reply, why);
	else if (!strcmp(result_reason(results.result), "ERROR"))
		take_failure(entry, reply, "LaunchDarkly could not evaluate the flag");
	else
		take_result(entry, results.result);
	if (entry->overtaken && !entry->failures)
		entry->lookup = service_poll(service, entry->context, on_answer, entry);
	entry->overtaken = false;
	release_waiters(entry);
}

static bool names_one_host(const struct host_rule *rule)
{
	return rule && (rule->pattern.kind == PATTERN_NAME ||
			(rule->pattern.kind == PATTERN_ADDRESSES && rule->pattern.bits == 128));
}

/*
 * Past the look-up limit a host is denied. Otherwise an agent could exhaust the look-ups, and then
 * reach a host that the flag would deny.
 */
static enum opinion refuse_unasked(struct host_flag *flag, const struct target *target)
{
	struct judge without_flag = *flag->flags->config.judge;
	AUTO_FREE char *message = xasprintf("has been asked about %d hosts, the most for one run; "
					    "any other needs a local rule with its exact name",
					    HOST_FLAG_MAX_HOSTS);

	note_once(flag->flags, &flag->told_full, message);
	without_flag.ask = NULL;
	return decide_host(&without_flag, target).reason == REASON_ALLOWED ? OPINION_DENY
									   : OPINION_NONE;
}

static enum opinion ask(void *context, const struct target *target)
{
	struct flags *flags = context;
	struct host_flag *flag = flags->host_flag;
	struct entry *entry = flag->entries;

	while (entry && strcmp(host_of(entry), target->host) != 0)
		entry = entry->next;
	if (!entry) {
		bool named =
			names_one_host(ruleset_match(&flags->config.judge->policy->allow, target));

		if (!named && flag->unnamed == HOST_FLAG_MAX_HOSTS)
			return refuse_unasked(flag, target);
		flag->unnamed += !named;
		entry = xcalloc(1, sizeof(*entry));
		entry->flags = flags;
		entry->context = json_pack("{ss ss}", "kind", "user", "key", target->host);
		json_set_text(entry->context, "username", flags->service.user);
		entry->wait_timer = wakeup_new(flags->config.loop, on_wait_timeout, entry);
		entry->next = flag->entries;
		flag->entries = entry;
	}
	if (!entry->lookup && wakeup_now_ms(flags->config.loop) >= entry->expires_ms) {
		entry->lookup = service_poll(&flags->service, entry->context, on_answer, entry);
		/* During an outage only the first request waits. */
		entry->waiting = !entry->failures;
		if (entry->waiting)
			wakeup_set(entry->wait_timer, WAIT_MS);
	}
	return entry->waiting ? OPINION_PENDING : entry->opinion;
}

static void on_sweep(void *context)
{
	struct host_flag *flag = context;

	wakeup_set(flag->sweep, SWEEP_MS);
	if (flag->entries)
		flag->flags->config.changed(flag->flags->config.context);
}

void host_flag_expire(struct host_flag *flag)
{
	for (struct entry *entry = flag->entries; entry; entry = entry->next) {
		entry->expires_ms = 0;
		entry->overtaken = entry->lookup != NULL;
	}
	on_sweep(flag);
}

struct host_flag *host_flag_start(struct flags *flags)
{
	struct host_flag *flag = xcalloc(1, sizeof(*flag));

	flag->flags = flags;
	flag->sweep = wakeup_new(flags->config.loop, on_sweep, flag);
	wakeup_set(flag->sweep, SWEEP_MS);
	flags->config.judge->ask = ask;
	flags->config.judge->ask_context = flags;
	return flag;
}

void host_flag_stop(struct host_flag *flag)
{
	if (!flag)
		return;
	for (struct entry *entry = flag->entries, *next; entry; entry = next) {
		next = entry->next;
		fetch_cancel(&entry->lookup);
		wakeup_free(entry->wait_timer);
		json_decref(entry->context);
		free(entry);
	}
	wakeup_free(flag->sweep);
	free(flag);
}
