/* Applies [git] push to the refs that the worker read from a push, and logs each. */

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "monitor/state.h"
#include "policy/push_rules.h"
#include "policy/pushed_branches.h"
#include "repo/hooks.h"

static void log_push(struct monitor *monitor, const struct target *target, const char *ref,
		     const char *action, const struct push_verdict *verdict)
{
	json_t *event =
		journal_host_event(monitor->config.journal, "push", target->host, target->port);

	json_set_text(event, "ref", ref);
	json_set_text(event, "action", action);
	json_set_text(event, "verdict", verdict->allowed ? "allow" : "deny");
	json_set_text(event, "rule", verdict->rule);
	json_set_text(event, "source", verdict->source);
	json_set_text(event, "remedy", verdict->remedy);
	journal_add(monitor->config.journal, event);
}

void push_log_unreadable(struct monitor *monitor, const struct message *request)
{
	AUTO_FREE char *remedy = xasprintf("the push %s", request->texts[1]);
	struct target target;

	if (target_read(&target, request->texts[0], (int)request->numbers[0]))
		log_push(monitor, &target, NULL, NULL,
			 &(struct push_verdict){ false, "unreadable push", "built-in", remedy });
}

/* A command is an action's first letter, and then a ref. Returns PUSH_OPTION for a bad one. */
static enum push_action action_of(const char *command)
{
	for (size_t i = 0; i < PUSH_OPTION; i++)
		if (*command == *push_actions[i] && strlen(command + 1) <= PUSH_REF_MAX &&
		    push_ref_is_valid(command + 1))
			return (enum push_action)i;
	return PUSH_OPTION;
}

/*
 * git-lfs uploads from a pre-push hook, which it installs at its first use. Inside it cannot, so a
 * push would carry pointers without their content. Returns the command that installs it, or NULL.
 */
static const char *lfs_hook_cure(const struct repo *repo)
{
	AUTO_FREE char *objects = path_join(repo->common_dir, "lfs/objects");
	AUTO_FREE char *dir = path_join(repo->common_dir, "hooks");
	AUTO_FREE char *hook = path_join(dir, "pre-push");
	AUTO_DIR DIR *listing = opendir(objects);
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;

	if (!dir_next(listing) || gitconfig_get(&repo->config, "core.hookspath"))
		return NULL;
	if (!file_exists(hook))
		return "git lfs update";
	/* git-lfs does not add to another hook. One of the user's own may call it in any way. */
	if (hooks_call_guard(dir, "pre-push") && !file_read(&text, hook, MIB, &ignored) &&
	    !strstr(buf_str(&text), "lfs"))
		return "projbox hook uninstall && git lfs update; projbox hook install";
	return NULL;
}

/* Appends the rule, source and remedy that hold for each command. */
static enum push_result judge(struct monitor *monitor, const struct message *request,
			      struct strv *answer)
{
	const struct project *project = monitor->config.project;
	const struct policy *policy = monitor_policy(monitor);
	const struct lent *lent = policy_find_lent(policy, request->texts[0]);
	const char *const *commands = request->texts + 1;
	size_t count = request->text_count - 1;
	AUTO(push_verdict_release) struct push_verdict options = { .allowed = true };
	AUTO_STRV struct strv agents = { 0 };
	struct error err;

	if (!lent || !lent->may_push)
		return PUSH_NOT_LENT;
	for (size_t i = 0; i < count; i++)
		if (action_of(commands[i]) == PUSH_OPTION)
			return PUSH_INVALID_REF;
	if (request->numbers[0]) {
		options = push_decide(policy, PUSH_OPTION, NULL, false);
		log_push(monitor, &lent->target, PUSH_OPTIONS, push_actions[PUSH_OPTION], &options);
	}
	const char *cure = options.allowed ? lfs_hook_cure(&project->repo) : NULL;
	if (cure) {
		push_verdict_release(&options);
		options = (struct push_verdict){
			false, xstrdup("Git LFS has no pre-push hook"), xstrdup("built-in"),
			xasprintf("its files would go without their content; "
				  "run outside the sandbox: %s",
				  cure)
		};
		log_push(monitor, &lent->target, "LFS files", NULL, &options);
	}
	if (branches_read(&agents, &project->state, lent->name, &err) < 0)
		journal_note(monitor->config.journal, "error", err.text);
	if (project->repo.branch)
		strv_add(&agents, project->repo.branch);

	AUTO_FREE struct push_verdict *verdicts = xcalloc(count + 1, sizeof(*verdicts));
	bool allowed = options.allowed;
	for (size_t i = 0; i < count; i++) {
		verdicts[i] = push_decide(policy, action_of(commands[i]), commands[i] + 1,
					  strv_has(&agents, commands[i] + 1));
		allowed &= verdicts[i].allowed;
	}
	for (size_t i = 0; i < count; i++) {
		static const struct push_verdict with_the_rest = {
			false, "all or nothing", "built-in",
			"push it again without what else was refused"
		};
		const struct push_verdict *verdict =
			!allowed && verdicts[i].allowed ? &with_the_rest : &verdicts[i];

		log_push(monitor, &lent->target, commands[i] + 1,
			 push_actions[action_of(commands[i])], verdict);
		if (!options.allowed)
			verdict = &options;
		if (!allowed)
			strv_add_all(answer, (const char *[]){ verdict->rule, verdict->source,
							       verdict->remedy, NULL });
		push_verdict_release(&verdicts[i]);
	}
	return allowed ? PUSH_ALLOWED : PUSH_REFUSED;
}

void push_check(struct monitor *monitor, const struct message *request)
{
	AUTO_STRV struct strv answer = { 0 };
	enum push_result result = judge(monitor, request, &answer);

	link_send(&monitor->link, &(struct message){ .type = ANSWER_RESULT,
						     .numbers = { result },
						     .texts = strv_items(&answer),
						     .text_count = answer.len });
}

/* A branch that the server has created becomes the agent's, if the rules let it create that. */
void push_done(struct monitor *monitor, const struct message *request)
{
	const struct policy *policy = monitor_policy(monitor);
	const struct lent *lent = policy_find_lent(policy, request->texts[0]);
	AUTO_STRV struct strv created = { 0 };
	AUTO_STRV struct strv deleted = { 0 };
	struct error err;

	for (size_t i = 1; lent && lent->may_push && i < request->text_count; i++) {
		enum push_action action = action_of(request->texts[i]);
		const char *ref = request->texts[i] + 1;

		if ((action != PUSH_CREATE && action != PUSH_DELETE) ||
		    !text_after(ref, "refs/heads/"))
			continue;
		AUTO(push_verdict_release)
		struct push_verdict verdict = push_decide(policy, action, ref, false);
		if (verdict.allowed)
			strv_add(action == PUSH_CREATE ? &created : &deleted, ref);
	}
	if ((created.len || deleted.len) &&
	    branches_change(&monitor->config.project->state, lent->name, &created, &deleted, &err) <
		    0)
		journal_note(monitor->config.journal, "error", err.text);
}
