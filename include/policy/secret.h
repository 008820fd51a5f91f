#pragma once

/* What looks like a secret. */

#include "base/mem.h"

/* Whether a variable's name suggests a secret: GITHUB_TOKEN, but not MAX_TOKENS. */
bool secret_name(const char *name);
