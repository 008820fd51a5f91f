#pragma once

/* Replacing secrets in what a server sends by stand-ins of the same length. */

#include "base/buf.h"
#include "base/strv.h"

/* A shorter run of a secret could be an ordinary word. */
#define MASK_MIN_PART 12

/* A zeroed mask replaces nothing. */
struct mask {
	struct strv secrets, stand_ins;
	struct buf plain, masked; /* what waits for the next piece, as it came and as it will go */
};

/* The secret holds no control character, and the stand-in is no shorter. "" is ignored. */
void mask_add(struct mask *mask, const char *secret, const char *stand_in);

/* Adds the value of an Authorization field, less its scheme. */
void mask_add_authorization(struct mask *mask, const char *value);
void mask_text(const struct mask *mask, char *text);

/*
 * Masks the next piece of a stream in place. Unless it is the last, what follows its final control
 * character may wait for the next piece: so lines and events pass at once, and no delay tells a
 * client that it has guessed the start of a secret.
 */
void mask_stream(struct mask *mask, struct buf *piece, bool last);
void mask_release(struct mask *mask);
