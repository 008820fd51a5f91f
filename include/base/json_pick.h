#pragma once

/* Reads a few members of a large JSON file, without building the rest. */

#include "base/buf.h"
#include "base/json.h"
#include "base/strv.h"

/* Adds a member, by its path of names, to the object that says what json_pick() is to read. */
void json_pick_want(json_t *wanted, const struct strv *names);

/*
 * Returns a new object with the wanted members of the object in text, each in its place, or NULL if
 * there is no such object, or one of them is over 16 MiB. Comments are allowed, and are blanked in
 * text. In the other members only quotes and brackets are checked.
 */
json_t *json_pick(struct buf *text, const json_t *wanted);

/* Overwrites each comment in a JSON text with spaces, so that offsets stay as they were. */
void json_blank_comments(char *at);
