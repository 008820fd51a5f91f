#pragma once

#include "plan/plan.h"

/*
 * Runs in the process that becomes the command, a child of the sandbox's first. It makes the
 * network namespace, confines itself, and executes argv only after both steps of this exchange on
 * the channel:
 *
 *   MESSAGE_GO (the file tree is built)  ->  MESSAGE_READY with the namespace, or MESSAGE_FAILED
 *   MESSAGE_GO (the supervisor is ready)
 */
_Noreturn void command_run(int channel, const struct plan *plan, const struct strv *argv,
			   const struct strv *env);
