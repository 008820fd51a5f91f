#include "gitguard/tripwire.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dirwatch.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "gitguard/configs.h"
#include "gitguard/elsewhere.h"
#include "gitguard/findings.h"
#include "gitguard/quarantine.h"
#include "gitguard/repos.h"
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

struct wired_dir {
	char *path;
	enum role role;
	struct strv absent; /* must not appear */
	char *config;	    /* may appear, but must not run commands; or NULL */
	int watch;
	bool due, config_due;
};

struct watcher {
	struct tripwire *wire;
	struct guard *guard;
	int events;
	json_t *by_watch; /* a watch's number, to the index of its directory */
	size_t max_dirs;
	size_t next_config;
	struct {
		size_t dir;
		char *name;
	} names[MAX_NAMES_AT_ONCE];
	size_t name_count;
};

static struct wired_dir *add_dir(struct tripwire *wire, const char *path, enum role role)
{
	struct wired_dir *dir = ARRAY_PUSH(wire->dirs, wire->count);

	*dir = (struct wired_dir){ .path = xstrdup(path), .role = role, .watch = -1 };
	return dir;
}

void tripwire_init(struct tripwire *wire, struct pass *pass)
{
	const struct plan *plan = pass->guard->plan;
	AUTO_JSON json_t *by_path = json_object();

	*wire = (struct tripwire){ 0 };
	/*
	 * Seatbelt refuses to create them, so there one that appears should be the user's own. It
	 * is reported in case the file system takes for that name a spelling that Seatbelt does
	 * not.
	 */
	if (plan->platform != PLATFORM_LINUX) {
		for (size_t i = 1; i < plan->rule_count; i++)
			if (plan->rules[i].locked && !pass_may_exist(pass, plan->rules[i].path))
				strv_add(&wire->restricted, plan->rules[i].path);
		return;
	}
	STRV_EACH(git_dir, &plan->git_dirs) {
		AUTO_FREE char *config = path_join(git_dir, "config.worktree");

		json_object_set_new_nocheck(by_path, git_dir,
					    json_integer((json_int_t)wire->count));
		add_dir(wire, git_dir, ROLE_GIT_DIR)->config =
			path_rules_is_writable(plan, config) ? mem_take(&config) : NULL;
	}
	for (size_t i = 1; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (!(rule->locked || path_rules_can_be_created(plan, rule)) ||
		    pass_may_exist(pass, rule->path))
			continue;
		if (!rule->locked) {
			strv_add(&wire->restricted, rule->path);
			continue;
		}
		AUTO_FREE char *parent = path_parent(rule->path);
		const json_t *index = json_object_get(by_path, parent);
		if (!index)
			json_object_set_new_nocheck(by_path, parent,
						    json_integer((json_int_t)wire->count));
		struct wired_dir *dir = index ? &wire->dirs[json_integer_value(index)]
					      : add_dir(wire, parent, ROLE_PARENT);
		strv_add(&dir->absent, rule->path);
	}
}

bool tripwire_check_moved(const struct guard *guard)
{
	const struct anchor *anchor = anchors_moved(guard);

	if (!anchor || guard->tally->ended_run)
		return anchor;
	AUTO_FREE char *now = os_path_of(anchor->fd);
	guard_end_run(guard);
	findings_add(guard, anchor->at_launch,
		     "the run was ended: %s was %s%s, and the sandbox's rules name its old place; "
		     "start projbox again",
		     anchor->at_launch, now ? "moved to " : "removed", now ? now : "");
	return true;
}

/* If a link has appeared on the way to path, it is the link that must go. */
static void trip(struct pass *pass, const char *path)
{
	AUTO_STRV struct strv links = { 0 };
	struct error ignored;

	guard_end_run(pass->guard);
	free(path_resolve(path, &links, &ignored));
	if (links.len)
		path = links.items[0];
	AUTO_FREE char *renamed = quarantine_rename(pass, path, NULL);
	AUTO_FREE char *command = renamed ? quarantine_store(pass, renamed, path) : NULL;
	AUTO_FREE char *dir = path_parent(path);
	findings_add_in(pass->guard, dir, path,
			"the run was ended: %s appeared, which programs outside would obey%s%s",
			path, command ? ", and was moved aside; " QUARANTINE_RESTORE : "",
			command ? command : "");
}

static void check_absent(struct pass *pass, const struct wired_dir *dir)
{
	STRV_EACH(at_launch, &dir->absent) {
		AUTO_FREE char *path = anchors_now(pass->guard, at_launch);

		if (pass_may_exist(pass, path))
			trip(pass, path);
	}
}

static void check_config(struct pass *pass, const struct wired_dir *dir)
{
	AUTO_FREE char *config = dir->config ? anchors_now(pass->guard, dir->config) : NULL;

	if (config && configs_is_armed(pass, config))
		trip(pass, config);
}

void tripwire_check(const struct tripwire *wire, struct pass *pass)
{
	for (size_t i = 0; i < wire->count; i++) {
		check_absent(pass, &wire->dirs[i]);
		check_config(pass, &wire->dirs[i]);
	}
}

void tripwire_report(const struct tripwire *wire, struct pass *pass)
{
	STRV_EACH(at_launch, &wire->restricted) {
		AUTO_FREE char *path = anchors_now(pass->guard, at_launch);
		AUTO_FREE char *word = text_shell_word(path);
		const struct path_rule *rule = path_rules_governing(pass->guard->plan, at_launch);
		AUTO_FREE char *why = rule->locked
					      ? xstrdup("and programs outside would obey it")
					      : xasprintf("which '%s' cannot prevent", rule->rule);

		if (pass_may_exist(pass, path))
			findings_add(
				pass->guard, path,
				"%s was created during the run, %s; if that was not you: rm -r %s",
				path, why, word);
	}
}

static void watch(struct watcher *watcher, size_t index)
{
	struct wired_dir *dir = &watcher->wire->dirs[index];
	char key[16];

	dir->due = true;
	dir->watch = dirwatch_add(watcher->events, dir->path, DIRWATCH_NEW_CONTENT);
	snprintf(key, sizeof(key), "%d", dir->watch);
	if (dir->watch >= 0)
		json_object_set_new_nocheck(watcher->by_watch, key,
					    json_integer((json_int_t)index));
}

/* git makes a worktree's directory first and fills it next, so each new one is watched in turn. */
static void watch_below(struct watcher *watcher, const char *parent, const char *name,
			enum role role)
{
	AUTO_FREE char *path = path_join(parent, name);
	struct tripwire *wire = watcher->wire;

	if (wire->count == watcher->max_dirs || !guard_agent_writes(watcher->guard, path) ||
	    !file_is_dir(path))
		return;
	add_dir(wire, path, role);
	/* One that is locked from the launch has its watch already. */
	int number = dirwatch_add(watcher->events, path, DIRWATCH_NEW_CONTENT);
	AUTO_FREE char *key = xasprintf("%d", number);
	if (!json_object_get(watcher->by_watch, key))
		watch(watcher, wire->count - 1);

	AUTO_DIR DIR *listing = role == ROLE_WORKTREES ? opendir(path) : NULL;
	struct dirent *entry;
	for (size_t i = 0; i < MAX_NEW_WORKTREES && (entry = dir_next(listing)); i++)
		watch_below(watcher, path, entry->d_name, ROLE_NEW_WORKTREE);
}

static void note_event(void *context, int number, const char *name)
{
	struct watcher *watcher = context;
	struct tripwire *wire = watcher->wire;
	char key[16];

	for (size_t i = 0; number == DIRWATCH_OVERFLOW && i < wire->count; i++)
		wire->dirs[i].due = true;
	snprintf(key, sizeof(key), "%d", number);
	const json_t *found = json_object_get(watcher->by_watch, key);
	if (!found)
		return;
	size_t index = (size_t)json_integer_value(found);
	wire->dirs[index].due = true;
	if (!*name) {
		wire->dirs[index].watch = -1;
	} else if (watcher->name_count < MAX_NAMES_AT_ONCE) {
		watcher->names[watcher->name_count].dir = index;
		watcher->names[watcher->name_count++].name = xstrdup(name);
	}
}

static void take_names(struct watcher *watcher, struct pass *pass)
{
	for (size_t i = 0; i < watcher->name_count; i++) {
		const struct wired_dir *dir = &watcher->wire->dirs[watcher->names[i].dir];
		AUTO_FREE char *name = watcher->names[i].name;
		const char *path = dir->path;
		enum role role = dir->role;

		if (role == ROLE_GIT_DIR)
			repos_check_new_entry(pass, path, name);
		if (role == ROLE_GIT_DIR && !strcmp(name, "worktrees"))
			watch_below(watcher, path, name, ROLE_WORKTREES);
		if (role == ROLE_WORKTREES)
			watch_below(watcher, path, name, ROLE_NEW_WORKTREE);
	}
	watcher->name_count = 0;
}

static void check_due(struct tripwire *wire, struct pass *pass)
{
	for (size_t i = 0; i < wire->count && !pass->guard->tally->ended_run; i++) {
		if (!wire->dirs[i].due)
			continue;
		wire->dirs[i].due = false;
		wire->dirs[i].config_due = wire->dirs[i].config != NULL;
		check_absent(pass, &wire->dirs[i]);
		if (wire->dirs[i].role == ROLE_NEW_WORKTREE)
			elsewhere_lock(pass->guard, wire->dirs[i].path);
	}
}

/* Parsing is the slow part, so the files take turns, one between two looks at the events. */
static bool check_next_config(struct watcher *watcher, struct pass *pass)
{
	struct tripwire *wire = watcher->wire;

	for (size_t i = 0; i < wire->count; i++) {
		struct wired_dir *dir = &wire->dirs[watcher->next_config++ % wire->count];

		if (dir->config_due) {
			dir->config_due = false;
			check_config(pass, dir);
			return true;
		}
	}
	return false;
}

/*
 * A parent that is no git directory can be missing, or be replaced from outside, so it is watched
 * anew on each tick. Returns whether every locked name has a watch.
 */
static bool tick(struct watcher *watcher)
{
	struct tripwire *wire = watcher->wire;
	bool complete = true;

	if (watcher->events < 0 && wire->count)
		watcher->events = dirwatch_open();
	for (size_t i = 0; i < wire->count; i++) {
		enum role role = wire->dirs[i].role;

		if (role > ROLE_GIT_DIR || (role == ROLE_GIT_DIR && wire->dirs[i].watch >= 0))
			continue;
		watch(watcher, i);
		if (wire->dirs[i].watch < 0)
			complete = false;
		else if (role == ROLE_GIT_DIR)
			watch_below(watcher, wire->dirs[i].path, "worktrees", ROLE_WORKTREES);
	}
	return complete;
}

void tripwire_run(struct tripwire *wire, struct guard *guard, int stop)
{
	AUTO_JSON json_t *by_watch = json_object();
	struct watcher watcher = { .wire = wire,
				   .guard = guard,
				   .events = -1,
				   .by_watch = by_watch,
				   .max_dirs = 2 * wire->count + MAX_NEW_WORKTREES };
	int64_t tick_due_ms = 0;

	for (bool busy = false;;) {
		struct pollfd inputs[] = { { .fd = stop, .events = POLLIN },
					   { .fd = watcher.events, .events = POLLIN } };
		int64_t wait_ms = tick_due_ms - (int64_t)(uv_hrtime() / 1000000);
		AUTO_PASS struct pass pass = { .guard = guard };

		poll(inputs, ARRAY_LEN(inputs), wait_ms > 0 && !busy ? (int)wait_ms : 0);
		if (inputs[0].revents)
			return;
		dirwatch_read(watcher.events, note_event, &watcher);
		int64_t now_ms = (int64_t)(uv_hrtime() / 1000000);
		if (now_ms >= tick_due_ms)
			tick_due_ms = now_ms + (tick(&watcher) ? TICK_MS : UNWATCHED_TICK_MS);
		if (tripwire_check_moved(guard) || guard->tally->ended_run)
			return;
		check_due(wire, &pass);
		take_names(&watcher, &pass);
		check_due(wire, &pass);
		busy = check_next_config(&watcher, &pass);
	}
}
