#pragma once

/* The user's own proxy, to which allowed connections are chained. */

#include "base/strv.h"
#include "policy/host.h"

struct parent {
	struct target target; /* its port is 0 when there is no such proxy */
	char *authorization;  /* for Proxy-Authorization, or NULL */
	char *written_login;  /* "user:password@" as the variable has it, or NULL */
};

struct parents {
	struct parent for_tunnels, for_http;
	struct strv exempt; /* no_proxy */
};

/* Reads https_proxy, http_proxy, all_proxy and no_proxy. Release parents whatever the result. */
int parents_read(struct parents *parents, const struct strv *env, struct error *err);
void parents_release(struct parents *parents);

/* The proxy that leads to the target, or NULL to go directly. */
const struct parent *parents_choose(const struct parents *parents, const struct target *target,
				    bool plain_http);
