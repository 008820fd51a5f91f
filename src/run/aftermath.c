#include "run/aftermath.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/saves_process.h"
#include "report/findings.h"
#include "run/clone_return.h"
#include "run/clone_start.h"

#define DAY_SECONDS (24 * 60 * 60)
#define UNUSED_CACHE_SECONDS (30 * DAY_SECONDS)

/* Keeps the findings, and returns whether the run came to its own end. */
static bool read_log(struct strv *findings, const struct state *state, const char *run)
{
	AUTO_FREE char *dir = path_join(state->dir, "logs"), *ending = xasprintf("-%s.jsonl", run);
	AUTO_STRV struct strv logs = { 0 }, lines = { 0 };
	AUTO_BUF struct buf text = { 0 };
	bool has_ended = false;

	dir_list(&logs, dir);
	STRV_EACH(log, &logs)
		if (text_ends(log, ending))
			file_read_exact(&text, log, 2 * JOURNAL_FILE_MAX, IGNORE_ERROR);
	strv_split(&lines, buf_str(&text), "\n");
	STRV_EACH(line, &lines) {
		AUTO_JSON json_t *event = json_loads(line, 0, NULL);

		findings_observe(findings, event);
		has_ended |= !strcmp(json_text(event, "event"), "exit");
	}
	return has_ended;
}

static bool keep_finding(void *findings, struct link *link, const struct message *finding)
{
	(void)link;
	if (finding->type == JOB_FINDING && !(finding->numbers[0] & FINDING_UNREPORTED))
		strv_add_new(findings, finding->texts[1]);
	return finding->type == JOB_FINDING;
}

/* Returns whether the run had a private copy. */
static bool return_work(const struct project *project, const char *run)
{
	AUTO_STRV struct strv names = { 0 };
	struct error err = { 0 };

	clone_list(&names, &project->state);
	STRV_EACH(name, &names) {
		struct clone *clone = clone_find(&project->repo, &project->state, name, &err);

		if (!clone || !clone_had_run(clone, run))
			continue;
		AUTO_JSON json_t *outcome =
			clone_collect(clone, project, NULL, CLONE_TO_RETURN, &err);
		notice("the run %s in the copy %s ended without its report", run, name);
		if (!outcome)
			error_print(&err);
		clone_print_outcome(outcome);
		return true;
	}
	return false;
}

void aftermath_report(const struct project *project, const char *run)
{
	AUTO_STRV struct strv findings = { 0 };
	bool had_clone = return_work(project, run);

	if (!read_log(&findings, &project->state, run) && !had_clone)
		saves_process_report_end(
			&(struct saves_process){
				.repo = &project->repo,
				.state = &project->state,
				.presets = &project->presets,
				.process = { .serve = keep_finding, .context = &findings } },
			run, IGNORE_ERROR);
	if (findings.len)
		notice("the run %s ended without its report:", run);
	findings_print(&findings);
}

/* A mark that is missing is made, and is then not old. */
static bool mark_is_older(const char *path, time_t seconds)
{
	struct stat st;

	if (lstat(path, &st) == 0)
		return time(NULL) - st.st_mtime > seconds;
	file_replace_exact(path, &(struct buf){ 0 }, 0600, IGNORE_ERROR);
	return false;
}

static void drop_if_gone(const char *repository)
{
	AUTO_FREE char *store = path_join(repository, STORE_DIR);
	AUTO_FREE char *saves = path_join(store, "saves"), *mark = path_join(store, "gone");
	AUTO_STRV struct strv records = { 0 };

	dir_list(&records, saves);
	if (!records.len)
		return;
	AUTO_JSON json_t *newest = json_read_exact(records.items[records.len - 1], 64 * MIB);
	AUTO_FREE char *common_dir = text_percent_decode(json_text(newest, "common_dir"));
	AUTO_FREE char *worktree = text_percent_decode(json_text(newest, "worktree"));
	if (*worktree != '/' || file_exists(worktree) || file_exists(common_dir))
		unlink(mark);
	else if (mark_is_older(mark, KEEP_ASIDE_SECONDS))
		file_remove_exact(store, IGNORE_ERROR);
}

/*
 * Each run adds a log. What tools have cached they fetch again; a layer may hold more,
 * and stays.
 */
static void drop_unused_caches(const struct state *state, const char *repository)
{
	AUTO_FREE char *logs = path_join(repository, "logs");
	AUTO_FREE char *caches = path_join(state->cache_root, path_base(repository));
	AUTO_STRV struct strv live = { 0 };
	struct stat st;

	state_list_live(&live, repository);
	if (!live.len && lstat(logs, &st) == 0 && time(NULL) - st.st_mtime > UNUSED_CACHE_SECONDS)
		file_remove_exact(caches, IGNORE_ERROR);
}

void aftermath_sweep(const struct state *state)
{
	AUTO_FREE char *mark = path_join(state->root, "swept"),
		       *dir = path_join(state->root, "repos");
	AUTO_STRV struct strv repositories = { 0 };

	if (!mark_is_older(mark, DAY_SECONDS) || unlink(mark) < 0)
		return;
	dir_list(&repositories, dir);
	STRV_EACH(repository, &repositories) {
		drop_if_gone(repository);
		drop_unused_caches(state, repository);
	}
}
