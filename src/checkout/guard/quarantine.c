#include "checkout/guard/quarantine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/copy.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/findings.h"

#define MARK ".aside-"
#define PLANTING_ALLOWANCE 100

/* For each run. Files past these stay in the checkout, renamed, which takes no more space. */
#define MAX_STORED_FILES 200
#define MAX_STORED_BYTES (16 * MIB)

char *quarantine_name(const struct guard *guard, const char *path, uint64_t number)
{
	return xasprintf("%s" MARK "%s-%" PRIu64, path, guard->plan->run_id, number);
}

bool quarantine_is_name(const char *name)
{
	const char *suffix = strrchr(name, '.');
	const char *run = suffix ? text_after(suffix, MARK) : NULL;

	return run && strspn(run, "0123456789abcdef") == RUN_ID_LEN && run[RUN_ID_LEN] == '-' &&
	       text_number(run + RUN_ID_LEN + 1, LLONG_MAX) >= 0;
}

static int rename_unlocking(int from, const char *name, int to, const char *new_name)
{
	struct stat st;

	if (renameat(from, name, to, new_name) == 0)
		return 0;
	if (errno != EPERM && errno != EACCES)
		return -1;
	os_unlock(from, ".");
	os_unlock(to, ".");
	os_unlock(from, name);
	/* A directory must be writable to change its parent, and on macOS even its name. */
	if (!fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW) && S_ISDIR(st.st_mode))
		file_set_mode_at(from, name, (st.st_mode & 07777) | S_IWUSR);
	return renameat(from, name, to, new_name);
}

char *quarantine_rename(struct scan_access *scan, const char *path, const char *beside)
{
	const struct guard *guard = scan->guard;
	AUTO_FREE char *parent = path_parent(path);
	AUTO_FREE char *name = path_short_base(path);
	AUTO_FREE char *stem = path_join(beside ? beside : parent, name);
	AUTO_FREE char *renamed = quarantine_name(guard, stem, ++guard->tally->quarantined);
	AUTO_CLOSE int from = scan_access_open_dir_to_change(scan, parent);
	AUTO_CLOSE int to =
		from < 0 ? -1 : scan_access_open_dir_to_change(scan, beside ? beside : parent);

	if (to >= 0 && rename_unlocking(from, path_base(path), to, path_base(renamed)) == 0) {
		mem_replace(&scan->planted_in, xstrdup(parent));
		return mem_take(&renamed);
	}
	/* Another run's guard may have been first. */
	if (file_errno_is_missing())
		return NULL;
	if (beside)
		return quarantine_rename(scan, path, NULL);
	if (scan->final) {
		const char *problem = strerror(errno);
		AUTO_FREE char *word = text_shell_word(path);

		findings_add(guard, path,
			     "%s, which git would obey, COULD NOT BE MOVED ASIDE (%s); read it "
			     "before you run git there, and if it is not yours: rm -r %s",
			     path, problem, word);
	}
	return NULL;
}

/* A file with a second name is copied, since the agent could still write it through that. */
static bool move_to_state(const struct guard *guard, const char *renamed, const char *place)
{
	AUTO_FREE char *store = path_parent(place);
	AUTO_CLOSE int from = dir_open_parent(renamed);
	const char *name = path_base(renamed);
	struct stat st;

	if (fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(st.st_mode) ||
	    (size_t)st.st_size > MAX_STORED_BYTES ||
	    atomic_fetch_add(&guard->tally->stored_bytes, (size_t)st.st_size) + (size_t)st.st_size >
		    MAX_STORED_BYTES ||
	    dir_make_exact(store, IGNORE_ERROR) < 0)
		return false;
	if (st.st_nlink == 1 && renameat(from, name, AT_FDCWD, place) == 0)
		return true;
	AUTO_CLOSE int fd = openat(from, name, OS_READ_FILE | O_NOFOLLOW);
	struct content content = { .fd = fd, .size = (uint64_t)st.st_size };
	AUTO_CLOSE int copy =
		fd >= 0 && S_ISREG(st.st_mode) ? file_copy_at(&content, AT_FDCWD, place, NULL) : -1;
	if (copy < 0 || fchmod(copy, st.st_mode & 0777) < 0 || fd_flush(copy) < 0 ||
	    fstat(fd, &st) < 0 || (uint64_t)st.st_size != content.size) {
		unlink(place);
		return false;
	}
	unlinkat(from, name, 0);
	return true;
}

char *quarantine_store(struct scan_access *scan, const char *renamed, const char *path)
{
	const struct guard *guard = scan->guard;
	long long number = text_number(strrchr(renamed, '-') + 1, MAX_STORED_FILES);
	AUTO_FREE char *store = path_join(guard->aside_dir, guard->plan->run_id);
	AUTO_FREE char *name = path_short_base(path);
	AUTO_FREE char *place = xasprintf("%s/%lld-%s", store, number, name);
	bool stored = number >= 0 && move_to_state(guard, renamed, place);
	AUTO_FREE char *dir = path_parent(renamed);
	AUTO_FREE char *from = findings_word(dir, stored ? place : renamed);
	AUTO_FREE char *to = findings_word(dir, path);
	char *command = xasprintf("mv %s %s", from, to);

	/* The command is also kept beside the file, since the agent can flood the log. */
	if (stored) {
		AUTO_FREE char *list = path_join(store, "restore.txt");
		AUTO_FREE char *line = xasprintf("%s\n", command);
		AUTO_CLOSE int fd = open(list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

		fd_write_all(fd, line, strlen(line));
	}
	return command;
}

void quarantine(struct scan_access *scan, const char *path, const char *beside, const char *what)
{
	AUTO_FREE char *renamed = quarantine_rename(scan, path, beside);

	if (!renamed)
		return;
	AUTO_FREE char *command = quarantine_store(scan, renamed, path);
	AUTO_FREE char *dir = path_parent(renamed);
	findings_add_in(scan->guard, dir, path, "moved aside %s, %s; " QUARANTINE_RESTORE "%s",
			guard_name(scan->guard, path), what, command);
}

void quarantine_count_try(const struct guard *guard, const char *path, enum planting kind)
{
	unsigned before = atomic_fetch_add(&guard->tally->planted, kind);

	if (before >= PLANTING_ALLOWANCE || before + kind < PLANTING_ALLOWANCE)
		return;
	guard_end_run(guard);
	findings_add(guard, path,
		     "the run was ended: hooks or git config that would run commands outside kept "
		     "appearing, last in %s; if they are wanted, set them up with no sandbox "
		     "running, and start projbox again",
		     guard_name(guard, path));
}
