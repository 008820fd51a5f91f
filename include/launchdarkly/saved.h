#pragma once

/* The flag's denies and kill, kept in the state directory so that an outage cannot lift them. */

#include "launchdarkly/effective_rules.h"
#include "launchdarkly/service.h"

#define SAVED_FORMAT 1

/* One file for each client-side ID, flag and context. The caller frees the path. */
char *saved_path(const struct state *state, const struct service *service);

/* A missing file is no error. */
int saved_load(struct effective_rules *rules, const char *path, struct error *err);

/* Whether the file holds a later version of the flag than `rules` does. */
bool saved_is_newer(const struct effective_rules *rules, const char *path);

/* Writes the file only if its content would change, and removes it if there is nothing to save. */
int saved_store(const struct effective_rules *rules, const char *path, struct error *err);
