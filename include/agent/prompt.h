#pragma once

/* Marks the prompt of an interactive shell, after the user's own start-up files have set it. */

#include "plan/plan.h"

/*
 * If the command is such a shell, writes a start-up file for it and points it there, through
 * `added`, which comes before `users`, the user's arguments, or through env.
 */
int prompt_mark(struct strv *added, struct strv *users, struct strv *env, const char *command,
		const struct plan *plan, struct error *err);
