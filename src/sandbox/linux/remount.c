#include "sandbox/linux/remount.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/dirwatch.h"
#include "base/net.h"
#include "base/path.h"
#include "plan/path_rules.h"

#define MAX_ATTEMPTS 5
#define MOUNTS_PER_STEP 16

static int mount_on(const struct tree *tree, const struct path_rule *rule, int target)
{
	if (rule->text)
		return mount_api_show_text(tree, target, rule->text);
	if ((rule->restriction == RESTRICTION_BLANK && rule->access == ACCESS_HIDDEN) ||
	    rule->kind == PATH_REAL_CONFIG)
		return mount_api_mask(tree, target, true);
	if (rule->access == ACCESS_HIDDEN)
		return mount_api_mask(tree, target, false);
	if (rule->kind == PATH_CONFIG)
		return mount_api_redirect(tree, target, rule->copy);
	return mount_api_bind(target, "", TREE_READ_ONLY, target);
}

/*
 * Our capabilities do not let us search a directory of an unmapped group, but the agent owns it and
 * could chmod it. So a directory that blocks the way to a watched path is masked whole.
 */
static int mask_obstacle(const struct tree *tree, const char *path)
{
	AUTO_FREE char *dir = path_blocked_by(path);

	if (!dir || !path_rules_is_writable(tree->plan, dir))
		return 0;
	AUTO_CLOSE int target = mount_api_open(tree->root, dir);
	return mount_api_mask(tree, target, false);
}

/* A mount inherited from the host enforces nothing, so `force` mounts over an existing mount. */
static int enforce(const struct tree *tree, const struct path_rule *rule, bool force,
		   struct error *err)
{
	for (int attempt = 1;; attempt++) {
		AUTO_CLOSE int target = mount_api_open(tree->root, rule->path);

		/* A directory on the way was missing at launch, and a link has taken its place. */
		if (target < 0 && errno == ELOOP) {
			AUTO_FREE char *real = path_real(rule->path);
			target = mount_api_open(tree->root, real);
		}
		if (target < 0) {
			if (file_errno_is_missing() || errno == ELOOP)
				return 0;
			if (errno == EACCES && mask_obstacle(tree, rule->path) == 0)
				return 0;
		} else if ((!force && mount_api_is_mount(target)) ||
			   mount_on(tree, rule, target) == 0) {
			return 0;
		}
		/* ENOENT means that the file was replaced again during this attempt, so retry. */
		if (errno != ENOENT || attempt == MAX_ATTEMPTS)
			return error_errno(err, "cannot protect %s", rule->path);
	}
}

void remount_init(struct remounts *remounts, const struct plan *plan)
{
	*remounts = (struct remounts){ .tree.plan = plan,
				       .is_watched = xcalloc(plan->rule_count, sizeof(bool)),
				       .events = -1,
				       .dirs = json_object() };
}

int remount_add(struct remounts *remounts, const struct path_rule *rule, struct error *err)
{
	if (rule->kind == PATH_REAL_CONFIG) {
		*ARRAY_PUSH(remounts->holds, remounts->hold_count) = (struct hold){ rule, -1 };
		return 0;
	}
	remounts->is_watched[rule - remounts->tree.plan->rules] = true;
	return enforce(&remounts->tree, rule, true, err);
}

int remount_locks(struct remounts *remounts, struct error *err)
{
	const struct plan *plan = remounts->tree.plan;

	net_raise_descriptor_limit();
	for (size_t i = 0; i < remounts->hold_count; i++) {
		struct hold *hold = &remounts->holds[i];
		AUTO_CLOSE int dir = mount_api_open(remounts->tree.root, hold->rule->path);

		hold->fd = openat(dir, ".", O_RDONLY | O_CLOEXEC);
		flock(hold->fd, LOCK_SH | LOCK_NB);
		remounts->is_watched[hold->rule - plan->rules] = true;
	}
	for (size_t i = 0; i < plan->rule_count; i++)
		if (remounts->is_watched[i] && plan->rules[i].locked &&
		    enforce(&remounts->tree, &plan->rules[i], false, err) < 0)
			return -1;
	return 0;
}

void remount_let_go(const struct remounts *remounts)
{
	for (size_t i = 0; i < remounts->hold_count; i++)
		flock(remounts->holds[i].fd, LOCK_UN);
}

/*
 * Any directory on the way can be replaced from outside, so each is watched, from the top down.
 * Those above `previous` have just been, but a parent's failure counts for more than theirs.
 */
static void watch_above(struct remounts *remounts, const char *path, const char *previous)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *dir = xstrndup(path, (size_t)(slash - path));
		bool is_parent = !strchr(slash + 1, '/');
		const char *rest = path_below(previous, dir);

		if (rest && *rest && !is_parent)
			continue;
		int watch = dirwatch_add(remounts->events, dir, DIRWATCH_NEW_NAMES);
		char key[16];

		/* What happens behind a link raises no event here. */
		if (watch < 0 && file_errno_is_missing() && !file_is_link(dir))
			return;
		remounts->unwatched |= watch < 0 && (errno != EACCES || is_parent);
		snprintf(key, sizeof(key), "%d", watch);
		if (watch >= 0)
			json_object_set_new_nocheck(remounts->dirs, key, json_string_nocheck(dir));
	}
}

static void visit_all(struct remounts *remounts)
{
	remounts->left = remounts->tree.plan->rule_count;
}

struct batch {
	struct remounts *remounts;
	json_t *paths; /* a set, so that a flood of events for one name costs one check */
};

static void take_event(void *context, int watch, const char *name)
{
	const struct batch *batch = context;
	struct remounts *remounts = batch->remounts;
	char key[16];

	if (watch == DIRWATCH_OVERFLOW)
		visit_all(remounts);
	snprintf(key, sizeof(key), "%d", watch);
	const char *dir = json_string_value(json_object_get(remounts->dirs, key));
	if (!*name)
		json_object_del(remounts->dirs, key);
	if (!*name || !dir)
		return;

	AUTO_FREE char *path = path_join(dir, name);
	size_t first = path_rules_position(remounts->tree.plan, path);
	if (first < remounts->tree.plan->rule_count &&
	    path_below(remounts->tree.plan->rules[first].path, path))
		json_object_set_new_nocheck(batch->paths, path, json_integer((json_int_t)first));
}

int remount_take_events(struct remounts *remounts, struct error *err)
{
	const struct plan *plan = remounts->tree.plan;
	AUTO_JSON json_t *paths = json_object();

	dirwatch_read(remounts->events, take_event, &(struct batch){ remounts, paths });
	JSON_MEMBERS_EACH(path, index, paths) {
		size_t first = (size_t)json_integer_value(index);

		for (size_t i = first;
		     i < plan->rule_count && path_below(plan->rules[i].path, path); i++) {
			/* What is left of a directory with many rules goes to a round. */
			if (i - first == MOUNTS_PER_STEP) {
				remounts->next = remounts->left ? remounts->next : i;
				visit_all(remounts);
				break;
			}
			if (!remounts->is_watched[i])
				continue;
			if (!path_same(plan->rules[i].path, path))
				watch_above(remounts, plan->rules[i].path, "");
			if (enforce(&remounts->tree, &plan->rules[i], false, err) < 0)
				return -1;
		}
	}
	return 0;
}

void remount_begin_round(struct remounts *remounts)
{
	if (remounts->left)
		return;
	remounts->left = MOUNTS_PER_STEP;
	if (remounts->events < 0 || remounts->unwatched)
		visit_all(remounts);
	if (remounts->events < 0)
		remounts->events = dirwatch_open();
	remounts->unwatched = false;
}

int remount_step(struct remounts *remounts, struct error *err)
{
	const char *previous = "";

	for (int done = 0; remounts->left && done < MOUNTS_PER_STEP; remounts->left--) {
		size_t i = remounts->next;

		remounts->next = (i + 1) % remounts->tree.plan->rule_count;
		if (!remounts->is_watched[i])
			continue;
		done++;
		const struct path_rule *rule = &remounts->tree.plan->rules[i];
		watch_above(remounts, rule->path, previous);
		previous = rule->path;
		if (enforce(&remounts->tree, rule, false, err) < 0)
			return -1;
	}
	return 0;
}

int remount_lock(const struct remounts *remounts, const char *dir, struct error *err)
{
	AUTO_FREE char *above = path_parent(dir);
	AUTO_CLOSE int parent = mount_api_open(remounts->tree.root, above);

	if (parent >= 0 && !mount_api_is_mount(parent))
		mount_api_bind(parent, "", TREE_WRITABLE, parent);
	return enforce(&remounts->tree,
		       &(struct path_rule){ .path = (char *)dir, .access = ACCESS_READ }, false,
		       err);
}
