#pragma once

/* Inside a sandbox: talking to the run's proxy about projbox itself. */

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "ipc/protocol.h"
#include "wire/control.h"

#define CONTROL_STILL_RUNNING (-2)

/* Sends a request for `path` with the token. Returns the blocking socket, with nothing read yet. */
int control_request(int port, const char *token, const char *path, struct error *err);

/* Puts a question to the run's supervisor. It asks again while the verdict is pending. */
json_t *control_ask(const char *question, struct error *err);
bool control_is_pending(const json_t *answer);

/* Sends a question to one of the paths in wire/control.h. The caller frees the answer. */
char *control_call(const char *prefix, const char *question, struct error *err);

/* Has the supervisor run something that is lent. Its errors are printed. Returns its status. */
int control_lent_command(enum lent_service service, const struct strv *words, struct buf *output,
			 struct error *err);

/*
 * Passes on one frame, to `output` or, if that is NULL, to the standard output. Returns the exit
 * status if it was the last, CONTROL_STILL_RUNNING if not, or -1 if none came.
 */
int control_copy_frame(int fd, struct buf *output);

/* Reads exactly `len` bytes. */
bool control_read(int fd, void *bytes, size_t len);
