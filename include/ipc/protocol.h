#pragma once

/*
 * The messages between projbox's processes. Each has an id, up to MESSAGE_NUMBERS numbers and a
 * list of texts. protocol.c bounds every field of every message that a child may send, and a child
 * that exceeds a bound is killed.
 *
 * A flow is one connection to the outside. The worker names it by an id whose low half is a slot
 * below FLOW_SLOTS, and whose high half tells the slot's successive flows apart.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MESSAGE_NUMBERS 5
#define MESSAGE_FDS 2

#define MAX_CONNECTIONS 8192
#define FLOW_SLOTS (4 * MAX_CONNECTIONS)
#define FLOW_SLOT(id) ((uint32_t)(id))

#define PUSH_MAX_REFS 2000
#define PUSH_REF_MAX 1024

#define JOB_LISTS 8
#define JOB_TEXT_MAX 65536

#define LENT_MAX_BYTES 262144
#define LENT_MAX_WORDS 64
/* The exit status of a command that [lend] does not allow. */
#define LENT_REFUSED 124

#define OUT_OF_DESCRIPTORS "the proxy is out of file descriptors; raise 'ulimit -Hn'"

/* The comments list the numbers, and after a semicolon the texts. An absent text is empty. */
enum message_type {
	/* Requests, from the worker. These six concern the flow that their id names. */
	REQUEST_OPEN,	      /* port, from git, plain HTTP, dial at once; host */
	REQUEST_DIAL,	      /* nothing */
	REQUEST_CHECK_NAME,   /* decrypted; the server name in a TLS hello */
	REQUEST_SSH,	      /* service, LFS upload, git's protocol version + 1; remote */
	REQUEST_LENT_COMMAND, /* a lent_service; its words */
	/* With an id of 0, it logs a connection that was refused or failed before it had a flow. */
	REQUEST_END, /* outcome, reset, sent, received, port; host, rule, source, problem, remedy */

	REQUEST_CREDENTIAL,	 /* ; remote */
	REQUEST_CREDENTIAL_USED, /* whether the server accepted it; remote */
	REQUEST_PUSH_HELD,	 /* ; its shallow ids. The flow's pack is all in its file. */
	REQUEST_PUSH_DONE,	 /* ; remote, then the commands that the server confirmed */
	REQUEST_LOG_NOTE,	 /* ; message */
	REQUEST_LOG_REQUEST,  /* port, 401; host, method, path, rule, source, remedy if refused */
	REQUEST_LOG_BAD_PUSH, /* port; host, problem */
	REQUEST_GATEWAY_PORT, /* port and IPv4 address on which to listen; its host, if known */
	REQUEST_MISS,  /* port or 0; the address that had no server, or a name left unresolved */
	REQUEST_READY, /* ; why the worker cannot serve, if so */
	REQUEST_PONG,  /* nothing */

	/* The worker blocks on each of these until its ANSWER_RESULT, whose fields follow "->". */
	REQUEST_PUSH_CHECK, /* has options; remote, then each "OLD NEW REF"; for a flow
			       -> a push_result; rule, source and remedy of each ref */
	REQUEST_EXPLAIN,    /* ; question -> ; JSON */
	REQUEST_BROWSE,	    /* ; URL -> ; why it was not opened, if so */
	REQUEST_AUTHORITY,  /* ; the run's CA certificate in PEM -> ; problem */
	REQUEST_ROOTS,	    /* -> ; the user's root certificates in PEM */
	REQUEST_SECRETS,    /* -> how many secrets, granted; name, value, description and "agent" or
			       nothing for each, then the agent's host patterns */

	/* From the monitor, about a flow. */
	ANSWER_ADMITTED,    /* only as an LFS server, forwarded; the upstream proxy's login */
	ANSWER_CONNECTED,   /* the same, then whether the server is inside; with the socket */
	ANSWER_SSH_STARTED, /* with sockets for standard input and output, and for standard error */
	ANSWER_SSH_ENDED,   /* exit status */
	ANSWER_LENT_COMMAND, /* exit status; output, errors */
	ANSWER_PUSH_FILE,   /* before a PUSH_CHECK allows; with the file that is to hold the pack */
	ANSWER_PUSH_JUDGED, /* after PUSH_HELD, as the result of PUSH_CHECK */
	ANSWER_NAME_PASSED, /* nothing */
	ANSWER_REFUSED,	    /* HTTP status; rule if there is one, problem, remedy */

	ANSWER_RESULT,
	ANSWER_RESULT_WITH_FD,
	ANSWER_CREDENTIAL,	/* when it expires, or 0; remote, Authorization value, or else the
				   problem */
	ANSWER_GATEWAY_PORT,	/* with the listener */
	ANSWER_NO_GATEWAY_PORT, /* whether a rule refuses the host */

	/* From the monitor, unasked. The RULE messages take effect with the next ORDER_APPLY. */
	ORDER_START,	   /* audience, make the CA at once; the run's token */
	ORDER_PLACEHOLDER, /* ; variable, host, source, real value, placeholder */
	ORDER_RULE,	   /* a request_rule, layer; host, name, path, text, source */
	ORDER_REMOTE,	   /* may push, has port, port, real port; name, scheme, user, host, path,
			      real host, and the rule, source and remedy that refuse writing, then its
			      own source */
	ORDER_APPLY,	   /* nothing */
	ORDER_GRANT,	   /* ; remote, URL of its LFS server, Authorization value */
	ORDER_LISTEN,	   /* local port or 0, with the listener */
	ORDER_UNLISTEN,	   /* local port */
	ORDER_RELAY,	   /* with the outside and the inside socket of a published port */
	ORDER_TRANSPARENT, /* a transparent_socket, with it */
	ORDER_PING,	   /* nothing */
	ORDER_STOP,	   /* nothing */

	/* From a child that does a job; ipc/job.h explains them. */
	JOB_ITEM,   /* which list; text */
	JOB_NOTICE, /* ; message */
	JOB_DONE,   /* failed, errno or result; problem, hint */

	/* From the checkout's reader or writer. It waits for the ANSWER_RESULT of each ASK. */
	JOB_FINDING,	      /* its finding_flags; path, message, the message that it replaces */
	ASK_SET_MODE,	      /* mode; path -> errno */
	ASK_LINK_PACK,	      /* ; a pack, its new name in the store -> errno */
	ASK_OPEN_INDEX,	      /* ; an index outside, of a worktree inside -> errno, or the file */
	ASK_END_RUN,	      /* wait until it has ended */
	ASK_OUTSIDE_WORKTREE, /* lock it if so; git directory -> whether its worktree is outside */
	ASK_LEADS_BACK,	      /* ; worktree, git directory -> whether its `.git` leads there */
	ASK_MAY_FETCH,	      /* ; a submodule's URL -> whether it is approved */
	ASK_KEEP_HOOKS_PATH,  /* ; core.hooksPath or nothing -> whether it was kept */

	/* To such a child. It answers each with any number of the above, and then JOB_DONE. */
	JOB_ORDER,	   /* which order, and its numbers; its texts */
	JOB_ORDER_WITH_FD, /* the same */

	/* From a child that is trusted: the sandbox's init process, and those that it forks. */
	JOB_DONE_WITH_FD, /* nothing; the result is the descriptor */
	INIT_STOPPED,	  /* nothing */
	INIT_LIMIT,	  /* the key of a limit that was reached */
	INIT_SOUGHT,	  /* for writing; a path that the command could not have */
	INIT_NESTING,	  /* ; the start of a command line that was refused a user namespace */

	MESSAGE_TYPES,
};

/* Who is at the other end of a link. Only what a trusted peer sends goes unchecked. */
enum peer {
	PEER_TRUSTED = 0,
	PEER_WORKER = 1 << 0,
	PEER_JOB = 1 << 1,
	PEER_READER = PEER_JOB | 1 << 2,
	PEER_WRITER = PEER_JOB | 1 << 3,
};

#define REQUEST_TYPES ANSWER_ADMITTED

enum finding_flags {
	FINDING_UNREPORTED = 1 << 0, /* for the log alone */
	FINDING_LOGGED = 1 << 1,     /* for the report alone: it was sent before */
};

enum outcome { OUTCOME_DONE, OUTCOME_DENIED, OUTCOME_FAILED };
enum push_result { PUSH_ALLOWED, PUSH_REFUSED, PUSH_INVALID_REF, PUSH_NOT_LENT };
enum lent_service { LENT_SIGN, LENT_VERIFY, LENT_CLIPBOARD, LENT_TOOL };
enum ssh_service { SSH_FETCH, SSH_PUSH, SSH_LFS_TRANSFER, SSH_LFS_AUTHENTICATE };

/* The worker's sockets for clients that know no proxy. */
enum transparent_socket {
	TRANSPARENT_RESOLVER, /* UDP, on the sandbox's loopback */
	TRANSPARENT_SYNS,     /* raw, in the gateway */
	TRANSPARENT_RESETS,   /* raw, on the sandbox's loopback */
	TRANSPARENT_SOCKETS,
};

/* Who inside trusts the run's CA. It is fixed at launch, with the environment. */
enum audience { AUDIENCE_NONE, AUDIENCE_GIT, AUDIENCE_ALL };

struct message {
	enum message_type type;
	uint64_t id;
	uint64_t numbers[MESSAGE_NUMBERS];
	const char *const *texts; /* NULL is sent as an empty text */
	size_t text_count;
	int fds[MESSAGE_FDS]; /* as many as its type has; -1 where the receiver had no room */
};

/* A message of that type, with any other members that follow, until the end of the block. */
#define MESSAGE(...) (&(const struct message){ .type = __VA_ARGS__ })

/* Fills `texts` and `text_count` in a message's initialiser. */
#define TEXTS(...)                                                                                 \
	.texts = (const char *const[]){ __VA_ARGS__ },                                             \
	.text_count = sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *)

struct message_shape {
	const char *name; /* requests only */
	uint64_t number_max[MESSAGE_NUMBERS];
	size_t texts_min, texts_max;
	size_t text_len_max;
	size_t fd_count;
	enum peer sender;
};

extern const struct message_shape message_shapes[MESSAGE_TYPES];

/* The texts of a message that was received; NULL in place of an empty one. */
const char *message_optional(const struct message *message, size_t index);

/* Takes a descriptor out of a message that was received. */
int message_take_fd(struct message *message, size_t index);

/* Frees a message that was received, and closes the descriptors that nobody took. */
void message_release(struct message *message);

#define AUTO_MESSAGE AUTO(message_release)
