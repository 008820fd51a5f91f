#pragma once

/* The calls of the back end that only macOS has. The rest of it is POSIX. */

#include <sys/types.h>

#include "sandbox/seatbelt.h"

/* The path of sandbox-exec, or NULL on a system that no longer has it. */
const char *darwin_launcher(void);

/* Confines this process, which must have one thread. */
int darwin_apply(const struct seatbelt *profile, struct error *err);

/* Whether this process is in any Seatbelt sandbox, projbox's or another. */
bool darwin_is_confined(void);

/* Whether its sandbox lets this process do an operation that has no target, or find a service. */
bool darwin_may(const char *operation);
bool darwin_may_look_up(const char *service);

struct member {
	pid_t pid;
	bool stopped;
};

/* Finds the live processes of a run, wherever they have moved. The caller frees *members. */
size_t darwin_members(const char *run_id, struct member **members);
