#pragma once

/* Opening a client's TLS: for which connections, under which trust, and toward a verified server.
 */

#include "proxy/conn.h"

/* Files in the shared directory. */
#define INTERCEPT_BUNDLE "ca-bundle.pem"
#define INTERCEPT_JVM_STORE "ca-bundle.jks"

/* Who inside has to trust the run's authority for this policy to work. */
enum audience intercept_audience(const struct policy *policy);

/* Makes the authority, unless it exists, and adds it to the files. */
int intercept_make_authority(struct proxy *proxy, struct error *err);
void intercept_release(struct proxy *proxy);

/* Whether the requests in the connection's tunnel must be read. */
bool intercept_is_due(const struct conn *conn);

/* Whether the connection's client was told at launch to trust the run's authority. */
bool intercept_is_trusted(const struct conn *conn);

/* Answers the hello that the client has sent. */
enum step intercept_client(struct conn *conn);

/* The stages of the two handshakes. */
enum step intercept_accept_step(struct conn *conn);
enum step intercept_secure_step(struct conn *conn);
