#pragma once

/*
 * The contract of a back end. The Makefile links src/sandbox/linux/ or src/sandbox/macos/.
 * Call, in order: sandbox_new, sandbox_start, sandbox_proxy_listeners, sandbox_go.
 */

#include <sys/types.h>
#include <uv.h>

#include "plan/plan.h"

struct sandbox;

extern const enum platform sandbox_platform;

struct sandbox_events {
	void (*stopped)(void *context);			       /* the command was suspended */
	void (*limit_reached)(void *context, enum key_id key); /* once for each */
	/* Linux, with `observes` in the plan: a path that the command may have been refused. */
	void (*sought)(void *context, const char *path, bool for_writing);
	/* Linux: a program has been refused a sandbox or a container of its own. */
	void (*nesting)(void *context, const char *command_line);
	/* With a wait status. Nothing else of the run is left. */
	void (*ended)(void *context, int status);
	void *context;
};

/* On Linux, a granted socket's name is a link into this directory of the sandbox. */
#define GRANTED_SOCKETS_DIR "/run/projbox/sockets"

/*
 * On Linux this variable of the command's is taken out. If the kernel can make a gateway, each of
 * its words is first applied: NAME=VALUE is set, and a bare NAME removed.
 */
#define GATEWAY_VARIABLE "PROJBOX_WITH_GATEWAY"

/* Whether the kernel shows this process to be in a projbox sandbox. */
bool sandbox_is_inside(void);

/*
 * Takes out of a new plan the overlays that this machine cannot mount. It finds them by trying, in
 * a child process, so the caller must have no threads. Unless `afresh`, it trusts what was found
 * before, until the machine's mounts change. A new finding is added to the plan's warnings.
 */
void sandbox_try_overlays(struct plan *plan, bool afresh);

/* Chooses the proxy's port. The plan must outlive it. `transparent` prepares for a gateway. */
struct sandbox *sandbox_new(const struct plan *plan, bool transparent, struct error *err);
int sandbox_proxy_port(const struct sandbox *sandbox);

/*
 * Forks, so the process must have no threads yet. The child sets up in the background, and holds
 * the command back until sandbox_go(). The plan's directories must exist.
 */
int sandbox_start(struct sandbox *sandbox, const struct strv *argv, const struct strv *env,
		  struct error *err);

/* Hands the caller the proxy's listening sockets on 127.0.0.1 and ::1. An absent one is -1. */
int sandbox_proxy_listeners(struct sandbox *sandbox, int listeners[2], struct error *err);

/*
 * Lets the command run, once it is confined. If confinement failed, this fails and the command
 * never runs. A command that cannot be executed says so itself, and ends with 126 or 127.
 */
int sandbox_go(struct sandbox *sandbox, uv_loop_t *loop, const struct sandbox_events *events,
	       struct error *err);

/* Sends a signal to the command. */
void sandbox_signal(struct sandbox *sandbox, int number);

/* Stops, continues or kills every process of the run. A stop holds by the time this returns. */
void sandbox_signal_all(struct sandbox *sandbox, int number);

/*
 * The descriptors that a fork of the supervisor must keep open to call sandbox_kill() and
 * sandbox_lock(). An unused one is -1.
 */
void sandbox_guard_descriptors(const struct sandbox *sandbox, int fds[2]);

/* Kills every process of the run. With `wait`, none is left when it returns. */
void sandbox_kill(struct sandbox *sandbox, bool wait);

/* Asynchronously makes a directory read-only for the rest of the run. Does nothing on macOS. */
void sandbox_lock(struct sandbox *sandbox, const char *dir);

/* Shows a resolved path of the host's for the rest of the run. It forks, and fails on macOS. */
int sandbox_grant(struct sandbox *sandbox, const char *path, bool is_writable, struct error *err);

/* Kills whatever is left. The memory and the descriptors last until the process exits. */
void sandbox_end(struct sandbox *sandbox);

/* Whether the sandbox has a network namespace, as on Linux. The next functions need one. */
bool sandbox_has_own_network(void);

/* A non-blocking TCP socket in the sandbox's network, or -1. */
int sandbox_socket(struct sandbox *sandbox, int family);

struct inside_listener {
	struct address address; /* at which to reach it; not set on macOS */
	int port;
};

/* Stores up to max of the TCP listeners inside, and returns how many. */
size_t sandbox_listeners(struct sandbox *sandbox, struct inside_listener *listeners, size_t max);

/* The same for those outside. */
size_t sandbox_host_listeners(struct inside_listener *listeners, size_t max);

/* A raw socket that gets a reset whenever a client inside finds no server on loopback, or -1. */
int sandbox_watch_resets(struct sandbox *sandbox);

/* The UDP socket to which the sandbox's programs send their DNS queries, or -1. */
int sandbox_resolver(struct sandbox *sandbox, struct error *err);

/*
 * Starts to make the gateway, to which the sandbox's TCP is routed, in the background. Returns a
 * descriptor that becomes readable when sandbox_gateway_await() will not block, or -1. That returns
 * the raw socket that receives the gateway's SYNs, or -1. The sandbox keeps both descriptors. If
 * it failed only because the run is ending, err is left empty.
 */
int sandbox_gateway_begin(struct sandbox *sandbox);
int sandbox_gateway_await(struct sandbox *sandbox, struct error *err);

/* A listener for the sandbox's connections to that port of an outside IPv4 address, or -1. */
int sandbox_gateway_listen(struct sandbox *sandbox, uint32_t address, int port);

/* Fails unless this system can make a gateway. It forks, and tries. */
int sandbox_check_gateway(struct error *err);

/* Appends why the sandbox is weaker on this machine than it could be, a sentence each. */
void sandbox_describe_gaps(struct strv *gaps);
