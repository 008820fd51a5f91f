#pragma once

/*
 * Some installs download from a host that serves anyone's files. Only a route can narrow that to
 * one path, and a route makes every program inside trust the run's CA in place of its own settings.
 * So a preset's `offer` is never seeded: the user is shown the lines, and decides.
 */

#include "policy/policy.h"

/* Appends the `allow` and then `route` lines that the policy lacks for a preset's offers. */
void offers_missing(struct settings *lines, const struct preset *preset,
		    const struct policy *policy);
