#pragma once

#include "policy/policy.h"

/* Says what is lent, and what it covers here. */
void doctor_check_lending(const struct project *project, const struct policy *policy);
