#pragma once

/* The certificate authorities that the user trusts, and the files that hand them to the sandbox. */

#include <openssl/x509.h>

#include "policy/project.h"

/* Certificates in DER. */
struct roots {
	struct buf *items;
	size_t len;
};

#define AUTO_ROOTS AUTO(roots_release)

/* Appends the system's roots and those that the user's settings name, but none from the checkout.
 */
void roots_read(struct roots *roots, const struct project *project);

/* Appends the certificates in a PEM text, and nothing else of it: it may hold a private key. */
void roots_parse(struct roots *roots, const char *text);
void roots_release(struct roots *roots);

/* The roots that roots_read() finds, and the user's directories of more. The caller frees it. */
X509_STORE *roots_store(const struct project *project);

#define ROOTS_JKS_PASSWORD "changeit"

void roots_format_pem(struct buf *out, const struct roots *roots);
void roots_format_jks(struct buf *out, const struct roots *roots); /* a JVM's trust store */
