#pragma once

#include "base/json.h"
#include "policy/project.h"

/*
 * Puts a question of live_policy_answer() to the running policy when inside a sandbox, and
 * otherwise to the policy that a launch with these options would have. Returns the answer, or NULL.
 */
json_t *ask_policy(const struct options *options, const char *question, struct error *err);

/* The same outside a sandbox, for a project that is open already. */
json_t *ask_project(struct project *project, const char *question, struct error *err);

/* Prints the state of the LaunchDarkly flag, if the answer has one. */
void ask_print_flag_status(const json_t *answer);
