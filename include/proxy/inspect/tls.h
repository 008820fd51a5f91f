#pragma once

/* TLS on an end. Once it has begun, the end's functions carry what is inside it. */

#include <openssl/ssl.h>

#include "proxy/stream.h"
#include "verdict/host.h"

/* Both offer HTTP/1.1 alone. The context for servers takes `roots`, and verifies against them. */
SSL_CTX *tls_context_for_clients(void);
SSL_CTX *tls_context_for_servers(X509_STORE *roots);

/* Begins as the server. What `in` holds is taken as the start of the client's handshake. */
int tls_accept(struct stream *end, SSL_CTX *context, X509 *certificate, EVP_PKEY *key,
	       struct error *err);

/* Begins as a client that accepts only a certificate for the target. */
int tls_connect(struct stream *end, SSL_CTX *context, const struct target *target,
		struct error *err);

/* Returns 1 when the handshake is done, 0 while it waits, or -1. */
int tls_handshake(struct stream *end, struct error *err);

/* Sets err to `what` and OpenSSL's reason, and returns -1. */
int tls_error(struct error *err, const char *what);

/* For end.c. Writing only appends to `out`. */
size_t tls_read(struct stream *end, char *bytes, size_t max);
void tls_write(struct stream *end, const void *bytes, size_t len);
void tls_say_goodbye(struct stream *end);
void tls_free(struct tls *tls);
