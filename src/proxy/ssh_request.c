#include "proxy/ssh_request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "wire/ssh_shim.h"

#define SSH_PORT 22

/* A request, taken apart. */
struct asked {
	char *user, *host;
	int port; /* 0 when none was given */
	char *path;
	const char *direction; /* for LFS */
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

static bool read_command(struct ssh_request *request, struct asked *asked, const char *command)
{
	for (size_t i = 0; i < ARRAY_LEN(ssh_programs); i++) {
		const char *rest = text_after(command, ssh_programs[i]);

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
	return url_trim_repo_path(xstrdup(path + (any_root && *path == '/')));
}

/* 0 for another repository. Versions of git-lfs differ on a path's first slash. */
static int likeness(const struct lent_remote *lent, const struct asked *asked)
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

static const struct lent_remote *find_lent(const struct rules *rules, const struct asked *asked)
{
	const struct lent_remote *found = NULL;
	int best = 0;

	for (size_t i = 0; i < rules->lent_count; i++) {
		int score = likeness(&rules->lent[i], asked);

		if (score > best) {
			best = score;
			found = &rules->lent[i];
		}
	}
	return found;
}

static struct refusal *refuse(const char *rule, const char *problem, const char *remedy)
{
	return refusal_new(OUTCOME_DENIED, 403, rule, "built-in", problem, remedy);
}

static struct refusal *match(struct ssh_request *request, const struct rules *rules,
			     struct asked *asked, const char *command)
{
	struct error err;

	if (target_set(&request->target, asked->host, strlen(asked->host),
		       asked->port ? asked->port : SSH_PORT, &err) < 0) {
		request->target = (struct target){ 0 };
		return refuse("remotes only", err.text, "name a remote's host");
	}
	if (!read_command(request, asked, command))
		return refuse("git only",
			      "your ssh identity is lent only for git's fetch, push and LFS",
			      "run other commands outside the sandbox");
	if ((request->lent = find_lent(rules, asked))) {
		request->target = request->lent->target;
		request->uploads = asked->direction && !strcmp(asked->direction, "upload");
		return NULL;
	}

	const char *at = *asked->user ? "@" : "";
	AUTO_FREE char *authority = url_authority(asked->host, asked->port);
	AUTO_FREE char *url =
		asked->port ? xasprintf("ssh://%s%s%s%s%.256s", asked->user, at, authority,
					*asked->path == '/' ? "" : "/", asked->path)
			    : xasprintf("%s%s%s:%.256s", asked->user, at, asked->host, asked->path);
	AUTO_FREE char *problem = xasprintf("your ssh identity is not lent to %s", url);
	AUTO_FREE char *to_fetch = verdict_grant("--fetch", url, false);
	return refuse(
		"remotes only", problem,
		request->service == SSH_PUSH
			? "to push there, add it as a remote outside the sandbox and start again"
			: to_fetch);
}

struct refusal *ssh_request_match(struct ssh_request *request, const struct rules *rules,
				  const json_t *asked)
{
	const char *destination = json_text(asked, "destination"), *at = strrchr(destination, '@');
	const char *port = json_text(asked, "port"), *protocol = json_text(asked, "protocol");
	struct asked parts = { .user = xstrndup(destination, at ? (size_t)(at - destination) : 0),
			       .host = xstrdup(at ? at + 1 : destination),
			       .port = *port ? (int)text_number(port, 65535) : 0 };

	*request = (struct ssh_request){ .protocol = -1 };
	if (text_among(protocol, "version=0 version=1 version=2"))
		request->protocol = protocol[strlen("version=")] - '0';
	struct refusal *refusal = match(request, rules, &parts, json_text(asked, "command"));
	free(parts.user);
	free(parts.host);
	free(parts.path);
	return refusal;
}
