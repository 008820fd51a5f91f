/* libgit2 compares bytes in memory, so no attribute, filter or diff driver has a say. */
#include "checkout/undo/summary.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "checkout/undo/saved_content.h"
#include "repo/libgit2.h"

#define PATCH_FILE_MAX (64 * MIB)

static const struct entry *as_file(const struct entry *entry)
{
	return entry && entry->kind != ENTRY_DIR ? entry : NULL;
}

static bool is_shown(const struct file_change *change)
{
	return change->fate.kept != KEEP_UNNAMED && !entry_is_in_git_dir(change_entry(change)) &&
	       (as_file(change->before) || as_file(change->now));
}

static bool can_be_shown(const struct file_change *change)
{
	const struct entry *before = as_file(change->before), *now = as_file(change->now);

	return is_shown(change) && (!before || (before->place && before->size <= PATCH_FILE_MAX)) &&
	       (!now || (!now->omission && now->size <= PATCH_FILE_MAX));
}

static const char *git_mode(const struct entry *entry)
{
	return entry->kind == ENTRY_LINK ? "120000" : entry->mode & S_IXUSR ? "100755" : "100644";
}

static int read_now(struct buf *text, const struct changes *changes, const struct entry *entry,
		    struct error *err)
{
	AUTO_FREE char *path = undo_locate(changes->undo, entry->path);

	if (entry->kind == ENTRY_FILE)
		return file_read_exact(text, path, PATCH_FILE_MAX, err);
	AUTO_CLOSE int dir = dir_open_parent(path);
	ssize_t len = readlinkat(dir, path_base(path), buf_reserve(text, PATH_MAX), PATH_MAX);
	buf_resize(text, len < 0 ? 0 : (size_t)len);
	return len < 0 ? error_errno(err, "cannot read %s", path) : 0;
}

/* Zeros stand for a side that has no file. */
static struct id_text blob_id(const struct entry *entry, const struct buf *bytes, size_t id_len)
{
	struct id id = { .len = (uint8_t)id_len };

	if (entry)
		content_hash(&(struct content){ .bytes = buf_str(bytes), .size = bytes->len }, &id,
			     id_len);
	return id_format(&id);
}

static void count_lines(struct file_change *change, const char *patch)
{
	change->is_counted = true;
	for (const char *at = strstr(patch, "\n@@"); at; at = strchr(at + 1, '\n')) {
		change->lines_added += at[1] == '+';
		change->lines_removed += at[1] == '-';
	}
}

/* Whether the patch is printed, or only its lines are counted. A process does one of the two. */
static bool is_printed;

/*
 * libgit2 takes each buffer for a plain file in a SHA-1 repository, so the modes and the ids in the
 * header are ours.
 */
static int print_one(struct file_change *change, const struct entry *before, const struct buf *old,
		     const struct entry *now, const struct buf *new, size_t id_len,
		     struct error *err)
{
	/* A later libgit2 fills in a longer structure. */
	union {
		git_diff_options known;
		char room[KIB];
	} options;
	const char *path = change->path;
	bool mode_changed = before && now && strcmp(git_mode(before), git_mode(now)) != 0;
	bool same = before && now && buf_equal(old, new);
	git_patch *patch = NULL;
	git_buf text = { 0 };

	libgit2.diff_options_init(&options.known, GIT_DIFF_OPTIONS_VERSION);
	options.known.flags = is_printed ? GIT_DIFF_SHOW_BINARY : 0;
	/* For a change of the mode alone, any patch has the first line that is needed. */
	int result = libgit2.patch_from_buffers(&patch, before ? buf_str(old) : NULL, old->len,
						path, now && !same ? buf_str(new) : NULL,
						same ? 0 : new->len, path, &options.known);
	if (result == 0)
		result = libgit2.patch_to_buf(&text, patch);
	libgit2.patch_free(patch);
	if (result < 0)
		return error_set(err, "cannot compare %s: %s", path, libgit2_problem());

	if (!is_printed) {
		count_lines(change, text.size ? text.ptr : "");
		text.size = 0;
	}
	const char *index = text.size ? strstr(text.ptr, "\nindex ") : NULL;
	if (text.size && (mode_changed || !same))
		fwrite(text.ptr, 1, strcspn(text.ptr, "\n") + 1, stdout);
	if (text.size && mode_changed)
		printf("old mode %s\nnew mode %s\n", git_mode(before), git_mode(now));
	if (text.size && (!before || !now))
		printf("%s file mode %s\n", now ? "new" : "deleted", git_mode(now ? now : before));
	if (index && !same) {
		const char *rest = strchr(index + 1, '\n');

		printf("index %s..%s", blob_id(before, old, id_len).hex,
		       blob_id(now, new, id_len).hex);
		if (before && now && !mode_changed)
			printf(" %s", git_mode(now));
		fwrite(rest, 1, text.size - (size_t)(rest - text.ptr), stdout);
	}
	libgit2.buf_dispose(&text);
	return 0;
}

static int print_change(const struct changes *changes, struct file_change *change,
			struct error *err)
{
	const struct entry *before = as_file(change->before), *now = as_file(change->now);
	AUTO_BUF struct buf old = { 0 }, new = { 0 };
	struct content content = { .fd = -1 };
	const struct buf none = { 0 };
	size_t id_len = changes->undo->store->id_len;

	if (before && saved_content_open(changes, change, &content, err) < 0)
		return -1;
	AUTO_CLOSE int fd = content.fd;
	if (before && content_load(&content, &old) < 0)
		return error_errno(err, "cannot read the saved %s", change->path);
	if (now && read_now(&new, changes, now, err) < 0) {
		notice("left out: %s", err->text);
		return 0;
	}
	if (!before || !now || before->kind == now->kind)
		return print_one(change, before, &old, now, &new, id_len, err);
	return print_one(change, before, &old, NULL, &none, id_len, err) < 0
		       ? -1
		       : print_one(change, NULL, &none, now, &new, id_len, err);
}

int patch_make(struct changes *changes, bool prints, struct error *err)
{
	is_printed = prints;
	if (libgit2_start(err) < 0 || saved_content_gather(changes, can_be_shown, err) < 0)
		return -1;
	for (size_t i = 0; i < changes->file_count; i++) {
		struct file_change *change = &changes->files[i];

		if (can_be_shown(change) && print_change(changes, change, err) < 0)
			return -1;
		if (is_shown(change) && !can_be_shown(change))
			notice("left out: %s, which was not saved or is over %zu MiB", change->path,
			       PATCH_FILE_MAX / MIB);
	}
	return 0;
}
