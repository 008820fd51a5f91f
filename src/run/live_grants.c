/* A grant shows what it would show at a new launch, so it is read off the plan of one. */
#include "run/live_grants.h"

#include <string.h>

#include "base/path.h"
#include "plan/path_rules.h"
#include "repo/reader.h"

#define MAX_MOUNTS 1000

struct granting {
	struct project *project, next_project;
	struct plan *plan, next;
	struct sandbox *sandbox;
	size_t mounts;
};

static int show(struct granting *job, const char *path, struct error *err)
{
	const struct path_verdict wanted = path_rules_decide(&job->next, path);
	const struct path_rule *now = path_rules_governing(job->plan, path);

	if (now->access >= wanted.access && now->kind != PATH_SCRATCH)
		return 0;
	if (++job->mounts > MAX_MOUNTS)
		return error_set(err, "it holds over %d entries beside others", MAX_MOUNTS);
	if (sandbox_grant(job->sandbox, path, wanted.access == ACCESS_WRITE, err) < 0)
		return -1;
	path_rules_set(job->plan, path, wanted.access, wanted.origin);
	return 0;
}

/* Where other rules lie below a directory, such as the worktree's, it goes round them. */
static int show_readable(struct granting *job, const char *path, struct error *err)
{
	AUTO_STRV struct strv entries = { 0 };

	if (path_rules_decide(&job->next, path).access != ACCESS_READ)
		return 0;
	if (!path_rules_has_rule_below(&job->next, path))
		return show(job, path, err);
	dir_list(&entries, path);
	STRV_EACH(entry, &entries)
		if (show_readable(job, entry, err) < 0)
			return -1;
	return 0;
}

static bool are_equal(const struct strv *a, const struct strv *b)
{
	AUTO_FREE char *first = strv_join(a, "\n"), *second = strv_join(b, "\n");

	return !strcmp(first, second);
}

/* The guards, and the choice of programs to trust, are made at launch. */
static int show_writable(struct granting *job, const char *path, struct error *err)
{
	struct project *project = job->project;

	if (path_rules_is_writable(job->plan, path) || !path_rules_is_writable(&job->next, path))
		return 0;
	if (path_below_any(path, &job->next.checkouts) ||
	    path_rules_has_rule_below(&job->next, path))
		return error_set(err, "it holds a checkout, or other files that need guarding");
	if (!are_equal(&project->tool_env, &job->next_project.tool_env) ||
	    !are_equal(&project->tools, &job->next_project.tools))
		return error_set(err, "it holds programs that the run uses outside");
	if ((!file_exists(path) && dir_make_exact(path, err) < 0) ||
	    state_note_writable(&project->state, path, err) < 0)
		return -1;
	strv_add(&project->writable.roots, path);
	return show(job, path, err);
}

static int apply(struct granting *job, const struct setting *line, struct error *err)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *path = project_path(job->project, line->value);
	AUTO_FREE char *real = path_resolve(path, &links, err);

	if (!real)
		return -1;
	if (line->key == KEY_READ && path_rules_decide(&job->next, real).access == ACCESS_COPY &&
	    path_rules_decide(job->plan, real).access == ACCESS_HIDDEN)
		return error_set(err, "it becomes a copy-on-write directory");
	if ((line->key == KEY_WRITE ? show_writable : show_readable)(job, real, err) < 0)
		return -1;
	STRV_EACH(link, &links)
		if (show_readable(job, link, err) < 0)
			return -1;
	return 0;
}

/* Neither a plan nor a project is ever freed, so this is done only for new lines. */
static int plan_next(struct granting *job, const struct policy *policy, struct error *err)
{
	struct project *next = &job->next_project;

	*next = *job->project;
	next->tool_env = next->tools = (struct strv){ 0 };
	next->ssh_command = NULL;
	project_settle(next, &policy->settings, &job->project->writable.lines);
	int result =
		plan_build(&job->next, next, policy, job->plan->platform, job->plan->run_id, err);
	reader_close();
	return result;
}

void live_grants_apply(struct live_policy *live, struct plan *plan, struct sandbox *sandbox)
{
	struct granting job = { .project = live->project, .plan = plan, .sandbox = sandbox };
	struct error err;
	int planned = 1;

	SETTINGS_EACH(line, &live->policy->settings, KEY_ANY) {
		if ((line->key != KEY_READ && line->key != KEY_WRITE) ||
		    settings_find(&live->launched->settings, line->key, line->value) ||
		    !strv_add_new(&live->granted, line->text))
			continue;
		if (planned > 0)
			planned = plan_next(&job, live->policy, &err);
		if (planned < 0 || apply(&job, line, &err) < 0)
			buf_addf(&live->remarks,
				 "the run %s gets '%s' only when you start it again: %s\n",
				 plan->run_id, line->text, err.text);
	}
}
