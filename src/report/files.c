#include "report/files.h"

#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/file.h"
#include "plan/git_locks.h"
#include "plan/overlays.h"
#include "repo/gitdir.h"
#include "report/denials.h"
#include "report/findings.h"

#define MAX_WORKTREES 1000

void report_sought(struct report *report, const struct plan *plan, const char *path, bool writes)
{
	static const char *const members[] = { "path", "verdict", "rule", "source" };

	if (*path != '/' || (!writes && !file_exists(path)))
		return;
	AUTO_JSON json_t *answer = explain_file(report->project, report->refusals.judge->policy,
						plan, path, writes, NULL);
	if (strcmp(json_text(answer, "verdict"), "deny") != 0)
		return;
	const char *remedy = json_text(answer, "remedy");
	AUTO_FREE char *whole = xasprintf("%s%s",
					  file_exists(path) || !strstr(remedy, "--write")
						  ? ""
						  : "create it first if it is to be a file; ",
					  remedy);
	json_t *event = journal_event(report->journal, "file");

	for (size_t i = 0; i < ARRAY_LEN(members); i++)
		json_set_text(event, members[i], json_text(answer, members[i]));
	json_set_text(event, "operation", json_text(answer, "access"));
	json_set_text(event, "remedy", whole);
	journal_add(report->journal, event);
}

/* On macOS the kernel has logged each refusal, so nothing needs to observe the run. */
static void log_denials(struct report *report, const struct plan *plan)
{
	const struct strv logs = { (char *[]){ report->journal->path, NULL }, 1 };
	AUTO_JSON json_t *denials = log_seatbelt_past(&logs);

	JSON_EACH(denial, denials) {
		const char *operation = json_text(denial, "operation");

		if (text_after(operation, "file-"))
			report_sought(report, plan, json_text(denial, "path"),
				      text_after(operation, "file-write"));
	}
}

/* Whether a worktree was added since the launch, in a place that only the sandbox has. */
static void check_worktree(struct report *report, const struct plan *plan, const char *git_dir,
			   int64_t launch_ns)
{
	AUTO_FREE char *pointer = path_join(git_dir, "gitdir");
	struct stat st;

	if (lstat(pointer, &st) < 0 || os_mtime_ns(&st) < launch_ns)
		return;
	AUTO_FREE char *entry = gitdir_read_pointer(pointer);
	if (entry && !strv_has(&plan->git_dirs, git_dir) && path_below(entry, plan->root))
		git_locks_note_made(report->project, git_dir);
	if (!entry || *entry != '/' || file_exists(entry))
		return;
	AUTO_FREE char *clean = path_clean(entry), *worktree = path_parent(clean);
	if (overlays_holding(plan, worktree))
		findings_log(
			report->journal, worktree,
			"the worktree %s is in the sandbox's private layer: later runs have it, "
			"but git outside takes it for removed; commit its work in one",
			worktree);
	else if (path_rules_governing(plan, worktree)->kind == PATH_SCRATCH)
		findings_log(
			report->journal, worktree,
			"the worktree %s ended with the run; what was committed there is kept, "
			"and to clear its entry: git worktree prune",
			worktree);
}

void report_files(struct report *report, const struct plan *plan, const char *caches)
{
	const struct project *project = report->project;
	AUTO_FREE char *worktrees = path_join(project->repo.common_dir, "worktrees");
	AUTO_FREE char *caches_now = os_identity(project->state.cache);
	AUTO_STRV struct strv git_dirs = { 0 };
	struct stat launch;

	if (plan->observes && plan->platform == PLATFORM_MACOS)
		log_denials(report, plan);
	if (!file_exists(project->state.cache) ||
	    (caches && caches_now && strcmp(caches, caches_now) != 0))
		findings_log(
			report->journal, project->state.cache_root,
			"%s was emptied during the run, so tools inside lost their caches, and may "
			"have failed with 'No such file or directory'; start projbox again",
			project->state.cache_root);
	if (!plan->clone && lstat(plan->shared_dir, &launch) == 0)
		dir_list(&git_dirs, worktrees);
	for (size_t i = 0; i < git_dirs.len && i < MAX_WORKTREES; i++)
		check_worktree(report, plan, git_dirs.items[i], os_mtime_ns(&launch));
}
