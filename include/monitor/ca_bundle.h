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

/* The system's file first, then those that the user's settings name, but none in the checkout. */
void roots_list_files(struct strv *paths, const struct project *project);
void roots_read(struct roots *roots, const struct project *project);

void roots_release(struct roots *roots);

/* The roots that roots_read() finds, and the user's directories of more. The caller frees it. */
X509_STORE *roots_store(const struct project *project);

#define ROOTS_JKS_PASSWORD "changeit"

void roots_format_pem(struct buf *out, const struct roots *roots);
void roots_format_jks(struct buf *out, const struct roots *roots); /* a JVM's trust store */
