#include "monitor/ssh_request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "policy/seed/ssh_alias.h"
#include "proxy/inspect/git_auth.h"

#define SSH_PORT 22

static const char *const programs[] = {
	[SSH_FETCH] = "git-upload-pack",
	[SSH_PUSH] = "git-receive-pack",
	[SSH_LFS_TRANSFER] = "git-lfs-transfer",
	[SSH_LFS_AUTHENTICATE] = "git-lfs-authenticate",
};

/* ssh takes the first value that it is given, so these beat the user's configuration. */
static const char *const ssh_options[] = {
	"-T",
	"-a",
	"-x",
	"-oBatchMode=yes",
	"-oClearAllForwardings=yes",
	"-oTunnel=no",
	"-oGSSAPIDelegateCredentials=no",
	"-oPermitLocalCommand=no",
	"-oRemoteCommand=none",
	"-oControlMaster=no",
	"-oSendEnv=GIT_PROTOCOL",
	NULL,
};

/* A request, taken apart. */
struct asked {
	char *user, *host;
	int port; /* 0 when none was given */
	char *path;
	const char *direction; /* for LFS */
};

json_t *sshrequest_from_arguments(char *const *args, struct error *err)
{
	AUTO_JSON json_t *asked = json_object();
	AUTO_STRV struct strv words = { 0 };

	/* No option reaches the real ssh, so all but the port can be passed over. */
	for (; *args && **args == '-' && strcmp(*args, "--") != 0; args++) {
		char letter = (*args)[1];

		if (!letter || !strchr("poilFS", letter))
			continue;
		const char *value = (*args)[2] || !args[1] ? *args + 2 : *++args;
		if (letter == 'p')
			json_set_text(asked, "port", value);
	}
	args += *args && !strcmp(*args, "--");
	if (!*args) {
		error_set(err, "--ssh is what git runs in place of ssh, and it needs a host");
		return NULL;
	}
	strv_add_all(&words, (const char *const *)args + 1);
	AUTO_FREE char *command = strv_join(&words, " ");
	json_set_text(asked, "destination", *args);
	json_set_text(asked, "command", command);
	json_set_text(asked, "protocol", env_value("GIT_PROTOCOL"));
	return json_incref(asked);
}

/* Undoes git's quoting, 'it'\''s'. The result is only compared, never run. */
static char *unquote(const char *text, size_t len)
{
	struct buf word = { 0 };
	bool quoted = false;

	for (size_t i = 0; i < len; i++) {
		if (text[i] == '\'')
			quoted = !quoted;
		else
			buf_addc(&word,
				 text[i] == '\\' && !quoted && i + 1 < len ? text[++i] : text[i]);
	}
	return buf_detach(&word);
}

/* As git quotes it: restricted shells take a path in no other form. */
static char *quote(const char *path)
{
	AUTO_FREE char *quotes = text_replace(path, "'", "'\\''");
	AUTO_FREE char *bangs = text_replace(quotes, "!", "'\\!'");

	return xasprintf("'%s'", bangs);
}

static bool read_command(struct sshrequest *request, struct asked *asked, const char *command)
{
	for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
		const char *rest = text_after(command, programs[i]);

		if (!rest || *rest++ != ' ')
			continue;
		const char *end = rest + strlen(rest);
		request->service = (enum ssh_service)i;
		if (request->service >= SSH_LFS_TRANSFER) {
			if (!text_ends(rest, " download") && !text_ends(rest, " upload"))
				return false;
			end = strrchr(rest, ' ');
			asked->direction = end + 1;
		}
		asked->path = unquote(rest, (size_t)(end - rest));
		return true;
	}
	return false;
}

static char *path_stem(const char *path, bool any_root)
{
	char *stem = xstrdup(path + (any_root && *path == '/'));

	while (text_ends(stem, "/"))
		stem[strlen(stem) - 1] = '\0';
	if (text_ends(stem, ".git"))
		stem[strlen(stem) - strlen(".git")] = '\0';
	return stem;
}

/* 0 for another repository. Versions of git-lfs differ on a path's first slash. */
static int likeness(const struct lent *lent, const struct asked *asked)
{
	const struct url *url = &lent->url;
	AUTO_FREE char *ours = path_stem(url->path, asked->direction);
	AUTO_FREE char *theirs = path_stem(asked->path, asked->direction);

	if (strcmp(url->scheme, "ssh") != 0 || strcasecmp(url->host, asked->host) != 0 ||
	    strcmp(url->user ? url->user : "", asked->user) != 0 || strcmp(ours, theirs) != 0 ||
	    *url->path == '-')
		return 0;
	if (asked->port ? asked->port != lent->target.port : url->has_port && url->port != SSH_PORT)
		return 0;
	return 1 + lent->may_push + 2 * !strcmp(url->path, asked->path);
}

static const struct lent *find_lent(const struct policy *policy, const struct asked *asked)
{
	const struct lent *found = NULL;
	int best = 0;

	for (size_t i = 0; i < policy->lent_count; i++) {
		int score = likeness(&policy->lent[i], asked);

		if (score > best) {
			best = score;
			found = &policy->lent[i];
		}
	}
	return found;
}

static bool refuse(struct sshrequest *request, const char *rule, char *remedy)
{
	request->refusal =
		(struct push_verdict){ false, xstrdup(rule), xstrdup("built-in"), remedy };
	return false;
}

static bool refuse_repository(struct sshrequest *request, const struct asked *asked,
			      struct error *err)
{
	const char *at = *asked->user ? "@" : "";
	AUTO_FREE char *authority = url_authority(asked->host, asked->port);
	AUTO_FREE char *url =
		asked->port ? xasprintf("ssh://%s%s%s%s%.256s", asked->user, at, authority,
					*asked->path == '/' ? "" : "/", asked->path)
			    : xasprintf("%s%s%s:%.256s", asked->user, at, asked->host, asked->path);

	error_set(err, "your ssh identity is not lent to %s", url);
	return refuse(request, "remotes only",
		      request->service == SSH_PUSH
			      ? xstrdup("to push there, add it as a remote outside the sandbox and "
					"start again")
			      : xasprintf("to fetch from it, add under [git]: fetch = %s", url));
}

static bool decide(struct sshrequest *request, const struct policy *policy, struct asked *asked,
		   const char *command, struct error *err)
{
	if (target_set(&request->target, asked->host, strlen(asked->host),
		       asked->port ? asked->port : SSH_PORT, err) < 0) {
		request->target = (struct target){ 0 };
		return refuse(request, "remotes only", xstrdup("name a remote's host"));
	}
	if (!read_command(request, asked, command)) {
		error_set(err, "your ssh identity is lent only for git's fetch, push and LFS");
		return refuse(request, "git only",
			      xstrdup("run other commands outside the sandbox"));
	}
	if (!(request->lent = find_lent(policy, asked)))
		return refuse_repository(request, asked, err);
	request->target = request->lent->target;
	if (request->service == SSH_PUSH ||
	    (asked->direction && !strcmp(asked->direction, "upload"))) {
		request->refusal = lender_may_write(policy, request->lent);
		if (!request->refusal.allowed) {
			error_set(err, "writing to %s is refused by '%s' (%s)", request->lent->name,
				  request->refusal.rule, request->refusal.source);
			return false;
		}
	}
	const char *path = request->lent->url.path;
	AUTO_FREE char *word = asked->direction ? text_shell_word(path) : quote(path);
	request->command =
		xasprintf("%s %s%s%s", programs[request->service], word,
			  asked->direction ? " " : "", asked->direction ? asked->direction : "");
	return true;
}

bool sshrequest_match(struct sshrequest *request, const struct policy *policy, const json_t *asked,
		      struct error *err)
{
	const char *destination = json_text(asked, "destination"), *at = strrchr(destination, '@');
	const char *port = json_text(asked, "port"), *protocol = json_text(asked, "protocol");
	struct asked parts = { .user = xstrndup(destination, at ? (size_t)(at - destination) : 0),
			       .host = xstrdup(at ? at + 1 : destination),
			       .port = *port ? (int)text_number(port, 65535) : 0 };

	*request = (struct sshrequest){ 0 };
	if (text_among(protocol, "version=0 version=1 version=2"))
		request->protocol = text_lower(xstrdup(protocol));
	bool lent = decide(request, policy, &parts, json_text(asked, "command"), err);
	if (!lent)
		error_hint(err, "%s", request->refusal.remedy);
	free(parts.user);
	free(parts.host);
	free(parts.path);
	return lent;
}

int sshrequest_command(const struct sshrequest *request, const struct project *project,
		       struct strv *argv, struct strv *env, struct error *err)
{
	if (ssh_command(argv, project, err) < 0)
		return -1;
	strv_add_all(argv, ssh_options);
	ssh_add_destination(argv, &request->lent->url);
	strv_add(argv, request->command);
	strv_add_all(env, strv_items(&project->tool_env));
	env_set(env, "GIT_PROTOCOL", request->protocol);
	/* A jump host's ssh does not inherit batch mode. */
	env_set(env, "SSH_ASKPASS_REQUIRE", "never");
	return 0;
}

void sshrequest_release(struct sshrequest *request)
{
	free(request->command);
	free(request->protocol);
	push_verdict_release(&request->refusal);
	*request = (struct sshrequest){ 0 };
}
