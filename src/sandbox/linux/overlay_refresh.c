/*
 * A layer's entry shadows the host's of the same name for as long as it exists. So each launch
 * removes those whose counterpart has changed since the launch before, whose time is the mtime of
 * the layer's directory.
 *
 * Only names that both sides have can matter. They are kept in an index, as nested objects, so that
 * a directory is listed only if it has changed.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/json.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "plan/overlays.h"
#include "sandbox/linux/overlay.h"

#define INDEX_FORMAT 1
#define MAX_INDEX_BYTES (64 * MIB)
/* Of the host's trees that the agent has removed or replaced. A larger one counts as changed. */
#define MAX_ENTRIES_COMPARED 5000

/* A directory that both sides have. */
struct level {
	int real;
	bool real_changed;
	int64_t since_ns;
	json_t *known, *shared; /* its part of the old index, and of the new */
	struct strv files;	/* the names in that which are not the host's directories */
};

struct refresh {
	const struct plan *plan;
	const char *top, *upper; /* the host's directory, and the layer over it */
	struct walk walk;	 /* of the layer, with the host's paths */
	struct level *levels;	 /* one for each of its depths */
	size_t compared;
	struct error *err;
	bool failed;
};

bool overlay_is_opaque(int dir)
{
	char value = 0;

	return fgetxattr(dir, OVERLAY_XATTR("opaque"), &value, 1) == 1 && value == 'y';
}

/* Whether an entry is a whiteout, began as a copy of the host's, or stands for it. */
static bool stems_from_host(int upper, const char *name)
{
	struct stat st;

	if (fstatat(upper, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (st.st_mtime == OVERLAY_MADE_UP_S)
		return true;
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return S_ISCHR(st.st_mode);
	AUTO_CLOSE int fd = openat(upper, name, OS_READ_FILE | O_NOFOLLOW);
	return fd >= 0 && fgetxattr(fd, OVERLAY_XATTR("origin"), NULL, 0) >= 0;
}

/* For a directory, whether anything in it has. */
static bool has_changed(struct refresh *refresh, const struct level *level, const char *name)
{
	AUTO_WALK struct walk walk = { 0 };
	struct stat st;

	walk_start(&walk, level->real, name, name);
	do {
		if (walk.depth && ++refresh->compared > MAX_ENTRIES_COMPARED)
			return true;
		if (!walk_stat(&walk, &st))
			continue;
		if (file_changed_since(&st, level->since_ns))
			return true;
		if (S_ISDIR(st.st_mode))
			walk_enter(&walk);
	} while (walk_next(&walk));
	return false;
}

/* Removes from the layer what shadows a path of the host's. */
static void discard(struct refresh *refresh, const char *path)
{
	AUTO_FREE char *ours = path_join(refresh->upper, path_below(path, refresh->top));

	if (strlen(path_base(ours)) <= NAME_MAX && file_remove_exact(ours, refresh->err) < 0)
		refresh->failed = true;
}

/* It takes both descriptors, and adds the directory's part of the new index to `above`. */
static void enter(struct refresh *refresh, const struct level *above, int upper, int real)
{
	struct walk *walk = &refresh->walk;
	struct level level = { real, .since_ns = above->since_ns,
			       .known = json_object_get(above->known, walk->name),
			       .shared = json_object() };
	AUTO_STRV struct strv names = { 0 };
	size_t depth = walk->depth;
	struct stat st = { 0 };

	json_object_set_new_nocheck(above->shared, walk->name, level.shared);
	level.real_changed = fstat(real, &st) < 0 || file_changed_since(&st, level.since_ns);
	/* A rename changes a directory's ctime, but not its mtime, nor any time inside it. */
	if (level.real_changed && os_ctime_ns(&st) != os_mtime_ns(&st))
		level.since_ns = 0;
	bool is_known = !level.real_changed && json_is_object(level.known) &&
			fstat(upper, &st) == 0 && !file_changed_since(&st, level.since_ns);
	JSON_MEMBERS_EACH(name, value, level.known)
		strv_add(&names, name);
	if (walk_enter_known(walk, upper, is_known ? &names : NULL))
		*ARRAY_PUSH(refresh->levels, depth) = level;
	else
		close(real);
}

/* A database's files must come from one side, so those of a directory go together. */
static void leave(struct refresh *refresh, struct level *level)
{
	static const char *const sqlite_suffixes[] = { "", "-wal", "-shm", "-journal" };
	bool stale = false;

	STRV_EACH(name, &level->files) {
		AUTO_FREE char *log = xasprintf("%s-wal", name);

		stale = stale || has_changed(refresh, level, name) ||
			has_changed(refresh, level, log);
	}
	STRV_EACH(name, &level->files) {
		for (size_t i = 0; stale && i < ARRAY_LEN(sqlite_suffixes); i++) {
			AUTO_FREE char *path = xasprintf("%s/%s%s", refresh->walk.path.data, name,
							 sqlite_suffixes[i]);

			discard(refresh, path);
		}
	}
	strv_release(&level->files);
	close(level->real);
}

static void visit(struct refresh *refresh, struct level *level)
{
	const struct walk *walk = &refresh->walk;
	const char *name = walk->name, *path = walk->path.data;
	struct stat st;

	if (fstatat(level->real, name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		if (errno == ENOENT && level->real_changed && stems_from_host(walk->dir, name))
			discard(refresh, path);
		return;
	}
	const struct path_rule *rule = path_rules_governing(refresh->plan, path);
	if (rule->access != ACCESS_COPY && !rule->is_private) {
		/* The rule may be new, and the layer's file a copy of what it hides. */
		if (!level->since_ns)
			discard(refresh, path);
		return;
	}
	json_object_set_new_nocheck(level->shared, name, json_true());
	if (!S_ISDIR(st.st_mode) && !rule->is_private) {
		strv_add(&level->files, name);
		return;
	}
	int ours = openat(walk->dir, name, OS_READ_DIR | O_NOFOLLOW);
	bool is_merged = ours >= 0 && !overlay_is_opaque(ours);
	int theirs = is_merged ? openat(level->real, name, OS_READ_DIR | O_NOFOLLOW) : -1;
	if (theirs >= 0)
		enter(refresh, level, ours, theirs);
	else
		fd_close(&ours);
	/* In a private directory, a file of the sandbox's own shadows nothing. */
	if (!is_merged && (rule->is_private ? stems_from_host(walk->dir, name)
					    : has_changed(refresh, level, name)))
		discard(refresh, path);
}

/* When a path's rule comes, goes or changes, the host's file there is as good as new. */
static char *digest_rules_below(const struct plan *plan, const struct path_rule *top)
{
	AUTO_BUF struct buf paths = { 0 };

	buf_adds(&paths, top->is_private ? "private\n" : "");
	for (const struct path_rule *rule = top; (rule = path_rules_next_below(plan, top, rule));)
		if (overlays_owner(plan, path_rules_enclosing(plan, rule)) == top)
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
	AUTO_FREE char *work_path = path_join(dir, OVERLAY_WORK);
	AUTO_FREE char *index_path = path_join(dir, "index.json");
	struct refresh refresh = { plan, rule->path, upper_path, { .revisits = true }, .err = err };
	struct stat st;

	/* The user has removed the directory, if the layer was ever merged with one. */
	if (real < 0)
		return file_exists(index_path) ? file_remove_exact(dir, err) : 0;
	int64_t now_ns = os_file_clock_ns();
	/* The first mount would otherwise make the work directory, and so change the time. */
	int upper = dir_make_exact(work_path, err) < 0 ? -1 : dir_open_made_exact(upper_path, err);
	if (upper < 0)
		return -1;
	AUTO_FREE char *rules = digest_rules_below(plan, rule);
	AUTO_JSON json_t *before = json_read_exact(index_path, MAX_INDEX_BYTES);
	AUTO_JSON json_t *after = json_pack("{si ss}", "format", INDEX_FORMAT, "rules", rules);
	/* In an index, the top directory is the member of this name. */
	struct level index = { .known = before, .shared = after };
	walk_start(&refresh.walk, -1, "shared", rule->path);
	if (json_int(before, "format") == INDEX_FORMAT &&
	    !strcmp(json_text(before, "rules"), rules) && lstat(dir, &st) == 0 &&
	    os_mtime_ns(&st) <= now_ns)
		index.since_ns = os_mtime_ns(&st);
	enter(&refresh, &index, upper, fcntl(real, F_DUPFD_CLOEXEC, 0));
	while (walk_next(&refresh.walk)) {
		if (refresh.walk.is_leaving)
			leave(&refresh, &refresh.levels[refresh.walk.depth]);
		else
			visit(&refresh, &refresh.levels[refresh.walk.depth - 1]);
	}
	walk_release(&refresh.walk);
	free(refresh.levels);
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
