#pragma once

/*
 * The sandbox's init process (PID 1). It keeps its capabilities in the new namespaces, for later
 * mounts and sockets. When it exits, the kernel kills every other process of the run.
 */

#include "ipc/job.h"
#include "plan/plan.h"

/* The first number of an order to it, and what the others are. */
enum init_order {
	INIT_SOCKET,  /* family, type, protocol; in the network of any socket that comes with it */
	INIT_GATEWAY, /* for the socket to a child that runs gateway_serve() */
	INIT_GO,
	INIT_SIGNAL, /* the signal, whether for every process */
	INIT_SHOW,   /* ; a path, with the mount for it */
	INIT_LOCK,   /* ; a directory. The keeper shares the link, so this one gets no answer. */
};

struct init_config {
	const struct plan *plan;
	const struct strv *argv, *env;
	uid_t uid;
	gid_t gid;
	struct link orders;
	/* It sends JOB_DONE here when it is set up, and again with the command's wait status. */
	struct link events;
	int socket_list; /* from sockets_open_list() */
	bool transparent;
};

/* Call it in new user, mount, PID and IPC namespaces, with every signal blocked. */
_Noreturn void init_run(struct init_config *config);

/* In a new user namespace, keeps the ids that the process had outside. Sets errno. */
int init_map_user(uid_t uid, gid_t gid);

/* Writes one of the kernel's settings, in /proc. Sets errno. */
int init_write_setting(int dir, const char *path, const char *text);
