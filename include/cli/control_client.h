#pragma once

/* Inside a sandbox: talking to the run's proxy about projbox itself. */

#include "base/error.h"

/* Sends a request for `path` with the token. Returns the blocking socket, with nothing read yet. */
int control_request(int port, const char *token, const char *path, struct error *err);

/* Puts a question to the run's supervisor. The caller frees the answer. */
char *control_ask(const char *question, struct error *err);

/* The same for any of the paths in wire/control.h. */
char *control_call(const char *prefix, const char *question, struct error *err);

/* What `projbox --ssh ARG...` does. git runs it in place of ssh. */
int ssh_shim_main(char *const *args);
