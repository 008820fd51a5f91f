#pragma once

/* Whether a host is a secret's own service, to which an authorisation header may carry it. */

#include "policy/secret.h"
#include "proxy/needles.h"
#include "proxy/proxy.h"

struct owners {
	const struct proxy_config *config;
	struct ruleset agent_hosts;
};

void owners_init(struct owners *owners, const struct proxy_config *config);
void owners_release(struct owners *owners); /* accepts a zeroed one */

bool owners_has_shape(const struct owners *owners, const struct target *target,
		      const struct secret_shape *shape);
bool owners_has_secret(const struct owners *owners, const struct target *target,
		       const struct known_secret *secret);
