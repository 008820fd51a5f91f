#pragma once

/* Removes credentials and proxy settings from a package manager's configuration. */

#include "base/buf.h"
#include "policy/config/settings.h"

/*
 * Appends text without its comments and proxy settings, which would bypass the run's proxy, and
 * unless keep_credentials without credentials and URL passwords. It reads XML, and formats that
 * have one setting a line: INI, TOML, YAML and Java properties. There a credential stays if its
 * value only names one of the variables.
 */
void redact_config(struct buf *out, const char *text, bool keep_credentials,
		   const struct strv *variables);

/* Appends, as NAME=ANYTHING, the variables that the sandbox will have under these settings. */
void redact_list_variables(struct strv *variables, const struct settings *list);
