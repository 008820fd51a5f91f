#pragma once

/*
 * What the proxy's files share. A connection goes through stages; each has a function that does
 * what it can without blocking, and may be called at any time.
 *
 *   a tunnel:       GREETING, SOCKS or REQUEST, DECIDE, DIAL, HELLO, TUNNEL
 *   one to inspect: the same as far as HELLO, then ACCEPT if it is TLS, then its requests
 *   each request:   REQUEST, DECIDE, INSPECT, DIAL, SECURE if it is TLS, EXCHANGE
 *
 * An upgraded request goes on to TUNNEL, and whatever has last words to CLOSING.
 */

#include "monitor/resolver.h"
#include "monitor/upstream_proxy.h"
#include "proxy/inspect/placeholder.h"
#include "proxy/proxy.h"
#include "proxy/splice.h"

#define PROXY_MAX_CONNECTIONS 8192
#define PROXY_MAX_HELD_BYTES (256 * MIB)
#define PROXY_OUT_OF_DESCRIPTORS "the proxy is out of file descriptors; raise 'ulimit -Hn'"
#define PROXY_TOKEN_SIZE 33

/* Who inside trusts the run's authority. It is fixed at launch, with the environment. */
enum audience { AUDIENCE_NONE, AUDIENCE_GIT, AUDIENCE_ALL };

struct proxy {
	struct proxy_config config;
	struct upstream_proxies parents;
	char token[PROXY_TOKEN_SIZE];
	struct placeholders placeholders;
	struct scanner *scanner;
	struct lender *lender;
	struct sshrelay *sshrelay;

	enum audience audience;
	struct authority *authority;	   /* NULL until it is needed */
	struct ssl_ctx_st *server_context; /* likewise */

	/* Made with the first listener. */
	struct poller *poller;
	struct resolver *resolver;
	uv_timer_t *timer;
	int fd_ceiling; /* no connection keeps a descriptor from this number up */

	struct listener *listeners;
	struct conn *conns;
	size_t conn_count;
	size_t held_bytes; /* of all connections */
	struct splice_pool pipes;
};

enum stage {
	STAGE_GREETING,
	STAGE_SOCKS,
	STAGE_REQUEST,
	STAGE_DECIDE,
	STAGE_INSPECT,
	STAGE_DIAL,
	STAGE_SECURE,
	STAGE_HELLO,
	STAGE_ACCEPT,
	STAGE_TUNNEL,
	STAGE_EXCHANGE,
	STAGE_CLOSING,
};

enum step {
	STEP_WAIT,  /* for a descriptor, a look-up, a verdict or the time */
	STEP_AGAIN, /* something happened, so more may */
	STEP_END,   /* close the connection */
};

/* What the client is waiting for, and so how it can be told of a refusal. */
enum reply { REPLY_HTTP, REPLY_SOCKS, REPLY_ALERT, REPLY_NONE };

/* One direction of a tunnel. */
struct flow {
	struct splice_pipe *held;
	bool bulk;
};

struct conn {
	struct proxy *proxy;
	struct conn *previous, *next;
	enum stage stage;
	enum reply reply;
	struct stream client, server;
	struct flow up, down;
	size_t held_bytes;			    /* on their way through, when it last ran */
	uint64_t deadline_ms, wake_ms, announce_ms; /* on the loop's clock; 0 for never */

	struct target target;	   /* its port is 0 until the client has named one */
	struct target *hello_name; /* when the TLS hello names another host */
	struct address address;	   /* of `server`, if has_address */
	bool has_address;	   /* it came from looking up the target */
	char *rule, *source;	   /* that allowed the target; NULL when no log entry is owed */
	bool exact;		   /* as in struct verdict */
	bool granted;		   /* only as the LFS server that an ssh remote named */
	bool local;		   /* the client dialled a local port */
	bool from_git;		   /* the user's identity may be lent to the client */
	bool intercepted;	   /* the client has a tunnel, whose requests the proxy reads */
	bool secure;		   /* requests go to the server over TLS */

	struct dial *dial;
	struct exchange *exchange; /* the HTTP request in hand, or NULL */
};

/* The body may end the connection that it visits, but no other. */
#define CONN_EACH(item, proxy)                                                                     \
	for (struct conn *item = (proxy)->conns, *item##_next;                                     \
	     item && (item##_next = item->next, true); item = item##_next)

/* proxy.c */

/* Makes sure that the clock, which serves the connections' times, is running. */
void proxy_wind_clock(struct proxy *proxy);

/* conn.c */

/* Takes the client's socket. Returns NULL if it cannot be watched. */
struct conn *conn_new(struct proxy *proxy, int fd, enum stage stage, enum reply reply);
void conn_free(struct conn *conn);

/* Runs stages until they wait, and may free the connection. It is the callback of its watches. */
void conn_advance(void *conn);

/* Acts on a time that has come, and may free the connection. Returns whether one is still set. */
bool conn_tick(struct conn *conn);

/* Moves to a stage, with the time limit that it has. */
enum step conn_enter(struct conn *conn, enum stage stage);

/* The time that many milliseconds from now, for one of the connection's times. */
uint64_t conn_after(struct conn *conn, uint64_t ms);

/* Starts the stage's time limit, unless it is running. */
void conn_hurry(struct conn *conn);

/* Closes the server's end and logs it. The client may go on to ask for another. */
void conn_hang_up(struct conn *conn);

/* Ends the connection once the client has been told, in the way that it can be. */
enum step conn_reply(struct conn *conn, int status, const char *rule, const char *text);
enum step conn_close_with(struct conn *conn, const struct buf *reply);

/* The user's proxy that leads to the target, or NULL. */
const struct upstream_proxy *conn_parent(const struct conn *conn);

/* The same, but only if requests go to it as they are, rather than through a tunnel of its. */
const struct upstream_proxy *conn_forwarder(const struct conn *conn);

/* These log, and then reply. `address` is the one that was refused, or NULL if the name was. */
enum step conn_refuse(struct conn *conn, const struct verdict *verdict, const struct target *target,
		      const struct address *address);
enum step conn_fail(struct conn *conn, int status, const char *format, ...) PRINTF(3);

/* An event with the host and port of `target`, and a verdict. */
json_t *conn_event(const struct conn *conn, const char *name, const struct target *target,
		   const char *verdict);

/* admit.c */

enum step admit_step(struct conn *conn);

/* The verdict on an address that the connection's target resolved to. */
struct verdict admit_address(const struct conn *conn, const struct address *address);

/* Judges the other name in a TLS hello: STEP_AGAIN in the same stage means that it may pass. */
enum step admit_hello_name(struct conn *conn);

/* Judges traffic that the proxy does not read, which may not go to an inspected host. */
enum step admit_blind(struct conn *conn);

/* What to do when a connection was refused because `target` is inspected. The caller frees it. */
char *admit_blind_remedy(const struct conn *conn, const struct target *target);

/* Decides again, and may free the connection. */
void admit_again(struct conn *conn);

/* greet.c */

enum step request_first_step(struct conn *conn);
enum step request_socks_step(struct conn *conn);
enum step request_http_step(struct conn *conn);

/* dial.c */

enum step dial_step(struct conn *conn);
void dial_cancel(struct conn *conn);

/* tunnel.c */

/* Tells the client that its tunnel is open. */
enum step tunnel_open(struct conn *conn);
enum step tunnel_hello_step(struct conn *conn);
enum step tunnel_step(struct conn *conn);
