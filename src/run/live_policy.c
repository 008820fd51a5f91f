#include "run/live_policy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/file.h"
#include "monitor/explain/nesting.h"
#include "run/approval.h"
#include "run/loopback.h"

/* After a reload, the repository's file waits this many times as long as the reload took. */
#define REST_FACTOR 10
#define RETRY_NS 1000000000

/* Taken before the files are read, so that an edit during the reading is seen afterwards. */
static void note_stamps(struct live_policy *live)
{
	if (!live->files.len)
		project_policy_files(live->project, &live->files);
	for (size_t i = 0; i < live->files.len; i++)
		live->loaded[i] = live->seen[i] = file_stamp(live->files.items[i]);
}

int live_policy_load(struct live_policy *live, struct error *err)
{
	note_stamps(live);
	policy_release(&live->policy);
	live->judge.policy = live->launched = live->policy = policy_load(live->project, err);
	return live->policy ? 0 : -1;
}

int live_policy_start_flags(struct live_policy *live, struct error *err)
{
	struct flags_config config = { live->loop,   live->project, live->journal,
				       &live->judge, live->changed, live->context };

	if (!flags_configured(live->policy))
		return flags_check(live->policy, err);
	live->flags = flags_start(&config, err);
	return live->flags ? 0 : -1;
}

static void log_policy(const struct live_policy *live, const char *verdict, const char *message)
{
	json_t *event = journal_event(live->journal, "policy");

	json_set_text(event, "verdict", verdict);
	json_set_text(event, "message", message);
	journal_add(live->journal, event);
}

/* If LaunchDarkly is configured and cannot be started, its denies are unknown. */
static const struct flag_rules no_flags = {
	.kill = true, .source = "launchdarkly could not be started; see: projbox log"
};

static void note_over_bound(struct live_policy *live)
{
	if (!live->was_over_bound)
		log_policy(live, "error", approval_over_bound);
	live->was_over_bound = true;
}

static int save_restrictions(struct live_policy *live, struct error *err)
{
	int result =
		live->unsaved.len ? trust_keep_restrictions(live->project, &live->unsaved, err) : 0;

	if (result > 0)
		note_over_bound(live);
	if (result >= 0)
		settings_release(&live->unsaved);
	return result;
}

/*
 * Stores new restrictions at once, so that the agent cannot remove them from the file. If the file
 * as a whole has too many to store, those that this edit added may still fit.
 */
static void keep_restrictions(struct live_policy *live, const struct policy *old)
{
	const struct policy *policy = live->policy;
	struct error err;
	int result = policy->waiting.is_over_bound
			     ? 1
			     : trust_keep_restrictions(live->project, &policy->proposal, &err);

	if (result < 0)
		log_policy(live, "error", err.text);
	if (result > 0)
		note_over_bound(live);
	if (result && !trust_add_restrictions(&live->unsaved, &policy->proposal, &old->proposal))
		note_over_bound(live);
	save_restrictions(live, &err);
}

static void save_flags_finally(struct live_policy *live)
{
	struct error err;

	if (live->flags && flags_save(live->flags, &err) < 0)
		journal_error(live->journal, &err);
}

static void replace_policy(struct live_policy *live, struct policy *fresh)
{
	AUTO_POLICY struct policy *old = live->policy;
	struct error err;

	live->judge.policy = live->policy = fresh;
	live->changed(live->context);
	keep_restrictions(live, old);
	bool same_flags = flags_same_settings(old, fresh);
	if (old == live->launched)
		old = NULL;
	if (same_flags && live->judge.flag_rules != &no_flags)
		return;
	save_flags_finally(live);
	live_policy_stop(live);
	live->judge.flag_rules = NULL;
	if (live_policy_start_flags(live, &err) < 0) {
		live->judge.flag_rules = &no_flags;
		log_policy(live, "error", err.text);
	}
	live->changed(live->context);
}

/* Restrictions that could not be saved count as approved for this run, as those of --trust do. */
static struct policy *load_with_unsaved(const struct live_policy *live, struct error *problem)
{
	AUTO_SETTINGS struct settings trusted = { 0 };
	struct project project = *live->project;

	settings_copy_all(&trusted, &project.trusted);
	settings_copy_all(&trusted, &live->unsaved);
	project.trusted = trusted;
	return policy_reload(&project, live->policy, problem);
}

static void reload(struct live_policy *live)
{
	uint64_t start_ns = uv_hrtime();
	struct error problem = { 0 };

	note_stamps(live);
	struct policy *fresh = load_with_unsaved(live, &problem);
	if (*problem.text && strcmp(problem.text, live->problem.text) != 0) {
		AUTO_FREE char *message =
			xasprintf("%s; its last good version stays", problem.text);

		log_policy(live, "error", message);
	} else if (!*problem.text) {
		log_policy(live, NULL, "the policy was loaded again");
	}
	live->problem = problem;
	/* No edit will announce that descriptors or memory are back, so force another reload. */
	if (problem.code == EMFILE || problem.code == ENFILE || problem.code == ENOMEM)
		live->loaded[0] = ~live->loaded[0];
	if (fresh)
		replace_policy(live, fresh);
	live->rested_ns = uv_hrtime() + REST_FACTOR * (uv_hrtime() - start_ns);
}

/*
 * An editor that saves in place empties the file first; read then, it would lift every deny. The
 * agent gains nothing by emptying the repository's file, but can keep it changing for ever. So that
 * file need not have settled, and gets only a share of the loop's time. The approval shares that,
 * since the file's new restrictions change it; `projbox trust` announces its own changes.
 */
static bool is_reload_due(struct live_policy *live, bool *is_pending)
{
	AUTO_FREE char *approval = trust_approval_path(live->project);
	bool is_rested = uv_hrtime() >= live->rested_ns, changed = false, settled = true;

	for (size_t i = 0; i < live->files.len; i++) {
		const char *file = live->files.items[i];
		bool is_repos = path_same(file, live->project->policy_file);
		bool is_paced = is_repos || path_same(file, approval);
		uint64_t stamp = file_stamp(file);

		changed |= stamp != live->loaded[i] && (is_rested || !is_paced);
		*is_pending |= stamp != live->loaded[i];
		settled &= stamp == live->seen[i] || is_repos;
		live->seen[i] = stamp;
	}
	return changed && settled;
}

bool live_policy_tick(struct live_policy *live)
{
	struct error logged_before;
	bool is_pending = false;

	if (is_reload_due(live, &is_pending))
		reload(live);
	if (uv_hrtime() >= live->retry_ns) {
		save_restrictions(live, &logged_before);
		if (live->flags)
			flags_save(live->flags, &logged_before);
		live->retry_ns = uv_hrtime() + RETRY_NS;
	}
	return is_pending;
}

void live_policy_catch_up(struct live_policy *live)
{
	for (size_t i = 0; i < live->files.len; i++) {
		if (file_stamp(live->files.items[i]) != live->loaded[i]) {
			reload(live);
			return;
		}
	}
}

void live_policy_finish(struct live_policy *live)
{
	struct error err;

	live_policy_catch_up(live);
	save_flags_finally(live);
	if (save_restrictions(live, &err) < 0) {
		AUTO_FREE char *what = xasprintf("'%.200s'%s from " POLICY_FILE " was never saved",
						 live->unsaved.items->text,
						 live->unsaved.len > 1 ? " and more" : "");

		error_at(&err, what);
		error_hint(&err, "mend that, see that the file still has your restrictions, and "
				 "run: projbox trust");
		journal_error(live->journal, &err);
	}
	if (live->was_over_bound)
		journal_note(live->journal, "error", approval_over_bound);
}

/* The answer is any remarks, and the end of the connection. */
static void on_control(uv_poll_t *poll, int status, int events)
{
	struct live_policy *live = poll->data;
	int listener = -1;

	(void)status;
	(void)events;
	uv_fileno((uv_handle_t *)poll, &listener);
	int client = os_accept(listener);
	live_policy_catch_up(live);
	journal_flush(live->journal);
	send(client, buf_str(&live->remarks), live->remarks.len, 0);
	buf_resize(&live->remarks, 0);
	fd_close(&client);
}

int live_policy_start(struct live_policy *live, int control, struct error *err)
{
	int result = uv_poll_init(live->loop, &live->control, control);

	if (result < 0)
		return error_set(err, "cannot listen for rule changes: %s", uv_strerror(result));
	live->control.data = live;
	if (live_policy_start_flags(live, err) < 0 ||
	    (live->flags && flags_await(live->flags, err) < 0))
		return -1;
	uv_poll_start(&live->control, UV_READABLE, on_control);
	return 0;
}

static json_t *answer_file(const struct live_policy *live, const char *rest, bool write)
{
	const char *path = strchr(rest, '/');
	ino_t seen = (ino_t)strtoull(rest, NULL, 10);

	if (!path)
		return NULL;
	AUTO_FREE char *clean = path_clean(path);
	json_t *answer = explain_file(live->project, live->launched, live->plan, clean, write,
				      path == rest ? NULL : &seen);
	if (live->launched != live->policy)
		explain_file_later_grant(answer, live->project, live->launched, live->policy);
	return answer;
}

json_t *live_policy_answer(struct live_policy *live, const char *question)
{
	AUTO_STRV struct strv list = { 0 };
	json_t *answer = NULL;
	struct target target;

	if (text_after(question, "read ") || text_after(question, "write "))
		return answer_file(live, strchr(question, ' ') + 1, *question == 'w');
	/* A push ends with a line that has the asker's directory. */
	const char *dir = strchr(question, '\n');
	AUTO_FREE char *line = xstrndup(question, strcspn(question, "\n"));
	strv_split(&list, line, " ");
	char *const *words = list.items;
	const char *kind = list.len ? words[0] : "";
	if (!strcmp(kind, "variable") && list.len == 2)
		return explain_variable(live->launched, live->policy, words[1]);
	if (!strcmp(kind, "host") && list.len == 2 &&
	    (answer = explain_nesting(live->launched, live->plan, words[1])))
		return answer;
	if (!strcmp(kind, "lend") && list.len == 2)
		return explain_lend(live->project, live->launched, live->policy, words[1]);
	if (!strcmp(kind, "host") && list.len == 2 &&
	    target_parse(&target, words[1], 0, IGNORE_ERROR) == 0)
		answer = explain_host(&live->judge, &target);
	else if (!strcmp(kind, "request") && list.len == 4 &&
		 target_parse(&target, words[2], 0, IGNORE_ERROR) == 0)
		answer = explain_request(&live->judge, &target, words[1], words[3]);
	else if (!strcmp(kind, "push") && (list.len == 2 || list.len == 3))
		answer = explain_push(live->project, &live->judge, words[1],
				      words[2] ? words[2] : "", dir ? dir + 1 : "/");
	else if (!strcmp(question, "policy"))
		answer = explain_policy(live->project, live->launched, live->policy);
	if (json_object_get(answer, "host") && text_among(kind, "host request"))
		loopback_explain(answer, live->plan, live->policy, &target);
	if (answer && live->flags)
		json_object_set_new(answer, "launchdarkly", flags_describe(live->flags));
	return answer;
}

void live_policy_stop(struct live_policy *live)
{
	flags_stop(live->flags);
	live->flags = NULL;
}
