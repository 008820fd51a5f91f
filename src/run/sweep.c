#include "run/sweep.h"

#include <fcntl.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/paths.h"
#include "run/gitlinks.h"

#define MS_NS ((uint64_t)1000000)
#define FIRST_PASS_MS 50
#define SLICE_NS (2 * MS_NS)
#define MIN_REST_MS 500
#define REST_PER_WORK 100 /* so the sweep takes at most 1% of a processor */
#define NO_DEADLINE UINT64_MAX
#define MAX_POINTERS 4

static bool has_entry(const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);

	return file_exists(path);
}

static bool agent_can_write(const struct sweep *sweep, const char *path)
{
	return paths_is_writable(sweep->disarmer->plan, path);
}

/* Whether git, wherever it runs, would take the pointer to the same place as we do. */
static bool is_plain_pointer(const char *pointer)
{
	AUTO_FREE char *line = file_first_line(pointer);
	AUTO_FREE char *dir = path_parent(pointer);
	AUTO_STRV struct strv links = { 0 };
	struct error ignored;
	struct stat st;

	if (stat(pointer, &st) < 0 || (!line && !S_ISDIR(st.st_mode)) ||
	    (line && (size_t)st.st_size > strlen(line) + 1))
		return false;
	const char *labelled = line ? text_after(line, "gitdir: ") : NULL;
	AUTO_FREE char *target = path_join(dir, labelled ? labelled
						: line	 ? line
							 : path_base(pointer));
	AUTO_FREE char *real = path_resolve(target, &links, &ignored);
	STRV_EACH(link, &links)
		if (path_below(link, "/proc") || path_below(link, "/dev"))
			return false;
	return real != NULL;
}

static void check_git_dir(struct sweep *sweep, const char *dir, int depth);

/* A `.git` entry or a `commondir` can lead to anywhere that the agent writes, its caches too. */
static void follow(struct sweep *sweep, const char *dir, const char *name, int depth)
{
	AUTO_FREE char *pointer = path_join(dir, name);

	if (!file_exists(pointer) || !agent_can_write(sweep, pointer) || depth > MAX_POINTERS)
		return;
	if (disarm_is_recent(sweep->disarmer, pointer) && !is_plain_pointer(pointer)) {
		disarm_remove(sweep->disarmer, pointer, "which git would not have written");
		return;
	}
	AUTO_FREE char *target =
		file_is_dir(pointer) ? path_real(pointer) : repo_follow_pointer(pointer);
	if (target)
		check_git_dir(sweep, target, depth + 1);
}

/* Whether this run may have made dir a git directory, by completing it or by moving it here. */
static bool may_be_new(const struct sweep *sweep, const char *dir)
{
	const char *root = sweep->disarmer->plan->root;
	AUTO_FREE char *step = xstrdup(dir);

	if (json_object_get(sweep->found, dir))
		return false;
	for (; path_below(step, root) && !path_same(step, root);
	     mem_replace(&step, path_parent(step)))
		if (disarm_is_recent(sweep->disarmer, step))
			return true;
	return sweep->has_passed || !path_below(dir, root) ||
	       disarm_is_recent(sweep->disarmer, dir);
}

static void check_git_dir(struct sweep *sweep, const char *dir, int depth)
{
	if (!agent_can_write(sweep, dir) || strv_has(&sweep->disarmer->plan->git_dirs, dir))
		return;
	disarm_git_dir(sweep->disarmer, dir, may_be_new(sweep, dir));
	json_object_set_new_nocheck(sweep->found, dir, json_true());
	follow(sweep, dir, "commondir", depth);
	if (has_entry(dir, "HEAD"))
		gitlinks_remove(sweep->disarmer, dir);
}

static void push(struct sweep *sweep, const char *dir, const char *name)
{
	strv_take(&sweep->stack, path_join(dir, name));
}

/* With `changed_only`, it goes no further than the directories that changed. */
static void visit(struct sweep *sweep, const char *dir, bool changed_only, uint64_t deadline_ns)
{
	struct stat st;

	if (lstat(dir, &st) < 0 || !S_ISDIR(st.st_mode))
		return;
	bool changed = os_ctime_ns(&st) >= sweep->disarmer->since_ns;
	bool below_git = strstr(dir, "/.git/") || text_ends(dir, "/.git") ||
			 path_below(dir, sweep->disarmer->project->repo.common_dir);
	if (changed_only && !changed && !below_git)
		return;
	follow(sweep, dir, ".git", 0);
	/* Most file systems count a directory's subdirectories in its links. */
	if (!changed && st.st_nlink == 2 && !below_git && !os_is_macos)
		return;
	/* git takes any directory with these for a repository, whatever its name. */
	if (has_entry(dir, "HEAD") && (has_entry(dir, "objects") || has_entry(dir, "commondir"))) {
		check_git_dir(sweep, dir, 0);
		if (below_git) {
			push(sweep, dir, "modules");
			push(sweep, dir, "worktrees");
			return;
		}
	}
	if (!agent_can_write(sweep, dir))
		return;
	AUTO_DIR DIR *listing = opendir(dir);
	if (!listing && changed && file_exists(dir)) {
		AUTO_FREE char *word = text_shell_word(dir);

		report_finding(
			sweep->disarmer->report, dir,
			"%s cannot be searched for git repositories; look with: chmod u+rx %s", dir,
			word);
	}
	for (struct dirent *entry; uv_hrtime() < deadline_ns && (entry = dir_next(listing));)
		if (dir_entry_is_dir(listing, entry))
			push(sweep, dir, entry->d_name);
}

static void begin_pass(struct sweep *sweep)
{
	const struct repo *repo = &sweep->disarmer->project->repo;

	STRV_EACH(dir, &sweep->disarmer->plan->git_dirs)
		gitlinks_remove(sweep->disarmer, dir);
	strv_release(&sweep->stack);
	strv_add(&sweep->stack, repo->root);
	strv_add(&sweep->stack, repo->common_dir);
	sweep->pass_ns = 0;
}

/* True when the pass is complete. Only `hard` deadlines also cut a listing short. */
static bool advance(struct sweep *sweep, bool changed_only, uint64_t deadline_ns, bool hard)
{
	while (sweep->stack.len && uv_hrtime() < deadline_ns) {
		AUTO_FREE char *dir = mem_take(&sweep->stack.items[--sweep->stack.len]);

		visit(sweep, dir, changed_only, hard ? deadline_ns : NO_DEADLINE);
	}
	return !sweep->stack.len;
}

static void on_timer(uv_timer_t *timer)
{
	struct sweep *sweep = timer->data;
	uint64_t start_ns = uv_hrtime(), rest_ms = 1;

	if (!sweep->stack.len)
		begin_pass(sweep);
	bool complete = advance(sweep, false, start_ns + SLICE_NS, false);
	sweep->pass_ns += uv_hrtime() - start_ns;
	if (complete) {
		sweep->has_passed = true;
		rest_ms = MIN_REST_MS + sweep->pass_ns * REST_PER_WORK / MS_NS;
	}
	uv_timer_start(timer, on_timer, rest_ms, 0);
}

static uint64_t index_stamp(const struct sweep *sweep)
{
	AUTO_FREE char *index = path_join(sweep->disarmer->project->repo.git_dir, "index");

	return file_stamp(index);
}

void sweep_start(struct sweep *sweep, uv_loop_t *loop, struct disarmer *disarmer)
{
	*sweep = (struct sweep){ .disarmer = disarmer,
				 .found = json_object(),
				 .started_ns = uv_hrtime() };
	sweep->index_stamp = index_stamp(sweep);
	uv_timer_init(loop, &sweep->timer);
	sweep->timer.data = sweep;
	uv_timer_start(&sweep->timer, on_timer, FIRST_PASS_MS, 0);
}

/*
 * Changed directories are always followed to their end. The rest gets no more time than a few
 * times the run took, so that a brief command stays brief in a huge tree; unless the index
 * changed, since `git status` enters any repository that the index names.
 */
void sweep_now(struct sweep *sweep)
{
	uint64_t allowance_ns = uv_hrtime() - sweep->started_ns;

	if (allowance_ns > 5 * MS_NS)
		allowance_ns *= 4;
	begin_pass(sweep);
	bool unbounded = index_stamp(sweep) != sweep->index_stamp;
	uint64_t deadline_ns = unbounded ? NO_DEADLINE : uv_hrtime() + allowance_ns;
	advance(sweep, false, deadline_ns, true);
	if (uv_hrtime() < deadline_ns)
		return;
	begin_pass(sweep);
	advance(sweep, true, NO_DEADLINE, false);
}
