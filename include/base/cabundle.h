#pragma once

/* The system's file of root certificates, which each distribution keeps somewhere else. */

#include "base/strv.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define CABUNDLE_MAX_BYTES ((size_t)16 << 20)

/* Whether a file can be read and holds a certificate. */
bool cabundle_is_usable(const char *path);

/* The first usable one outside the untrusted roots, resolved, which the caller frees; or NULL. */
char *cabundle_find(const struct strv *untrusted);
