#pragma once
/*
 * What is planted in a git directory that is not locked exists until it is found, and an agent can
 * plant it again. So a run has a number of tries, and then it is ended.
 */

#include "checkout/guard/context.h"

/* How much of the run's allowance one try takes. */
enum planting {
	PLANTING_ELSEWHERE =
		1,	       /* it runs only if the user goes there, or commits or pushes there */
	PLANTING_IN_SAVE = 10, /* the real config, when the key may well be the user's own */
	PLANTING_AT_HAND = 25, /* a `git status` in the user's checkout would run it */
};

#define PLANTING_ALLOWANCE 100

/* `path` is the file or git directory, for the report. */
void planting_count(struct guard *guard, const char *path, enum planting kind);
