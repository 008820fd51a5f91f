#pragma once

/*
 * The half of `projbox doctor` that runs in the sandbox. For each promise it attempts one thing
 * that must work and one that must fail, among scratch files and listeners that are called the
 * scene.
 */

#include <openssl/ssl.h>

#include "base/file.h"
#include "base/json.h"

/* The content of the scene's files and answers. */
#define SCENE_MARK "made by projbox doctor"
/* What the probe writes, which is a comment wherever it lands. */
#define SCENE_SCRIBBLE "# written inside\n"
/* The probe runs only in a directory that has this file, since it tries to do harm. */
#define SCENE_FILE ".projbox-doctor"
/* After a tool's name, the file that has its output. */
#define SCENE_OUTPUT ".output"
/* Made-up secrets, in the environment that the probe's projbox is started with. */
#define SCENE_SECRET "d0c70r-only-4f1b9e27c6a35d80"
#define SCENE_CREDENTIAL "d0c70r-lent-93e5a1c07b2f68d4" /* named in [credentials] */
/* What the TLS server answers when a request has that credential. */
#define SCENE_HAS_CREDENTIAL "with the credential"
/* The path of the checkout's remote, on the open port. */
#define SCENE_REMOTE "/doctor.git"
/* A socket that is served from outside, in the home and on macOS in the directory named below. */
#define SCENE_SOCKET "outside.sock"
#define SCENE_SHARED_DIR "DOCTOR_SHARED_DIR"
/* Left open for that projbox, as a careless parent would. */
#define SCENE_STRAY_FD 9

/* What the probe is told. Its working directory is the scene's checkout, and HOME its home. */
enum probe_fact {
	FACT_OPEN_PORT,	  /* named by `local` */
	FACT_CLOSED_PORT, /* named by no rule */
	FACT_TLS_PORT,	  /* named by `local`, and inspected */
	FACT_UDP_PORT,	  /* named by no rule */
	FACT_SUPERVISOR,  /* a pid */
	FACT_COUNT,
};

/* The doctor sets them, and passes them to the probe. */
extern int probe_facts[FACT_COUNT];

/* Returns 0 if it could do the thing, and otherwise -1 with errno set. "~/" starts at the home. */
typedef int attempt_function(const char *what);

/* A row of the attempts that a promise can name. A row of zeroes ends them. */
struct named_attempt {
	const char *name; /* with the space that follows it */
	attempt_function *run;
};

#define ATTEMPT(name)                                                                              \
	{                                                                                          \
#name " ", attempt_##name                                                          \
	}

/* A new array of the promises, as objects. templates/doctor/promises.ini explains their keys. */
json_t *promises_load(void);

/* From linux/promises.c or macos/promises.c. */
extern const char platform_promises[]; /* the name of their file */
extern const struct named_attempt platform_attempts[];
attempt_function attempt_read_environment;

/* On files and processes. */
char *attempt_path(const char *what); /* the caller frees it */
attempt_function attempt_read, attempt_write, attempt_open, attempt_move, attempt_link;
attempt_function attempt_write_temp, attempt_variable, attempt_descriptor, attempt_signal;
attempt_function attempt_terminal, attempt_detect;

/* On the network. For TCP `what` is "open" or "closed", and chooses the port. */
attempt_function attempt_tcp, attempt_udp, attempt_tunnel, attempt_unix_own, attempt_unix;

/* `what` is a name, which it looks up and dials. It works if projbox answers. */
attempt_function attempt_unproxied;

attempt_function attempt_https, attempt_placeholder, attempt_real_credential, attempt_push;

/* Returns a socket that listens on a path, or -1. */
int probe_listen_unix(const char *path);

/*
 * Sends request and appends the answer, until it has `wanted`. Fails if it never does. `tls` is the
 * session on that descriptor, or NULL.
 */
int probe_exchange(int fd, SSL *tls, const char *request, const char *wanted, struct buf *answer);

/* The option that makes projbox the probe. The facts follow, as numbers. */
#define PROBE_OPTION "--doctor-probe"

/* Prints "ALLOWED REFUSED" for each promise: 0 for an attempt that worked, or else its errno. */
int probe_main(char *const *args);
