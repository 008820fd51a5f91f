#include "checkout/undo/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/os.h"
#include "plan/packs.h"

#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

void capture_stat(struct entry *entry, const struct stat *st)
{
	entry->kind = S_ISDIR(st->st_mode)   ? ENTRY_DIR
		      : S_ISLNK(st->st_mode) ? ENTRY_LINK
					     : ENTRY_FILE;
	entry->mode = st->st_mode & 07777;
	entry->size = entry->kind == ENTRY_DIR ? 0 : (uint64_t)st->st_size;
	entry->stamp = entry->kind == ENTRY_DIR ? 0 : file_stamp_of(st);
	entry->mtime_ns = os_mtime_ns(st);
	/* No sandbox can write a pack that is linked, though linking and git change its times. */
	if (entry->role == ROLE_GIT_OBJECT && st->st_nlink > 1 && packs_is_large(entry->path, st))
		entry->stamp = ((uint64_t)st->st_ino * 1000003 + entry->size) << 1;
}

static int open_file(int dir, const char *name, const struct stat *st, bool unlock)
{
	int fd = openat(dir, name, READ_FLAGS);

	if (fd >= 0 || errno != EACCES || !unlock)
		return fd;
	os_unlock(dir, name);
	if (!file_set_mode_at(dir, name, (st->st_mode & 07777) | S_IRUSR))
		return -1;
	fd = openat(dir, name, READ_FLAGS);
	file_set_mode_at(dir, name, st->st_mode & 07777);
	return fd;
}

int capture(struct entry *entry, int dir, const char *name, struct stat *st, bool keep, bool unlock,
	    struct store *store, struct error *err)
{
	AUTO_CLOSE int fd = entry->kind == ENTRY_FILE ? open_file(dir, name, st, unlock) : -1;
	struct content content = { .fd = fd };
	char target[PATH_MAX];

	if (entry->kind == ENTRY_LINK) {
		ssize_t len = readlinkat(dir, name, target, sizeof(target));

		if (len < 0)
			return CONTENT_UNREADABLE;
		content = (struct content){ .bytes = target, .size = (uint64_t)len };
	} else if (fd < 0 || fstat(fd, st) < 0 || !S_ISREG(st->st_mode)) {
		return CONTENT_UNREADABLE;
	} else {
		capture_stat(entry, st);
		content.size = entry->size;
	}
	entry->size = content.size;

	int result = keep ? store_add(store, &content, &entry->id, err)
			  : content_read(&content, -1, &entry->id, store->id_len);
	if (!result && fd >= 0)
		fstat(fd, st);
	if (!result && keep)
		entry->place = PLACE_STORE;
	return result;
}
