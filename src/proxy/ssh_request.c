#include "proxy/ssh_request.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "wire/ssh_shim.h"

#define SSH_PORT 22

struct destination {
	const char *user, *host;
	int port; /* 0 when none was given */
};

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

/* Returns the repository's path, which the caller frees, or NULL. */
static char *read_command(struct ssh_request *request, const char *command)
{
	for (size_t i = 0; i < ARRAY_LEN(ssh_programs); i++) {
		const char *rest = text_after(command, ssh_programs[i]);

		if (!rest || *rest++ != ' ')
			continue;
		request->service = (enum ssh_service)i;
		if (request->service < SSH_LFS_TRANSFER)
			return unquote(rest, strlen(rest));
		request->uploads = text_ends(rest, " upload");
		if (request->uploads || text_ends(rest, " download"))
			return unquote(rest, (size_t)(strrchr(rest, ' ') - rest));
	}
	return NULL;
}

/* 0 for another repository. Versions of git-lfs differ on a path's first slash. */
static int likeness(const struct lent_remote *lent, const struct destination *to, const char *path,
		    bool is_lfs)
{
	const struct url *url = &lent->url;
	AUTO_FREE char *ours =
		url_trim_repo_path(xstrdup(url->path + (is_lfs && *url->path == '/')));
	AUTO_FREE char *theirs = url_trim_repo_path(xstrdup(path + (is_lfs && *path == '/')));

	if (strcmp(url->scheme, "ssh") != 0 || strcasecmp(url->host, to->host) != 0 ||
	    strcmp(url->user ? url->user : "", to->user) != 0 || strcmp(ours, theirs) != 0 ||
	    *url->path == '-')
		return 0;
	if (to->port ? to->port != lent->target.port : url->has_port && url->port != SSH_PORT)
		return 0;
	return 1 + lent->may_push + 2 * !strcmp(url->path, path);
}

static struct refusal *refuse(const char *rule, const char *problem, const char *remedy)
{
	return refusal_new(OUTCOME_DENIED, 403, rule, "built-in", problem, remedy);
}

struct refusal *ssh_request_match(struct ssh_request *request, const struct rules *rules,
				  const json_t *asked)
{
	const char *destination = json_text(asked, "destination"), *at = strrchr(destination, '@');
	const char *port = json_text(asked, "port"), *protocol = json_text(asked, "protocol");
	AUTO_FREE char *user = xstrndup(destination, at ? (size_t)(at - destination) : 0);
	struct destination to = { user, at ? at + 1 : destination,
				  .port = *port ? (int)text_number(port, 65535) : 0 };
	struct error err;

	*request = (struct ssh_request){ .protocol = -1 };
	if (text_among(protocol, "version=0 version=1 version=2"))
		request->protocol = protocol[strlen("version=")] - '0';
	if (target_set(&request->target, to.host, strlen(to.host), to.port ? to.port : SSH_PORT,
		       &err) < 0) {
		request->target = (struct target){ 0 };
		return refuse("remotes only", err.text, "name a remote's host");
	}
	AUTO_FREE char *path = read_command(request, json_text(asked, "command"));
	if (!path)
		return refuse("git only",
			      "your ssh identity is lent only for git's fetch, push and LFS",
			      "run other commands outside the sandbox");
	int best = 0;
	for (size_t i = 0; i < rules->lent_count; i++) {
		int score =
			likeness(&rules->lent[i], &to, path, request->service >= SSH_LFS_TRANSFER);

		if (score > best) {
			best = score;
			request->lent = &rules->lent[i];
			request->target = request->lent->target;
		}
	}
	if (request->lent)
		return NULL;

	const char *sign = *user ? "@" : "";
	AUTO_FREE char *authority = url_authority(to.host, to.port);
	AUTO_FREE char *url = to.port ? xasprintf("ssh://%s%s%s%s%.256s", user, sign, authority,
						  *path == '/' ? "" : "/", path)
				      : xasprintf("%s%s%s:%.256s", user, sign, to.host, path);
	AUTO_FREE char *problem = xasprintf("your ssh identity is not lent to %s", url);
	AUTO_FREE char *remedy = request->service == SSH_PUSH
					 ? xstrdup("to push there, add it as a remote outside the "
						   "sandbox and start again")
					 : verdict_grant("--fetch", url, false);
	return refuse("remotes only", problem, remedy);
}
