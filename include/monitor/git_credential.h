#pragma once

/* Asking the user's git credential helper, outside the sandbox and without any prompt. */

#include "policy/policy.h"

#define CREDENTIAL_TIMEOUT_MS 20000

/* Fills in the command, its environment and its input. */
int credential_question(struct strv *argv, struct strv *env, struct buf *input,
			const struct project *project, const struct url *url, struct error *err);

/* The Authorization value in the command's output, which the caller frees, or NULL. */
char *credential_answer(const char *output);

/* The Authorization value that the remote's own URL holds, which the caller frees, or NULL. */
char *credential_in_url(const struct lent *lent);

/* Whether text can stand in a header, or in a line for a helper. */
bool credential_is_one_line(const char *text);
