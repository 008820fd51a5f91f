#pragma once

/* A certificate authority made for one run. Its key exists only in this process's memory. */

#include "proxy/tls.h"

struct authority;

struct authority *authority_new(struct error *err);
void authority_free(struct authority *authority);

/* The authority's own certificate in PEM, which the caller frees. */
char *authority_certificate(const struct authority *authority);

/* Begins TLS with a client, under a certificate for the target. */
int authority_accept(struct authority *authority, struct stream *client,
		     const struct target *target, struct error *err);
