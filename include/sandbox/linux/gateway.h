#pragma once

#include <stdint.h>

#include "ipc/job.h"

/*
 * The gateway is a second closed network namespace, joined to the sandbox's by a veth pair. Every
 * address is local there, so its listeners get the connections that were meant for the outside,
 * and take no port from the agent's own servers. Only TCP has a route to it.
 *
 * These functions need the capabilities of the sandbox's user namespace. `sysctls` is a descriptor
 * of a writable /proc/sys.
 */

/*
 * The quick part, for the sandbox's network before the command starts. Until gateway_serve() is
 * done, a connection by address is reset, which the worker sees, where it would fail unseen.
 * Returns whether this kernel has what the rest needs.
 */
bool gateway_prepare(void);

/*
 * The main function of a child that makes the gateway. Its result is a raw socket there, which
 * receives the sandbox's SYNs and keeps the namespace alive. A failure leaves the sandbox no route.
 */
void gateway_serve(struct link *parent, void *sysctls);

/* Makes a socket of the gateway listen on a port. It returns fd, or closes it and returns -1. */
int gateway_listen(int fd, uint32_t address, int port);

/* Makes a raw socket of the sandbox receive only the resets that say "no server on this port". */
int gateway_filter_resets(int fd);
