#pragma once

/*
 * projbox keeps its one monitor and its one proxy until it exits. A test that goes through many
 * frees each with these, so that a leak checker shows what they lost meanwhile.
 */

struct inspector;
struct monitor;
struct proxy;
struct upstream_proxies;

void inspector_release(struct inspector *inspector);
void upstream_proxies_release(struct upstream_proxies *parents);

/* After monitor_stop() or proxy_stop(). These run the loop, and leave room for the next one. */
void monitor_release(struct monitor *monitor);
void proxy_release(struct proxy *proxy);
