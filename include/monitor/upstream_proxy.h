#pragma once

/* The user's own proxy, to which allowed connections are chained. */

#include "base/strv.h"
#include "verdict/host.h"

struct upstream_proxy {
	struct target target; /* its port is 0 when there is no such proxy */
	char *authorization;  /* for Proxy-Authorization, or NULL */
	char *written_login;  /* "user:password@" as the variable has it, or NULL */
};

struct upstream_proxies {
	struct upstream_proxy for_tunnels, for_http;
	struct strv exempt; /* no_proxy */
};

/* Reads https_proxy, http_proxy, all_proxy and no_proxy. */
int upstream_proxies_read(struct upstream_proxies *parents, struct error *err);

/* The proxy that leads to the target, or NULL to go directly. */
const struct upstream_proxy *upstream_proxies_choose(const struct upstream_proxies *parents,
						     const struct target *target, bool plain_http);
