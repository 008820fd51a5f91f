/*
 * A layer's entry shadows the host's of the same name for as long as it exists. So each launch
 * removes those whose counterpart has changed since the launch before, whose time is the mtime of
 * the layer's directory.
 *
 * Only names that both sides have can matter. They are kept in an index, as nested objects, so that
 * a directory is listed only if it has changed; base/walk.h would list each one. The host's tree
 * bounds the depth. The agent wrote the layer: no link in it is followed.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "plan/path_rules.h"
#include "sandbox/linux/overlay.h"

#define INDEX_FORMAT 1
#define MAX_INDEX_BYTES (64 * MIB)
/* Of the host's trees that the agent has removed or replaced. A larger one counts as changed. */
#define MAX_ENTRIES_COMPARED 5000
#define OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct refresh {
	const struct plan *plan;
	const char *top, *upper; /* the host's directory, and the layer over it */
	int64_t since_ns;
	size_t compared;
	struct error *err;
	bool failed;
};

bool overlay_is_opaque(int dir)
{
	char value = 0;

	return fgetxattr(dir, OVERLAY_XATTR("opaque"), &value, 1) == 1 && value == 'y';
}

/* Whether an entry is a whiteout, or began as a copy of the host's. */
static bool stems_from_host(int upper, const char *name)
{
	struct stat st;

	if (fstatat(upper, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return S_ISCHR(st.st_mode);
	AUTO_CLOSE int fd = openat(upper, name, OPEN_FLAGS);
	return fd >= 0 && fgetxattr(fd, OVERLAY_XATTR("origin"), NULL, 0) >= 0;
}

static void add_names(struct strv *names, int dir)
{
	AUTO_WALK struct walk walk = { 0 };

	walk_open(&walk, openat(dir, ".", OPEN_FLAGS), "");
	while (walk_next(&walk))
		strv_add(names, walk.name);
}

/* For a directory, whether anything in it has. */
static bool has_changed(struct refresh *refresh, int real, const char *name)
{
	AUTO_WALK struct walk walk = { 0 };
	struct stat st;

	walk_start(&walk, real, name, name);
	do {
		if (walk.depth && ++refresh->compared > MAX_ENTRIES_COMPARED)
			return true;
		if (!walk_stat(&walk, &st))
			continue;
		if (file_changed_since(&st, refresh->since_ns))
			return true;
		if (S_ISDIR(st.st_mode))
			walk_enter(&walk);
	} while (walk_next(&walk));
	return false;
}

static void discard(struct refresh *refresh, const char *dir, const char *name, const char *suffix)
{
	AUTO_FREE char *path =
		xasprintf("%s%s/%s%s", refresh->upper, dir + strlen(refresh->top), name, suffix);

	if (strlen(path_base(path)) <= NAME_MAX && file_remove_exact(path, refresh->err) < 0)
		refresh->failed = true;
}

/* A database's files must come from one side, so those of a directory go together. */
static void discard_files_if_stale(struct refresh *refresh, const char *dir, int real,
				   const struct strv *files)
{
	static const char *const sqlite_suffixes[] = { "", "-wal", "-shm", "-journal" };
	bool stale = false;

	STRV_EACH(name, files) {
		AUTO_FREE char *log = xasprintf("%s-wal", name);

		stale = stale || has_changed(refresh, real, name) ||
			has_changed(refresh, real, log);
	}
	STRV_EACH(name, files)
		for (size_t i = 0; stale && i < ARRAY_LEN(sqlite_suffixes); i++)
			discard(refresh, dir, name, sqlite_suffixes[i]);
}

static bool is_newer(const struct refresh *refresh, int dir)
{
	struct stat st;

	return fstat(dir, &st) < 0 || file_changed_since(&st, refresh->since_ns);
}

/* A rename changes the directory's ctime, but not its mtime, nor any time of what it holds. */
static bool may_have_moved(const struct refresh *refresh, int dir)
{
	struct stat st;

	return is_newer(refresh, dir) && fstat(dir, &st) == 0 &&
	       os_ctime_ns(&st) != os_mtime_ns(&st);
}

/* Refreshes a directory that both sides have, and returns its part of the new index. */
static json_t *refresh_dir(struct refresh *refresh, const char *dir, int upper, int real,
			   json_t *known)
{
	AUTO_STRV struct strv names = { 0 }, files = { 0 };
	bool real_changed = is_newer(refresh, real);
	int64_t since_ns = refresh->since_ns;
	json_t *shared = json_object();
	struct stat st;

	if (may_have_moved(refresh, real))
		refresh->since_ns = 0;
	if (real_changed || !json_is_object(known) || is_newer(refresh, upper))
		add_names(&names, upper);
	else
		for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at))
			strv_add(&names, json_object_iter_key(at));
	STRV_EACH(name, &names) {
		if (fstatat(real, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
			if (errno == ENOENT && real_changed && stems_from_host(upper, name))
				discard(refresh, dir, name, "");
			continue;
		}
		AUTO_FREE char *path = path_join(dir, name);
		if (path_rules_governing(refresh->plan, path)->access != ACCESS_COPY) {
			/* The rule may be new, and the layer's file a copy of what it hides. */
			if (!refresh->since_ns)
				discard(refresh, dir, name, "");
			continue;
		}
		bool is_dir = S_ISDIR(st.st_mode);
		AUTO_CLOSE int ours = is_dir ? openat(upper, name, OPEN_FLAGS | O_DIRECTORY) : -1;
		bool merged = ours >= 0 && !overlay_is_opaque(ours);
		AUTO_CLOSE int theirs = merged ? openat(real, name, OPEN_FLAGS | O_DIRECTORY) : -1;

		json_object_set_new_nocheck(shared, name,
					    theirs < 0 ? json_true()
						       : refresh_dir(refresh, path, ours, theirs,
								     json_object_get(known, name)));
		if (!is_dir)
			strv_add(&files, name);
		else if (!merged && has_changed(refresh, real, name))
			discard(refresh, dir, name, "");
	}
	discard_files_if_stale(refresh, dir, real, &files);
	refresh->since_ns = since_ns;
	return shared;
}

/* When a path's rule comes, goes or changes, the host's file there is as good as new. */
static char *digest_rules_below(const struct plan *plan, const struct path_rule *top)
{
	AUTO_BUF struct buf paths = { 0 };

	for (const struct path_rule *rule = top; (rule = path_rules_next_below(plan, top, rule));)
		if (path_rules_enclosing(plan, rule) == top)
			buf_addf(&paths, "%d %d %s\n", rule->access, rule->restriction, rule->path);
	return text_digest(buf_str(&paths));
}

/* An index that cannot be written, as on a full disk, must not be trusted the next time. */
static void save_index(const char *path, json_t *index)
{
	AUTO_FREE char *text = json_dumps(index, JSON_COMPACT);

	/* A name is not UTF-8. Without the names, the next launch lists every directory. */
	if (!text && json_object_del(index, "shared") == 0)
		text = json_dumps(index, JSON_COMPACT);
	unlink(path);
	if (text)
		file_replace_exact(path, BUF_OF(text), 0600, IGNORE_ERROR);
}

int overlay_refresh(const struct plan *plan, const struct path_rule *rule, const char *dir,
		    int real, struct error *err)
{
	AUTO_FREE char *upper_path = path_join(dir, OVERLAY_UPPER);
	AUTO_FREE char *index_path = path_join(dir, "index.json");
	struct refresh refresh = { plan, rule->path, upper_path, .err = err };
	int64_t now_ns = os_file_clock_ns();
	struct stat st;

	/* The user has removed the directory, if the layer was ever merged with one. */
	if (real < 0)
		return file_exists(index_path) ? file_remove_exact(dir, err) : 0;
	/* The first mount would otherwise make the second directory, and so change the time. */
	AUTO_FREE char *work_path = path_join(dir, OVERLAY_WORK);
	AUTO_CLOSE int upper = dir_open_made_exact(upper_path, err);
	if (upper < 0 || dir_make_exact(work_path, err) < 0)
		return -1;
	AUTO_FREE char *rules = digest_rules_below(plan, rule);
	AUTO_JSON json_t *before = json_read_exact(index_path, MAX_INDEX_BYTES);
	if (json_int(before, "format") == INDEX_FORMAT &&
	    !strcmp(json_text(before, "rules"), rules) && lstat(dir, &st) == 0 &&
	    os_mtime_ns(&st) <= now_ns)
		refresh.since_ns = os_mtime_ns(&st);
	AUTO_JSON json_t *after = json_pack(
		"{si ss so}", "format", INDEX_FORMAT, "rules", rules, "shared",
		refresh_dir(&refresh, rule->path, upper, real, json_object_get(before, "shared")));
	if (refresh.failed)
		return -1;
	if (!json_equal(before, after))
		save_index(index_path, after);
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT },
					   { now_ns / SECOND_NS, now_ns % SECOND_NS } };
	if (utimensat(AT_FDCWD, dir, times, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(err, "cannot write %s", dir);
	return 0;
}
