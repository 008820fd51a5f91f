#pragma once

/* The function that carries out each order of ipc/orders.h. Its result goes to the supervisor. */

#include "base/error.h"
#include "ipc/orders.h"

#define ORDER_FUNCTION(name, function) int function(struct order *order, struct error *err);
CHECKOUT_ORDER_TABLE(ORDER_FUNCTION)

/* Where a checkout is, as the supervisor has found it. Nothing in the checkout overrides that. */
struct checkout {
	const char *root;
	const char *git_dir; /* this worktree's own; NULL if the checkout has lost its `.git` */
	const char *common_dir;
	size_t id_len;
};

/* Takes what repo_add_to_order() has added, with which most orders start. */
struct checkout order_checkout(struct order *order);

/* For when the supervisor has gone. It does nothing in any process but a run's writer. */
void writer_abandon(void);
