/*
 * Asking for each file's status is half of a launch's scan. So a thread does that ahead of the
 * walk, for the files that the last save had, and notes those that are unchanged.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/os.h"
#include "checkout/undo/scan_steps.h"

#define LEAST_ENTRIES 2000

static void look_ahead(void *context)
{
	struct scan_ahead *ahead = context;
	const struct snapshot *cache = ahead->scan->cache;
	AUTO_CLOSE int root = os_open_exact(ahead->scan->undo->root, OS_READ_DIR);
	struct stat st;

	for (size_t i = 0; i < cache->len && !ahead->is_stopped; i++) {
		struct entry *entry = &cache->entries[i];

		if (entry->place == PLACE_GIT && !entry->flags &&
		    fstatat(root, entry->path, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(st.st_mode) && file_stamp_of(&st) == entry->stamp) {
			entry->mtime_ns = os_mtime_ns(&st);
			entry->seen = entry->stamp;
		}
		atomic_store_explicit(&ahead->done, i + 1, memory_order_release);
	}
}

void scan_ahead_start(struct scan_ahead *ahead, const struct tree_scan *scan)
{
	ahead->scan = scan;
	ahead->is_running = scan->saving && !scan_is_mid_run(scan) &&
			    scan->cache->len >= LEAST_ENTRIES &&
			    sysconf(_SC_NPROCESSORS_ONLN) > 1 &&
			    uv_thread_create(&ahead->thread, look_ahead, ahead) == 0;
}

const struct entry *scan_ahead_find(struct scan_ahead *ahead, const char *path)
{
	const struct entry *entry =
		ahead->is_running ? snapshot_find(ahead->scan->cache, path) : NULL;
	size_t done = atomic_load_explicit(&ahead->done, memory_order_acquire);

	return entry && entry < ahead->scan->cache->entries + done && entry->seen ? entry : NULL;
}

void scan_ahead_stop(struct scan_ahead *ahead)
{
	ahead->is_stopped = true;
	if (ahead->is_running)
		uv_thread_join(&ahead->thread);
}
