#pragma once

/* Requests that are for the supervisor itself. They carry the run's token. */

#include "proxy/conn.h"
#include "wire/http.h"

/* Holds "PORT:TOKEN" inside the sandbox. */
#define CONTROL_VARIABLE "PROJBOX_PROXY"
#define CONTROL_ASK "/ask?"

/* The token travels as this user's password to the proxy, which is a form that git can send. */
#define CONTROL_USER "projbox"

bool control_has_token(const struct proxy *proxy, const struct http_head *request);

enum step control_serve(struct conn *conn, const struct http_head *request);

/*
 * Inside a sandbox: sends a request for `path` with the token, and returns the blocking socket,
 * from which nothing has been read.
 */
int control_request(int port, const char *token, const char *path, struct error *err);
