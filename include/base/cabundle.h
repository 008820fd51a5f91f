#pragma once

/* Finds the system's CA bundle, whose path differs between distributions. */

#include "base/strv.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define CABUNDLE_MAX_BYTES ((size_t)16 << 20)

/* Whether a file can be read and holds a certificate. */
bool cabundle_is_usable(const char *path);

/*
 * Returns the resolved path of the first usable bundle that is not below one of the `untrusted`
 * directories, or NULL. The caller frees it.
 */
char *cabundle_find(const struct strv *untrusted);
