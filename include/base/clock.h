#pragma once

#include <stdint.h>
#include <uv.h>

/* A clock that only goes forward, for intervals. */
static inline int64_t clock_now_ms(void)
{
	return (int64_t)(uv_hrtime() / 1000000);
}
