#pragma once

/* Asking the user's git credential helper, outside the sandbox and without any prompt. */

#include "policy/policy.h"

#define CREDENTIAL_TIMEOUT_MS 20000

/* The Authorization value in the command's output, which the caller frees, or NULL. */
char *credential_answer(const char *output);

/* Whether text can stand in a header, or in a line for a helper. */
bool credential_is_one_line(const char *text);
