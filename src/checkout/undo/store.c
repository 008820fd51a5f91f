#include "checkout/undo/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"

static char *blob_path(const struct store *store, const char *name)
{
	return xasprintf("%s/blobs/%s", store->dir, name);
}

struct store *store_open(const char *dir, size_t id_len, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, "blobs");
	int blobs = dir_open_made_exact(path, err);

	while (blobs >= 0 && flock(blobs, LOCK_SH) < 0)
		if (errno != EINTR) {
			error_errno(err, "cannot lock %s", path);
			fd_close(&blobs);
		}
	if (blobs < 0)
		return NULL;
	struct store *store = xcalloc(1, sizeof(*store));
	*store = (struct store){ .dir = xstrdup(dir), .blobs = blobs, .id_len = id_len };
	return store;
}

void store_hold(const struct store *store, bool holds)
{
	while (flock(store->blobs, holds ? LOCK_SH : LOCK_UN) < 0 && errno == EINTR)
		continue;
}

void store_close(struct store *store)
{
	store_remove_scratch(store);
	fd_close(&store->blobs);
}

/* It lies among the blobs, so that store_sweep() removes it if this process is killed. */
char *store_make_scratch(struct store *store, struct error *err)
{
	char name[] = "tmp-0123456789abcdef";

	text_random_hex(name + strlen("tmp-"), sizeof(name) - strlen("tmp-"));
	AUTO_FREE char *dir = blob_path(store, name);
	strv_add(&store->scratch, dir);
	return dir_make_exact(dir, err) < 0 ? NULL : mem_take(&dir);
}

void store_remove_scratch(struct store *store)
{
	STRV_EACH(dir, &store->scratch)
		file_remove_exact(dir, IGNORE_ERROR);
	strv_release(&store->scratch);
}

bool store_has(const struct store *store, const struct id *id, uint64_t size)
{
	struct stat st;

	/* A power cut can leave a file empty, so the size is checked too. */
	return !fstatat(store->blobs, id_format(id).hex, &st, AT_SYMLINK_NOFOLLOW) &&
	       (uint64_t)st.st_size == size;
}

/* The copy is what gets its id, since the original may change meanwhile. */
int store_add(struct store *store, const struct content *content, struct id *id, struct error *err)
{
	AUTO_FREE char *name = xasprintf("tmp-%d", (int)getpid());

	unlinkat(store->blobs, name, 0);
	struct content copy = { .fd = file_copy_at(content, store->blobs, name, NULL),
				.size = content->size };
	int result = copy.fd < 0 ? copy.fd : content_hash(&copy, id, store->id_len);
	if (copy.fd >= 0 && close(copy.fd) < 0)
		result = CONTENT_UNWRITABLE;
	if (!result && renameat(store->blobs, name, store->blobs, id_format(id).hex) < 0)
		result = CONTENT_UNWRITABLE;
	store->grew |= !result;
	if (!result)
		return 0;
	error_errno(err, "cannot write to %s", store->dir);
	error_hint(err, "free some space there, or point XDG_STATE_HOME elsewhere");
	unlinkat(store->blobs, name, 0);
	return result;
}

int store_add_bytes(struct store *store, const struct buf *bytes, struct id *id, struct error *err)
{
	struct content content = { .bytes = buf_str(bytes), .size = bytes->len };

	content_hash(&content, id, store->id_len);
	return store_has(store, id, bytes->len) || !store_add(store, &content, id, err) ? 0 : -1;
}

bool store_link_in(struct store *store, const char *path, const char *name)
{
	AUTO_FREE char *link = blob_path(store, name);

	store->grew = true;
	unlinkat(store->blobs, name, 0);
	return linkat(AT_FDCWD, path, store->blobs, name, 0) == 0 ||
	       parent_link_pack(path, link) == 0;
}

int store_damaged(const char *file, struct error *err)
{
	error_set(err, "%s is damaged or missing, so nothing was restored", file);
	return error_hint(err, "name only the paths that you need, or try another run's save; to "
			       "start a new store: projbox forget");
}

int store_blob_damaged(const struct store *store, const struct id *id, struct error *err)
{
	AUTO_FREE char *file = blob_path(store, id_format(id).hex);

	return store_damaged(file, err);
}

int store_link_out(const struct store *store, const struct id *id, const char *path,
		   struct error *err)
{
	AUTO_FREE char *dir = path_parent(path), *blob = blob_path(store, id_format(id).hex);

	if (dir_make_exact(dir, err) < 0)
		return -1;
	if (linkat(store->blobs, path_base(blob), AT_FDCWD, path, 0) == 0 || errno == EEXIST)
		return 0;
	/* Linux refuses to link another owner's pack, even for a root without capabilities. */
	if (errno == EPERM && symlink(blob, path) == 0)
		return 0;
	return errno == ENOENT ? store_blob_damaged(store, id, err)
			       : error_errno(err, "cannot write %s", path);
}

static int open_blob(const struct store *store, const struct id *id)
{
	return openat(store->blobs, id_format(id).hex, OS_READ_FILE | O_NOFOLLOW);
}

int store_open_blob(const struct store *store, const struct id *id, struct content *content,
		    struct error *err)
{
	if (content_of_file(content, open_blob(store, id)) < 0)
		return store_blob_damaged(store, id, err);
	return 0;
}

int store_verify(const struct store *store, const struct id *id, struct error *err)
{
	struct content content;

	if (store_open_blob(store, id, &content, err) < 0)
		return -1;
	AUTO_CLOSE int fd = content.fd;
	return content_has_id(&content, "blob", id) ? 0 : store_blob_damaged(store, id, err);
}

int store_load(const struct store *store, const struct id *id, struct buf *out, struct error *err)
{
	AUTO_CLOSE int fd = open_blob(store, id);

	if (file_read_opened(out, fd, "", SIZE_MAX, err) < 0 ||
	    !content_has_id(&(struct content){ buf_str(out), .size = out->len }, "blob", id))
		return store_blob_damaged(store, id, err);
	return 0;
}

uint64_t store_space_of(const struct stat *st)
{
	/* Some file systems count no blocks for what they have yet to write. */
	uint64_t size = (uint64_t)st->st_size, allocated = (uint64_t)st->st_blocks * 512 + MIB;

	return size < allocated ? size : allocated;
}

uint64_t store_mark(const struct store *store, const struct id *id, json_t *marks)
{
	struct id_text name = id_format(id);
	struct stat st;

	if (json_object_get(marks, name.hex))
		return 0;
	json_object_set_new_nocheck(marks, name.hex, json_true());
	if (fstatat(store->blobs, name.hex, &st, AT_SYMLINK_NOFOLLOW) < 0 || st.st_nlink > 1)
		return 0;
	return store_space_of(&st);
}

void store_sweep(struct store *store, const json_t *marks)
{
	AUTO_FREE char *blobs = path_join(store->dir, "blobs");
	AUTO_STRV struct strv paths = { 0 };

	dir_list(&paths, blobs);
	STRV_EACH(path, &paths)
		if (!json_object_get(marks, path_base(path)) &&
		    unlinkat(store->blobs, path_base(path), 0) < 0)
			strv_add(&store->scratch, path);
}
