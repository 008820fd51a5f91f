#pragma once

/*
 * The sandbox's init process (PID 1). It keeps its capabilities in the new namespaces, for later
 * mounts and sockets. When it exits, the kernel kills every other process of the run.
 */

#include "plan/plan.h"

struct init_config {
	const struct plan *plan;
	const struct strv *argv, *env;
	uid_t uid;
	gid_t gid;
	int requests, events; /* channels to the supervisor */
	int socket_list;      /* from sockets_open_list() */
	bool transparent;
};

/* Call it in new user, mount, PID and IPC namespaces, with every signal blocked. */
_Noreturn void init_run(const struct init_config *config);

/* In a new user namespace, keeps the ids that the process had outside. Sets errno. */
int init_map_user(uid_t uid, gid_t gid);

/* Writes one of the kernel's settings, in /proc. Sets errno. */
int init_write_setting(int dir, const char *path, const char *text);
