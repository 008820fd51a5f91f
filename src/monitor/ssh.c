/* Runs the user's ssh for a lent remote. The worker gets its standard streams, and nothing else. */

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "monitor/state.h"
#include "policy/seed/ssh_alias.h"
#include "wire/ssh_shim.h"

#define MAX_PROCESSES 64
#define UNAPPROVED_COMMAND                                                                         \
	"projbox: this repository's core.sshCommand is not used; to approve it from the next "     \
	"launch, run outside the sandbox: projbox trust\n"

/* ssh takes the first value that it is given, so these beat the user's configuration. */
static const char *const ssh_options[] = {
	"-T",
	"-a",
	"-x",
	"-oBatchMode=yes",
	"-oAddKeysToAgent=no",
	"-oClearAllForwardings=yes",
	"-oTunnel=no",
	"-oGSSAPIDelegateCredentials=no",
	"-oPermitLocalCommand=no",
	"-oRemoteCommand=none",
	"-oControlMaster=no",
	"-oSendEnv=GIT_PROTOCOL",
	NULL,
};

/* Restricted shells take git's path only as git quotes it, and git-lfs's only as it does. */
static char *remote_command(const struct flow_ssh *ssh, const char *path)
{
	AUTO_FREE char *quotes = text_replace(path, "'", "'\\''");
	AUTO_FREE char *bangs = text_replace(quotes, "!", "'\\!'");
	AUTO_FREE char *word = text_shell_word(path);

	if (ssh->service < SSH_LFS_TRANSFER)
		return xasprintf("%s '%s'", ssh_programs[ssh->service], bangs);
	return xasprintf("%s %s %s", ssh_programs[ssh->service], word,
			 ssh->uploads ? "upload" : "download");
}

/*
 * The output of git-lfs-authenticate names an LFS server and a header for it. The server becomes a
 * grant, the header goes to the worker, and git-lfs inside gets the answer without it.
 */
static int take_grant(struct flow *flow, const struct buf *output, struct error *err)
{
	struct monitor *monitor = flow->monitor;
	AUTO_JSON json_t *grant = json_loadb(buf_str(output), output->len, 0, NULL);
	const char *href = json_text(grant, "href"), *authorization = NULL;
	AUTO_URL struct url url = { 0 };
	struct target target;

	JSON_MEMBERS_EACH(name, value, json_object_get(grant, "header"))
		if (text_among(name, "authorization"))
			authorization = json_string_value(value);
	if (!url_parse(&url, href) || !text_among(url.scheme, "https http") || url.user ||
	    strpbrk(url.path, "?# ") || !credential_is_one_line(href) ||
	    (authorization && (!*authorization || !credential_is_one_line(authorization))))
		return error_set(err, "the server named an LFS endpoint that projbox cannot use");
	if (target_from_url(&target, &url, err) < 0)
		return -1;

	AUTO_FREE char *server = url_authority(target.host, target.port);
	json_object_set_new_nocheck(monitor->grants, flow->ssh->remote, json_string(server));
	link_send(&monitor->link,
		  MESSAGE(ORDER_GRANT, TEXTS(flow->ssh->remote, href, authorization)));
	link_flush(&monitor->link);

	AUTO_JSON json_t *reply = json_pack("{sO sO* sO*}", "href", json_object_get(grant, "href"),
					    "expires_in", json_object_get(grant, "expires_in"),
					    "expires_at", json_object_get(grant, "expires_at"));
	AUTO_FREE char *text = json_dumps(reply, JSON_COMPACT);
	send(flow->ssh->reply, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT);
	return 0;
}

static void on_ended(void *context, int status, const struct buf *output)
{
	struct flow *flow = context;
	struct error err;

	if (status == 0 && flow->ssh->reply >= 0 && take_grant(flow, output, &err) < 0) {
		flow_deny(flow, refusal_failure(502, "%s", err.text));
		return;
	}
	ssh_stop(flow);
	link_send(&flow->monitor->link,
		  MESSAGE(ANSWER_SSH_ENDED, .id = flow->id, .numbers = { (uint64_t)status }));
}

struct refusal *ssh_start(struct flow *flow)
{
	struct monitor *monitor = flow->monitor;
	const struct project *project = monitor->config.project;
	struct flow_ssh *ssh = flow->ssh;
	const struct lent *lent = policy_find_lent(monitor_policy(monitor), ssh->remote);
	AUTO_FREE char *protocol =
		ssh->protocol < 0 ? NULL : xasprintf("version=%d", ssh->protocol);
	AUTO_STRV struct strv argv = { 0 };
	AUTO_STRV struct strv env = { 0 };
	int data[2] = { -1, -1 }, errors[2] = { -1, -1 };
	struct error err = { 0 };

	if (monitor->ssh_count == MAX_PROCESSES)
		return refusal_failure(503, "%d ssh connections are open already", MAX_PROCESSES);
	if (ssh_command(&argv, project, &err) == 0) {
		strv_add_all(&argv, ssh_options);
		ssh_add_destination(&argv, &lent->url);
		strv_take(&argv, remote_command(ssh, lent->url.path));
		strv_add_all(&env, strv_items(&project->tool_env));
		env_set(&env, "GIT_PROTOCOL", protocol);
		/* A jump host's ssh does not inherit batch mode. */
		env_set(&env, "SSH_ASKPASS_REQUIRE", "never");
		if (uv_socketpair(SOCK_STREAM, 0, data, UV_NONBLOCK_PIPE, 0) < 0 ||
		    uv_socketpair(SOCK_STREAM, 0, errors, UV_NONBLOCK_PIPE, 0) < 0)
			error_set(&err, OUT_OF_DESCRIPTORS);
	}

	if (errors[1] >= 0 && !env_value("GIT_SSH_COMMAND") && !project->ssh_command &&
	    settings_last(&monitor_policy(monitor)->proposal, KEY_SSH_COMMAND))
		fd_write_all(errors[1], UNAPPROVED_COMMAND, strlen(UNAPPROVED_COMMAND));

	struct subprocess_options options = { &argv, &env,     { data[1], data[1], errors[1] },
					      0,     on_ended, flow };
	if (ssh->service == SSH_LFS_AUTHENTICATE) {
		options.stdio[STDIN_FILENO] = SUBPROCESS_NULL;
		options.stdio[STDOUT_FILENO] = SUBPROCESS_CAPTURE;
		ssh->reply = data[1];
		data[1] = -1;
	}
	if (errors[1] >= 0 &&
	    (ssh->process = subprocess_start(monitor->config.loop, &options, &err))) {
		monitor->ssh_count++;
		if (link_send(&monitor->link, MESSAGE(ANSWER_SSH_STARTED, .id = flow->id,
						      .fds = { data[0], errors[0] })))
			flow->state = FLOW_OPEN;
		else
			error_set(&err, OUT_OF_DESCRIPTORS);
	}
	/* A shared connection's master holds ssh's streams too, so killing ssh is not enough. */
	flow->fd = data[0];
	/* On macOS a socket that is closed here before it arrives there may arrive shut down. */
	ssh->errors = errors[0];
	fd_close(&data[1]);
	fd_close(&errors[1]);
	if (flow->state == FLOW_OPEN)
		return NULL;
	return refusal_new(OUTCOME_FAILED, 502, NULL, NULL, err.text, *err.hint ? err.hint : NULL);
}

void ssh_stop(struct flow *flow)
{
	if (!flow->ssh)
		return;
	flow->monitor->ssh_count -= flow->ssh->process != NULL;
	subprocess_free(flow->ssh->process);
	flow->ssh->process = NULL;
	fd_close(&flow->ssh->reply);
}

void ssh_set_for_git(struct strv *env, const struct project *project)
{
	AUTO_STRV struct strv argv = { 0 };

	if (ssh_command(&argv, project, IGNORE_ERROR) < 0)
		strv_add(&argv, "false");
	strv_add_all(&argv, ssh_options);
	for (size_t i = 0; i < argv.len; i++)
		mem_replace(&argv.items[i], text_shell_word(argv.items[i]));
	AUTO_FREE char *command = strv_join(&argv, " ");
	env_set(env, "GIT_SSH_COMMAND", command);
	env_set(env, "GIT_SSH_VARIANT", "ssh");
	env_set(env, "SSH_ASKPASS_REQUIRE", "never");
}
