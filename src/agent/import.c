#include "agent/import.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/briefing.h"
#include "agent/carry.h"
#include "agent/sessions.h"
#include "base/glob.h"
#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"

/* For each line. */
#define MAX_ENTRIES 10000
#define MAX_DEPTH 16

/*
 * An earlier launch may have copied what is now hidden. It is removed once, and a record says so,
 * since what the agent writes there afterwards is its own.
 */
static int remove_copy(const struct carry *job, const char *to, const char *record,
		       struct error *err)
{
	if (file_exists(record))
		return 0;
	if (carry_clear_way(job->mirror->base, to, err) < 0)
		return -1;
	return file_replace_exact(record, &(struct buf){ 0 }, 0600, err);
}

static bool is_over_limit(const struct carry *job)
{
	return job->entries > MAX_ENTRIES || job->bytes > CARRY_TOTAL_BYTES;
}

/* The walk's path is the destination. `dirs` has the resolved source of each directory it is in. */
static int carry_entry(struct carry *job, struct walk *walk, struct strv *dirs, struct error *err)
{
	AUTO_FREE char *from =
		dirs->len ? path_join(dirs->items[dirs->len - 1], walk->name) : xstrdup(walk->name);
	const char *to = walk->path.data;
	AUTO_STRV struct strv links = { 0 };
	struct stat st;

	if (lstat(from, &st) < 0)
		return 0;
	/* Below the top, the directory is resolved already. */
	bool resolved = walk->depth > 0 && !S_ISLNK(st.st_mode);
	AUTO_FREE char *real = resolved ? xstrdup(from) : path_resolve(from, &links, err);
	if (!real || (!resolved && lstat(real, &st) < 0) ||
	    !(S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)))
		return 0;
	AUTO_FREE char *digest = text_digest(to);
	AUTO_FREE char *record =
		xasprintf("%s/carried/%s.removed", job->project->state.dir, digest);
	if (path_set_covers(&job->plan->user_hidden, from, real))
		return job->mirror->base == job->project->agent_state
			       ? remove_copy(job, to, record, err)
			       : carry_clear_way(job->mirror->base, to, err);
	unlink(record);
	/* An agent that once could write a dotfiles checkout may have pointed a link at a key. */
	bool is_in_planted = job->planted && path_below(to, job->planted);
	bool is_planted =
		is_in_planted || !path_steps_are_trusted(&links, &job->project->writable.roots,
							 &job->project->state);
	if (is_planted && !carry_is_readable(job, real))
		return carry_leave_out(job, from,
				       "an agent could have made the link that leads to it");
	if (S_ISREG(st.st_mode)) {
		job->bytes += (size_t)st.st_size > carry_max_bytes(job) ? 0 : (size_t)st.st_size;
		return carry_file(job, &(struct carried_file){ from, real, to, st, walk->depth },
				  err);
	}
	if (walk->depth == MAX_DEPTH)
		return carry_leave_out(job, real, "it is more than 16 directories deep");
	if (is_planted && !is_in_planted)
		mem_replace(&job->planted, xstrdup(to));
	if (walk_enter_fd(walk, os_open_exact(real, OS_READ_DIR)))
		strv_add(dirs, real);
	return 0;
}

static int carry_path(struct carry *job, const char *from, const char *to, struct error *err)
{
	AUTO_WALK struct walk walk = { .revisits = true };
	AUTO_STRV struct strv dirs = { 0 };

	walk_start(&walk, AT_FDCWD, from, to);
	int result = carry_entry(job, &walk, &dirs, err);
	while (result == 0 && !is_over_limit(job) && walk_next(&walk)) {
		job->entries += !walk.is_leaving;
		if (walk.is_leaving)
			strv_remove(&dirs, dirs.len - 1);
		else if (strcmp(walk.name, ".git") != 0)
			result = carry_entry(job, &walk, &dirs, err);
	}
	mem_replace(&job->planted, NULL);
	return result;
}

/* A pattern in the source's last name carries each match, under its own name. */
static int carry_matches(struct carry *job, const char *from, const char *to, struct error *err)
{
	AUTO_FREE char *from_dir = path_parent(from);
	AUTO_FREE char *to_dir = path_parent(to);
	AUTO_GLOB_RESULT struct glob_result found = { 0 };

	if (!glob_has_magic(path_base(job->line->path)))
		return carry_path(job, from, to, err);
	glob_expand(&found, from_dir, path_base(from));
	STRV_EACH(match, &found.matches) {
		AUTO_FREE char *target = path_join(to_dir, path_base(match));

		job->entries++;
		if (!is_over_limit(job) && carry_path(job, match, target, err) < 0)
			return -1;
	}
	return 0;
}

static int carry_sessions(struct carry *job, const char *from, const char *to, struct error *err)
{
	AUTO_FREE char *real = path_real(from);
	AUTO_STRV struct strv names = { 0 };

	if (!sessions_are_resumed(job->project)) {
		sessions_remove_copies(job->project, job->line, real, to);
		return 0;
	}
	sessions_latest(&names, job->project, job->line, real, SESSIONS_CARRIED);
	STRV_EACH(name, &names) {
		AUTO_FREE char *source = path_join(from, name);
		AUTO_FREE char *target = path_join(to, name);

		if (job->bytes < CARRY_TOTAL_BYTES && carry_path(job, source, target, err) < 0)
			return -1;
	}
	return 0;
}

static int carry_line(struct carry *job, struct error *err)
{
	const struct project *project = job->project;
	AUTO_FREE char *to = project_path(project, job->line->destination);
	AUTO_FREE char *from = project_locate(project, job->line->path);

	if (!path_below(to, job->mirror->base))
		return 0;
	mem_replace(&from, sessions_place(project, from));
	mem_replace(&to, sessions_place(project, to));
	if (job->key == KEY_CARRY_SESSIONS)
		return carry_sessions(job, from, to, err);
	if (carry_matches(job, from, to, err) < 0)
		return -1;
	if (is_over_limit(job))
		carry_leave_out(job, from, "part of it is past 10000 files or 256 MiB");
	return 0;
}

static int fill(const struct carry *blank, struct error *err)
{
	const struct project *project = blank->project;
	AUTO_STRV struct strv merged = { 0 };
	AUTO_JSON json_t *nothing = json_object();

	mirror_prune(blank->mirror, &merged);
	STRV_EACH(to, &merged)
		if (carry_merge(blank, to, nothing, err) < 0)
			return -1;
	SETTINGS_EACH(setting, &blank->policy->settings, KEY_ANY) {
		struct carry job = *blank;

		job.key = setting->key;
		job.line = setting->parts;
		if (keys[job.key].group == GROUP_IMPORT && carry_line(&job, err) < 0)
			return -1;
	}
	if (blank->mirror->base != project->agent_state)
		return 0;
	SETTINGS_EACH(line, &project->agent->settings, KEY_STATE_FILE) {
		AUTO_FREE char *to = project_path(project, line->parts->path);
		AUTO_FREE char *text = strv_join(&line->parts->words, " ");

		if (path_below(to, project->agent_state) &&
		    carry_store(project->agent_state, to, BUF_OF(text), err) < 0)
			return -1;
	}
	if (briefing_store(project, blank->policy, blank->plan, err) < 0)
		return -1;
	SETTINGS_EACH(line, &project->agent->settings, KEY_BRIEF_FILE) {
		AUTO_FREE char *briefed = project_path(project, line->value);

		mirror_stamp(blank->mirror, briefed);
	}
	return 0;
}

static int import_into(const char *base, struct carry blank, struct error *err)
{
	struct mirror mirror;

	mirror_open(&mirror, blank.project, blank.plan, base);
	blank.mirror = &mirror;
	int result = fill(&blank, err);
	return mirror_close(&mirror, result < 0 ? IGNORE_ERROR : err) < 0 ? -1 : result;
}

static bool is_within(const char *path, const char *dir)
{
	return dir && path_below(path, dir) && !path_same(path, dir);
}

int import_in(const struct project *project, const struct policy *policy, const struct plan *plan,
	      struct error *err)
{
	const struct carry blank = { .project = project, .policy = policy, .plan = plan };

	SETTINGS_EACH(setting, &policy->settings, KEY_ANY) {
		AUTO_FREE char *to = keys[setting->key].group == GROUP_IMPORT
					     ? project_path(project, setting->parts->destination)
					     : NULL;

		if (!to || is_within(to, project->agent_state) ||
		    is_within(to, project->state.cache))
			continue;
		error_set(err, "%s: '%s' is not below ${STATE} or ${CACHE}", setting->source,
			  setting->parts->destination);
		return error_hint(err, "write the source first, as in: ~/.tool/rc ${STATE}/rc");
	}
	/* Another launch would take a copy that is not yet recorded for an edit. */
	AUTO_CLOSE int lock = state_lock(&project->state, err);
	if (lock < 0 || import_into(project->state.cache, blank, err) < 0)
		return -1;
	if (!project->agent || settings_is(&policy->settings, KEY_STATE, "host"))
		return 0;
	return import_into(project->agent_state, blank, err);
}

void import_finish(const struct project *project, const struct plan *plan)
{
	AUTO_CLOSE int lock = project->agent ? state_lock(&project->state, IGNORE_ERROR) : -1;
	struct mirror mirror;

	if (lock < 0)
		return;
	mirror_open(&mirror, project, plan, project->agent_state);
	mirror_close(&mirror, IGNORE_ERROR);
}
