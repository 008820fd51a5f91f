#pragma once

#include "policy/project.h"

/* Runs options->command in a sandbox, supervises it, and returns projbox's exit status. */
int run_confined(const struct options *options);
