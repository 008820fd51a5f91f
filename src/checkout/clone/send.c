/* Moves a copy's objects to the user's repository. They are checked as a stranger's would be. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "checkout/clone/work.h"

/* The agent can leave a named pipe where git expects a file. */
#define TIMEOUT_MS (10 * 60 * 1000)
#define OUTPUT_MAX (256 * MIB)
#define LFS_HEADING "version https://git-lfs.github.com/spec/v1\n"
#define LFS_POINTER_MAX KIB

int work_ask(const struct work *work, const char *view, const char *const *args,
	     const struct buf *input, struct strv *items, struct error *err)
{
	AUTO_CLOSE int in = git_input(input), output = os_anonymous_file();
	AUTO_BUF struct buf text = { 0 };
	bool has_nuls = false;

	if (git_run(&work->undo, view, args, in, output, TIMEOUT_MS, err) < 0)
		return -1;
	if (!items)
		return 0;
	if (lseek(output, 0, SEEK_SET) < 0 || fd_read_all(&text, output, OUTPUT_MAX) < 0 ||
	    text.len > OUTPUT_MAX)
		return error_set(err, "git %s printed over %zu MiB", *args, OUTPUT_MAX / MIB);
	for (; *args; args++)
		has_nuls |= !strcmp(*args, "-z");
	if (has_nuls)
		strv_split_nul(items, text.data, text.len);
	else
		strv_split(items, buf_str(&text), "\n");
	return 0;
}

char *work_view_real(const struct work *work, struct error *err)
{
	AUTO_FREE char *objects = path_join(work->real, "objects");

	return git_view(&work->undo,
			(struct view_of){ work->real, objects,
					  file_exists_in(work->real, "reftable"), false },
			err);
}

static char *lfs_path(const struct work *work, const char *oid)
{
	return xasprintf("%s/lfs/objects/%.2s/%.2s/%s", work->real, oid, oid + 2, oid);
}

static int name_lfs_object(const struct work *work, const char *scratch, const struct content *copy,
			   struct id *oid, struct error *err)
{
	if (copy->fd < 0 || content_checksum(copy, oid, SHA256_LEN) < 0)
		return error_errno(err, "cannot write %s", scratch);
	AUTO_FREE char *path = lfs_path(work, id_format(oid).hex), *parent = path_parent(path);
	if (dir_make_exact(parent, err) < 0)
		return -1;
	return rename(scratch, path) < 0 ? error_errno(err, "cannot write %s", path) : 0;
}

/* It is the copy that gets the name, since a running agent may change the original. */
static int store_lfs_object(const struct work *work, const struct content *content, struct id *oid,
			    struct error *err)
{
	char name[] = "0123456789abcdef";

	text_random_hex(name, sizeof(name));
	AUTO_FREE char *tmp = path_join(work->real, "lfs/tmp"), *scratch = path_join(tmp, name);
	AUTO_CLOSE int dir = dir_open_made_exact(tmp, err);
	if (dir < 0)
		return -1;
	AUTO_CLOSE int fd = file_copy_at(content, dir, name, NULL);
	int result = name_lfs_object(
		work, scratch, &(struct content){ .fd = fd, .size = content->size }, oid, err);
	unlinkat(dir, name, 0);
	return result;
}

int work_store_lfs(const struct work *work, const char *path, struct buf *pointer,
		   struct error *err)
{
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_FILE);
	struct stat st;
	struct id oid;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_errno(err, "cannot read %s", path);
	const struct content content = { .fd = fd, .size = (uint64_t)st.st_size };
	/* git-lfs leaves a pointer, and an empty file, as it is. */
	if (content.size < LFS_POINTER_MAX && content_load(&content, pointer) == 0 &&
	    (!pointer->len || text_after(pointer->data, LFS_HEADING)))
		return 0;
	if (content_checksum(&content, &oid, SHA256_LEN) < 0)
		return error_errno(err, "cannot read %s", path);
	AUTO_FREE char *stored = work->real ? lfs_path(work, id_format(&oid).hex) : NULL;
	if (stored && !file_exists(stored) && store_lfs_object(work, &content, &oid, err) < 0)
		return -1;
	buf_resize(pointer, 0);
	buf_addf(pointer, LFS_HEADING "oid sha256:%s\nsize %" PRIu64 "\n", id_format(&oid).hex,
		 content.size);
	return 0;
}

static int send_lfs(const struct work *work, struct error *err)
{
	AUTO_FREE char *dir = path_join(work->undo.common_dir, "lfs/objects");
	AUTO_WALK struct walk walk = { 0 };
	struct stat st;
	struct id oid;

	walk_open(&walk, os_open_exact(dir, OS_READ_DIR), dir);
	while (walk_next(&walk)) {
		if (walk_is_dir(&walk))
			walk_enter(&walk);
		else if (walk_stat(&walk, &st) && S_ISREG(st.st_mode) &&
			 id_parse(&oid, walk.name, SHA256_LEN)) {
			AUTO_FREE char *stored = lfs_path(work, id_format(&oid).hex);
			AUTO_BUF struct buf pointer = { 0 };

			if (!file_exists(stored) &&
			    work_store_lfs(work, walk.path.data, &pointer, err) < 0)
				return -1;
		}
	}
	return 0;
}

static int run_on_pack(const struct undo *undo, const char *view, const char *const *args, int pack,
		       struct error *err)
{
	AUTO_CLOSE int output = os_anonymous_file();

	return git_run(undo, view, args, pack, output, TIMEOUT_MS, err) < 0 ? -1 : 0;
}

/* The pack is tried in a view first, so that a refused one leaves nothing in the repository. */
static int send_pack(const struct work *work, const char *real_view, const struct buf *range,
		     struct error *err)
{
	AUTO_CLOSE int input = git_input(range), pack = os_anonymous_file();
	AUTO_FREE char *objects = path_join(work->real, "objects");
	AUTO_STRV struct strv env = { 0 };
	struct undo into_real = work->undo;

	strv_add_all(&env, strv_items(&work->undo.git_env));
	env_set(&env, "GIT_OBJECT_DIRECTORY", objects);
	into_real.git_env = env;
	if (git_run(&work->undo, work->view, GIT_ARGS("pack-objects", "-q", "--revs", "--stdout"),
		    input, pack, TIMEOUT_MS, err) < 0 ||
	    run_on_pack(&work->undo, real_view, GIT_ARGS("index-pack", "--fsck-objects", "--stdin"),
			pack, err) < 0 ||
	    work_ask(work, real_view, GIT_ARGS("rev-list", "--objects", "--quiet", "--stdin"),
		     range, NULL, err) < 0)
		return -1;
	return run_on_pack(&into_real, real_view, GIT_ARGS("index-pack", "--stdin"), pack, err);
}

int work_send(const struct work *work, const struct strv *tips, struct strv *novel,
	      struct error *err)
{
	AUTO_FREE char *real_view = work_view_real(work, err);
	AUTO_STRV struct strv known = { 0 };
	AUTO_BUF struct buf range = { 0 };

	if (!real_view ||
	    work_ask(work, real_view, GIT_ARGS("for-each-ref", "--format=%(objectname)"), NULL,
		     &known, err) < 0)
		return -1;
	STRV_EACH(tip, tips)
		buf_addf(&range, "%s\n", tip);
	STRV_EACH(id, &known)
		buf_addf(&range, "^%s\n", id);
	if (work_ask(work, work->view, GIT_ARGS("rev-list", "--stdin"), &range, novel, err) < 0)
		return -1;
	return novel->len && (send_lfs(work, err) < 0 ||
			      send_pack(work, real_view, &range, err) < 0)
		       ? -1
		       : 0;
}
