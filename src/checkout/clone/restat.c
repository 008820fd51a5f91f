/* The fields that this rewrites are described in gitformat-index(5). */
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "checkout/clone/maker.h"
#include "checkout/undo/content.h"

#define INDEX_MAX (256 * MIB)

/* The numbers with which an entry starts. The mode lies between the inode and the owner. */
enum { CHANGED, CHANGED_NS, WRITTEN, WRITTEN_NS, DEVICE, INODE, MODE, OWNER, GROUP, SIZE, FIELDS };

/* Fills in all but the mode. */
static bool describe(uint32_t fields[FIELDS], int dir, const char *name)
{
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	const int64_t values[FIELDS] = { st.st_ctime,	      os_ctime_ns(&st) % SECOND_NS,
					 st.st_mtime,	      os_mtime_ns(&st) % SECOND_NS,
					 (int64_t)st.st_dev,  (int64_t)st.st_ino,
					 ntohl(fields[MODE]), st.st_uid,
					 st.st_gid,	      st.st_size };
	for (int i = 0; i < FIELDS; i++)
		fields[i] = htonl((uint32_t)values[i]);
	return true;
}

/* An original that still has its entry's stamp was the same while it was being copied. */
static void restat(char *entry, const char *name, int originals, int copies)
{
	uint32_t stored[FIELDS], now[FIELDS];

	memcpy(stored, entry, sizeof(stored));
	memcpy(now, entry, sizeof(now));
	if (!describe(now, originals, name))
		return;
	now[DEVICE] = stored[DEVICE];
	if (!memcmp(stored, now, sizeof(now)) && describe(now, copies, name) &&
	    now[SIZE] == stored[SIZE])
		memcpy(entry, now, sizeof(now));
}

static bool is_split(const char *git_dir)
{
	AUTO_DIR DIR *listing = opendir(git_dir);

	for (struct dirent *entry; (entry = dir_next(listing));)
		if (!strncmp(entry->d_name, "sharedindex.", strlen("sharedindex.")))
			return true;
	return false;
}

/* The file keeps its time, by which git knows the entries that it must compare by content. */
void maker_restat_index(const char *git_dir, size_t id_len, const char *worktree, const char *copy)
{
	AUTO_FREE char *path = path_join(git_dir, "index");
	AUTO_CLOSE int originals = os_open_exact(worktree, OS_LOOKUP | O_DIRECTORY);
	AUTO_CLOSE int copies = os_open_exact(copy, OS_LOOKUP | O_DIRECTORY);
	AUTO_CLOSE int fd = os_open_exact(path, O_RDWR);
	AUTO_INDEX struct index index = { .id_len = id_len };
	AUTO_BUF struct buf text = { 0 };
	struct stat st;
	struct id checksum;

	if (fd < 0 || fstat(fd, &st) < 0 || is_split(git_dir) ||
	    index_read(&index, git_dir, IGNORE_ERROR) < 0 ||
	    file_read_exact(&text, path, INDEX_MAX, IGNORE_ERROR) < 0)
		return;
	for (size_t i = 0; i < index.len; i++)
		restat(text.data + index.entries[i].offset, index.entries[i].name, originals,
		       copies);
	content_checksum(&(struct content){ text.data, .size = text.len - id_len }, &checksum,
			 id_len);
	memcpy(text.data + text.len - id_len, checksum.bytes, id_len);
	fd_write_all(fd, text.data, text.len);
	futimens(fd, (const struct timespec[2]){ { st.st_mtime, 0 }, { st.st_mtime, 0 } });
}
