/* Decides on a push: by its refs at first, and again after its review. It logs each ref. */

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/explain.h"
#include "monitor/state.h"
#include "policy/push_rules.h"
#include "policy/pushed_branches.h"
#include "repo/hooks.h"

static void log_push(struct monitor *monitor, const struct target *target,
		     const struct push_command *command, const struct push_verdict *verdict)
{
	json_t *event =
		journal_host_event(monitor->config.journal, "push", target->host, target->port);

	json_set_text(event, "ref", command ? command->ref : NULL);
	json_set_text(event, "action", command ? push_actions[command->action] : NULL);
	json_set_text(event, "old", command && *command->old ? command->old : NULL);
	json_set_text(event, "new", command && *command->new ? command->new : NULL);
	explain_set_verdict(event, verdict->allowed ? "allow" : "deny", verdict->rule,
			    verdict->source, verdict->remedy);
	journal_add(monitor->config.journal, event);
}

void push_log_unreadable(struct monitor *monitor, const struct message *request)
{
	AUTO_FREE char *remedy = xasprintf("the push %s", request->texts[1]);
	struct target target;

	if (target_read(&target, request->texts[0], (int)request->numbers[0]))
		log_push(monitor, &target, NULL,
			 &(struct push_verdict){ false, "unreadable push", "built-in", remedy });
}

/*
 * git-lfs uploads from a pre-push hook, which it installs at its first use. Inside it cannot, so a
 * push would carry pointers without their content. Returns the command that installs it, or NULL.
 */
static const char *lfs_hook_cure(const struct repo *repo)
{
	AUTO_FREE char *dir = path_join(repo->common_dir, "hooks");
	AUTO_FREE char *hook = path_join(dir, "pre-push");
	AUTO_BUF struct buf text = { 0 };

	if (gitconfig_get(&repo->config, "core.hookspath"))
		return NULL;
	if (!file_exists(hook))
		return "git lfs update";
	/* git-lfs does not add to another hook. One of the user's own may call it in any way. */
	if (hooks_call_guard(dir, "pre-push") && !file_read(&text, hook, MIB, IGNORE_ERROR) &&
	    !strstr(buf_str(&text), "lfs"))
		return "projbox hook uninstall && git lfs update; projbox hook install";
	return NULL;
}

static const struct repo *checkout_of(const struct push_review *review)
{
	const struct project *project = review->monitor->config.project;
	const struct lent *lent = policy_find_lent(monitor_policy(review->monitor), review->remote);
	const struct sibling *sibling = lent ? project_sibling_of(project, lent->source) : NULL;

	return sibling ? &sibling->repo : &project->repo;
}

/* What speaks against the push as a whole. */
static struct push_verdict judge_content(const struct push_review *review,
					 const struct push_command *command)
{
	const struct lent *lent = policy_find_lent(monitor_policy(review->monitor), review->remote);
	const char *name = text_after(lent->source, "remote ");
	AUTO_FREE char *remote =
		text_shell_word(name && !strchr(name, ' ') ? name : review->remote);
	AUTO_FREE char *refspec = xasprintf(
		"%.12s:%s", command->action == PUSH_DELETE ? "" : command->new, command->ref);
	AUTO_FREE char *word = text_shell_word(refspec);
	const struct strv *found = review->reader.process.answer.lists;
	const struct error *problem = &review->problem;
	const char *cure = found[PUSH_USES_LFS].len ? lfs_hook_cure(checkout_of(review)) : NULL;

	if (*problem->text)
		return push_refusal("a push must be checked", "built-in",
				    xasprintf("%s; %s", problem->text,
					      *problem->hint ? problem->hint : "push again"));
	if (found[PUSH_LEAK].len)
		return push_refusal(
			"no secrets in a push", "built-in",
			xasprintf("%.600s; take it out of every commit that has it, or if it is no "
				  "secret, run outside the sandbox: git push %s %s",
				  found[PUSH_LEAK].items[0], remote, word));
	if (cure)
		return push_refusal("Git LFS has no pre-push hook", "built-in",
				    xasprintf("its files would go without their content; "
					      "run outside the sandbox: %s",
					      cure));
	return (struct push_verdict){ .allowed = true };
}

static struct push_verdict judge_command(const struct push_review *review,
					 const struct strv *created, size_t index)
{
	const struct policy *policy = monitor_policy(review->monitor);
	const struct strv *losses = &review->reader.process.answer.lists[PUSH_LOSSES];
	struct push_command command;

	push_read_command(&command, review->commands.items[index]);
	struct push_verdict verdict =
		push_decide(policy, command.action, command.ref,
			    branches_kind(checkout_of(review), created, review->head, command.ref));
	if (!verdict.allowed)
		return verdict;
	struct push_verdict content = judge_content(review, &command);
	if (content.allowed && (index >= losses->len || !*losses->items[index]))
		return verdict;
	push_verdict_release(&verdict);
	if (!content.allowed)
		return content;
	verdict = push_decide_force(policy, command.ref);
	if (verdict.allowed)
		return verdict;
	/* In a fork, the branch's upstream, or even the remote's name, fetches from elsewhere. */
	AUTO_FREE char *url = text_shell_word(review->remote), *ref = text_shell_word(command.ref);
	mem_replace(
		&verdict.remedy,
		xasprintf("it would drop %.100s; build on FETCH_HEAD after: git fetch %s %s; or %s",
			  losses->items[index], url, ref, verdict.remedy));
	return verdict;
}

/*
 * Appends the rule, source and remedy of each command if it refuses. Only a final verdict is
 * logged.
 */
static enum push_result judge(const struct push_review *review, struct strv *answer)
{
	static const struct push_verdict with_the_rest = {
		false, "all or nothing", "built-in", "push it again without what else was refused"
	};
	struct monitor *monitor = review->monitor;
	const struct policy *policy = monitor_policy(monitor);
	const struct lent *lent = policy_find_lent(policy, review->remote);
	size_t count = review->commands.len;
	AUTO(push_verdict_release) struct push_verdict options = { .allowed = true };
	AUTO_STRV struct strv created = { 0 };
	struct push_command command = { .action = PUSH_OPTION, .ref = PUSH_OPTIONS };
	struct error err;

	if (!lent || !lent->may_push)
		return PUSH_NOT_LENT;
	STRV_EACH(text, &review->commands)
		if (!push_read_command(&(struct push_command){ 0 }, text))
			return PUSH_INVALID_REF;
	if (review->has_options)
		options = push_decide(policy, PUSH_OPTION, NULL, BRANCH_OTHERS);
	if (branches_read(&created, &monitor->config.project->state, BRANCHES_CREATED, lent->name,
			  &err) < 0)
		journal_note(monitor->config.journal, "error", err.text);

	AUTO_FREE struct push_verdict *verdicts = xcalloc(count + 1, sizeof(*verdicts));
	bool allowed = options.allowed;
	for (size_t i = 0; i < count; i++) {
		verdicts[i] = judge_command(review, &created, i);
		allowed &= verdicts[i].allowed;
	}
	bool is_final = !allowed || review->shallow;
	if (is_final && review->has_options)
		log_push(monitor, &lent->target, &command, &options);
	for (size_t i = 0; i < count; i++) {
		const struct push_verdict *verdict =
			!allowed && verdicts[i].allowed ? &with_the_rest : &verdicts[i];

		if (is_final && push_read_command(&command, review->commands.items[i]))
			log_push(monitor, &lent->target, &command, verdict);
		if (!options.allowed)
			verdict = &options;
		if (!allowed)
			strv_add_all(answer, (const char *[]){ verdict->rule, verdict->source,
							       verdict->remedy, NULL });
		push_verdict_release(&verdicts[i]);
	}
	return allowed ? PUSH_ALLOWED : PUSH_REFUSED;
}

static void send_verdict(const struct push_review *review, enum push_result result,
			 const struct strv *answer)
{
	link_send(&review->monitor->link,
		  MESSAGE(review->shallow ? ANSWER_PUSH_JUDGED : ANSWER_RESULT, .id = review->flow,
			  .numbers = { result }, .texts = strv_items(answer),
			  .text_count = answer->len));
}

/* What the refs alone refuse is not worth a review. */
void push_check(struct monitor *monitor, const struct message *request)
{
	struct push_review early = { .monitor = monitor,
				     .remote = (char *)request->texts[0],
				     .commands = { (char **)request->texts + 1,
						   request->text_count - 1 },
				     .has_options = request->numbers[0] };
	AUTO_STRV struct strv answer = { 0 };
	enum push_result result = judge(&early, &answer);

	if (result == PUSH_ALLOWED && early.commands.len &&
	    push_review_open(monitor, request, &early.problem) < 0)
		result = judge(&early, &answer);
	send_verdict(&early, result, &answer);
}

static void note(struct monitor *monitor, const char *list, const char *remote,
		 const struct strv *items, const struct strv *gone)
{
	struct error err;

	if ((items->len || (gone && gone->len)) &&
	    branches_change(&monitor->config.project->state, list, remote, items, gone, &err) < 0)
		journal_note(monitor->config.journal, "error", err.text);
}

void push_conclude(const struct push_review *review)
{
	struct monitor *monitor = review->monitor;
	AUTO_STRV struct strv answer = { 0 }, known = { 0 }, head = { 0 }, refs = { 0 },
			      sent = { 0 };
	enum push_result result = judge(review, &answer);

	branches_read(&known, &monitor->config.project->state, BRANCHES_DEFAULT, review->remote,
		      IGNORE_ERROR);
	if (review->head && !strv_has(&known, review->head)) {
		strv_add(&head, review->head);
		note(monitor, BRANCHES_DEFAULT, review->remote, &head, &known);
	}
	/* Not when the server confirms it, which the agent can keep us from seeing. */
	if (result == PUSH_ALLOWED) {
		STRV_EACH(text, &review->commands)
			strv_add(&refs, strrchr(text, ' ') + 1);
		STRV_EACH(id, &review->reader.process.answer.lists[PUSH_COMMITS])
			if (sent.len < PUSH_COMMITS_MAX)
				strv_take(&sent, xstrndup(id, 64));
		note(monitor, BRANCHES_TRIED, review->remote, &refs, NULL);
		note(monitor, BRANCHES_SENT, "", &sent, NULL);
	}
	send_verdict(review, result, &answer);
}

/* A branch that the server has created becomes the agent's, if the rules let it create that. */
void push_done(struct monitor *monitor, const struct message *request)
{
	const struct policy *policy = monitor_policy(monitor);
	const struct lent *lent = policy_find_lent(policy, request->texts[0]);
	AUTO_STRV struct strv created = { 0 }, deleted = { 0 }, bases = { 0 }, moved = { 0 };
	struct push_command command;

	if (!lent || !lent->may_push)
		return;
	branches_read(&bases, &monitor->config.project->state, BRANCHES_BASES, lent->name,
		      IGNORE_ERROR);
	for (size_t i = 1; i < request->text_count; i++) {
		if (!push_read_command(&command, request->texts[i]))
			continue;
		AUTO(push_verdict_release)
		struct push_verdict verdict =
			push_decide(policy, command.action, command.ref, BRANCH_AGENTS);
		if (!verdict.allowed)
			continue;
		if (command.action != PUSH_DELETE)
			strv_take(&moved, xasprintf("%s %s %s", command.ref, command.new,
						    push_base(&bases, &command)));
		if (command.action != PUSH_UPDATE && text_after(command.ref, "refs/heads/"))
			strv_add(command.action == PUSH_CREATE ? &created : &deleted, command.ref);
	}
	note(monitor, BRANCHES_CREATED, lent->name, &created, &deleted);
	note(monitor, BRANCHES_BASES, lent->name, &moved, NULL);
}
