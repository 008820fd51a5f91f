#pragma once

/* /etc/hosts as the sandbox sees it. */

#include "base/buf.h"

#define HOSTS_FILE "/etc/hosts"
#define HOSTS_FILE_MAX (32 * MIB)

/*
 * Appends the lines of `text` that lead to this machine or to nowhere, and one for the machine's
 * own name. The other names are left to the stub resolver, so that they are judged as names.
 */
void hosts_file_keep_local(struct buf *out, const char *text);
