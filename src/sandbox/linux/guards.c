#include "sandbox/linux/guards.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/path.h"

#define MAX_ATTEMPTS 5

static int mount_on(const struct tree *tree, const struct path_rule *rule, int target)
{
	if (rule->access == ACCESS_HIDDEN)
		return tree_mask(tree, target);
	if (rule->kind == PATH_CONFIG)
		return tree_redirect(tree, target, rule->copy);
	return tree_bind(target, "", TREE_READ_ONLY, target);
}

/* A mount that the host has on the name is no guard, so `force` mounts over that too. */
static int enforce(const struct tree *tree, const struct path_rule *rule, bool force,
		   struct error *err)
{
	for (int attempt = 1;; attempt++) {
		AUTO_CLOSE int target = tree_open(tree->root, rule->path);

		/* What this process cannot reach, the agent cannot either. */
		if (target < 0 &&
		    (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
			return 0;
		if (target >= 0 &&
		    ((!force && tree_is_mount(target)) || mount_on(tree, rule, target) == 0))
			return 0;
		/* ENOENT: the file was replaced once more under our hands. */
		if (errno != ENOENT || attempt == MAX_ATTEMPTS)
			return error_errno(err, "cannot protect %s", rule->path);
	}
}

int guards_add(struct guards *guards, const struct path_rule *rule, struct error *err)
{
	*ARRAY_PUSH(guards->rules, guards->len) = (size_t)(rule - guards->plan->rules);
	return enforce(&guards->tree, rule, true, err);
}

/* Watches the directory of a path, or while that is missing, the nearest one above. */
static bool watch_above(const struct guards *guards, const char *path)
{
	AUTO_FREE char *dir = path_parent(path);

	if (inotify_add_watch(guards->inotify, dir,
			      IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW) >= 0)
		return true;
	return errno != ENOSPC && strcmp(dir, "/") != 0 && watch_above(guards, dir);
}

void guards_watch(struct guards *guards)
{
	guards->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	guards->names = json_object();
	for (size_t i = 0; i < guards->len; i++) {
		AUTO_STRV struct strv parts = { 0 };

		strv_split(&parts, guards->plan->rules[guards->rules[i]].path, "/");
		strv_add(&parts, path_base(guards->plan->rules[guards->rules[i]].path));
		STRV_EACH(part, &parts)
			json_object_set_new_nocheck(guards->names, part, json_true());
	}
}

bool guards_were_touched(struct guards *guards)
{
	_Alignas(struct inotify_event) char events[16 * 1024];
	ssize_t len = read(guards->inotify, events, sizeof(events));

	for (ssize_t at = 0; at < len;) {
		const struct inotify_event *event = (const struct inotify_event *)(events + at);

		/* One without a name says that events were lost, or that a directory is gone. */
		if (!event->len || json_object_get(guards->names, event->name))
			return true;
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return false;
}

int guards_restore(struct guards *guards, struct error *err)
{
	guards->complete = guards->inotify >= 0;
	for (size_t i = 0; i < guards->len; i++) {
		const struct path_rule *rule = &guards->plan->rules[guards->rules[i]];

		guards->complete = guards->complete && watch_above(guards, rule->path);
		if (enforce(&guards->tree, rule, false, err) < 0)
			return -1;
	}
	return 0;
}
