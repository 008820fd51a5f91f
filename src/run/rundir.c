#include "run/rundir.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "plan/path_rules.h"

#define ANSWER_TIMEOUT_MS 5000
#define CONTROL "projbox-control"
#define SUSPENDED "suspended"

/* A socket's path may be about 100 bytes, so it is named from its directory. */
int rundir_socket(int dir, const char *file, bool serve)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct sockaddr *name = (struct sockaddr *)&address;
	AUTO_CLOSE int before = open(".", O_RDONLY | O_CLOEXEC);
	int fd = os_socket(AF_UNIX);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", file);
	if (fd >= 0 && fchdir(dir) < 0)
		fd_close(&fd);
	if (fd >= 0 && serve && (bind(fd, name, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0))
		fd_close(&fd);
	if (fd >= 0 && !serve && connect(fd, name, sizeof(address)) < 0)
		fd_close(&fd);
	if (before >= 0 && fchdir(before) < 0)
		fd_close(&fd);
	return fd;
}

/* On macOS a run has two more directories, each beside those of the others, under the run's id. */
static void remove_run(const struct plan *plan, const char *run_dir)
{
	const char *own[] = { plan->marker_dir, plan->temp_dir };

	for (size_t i = 0; plan->platform == PLATFORM_MACOS && i < ARRAY_LEN(own); i++) {
		AUTO_FREE char *all_runs = path_parent(own[i]);
		AUTO_FREE char *dir = path_join(all_runs, path_base(run_dir));

		file_remove_exact(dir, IGNORE_ERROR);
	}
	file_remove_exact(run_dir, IGNORE_ERROR);
}

/* /private/tmp is shared with other users, one of whom could have made the directory first. */
static int check_parents_owner(const char *dir, struct error *err)
{
	AUTO_FREE char *all_runs = path_parent(dir);
	struct stat st;

	if (!lstat(all_runs, &st) && st.st_uid == getuid() && !(st.st_mode & 077))
		return 0;
	error_set(err, "%s is not your private directory", all_runs);
	return error_hint(err, "remove it, with sudo if need be");
}

int rundir_create(struct rundir *dir, const struct project *project, const struct plan *plan,
		  struct error *err)
{
	/* Under the repository's lock, no other launch takes the new directory for a dead run's. */
	AUTO_CLOSE int lock = state_lock(&project->state, err);
	AUTO_FREE char *all_runs = path_join(project->state.dir, "runs");
	AUTO_STRV struct strv runs = { 0 };

	*dir = (struct rundir){ .plan = plan, .lock = -1, .control = -1 };
	if (lock < 0)
		return -1;
	/* A directory whose lock is free was left by a run that was killed. */
	dir_list(&runs, all_runs);
	STRV_EACH(run, &runs) {
		AUTO_CLOSE int fd = os_open_exact(run, OS_READ_DIR);

		if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
			continue;
		strv_add(&dir->unreported, path_base(run));
		remove_run(plan, run);
	}
	if ((dir->lock = dir_open_made_exact(plan->run_dir, err)) < 0)
		return -1;
	if (flock(dir->lock, LOCK_EX) < 0 ||
	    (dir->control = rundir_socket(dir->lock, CONTROL, true)) < 0)
		return error_errno(err, "cannot set up %s", plan->run_dir);
	STRV_EACH(path, &plan->directories) {
		if (path_rules_governing(plan, path)->layer != LAYER_PRESET && !file_exists(path) &&
		    !project->options->quiet)
			notice("creating the directory %s, which is to be writable", path);
		if (dir_make_exact(path, err) < 0)
			return error_hint(err, "create it yourself, or change the 'write' line or "
					       "XDG variable that leads there");
	}
	if (plan->platform != PLATFORM_MACOS)
		return 0;
	for (const struct path_rule *rule = plan->rules; rule < plan->rules + plan->rule_count;
	     rule++)
		if (rule->text && file_replace_exact(rule->copy, BUF_OF(rule->text), 0600, err) < 0)
			return -1;
	if (check_parents_owner(plan->marker_dir, err) < 0)
		return -1;
	return check_parents_owner(plan->temp_dir, err);
}

void rundir_mark_suspended(const struct rundir *dir, bool suspended)
{
	if (suspended)
		mkdirat(dir->lock, SUSPENDED, 0700);
	else
		unlinkat(dir->lock, SUSPENDED, AT_REMOVEDIR);
}

void rundir_remove(struct rundir *dir)
{
	if (!dir->plan)
		return;
	fd_close(&dir->control);
	if (dir->lock >= 0)
		remove_run(dir->plan, dir->plan->run_dir);
	fd_close(&dir->lock);
}

bool rundir_is_suspended(const char *dir)
{
	return file_exists_in(dir, SUSPENDED);
}

/* Returns whether the run has answered. */
static bool await_remarks(struct buf *remarks, int fd)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ANSWER_TIMEOUT_MS) != 1)
		return false;
	fd_read_all(remarks, fd, 64 * KIB);
	return true;
}

int rundir_notify_all(const char *state_dir, struct error *err)
{
	AUTO_STRV struct strv runs = { 0 }, lines = { 0 };
	AUTO_BUF struct buf remarks = { 0 };
	size_t silent = 0;

	state_list_live(&runs, state_dir);
	STRV_EACH(run, &runs) {
		AUTO_CLOSE int dir = os_open_exact(run, OS_READ_DIR);

		if (dir < 0 || rundir_is_suspended(run))
			continue;
		AUTO_CLOSE int fd = rundir_socket(dir, CONTROL, false);
		if (fd < 0)
			silent += errno != ECONNREFUSED && errno != ENOENT;
		else
			silent += !await_remarks(&remarks, fd);
	}
	strv_split(&lines, buf_str(&remarks), "\n");
	STRV_EACH(line, &lines)
		notice("%s", line);
	if (!silent)
		return lines.len > 0;
	error_set(err, "the change is saved, but %zu running sandbox%s did not confirm it", silent,
		  silent == 1 ? "" : "es");
	return error_hint(err,
			  "a stopped projbox applies it when continued; to be sure, end that run");
}
