#include "checkout/guard/missing_locks.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/dirwatch.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/outside_worktrees.h"
#include "checkout/guard/quarantine.h"
#include "checkout/guard/replaced_config.h"
#include "checkout/guard/repos.h"
#include "plan/path_rules.h"

#define TICK_MS 500
#define UNWATCHED_TICK_MS 50

/* Past these, the sweep finds the links and the worktrees. */
#define MAX_NAMES_AT_ONCE 64
#define MAX_NEW_WORKTREES 256

enum role {
	ROLE_PARENT,	   /* of locked names that are missing */
	ROLE_GIT_DIR,	   /* the same, and a locked git directory */
	ROLE_WORKTREES,	   /* the `worktrees` of one */
	ROLE_NEW_WORKTREE, /* an entry of that, which may turn out to be the user's */
};

struct lock_dir {
	char *path;
	enum role role;
	struct strv absent;	  /* must not appear */
	struct linked_dir *links; /* of a git directory */
	int watch;
	bool is_watched; /* for certain; any event may be the last of its watch */
	bool due;
};

struct watcher {
	struct missing_locks *locks;
	struct guard *guard;
	int events;
	size_t max_dirs;
	int64_t tick_due_ms;
	bool fired[1 << 12]; /* by watch number; where two share a slot, both are examined */
	struct {
		int watch;
		char *name;
	} names[MAX_NAMES_AT_ONCE];
	size_t name_count;
};

static struct lock_dir *add_dir(struct missing_locks *locks, const char *path, enum role role)
{
	struct lock_dir *dir = ARRAY_PUSH(locks->dirs, locks->count);

	*dir = (struct lock_dir){ .path = xstrdup(path), .role = role, .watch = -1 };
	return dir;
}

void missing_locks_init(struct missing_locks *locks, struct config_links *links,
			struct scan_access *scan)
{
	const struct plan *plan = scan->guard->plan;

	for (size_t i = 0; i < links->count; i++)
		add_dir(locks, links->dirs[i].git_dir, ROLE_GIT_DIR)->links = &links->dirs[i];
	mem_sort(locks->dirs, locks->count, sizeof(*locks->dirs));
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (!(rule->locked || path_rules_can_be_created(plan, rule)) ||
		    rule->kind != PATH_PLAIN || scan_access_may_exist(scan, rule->path))
			continue;
		/*
		 * Seatbelt refuses to create a locked name, so one that appears should be the
		 * user's own, unless the file system knows a spelling of it that Seatbelt does not.
		 */
		if (!rule->locked || plan->platform != PLATFORM_LINUX) {
			strv_add(&locks->restricted, rule->path);
			continue;
		}
		AUTO_FREE char *parent = path_parent(rule->path);
		struct lock_dir *dir = mem_find(locks->dirs, links->count, sizeof(*dir), parent);
		if (!dir)
			dir = add_dir(locks, parent, ROLE_PARENT);
		strv_add(&dir->absent, rule->path);
	}
}

bool missing_locks_check_moved(const struct guard *guard)
{
	for (size_t i = 0; i < guard->roots.len; i++) {
		const char *at_launch = guard->plan->checkouts.items[i];
		AUTO_FREE char *now = os_path_of(guard->root_fds[i]);

		if (now && path_same(now, at_launch))
			continue;
		if (guard->tally->ended_run)
			return true;
		guard_end_run(guard);
		findings_add(guard, at_launch,
			     "the run was ended: %s was %s%s, and the sandbox's rules name its "
			     "old place; start projbox again",
			     at_launch, now ? "moved to " : "removed", now ? now : "");
		return true;
	}
	return false;
}

/* If a link has appeared on the way to path, it is the link that must go. */
static void trip(struct scan_access *scan, const char *path)
{
	AUTO_STRV struct strv links = { 0 };

	guard_end_run(scan->guard);
	free(path_resolve(path, &links, IGNORE_ERROR));
	if (links.len)
		path = links.items[0];
	AUTO_FREE char *renamed = quarantine_rename(scan, path, NULL);
	AUTO_FREE char *command = renamed ? quarantine_store(scan, renamed, path) : NULL;
	AUTO_FREE char *dir = path_parent(path);
	findings_add_in(scan->guard, dir, path,
			"the run was ended: %s appeared, which programs outside would obey%s%s",
			path, command ? ", and was moved aside; " QUARANTINE_RESTORE : "",
			command ? command : "");
}

static void check_absent(struct scan_access *scan, const struct lock_dir *dir)
{
	STRV_EACH(at_launch, &dir->absent) {
		AUTO_FREE char *path = roots_now(scan->guard, at_launch);

		if (scan_access_may_exist(scan, path))
			trip(scan, path);
	}
}

void missing_locks_check(const struct missing_locks *locks, struct scan_access *scan)
{
	for (size_t i = 0; i < locks->count; i++)
		check_absent(scan, &locks->dirs[i]);
}

void missing_locks_report(const struct missing_locks *locks, struct scan_access *scan)
{
	STRV_EACH(at_launch, &locks->restricted) {
		AUTO_FREE char *path = roots_now(scan->guard, at_launch);
		AUTO_FREE char *word = text_shell_word(path);
		const struct path_rule *rule = path_rules_governing(scan->guard->plan, at_launch);
		AUTO_FREE char *why = rule->locked
					      ? xstrdup("and programs outside would obey it")
					      : xasprintf("which '%s' cannot prevent", rule->rule);

		if (scan_access_may_exist(scan, path))
			findings_add(
				scan->guard, path,
				"%s was created during the run, %s; if that was not you: rm -r %s",
				path, why, word);
	}
}

/* If this fails, as when the agent has closed the directory, an earlier watch still counts. */
static void watch(const struct watcher *watcher, struct lock_dir *dir)
{
	int number = dirwatch_add(watcher->events, dir->path, DIRWATCH_NEW_CONTENT);

	dir->due = true;
	dir->is_watched = number >= 0;
	if (dir->is_watched)
		dir->watch = number;
}

/* git makes a worktree's directory first and fills it next, so each new one is watched in turn. */
static void watch_below(struct watcher *watcher, const char *parent, const char *name,
			enum role role)
{
	AUTO_FREE char *path = path_join(parent, name);
	struct missing_locks *locks = watcher->locks;

	if (locks->count == watcher->max_dirs || !guard_agent_writes(watcher->guard, path) ||
	    !file_is_dir(path))
		return;
	watch(watcher, add_dir(locks, path, role));

	AUTO_DIR DIR *listing = role == ROLE_WORKTREES ? opendir(path) : NULL;
	struct dirent *entry;
	for (size_t i = 0; i < MAX_NEW_WORKTREES && (entry = dir_next(listing)); i++)
		watch_below(watcher, path, entry->d_name, ROLE_NEW_WORKTREE);
}

static void note_event(void *context, int number, const char *name)
{
	struct watcher *watcher = context;

	if (number == DIRWATCH_OVERFLOW)
		memset(watcher->fired, true, sizeof(watcher->fired));
	else
		watcher->fired[(size_t)number % sizeof(watcher->fired)] = true;
	if (*name && watcher->name_count < MAX_NAMES_AT_ONCE) {
		watcher->names[watcher->name_count].watch = number;
		watcher->names[watcher->name_count++].name = xstrdup(name);
	}
}

static void read_events(struct watcher *watcher)
{
	memset(watcher->fired, false, sizeof(watcher->fired));
	dirwatch_read(watcher->events, note_event, watcher);
	for (size_t i = 0; i < watcher->locks->count; i++) {
		struct lock_dir *dir = &watcher->locks->dirs[i];

		if (watcher->fired[(size_t)dir->watch % sizeof(watcher->fired)]) {
			dir->due = true;
			dir->is_watched = false;
		}
	}
}

static void take_name(struct watcher *watcher, struct scan_access *scan, int number,
		      const char *name)
{
	for (size_t i = 0, count = watcher->locks->count; i < count; i++) {
		const struct lock_dir *dir = &watcher->locks->dirs[i];

		if (dir->watch == number && dir->role == ROLE_WORKTREES) {
			watch_below(watcher, dir->path, name, ROLE_NEW_WORKTREE);
		} else if (dir->watch == number && dir->role == ROLE_GIT_DIR) {
			repos_check_new_entry(scan, dir->path, name);
			if (!strcmp(name, "worktrees"))
				watch_below(watcher, dir->path, name, ROLE_WORKTREES);
		}
	}
}

/* A config that is not yet behind its link again stays due, and the next tick comes sooner. */
static void check_due(struct watcher *watcher, struct scan_access *scan)
{
	int64_t soon_ms = clock_now_ms() + UNWATCHED_TICK_MS;

	for (size_t i = 0; i < watcher->locks->count; i++) {
		struct lock_dir *dir = &watcher->locks->dirs[i];

		if (!dir->due)
			continue;
		check_absent(scan, dir);
		if (dir->role == ROLE_NEW_WORKTREE)
			outside_worktrees_ask(dir->path, true);
		dir->due = dir->links && replaced_config_check(dir->links, scan);
		if (dir->due && watcher->tick_due_ms > soon_ms)
			watcher->tick_due_ms = soon_ms;
	}
}

/*
 * A parent that is no git directory can be missing, or be replaced from outside, so it is watched
 * anew on each tick. So is a git directory that was removed, whose watch our descriptor keeps.
 * Returns whether every locked name has a watch.
 */
static bool tick(struct watcher *watcher)
{
	struct missing_locks *locks = watcher->locks;
	bool complete = true;

	if (watcher->events < 0 && locks->count)
		watcher->events = dirwatch_open();
	for (size_t i = 0; i < locks->count; i++) {
		struct lock_dir *dir = &locks->dirs[i];
		bool is_gone = dir->links && dir->links->is_gone;
		int before = dir->watch;

		if (dir->role > ROLE_GIT_DIR || (dir->links && dir->is_watched && !is_gone))
			continue;
		watch(watcher, dir);
		complete &= dir->is_watched || is_gone;
		if (dir->links && dir->watch != before)
			watch_below(watcher, dir->path, "worktrees", ROLE_WORKTREES);
	}
	return complete;
}

void missing_locks_run(struct missing_locks *locks, struct guard *guard)
{
	struct watcher watcher = { .locks = locks,
				   .guard = guard,
				   .events = -1,
				   .max_dirs = 2 * locks->count + MAX_NEW_WORKTREES };

	while (guard_wait(guard, watcher.events, watcher.tick_due_ms - clock_now_ms())) {
		AUTO_SCAN_ACCESS struct scan_access scan = { .guard = guard };

		read_events(&watcher);
		int64_t now_ms = clock_now_ms();
		if (now_ms >= watcher.tick_due_ms)
			watcher.tick_due_ms =
				now_ms + (tick(&watcher) ? TICK_MS : UNWATCHED_TICK_MS);
		if (missing_locks_check_moved(guard))
			return;
		check_due(&watcher, &scan);
		for (size_t i = 0; i < watcher.name_count; i++) {
			take_name(&watcher, &scan, watcher.names[i].watch, watcher.names[i].name);
			free(watcher.names[i].name);
		}
		watcher.name_count = 0;
		check_due(&watcher, &scan);
	}
}
