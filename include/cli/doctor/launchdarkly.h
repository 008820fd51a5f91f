#pragma once

#include "policy/policy.h"

/*
 * Asks LaunchDarkly for the configured flags, and prints an "ok" or "FAIL" line for each check,
 * with a cure. Returns how many failed: 0, with nothing printed, if it is not configured.
 */
int doctor_check_launchdarkly(const struct project *project, const struct policy *policy);
