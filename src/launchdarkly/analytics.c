/* Sends usage events, so that LaunchDarkly does not show the flags as unused. Best effort. */

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "launchdarkly/state.h"

#define FLUSH_INTERVAL_MS (30 * SECOND_MS)
#define SEND_TIMEOUT_MS (10 * SECOND_MS)
#define LAST_SEND_TIMEOUT_MS 500
/* The most events in one batch, and the most counters for one flag. Any more are dropped. */
#define BATCH_MAX 500
/* Evaluations are dropped too, once the values in a batch exceed this size. */
#define BATCH_VALUE_BYTES (256 * KIB)

struct analytics {
	const struct service *service;
	struct wakeup *flush;
	bool scheduled, refused;
	uint64_t delay_ms; /* 0 at first, so that a short run need not send at exit */
	json_t *events, *features;
	json_int_t start_ms;
	size_t value_bytes;

	struct fetch *sending;
	char *payload;	  /* until it is accepted or given up */
	char *payload_id; /* a header that lets the service deduplicate retries */
	bool retried;
};

static json_int_t epoch_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (json_int_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Serialises the pending events as the payload. Returns false if there are none. */
static bool make_payload(struct analytics *analytics)
{
	char id[33];

	if (json_object_size(analytics->features))
		json_array_append_new(analytics->events,
				      json_pack("{ss sI sI sO}", "kind", "summary", "startDate",
						analytics->start_ms, "endDate", epoch_ms(),
						"features", analytics->features));
	if (!json_array_size(analytics->events))
		return false;
	mem_replace(&analytics->payload, json_dumps(analytics->events, JSON_COMPACT));
	text_random_hex(id, sizeof(id));
	mem_replace(&analytics->payload_id,
		    xasprintf("X-LaunchDarkly-Payload-ID: %.8s-%.4s-4%.3s-8%.3s-%.12s", id, id + 8,
			      id + 13, id + 17, id + 20));
	analytics->retried = false;
	json_array_clear(analytics->events);
	json_object_clear(analytics->features);
	analytics->value_bytes = 0;
	return true;
}

static void schedule(struct analytics *analytics)
{
	if (!analytics->scheduled && !analytics->payload)
		wakeup_set(analytics->flush, analytics->delay_ms);
	analytics->scheduled = true;
}

static void on_sent(void *context, const struct fetch_reply *reply)
{
	struct analytics *analytics = context;

	analytics->sending = NULL;
	if (*reply->problem && service_is_transient(reply->status) && !analytics->retried) {
		analytics->retried = true;
		wakeup_set(analytics->flush, SECOND_MS);
		return;
	}
	/* 413 refuses this batch alone. */
	analytics->refused = !service_is_transient(reply->status) && reply->status != 413;
	mem_replace(&analytics->payload, NULL);
	if (analytics->scheduled && !analytics->refused)
		wakeup_set(analytics->flush, analytics->delay_ms);
}

/* With wait_ms it blocks for at most that long; with 0 it uses the loop. */
static void send_payload(struct analytics *analytics, uint64_t wait_ms)
{
	AUTO_FREE char *url =
		service_url(analytics->service, ENDPOINT_EVENTS, analytics->service->context);
	const char *headers[] = { "Content-Type: application/json",
				  "X-LaunchDarkly-Event-Schema: 4", analytics->payload_id, NULL };
	struct fetch_call call = { .url = url,
				   .body = analytics->payload,
				   .headers = headers,
				   .timeout_ms = wait_ms ? wait_ms : SEND_TIMEOUT_MS,
				   .done = on_sent,
				   .context = analytics };
	struct fetch_reply reply;

	if (wait_ms) {
		fetch_now(analytics->service->route, call, &reply);
		buf_release(&reply.body);
	} else {
		analytics->sending = fetch_start(&analytics->service->route, &call);
	}
}

static void on_flush(void *context)
{
	struct analytics *analytics = context;

	analytics->delay_ms = FLUSH_INTERVAL_MS;
	if (!analytics->payload)
		analytics->scheduled = false;
	if (analytics->payload || make_payload(analytics))
		send_payload(analytics, 0);
}

struct analytics *analytics_start(const struct service *service)
{
	struct analytics *analytics = xcalloc(1, sizeof(*analytics));

	analytics->service = service;
	analytics->flush = wakeup_new(service->route.loop, on_flush, analytics);
	analytics->events = json_array();
	analytics->features = json_object();
	return analytics;
}

static json_t *add_event(struct analytics *analytics, const char *kind, json_t *context)
{
	if (json_array_size(analytics->events) >= BATCH_MAX)
		return NULL;
	json_t *event = json_pack("{ss sI sO}", "kind", kind, "creationDate", epoch_ms(), "context",
				  context);
	json_array_append_new(analytics->events, event);
	return event;
}

void analytics_identify(struct analytics *analytics, json_t *context)
{
	if (!analytics || analytics->refused)
		return;
	add_event(analytics, "identify", context);
	schedule(analytics);
}

static json_t *context_kinds(json_t *context)
{
	json_t *kinds = json_array();

	JSON_MEMBERS_EACH(name, member, context)
		if (json_is_object(member))
			json_array_append_new(kinds, json_string(name));
	if (!json_array_size(kinds))
		json_array_append(kinds, json_object_get(context, "kind"));
	return kinds;
}

static void add_count(json_t *counters, json_t *outcome)
{
	JSON_EACH(counter, counters) {
		json_t *count = json_object_get(counter, "count");

		json_object_set(outcome, "count", count);
		if (json_equal(counter, outcome)) {
			json_integer_set(count, json_integer_value(count) + 1);
			return;
		}
	}
	json_object_set_new(outcome, "count", json_integer(1));
	if (json_array_size(counters) < BATCH_MAX)
		json_array_append(counters, outcome);
}

void analytics_count(struct analytics *analytics, const char *flag, json_t *context,
		     const json_t *result)
{
	if (!analytics || analytics->refused || analytics->value_bytes > BATCH_VALUE_BYTES)
		return;
	json_t *value = json_object_get(result, "value");
	analytics->value_bytes += json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
	json_t *variation = json_object_get(result, "variation");
	/* The fields that a counter and a feature event share. */
	AUTO_JSON json_t *outcome = json_pack("{sO}", "value", value ? value : json_null());

	if (!result)
		json_object_set_new(outcome, "unknown", json_true());
	if (json_is_integer(variation))
		json_object_set(outcome, "variation", variation);
	if (result_version(result) >= 0)
		json_object_set_new(outcome, "version", json_integer(result_version(result)));
	bool tracked = json_is_true(json_object_get(result, "trackEvents"));
	json_t *event = tracked ? add_event(analytics, "feature", context) : NULL;
	if (event) {
		json_object_update(event, outcome);
		json_set_text(event, "key", flag);
		json_object_set_new(event, "default", json_null());
		json_object_set(event, "reason", json_object_get(result, "reason"));
	}
	if (!json_object_size(analytics->features))
		analytics->start_ms = epoch_ms();
	if (!json_object_get(analytics->features, flag))
		json_object_set_new(analytics->features, flag,
				    json_pack("{sn so s[]}", "default", "contextKinds",
					      context_kinds(context), "counters"));
	add_count(json_object_get(json_object_get(analytics->features, flag), "counters"), outcome);
	schedule(analytics);
}

void analytics_stop(struct analytics *analytics)
{
	if (!analytics)
		return;
	int64_t deadline_ms = clock_now_ms() + LAST_SEND_TIMEOUT_MS;
	fetch_cancel(&analytics->sending);
	if (analytics->payload)
		send_payload(analytics, LAST_SEND_TIMEOUT_MS);
	int64_t now_ms = clock_now_ms();
	if (!analytics->refused && now_ms < deadline_ms && make_payload(analytics))
		send_payload(analytics, (uint64_t)(deadline_ms - now_ms));
	wakeup_free(analytics->flush);
	json_decref(analytics->events);
	json_decref(analytics->features);
	free(analytics->payload);
	free(analytics->payload_id);
	free(analytics);
}
