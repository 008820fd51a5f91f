#include "sandbox/linux/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <uv.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/overlays.h"

#define MANY_DESCRIPTORS 255
/* In the work directory: the kernel's own, and what waits to be removed. */
#define KERNELS "work"
#define MARK KERNELS "/incompat/volatile"
#define OLD_KERNELS "old-work"
#define OLD_UPPER "old-upper"

struct overlay_job {
	const struct tree *tree;
	const struct path_rule *rule;
	char *dir, *upper; /* where its layer is stored, and OVERLAY_UPPER in that */
	uv_sem_t mounted;
	bool threaded;
	int mount;
	struct error err;
};

static char *take_slot(const struct plan *plan, struct error *err)
{
	for (unsigned number = 0;; number++) {
		AUTO_FREE char *slot = xasprintf("%s/%u", plan->layers_dir, number);
		int lock = dir_open_made_exact(slot, err);

		if (lock < 0)
			return NULL;
		if (flock(lock, LOCK_EX | LOCK_NB) == 0)
			return mem_take(&slot);
		fd_close(&lock);
		if (errno != EWOULDBLOCK) {
			error_errno(err, "cannot lock %s", slot);
			return NULL;
		}
	}
}

/* Options name directories by descriptor, as a path may be too long or hold a colon. */
static char *name_of(int fd)
{
	return xasprintf("/proc/self/fd/%d", fd);
}

/* Removing a directory can wait for the disk, so overlay_tidy() does that after the mount. */
static int set_aside(const char *dir, const char *name, const char *old_name, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, name), *work_path = path_join(dir, OVERLAY_WORK);
	AUTO_CLOSE int work = dir_open_made_exact(work_path, err);

	if (work < 0)
		return -1;
	return renameat(AT_FDCWD, path, work, old_name) == 0 ? 0 : file_remove_exact(path, err);
}

/*
 * Without `volatile`, each exit would wait until the layer's whole file system is on the disk. It
 * leaves a mark in the kernel's directory, which would stop the next mount.
 */
int overlay_create(const char *dir, int whiteouts, int real, struct error *err)
{
	AUTO_FREE char *upper_path = path_join(dir, OVERLAY_UPPER);
	AUTO_FREE char *work_path = path_join(dir, OVERLAY_WORK);
	AUTO_CLOSE int upper = dir_open_made_exact(upper_path, err);
	AUTO_CLOSE int work = dir_open_made_exact(work_path, err);

	if (upper < 0 || work < 0 || set_aside(dir, OVERLAY_WORK "/" KERNELS, OLD_KERNELS, err) < 0)
		return -1;
	AUTO_FREE char *upper_name = name_of(upper), *work_name = name_of(work);
	AUTO_FREE char *lower_names = name_of(real);
	if (whiteouts >= 0)
		mem_replace(&lower_names, xasprintf("/proc/self/fd/%d:%s", whiteouts, lower_names));
	const char *options[] = { "userxattr", "",	    "volatile", "",
				  "lowerdir",  lower_names, "upperdir", upper_name,
				  "workdir",   work_name,   NULL };
	int mount = mount_api_create("overlay", options, TREE_WRITABLE);
	return mount < 0 ? error_errno(err, "cannot mount an overlay") : mount;
}

void overlay_tidy(const char *dir, uv_sem_t *opened)
{
	static const char *const closed[] = { KERNELS, KERNELS "/incompat", MARK, MARK "/dirty" };
	AUTO_FREE char *work_path = path_join(dir, OVERLAY_WORK);
	AUTO_CLOSE int work = os_open_exact(work_path, O_RDONLY | O_DIRECTORY);

	for (size_t i = 0; work >= 0 && i < ARRAY_LEN(closed); i++)
		if (fchmodat(work, closed[i], S_IRWXU, 0) < 0)
			break;
	if (opened)
		uv_sem_post(opened);
	if (work >= 0 && file_remove_at(work, OLD_KERNELS) == 0)
		file_remove_at(work, OLD_UPPER);
}

/*
 * Hides a name of the host's, with a whiteout or else a link. Where the way to it is missing, the
 * first missing step is hidden instead, so that no directory is made up.
 */
static int add_whiteout(int whiteouts, int real, const char *name, const char *link_to)
{
	AUTO_FREE char *step = xstrdup(name);
	struct stat st;

	for (char *slash = step; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (fstatat(real, step, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(st.st_mode)) {
			link_to = NULL;
			break;
		}
		if (mkdirat(whiteouts, step, st.st_mode & 07777) < 0 && errno != EEXIST)
			return -1;
	}
	int made = link_to ? symlinkat(link_to, whiteouts, step)
			   : mknodat(whiteouts, step, S_IFCHR, 0);
	return made < 0 && errno != EEXIST ? -1 : 0;
}

/*
 * Removes what an earlier run put on the way to a mount point. A file or link would stop the mount.
 * An opaque directory could be renamed, which would move locked files away from their watches.
 */
static int clear_way(const char *upper, const char *name, bool keep_dir, struct error *err)
{
	AUTO_FREE char *path = path_join(upper, name);

	for (char *end = path + strlen(upper); end;) {
		if ((end = strchr(end + 1, '/')))
			*end = '\0';
		AUTO_CLOSE int dir = os_open_exact(path, O_RDONLY | O_DIRECTORY);
		if (dir < 0 || (end ? overlay_is_opaque(dir) : !keep_dir))
			return file_remove_exact(path, err);
		fchmod(dir, S_IRWXU);
		if (end)
			*end = '/';
	}
	return 0;
}

static int apply_rules_below(struct overlay_job *job, int whiteouts, int real)
{
	const struct plan *plan = job->tree->plan;
	const struct path_rule *top = job->rule;

	for (const struct path_rule *rule = top; (rule = path_rules_next_below(plan, top, rule));) {
		const char *name = path_below(rule->path, top->path);
		bool hidden = rule->access == ACCESS_HIDDEN;
		bool blank = hidden && rule->restriction == RESTRICTION_BLANK;
		char link[PATH_MAX] = "";

		if (path_rules_enclosing(plan, rule) != top)
			continue;
		bool is_link = !hidden && readlinkat(real, name, link, sizeof(link) - 1) > 0;
		if ((hidden || is_link) && real >= 0 &&
		    add_whiteout(whiteouts, real, name,
				 is_link      ? link
				 : rule->text ? NULL
					      : rule->copy) < 0)
			return error_errno(&job->err, "cannot hide %s", rule->path);
		if ((!hidden || blank || path_rules_shows_something(plan, rule)) &&
		    clear_way(job->upper, name, hidden && !blank, &job->err) < 0)
			return -1;
	}
	return 0;
}

static int add_copies(struct overlay_job *job)
{
	const struct plan *plan = job->tree->plan;
	const struct path_rule *top = job->rule;

	for (const struct path_rule *rule = top; (rule = path_rules_next_below(plan, top, rule));) {
		const char *name = path_below(rule->path, top->path);

		if (!rule->text || overlays_holding(plan, rule->path) != top)
			continue;
		AUTO_FREE char *path = path_join(job->upper, name);
		if (clear_way(job->upper, name, false, &job->err) < 0 ||
		    file_replace_exact(path, BUF_OF(rule->text), 0600, &job->err) < 0)
			return -1;
	}
	return 0;
}

static int open_layers(struct overlay_job *job)
{
	struct error *err = &job->err;
	AUTO_CLOSE int real = os_open_exact(job->rule->path, O_RDONLY | O_DIRECTORY);
	AUTO_CLOSE int whiteouts = -1;

	if (real < 0 && errno != ENOENT)
		return error_errno(err, "cannot open the directory");
	int cleared = job->rule->kind == PATH_TRANSIENT
			      ? set_aside(job->dir, OVERLAY_UPPER, OLD_UPPER, err)
			      : overlay_refresh(job->tree->plan, job->rule, job->dir, real, err);
	AUTO_CLOSE int upper = cleared < 0 ? -1 : dir_open_made_exact(job->upper, err);
	if (upper < 0)
		return -1;
	if (real >= 0 && mkdirat(job->tree->masks, path_base(job->dir), S_IRWXU) == 0)
		whiteouts = openat(job->tree->masks, path_base(job->dir), O_PATH | O_CLOEXEC);
	if ((real >= 0 && whiteouts < 0) || fchmod(upper, S_IRWXU) < 0)
		return error_errno(err, "cannot prepare its layers");
	if (apply_rules_below(job, whiteouts, real) < 0 || add_copies(job) < 0)
		return -1;
	if (real >= 0)
		return overlay_create(job->dir, whiteouts, real, err);
	/* With nothing of the host's to show, the layer alone will do, and is quicker. */
	int mount = mount_api_clone(upper, "", TREE_WRITABLE);
	return mount < 0 ? error_errno(err, "cannot mount its layer") : mount;
}

static void run_job(void *context)
{
	struct overlay_job *job = context;

	job->mount = open_layers(job);
	overlay_tidy(job->dir, &job->mounted);
}

int overlay_start(struct overlay_jobs *jobs, const struct tree *tree, struct error *err)
{
	const struct plan *plan = tree->plan;
	/* Growing the table of descriptors takes milliseconds once threads share it. */
	AUTO_CLOSE int high = fcntl(tree->root, F_DUPFD_CLOEXEC, MANY_DESCRIPTORS);
	AUTO_FREE char *slot = NULL;

	for (size_t i = 0; i < plan->rule_count; i++) {
		if (plan->rules[i].access != ACCESS_COPY)
			continue;
		if (!slot && !(slot = take_slot(plan, err)))
			return -1;
		AUTO_FREE char *digest = text_digest(plan->rules[i].path);
		char *dir = path_join(slot, digest);
		*ARRAY_PUSH(jobs->items, jobs->len) =
			(struct overlay_job){ tree, &plan->rules[i], dir,
					      path_join(dir, OVERLAY_UPPER), .mount = -1 };
	}
	for (size_t i = 0; i < jobs->len; i++) {
		struct overlay_job *job = &jobs->items[i];
		pthread_t thread;

		uv_sem_init(&job->mounted, 0);
		job->threaded =
			(job->rule->kind == PATH_TRANSIENT || file_exists(job->rule->path)) &&
			uv_thread_create(&thread, run_job, job) == 0;
		if (job->threaded)
			pthread_detach(thread);
	}
	return 0;
}

int overlay_take(struct overlay_jobs *jobs, struct error *err)
{
	struct overlay_job *job = &jobs->items[jobs->taken++];

	if (!job->threaded)
		run_job(job);
	uv_sem_wait(&job->mounted);
	if (job->mount >= 0)
		return job->mount;
	/* The next launch tries each overlay first, and does without those that fail. */
	AUTO_FREE char *findings =
		xasprintf("%s/../" OVERLAY_FINDINGS, job->tree->plan->layers_dir);
	unlink(findings);
	*err = job->err;
	error_at(err, job->rule->path);
	return error_hint(err, "start projbox again; if that fails too, run: projbox forget");
}

void overlay_jobs_release(struct overlay_jobs *jobs)
{
	for (size_t i = 0; i < jobs->len; i++) {
		struct overlay_job *job = &jobs->items[i];

		if (job->threaded && i >= jobs->taken) {
			uv_sem_wait(&job->mounted);
			fd_close(&job->mount);
		}
		free(job->dir);
		free(job->upper);
	}
	free(jobs->items);
}
