#pragma once

/*
 * The proxy's confined half, which parses all that the sandbox sends: HTTP, SOCKS, TLS, gzip and
 * git's packets. It runs in the worker process, and can neither open a file, connect nor execute.
 * For those it asks the monitor (ipc/protocol.h).
 */

#include <uv.h>

struct proxy;

/*
 * Takes the non-blocking socket to the monitor, and serves on the loop until the monitor says to
 * stop or has gone. No connection keeps a descriptor from fd_ceiling up. Returns NULL on failure.
 * A process has one.
 */
struct proxy *proxy_start(uv_loop_t *loop, int monitor, int fd_ceiling);

/* Ends every connection and tells the monitor. The rest lasts as long as the process. */
void proxy_stop(struct proxy *proxy);
