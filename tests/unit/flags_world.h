#pragma once

/*
 * A clock and a network for flags_test.c. This defines what wakeup.h and fetch.h declare, so the
 * linker takes it in place of the real ones, and no other test may include it.
 */

#include "support.h"

#include <stdlib.h>

#include "base/text.h"
#include "launchdarkly/state.h"

#define MAX_LIVE 1024
#define STREAM "/eval/"
#define POLL "/evalx/"
#define EVENTS "/bulk/"

struct wakeup {
	void (*fire)(void *context);
	void *context;
	bool used, set;
	uint64_t due_ms;
};

struct fetch {
	struct fetch_call call;
	char *url, *body, *last_header;
};

static struct world {
	uint64_t now_ms;
	struct wakeup wakeups[MAX_LIVE];
	struct fetch fetches[MAX_LIVE];
	int sent_at_exit, changes;
	uv_loop_t loop;
	struct project project;
	struct journal journal;
	struct judge judge;
	struct flags *flags;
} world;

uint64_t wakeup_now_ms(const uv_loop_t *loop)
{
	(void)loop;
	return world.now_ms;
}

struct wakeup *wakeup_new(uv_loop_t *loop, void (*fire)(void *context), void *context)
{
	struct wakeup *wakeup = world.wakeups;

	(void)loop;
	while (wakeup->used)
		wakeup++;
	*wakeup = (struct wakeup){ .fire = fire, .context = context, .used = true };
	return wakeup;
}

void wakeup_set(struct wakeup *wakeup, uint64_t delay_ms)
{
	wakeup->set = true;
	wakeup->due_ms = world.now_ms + delay_ms;
}

void wakeup_clear(struct wakeup *wakeup)
{
	wakeup->set = false;
}

void wakeup_free(struct wakeup *wakeup)
{
	*wakeup = (struct wakeup){ 0 };
}

int fetch_load_libcurl(struct error *err)
{
	(void)err;
	return 0;
}

struct fetch *fetch_start(const struct fetch_route *route, const struct fetch_call *call)
{
	struct fetch *fetch = world.fetches;

	(void)route;
	while (fetch->url)
		fetch++;
	*fetch = (struct fetch){ *call, xstrdup(call->url), xstrdup(call->body), NULL };
	for (const char *const *header = call->headers; header && *header; header++)
		mem_replace(&fetch->last_header, xstrdup(*header));
	return fetch;
}

void fetch_cancel(struct fetch **fetch)
{
	if (!*fetch)
		return;
	mem_replace(&(*fetch)->url, NULL);
	mem_replace(&(*fetch)->body, NULL);
	mem_replace(&(*fetch)->last_header, NULL);
	*fetch = NULL;
}

void fetch_now(struct fetch_route route, struct fetch_call call, struct fetch_reply *reply)
{
	(void)route;
	assert_in_range(call.timeout_ms, 1, 500);
	*reply = (struct fetch_reply){ .status = 202 };
	world.sent_at_exit++;
}

static void pass(uint64_t delay_ms)
{
	uint64_t end_ms = world.now_ms + delay_ms;

	for (;;) {
		struct wakeup *next = NULL;

		for (struct wakeup *at = world.wakeups; at < world.wakeups + MAX_LIVE; at++)
			if (at->set && at->due_ms <= end_ms && (!next || at->due_ms < next->due_ms))
				next = at;
		world.now_ms = next ? next->due_ms : end_ms;
		if (!next)
			return;
		next->set = false;
		next->fire(next->context);
	}
}

static struct fetch *pending(const char *kind)
{
	for (size_t i = 0; i < MAX_LIVE; i++)
		if (world.fetches[i].url && strstr(world.fetches[i].url, kind))
			return &world.fetches[i];
	return NULL;
}

static struct fetch *expect(const char *kind)
{
	struct fetch *fetch = pending(kind);

	if (!fetch) {
		fail_msg("no request for %s is waiting", kind);
		abort();
	}
	return fetch;
}

static void answer(const char *kind, int status, const char *body)
{
	struct fetch *fetch = expect(kind);
	struct fetch_call call = fetch->call;
	struct fetch_reply reply = { .status = status };
	AUTO_FREE char *json = text_replace(body, "'", "\"");

	buf_adds(&reply.body, json);
	if (status / 100 != 2)
		snprintf(reply.problem, sizeof(reply.problem), "status %d", status);
	fetch_cancel(&fetch);
	call.done(call.context, &reply);
	buf_release(&reply.body);
}

static void stream(const char *text)
{
	struct fetch *fetch = expect(STREAM);
	AUTO_FREE char *bytes = text_replace(text, "'", "\"");

	fetch->call.receive(fetch->call.context, bytes, strlen(bytes));
}
