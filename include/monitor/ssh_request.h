#pragma once

/*
 * What `projbox --ssh` asks of the supervisor, and whether that is lent.
 *
 * After SSHREQUEST_READY the client sends its request as one line of JSON, then its standard input,
 * then shuts down its side. The supervisor sends frames: a type, a 4-byte big-endian length, data.
 */

#include "base/json.h"
#include "policy/push_rules.h"

#define SSHREQUEST_READY "HTTP/1.1 101 Switching Protocols\r\n\r\n"
#define SSHREQUEST_MAX_BYTES (16 * KIB)
#define FRAME_HEAD_BYTES 5
/* What ssh itself exits with when it fails. */
#define EXIT_SSH 255

enum frame_type { FRAME_STDOUT = 1, FRAME_STDERR = 2, FRAME_EXIT = 3 };

/* From ssh's arguments as git and git-lfs give them: "destination", "port" and "command". */
json_t *sshrequest_from_arguments(char *const *args, struct error *err);

enum ssh_service { SSH_FETCH, SSH_PUSH, SSH_LFS_TRANSFER, SSH_LFS_AUTHENTICATE };

struct sshrequest {
	struct target target; /* where it leads if lent, else as named; port 0 if that is invalid */
	const struct lent *lent; /* NULL unless the repository is lent */
	enum ssh_service service;
	char *command;		     /* for the server, rebuilt from the lent URL */
	char *protocol;		     /* for GIT_PROTOCOL, or NULL */
	struct push_verdict refusal; /* its rule, source and remedy */
};

/* Returns whether it is lent, with err set if not. Release request whatever the result. */
bool sshrequest_match(struct sshrequest *request, const struct policy *policy, const json_t *asked,
		      struct error *err);

/* Appends the arguments and environment with which the user's ssh serves a lent request. */
int sshrequest_command(const struct sshrequest *request, const struct project *project,
		       struct strv *argv, struct strv *env, struct error *err);
void sshrequest_release(struct sshrequest *request);
