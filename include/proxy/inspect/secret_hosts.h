#pragma once

/* Whether a host is a secret's own service, to which an authorisation header may carry it. */

#include "proxy/inspect/secret_index.h"
#include "proxy/proxy.h"
#include "verdict/secret.h"

struct secret_hosts {
	const struct proxy_config *config;
	struct ruleset agent_hosts;
};

void secret_hosts_init(struct secret_hosts *owners, const struct proxy_config *config);
void secret_hosts_release(struct secret_hosts *owners); /* accepts a zeroed one */

bool secret_hosts_has_shape(const struct secret_hosts *owners, const struct target *target,
			    const struct secret_shape *shape);
bool secret_hosts_has_secret(const struct secret_hosts *owners, const struct target *target,
			     const struct known_secret *secret);
