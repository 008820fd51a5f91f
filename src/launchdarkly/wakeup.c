#include "launchdarkly/wakeup.h"

#include <stdlib.h>

#include "base/mem.h"

struct wakeup {
	uv_timer_t timer;
	void (*fire)(void *context);
	void *context;
};

static void on_timer(uv_timer_t *timer)
{
	struct wakeup *wakeup = timer->data;

	wakeup->fire(wakeup->context);
}

static void on_closed(uv_handle_t *handle)
{
	free(handle->data);
}

struct wakeup *wakeup_new(uv_loop_t *loop, void (*fire)(void *context), void *context)
{
	struct wakeup *wakeup = xcalloc(1, sizeof(*wakeup));

	uv_timer_init(loop, &wakeup->timer);
	wakeup->timer.data = wakeup;
	wakeup->fire = fire;
	wakeup->context = context;
	return wakeup;
}

void wakeup_set(struct wakeup *wakeup, uint64_t delay_ms)
{
	uv_timer_start(&wakeup->timer, on_timer, delay_ms, 0);
}

void wakeup_clear(struct wakeup *wakeup)
{
	uv_timer_stop(&wakeup->timer);
}

void wakeup_free(struct wakeup *wakeup)
{
	if (wakeup)
		uv_close((uv_handle_t *)&wakeup->timer, on_closed);
}

uint64_t wakeup_now_ms(const uv_loop_t *loop)
{
	return uv_now(loop);
}
