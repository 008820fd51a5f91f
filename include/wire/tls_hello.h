#pragma once

/* The server name in a TLS client hello. */

#include "base/file.h"
#include "verdict/host.h"

/* Counting the headers of its records. */
#define HELLO_MAX (64 * KIB)

enum hello { HELLO_PARTIAL, HELLO_NOT_TLS, HELLO_MALFORMED, HELLO_UNNAMED, HELLO_NAMED };

/* Reads the first bytes that a client sent. With HELLO_NAMED, sets `name`, on the given port. */
enum hello hello_parse(struct target *name, int port, const char *bytes, size_t len);
