#pragma once

/* Finds the scripts in an agent's real state directory that its imported settings refer to. */

#include "policy/project.h"

/* Appends those that exist, for the agent's `keep_named` lines. */
void agent_scripts_find(struct strv *paths, const struct project *project);
