#pragma once

/* Puts the filter of wire/acp.h, in a confined process, between an editor and the sandbox. */

#include "base/journal.h"
#include "policy/policy.h"
#include "repo/confined.h"

/* Replaces this process's standard input and output by the filter's, for the sandbox to inherit. */
int editor_start(struct confined *filter, const struct policy *policy, struct error *err);

/* Once the sandbox is gone: waits for its last messages to go out, and logs what was kept back. */
void editor_finish(struct confined *filter, struct journal *journal);
