/* Keeps the policy flag's result current: by a stream, and by polls while that is down. */

#include <stdlib.h>
#include <string.h>

#include "launchdarkly/sse.h"
#include "launchdarkly/state.h"

/* These are LaunchDarkly's own figures for clients. */
#define POLL_INTERVAL_MS (30 * SECOND_MS)
#define POLL_SPACING_MS SECOND_MS
#define STREAM_SILENCE_MS (5 * MINUTE_MS)
#define STREAM_HEALTHY_MS MINUTE_MS

#define STREAM_TIMEOUT_MS (30 * SECOND_MS)

struct feed {
	struct flags *flags;
	bool once;		 /* a single poll */
	long long saved_version; /* of the flag, as an earlier run saw it, or -1 */
	struct results results;

	struct fetch *stream;
	struct sse sse;
	struct wakeup *reconnect;
	unsigned stream_failures;
	bool live; /* the stream has given a put or a ping */
	uint64_t live_since_ms;

	struct fetch *poll;
	struct wakeup *poll_due;
	unsigned poll_failures;
	char *poll_problem;	  /* why the latest poll failed, if it did */
	uint64_t next_poll_ms;	  /* no poll starts before this */
	bool poll_needed;	  /* a ping has announced a change that no poll has fetched */
	bool changed_during_poll; /* so its answer may already be old */
};

static void report_if_cut_off(struct feed *feed)
{
	if (feed->poll_problem && (!feed->stream || feed->poll_needed))
		flags_lose_contact(feed->flags, feed->poll_problem);
}

static void poll_soon(struct feed *feed)
{
	uint64_t now = wakeup_now_ms(feed->flags->config.loop);

	if (feed->poll)
		feed->changed_during_poll = true;
	else
		wakeup_set(feed->poll_due, feed->next_poll_ms > now ? feed->next_poll_ms - now : 0);
}

/*
 * Applies a poll's answer, and returns what is wrong with it, or NULL. While the stream is down, an
 * older version must come from a stale cache. It is ignored, since it could lift a kill switch.
 */
static char *take_answer(struct feed *feed, const struct fetch_reply *reply)
{
	AUTO(results_release) struct results answer = { .key = feed->results.key };
	char *problem = service_read_poll(&feed->flags->service, reply, &answer);

	if (problem)
		return problem;
	long long version = result_version(answer.result);
	if (!feed->live && !feed->results.result && version >= 0 && version < feed->saved_version)
		return xasprintf("it serves v%lld, which is older than the saved v%lld", version,
				 feed->saved_version);
	if (feed->live || !answer.versioned || !feed->results.versioned ||
	    answer.version >= feed->results.version) {
		struct results older = feed->results;

		feed->results = answer;
		answer = older;
	}
	return NULL;
}

static void on_poll_done(void *context, const struct fetch_reply *reply)
{
	struct feed *feed = context;

	feed->poll = NULL;
	char *problem = take_answer(feed, reply);
	if (problem) {
		uint64_t delay_ms = service_backoff_ms(feed->poll_failures++, reply);

		mem_replace(&feed->poll_problem, problem);
		if (reply->retry_after_ms)
			feed->next_poll_ms = wakeup_now_ms(feed->flags->config.loop) + delay_ms;
		if (!feed->once)
			wakeup_set(feed->poll_due,
				   delay_ms > POLL_SPACING_MS ? delay_ms : POLL_SPACING_MS);
		report_if_cut_off(feed);
		return;
	}
	feed->poll_failures = 0;
	mem_replace(&feed->poll_problem, NULL);
	feed->poll_needed &= feed->changed_during_poll;
	if (feed->changed_during_poll)
		poll_soon(feed);
	else if (!feed->live && !feed->once)
		wakeup_set(feed->poll_due, POLL_INTERVAL_MS);
	flags_take_result(feed->flags, feed->results.result);
}

static void start_poll(void *context)
{
	struct feed *feed = context;
	const struct service *service = &feed->flags->service;

	feed->changed_during_poll = false;
	feed->next_poll_ms = wakeup_now_ms(feed->flags->config.loop) + POLL_SPACING_MS;
	feed->poll = service_poll(service, service->context, on_poll_done, feed);
}

/* A poll that began before the stream's put could undo it. */
static void stop_polling(struct feed *feed)
{
	fetch_cancel(&feed->poll);
	wakeup_clear(feed->poll_due);
	mem_replace(&feed->poll_problem, NULL);
	feed->poll_needed = false;
}

static bool on_event(void *context, const char *name, const char *data, size_t len)
{
	struct feed *feed = context;
	bool is_ping = !strcmp(name, "ping"), is_put = !strcmp(name, "put");
	enum results_outcome outcome = results_apply(&feed->results, name, data, len);

	if (outcome == RESULTS_MALFORMED)
		return false;
	if ((is_ping || is_put) && !feed->live) {
		feed->live = true;
		feed->live_since_ms = wakeup_now_ms(feed->flags->config.loop);
	}
	if (is_put)
		stop_polling(feed);
	bool overtook_poll = outcome == RESULTS_TAKEN && feed->poll;
	if (overtook_poll)
		fetch_cancel(&feed->poll);
	/* A Relay Proxy sends nothing but pings. */
	if (is_ping || overtook_poll) {
		feed->poll_needed = true;
		poll_soon(feed);
	}
	if (outcome == RESULTS_TAKEN)
		flags_take_result(feed->flags, feed->results.result);
	if (feed->flags->host_flag)
		host_flag_expire(feed->flags->host_flag);
	return true;
}

static void on_stream_done(void *context, const struct fetch_reply *reply)
{
	struct feed *feed = context;

	feed->stream = NULL;
	sse_release(&feed->sse);
	if (feed->live &&
	    wakeup_now_ms(feed->flags->config.loop) - feed->live_since_ms >= STREAM_HEALTHY_MS)
		feed->stream_failures = 0;
	wakeup_set(feed->reconnect, service_backoff_ms(feed->stream_failures++, reply));
	/* Until the stream is live, each poll schedules the next. */
	if (feed->live)
		poll_soon(feed);
	feed->live = false;
	report_if_cut_off(feed);
}

static void on_stream_bytes(void *context, const char *bytes, size_t len)
{
	struct feed *feed = context;

	if (!sse_feed(&feed->sse, bytes, len, on_event, feed)) {
		/* The unreadable data may hold a change. A new stream resends all flags. */
		fetch_cancel(&feed->stream);
		on_stream_done(feed, &(struct fetch_reply){ 0 });
	} else if (feed->live && !feed->poll_needed) {
		flags_keep_contact(feed->flags);
	}
}

static void start_stream(void *context)
{
	struct feed *feed = context;
	const struct service *service = &feed->flags->service;
	AUTO_FREE char *url = service_url(service, ENDPOINT_STREAM, service->context);

	feed->stream =
		fetch_start(&service->route, &(struct fetch_call){ .url = url,
								   .timeout_ms = STREAM_TIMEOUT_MS,
								   .silence_ms = STREAM_SILENCE_MS,
								   .receive = on_stream_bytes,
								   .done = on_stream_done,
								   .context = feed });
}

/* The stream and a poll start together, because some proxies buffer streamed responses. */
struct feed *feed_start(struct flags *flags)
{
	struct feed *feed = xcalloc(1, sizeof(*feed));

	feed->flags = flags;
	feed->once = !flags->config.journal;
	feed->saved_version = flags->rules.version;
	feed->results.key = flags->service.flag;
	feed->reconnect = wakeup_new(flags->config.loop, start_stream, feed);
	feed->poll_due = wakeup_new(flags->config.loop, start_poll, feed);
	if (!feed->once)
		wakeup_set(feed->reconnect, 0);
	wakeup_set(feed->poll_due, 0);
	return feed;
}

void feed_stop(struct feed *feed)
{
	stop_polling(feed);
	fetch_cancel(&feed->stream);
	wakeup_free(feed->reconnect);
	wakeup_free(feed->poll_due);
	sse_release(&feed->sse);
	results_release(&feed->results);
	free(feed);
}
