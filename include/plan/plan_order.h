#pragma once

/* The part of a plan that concerns what the agent can write, for a reader or a writer. */

#include "ipc/orders.h"
#include "plan/plan.h"

void plan_add_to_order(struct strv *order, const struct plan *plan);

/* Fills a zeroed plan. */
void plan_from_order(struct plan *plan, struct order *order);
