#pragma once

/* The values of the presets' keys for copy-on-write directories, as values.h has the others. */

#include "policy/config/values.h"

/* "PATH [MODE]", which split_path_words() splits. */
char *value_overlay(const char *text, struct error *err);

/* "PATH NAME=VALUE", whose parts are path, variable and text. */
char *value_fallback(const char *text, struct error *err);

/* "FILE NAME=PATH", where the name may have dashes too. It is split in the same way. */
char *value_pin_setting(const char *text, struct error *err);
void split_fallback(struct value_parts *parts, const char *value);
