#pragma once

/* A certificate authority made for one run. Its key exists only in this process's memory. */

#include "proxy/inspect/tls.h"

struct authority;

struct authority *authority_new(struct error *err);
void authority_free(struct authority *authority);

/* Appends the authority's own certificate, in DER. */
void authority_certificate(const struct authority *authority, struct buf *der);

/* Begins TLS with a client, under a certificate for the target. */
int authority_accept(struct authority *authority, struct stream *client,
		     const struct target *target, struct error *err);
