#pragma once

/* The certificate authorities that the user trusts, and the files that hand them to the sandbox. */

#include <openssl/x509.h>

#include "policy/project.h"

/* Variables that name a file of roots. OpenSSL's also serves Python, Go, Ruby, uv and rustls. */
#define ROOTS_VARIABLES                                                                            \
	"SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS "                         \
	"npm_config_cafile REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO AWS_CA_BUNDLE "           \
	"DENO_CERT NIX_SSL_CERT_FILE"

/* `roots` is a list of certificates, each as one line of base64. */

/* The system's file first, then those that the user's settings name, but none in the checkout. */
void roots_list_files(struct strv *paths, const struct project *project);
void roots_read(struct strv *roots, const struct project *project);

/* Appends those in OpenSSL's directory of certificates, and in the user's. */
void roots_read_directories(struct strv *roots, const struct project *project);

/* Appends the certificates in a PEM text, and nothing else of it: it may hold a private key. */
void roots_parse(struct strv *roots, const char *text);

#define ROOTS_JKS_PASSWORD "changeit"

void roots_format_pem(struct buf *out, const struct strv *roots);
void roots_format_jks(struct buf *out, const struct strv *roots); /* a JVM's trust store */
