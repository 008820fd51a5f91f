#pragma once

/* The files below an agent's real state that its carried settings still point at. */

#include "policy/project.h"

/* Appends those that exist, for the agent's `keep_named` lines. */
void agent_scripts_find(struct strv *paths, const struct project *project);
