#pragma once

/* The certificate authorities that the user trusts, and the files that hand them to the sandbox. */

#include "policy/project.h"

/* Variables that name a file of roots. OpenSSL's also serves Python, Go, Ruby, uv and rustls. */
#define ROOTS_VARIABLES                                                                            \
	"SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS "                         \
	"npm_config_cafile REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO AWS_CA_BUNDLE "           \
	"DENO_CERT NIX_SSL_CERT_FILE"

#define ROOTS_JKS_PASSWORD "changeit"

/* Appends the certificates in the system's file and the user's, each as one line of base64. */
void roots_read(struct strv *roots, const struct project *project);

/* Those, and those in OpenSSL's directory and the user's, in PEM. The caller frees it. */
char *roots_for_servers(const struct project *project);
