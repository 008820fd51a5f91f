#pragma once

/* `projbox allow` with no argument: lists what is held or was lately refused, to pick from. */

#include "policy/project.h"

/* Whether a person is there, outside any sandbox. */
bool picker_is_possible(void);

/* Returns an exit status. */
int picker_run(const struct options *options);
