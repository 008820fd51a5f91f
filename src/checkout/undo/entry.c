/* One entry of a snapshot. */
#include "checkout/undo/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "plan/packs.h"

/* Holes take no room, but an id covers every byte of them. */
#define MOST_HOLE_BYTES ((uint64_t)4096 * MIB)

void entry_set_status(struct entry *entry, const struct stat *st)
{
	entry->kind = S_ISLNK(st->st_mode) ? ENTRY_LINK : ENTRY_FILE;
	if (S_ISDIR(st->st_mode))
		entry->kind = ENTRY_DIR;
	entry->mode = st->st_mode & 07777;
	entry->size = entry->kind == ENTRY_DIR ? 0 : (uint64_t)st->st_size;
	entry->stamp = entry->kind == ENTRY_DIR ? 0 : file_stamp_of(st);
	entry->mtime_ns = os_mtime_ns(st);
	/* No sandbox can write a linked pack, but linking it and git change its times. */
	if (entry->role == ROLE_GIT_OBJECT && st->st_nlink > 1 && packs_is_large(entry->path, st))
		entry->stamp = ((uint64_t)st->st_ino * 1000003 + entry->size) << 1;
}

/* file_stamp_of() gives odd numbers, and a linked pack's stamp is even. */
bool entry_stamp_has_ctime(const struct entry *entry)
{
	return entry->stamp & 1;
}

static int open_file(int dir, const char *name, const struct stat *st, bool unlock)
{
	int fd = openat(dir, name, OS_READ_FILE | O_NOFOLLOW);

	if (fd >= 0 || errno != EACCES || !unlock)
		return fd;
	os_unlock(dir, name);
	if (!file_set_mode_at(dir, name, (st->st_mode & 07777) | S_IRUSR))
		return -1;
	fd = openat(dir, name, OS_READ_FILE | O_NOFOLLOW);
	file_set_mode_at(dir, name, st->st_mode & 07777);
	return fd;
}

int entry_read(struct entry *entry, int dir, const char *name, struct stat *st, unsigned how,
	       struct store *store, struct error *err)
{
	AUTO_CLOSE int fd =
		entry->kind == ENTRY_FILE ? open_file(dir, name, st, how & READ_UNLOCK) : -1;
	struct content content = { .fd = fd };
	char target[PATH_MAX];

	if (entry->kind == ENTRY_LINK) {
		ssize_t len = readlinkat(dir, name, target, sizeof(target));

		if (len < 0)
			return CONTENT_UNREADABLE;
		content = (struct content){ .bytes = target, .size = (uint64_t)len };
	} else if (fd < 0 || fstat(fd, st) < 0 || !S_ISREG(st->st_mode)) {
		return CONTENT_UNREADABLE;
	} else if ((uint64_t)st->st_size - store_space_of(st) > MOST_HOLE_BYTES) {
		errno = EFBIG;
		return CONTENT_UNREADABLE;
	} else {
		entry_set_status(entry, st);
		content.size = entry->size;
	}
	entry->size = content.size;

	int result = how & READ_STORE ? store_add(store, &content, &entry->id, err)
				      : content_hash(&content, &entry->id, store->id_len);
	if (!result && fd >= 0)
		fstat(fd, st);
	if (!result && (how & READ_STORE))
		entry->place = PLACE_STORE;
	return result;
}

bool entry_same(const struct entry *a, const struct entry *b)
{
	if (!a || !b || a->kind != b->kind)
		return a == b;
	if (a->kind == ENTRY_DIR)
		return a->mode == b->mode;
	/* Even `git status` rewrites the index. */
	if (a->role == ROLE_GIT_INDEX && a->base && b->base)
		return a->base == b->base && a->mode == b->mode;
	if (!id_is_set(&a->id) || !id_is_set(&b->id))
		return a->stamp == b->stamp;
	return id_equal(&a->id, &b->id) && (a->kind == ENTRY_LINK || a->mode == b->mode);
}

bool entry_is_bulky(const struct entry *entry)
{
	return entry->size > MIB && (!entry_is_in_git_dir(entry) || entry_is_lfs_object(entry));
}

bool entry_is_lfs_object(const struct entry *entry)
{
	return entry->role == ROLE_GIT_OBJECT && text_after(entry_git_name(entry), "lfs/");
}

bool entry_is_in_git_dir(const struct entry *entry)
{
	return entry->role >= ROLE_GIT;
}

bool entry_holds_refs(const struct entry *entry)
{
	return entry->role == ROLE_GIT_REFS || entry->role == ROLE_GIT_HEAD;
}

const char *entry_git_name(const struct entry *entry)
{
	const char *rest = entry->path + entry->git_len;

	return rest + (*rest == '/');
}

const char *omission_text(enum omission omission)
{
	static const char *const texts[] = {
		[OMIT_NOTHING] = "not saved",
		[OMIT_LARGE_IGNORED] = "large and ignored",
		[OMIT_OVER_SIZE] = "over [undo] size",
		[OMIT_UNREADABLE] = "unreadable",
		[OMIT_LATE] = "changed before it was saved",
		[OMIT_HIDDEN] = "hidden from the sandbox",
		[OMIT_UNCHECKED] = "another run was live, and git would obey it",
		[OMIT_REBUILDABLE] = "rebuildable",
		[OMIT_CHANGING] = "large, and still being written",
	};

	return texts[omission];
}
