#pragma once

/* All that the supervisor knows of checkout/: the program that its spawner runs. */

#include "ipc/spawner.h"

extern const struct spawner_program checkout_program;
