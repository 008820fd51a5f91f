#pragma once

/* Printing to the standard output. Text from outside must not drive the terminal. */

#include <stdint.h>

#include "base/json.h"

/* Prints a line, with control characters escaped. */
void output_line(const char *format, ...) PRINTF(1);
void output_json(const json_t *value);

/* Prints aligned columns. `headings` ends with NULL, and `rows` has as many cells for each row. */
void output_table(const char *const *headings, const struct strv *rows);

/* Copies the rest of a file. On a terminal, control characters but tab and newline are escaped. */
void output_copy(int fd, uint64_t *offset);
