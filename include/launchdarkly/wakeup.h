#pragma once

/* A one-shot timer that its owner can free at any time, even from its own callback. */

#include <uv.h>

#define SECOND_MS UINT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)

struct wakeup;

struct wakeup *wakeup_new(uv_loop_t *loop, void (*fire)(void *context), void *context);

/* Replaces any earlier time. */
void wakeup_set(struct wakeup *wakeup, uint64_t delay_ms);
void wakeup_clear(struct wakeup *wakeup);
void wakeup_free(struct wakeup *wakeup);

/* The clock that wakeups go by. */
uint64_t wakeup_now_ms(const uv_loop_t *loop);
