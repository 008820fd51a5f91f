#pragma once

/* The git configuration that the environment holds. */

#include "repo/gitconfig.h"

/* Appends GIT_CONFIG_COUNT's pairs, and then GIT_CONFIG_PARAMETERS, which `git -c` sets. */
int gitenv_read(struct gitconfig *config, struct error *err);
