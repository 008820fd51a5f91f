#pragma once

#include "policy/policy.h"

/* Checks that the checkout's latest save is whole, and prints the limits in force. */
void doctor_check_undo(const struct project *project, const struct policy *policy);
