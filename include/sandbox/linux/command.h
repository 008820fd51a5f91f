#pragma once

#include "sandbox/linux/init.h"

/*
 * Moves this process to a new network namespace, and returns a descriptor of it. With *transparent
 * it prepares for a gateway, and clears that if there can be none.
 */
int command_make_network(int sysctls, bool *transparent, struct error *err);

/*
 * Runs in the process that becomes the command, a child of the sandbox's first. It makes the
 * network namespace, confines itself, and executes argv only after both steps of this exchange on
 * its link to that:
 *
 *   an order (the file tree is built)  ->  the namespace, or a failure
 *   an order (the supervisor is ready)
 */
_Noreturn void command_run(struct link *init, int sysctls, const struct init_config *config);
