#pragma once

/*
 * What `projbox --ssh` and the proxy say to each other. The shim sends a control request for
 * SSH_SHIM_PATH. After SSH_SHIM_READY it sends one line of JSON, then its standard input, and then
 * shuts down its side. The proxy sends frames: a type, a 4-byte big-endian length, and data.
 */

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"

#define SSH_SHIM_PATH "/ssh"
#define SSH_SHIM_READY "HTTP/1.1 101 Switching Protocols\r\n\r\n"
#define SSH_SHIM_LINE_MAX (16 * KIB)

#define FRAME_HEAD_BYTES 5

/* What ssh itself exits with when it fails. */
#define EXIT_SSH 255
/* With "optional" in the request, a fetch that is not lent gets this, and is not logged. */
#define EXIT_NOT_LENT 254

enum frame_type { FRAME_STDOUT = 1, FRAME_STDERR = 2, FRAME_EXIT = 3 };

/* The server's program for each enum ssh_service. */
extern const char *const ssh_programs[4];

/* From ssh's arguments as git and git-lfs give them: "destination", "port" and "command". */
json_t *ssh_shim_request(char *const *args, struct error *err);

void ssh_shim_frame(struct buf *out, enum frame_type type, const char *bytes, size_t len);
