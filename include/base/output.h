#pragma once

/* Printing to the standard output. Text from outside must not drive the terminal. */

#include <stdint.h>

#include "base/json.h"

/* Prints a line, with control characters escaped. */
void output_line(const char *format, ...) PRINTF(1);
void output_json(const json_t *value);

/* Copies the rest of a file. On a terminal, control characters but tab and newline are escaped. */
void output_copy(int fd, uint64_t *offset);
