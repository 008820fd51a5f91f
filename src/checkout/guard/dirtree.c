/*
 * An update goes through the remembered tree, and lists only the directories that changed. So it
 * does not use base/walk.h, which lists each one. PATH_MAX bounds its depth.
 */
#include "checkout/guard/dirtree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"

/* Examining this many subdirectories from their parent's descriptor pays for opening it. */
#define WORTH_OPENING 8
#define MAX_OPEN_BASES 32

/* A closed directory that nobody else has touched is opened this often. */
#define REOPEN_NS (30 * SECOND_NS)

/* An open ancestor, from which the rest of a path is looked up more quickly. */
struct base {
	int fd;
	size_t len;
	int open_count; /* this one and those above it */
};

void dirtree_release(struct dirnode *node)
{
	for (size_t i = 0; i < node->count; i++)
		dirtree_release(&node->children[i]);
	free(node->children);
	free(node->name);
	free(node->sample);
	*node = (struct dirnode){ 0 };
}

/* Gives the node children of these names, keeping what is known of those that it had. */
static void set_children(struct dirnode *node, struct strv *names)
{
	strv_sort(names);

	struct dirnode *children = names->len ? xcalloc(names->len, sizeof(*children)) : NULL;
	size_t old = 0;
	for (size_t i = 0; i < names->len; i++) {
		while (old < node->count && strcmp(node->children[old].name, names->items[i]) < 0)
			dirtree_release(&node->children[old++]);
		if (old < node->count && !strcmp(node->children[old].name, names->items[i]))
			children[i] = node->children[old++];
		else
			children[i].name = xstrdup(names->items[i]);
	}
	while (old < node->count)
		dirtree_release(&node->children[old++]);
	free(node->children);
	node->children = children;
	node->count = names->len;
}

static void clear_node(struct dirnode *node)
{
	set_children(node, &(struct strv){ 0 });
	mem_replace(&node->sample, NULL);
	node->stamp = node->marks = 0;
}

/* The agent has our rights, so it cannot enter another user's directory that we cannot. */
static bool is_out_of_reach(const char *path)
{
	struct stat st;

	if (file_errno_is_missing() || errno == ELOOP)
		return true;
	return errno == EACCES && !lstat(path, &st) && st.st_uid != geteuid() &&
	       access(path, X_OK) < 0;
}

static void list(struct dirwalk *walk, struct dirnode *node, const char *path)
{
	AUTO_STRV struct strv subdirs = { 0 };
	int fd = scan_access_open_dir(walk->scan, path);
	struct stat st;
	AUTO_DIR DIR *listing = fd < 0 || fstat(fd, &st) < 0 ? NULL : fdopendir(fd);

	if (!listing) {
		bool harmless = is_out_of_reach(path);

		fd_close(&fd);
		clear_node(node);
		node->marks = harmless ? 0 : DIR_UNSEARCHED;
		return;
	}
	node->stamp = file_changed_since(&st, walk->started_ns) ? 0 : file_stamp_of(&st);
	bool has_head = false, has_store = false;
	node->marks = 0;
	mem_replace(&node->sample, NULL);
	for (struct dirent *entry; !walk->scan->guard->stopping && (entry = dir_next(listing));) {
		bool untyped = entry->d_type == DT_UNKNOWN;

		walk->entries++;
		/* Many file systems ignore case. */
		if (!strcasecmp(entry->d_name, ".git"))
			node->marks |= DIR_HAS_DOT_GIT;
		has_head |= !strcasecmp(entry->d_name, "HEAD");
		/* Other alphabets have letters that fold to the rest of these two names. */
		has_store |= !strncasecmp(entry->d_name, "object", strlen("object")) ||
			     !strncasecmp(entry->d_name, "common", strlen("common"));
		if (has_head && has_store)
			node->marks |= DIR_MAY_BE_GIT_DIR;
		if (*entry->d_name == '.' && entry->d_type != DT_REG)
			node->marks |= DIR_HAS_DOT_NAME;
		if (entry->d_type == DT_LNK || untyped)
			node->marks |= text_after(entry->d_name, "config") ? DIR_HAS_CONFIG_LINK
									   : DIR_HAS_SYMLINK;
		if (dir_entry_is_dir(listing, entry))
			strv_add(&subdirs, entry->d_name);
		else if (walk->file && (entry->d_type == DT_REG || untyped))
			walk->file(walk->context, node, path, fd, entry->d_name);
	}
	if (errno || walk->scan->guard->stopping) {
		node->marks |= DIR_UNSEARCHED;
		node->stamp = 0;
	}
	set_children(node, &subdirs);
}

/*
 * Opening a closed directory to list it lets the command in too, so that must be rare. We may miss
 * a change made while we had it open, but no path leads to that until someone else opens the
 * directory, which changes its stamp.
 */
static bool may_skip_closed(const struct dirwalk *walk, struct dirnode *node, const char *path)
{
	struct stat st;

	if (walk->scan->final || access(path, X_OK) == 0 || lstat(path, &st) < 0 ||
	    (node->marks & DIR_UNSEARCHED))
		return false;
	uint64_t stamp = scan_access_stamp_of(&st);
	if (stamp == node->closed_stamp && walk->started_ns < node->reopen_ns)
		return true;
	node->closed_stamp = stamp;
	node->reopen_ns = walk->started_ns + REOPEN_NS;
	return false;
}

/* `may_have_rule` is false where the plan has no rule further down, which saves asking it. */
static void update(struct dirwalk *walk, struct dirnode *node, const char *path,
		   bool parent_changed, bool may_have_rule, struct base base)
{
	const struct guard *guard = walk->scan->guard;
	enum dir_advice advice = DIR_COMPARE;
	struct stat st;

	node->changed = false;
	if (may_have_rule) {
		AUTO_FREE char *at_launch = roots_at_launch(guard, path);

		if (!path_rules_is_writable(guard->plan, at_launch)) {
			clear_node(node);
			return;
		}
		may_have_rule = path_rules_has_rule_below(guard->plan, at_launch);
	}
	if (walk->advise)
		advice = walk->advise(walk->context, node, path, parent_changed);
	bool differs =
		!node->stamp || (advice != DIR_UNTOUCHED &&
				 (fstatat(base.fd, path + base.len, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
				  file_stamp_of(&st) != node->stamp));
	if (differs && may_skip_closed(walk, node, path))
		clear_node(node);
	else if (differs)
		list(walk, node, path);
	node->changed = differs || advice == DIR_TOUCHED;

	bool is_base = node->count >= WORTH_OPENING && advice != DIR_UNTOUCHED &&
		       base.open_count < MAX_OPEN_BASES;
	AUTO_CLOSE int fd = is_base ? os_open_exact(path, OS_LOOKUP | O_DIRECTORY) : -1;
	if (fd >= 0)
		base = (struct base){ fd, strlen(path) + 1, base.open_count + 1 };
	size_t opened = walk->scan->opened_count;
	for (size_t i = 0; i < node->count && !guard->stopping; i++) {
		AUTO_FREE char *below = path_join(path, node->children[i].name);

		update(walk, &node->children[i], below, differs, may_have_rule, base);
		node->changed |= node->children[i].changed;
	}
	/* Something below had to be opened. It may be this directory, so list it next time. */
	if (walk->scan->opened_count > opened)
		node->stamp = 0;
}

void dirtree_update(struct dirnode *top, const char *only, struct dirwalk *walk)
{
	AUTO_STRV struct strv dirs = { 0 }, outermost = { 0 };

	if (only)
		strv_add(&dirs, only);
	else
		strv_add_all(&dirs, strv_items(&walk->scan->guard->roots));
	strv_sort(&dirs);
	STRV_EACH(dir, &dirs)
		if (!path_below_any(dir, &outermost))
			strv_add(&outermost, dir);
	set_children(top, &outermost);
	walk->started_ns = os_file_clock_ns();
	top->changed = false;
	for (size_t i = 0; i < top->count; i++) {
		update(walk, &top->children[i], top->children[i].name, false, true,
		       (struct base){ .fd = AT_FDCWD });
		top->changed |= top->children[i].changed;
	}
}

void dirtree_each(struct dirnode *node, const char *path, bool changed_only, dirtree_fn *visit,
		  void *context)
{
	if (changed_only && !node->changed)
		return;
	if (node->name)
		visit(context, node, path);
	for (size_t i = 0; i < node->count; i++) {
		AUTO_FREE char *below = path_join(path, node->children[i].name);

		dirtree_each(&node->children[i], below, changed_only, visit, context);
	}
}

struct dirnode *dirtree_find(struct dirnode *top, const char *path)
{
	for (size_t i = 0; i < top->count; i++) {
		struct dirnode *node = &top->children[i];
		AUTO_FREE char *below = xstrdup(path_below(path, node->name));

		if (!below)
			continue;
		for (char *rest = below; node && rest && *rest;)
			node = mem_find(node->children, node->count, sizeof(*node),
					strsep(&rest, "/"));
		return node;
	}
	return NULL;
}
