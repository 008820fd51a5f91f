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
	bool due;
};

struct watcher {
	struct missing_locks *locks;
	struct guard *guard;
	int events;
	size_t max_dirs;
	int64_t tick_due_ms;
	struct {
		size_t dir;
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
	AUTO_JSON json_t *by_path = json_object();

	*locks = (struct missing_locks){ 0 };
	/*
	 * Seatbelt refuses to create them, so there one that appears should be the user's own. It
	 * is reported in case the file system takes for that name a spelling that Seatbelt does
	 * not.
	 */
	if (plan->platform != PLATFORM_LINUX) {
		for (size_t i = 1; i < plan->rule_count; i++)
			if (plan->rules[i].locked &&
			    !scan_access_may_exist(scan, plan->rules[i].path))
				strv_add(&locks->restricted, plan->rules[i].path);
		return;
	}
	for (size_t i = 0; i < links->count; i++) {
		json_object_set_new_nocheck(by_path, links->dirs[i].git_dir,
					    json_integer((json_int_t)i));
		add_dir(locks, links->dirs[i].git_dir, ROLE_GIT_DIR)->links = &links->dirs[i];
	}
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (!(rule->locked || path_rules_can_be_created(plan, rule)) ||
		    rule->kind != PATH_PLAIN || scan_access_may_exist(scan, rule->path))
			continue;
		if (!rule->locked) {
			strv_add(&locks->restricted, rule->path);
			continue;
		}
		AUTO_FREE char *parent = path_parent(rule->path);
		const json_t *index = json_object_get(by_path, parent);
		if (!index)
			json_object_set_new_nocheck(by_path, parent,
						    json_integer((json_int_t)locks->count));
		struct lock_dir *dir = index ? &locks->dirs[json_integer_value(index)]
					     : add_dir(locks, parent, ROLE_PARENT);
		strv_add(&dir->absent, rule->path);
	}
}

bool missing_locks_check_moved(const struct guard *guard)
{
	for (size_t i = 0; i < guard->root_count; i++) {
		const char *at_launch = guard->roots[i].at_launch;
		AUTO_FREE char *now = os_path_of(guard->roots[i].fd);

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

static void watch(const struct watcher *watcher, struct lock_dir *dir)
{
	dir->due = true;
	dir->watch = dirwatch_add(watcher->events, dir->path, DIRWATCH_NEW_CONTENT);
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

	for (size_t i = 0; i < watcher->locks->count; i++) {
		struct lock_dir *dir = &watcher->locks->dirs[i];

		dir->due |= number == DIRWATCH_OVERFLOW || number == dir->watch;
		if (number == DIRWATCH_OVERFLOW || number != dir->watch)
			continue;
		if (!*name) {
			dir->watch = -1;
		} else if (watcher->name_count < MAX_NAMES_AT_ONCE) {
			watcher->names[watcher->name_count].dir = i;
			watcher->names[watcher->name_count++].name = xstrdup(name);
		}
	}
}

static void take_names(struct watcher *watcher, struct scan_access *scan)
{
	for (size_t i = 0; i < watcher->name_count; i++) {
		const struct lock_dir *dir = &watcher->locks->dirs[watcher->names[i].dir];
		AUTO_FREE char *name = watcher->names[i].name;
		const char *path = dir->path;
		enum role role = dir->role;

		if (role == ROLE_GIT_DIR)
			repos_check_new_entry(scan, path, name);
		if (role == ROLE_GIT_DIR && !strcmp(name, "worktrees"))
			watch_below(watcher, path, name, ROLE_WORKTREES);
		if (role == ROLE_WORKTREES)
			watch_below(watcher, path, name, ROLE_NEW_WORKTREE);
	}
	watcher->name_count = 0;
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
			outside_worktrees_lock(scan->guard, dir->path);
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
		enum role role = locks->dirs[i].role;

		if (role > ROLE_GIT_DIR || (role == ROLE_GIT_DIR && locks->dirs[i].watch >= 0 &&
					    !locks->dirs[i].links->is_gone))
			continue;
		watch(watcher, &locks->dirs[i]);
		if (locks->dirs[i].watch < 0)
			complete &= role == ROLE_GIT_DIR && locks->dirs[i].links->is_gone;
		else if (role == ROLE_GIT_DIR)
			watch_below(watcher, locks->dirs[i].path, "worktrees", ROLE_WORKTREES);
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

		dirwatch_read(watcher.events, note_event, &watcher);
		int64_t now_ms = clock_now_ms();
		if (now_ms >= watcher.tick_due_ms)
			watcher.tick_due_ms =
				now_ms + (tick(&watcher) ? TICK_MS : UNWATCHED_TICK_MS);
		if (missing_locks_check_moved(guard))
			return;
		check_due(&watcher, &scan);
		take_names(&watcher, &scan);
		check_due(&watcher, &scan);
	}
}
