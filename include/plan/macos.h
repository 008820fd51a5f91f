#pragma once

/* The parts of a plan that only Seatbelt has. Any system builds them, for `projbox profile`. */

#include "plan/plan.h"

/* Apple's tools use these whatever TMPDIR says. They come first, so that locks and limits hold. */
void macos_add_temps(struct plan *plan, const struct writable *writable,
		     const struct settings *settings);

/* Adds the run's own temporary directory, and what the keys of [macos] open. */
void macos_add(struct plan *plan, const struct policy *policy);

/* Whether the `loopback` key lets programs inside connect to that port of this machine. */
bool macos_opens_port(const struct plan *plan, int port);

/*
 * The file that lists what a private git config adds to the real one, which the caller frees. With
 * MACOS_SEEN appended, it names the text of the copy from which that list was made.
 */
char *macos_config_additions(const struct plan *plan, const char *copy);
char *macos_config_additions_dir(const struct plan *plan);
#define MACOS_SEEN ".seen"
