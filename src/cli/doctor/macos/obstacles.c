#include "cli/doctor/doctor.h"
#include "sandbox/macos/darwin.h"

void platform_obstacles(struct strv *cures)
{
	if (darwin_is_confined())
		strv_add(cures, "this terminal is itself in a sandbox, and Seatbelt does not nest; "
				"use Terminal or another that is not");
}
