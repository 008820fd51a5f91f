/*
 * The new tree starts as a read-only copy of the host's. The plan's rules are then applied from
 * the top down, each taking what it needs from the host's tree, which stays intact until the end.
 */
#include "sandbox/linux/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"
#include "plan/overlays.h"
#include "policy/clone.h"
#include "sandbox/linux/limits.h"
#include "sandbox/linux/overlay.h"
#include "sandbox/linux/sockets.h"
#include "sandbox/linux/special.h"

struct builder {
	struct remounts *remounts;
	const struct plan *plan;
	const struct tree *tree;
	int host;
	struct strv covers; /* directories to rebuild without their hidden entries */
	bool *left_out;	    /* for each rule, whether a cover enforces it */
	struct strv sealed; /* empty directories to make read-only once they are filled */
	size_t empty_count;
	struct overlay_jobs overlays;
};

/* Opens a mount point, creating it if it is missing, which happens only in our own tmpfs. */
static int mount_point(const struct tree *tree, const char *path, bool directory)
{
	int fd = mount_api_open(tree->root, path);

	if (fd >= 0 || errno != ENOENT)
		return fd;
	AUTO_FREE char *above = path_parent(path);
	AUTO_CLOSE int parent = mount_point(tree, above, true);
	if (parent < 0)
		return -1;
	const char *name = path_base(path);
	int made =
		directory ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0444, 0);
	if (made < 0)
		return -1;
	return mount_api_open(tree->root, path);
}

/* All such directories share two file systems, since making one takes longer than a bind mount. */
static int mount_empty(struct builder *builder, const char *path, bool writable)
{
	AUTO_CLOSE int target = mount_point(builder->tree, path, true);
	AUTO_FREE char *name = xasprintf("empty-%zu", builder->empty_count++);
	int tmpfs = writable ? builder->tree->scratch : builder->tree->masks;
	mode_t mode = 0755;

	if (writable)
		mode = path_same(path, builder->plan->runtime_dir) ? 0700 : 01777;
	else
		strv_add(&builder->sealed, path);
	if (target < 0 || mkdirat(tmpfs, name, mode) < 0)
		return -1;
	return mount_api_bind(tmpfs, name, TREE_WRITABLE, target);
}

static int make_link(const struct tree *tree, const char *path, const char *to)
{
	AUTO_FREE char *above = path_parent(path);
	AUTO_CLOSE int parent = mount_point(tree, above, true);

	return parent < 0 ? -1 : symlinkat(to, parent, path_base(path));
}

/* Bind-mounts a host path at the same path in the sandbox. A missing one is skipped. */
static int show(const struct builder *builder, const char *path, unsigned attributes)
{
	AUTO_CLOSE int source = mount_api_open(builder->host, path);
	struct stat st;

	if (source < 0)
		return file_errno_is_missing() ? 0 : -1;
	if (fstat(source, &st) < 0)
		return -1;
	if (S_ISLNK(st.st_mode)) {
		char to[PATH_MAX] = "";

		if (readlinkat(source, "", to, sizeof(to) - 1) < 0)
			return -1;
		return make_link(builder->tree, path, to) < 0 && errno != EEXIST ? -1 : 0;
	}
	AUTO_CLOSE int target = mount_point(builder->tree, path, S_ISDIR(st.st_mode));
	if (target >= 0 && S_ISSOCK(st.st_mode) && sockets_is_followed(builder->plan, path))
		return 0;
	return mount_api_bind(source, "", attributes, target);
}

static bool is_host_path(const struct path_rule *rule, enum access access)
{
	return rule->kind != PATH_SCRATCH && rule->access == access;
}

/*
 * In the home, a path is hidden by a cover: a tmpfs over its directory, with every other entry
 * bind-mounted back. Unlike a mount over the path, that also hides a secret that is created or
 * replaced later. Returns the directory to cover, or NULL.
 */
static char *cover_for(const struct builder *builder, const struct path_rule *rule)
{
	const struct plan *plan = builder->plan;

	if (rule->access != ACCESS_HIDDEN || rule->restriction == RESTRICTION_HOME)
		return NULL;
	const struct path_rule *enclosing = path_rules_enclosing(plan, rule);
	AUTO_FREE char *dir = path_parent(rule->path);
	if (!is_host_path(enclosing, ACCESS_READ))
		return NULL;
	for (const struct path_rule *up = enclosing; up; up = path_rules_enclosing(plan, up))
		if (is_host_path(up, ACCESS_WRITE))
			return NULL;
	while (strcmp(dir, "/") != 0 && !strv_has(&builder->covers, dir) && !file_is_dir(dir))
		mem_replace(&dir, path_parent(dir));
	if (!path_below(dir, plan->home) || !path_below(dir, enclosing->path) || !strcmp(dir, "/"))
		return NULL;
	return mem_take(&dir);
}

/*
 * A home has hundreds of entries, so each takes only two system calls, by name, with the cover as
 * the working directory. That is safe from symlink races because the agent cannot write here.
 */
static int show_entry(const struct builder *builder, const char *path, const struct dirent *entry)
{
	if (entry->d_type != DT_DIR && entry->d_type != DT_REG)
		return show(builder, path, TREE_READ_ONLY);
	if ((entry->d_type == DT_DIR ? mkdir(entry->d_name, 0755)
				     : mknod(entry->d_name, S_IFREG | 0444, 0)) < 0)
		return -1;
	return (int)syscall(SYS_mount, path, entry->d_name, NULL, MS_BIND | MS_REC, NULL);
}

static int cover(struct builder *builder, const char *dir)
{
	AUTO_DIR DIR *listing = opendir(dir);

	if (mount_empty(builder, dir, false) < 0)
		return -1;
	AUTO_CLOSE int mount = mount_api_open(builder->tree->root, dir);
	if (mount < 0 || fchdir(mount) < 0)
		return -1;
	for (struct dirent *entry; (entry = dir_next(listing));) {
		AUTO_FREE char *path = path_join(dir, entry->d_name);

		if (entry->d_type == DT_FIFO ||
		    (entry->d_type == DT_SOCK && !path_below_any(path, &builder->plan->sockets)))
			continue;
		/* An entry with a rule or a cover of its own is handled when its turn comes. */
		if (path_same(path_rules_governing(builder->plan, path)->path, path) ||
		    strv_has(&builder->covers, path))
			continue;
		/* An entry that cannot be shown, such as a dead network mount, is merely empty. */
		if (show_entry(builder, path, entry) < 0 && (errno == ENOSPC || errno == ENOMEM))
			return -1;
	}
	/* The cover itself has yet to take the mount points of the rules below it. */
	if (mount_api_change(mount, TREE_READ_ONLY, 0, AT_RECURSIVE) < 0)
		return -1;
	return mount_api_change(mount, 0, MOUNT_ATTR_RDONLY, 0);
}

/*
 * Renaming an ancestor would move a protected path to a name that the next launch does not protect.
 * The kernel refuses to rename a directory that is a mount point anywhere in the namespace, so each
 * ancestor gets a mount. Those go on a first bind mount of the writable root, which a second one
 * then covers: in the visible one they would make renames between directories fail with EXDEV.
 */
static int pin_ancestors(const struct builder *builder, const struct path_rule *top)
{
	AUTO_STRV struct strv dirs = { 0 };
	const char *previous = top->path;

	for (const struct path_rule *rule = top;
	     (rule = path_rules_next_below(builder->plan, top, rule)); previous = rule->path)
		for (const char *slash = rule->path + strlen(top->path);
		     (slash = strchr(slash + 1, '/'));) {
			AUTO_FREE char *dir = xstrndup(rule->path, (size_t)(slash - rule->path));

			if (!path_below(previous, dir))
				strv_take(&dirs, mem_take(&dir));
		}
	if (dirs.len && show(builder, top->path, TREE_READ_ONLY) < 0)
		return -1;
	for (size_t i = dirs.len; i-- > 0;) {
		AUTO_CLOSE int target = mount_api_open(builder->tree->root, dirs.items[i]);

		if (mount_api_mask(builder->tree, target, false) < 0 && !file_errno_is_missing())
			return -1;
	}
	return 0;
}

/* The directories of a private layer are the sandbox's own, so each of these is made a mount. */
static int pin_in_layer(const struct builder *builder, const struct path_rule *rule,
			const struct path_rule *above)
{
	if (!above->is_private ||
	    (rule->access == ACCESS_HIDDEN && !path_rules_shows_something(builder->plan, rule)))
		return 0;
	for (const char *slash = rule->path + strlen(above->path);
	     (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *dir = xstrndup(rule->path, (size_t)(slash - rule->path));
		AUTO_CLOSE int target = mount_point(builder->tree, dir, true);

		if (!mount_api_is_mount(target) && mount_api_bind(target, "", 0, target) < 0)
			return -1;
	}
	return 0;
}

/* Whether a hidden directory is replaced by an empty one, in which other things may be shown. */
static bool is_emptied(const struct plan *plan, const struct path_rule *rule)
{
	return rule->restriction == RESTRICTION_HOME || path_rules_shows_something(plan, rule);
}

/* Whether a rule needs a mount on its name, because the host's file would show there otherwise. */
static bool needs_own_mount(const struct builder *builder, const struct path_rule *rule,
			    const struct path_rule *enclosing)
{
	if (enclosing->kind == PATH_SCRATCH || rule->kind == PATH_SCRATCH ||
	    enclosing->access == ACCESS_COPY || rule->access >= enclosing->access)
		return false;
	if (builder->left_out[rule - builder->plan->rules])
		return false;
	return rule->access != ACCESS_HIDDEN || !is_emptied(builder->plan, rule);
}

/*
 * Where a hidden name lies in a tmpfs of ours, a link or a blank takes its place. An
 * overlay has the link already, and is writable, so a blank in it needs a mount.
 */
static int add_substitute(const struct builder *builder, const struct path_rule *rule)
{
	const struct path_rule *enclosing = path_rules_enclosing(builder->plan, rule);
	bool is_in_overlay = overlays_owner(builder->plan, enclosing);
	bool is_in_tmpfs = builder->left_out[rule - builder->plan->rules] ||
			   (is_host_path(enclosing, ACCESS_HIDDEN) && !is_in_overlay &&
			    is_emptied(builder->plan, enclosing));

	if (rule->copy)
		return is_in_tmpfs ? make_link(builder->tree, rule->path, rule->copy) : 0;
	if ((!is_in_overlay && !is_in_tmpfs) || !file_exists(rule->path))
		return 0;
	AUTO_CLOSE int blank = mount_point(builder->tree, rule->path, file_is_dir(rule->path));
	if (blank < 0)
		return -1;
	return is_in_overlay ? mount_api_mask(builder->tree, blank, true) : 0;
}

/* A layer has its copies already, and a directory that is masked whole takes none. */
static int add_copy(const struct builder *builder, const struct path_rule *rule)
{
	if (overlays_holding(builder->plan, rule->path))
		return 0;
	AUTO_CLOSE int target = mount_point(builder->tree, rule->path, false);
	if (target < 0 && errno == EROFS)
		return 0;
	return mount_api_show_text(builder->tree, target, rule->text);
}

static int apply(struct builder *builder, const struct path_rule *rule)
{
	if (rule->text)
		return add_copy(builder, rule);
	if (rule->kind == PATH_SCRATCH)
		return mount_empty(builder, rule->path, rule->access == ACCESS_WRITE);
	if (rule->access == ACCESS_HIDDEN) {
		if (is_emptied(builder->plan, rule) &&
		    (file_is_dir(rule->path) ||
		     path_rules_enclosing(builder->plan, rule)->is_private))
			return mount_empty(builder, rule->path, false);
		if (rule->copy || rule->restriction == RESTRICTION_BLANK)
			return add_substitute(builder, rule);
		return 0;
	}
	if (rule->access == ACCESS_READ) {
		if (strv_has(&builder->covers, rule->path))
			return 0;
		/* Cover a missing read-only path, or it could be made in the overlay. */
		if (path_rules_enclosing(builder->plan, rule)->access == ACCESS_COPY &&
		    rule->layer == LAYER_PRESET && !file_exists(rule->path))
			return mount_empty(builder, rule->path, false);
		return show(builder, rule->path, TREE_READ_ONLY);
	}
	if (pin_ancestors(builder, rule) < 0)
		return -1;
	return show(builder, rule->path, TREE_WRITABLE);
}

static int mount_overlay(struct builder *builder, const struct path_rule *rule, struct error *err)
{
	AUTO_CLOSE int mount = overlay_take(&builder->overlays, rule, err);

	if (mount < 0)
		return -1;
	AUTO_CLOSE int target = mount_point(builder->tree, rule->path, true);
	if (mount_api_attach(mount, target, "") < 0)
		return error_errno(err, "cannot mount %s in the sandbox", rule->path);
	return 0;
}

static int apply_rules(struct builder *builder, struct error *err)
{
	const struct plan *plan = builder->plan;
	const struct strv *covers = &builder->covers;

	for (size_t r = 1, c = 0; r < plan->rule_count; r++) {
		const struct path_rule *rule = &plan->rules[r];
		const struct path_rule *enclosing = path_rules_enclosing(plan, rule);

		for (; c < covers->len && path_rules_compare(covers->items[c], rule->path) < 0; c++)
			if (cover(builder, covers->items[c]) < 0)
				return error_errno(err, "cannot hide the secrets in %s",
						   covers->items[c]);
		if (pin_in_layer(builder, rule, enclosing) < 0)
			return error_errno(err, "cannot mount %s in the sandbox", rule->path);
		if (overlays_owner(plan, rule)) {
			if (mount_overlay(builder, rule, err) < 0)
				return -1;
		} else if (needs_own_mount(builder, rule, enclosing)) {
			if (remount_add(builder->remounts, rule, err) < 0)
				return -1;
		} else if (apply(builder, rule) < 0) {
			return error_errno(err, "cannot mount %s in the sandbox", rule->path);
		}
	}
	return 0;
}

static int compare_paths(const void *a, const void *b)
{
	return path_rules_compare(*(char *const *)a, *(char *const *)b);
}

/* From here on, every rule for the checkout finds the copy there. */
static int mount_copy(const struct clone *clone, int host)
{
	const char *const pairs[][2] = { { clone->repo.root, clone->root },
					 { clone->repo.common_dir, clone->common_dir } };

	/* A git directory in the worktree comes with it, and so can be replaced inside. */
	for (size_t i = 0; i < (path_below(clone->common_dir, clone->root) ? 1 : 2); i++) {
		AUTO_CLOSE int copy = mount_api_open(host, pairs[i][0]);
		AUTO_CLOSE int target = mount_api_open(host, pairs[i][1]);

		if (mount_api_bind(copy, "", TREE_WRITABLE, target) < 0)
			return -1;
	}
	return 0;
}

/* The tmpfs of masks is mounted on /run, where the sandbox's own /run then covers it. */
static int start_tree(struct tree *tree, int host)
{
	bool keep_host = tree->plan->sockets.len > 0;

	if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    (tree->plan->clone && mount_copy(tree->plan->clone, host) < 0))
		return -1;
	tree->host = keep_host ? mount_api_clone(host, "", TREE_READ_ONLY) : -1;
	tree->root = mount_api_clone(host, "", TREE_READ_ONLY);
	if (mount_api_attach(tree->root, host, "") < 0)
		return -1;
	tree->masks = mount_api_create("tmpfs", NULL, TREE_WRITABLE);
	if (mount_api_attach(tree->masks, tree->root, "run") < 0)
		return -1;
	if (keep_host && (mkdirat(tree->masks, "host", 0) < 0 ||
			  mount_api_attach(tree->host, tree->masks, "host") < 0))
		return -1;
	tree->scratch = limits_create_tmpfs(tree->plan);
	if (mkdirat(tree->masks, "scratch", 0) < 0)
		return -1;
	return mount_api_attach(tree->scratch, tree->masks, "scratch");
}

static int build(struct builder *builder, struct error *err)
{
	if (overlay_start(&builder->overlays, &builder->remounts->tree, err) < 0)
		return -1;
	for (size_t i = 1; i < builder->plan->rule_count; i++) {
		AUTO_FREE char *dir = cover_for(builder, &builder->plan->rules[i]);

		builder->left_out[i] = dir != NULL;
		if (dir)
			strv_add_new(&builder->covers, dir);
	}
	if (builder->covers.len)
		qsort(builder->covers.items, builder->covers.len, sizeof(char *), compare_paths);
	if (apply_rules(builder, err) < 0)
		return -1;
	STRV_EACH(device, &builder->plan->devices)
		if (show(builder, device, TREE_DEVICE) < 0)
			return error_errno(err, "cannot give the sandbox the device %s", device);
	if (mount_empty(builder, MOUNTS_MARKER, false) < 0 || sockets_prepare(builder->tree) < 0)
		return error_errno(err, "cannot mount " MOUNTS_MARKER " in the sandbox");
	if (special_add_dev(builder->tree, builder->host, err) < 0 ||
	    special_add_proc(builder->tree, err) < 0)
		return -1;
	STRV_EACH(path, &builder->sealed) {
		AUTO_CLOSE int mount = mount_api_open(builder->tree->root, path);

		if (mount < 0 || mount_api_change(mount, MOUNT_ATTR_RDONLY, 0, 0) < 0)
			return error_errno(err, "cannot make %s read-only in the sandbox", path);
	}
	/*
	 * A nested sandbox, such as Codex's, looks for each mount of /tmp, and fails at a covered
	 * one.
	 */
	AUTO_FREE char *scratch = xasprintf("/proc/self/fd/%d", builder->tree->scratch);
	if (builder->plan->nests && syscall(SYS_umount2, scratch, UMOUNT_DETACH) < 0)
		return error_errno(err, "cannot finish the sandbox's /tmp");
	return 0;
}

int mounts_build(struct remounts *remounts, struct error *err)
{
	struct tree *tree = &remounts->tree;
	AUTO_CLOSE int host = open("/", O_PATH | O_CLOEXEC);
	AUTO_FREE bool *left_out = xcalloc(tree->plan->rule_count, sizeof(bool));
	struct builder builder = { remounts, tree->plan, tree, host, .left_out = left_out };

	umask(0);
	if (host < 0 || start_tree(tree, host) < 0)
		return error_errno(err, "cannot make the sandbox's file tree");
	int result = build(&builder, err);
	overlay_jobs_release(&builder.overlays);
	strv_release(&builder.covers);
	strv_release(&builder.sealed);
	if (result == 0 && (fchdir(tree->root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
			    syscall(SYS_umount2, ".", UMOUNT_DETACH) < 0 || chdir("/") < 0))
		return error_errno(err, "cannot enter the sandbox's file tree");
	return result;
}

/* A directory of ours is read-only only as it is mounted, so another mount of it can be written. */
static void make_point_in_sealed(const struct tree *tree, const char *path, bool directory)
{
	AUTO_FREE char *dir = xstrdup(path);
	AUTO_CLOSE int above = -1;
	struct stat st, ours;

	while (above < 0 && strcmp(dir, "/") != 0) {
		mem_replace(&dir, path_parent(dir));
		above = mount_api_open(tree->root, dir);
	}
	if (fstat(above, &st) < 0 || fstat(tree->masks, &ours) < 0 || st.st_dev != ours.st_dev)
		return;
	AUTO_CLOSE int root = mount_api_clone(above, "", TREE_WRITABLE);
	mount_api_change(root, 0, MOUNT_ATTR_RDONLY, 0);
	AUTO_CLOSE int made =
		mount_point(&(struct tree){ .root = root }, path + strlen(dir), directory);
}

int mounts_add(const struct tree *tree, const char *path, int mount)
{
	struct stat st;

	if (fstat(mount, &st) < 0)
		return -1;
	make_point_in_sealed(tree, path, S_ISDIR(st.st_mode));
	AUTO_CLOSE int target = mount_point(tree, path, S_ISDIR(st.st_mode));
	return mount_api_attach(mount, target, "");
}
