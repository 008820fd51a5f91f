#include "proxy/inspect/git_auth.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/subprocess.h"
#include "base/text.h"
#include "monitor/git_credential.h"
#include "proxy/inspect/git_routes.h"

#define MAX_ANSWER_BYTES (64 * KIB)

/* How the user is known to one repository, or to the LFS server that an ssh remote named. */
struct identity {
	struct identity *next;
	struct lender *lender;
	char *remote;
	bool is_grant;
	struct url href;      /* of a grant */
	struct target target; /* of a grant */

	bool known;
	char *authorization; /* NULL if the user has none */
	char *problem;	     /* why not */
	char *rejected;	     /* what the latest 401 answered */
	struct subprocess *helper;
	struct buf answer;
	struct loan *waiting;
};

struct lender {
	const struct proxy_config *config;
	struct identity *identities;
};

struct lender *lender_new(const struct proxy_config *config)
{
	struct lender *lender = xcalloc(1, sizeof(*lender));

	lender->config = config;
	return lender;
}

void lender_free(struct lender *lender)
{
	while (lender && lender->identities) {
		struct identity *identity = lender->identities;

		lender->identities = identity->next;
		subprocess_free(identity->helper);
		buf_release(&identity->answer);
		url_release(&identity->href);
		free(identity->remote);
		free(identity->authorization);
		free(identity->problem);
		free(identity->rejected);
		free(identity);
	}
	free(lender);
}

/* One URL may be lent twice, as a remote and as a submodule. The remote counts. */
static const struct lent *lent_named(const struct lender *lender, const char *remote)
{
	const struct policy *policy = lender->config->judge->policy;
	const struct lent *found = NULL;

	for (const struct lent *lent = policy->lent;
	     lent && lent < policy->lent + policy->lent_count; lent++)
		if (!strcmp(lent->name, remote) && (!found || lent->may_push))
			found = lent;
	return found;
}

static bool grant_serves(const struct identity *identity, const struct target *target)
{
	return identity->is_grant && target_same(&identity->target, target) &&
	       lent_named(identity->lender, identity->remote);
}

bool lender_has_grant(const struct lender *lender, const struct target *target)
{
	for (const struct identity *identity = lender->identities; identity;
	     identity = identity->next)
		if (grant_serves(identity, target))
			return true;
	return false;
}

bool lender_serves(const struct lender *lender, const struct target *target)
{
	const struct policy *policy = lender->config->judge->policy;

	for (size_t i = 0; i < policy->lent_count; i++)
		if (target_same(&policy->lent[i].target, target) &&
		    strcmp(policy->lent[i].url.scheme, "ssh") != 0)
			return true;
	return lender_has_grant(lender, target);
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

struct push_verdict lender_may_write(const struct policy *policy, const struct lent *lent)
{
	if (!lent->may_push)
		return (struct push_verdict){
			false, xasprintf("fetch = %s", lent->name), xstrdup(lent->source),
			xstrdup("it is lent for fetching only; to push, add it "
				"as a remote outside the sandbox and start again")
		};
	if (settings_find(&policy->settings, KEY_PUSH, "none"))
		return push_decide(policy, PUSH_OPTION, NULL, false);
	return (struct push_verdict){ .allowed = true };
}

static void make_loan(struct lender *lender, struct loan *loan, const struct lent *lent)
{
	struct push_verdict writing = lender_may_write(lender->config->judge->policy, lent);

	loan->remote = xstrdup(lent->name);
	loan->identity = identity_of(lender, lent->name);
	loan->rule = writing.rule;
	loan->source = writing.source;
	loan->remedy = writing.remedy;
	if (!writing.allowed && (loan->kind == LOAN_PUSH_REFS || loan->kind == LOAN_PUSH ||
				 loan->kind == LOAN_LFS_WRITE))
		loan->kind = LOAN_REFUSED;
}

enum loan_kind lender_match(struct lender *lender, struct loan *loan, const struct target *target,
			    bool tls, const char *method, const char *request_target)
{
	const struct policy *policy = lender->config->judge->policy;
	const char *scheme = tls ? "https" : "http";
	const struct lent *found = NULL;

	*loan = (struct loan){ 0 };
	for (const struct identity *grant = lender->identities; grant && !found;
	     grant = grant->next)
		if (grant_serves(grant, target) && !strcmp(grant->href.scheme, scheme) &&
		    (loan->kind = git_routes_match_lfs(grant->href.path, method, request_target,
						       &loan->request_target)) != LOAN_NONE)
			found = lent_named(lender, grant->remote);
	for (size_t i = 0; i < policy->lent_count && !(found && found->may_push); i++) {
		const struct lent *lent = &policy->lent[i];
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

static void fill_loan(struct loan *loan)
{
	const char *value = loan->identity->authorization;

	if (!value || loan->authorization)
		return;
	const char *space = strchr(value, ' ');
	loan->authorization = xstrdup(value);
	loan->secret = xstrdup(space && space[1] ? space + 1 : value);
	loan->mask = xstrdup(loan->secret);
	memset(loan->mask, 'x', strlen(loan->mask));
}

static void learn(struct identity *identity, char *authorization, const char *problem)
{
	identity->known = true;
	mem_replace(&identity->authorization, authorization);
	mem_replace(&identity->problem, xstrdup(authorization ? NULL : problem));
	/* Servers refuse a stale credential even for a public repository, so try once without. */
	if (authorization && identity->rejected && !identity->is_grant &&
	    !strcmp(authorization, identity->rejected))
		mem_replace(&identity->authorization, NULL);
}

static void on_helper_output(void *context, int stream, const char *bytes, size_t len)
{
	struct identity *identity = context;

	if (stream == STDOUT_FILENO && identity->answer.len < MAX_ANSWER_BYTES)
		buf_add(&identity->answer, bytes, len);
}

static void on_helper_ended(void *context, int status)
{
	struct identity *identity = context;

	learn(identity, status ? NULL : credential_answer(buf_str(&identity->answer)),
	      status == SUBPROCESS_TIMED_OUT
		      ? "your credential helper did not answer in 20 seconds"
		      : "no credential helper of yours has one without a prompt");
	buf_release(&identity->answer);
	subprocess_free(identity->helper);
	identity->helper = NULL;
	while (identity->waiting && !identity->helper) {
		struct loan *loan = identity->waiting;

		identity->waiting = loan->next;
		fill_loan(loan);
		loan->ready(loan->context);
	}
}

static void ask_helper(struct identity *identity, const struct lent *lent)
{
	static const struct subprocess_events events = { .output = on_helper_output,
							 .ended = on_helper_ended };
	const struct proxy_config *config = identity->lender->config;
	AUTO_STRV struct strv argv = { 0 };
	AUTO_STRV struct strv env = { 0 };
	AUTO_BUF struct buf input = { 0 };
	struct error err;

	if (credential_question(&argv, &env, &input, config->project, &lent->url, &err) < 0 ||
	    !(identity->helper = subprocess_start(config->loop, &argv, &env, CREDENTIAL_TIMEOUT_MS,
						  &events, identity, &err))) {
		learn(identity, NULL, err.text);
		return;
	}
	subprocess_write(identity->helper, input.data, input.len);
	subprocess_end_input(identity->helper);
}

bool lender_identify(struct loan *loan, void (*ready)(void *context), void *context)
{
	struct identity *identity = loan->identity;
	const struct lent *lent = lent_named(identity->lender, identity->remote);

	if (!identity->known && !identity->helper && !identity->is_grant && lent) {
		char *in_url = credential_in_url(lent);

		if (in_url)
			learn(identity, in_url, NULL);
		else
			ask_helper(identity, lent);
	}
	if (!identity->helper) {
		fill_loan(loan);
		return true;
	}
	loan->ready = ready;
	loan->context = context;
	loan->next = identity->waiting;
	identity->waiting = loan;
	return false;
}

char *lender_rejected(struct loan *loan)
{
	struct identity *identity = loan->identity;
	bool pushes = loan->kind == LOAN_PUSH_REFS || loan->kind == LOAN_PUSH;
	AUTO_FREE char *word = text_shell_word(loan->remote);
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
	struct loan **link = loan->identity ? &loan->identity->waiting : NULL;

	while (link && *link && *link != loan)
		link = &(*link)->next;
	if (link && *link)
		*link = loan->next;
	free(loan->remote);
	free(loan->request_target);
	free(loan->rule);
	free(loan->source);
	free(loan->remedy);
	free(loan->authorization);
	free(loan->secret);
	free(loan->mask);
	*loan = (struct loan){ 0 };
}

int lender_grant(struct lender *lender, const char *remote, const char *href,
		 const char *authorization, struct error *err)
{
	AUTO_URL struct url url = { 0 };
	struct target target;

	if (!url_parse(&url, href) || !text_among(url.scheme, "https http") || url.user ||
	    strpbrk(url.path, "?# ") || !credential_is_one_line(href) ||
	    (authorization && (!*authorization || !credential_is_one_line(authorization))))
		return error_set(err, "the server named an LFS endpoint that projbox cannot use");
	if (target_set(&target, url.host, strlen(url.host), url.port, err) < 0)
		return -1;
	struct identity *identity = identity_of(lender, remote);
	url_release(&identity->href);
	identity->href = url;
	url = (struct url){ 0 };
	identity->target = target;
	identity->is_grant = true;
	learn(identity, xstrdup(authorization), NULL);
	return 0;
}
