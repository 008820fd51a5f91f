#pragma once

/* A certificate authority made for one run. Its key exists only in this process's memory. */

#include "proxy/tls.h"

/* Its certificate in PEM, which the caller frees, or NULL. The first call makes it. */
char *authority_certificate(struct error *err);

/* Begins TLS with a client, under a certificate for the target. */
int authority_accept(struct stream *client, const struct target *target, struct error *err);
