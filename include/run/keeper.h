#pragma once

/*
 * The keeper serves the process that watches the checkouts. It is a fork of the supervisor, so that
 * the watch waits for nothing that the supervisor does, and outlives a kill of it.
 */

#include "run/guard.h"

/* Returns the socket for the watching process, or -1. */
int keeper_start(struct run_guard *guard, int run_lock, struct error *err);

/* Serves a request that needs no live policy, from either process of the writer. */
bool keeper_serve(struct run_guard *guard, struct confined *process, const struct message *request);
