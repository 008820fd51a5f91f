#pragma once

#include <jansson.h>

#include "base/mem.h"

#define AUTO_JSON AUTO(json_release)

void json_release(json_t **value);

/* Sets a member to text, escaping any bytes that JSON cannot hold. NULL sets nothing. */
void json_set_text(json_t *object, const char *name, const char *text);

/* A member's string, or "" when it has none. */
const char *json_text(const json_t *object, const char *name);
