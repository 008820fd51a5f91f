#pragma once

#include "policy/config/presets.h"

/*
 * If a `socket` line for this path opens a well-known service that acts outside the sandbox,
 * returns a sentence on what that gives away, which the caller frees. Otherwise NULL.
 */
char *socket_risk(const struct presets *presets, const char *path);
