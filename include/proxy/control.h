#pragma once

/* Requests that are for the supervisor itself. They carry the run's token. */

#include "proxy/conn.h"
#include "proxy/http.h"

/* Holds "PORT:TOKEN" inside the sandbox. */
#define CONTROL_VARIABLE "PROJBOX_PROXY"
#define CONTROL_ASK "/ask?"

/* Whether a request's Authorization or Proxy-Authorization, as named, has the run's token. */
bool control_has_token(const struct proxy *proxy, const struct http_head *request,
		       const char *field);

enum step control_serve(struct conn *conn, const struct http_head *request);

/*
 * Inside a sandbox: sends a request for `path` with the token, and returns the blocking socket,
 * from which nothing has been read.
 */
int control_request(const char *path, struct error *err);
