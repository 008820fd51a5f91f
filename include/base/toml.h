#pragma once

#include "base/json.h"

/*
 * Returns a TOML document as a new object, or NULL if it cannot be read. Strings, booleans, arrays
 * and tables are kept; numbers and dates become null, and \U and \u escapes stay as they are
 * written. It accepts some documents that TOML forbids.
 */
json_t *toml_parse(const char *text);
