#pragma once

/* Each subcommand gets the NULL-terminated words after its name, and returns an exit status. */

#include "policy/project.h"

int command_allow(const struct options *options, char **args);
int command_changes(const struct options *options, char **args);
int command_deny(const struct options *options, char **args);
int command_doctor(const struct options *options, char **args);
int command_forget(const struct options *options, char **args);
int command_hook(const struct options *options, char **args);
int command_init(const struct options *options, char **args);
int command_log(const struct options *options, char **args);
int command_policy(const struct options *options, char **args);
int command_profile(const struct options *options, char **args);
int command_runs(const struct options *options, char **args);
int command_trust(const struct options *options, char **args);
int command_undo(const struct options *options, char **args);
int command_why(const struct options *options, char **args);
