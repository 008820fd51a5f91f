#pragma once

/* The user's own proxy, to which allowed connections are chained. */

#include "base/buf.h"
#include "base/strv.h"
#include "verdict/host.h"

struct upstream_proxy {
	struct target target;	       /* its port is 0 when there is no such proxy */
	char *authorization;	       /* for Proxy-Authorization, or NULL */
	char *written_login;	       /* "user:password@" as the variable has it, or NULL */
	bool is_socks;		       /* then it makes tunnels for plain HTTP too */
	char user[256], password[256]; /* for SOCKS */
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

/*
 * One step of asking the proxy for a tunnel. Call it with nothing `heard`, and again with each byte
 * more; it appends what to send now. Returns 1 once the tunnel is open, 0 before that, or -1.
 */
int upstream_proxy_ask(const struct upstream_proxy *parent, const struct target *target,
		       const struct buf *heard, struct buf *request, struct error *err);
