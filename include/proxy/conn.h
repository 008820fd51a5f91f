#pragma once

/*
 * What the worker's files share. A connection goes through stages. Each stage has a function that
 * does what it can without blocking, and that may be called at any time.
 *
 *   a tunnel:       GREETING, SOCKS or REQUEST, DECIDE, DIAL, HELLO, TUNNEL
 *   one to inspect: the same as far as HELLO, then ACCEPT if it is TLS, then its requests
 *   each request:   REQUEST, DECIDE, INSPECT, DIAL, SECURE if it is TLS, EXCHANGE
 *   git's ssh:      GREETING, REQUEST, SSH_ASK, SSH
 *   what is lent:   GREETING, REQUEST, LENT_COMMAND_ASK, LENT_COMMAND
 *
 * A client of the gateway or of a local port starts at DECIDE. If one of the gateway is refused,
 * GUESS finds out how to tell it. An upgraded request goes on to TUNNEL. A connection with a final
 * reply to send enters CLOSING.
 */

#include "proxy/inspect/inspection.h"
#include "proxy/proxy.h"
#include "proxy/splice.h"
#include "proxy/transparent/transparent.h"

#define PROXY_MAX_HELD_BYTES (256 * MIB)

struct proxy {
	uv_loop_t *loop;
	struct poller *poller;
	struct link link;
	uv_timer_t timer;
	uv_prepare_t before_wait;
	int fd_ceiling;

	char *token;
	enum audience audience;
	struct inspector inspector;
	struct rules next_rules; /* as far as they have arrived */
	bool has_authority;	 /* the monitor has added the run's CA to the trusted files */
	struct ssl_ctx_st *server_context; /* NULL until it is needed */

	struct transparent_proxy transparent;
	struct listener *listeners;
	struct conn **conns; /* by slot, which is the client's descriptor */
	size_t slot_count;
	uint32_t flow_serial;
	size_t conn_count, ssh_count;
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
	STAGE_SSH_ASK,
	STAGE_SSH,
	STAGE_LENT_COMMAND_ASK,
	STAGE_LENT_COMMAND,
	STAGE_GUESS,
	STAGE_CLOSING,
};

enum step {
	STEP_WAIT,    /* for a descriptor, the monitor or the time */
	STEP_AGAIN,   /* something happened, so more may */
	STEP_REFUSED, /* see conn_refuse() */
	STEP_END,     /* close the connection */
};

/* What the client is waiting for, and so how it can be told of a refusal. */
enum reply { REPLY_HTTP, REPLY_SOCKS, REPLY_ALERT, REPLY_SSH, REPLY_UNKNOWN, REPLY_NONE };

/* What the monitor has said about the connection's target. It is zeroed when the flow ends. */
struct admission {
	uint64_t id; /* of the flow, or 0 */
	bool admitted, dial_asked;
	bool name_asked, name_passed; /* the server name in the TLS hello */
	bool granted;		      /* only as the LFS server that an ssh remote named */
	bool forwarded;		      /* requests go as they are to the user's own proxy */
	bool inside;	      /* the server is the agent's own, so nothing is lent or inspected */
	char *upstream_login; /* for that proxy, or NULL */
};

struct conn {
	struct proxy *proxy;
	enum stage stage;
	enum reply reply;
	struct refusal *refusal; /* that conn_advance() has yet to act on */
	struct refusal *untold;	 /* during STAGE_GUESS */
	struct stream client, server;
	size_t held_bytes;	       /* on their way through, when it last ran */
	uint64_t deadline_ms, wake_ms; /* on the loop's clock; 0 for never */

	struct target target; /* its port is 0 until the client has named one */
	struct admission flow;
	bool local;	  /* the client dialled a local port */
	bool from_git;	  /* the user's identity may be lent to the client */
	bool intercepted; /* the client has a tunnel, whose requests the proxy reads */
	bool secure;	  /* requests go to the server over TLS */

	struct exchange *exchange; /* the HTTP request in hand, or NULL */
	struct ssh_relay *ssh;	   /* or NULL */
	enum lent_service lent;
	size_t lent_len;
};

/* The body may end the connection that it visits, but no other. */
#define CONN_EACH(item, proxy)                                                                     \
	for (size_t item##_slot = 0; item##_slot < (proxy)->slot_count; item##_slot++)             \
		for (struct conn *item = (proxy)->conns[item##_slot]; item; item = NULL)

/* proxy.c */

/* Makes sure that the clock, which serves the connections' times, is running. */
void proxy_wind_clock(struct proxy *proxy);

/* Logs something that concerns no host. */
void proxy_note(struct proxy *proxy, const char *message);

/* listener.c: these take the descriptors. */

/* Its clients ask for what they say, its port of the host's loopback, or what they dialled. */
enum listener_kind { LISTENER_PROXY, LISTENER_LOCAL, LISTENER_GATEWAY };

bool listener_add(struct proxy *proxy, int fd, enum listener_kind kind, int port);
void listener_remove(struct proxy *proxy, enum listener_kind kind, int port);
void listener_remove_all(struct proxy *proxy);
void listener_accept_all(struct proxy *proxy);
void listener_relay(struct proxy *proxy, int outside, int inside);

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

/* Closes the server's side and ends the flow. The client may go on to ask for another. */
void conn_hang_up(struct conn *conn);

/* Hands a refusal to conn_advance(), and changes nothing else. Returns STEP_REFUSED. */
enum step conn_refuse(struct conn *conn, struct refusal *refusal);
#define conn_fail(conn, ...) conn_refuse(conn, refusal_failure(__VA_ARGS__))

/* admission.c */

/* Gives the connection a new flow, and returns its id. */
uint64_t admission_begin(struct conn *conn);

/* Tells the monitor how the flow ended: by the connection's refusal, if it has one. */
void admission_end(struct conn *conn);

enum step admission_step(struct conn *conn);
enum step admission_dial_step(struct conn *conn);

/* Takes the monitor's answer about a flow, and may free its connection. */
void admission_answer(struct proxy *proxy, struct message *answer);

/* Applies changed [inspect] rules, and may free the connection. */
void admission_review(struct conn *conn);

/* request.c */

enum step request_first_step(struct conn *conn);
enum step request_socks_step(struct conn *conn);
enum step request_http_step(struct conn *conn);

/* tunnel.c */

/* Tells the client that its tunnel is open. */
enum step tunnel_open(struct conn *conn);
enum step tunnel_hello_step(struct conn *conn);
enum step tunnel_step(struct conn *conn);

/* intercept.c: decrypting a client's TLS, and encrypting again toward a verified server. */

/* Makes the run's CA, unless it exists, and has the monitor add it to the trusted files. */
int intercept_make_authority(struct proxy *proxy, struct error *err);

/* Whether the requests in the connection's tunnel must be read. */
bool intercept_is_due(const struct conn *conn);

/* Whether the connection's client was told at launch to trust the run's CA. */
bool intercept_is_trusted(const struct conn *conn);

/* Answers the hello that the client has sent. */
enum step intercept_client(struct conn *conn);

/* The stages of the two handshakes. */
enum step intercept_accept_step(struct conn *conn);
enum step intercept_secure_step(struct conn *conn);

/* ssh_relay.c */

/* Answers the shim's control request. */
enum step ssh_relay_begin(struct conn *conn);
enum step ssh_relay_ask_step(struct conn *conn);
enum step ssh_relay_step(struct conn *conn);

/* Takes ANSWER_SSH_STARTED and ANSWER_SSH_ENDED. */
void ssh_relay_answer(struct conn *conn, struct message *answer);
void ssh_relay_free(struct conn *conn);

/* lent_command.c */

/* Takes what follows CONTROL_LENT_COMMAND. */
enum step lent_command_begin(struct conn *conn, const char *query);
enum step lent_command_ask_step(struct conn *conn);
enum step lent_command_step(struct conn *conn);
void lent_command_answer(struct conn *conn, const struct message *answer);
