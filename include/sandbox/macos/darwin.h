#pragma once

/* The calls of the back end that only macOS has. The rest of it is POSIX. */

#include <stdint.h>
#include <sys/types.h>

#include "sandbox/sandbox.h"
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

/* How many processes this user has, as RLIMIT_NPROC counts them. */
size_t darwin_count_own_processes(void);

/* Stores up to max of the TCP ports that a process listens on, and returns how many. */
size_t darwin_listening_ports(pid_t pid, struct inside_listener *listeners, size_t max);

struct process {
	pid_t pid, parent, group;
	char state; /* as ps writes it */
	uint64_t resident_bytes, virtual_bytes, processor_ms;
	time_t started;
	char terminal[32], name[64];
	char *path, *arguments;
};

/* Describes the processes that this one's sandbox lets it see. The caller frees them all. */
size_t darwin_processes(struct process **processes);

/* What doctor tries inside. They return 0, or -1 with errno set. */
int darwin_read_environment(pid_t pid);
int darwin_clone(const char *path, const char *copy);
int darwin_make_immutable(const char *path);

/* Apple's per-user temporary directory, which the caller frees, or NULL. */
char *darwin_temp_dir(void);
