#pragma once

/* Guesses, by its name, which of the variables that stay outside holds a host's token. */

#include "policy/policy.h"

/* Returns the variable's name, which the caller frees, or NULL. */
char *withheld_token_for(const struct policy *policy, const char *host);
