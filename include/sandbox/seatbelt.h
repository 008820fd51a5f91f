#pragma once

/* Renders a plan as a Seatbelt profile. This is string work alone, so it runs on any OS. */

#include "plan/plan.h"

/* Beyond this many paths a profile takes seconds to compile, and nears the limit on arguments. */
#define SEATBELT_MAX_PATHS 4000

/* Before the run's id, these form the Mach name that only it may look up, and its denial tag. */
#define SEATBELT_MEMBER "projbox.member."
#define SEATBELT_TAG "projbox:"

struct seatbelt {
	struct buf text;
	struct strv parameters; /* NAME=PATH; no path is ever part of the text */
};

#define AUTO_SEATBELT AUTO(seatbelt_release)

/* It opens this process's terminals too. Release profile, which starts zeroed, in any case. */
int seatbelt_render(struct seatbelt *profile, const struct plan *plan, int proxy_port,
		    struct error *err);
void seatbelt_release(struct seatbelt *profile);
