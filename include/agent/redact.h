#pragma once

/* Removes credentials and proxy settings from a package manager's configuration. */

#include "base/buf.h"

/*
 * Appends text without its comments and proxy settings, which would bypass the run's proxy, and
 * unless keep_credentials without credentials and URL passwords. It reads XML, and formats that
 * have one setting a line: INI, TOML, YAML and Java properties.
 */
void redact_config(struct buf *out, const char *text, bool keep_credentials);
