#pragma once

#include "sandbox/sandbox.h"

/* Lists the TCP listeners of the network that a NETLINK_SOCK_DIAG socket belongs to. */
size_t listeners_list(int diag, struct inside_listener *listeners, size_t max);
