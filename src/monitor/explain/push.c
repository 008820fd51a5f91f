/* `why --push`: the checks of a real push, in their order, without asking the server. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/explain.h"
#include "policy/push_rules.h"
#include "policy/pushed_branches.h"

#define PACKED_REFS_MAX_BYTES (32 * MIB)

json_t *explain_lending_off(const struct policy *policy, bool push)
{
	const struct settings *list = &policy->settings;
	const struct setting *off = push ? settings_find(list, KEY_PUSH, "none") : NULL;
	json_t *answer = json_pack("{s[]}", "notes");

	if (settings_is(list, KEY_LEND, "no"))
		off = settings_last(list, KEY_LEND);
	if (!off)
		return answer;
	AUTO_FREE char *remedy =
		verdict_remedy(&(struct verdict){ REASON_DENIED, off->text, off->source, off->layer,
						  false, NULL, NULL },
			       NULL, NULL);
	explain_set_verdict(answer, "deny", off->text, off->source, remedy);
	return answer;
}

/* Without a name: origin, or else the first remote that takes pushes. */
static const struct remote *find_remote(const struct remotes *remotes, const char *name)
{
	const struct remote *first = NULL;

	for (size_t i = 0; i < remotes->len; i++) {
		const struct remote *remote = &remotes->items[i];

		if (remote->pushes && !strcmp(remote->name, *name ? name : "origin"))
			return remote;
		if (remote->pushes && !first && !*name)
			first = remote;
	}
	return first;
}

/* Whether the last fetch saw the branch. A reftable is not read, so there it never did. */
static bool is_tracked(const struct repo *repo, const char *remote, const char *branch)
{
	AUTO_FREE char *name = xasprintf("refs/remotes/%s/%s", remote, branch);
	AUTO_FREE char *loose = path_join(repo->common_dir, name);
	AUTO_FREE char *packed = path_join(repo->common_dir, "packed-refs");
	AUTO_FREE char *line_end = xasprintf(" %s\n", name);
	AUTO_BUF struct buf text = { 0 };

	return file_read_exact(&text, loose, KIB, IGNORE_ERROR) == 0 ||
	       (file_read_exact(&text, packed, PACKED_REFS_MAX_BYTES, IGNORE_ERROR) == 0 &&
		strstr(buf_str(&text), line_end));
}

/* As the remote gave it at the latest push, or else to `git clone`. The caller frees it. */
static char *default_branch(const struct project *project, const struct repo *repo,
			    const struct lent *lent, const char *remote)
{
	AUTO_FREE char *path = xasprintf("%s/refs/remotes/%s/HEAD", repo->common_dir, remote);
	AUTO_FREE char *prefix = xasprintf("ref: refs/remotes/%s/", remote);
	AUTO_STRV struct strv known = { 0 };
	AUTO_BUF struct buf text = { 0 };

	branches_read(&known, &project->state, BRANCHES_DEFAULT, lent->name, IGNORE_ERROR);
	if (known.len || file_read_exact(&text, path, KIB, IGNORE_ERROR) < 0 ||
	    !text_after(buf_str(&text), prefix))
		return xstrdup(*strv_items(&known));
	return xasprintf("refs/heads/%s", text_trim(text.data) + strlen(prefix));
}

static void judge_ref(json_t *answer, const struct project *project, const struct repo *repo,
		      const struct policy *policy, const struct lent *lent, enum push_action action,
		      const char *ref)
{
	AUTO_FREE char *head = default_branch(project, repo, lent, json_text(answer, "remote"));
	AUTO_STRV struct strv created = { 0 };

	branches_read(&created, &project->state, BRANCHES_CREATED, lent->name, IGNORE_ERROR);
	enum branch_kind kind = branches_kind(repo, &created, head, ref);
	AUTO(push_verdict_release)
	struct push_verdict verdict = push_decide(policy, action, ref, kind);
	AUTO(push_verdict_release)
	struct push_verdict update = push_decide(policy, PUSH_UPDATE, ref, kind);
	AUTO(push_verdict_release) struct push_verdict force = push_decide_force(policy, ref);
	AUTO(push_verdict_release)
	struct push_verdict as_head = push_decide(policy, action, ref, BRANCH_DEFAULT);

	explain_set_verdict(answer, verdict.allowed ? "allow" : "deny", verdict.rule,
			    verdict.source, verdict.allowed ? "" : verdict.remedy);
	if (!verdict.allowed || action == PUSH_OPTION)
		return;
	if (action == PUSH_CREATE && !update.allowed) {
		explain_add_note(answer,
				 "if the remote has this branch already, the push is refused; %s",
				 update.remedy);
		return;
	}
	if (!head && !as_head.allowed)
		explain_add_note(answer, "it is refused if this is the remote's default branch");
	if (force.allowed)
		explain_add_note(answer, "it may drop anyone's commits, by '%s' (%s)", force.rule,
				 force.source);
	else
		explain_add_note(
			answer,
			"it is refused if it drops a commit that was not made in this clone; %s",
			force.remedy);
}

json_t *explain_push(const struct project *project, const struct judge *judge, const char *word,
		     const char *remote_name, const char *dir)
{
	const struct repo *repo = &project->repo;
	enum push_action action;
	AUTO_FREE char *ref = push_parse_ref(word, &action);

	if (!ref)
		return NULL;
	for (size_t i = 0; i < project->sibling_count; i++)
		if (path_below(dir, project->siblings[i].repo.root))
			repo = &project->siblings[i].repo;
	const struct remote *remote = find_remote(&repo->remotes, remote_name);
	const char *branch = text_after(ref, "refs/heads/");
	AUTO_FREE char *url = url_redact(remote ? remote->url : "");
	const struct lent *lent = policy_find_lent(judge->policy, url);
	json_t *answer = explain_lending_off(judge->policy, true);
	const char *name = *remote_name ? remote_name : "origin";
	AUTO_URL struct url parts = { 0 };
	const char *remedy = NULL;

	if (action == PUSH_CREATE && remote && branch && is_tracked(repo, remote->name, branch))
		action = PUSH_UPDATE;
	json_set_text(answer, "remote", remote ? remote->name : name);
	json_set_text(answer, "ref", ref);
	json_set_text(answer, "action", push_actions[action]);
	if (json_object_get(answer, "verdict"))
		return answer;
	if (remote && !remote_parse(&parts, remote->url))
		remedy = "your identity is lent over ssh and https alone; for a directory, ask: "
			 "projbox why --write PATH";
	else if (!(lent && lent->may_push) && remote && (project->nested || repo != &project->repo))
		remedy = "to approve the remote, run outside the sandbox: projbox trust";
	else if (!(lent && lent->may_push))
		remedy = "add it as an ssh or https remote outside the sandbox and start again";
	if (remedy) {
		explain_set_verdict(answer, "deny", "remotes only", "built-in", remedy);
		return answer;
	}
	AUTO_JSON json_t *host = explain_host(judge, &lent->target);
	if (strcmp(json_text(host, "verdict"), "allow") != 0)
		json_object_update(answer, host);
	else
		judge_ref(answer, project, repo, judge->policy, lent, action, ref);
	json_set_text(answer, "host", lent->target.host);
	json_object_set_new(answer, "port", json_integer(lent->target.port));
	return answer;
}
