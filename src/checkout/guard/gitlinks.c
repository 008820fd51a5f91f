#include "checkout/guard/gitlinks.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/dirwatch.h"
#include "base/os.h"
#include "base/path.h"
#include "checkout/git/index.h"
#include "checkout/guard/quarantine.h"
#include "checkout/guard/repos.h"

/* The pauses between polls: at least so long, and so many times as long as the last poll took. */
#define LIST_MS 2000
#define CHECK_MS 20 /* for writes that cause no event, as through a mapping */
#define UNWATCHED_MS 50
#define REST 50

#define MAX_STEP_MS 250
#define MAX_REPOSITORIES 10000
#define SHARE_OF_WATCHES 16

/* What an event calls for. */
enum { DUE_CHECK = 1, DUE_LIST = 2 };

struct watcher {
	struct guard *guard;
	int events;
	json_t *names;	   /* "WATCH NAME", to what an event for that name calls for */
	json_t *indexes;   /* each git directory, to its index's stamp followed by its gitlinks */
	json_t *seen;	   /* the worktrees of this step, as a set */
	struct strv queue; /* the same, in the order of their visits */
	struct strv unlocked; /* the worktrees that locked indexes link, and that are not locked */
	size_t max_names;
	unsigned due;
	bool is_unwatched, is_incomplete, has_repository;
};

/* What changed before its watch began has no event, so a new watch calls for another look. */
static void watch(struct watcher *watcher, const char *dir, const char *names, unsigned due,
		  enum dirwatch_kind kind)
{
	AUTO_STRV struct strv list = { 0 };
	int number = json_object_size(watcher->names) < watcher->max_names
			     ? dirwatch_add(watcher->events, dir, kind)
			     : -1;

	watcher->is_unwatched |= number < 0 && file_exists(dir);
	strv_split(&list, number < 0 ? "" : names, "/");
	STRV_EACH(name, &list) {
		AUTO_FREE char *key = xasprintf("%d %s", number, name);
		json_int_t before = json_integer_value(json_object_get(watcher->names, key));

		watcher->due |= due & ~before;
		json_object_set_new_nocheck(watcher->names, key, json_integer(before | due));
	}
}

/* Any directory on the way could be exchanged for one that was prepared elsewhere. */
static void watch_way(struct watcher *watcher, const char *path)
{
	AUTO_FREE char *dir = path_parent(path);

	if (!guard_agent_writes(watcher->guard, dir))
		return;
	watch_way(watcher, dir);
	watch(watcher, dir, path_base(path), DUE_CHECK, DIRWATCH_NEW_NAMES);
}

static void note_event(void *context, int number, const char *name)
{
	struct watcher *watcher = context;
	AUTO_FREE char *key = xasprintf("%d %s", number, name);

	watcher->due |=
		number == DIRWATCH_OVERFLOW
			? DUE_CHECK | DUE_LIST
			: (unsigned)json_integer_value(json_object_get(watcher->names, key));
}

/* The config says how long ids are, but the agent writes it, so the index is read both ways. */
static json_t *read_gitlinks(const char *git_dir, uint64_t stamp)
{
	json_t *links = json_pack("[I]", (json_int_t)stamp);
	bool is_read = false;

	for (size_t len = SHA1_LEN; len <= SHA256_LEN; len += SHA256_LEN - SHA1_LEN) {
		AUTO_INDEX struct index index = { .id_len = len, .wants_only_gitlinks = true };

		if (index_read(&index, git_dir, IGNORE_ERROR) < 0)
			continue;
		is_read = true;
		for (size_t i = 0; i < index.len; i++)
			if (index_is_gitlink(index.entries[i].mode))
				json_array_append_new(links,
						      json_string_nocheck(index.entries[i].name));
	}
	if (!is_read)
		json_array_append_new(links, json_null());
	return links;
}

static void enqueue(struct watcher *watcher, const char *worktree)
{
	if (watcher->queue.len == MAX_REPOSITORIES) {
		watcher->is_incomplete = true;
	} else if (!json_object_get(watcher->seen, worktree)) {
		json_object_set_new_nocheck(watcher->seen, worktree, json_true());
		strv_add(&watcher->queue, worktree);
	}
}

static void enqueue_links(struct watcher *watcher, struct scan_access *scan, const char *worktree,
			  const char *git_dir, bool is_listing)
{
	AUTO_FREE char *index = path_join(git_dir, "index");
	json_t *known = json_object_get(watcher->indexes, git_dir);

	watch(watcher, git_dir, "index", is_listing ? DUE_LIST : DUE_CHECK, DIRWATCH_NEW_CONTENT);
	uint64_t stamp = file_stamp(index);
	if (!known || (uint64_t)json_integer_value(json_array_get(known, 0)) != stamp) {
		AUTO_CLOSE int fd = os_open_exact(index, OS_READ_FILE);

		/* What is open for writing can change with no sign, so it is never known. */
		bool has_writer = fd >= 0 && os_has_writer(fd);
		known = read_gitlinks(git_dir, has_writer ? 0 : stamp);
		watcher->is_incomplete |= has_writer;
		json_object_set_new_nocheck(watcher->indexes, git_dir, known);
	}
	for (size_t i = 1; i < json_array_size(known) && !scan->guard->stopping; i++) {
		const char *name = json_string_value(json_array_get(known, i));
		AUTO_FREE char *path = name ? path_join(worktree, name) : NULL;
		AUTO_FREE char *real = path ? scan_access_resolve(scan, path, NULL) : NULL;

		watcher->is_incomplete |= !real;
		if (real && guard_agent_writes(scan->guard, real))
			enqueue(watcher, real);
	}
}

/* Goes on through a worktree whose git directory, and the way to that, the plan locks. */
static void list(struct watcher *watcher, struct scan_access *scan, const char *worktree)
{
	const struct guard *guard = scan->guard;
	AUTO_FREE char *entry = path_join(worktree, ".git");
	AUTO_FREE char *git_dir =
		guard_agent_writes(guard, entry) ? xstrdup(entry) : gitdir_of_worktree(worktree);
	AUTO_FREE char *pointer = path_join(git_dir, "commondir");

	if (guard_agent_writes(guard, pointer))
		strv_add(&watcher->unlocked, worktree);
	else
		enqueue_links(watcher, scan, worktree, git_dir, true);
}

static void check(struct watcher *watcher, struct scan_access *scan, const char *worktree)
{
	AUTO_STRV struct strv git_dirs = { 0 };

	watch_way(watcher, worktree);
	watch(watcher, worktree, ".git", DUE_CHECK, DIRWATCH_NEW_CONTENT);
	mem_replace(&scan->planted_in, NULL);
	repos_check_entered(scan, worktree, &git_dirs);
	if (scan->planted_in)
		quarantine_count_try(scan->guard, scan->planted_in, PLANTING_AT_HAND);
	STRV_EACH(dir, &git_dirs) {
		AUTO_FREE char *hooks = path_join(dir, "hooks");

		watcher->has_repository = true;
		watch_way(watcher, hooks);
		watch(watcher, dir, "config/config.worktree/commondir", DUE_CHECK,
		      DIRWATCH_NEW_CONTENT);
		watch(watcher, hooks, REPOS_HOOKS_ON_ENTRY, DUE_CHECK, DIRWATCH_NEW_CONTENT);
	}
	if (git_dirs.len)
		enqueue_links(watcher, scan, worktree, git_dirs.items[0], false);
}

/* Returns when the step is next due, if no event comes first. */
static int64_t take_step(struct watcher *watcher, bool is_listing)
{
	struct guard *guard = watcher->guard;
	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard };
	AUTO_JSON json_t *seen = watcher->seen = json_object();
	uint64_t used_ns = os_thread_time_ns();

	guard->gitlinks_late_from_ms = watcher->is_incomplete ? 0 : clock_now_ms() + MAX_STEP_MS;
	if (is_listing) {
		strv_release(&watcher->unlocked);
		watcher->is_unwatched = watcher->is_incomplete = watcher->has_repository = false;
		watcher->due |= DUE_CHECK;
	}
	STRV_EACH(worktree, is_listing ? &guard->plan->checkouts : &watcher->unlocked)
		enqueue(watcher, worktree);
	for (size_t i = 0; i < watcher->queue.len && !guard->stopping; i++)
		if (is_listing)
			list(watcher, &scan, watcher->queue.items[i]);
		else
			check(watcher, &scan, watcher->queue.items[i]);
	strv_release(&watcher->queue);
	guard->gitlinks_late_from_ms = watcher->is_incomplete ? 0 : INT64_MAX;

	int64_t rest_ms = (int64_t)((os_thread_time_ns() - used_ns) * REST / 1000000);
	int64_t least_ms = is_listing || !watcher->has_repository ? LIST_MS : CHECK_MS;
	if (watcher->is_unwatched)
		least_ms = UNWATCHED_MS;
	else if (is_listing)
		rest_ms *= REST;
	return clock_now_ms() + (rest_ms > least_ms ? rest_ms : least_ms);
}

void gitlinks_run(void *guard)
{
	AUTO_JSON json_t *names = json_object(), *indexes = json_object();
	struct watcher watcher = { guard, dirwatch_open(), names, indexes,
				   .max_names = dirwatch_limit() / SHARE_OF_WATCHES };

	os_prefer_promptness();
	for (int64_t check_ms = 0, list_ms = 0;;) {
		int64_t wait_ms = (check_ms < list_ms ? check_ms : list_ms) - clock_now_ms();

		if (!guard_wait(guard, watcher.events, watcher.due ? 0 : wait_ms))
			break;
		dirwatch_read(watcher.events, note_event, &watcher);
		unsigned due = watcher.due;
		watcher.due = 0;
		if (due & DUE_CHECK || clock_now_ms() >= check_ms)
			check_ms = take_step(&watcher, false);
		if (due & DUE_LIST || clock_now_ms() >= list_ms)
			list_ms = take_step(&watcher, true);
	}
	strv_release(&watcher.unlocked);
}
