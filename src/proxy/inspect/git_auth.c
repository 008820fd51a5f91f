#include "proxy/inspect/git_auth.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/json.h"
#include "base/text.h"

/* A credential is asked for again this long before it expires. */
#define EXPIRY_MARGIN_S 30

static bool grant_serves(const struct identity *identity, const struct target *target)
{
	return identity->is_grant && target_same(&identity->target, target) &&
	       rules_find_lent(identity->lender->rules, identity->remote);
}

bool lender_serves(const struct lender *lender, const struct target *target)
{
	const struct rules *rules = lender->rules;

	for (size_t i = 0; i < rules->lent_count; i++)
		if (target_same(&rules->lent[i].target, target) &&
		    strcmp(rules->lent[i].url.scheme, "ssh") != 0)
			return true;
	for (const struct identity *identity = lender->identities; identity;
	     identity = identity->next)
		if (grant_serves(identity, target))
			return true;
	return false;
}

/* A remote has one identity: an ssh remote's is its latest grant. */
static struct identity *identity_of(struct lender *lender, const char *remote)
{
	struct identity *identity = lender->identities;

	while (identity && strcmp(identity->remote, remote) != 0)
		identity = identity->next;
	if (!identity) {
		identity = xcalloc(1, sizeof(*identity));
		*identity = (struct identity){ .next = lender->identities,
					       .lender = lender,
					       .remote = xstrdup(remote) };
		lender->identities = identity;
	}
	return identity;
}

static void make_loan(struct lender *lender, struct loan *loan, const struct lent_remote *lent)
{
	loan->identity = identity_of(lender, lent->name);
	if (loan->identity->expiry &&
	    (uint64_t)time(NULL) + EXPIRY_MARGIN_S >= loan->identity->expiry)
		loan->identity->known = false;
	loan->rule = xstrdup(lent->writing.rule);
	loan->source = xstrdup(lent->writing.source);
	loan->remedy = xstrdup(lent->writing.remedy);
	if (!lent->writing.allowed && (loan->kind == LOAN_PUSH_REFS || loan->kind == LOAN_PUSH ||
				       loan->kind == LOAN_LFS_WRITE))
		loan->kind = LOAN_REFUSED;
}

enum loan_kind lender_match(struct lender *lender, struct loan *loan, const struct target *target,
			    bool tls, const char *method, const char *request_target)
{
	const struct rules *rules = lender->rules;
	const char *scheme = tls ? "https" : "http";
	const struct lent_remote *found = NULL;

	*loan = (struct loan){ 0 };
	for (const struct identity *grant = lender->identities; grant && !found;
	     grant = grant->next)
		if (grant_serves(grant, target) && !strcmp(grant->href.scheme, scheme) &&
		    (loan->kind = git_routes_match_lfs(grant->href.path, method, request_target,
						       &loan->request_target)) != LOAN_NONE)
			found = rules_find_lent(lender->rules, grant->remote);
	for (size_t i = 0; i < rules->lent_count && !(found && found->may_push); i++) {
		const struct lent_remote *lent = &rules->lent[i];
		AUTO_FREE char *rebuilt = NULL;

		if (!target_same(&lent->target, target) || strcmp(lent->url.scheme, scheme) != 0 ||
		    (found && !lent->may_push))
			continue;
		enum loan_kind kind =
			git_routes_match(lent->url.path, method, request_target, &rebuilt);
		if (kind != LOAN_NONE) {
			found = lent;
			loan->kind = kind;
			mem_replace(&loan->request_target, mem_take(&rebuilt));
		}
	}
	if (found)
		make_loan(lender, loan, found);
	return loan->kind;
}

int lender_check_batch(const struct loan *loan, const struct buf *body, struct error *err)
{
	if (!loan->rule)
		return 0;
	AUTO_JSON json_t *batch =
		json_loadb(buf_str(body), body->len, JSON_REJECT_DUPLICATES, NULL);
	bool downloads = !strcmp(json_text(batch, "operation"), "download");

	/* Go reads a member whatever the case of its name. */
	for (void *at = json_object_iter(batch); at; at = json_object_iter_next(batch, at))
		if (text_among(json_object_iter_key(at), "operation") &&
		    strcmp(json_object_iter_key(at), "operation") != 0)
			downloads = false;
	if (downloads)
		return 0;
	error_set(err, "an LFS request other than a download is refused by '%s' (%s)", loan->rule,
		  loan->source);
	return error_hint(err, "%s", loan->remedy);
}

bool lender_identify(struct loan *loan)
{
	struct identity *identity = loan->identity;

	if (!identity->known && !identity->is_grant) {
		if (!identity->asked)
			link_send(identity->lender->monitor,
				  &(struct message){ .type = REQUEST_CREDENTIAL,
						     TEXTS(identity->remote) });
		identity->asked = true;
		return false;
	}
	loan->authorization = xstrdup(identity->authorization);
	return true;
}

void lender_learn(struct lender *lender, const char *remote, const char *authorization,
		  const char *problem, uint64_t expiry)
{
	struct identity *identity = identity_of(lender, remote);

	identity->known = true;
	identity->asked = false;
	identity->expiry = expiry;
	mem_replace(&identity->authorization, xstrdup(authorization));
	mem_replace(&identity->problem, xstrdup(authorization ? NULL : problem));
	/* Servers refuse a stale credential even for a public repository, so try once without. */
	if (authorization && identity->rejected && !identity->is_grant &&
	    !strcmp(authorization, identity->rejected))
		mem_replace(&identity->authorization, NULL);
}

void lender_report(const struct loan *loan, bool accepted)
{
	const struct identity *identity = loan->identity;

	if (loan->authorization && identity->known && identity->authorization &&
	    !strcmp(loan->authorization, identity->authorization))
		link_send(identity->lender->monitor,
			  &(struct message){ .type = REQUEST_CREDENTIAL_USED,
					     .numbers = { accepted },
					     TEXTS(identity->remote) });
}

bool lender_may_retry(struct loan *loan, int status)
{
	struct identity *identity = loan->identity;
	bool retries =
		status == 401 && loan->authorization && !identity->is_grant && !identity->retried;

	identity->retried = retries;
	if (retries)
		identity->known = false;
	return retries;
}

void lender_moved(struct loan *loan, const char *location)
{
	const char *path =
		strstr(location, "://") ? strchr(strstr(location, "://") + 3, '/') : location;
	const char *end = path && *path == '/' ? strstr(path, "/info/refs") : NULL;

	mem_replace(&loan->identity->moved_to, end ? xstrndup(path, (size_t)(end - path)) : NULL);
}

char *lender_explain_moved(const struct lender *lender, const struct target *target,
			   const char *request_target)
{
	for (const struct identity *old = lender->identities; old; old = old->next) {
		const struct lent_remote *lent = rules_find_lent(lender->rules, old->remote);
		const char *rest = old->moved_to ? text_after(request_target, old->moved_to) : NULL;

		if (!lent || !rest || *rest != '/' || !target_same(&lent->target, target))
			continue;
		const char *name = text_after(lent->source, "remote ");
		const char *path = strchr(strstr(lent->name, "://") + 3, '/');
		AUTO_FREE char *url = xasprintf(
			"%.*s%s", (int)(path ? (size_t)(path - lent->name) : strlen(lent->name)),
			lent->name, old->moved_to);
		AUTO_FREE char *word = text_shell_word(url),
			       *remote = text_shell_word(name ? name : "");
		AUTO_FREE char *cure =
			name ? xasprintf("run: git remote set-url %s %s", remote, word)
			     : xasprintf("change its URL in %s", lent->source);
		AUTO_FREE char *message =
			xasprintf("projbox: the repository has moved to %s, and your identity is "
				  "lent only for its "
				  "old address. Outside the sandbox, %s; then start again",
				  url, cure);
		return text_escape(message);
	}
	return NULL;
}

char *lender_rejected(struct loan *loan)
{
	struct identity *identity = loan->identity;
	bool pushes = loan->kind == LOAN_PUSH_REFS || loan->kind == LOAN_PUSH;
	AUTO_FREE char *word = text_shell_word(loan->identity->remote);
	AUTO_FREE char *cause =
		loan->authorization || !identity->problem
			? xstrdup("the server did not accept your credential")
			: xasprintf("the server wants a credential, and %s", identity->problem);
	AUTO_FREE char *message = xasprintf(
		"%s. To store one, set up a credential helper and run outside the "
		"sandbox: git %s %s%s",
		cause, pushes ? "push --dry-run" : "ls-remote", word, pushes ? " HEAD" : "");

	identity->known = false;
	mem_replace(&identity->authorization, NULL);
	/* One that may not push may still read. */
	mem_replace(&identity->rejected, xstrdup(pushes ? NULL : loan->authorization));
	return text_escape(message);
}

void loan_release(struct loan *loan)
{
	free(loan->request_target);
	free(loan->rule);
	free(loan->source);
	free(loan->remedy);
	free(loan->authorization);
	*loan = (struct loan){ 0 };
}

void lender_grant(struct lender *lender, const char *remote, const char *href,
		  const char *authorization)
{
	struct identity *identity = identity_of(lender, remote);
	struct url *url = &identity->href;

	url_release(url);
	*url = (struct url){ 0 };
	identity->is_grant =
		url_parse(url, href) && target_read(&identity->target, url->host, url->port);
	lender_learn(lender, remote, authorization, NULL, 0);
}
