#include "checkout/undo/aside.h"

#include <stdio.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "repo/gitdir.h"

static char *place_of(const struct store *store, const char *run, const char *path)
{
	return xasprintf("%s/aside/%s/%s", store->dir, run, path);
}

bool aside_link(const struct store *store, const char *run, const char *path, int dir)
{
	AUTO_FREE char *place = place_of(store, run, path), *parent = path_parent(place);
	const char *name = path_base(path);
	struct stat st;

	/* Through another name, a later run could change it. */
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(st.st_mode) ||
	    st.st_nlink > 1 || !(st.st_mode & S_IRUSR))
		return false;
	AUTO_CLOSE int to = dir_open_made_exact(parent, IGNORE_ERROR);
	return to >= 0 && linkat(dir, name, to, name, 0) == 0;
}

void aside_unlink(const struct store *store, const char *run, const char *path)
{
	AUTO_FREE char *place = place_of(store, run, path);
	struct stat st;

	if (!lstat(place, &st) && st.st_nlink > 1)
		unlink(place);
}

int aside_open(const struct store *store, const char *run, const char *path,
	       struct content *content, struct error *err)
{
	AUTO_FREE char *place = place_of(store, run, path);

	if (content_of_file(content, os_open_exact(place, OS_READ_FILE)) < 0)
		return error_errno(err, "cannot read %s", place);
	return 0;
}

static bool is_kept(struct store *store, const char *run, const struct entry *kept, int dir,
		    const char *name, struct stat *st)
{
	AUTO_FREE char *place = place_of(store, run, kept->path);
	struct entry found = { .path = kept->path };
	struct stat aside;

	if (kept->place == PLACE_ASIDE)
		return !lstat(place, &aside) && aside.st_ino == st->st_ino;
	AUTO_CLOSE int fd = openat(dir, name, OS_READ_FILE | O_NOFOLLOW);
	entry_set_status(&found, st);
	return !(fd >= 0 && os_has_writer(fd)) &&
	       !entry_read(&found, dir, name, st, READ_UNLOCK, store, IGNORE_ERROR) &&
	       id_equal(&found.id, &kept->id);
}

int aside_dispose(struct store *store, const char *run, const struct entry *kept, int dir,
		  const char *temporary, const char *path)
{
	AUTO_FREE char *name = path_short_base(path);
	AUTO_FREE char *beside = xasprintf("%s.aside-%s-0", name, run);
	struct stat st;

	if (fstatat(dir, temporary, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode) || gitdir_is_placeholder(&st) ||
	    (kept && is_kept(store, run, kept, dir, temporary, &st)))
		return unlinkat(dir, temporary, 0);
	notice("%s was written just as it was restored; that version is beside it, as %s", path,
	       beside);
	return renameat(dir, temporary, dir, beside);
}
