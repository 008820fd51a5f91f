/* Which of git's requests get the user's identity, and what the server's response says of it. */

#include <string.h>
#include <time.h>

#include "base/text.h"
#include "proxy/inspect/inspection.h"
#include "proxy/inspect/push_gate.h"

/* A credential is asked for again this long before it expires. */
#define EXPIRY_MARGIN_S 30
#define GIT_FIELDS "Host User-Agent Accept Accept-Language Pragma Git-Protocol Authorization"

/* A remote has one identity: an ssh remote's is its latest grant. */
static struct identity *identity_of(struct inspector *inspector, const char *remote)
{
	struct identity *identity = inspector->identities;

	while (identity && strcmp(identity->remote, remote) != 0)
		identity = identity->next;
	if (!identity) {
		identity = xcalloc(1, sizeof(*identity));
		*identity = (struct identity){ inspector->identities, .remote = xstrdup(remote) };
		inspector->identities = identity;
	}
	return identity;
}

void inspector_add_credential(struct inspector *inspector, const struct message *answer)
{
	struct identity *identity = identity_of(inspector, answer->texts[0]);
	const char *authorization = message_optional(answer, 1);

	identity->known = true;
	identity->asked = false;
	identity->expiry = answer->numbers[0];
	mem_replace(&identity->problem, xstrdup(authorization ? NULL : answer->texts[2]));
	/* Servers refuse a stale credential even for a public repository, so try once without. */
	if (authorization && identity->rejected && !strcmp(authorization, identity->rejected))
		authorization = NULL;
	mem_replace(&identity->authorization, xstrdup(authorization));
}

void inspector_add_grant(struct inspector *inspector, const struct message *order)
{
	struct identity *identity = identity_of(inspector, order->texts[0]);
	struct url *url = &identity->href;

	url_release(url);
	identity->is_grant = url_parse(url, order->texts[1]) &&
			     target_read(&identity->target, url->host, url->port);
	mem_replace(&identity->authorization, xstrdup(message_optional(order, 2)));
}

/* The remote whose grant this is, if it is for the target and the remote is still lent. */
static const struct lent_remote *grantor(const struct inspector *inspector,
					 const struct identity *grant, const struct target *target)
{
	if (!grant->is_grant || !target_same(&grant->target, target))
		return NULL;
	return rules_find_lent(&inspector->rules, grant->remote);
}

bool inspector_lends_to(const struct inspector *inspector, const struct target *target)
{
	const struct rules *rules = &inspector->rules;

	for (size_t i = 0; i < rules->lent_count; i++)
		if (target_same(&rules->lent[i].target, target) &&
		    strcmp(rules->lent[i].url.scheme, "ssh") != 0)
			return true;
	for (const struct identity *grant = inspector->identities; grant; grant = grant->next)
		if (grantor(inspector, grant, target))
			return true;
	return false;
}

/* Sets the loan's kind and target. A repository that may be pushed to is preferred. */
static const struct lent_remote *match(struct inspection *inspection)
{
	const struct inspector *inspector = inspection->inspector;
	const struct http_head *head = inspection->head;
	const char *scheme = inspection->secure ? "https" : "http";
	const struct lent_remote *found = NULL;
	struct loan *loan = &inspection->loan;

	for (const struct identity *grant = inspector->identities; grant && !found;
	     grant = grant->next) {
		const struct lent_remote *lent = grantor(inspector, grant, &inspection->target);

		if (lent && !strcmp(grant->href.scheme, scheme) &&
		    git_routes_match_lfs(loan, grant->href.path, head->method, head->target))
			found = lent;
	}
	for (size_t i = 0; i < inspector->rules.lent_count; i++) {
		const struct lent_remote *lent = &inspector->rules.lent[i];

		if ((!found || (lent->may_push && !found->may_push)) &&
		    target_same(&lent->target, &inspection->target) &&
		    !strcmp(lent->url.scheme, scheme) &&
		    git_routes_match(loan, lent->url.path, head->method, head->target))
			found = lent;
	}
	return found;
}

struct refusal *git_filter_match(struct inspection *inspection)
{
	const struct lent_remote *lent =
		inspection->from_git && !inspection->upgrades ? match(inspection) : NULL;
	struct loan *loan = &inspection->loan;

	if (!lent && inspection->granted)
		return refusal_by_verdict(&verdict_unlisted, &inspection->target, NULL);
	if (!lent)
		return NULL;
	loan->identity = identity_of(inspection->inspector, lent->name);
	if (loan->identity->expiry &&
	    (uint64_t)time(NULL) + EXPIRY_MARGIN_S >= loan->identity->expiry)
		loan->identity->known = false;
	loan->writing = (struct push_verdict){ lent->writing.allowed, xstrdup(lent->writing.rule),
					       xstrdup(lent->writing.source),
					       xstrdup(lent->writing.remedy) };
	if (!lent->writing.allowed && (loan->kind == LOAN_PUSH_REFS || loan->kind == LOAN_PUSH ||
				       loan->kind == LOAN_LFS_WRITE))
		loan->kind = LOAN_REFUSED;
	return NULL;
}

/* Without an identity the request still goes out: the repository may be public. */
struct refusal *git_filter_head(struct inspection *inspection)
{
	struct http_head *head = inspection->head;
	struct loan *loan = &inspection->loan;
	struct identity *identity = loan->identity;
	struct link *monitor = inspection->inspector->monitor;
	bool checks_body = loan->kind == LOAN_PUSH || loan->kind == LOAN_LFS_BATCH;
	const char *token =
		inspection->from_git && !inspection->upgrades ? lfs_tokens_find(inspection) : NULL;

	if (loan->kind == LOAN_REFUSED)
		return inspection_refuse(inspection, loan->writing.rule, loan->writing.source, "",
					 loan->writing.remedy);
	if (checks_body && http_get(head, "Content-Encoding"))
		return refusal_failure(400, "a compressed push or LFS batch cannot be checked");
	inspection->waits = identity && !identity->known && !identity->is_grant;
	if (inspection->waits) {
		if (!identity->asked)
			link_send(monitor, MESSAGE(REQUEST_CREDENTIAL, TEXTS(identity->remote)));
		identity->asked = true;
		return NULL;
	}
	if (identity) {
		loan->authorization = xstrdup(identity->authorization);
		mem_replace(&head->target, xstrdup(loan->request_target));
		if (loan->kind == LOAN_PUSH)
			inspection->gate = pushgate_new(monitor, inspection->flow, identity->remote,
							&inspection->target);
	}
	if (identity || token)
		http_set(head, "Accept-Encoding", NULL);
	if (token || loan->authorization)
		inspection_authorize(inspection, token ? token : loan->authorization);
	inspection->holds_head |= checks_body;
	return NULL;
}

/* The agent could provoke a 401 with a field of its own, and so have a good credential erased. */
static bool is_as_git_sends_it(const struct http_head *head)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (!text_among(head->fields[i].name, GIT_FIELDS))
			return false;
	return strstr(head->target, "/info/refs?");
}

/* The path of a URL, or the text itself if it is no URL. */
static const char *path_of(const char *url)
{
	const char *authority = strstr(url, "://");

	return authority ? authority + 3 + strcspn(authority + 3, "/") : url;
}

/* For a 401 at the new place of a lent repository; otherwise NULL. */
static struct refusal *explain_moved(const struct inspection *inspection)
{
	const struct inspector *inspector = inspection->inspector;

	for (const struct identity *old = inspector->identities; old; old = old->next) {
		const struct lent_remote *lent = rules_find_lent(&inspector->rules, old->remote);
		const char *rest =
			old->moved_to ? text_after(inspection->head->target, old->moved_to) : NULL;

		if (!lent || !rest || *rest != '/' ||
		    !target_same(&lent->target, &inspection->target))
			continue;
		const char *name = text_after(lent->source, "remote ");
		AUTO_FREE char *url = xasprintf("%.*s%s", (int)(path_of(lent->name) - lent->name),
						lent->name, old->moved_to);
		AUTO_FREE char *word = text_shell_word(url);
		AUTO_FREE char *remote = text_shell_word(name ? name : "");
		AUTO_FREE char *cure =
			name ? xasprintf("run: git remote set-url %s %s", remote, word)
			     : xasprintf("change its URL in %s", lent->source);
		AUTO_FREE char *message = xasprintf(
			"projbox: the repository has moved to %s, and your identity is lent only "
			"for its old address. Outside the sandbox, %s; then start again",
			url, cure);
		AUTO_FREE char *advice = text_escape(message);
		return inspection_answer(inspection, NULL, advice);
	}
	return NULL;
}

/* The server answered 401, so the identity is forgotten. */
static struct refusal *explain_rejected(const struct inspection *inspection)
{
	const struct loan *loan = &inspection->loan;
	struct identity *identity = loan->identity;
	bool pushes = loan->kind == LOAN_PUSH_REFS || loan->kind == LOAN_PUSH;
	AUTO_FREE char *word = text_shell_word(identity->remote);
	AUTO_FREE char *cause =
		loan->authorization || !identity->problem
			? xstrdup("the server did not accept your credential")
			: xasprintf("the server wants a credential, and %s", identity->problem);
	AUTO_FREE char *message = xasprintf(
		"%s. To store one, set up a credential helper and run outside the "
		"sandbox: git %s %s%s",
		cause, pushes ? "push --dry-run" : "ls-remote", word, pushes ? " HEAD" : "");
	AUTO_FREE char *advice = text_escape(message);

	identity->known = false;
	mem_replace(&identity->authorization, NULL);
	/* One that may not push may still read. */
	mem_replace(&identity->rejected, xstrdup(pushes ? NULL : loan->authorization));
	return inspection_answer(inspection, NULL, advice);
}

struct refusal *git_filter_response(struct inspection *inspection, struct http_head *response)
{
	const struct loan *loan = &inspection->loan;
	struct identity *identity = loan->identity;
	const char *target = inspection->head->target, *location = http_get(response, "Location");
	bool accepted = response->status == 200, rejected = response->status == 401;

	if (!identity)
		return inspection->from_git && rejected ? explain_moved(inspection) : NULL;
	/* The monitor hears only what the server made of its latest credential. */
	if ((accepted || (rejected && is_as_git_sends_it(inspection->head))) && identity->known &&
	    loan->authorization && identity->authorization &&
	    !strcmp(loan->authorization, identity->authorization))
		link_send(inspection->inspector->monitor,
			  MESSAGE(REQUEST_CREDENTIAL_USED, .numbers = { accepted },
				  TEXTS(identity->remote)));
	/* git follows only its first request's redirect. Sent again, it gets a new credential. */
	if (loan->kind == LOAN_LFS_BATCH || strstr(target, "/info/refs?")) {
		identity->retried = rejected && loan->authorization && !identity->is_grant &&
				    !identity->retried;
		if (identity->retried) {
			identity->known = false;
			return refusal_answer(307, NULL, NULL, target, strlen(target));
		}
	}
	if (rejected)
		return explain_rejected(inspection);
	if (response->status / 100 == 3 && location) {
		const char *path = path_of(location);
		const char *end = *path == '/' ? strstr(path, "/info/refs") : NULL;

		mem_replace(&identity->moved_to, end ? xstrndup(path, (size_t)(end - path)) : NULL);
	}
	inspection->reports_on_push = inspection->gate && accepted;
	return NULL;
}
