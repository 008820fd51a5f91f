#include "run/live.h"

#include <errno.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/explain.h"

/* Taken before the files are read, so that an edit during the reading is seen afterwards. */
static void note_stamps(struct live *live)
{
	if (!live->files.len)
		project_policy_files(live->project, &live->files);
	for (size_t i = 0; i < live->files.len; i++)
		live->loaded[i] = live->seen[i] = file_stamp(live->files.items[i]);
}

int live_load(struct live *live, struct error *err)
{
	note_stamps(live);
	policy_release(&live->policy);
	live->judge.policy = live->policy = policy_load(live->project, err);
	return live->policy ? 0 : -1;
}

int live_start_flags(struct live *live, struct error *err)
{
	struct flags_config config = { live->loop,   live->project, live->journal,
				       &live->judge, live->changed, live->context };

	if (!flags_configured(live->policy))
		return flags_check(live->policy, err);
	live->flags = flags_start(&config, err);
	return live->flags ? 0 : -1;
}

static void log_policy(const struct live *live, const char *verdict, const char *message)
{
	json_t *event = journal_event(live->journal, "policy");

	json_set_text(event, "verdict", verdict);
	json_set_text(event, "message", message);
	journal_add(live->journal, event);
}

/* While LaunchDarkly is configured and cannot be started, nobody knows what it denies. */
static const struct overlay no_flags = {
	.kill = true, .source = "launchdarkly could not be started; see: projbox log"
};

static void replace_policy(struct live *live, struct policy *fresh)
{
	AUTO_POLICY struct policy *old = live->policy;
	struct error err;

	live->judge.policy = live->policy = fresh;
	live->changed(live->context);
	/* Or the agent could take out of the file a restriction that the user has just put in. */
	if (trust_keep_restrictions(live->project, &fresh->proposal, &err) < 0)
		log_policy(live, "error", err.text);
	if (flags_same_settings(old, fresh) && live->judge.overlay != &no_flags)
		return;
	live_stop(live);
	live->judge.overlay = NULL;
	if (live_start_flags(live, &err) < 0) {
		live->judge.overlay = &no_flags;
		log_policy(live, "error", err.text);
	}
	live->changed(live->context);
}

static void reload(struct live *live)
{
	struct error problem = { 0 };

	note_stamps(live);
	struct policy *fresh = policy_reload(live->project, live->policy, &problem);
	if (*problem.text && strcmp(problem.text, live->problem.text) != 0) {
		AUTO_FREE char *message =
			xasprintf("%s; its last good version stays", problem.text);

		log_policy(live, "error", message);
	} else if (!*problem.text) {
		log_policy(live, NULL, "the policy was loaded again");
	}
	live->problem = problem;
	/* A shortage passes with no edit to announce it, so the files count as unread. */
	if (problem.code == EMFILE || problem.code == ENFILE || problem.code == ENOMEM)
		live->loaded[0] = ~live->loaded[0];
	if (fresh)
		replace_policy(live, fresh);
}

/* An editor that saves in place empties the file first; read then, it would lift every deny. */
static bool has_changed(struct live *live, bool must_have_settled)
{
	bool changed = false, settled = true;

	for (size_t i = 0; i < live->files.len; i++) {
		uint64_t stamp = file_stamp(live->files.items[i]);

		changed |= stamp != live->loaded[i];
		/* The agent can keep the repository's file moving, but gains nothing by emptying
		 * it. */
		settled &= stamp == live->seen[i] ||
			   path_same(live->files.items[i], live->project->policy_file);
		live->seen[i] = stamp;
	}
	return changed && (settled || !must_have_settled);
}

void live_tick(struct live *live)
{
	if (has_changed(live, true))
		reload(live);
}

void live_catch_up(struct live *live)
{
	if (has_changed(live, false))
		reload(live);
}

/* Closing the connection is the answer. */
static void on_control(uv_poll_t *poll, int status, int events)
{
	struct live *live = poll->data;
	int listener = -1;

	(void)status;
	(void)events;
	uv_fileno((uv_handle_t *)poll, &listener);
	int client = os_accept(listener);
	live_catch_up(live);
	journal_flush(live->journal);
	fd_close(&client);
}

int live_start(struct live *live, int control, struct error *err)
{
	int result = uv_poll_init(live->loop, &live->control, control);

	if (result < 0)
		return error_set(err, "cannot listen for rule changes: %s", uv_strerror(result));
	live->control.data = live;
	if (live_start_flags(live, err) < 0 || (live->flags && flags_await(live->flags, err) < 0))
		return -1;
	uv_poll_start(&live->control, UV_READABLE, on_control);
	return 0;
}

json_t *live_answer(struct live *live, const char *question)
{
	const char *host = text_after(question, "host ");
	const char *path = text_after(question, "read /") || text_after(question, "write /")
				   ? strchr(question, '/')
				   : NULL;
	json_t *answer = NULL;
	struct target target;
	struct error ignored;

	if (path) {
		AUTO_FREE char *clean = path_clean(path);

		return explain_path(live->plan, clean, *question == 'w');
	}
	if (host && target_parse(&target, host, 0, &ignored) == 0)
		answer = explain_host(&live->judge, &target);
	else if (!strcmp(question, "policy"))
		answer = explain_policy(live->project, live->policy);
	if (answer && live->flags)
		json_object_set_new(answer, "launchdarkly", flags_describe(live->flags));
	return answer;
}

void live_stop(struct live *live)
{
	if (live->flags)
		flags_stop(live->flags);
	live->flags = NULL;
}

void live_release(struct live *live)
{
	policy_release(&live->policy);
	strv_release(&live->files);
}
