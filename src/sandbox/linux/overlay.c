#include "sandbox/linux/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/xattr.h>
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
/* Beside the layers: the boot in which they were last used, and that the run ended. */
#define BOOT_MARK "boot"
#define END_MARK "ended"

struct overlay_job {
	const struct tree *tree;
	const struct path_rule *rule;
	char *dir, *upper; /* where its layer is stored, and OVERLAY_UPPER in that */
	uv_sem_t mounted;
	bool threaded;
	int mount;
	int parts; /* of a private directory, the overlay from which its parts come, or -1 */
	struct error err;
};

static int write_mark(int slot, const char *name, const char *text)
{
	AUTO_CLOSE int fd = openat(slot, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

/*
 * Nothing in a layer is synced. The disk gets files in the order in which they were written, so if
 * the mark of a run's end has its content after a boot, the run's files have theirs.
 */
static int discard_if_cut_short(int slot, const char *path, struct error *err)
{
	AUTO_FREE char *boot = file_first_line("/proc/sys/kernel/random/boot_id");
	AUTO_FREE char *boot_mark = path_join(path, BOOT_MARK),
		       *end_mark = path_join(path, END_MARK);
	AUTO_FREE char *end = file_first_line(end_mark);
	AUTO_STRV struct strv layers = { 0 };
	bool is_new_boot = boot && !file_first_line_is(boot_mark, boot);

	if (is_new_boot && file_exists(boot_mark) && (!end || !*end)) {
		notice("the machine went down during this worktree's last run, so what sandboxes "
		       "installed in your tools' directories may be damaged, and is discarded");
		dir_list(&layers, path);
	}
	STRV_EACH(layer, &layers)
		if (file_is_dir(layer) && file_remove_exact(layer, err) < 0)
			return -1;
	if (is_new_boot)
		write_mark(slot, BOOT_MARK, boot);
	unlinkat(slot, END_MARK, 0);
	return 0;
}

void overlay_mark_end(const struct tree *tree)
{
	if (tree->layers > 0)
		write_mark(tree->layers, END_MARK, "ended\n");
}

static char *take_slot(struct tree *tree, struct error *err)
{
	const char *set = tree->plan->layer_set;

	for (unsigned number = 0;; number++) {
		AUTO_FREE char *slot = xasprintf("%s/%s%s%u", tree->plan->layers_dir,
						 set ? set : "", set ? "-" : "", number);
		int lock = dir_open_made_exact(slot, err);

		if (lock < 0)
			return NULL;
		if (flock(lock, LOCK_EX | LOCK_NB) == 0) {
			tree->layers = lock;
			return discard_if_cut_short(lock, slot, err) < 0 ? NULL : mem_take(&slot);
		}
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
	AUTO_CLOSE int work = os_open_exact(work_path, OS_READ_DIR);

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
		AUTO_CLOSE int dir = os_open_exact(path, OS_READ_DIR);
		if (dir < 0 || (end ? overlay_is_opaque(dir) : !keep_dir))
			return file_remove_exact(path, err);
		fchmod(dir, S_IRWXU);
		if (end)
			*end = '/';
	}
	return 0;
}

/* Marked as a copied directory is, it goes from the layer when the user removes theirs. */
static int make_dirs(const struct overlay_job *job, const char *dir, struct error *err)
{
	AUTO_FREE char *ours = path_join(job->upper, path_below(dir, job->rule->path));
	AUTO_FREE char *parent = path_parent(dir);

	if (file_exists(ours))
		return 0;
	AUTO_CLOSE int made = make_dirs(job, parent, err) < 0 ? -1 : dir_open_made_exact(ours, err);
	if (made >= 0 && file_exists(dir))
		fsetxattr(made, OVERLAY_XATTR("origin"), "", 0, 0);
	return made < 0 ? -1 : 0;
}

/* Puts in the layer a rule's copy, or else the link or the mount point that it needs. */
static int make_up(struct overlay_job *job, const struct path_rule *rule, const char *link)
{
	static const struct timespec times[2] = { { OVERLAY_MADE_UP_S, 0 },
						  { OVERLAY_MADE_UP_S, 0 } };
	const char *name = path_below(rule->path, job->rule->path);
	AUTO_FREE char *ours = path_join(job->upper, name), *parent = path_parent(rule->path);
	bool is_dir = !*link && file_is_dir(rule->path);

	if (clear_way(job->upper, name, is_dir, &job->err) < 0)
		return -1;
	if (!rule->text && !*link && !file_exists(rule->path))
		return 0;
	if (make_dirs(job, is_dir ? rule->path : parent, &job->err) < 0)
		return -1;
	if (is_dir)
		return 0;
	if (!*link &&
	    file_replace_exact(ours, BUF_OF(rule->text ? rule->text : ""), 0600, &job->err) < 0)
		return -1;
	if ((*link && symlink(link, ours) < 0) ||
	    utimensat(AT_FDCWD, ours, times, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(&job->err, "cannot write %s", ours);
	return 0;
}

static int apply_rule(struct overlay_job *job, const struct path_rule *rule, int whiteouts,
		      int real)
{
	const struct plan *plan = job->tree->plan;
	const struct path_rule *above = path_rules_enclosing(plan, rule);
	const char *name = path_below(rule->path, job->rule->path);
	bool hidden = rule->access == ACCESS_HIDDEN && !rule->is_private;
	bool blank = hidden && rule->restriction == RESTRICTION_BLANK;
	bool is_mounted = overlays_holding(plan, rule->path) != job->rule || !hidden;
	char link[PATH_MAX] = "";

	if (overlays_owner(plan, above) != job->rule)
		return 0;
	bool is_link = !hidden && readlinkat(real, name, link, sizeof(link) - 1) > 0;
	if (above->is_private)
		return is_mounted ? make_up(job, rule, link) : 0;
	if ((hidden || is_link) && real >= 0 &&
	    add_whiteout(whiteouts, real, name, is_link ? link : NULL) < 0)
		return error_errno(&job->err, "cannot hide %s", rule->path);
	return is_mounted ? clear_way(job->upper, name, hidden && !blank, &job->err) : 0;
}

/* Returns how many of them show the user's files through the overlay, or -1. */
static int apply_rules(struct overlay_job *job, int whiteouts, int real)
{
	const struct plan *plan = job->tree->plan;
	const struct path_rule *top = job->rule;
	int shown = !top->is_private;

	for (const struct path_rule *rule = top; (rule = path_rules_next_below(plan, top, rule));) {
		if (apply_rule(job, rule, whiteouts, real) < 0 ||
		    (rule->access == ACCESS_HIDDEN && (rule->text || rule->copy) &&
		     overlays_holding(plan, rule->path) == top &&
		     make_up(job, rule, rule->text ? "" : rule->copy) < 0))
			return -1;
		shown += overlays_owner(plan, rule) == top;
	}
	return shown;
}

static int open_layers(struct overlay_job *job)
{
	struct error *err = &job->err;
	AUTO_CLOSE int real = os_open_exact(job->rule->path, OS_READ_DIR);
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
	int shown = apply_rules(job, whiteouts, real);
	if (shown < 0)
		return -1;
	if (real >= 0 && !job->rule->is_private)
		return overlay_create(job->dir, whiteouts, real, err);
	if (real >= 0 && shown) {
		/* Only what is mounted somewhere can be bound from. */
		job->parts = overlay_create(job->dir, whiteouts, real, err);
		if (job->parts < 0)
			return -1;
		if (mount_api_attach(job->parts, whiteouts, "") < 0)
			return error_errno(err, "cannot mount an overlay");
	}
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

int overlay_start(struct overlay_jobs *jobs, struct tree *tree, struct error *err)
{
	const struct plan *plan = tree->plan;
	/* Growing the table of descriptors takes milliseconds once threads share it. */
	AUTO_CLOSE int high = fcntl(tree->root, F_DUPFD_CLOEXEC, MANY_DESCRIPTORS);
	AUTO_FREE char *slot = NULL;

	for (size_t i = 0; i < plan->rule_count; i++) {
		if (overlays_owner(plan, &plan->rules[i]) != &plan->rules[i])
			continue;
		if (!slot && !(slot = take_slot(tree, err)))
			return -1;
		AUTO_FREE char *digest = text_digest(plan->rules[i].path);
		char *dir = path_join(slot, digest);
		*ARRAY_PUSH(jobs->items, jobs->len) =
			(struct overlay_job){ tree,	   &plan->rules[i],
					      dir,	   path_join(dir, OVERLAY_UPPER),
					      .mount = -1, .parts = -1 };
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

int overlay_take(struct overlay_jobs *jobs, const struct path_rule *rule, struct error *err)
{
	const struct path_rule *owner = overlays_owner(jobs->items->tree->plan, rule);
	struct overlay_job *job = jobs->items;

	while (job->rule != owner)
		job++;
	if (rule != owner) {
		AUTO_CLOSE int dir = mount_api_open(job->parts, rule->path + strlen(owner->path));
		int part = dir < 0 ? -1 : mount_api_clone(dir, "", TREE_WRITABLE);

		return part < 0 ? error_errno(err, "cannot show %s", rule->path) : part;
	}
	jobs->taken++;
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
		fd_close(&job->parts);
		free(job->dir);
		free(job->upper);
	}
	free(jobs->items);
}
