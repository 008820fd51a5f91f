#pragma once

/* TLS on a stream. Once it has begun, the stream's functions carry what is inside it. */

#include <openssl/ssl.h>

#include "proxy/stream.h"
#include "verdict/host.h"

/* Both offer HTTP/1.1 alone. The context for servers verifies them against the roots. */
SSL_CTX *tls_context_for_clients(void);
SSL_CTX *tls_context_for_servers(const char *roots_pem);

/* Begins as the server. What `in` holds is taken as the start of the client's handshake. */
int tls_accept(struct stream *stream, SSL_CTX *context, X509 *certificate, EVP_PKEY *key,
	       struct error *err);

/* Begins as a client that accepts only a certificate for the target. */
int tls_connect(struct stream *stream, SSL_CTX *context, const struct target *target,
		struct error *err);

/* Returns 1 when the handshake is done, 0 while it waits, or -1. */
int tls_handshake(struct stream *stream, struct error *err);

/* Sets err to `what` and OpenSSL's reason, and returns -1. */
int tls_error(struct error *err, const char *what);

/* For stream.c. Writing only appends to `out`. */
size_t tls_read(struct stream *stream, char *bytes, size_t max);
void tls_write(struct stream *stream, const void *bytes, size_t len);
void tls_say_goodbye(struct stream *stream);
