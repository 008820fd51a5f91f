#pragma once

/* What the monitor's files share. */

#include "base/subprocess.h"
#include "ipc/link.h"
#include "ipc/refusal.h"
#include "monitor/monitor.h"
#include "monitor/resolver.h"
#include "monitor/secrets.h"
#include "monitor/upstream_proxy.h"
#include "plan/saves_process.h"
#include "policy/push_rules.h"

#define TOKEN_SIZE 33
#define BROWSER_BURST 3

struct monitor {
	struct monitor_config config;
	struct upstream_proxies upstream;
	char token[TOKEN_SIZE];
	enum audience audience;
	struct placeholders placeholders;
	struct secrets secrets;
	char *opener; /* the user's browser, found at launch; NULL if there is none or no need */
	unsigned opened;
	uint64_t opened_ms[BROWSER_BURST];

	/* From monitor_start() on. */
	struct poller *poller;
	struct resolver resolver;
	struct link link;
	uv_prepare_t before_wait;
	uv_timer_t ping, review_poll;
	int fd_ceiling;			  /* no flow keeps a descriptor from this number up */
	const struct policy *sent_policy; /* the one whose rules the worker has */
	bool ready, has_authority, paused;
	int unanswered_pings;
	int *listeners; /* our copies of the proxy's, which monitor_listen() explains */
	size_t listener_count;
	char *failure;
	uint64_t misses_second; /* of the loop's clock */
	int misses;		/* REQUEST_MISS in that second */
	bool told_obstacle, saw_other_port;

	struct flow **flows; /* by slot */
	size_t slot_count, flow_count, ssh_count;
	json_t *grants;	  /* by ssh remote, "HOST:PORT" of its LFS server, which git may reach */
	struct job *jobs; /* the lent commands that are running */
	size_t job_serial;
	struct helper *helpers; /* what the credential helpers have given */
};

enum flow_state {
	FLOW_DECIDING,
	FLOW_ADMITTED, /* and not yet asked to dial */
	FLOW_DIALLING,
	FLOW_OPEN,
	FLOW_CUT, /* refused while open; the worker has yet to report its byte counts */
};

struct flow_ssh {
	char *remote;
	enum ssh_service service;
	bool uploads; /* for LFS */
	int protocol; /* git's version, or -1 */
	struct answer addresses;
	bool is_looked_up;
	struct subprocess *process;
	int reply;  /* where the output of git-lfs-authenticate goes, once it is filtered */
	int errors; /* our copy of the worker's end of ssh's error stream */
};

struct flow {
	struct monitor *monitor;
	uint64_t id;
	enum flow_state state;
	uv_timer_t timer;
	void (*on_timer)(struct flow *flow);

	/* What the worker asked for. Its claims only choose among what the policy allows. */
	struct target target;
	bool from_git, plain_http, dials_at_once;
	struct target server_name; /* its port is 0 unless the TLS hello names another host */
	bool decrypted, server_name_passed;
	struct flow_ssh *ssh;

	/* What was decided. */
	char *rule, *source;
	bool exact;		 /* as in struct verdict */
	bool granted;		 /* allowed only as an LFS server */
	struct refusal *refusal; /* while it is held, applied unless the user allows the host */

	struct dial *dial;
	struct address address; /* if has_address */
	bool has_address;	/* it came from looking up the target */
	int fd;			/* our copy of the worker's socket, with which we can cut it */
};

/* The body may end the flow that it visits. */
#define FLOW_EACH(item, monitor)                                                                   \
	for (size_t item##_slot = 0; item##_slot < (monitor)->slot_count; item##_slot++)           \
		for (struct flow *item = (monitor)->flows[item##_slot]; item; item = NULL)

static inline const struct policy *monitor_policy(const struct monitor *monitor)
{
	return monitor->config.judge->policy;
}

/* monitor.c */

/* Stops serving the worker for good. `what` completes "the proxy's worker process ...". */
void monitor_fail(struct monitor *monitor, const char *what);

/* requests.c */

/* Acts on a request that frame_parse() has accepted. */
void requests_serve(struct monitor *monitor, const struct message *request);

/* flow.c */

/* Returns NULL if the slot is taken, or there are too many. */
struct flow *flow_new(struct monitor *monitor, uint64_t id);
struct flow *flow_find(const struct monitor *monitor, uint64_t id);

/* Replaces the flow's one timer. */
void flow_after(struct flow *flow, uint64_t ms, void (*call)(struct flow *flow));

/* Applies access_check(), at first and whenever something changes. It may free the flow. */
void flow_review(struct flow *flow);

/* Takes a connected socket, and passes a copy to the worker. It may free the flow. */
void flow_connected(struct flow *flow, int fd);

/* Takes the refusal, tells the worker, and cuts the flow. It may free the flow. */
void flow_deny(struct flow *flow, struct refusal *refusal);

/* Logs the end of a connection, and why it ended unless that is NULL. */
void flow_log(const struct flow *flow, const struct refusal *refusal, uint64_t sent,
	      uint64_t received);

/* Closes its socket for both processes. */
void flow_free(struct flow *flow, bool reset);

/* Logs and frees a flow of which the worker can tell nothing any more. */
void flow_abandon(struct flow *flow);

/* How long the flow may wait for the user in place of this refusal; 0 if it may not. */
int flow_hold_seconds(const struct flow *flow, const struct refusal *refusal);

/* access.c */

/*
 * The one admission check, for new flows, changed rules and ssh. Returns NULL if nothing refuses
 * the flow; *pending then says that a verdict is still awaited.
 */
struct refusal *access_check(struct flow *flow, bool *pending);

/* The part of it that concerns one address of the target. */
struct refusal *access_check_address(const struct flow *flow, const struct address *address);

/* dial.c */

/* Starts or continues looking up and connecting an admitted flow. It may free the flow. */
void dial_advance(struct flow *flow);
void dial_cancel(struct flow *flow);

/* The user's own proxy that leads to the flow's target, or NULL. */
const struct upstream_proxy *dial_upstream(const struct flow *flow);

/* inside.c */

void inside_open_port(struct monitor *monitor, const struct message *request);
void inside_miss(struct monitor *monitor, const struct message *request);

/* Answers an OPEN that the rules refuse with the agent's own server, if it names that one. */
bool inside_serve(struct monitor *monitor, uint64_t id, const struct target *target);

/* ssh.c */

/* Runs the user's ssh for an admitted flow. */
struct refusal *ssh_start(struct flow *flow);
void ssh_stop(struct flow *flow);

/* Has git run the user's ssh as ssh_start() does. */
void ssh_set_for_git(struct strv *env, const struct project *project);

/* browser.c */

/* Logs the request, and starts the opener if it is allowed. Returns NULL, or why not. */
const char *browser_open(struct monitor *monitor, const char *url);

/* git_credential.c */

/* Finds the user's credential for a lent repository, and sends ANSWER_CREDENTIAL. */
void credential_request(struct monitor *monitor, const struct message *request);
void credential_cancel_all(struct monitor *monitor);

/* Has the helpers store or erase the credential that they gave, as git does. */
void credential_used(struct monitor *monitor, const struct message *request);

/* The latest Authorization value for a repository, which the caller frees, or NULL. */
char *credential_current(const struct monitor *monitor, const struct lent *lent);

/* Starts the user's git so that nothing prompts. `options` needs no argv. */
struct subprocess *credential_start_git(const struct monitor *monitor, const char *const *args,
					const struct gitconfig *settings,
					struct subprocess_options options, struct error *err);

/* The Authorization value in the command's output, which the caller frees, or NULL. */
char *credential_answer(const char *output);

/* Whether text can stand in a header, or in a line for a helper. */
bool credential_is_one_line(const char *text);

/* lend/lent_command.c */

void lent_commands_request(struct monitor *monitor, const struct message *request);

/* Stops those that the rules no longer allow. */
void lent_commands_review(struct monitor *monitor);

/* Stops the one with that id, or with 0 all. */
void lent_commands_cancel(struct monitor *monitor, uint64_t id);

/* push_review.c */

/* A push whose refs the rules allow, until its pack and the remote's refs have been looked at. */
struct push_review {
	struct monitor *monitor; /* NULL in a free slot */
	uint64_t flow;		 /* 0 once that has ended */
	char *remote;
	char *shallow; /* NULL until the pack is all there */
	struct strv commands;
	int pack, listing;
	struct subprocess *ls_remote;
	char *head; /* the remote's default branch, or NULL */
	struct saves_process reader;
	struct error problem; /* why it cannot be judged, if so */
	bool has_options;
};

/* Sends ANSWER_PUSH_FILE for a REQUEST_PUSH_CHECK. */
int push_review_open(struct monitor *monitor, const struct message *request, struct error *err);
void push_review_begin(struct monitor *monitor, const struct message *request);

/* Drops that flow's review, or with 0 all. */
void push_review_cancel(uint64_t flow);

/* The BASE of BRANCHES_BASES for the command's old id. It is borrowed from either. */
const char *push_base(const struct strv *bases, const struct push_command *command);

/* push.c */

/* Logs the verdict on a review that is over, and sends it. */
void push_conclude(const struct push_review *review);
void push_check(struct monitor *monitor, const struct message *request);
void push_done(struct monitor *monitor, const struct message *request);
void push_log_unreadable(struct monitor *monitor, const struct message *request);

/* ca_bundle.c */

/* Files in the shared directory. */
#define TRUST_BUNDLE "ca-bundle.pem"
#define TRUST_JVM_STORE "ca-bundle.jks"

/* Who inside has to trust the run's CA for this policy to work. */
enum audience trust_files_audience(const struct policy *policy);

/* Whether the CA must be in the files before the command starts. */
bool trust_files_need_authority(const struct monitor *monitor);

/* Writes the user's roots, and the run's CA unless `authority_pem` is NULL. */
int trust_files_write(const struct monitor *monitor, const char *authority_pem, struct error *err);
