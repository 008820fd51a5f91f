#include "checkout/guard/repos.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/configs.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/outside_worktrees.h"
#include "checkout/guard/quarantine.h"
#include "repo/gitdir.h"

#define MAX_HOOK_DEPTH 4
#define LINK_WHAT "a link that git would write through"

/* Other tools keep links of their own in a git directory, and a bare one may hold a worktree. */
#define GIT_WRITES_BELOW                                                                           \
	"logs refs reftable objects info lfs rebase-merge rebase-apply sequencer rr-cache "        \
	"NOTES_MERGE_WORKTREE"
#define GIT_WRITES_IN "modules worktrees"

struct checker {
	struct scan_access *scan;
	struct dirnode *tree; /* NULL for the quick check */
	json_t *seen;	      /* the git directories of this scan, as its keys */
	struct strv *found;   /* the same as a list, or NULL */
};

static bool has_entry(struct scan_access *scan, const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);

	return scan_access_may_exist(scan, path);
}

/*
 * git writes COMMIT_EDITMSG, FETCH_HEAD, reflogs and more through symbolic links, so one that the
 * agent leaves would have git outside overwrite any of the user's files.
 */
static bool is_harmful_link(const struct guard *guard, const char *path)
{
	char target[sizeof("testing") + 1] = "";

	if (readlink(path, target, sizeof(target) - 1) < 0 &&
	    (errno == EINVAL || file_errno_is_missing()))
		return false;
	/* `git init` makes a link to "testing" for a moment, to see whether it can. */
	if (!strcmp(target, "testing") && *path_base(path) == 't')
		return false;
	/* git only reads these two, and people link them. */
	return !text_ends(path, "/info/exclude") && !text_ends(path, "/info/attributes") &&
	       guard_agent_writes(guard, path);
}

/* These are judged by what they lead to, or git never writes through them. */
static bool is_checked_elsewhere(const char *name)
{
	return !strcmp(name, "hooks") || text_after(name, "config") || quarantine_is_name(name);
}

void repos_check_new_entry(struct scan_access *scan, const char *git_dir, const char *name)
{
	AUTO_FREE char *path = path_join(git_dir, name);

	/*
	 * git's own names are in one case. Others can wait for the sweep, which lets `ln -sf` give
	 * its temporary link the name that it is meant to have.
	 */
	if (strpbrk(name, "abcdefghijklmnopqrstuvwxyz") &&
	    strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return;
	if (!is_checked_elsewhere(name) && is_harmful_link(scan->guard, path))
		quarantine(scan, path, NULL, LINK_WHAT);
}

static void check_links_in(void *context, struct dirnode *node, const char *dir)
{
	const struct checked_dir *checked = context;
	bool is_top = path_same(dir, checked->dir);
	AUTO_STRV struct strv paths = { 0 };

	if ((node->marks & DIR_HAS_SYMLINK) || (!is_top && (node->marks & DIR_HAS_CONFIG_LINK)))
		scan_access_list(checked->scan, &paths, dir);
	STRV_EACH(path, &paths)
		if (!(is_top && is_checked_elsewhere(path_base(path))) &&
		    is_harmful_link(checked->scan->guard, path) &&
		    !baseline_has_link(checked, path))
			quarantine(checked->scan, path, checked->dir, LINK_WHAT);
}

static void check_searched(void *context, struct dirnode *node, const char *dir)
{
	struct scan_access *scan = context;

	if (!(node->marks & DIR_UNSEARCHED) || !scan->final)
		return;
	/* git, which uses relative paths, gets a little deeper than we can. */
	if (strlen(dir) + strlen("/.") >= PATH_MAX) {
		quarantine(scan, dir, scan->guard->roots.items[0],
			   "too deep a directory to be searched");
		return;
	}
	AUTO_FREE char *word = text_shell_word(dir);
	findings_add(scan->guard, dir,
		     "%s cannot be searched for git repositories; run no git there before you have "
		     "looked: ls -laR %s",
		     guard_name(scan->guard, dir), word);
}

static void check_links(const struct checker *checker, struct checked_dir *checked)
{
	AUTO(dirtree_release) struct dirnode own_tree = { 0 };
	struct dirnode *node = dirtree_find(checker->tree, checked->dir);

	if (!node) {
		dirtree_update(&own_tree, checked->dir, &(struct dirwalk){ .scan = checker->scan });
		dirtree_each(&own_tree, "", false, check_searched, checker->scan);
		node = own_tree.children;
	}
	check_links_in(checked, node, checked->dir);
	for (size_t i = 0; i < node->count; i++) {
		struct dirnode *child = &node->children[i];
		AUTO_FREE char *path = path_join(checked->dir, child->name);

		if (text_among(child->name, GIT_WRITES_BELOW))
			dirtree_each(child, path, false, check_links_in, checked);
		else if (text_among(child->name, GIT_WRITES_IN))
			check_links_in(checked, child, path);
	}
}

/* git-lfs installs these again at each of its commands. Its releases differ only in the message. */
static bool is_lfs_hook(const char *path)
{
	static const char form[] =
		"^#!/bin/sh\n(command -v git-lfs >/dev/null 2>&1 \\|\\| \\{ (echo|printf) >&2"
		"( \"([-a-zA-Z .,;'/()]|\\\\n|%s)*\")+; exit [02]; }\n)?git lfs (pre|post)-[a-z]+ "
		"\"\\$@\"\n$";
	AUTO_BUF struct buf text = { 0 };
	regex_t regex;

	if (file_read_exact(&text, path, KIB, IGNORE_ERROR) < 0 ||
	    strlen(buf_str(&text)) != text.len || regcomp(&regex, form, REG_EXTENDED | REG_NOSUB))
		return false;
	bool matches = !regexec(&regex, buf_str(&text), 0, NULL, 0);
	regfree(&regex);
	return matches;
}

/* A template puts the same hooks in each clone of a submodule. */
static bool is_copy_of_locked_hook(const struct guard *guard, const char *path)
{
	AUTO_STRV struct strv sources = { 0 };

	outside_worktrees_list_sources(&sources, guard, path);
	STRV_EACH(source, &sources) {
		AUTO_BUF struct buf locked = { 0 }, text = { 0 };

		if (!access(source, X_OK) && !file_read_exact(&locked, source, MIB, IGNORE_ERROR) &&
		    !file_read_exact(&text, path, MIB, IGNORE_ERROR) && buf_equal(&text, &locked))
			return true;
	}
	return false;
}

/*
 * An installer creates a hook, writes it and then sets its mode, and fails if it goes meanwhile. So
 * one that git cannot run yet is left for the next sweep, but no longer. That sweep would not
 * open a closed directory again, and no installer closes one.
 */
static bool leave_unfinished(struct scan_access *scan, const char *path)
{
	struct stat st;

	if (!scan->unfinished || scan->opened_count ||
	    json_object_get(scan->unfinished_before, path) || lstat(path, &st) < 0 ||
	    !S_ISREG(st.st_mode) || (st.st_size && (st.st_mode & 0111)))
		return false;
	json_object_set_new_nocheck(scan->unfinished, path, json_true());
	return true;
}

/* Hook managers also run names that git does not, such as pre-commit.legacy and pre-commit.d/x. */
static void check_hooks(const struct checked_dir *checked, const char *path, int depth)
{
	AUTO_STRV struct strv entries = { 0 };
	struct stat st;

	if (text_ends(path, ".sample") || !guard_agent_writes(checked->scan->guard, path) ||
	    !scan_access_may_exist(checked->scan, path))
		return;
	if (!lstat(path, &st) && S_ISDIR(st.st_mode) && depth < MAX_HOOK_DEPTH &&
	    scan_access_list(checked->scan, &entries, path) == 0) {
		STRV_EACH(entry, &entries)
			check_hooks(checked, entry, depth + 1);
		return;
	}
	if (baseline_has_content(checked, path, MAX_HOOK_DEPTH) || is_lfs_hook(path) ||
	    is_copy_of_locked_hook(checked->scan->guard, path) ||
	    leave_unfinished(checked->scan, path))
		return;
	if (!baseline_has_link(checked, path)) {
		quarantine(checked->scan, path, checked->dir, "a git hook");
	} else if (checked->scan->final) {
		/* The link is the user's, and what it leads to is the agent's to edit. */
		AUTO_FREE char *word = text_shell_word(path);

		findings_add(checked->scan->guard, path,
			     "the target of %s was changed, and can run code outside the sandbox; "
			     "read it first: %s %s",
			     guard_name(checked->scan->guard, path),
			     file_is_dir(path) ? "grep -Rn ''" : "less", word);
	}
}

/* The others wait for the sweep, so that an installer can write a hook and then set its mode. */
static void check_hooks_on_entry(const struct checked_dir *checked, const char *hooks)
{
	AUTO_STRV struct strv names = { 0 };

	if (file_is_link(hooks)) {
		check_hooks(checked, hooks, 0);
		return;
	}
	strv_split(&names, REPOS_HOOKS_ON_ENTRY, "/");
	STRV_EACH(name, &names) {
		AUTO_FREE char *path = path_join(hooks, name);

		check_hooks(checked, path, 1);
	}
}

/* Where git, wherever it runs, would follow a pointer; NULL if we cannot be sure of that. */
static char *plain_target(struct scan_access *scan, const char *pointer)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = scan_access_resolve(scan, pointer, &links);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (real && !file_is_dir(real)) {
		/* One that was removed just now is no finding, and a link that leads nowhere is. */
		if (file_read_exact(&text, real, GITDIR_POINTER_MAX, &err) < 0)
			return file_was_missing(&err) && !links.len ? mem_take(&real) : NULL;
		if (text.len > strcspn(buf_str(&text), "\r\n") + 1)
			return NULL;
		AUTO_FREE char *target = gitdir_parse_pointer(pointer, &text);
		if (target)
			mem_replace(&real, scan_access_resolve(scan, target, &links));
	}
	STRV_EACH(link, &links)
		if (path_below(link, "/proc") || path_below(link, "/dev"))
			return NULL;
	return mem_take(&real);
}

/* A `.git` entry or a `commondir` can lead to anywhere that the agent writes, its caches too. */
static char *follow(struct scan_access *scan, const char *dir, const char *name)
{
	AUTO_FREE char *pointer = path_join(dir, name);

	if (!scan_access_may_exist(scan, pointer))
		return NULL;
	char *target = plain_target(scan, pointer);
	if (target)
		return target;
	/* One that is locked is followed too: an earlier run may have aimed it at a cache. */
	if (!guard_agent_writes(scan->guard, pointer) ||
	    baseline_has_content(&(struct checked_dir){ scan, dir }, pointer, 0))
		return file_is_dir(pointer) ? path_real(pointer) : gitdir_follow(pointer);
	quarantine(scan, pointer, NULL, "which git would not have written");
	return NULL;
}

/* git follows one `commondir`, and none from the directory that that leads to. */
static void check_git_dir(const struct checker *checker, const char *dir)
{
	static const char *const configs[] = { "config", "config.worktree" };
	const struct guard *guard = checker->scan->guard;
	struct checked_dir checked = { checker->scan, dir };

	if (json_object_get(checker->seen, dir) || !guard_agent_writes(guard, dir) ||
	    !scan_access_may_exist(checker->scan, dir))
		return;
	json_object_set_new_nocheck(checker->seen, dir, json_true());
	if (checker->found)
		strv_add(checker->found, dir);
	if (checker->scan->learning)
		baseline_set(&checked, dir, BUF_OF(""));
	if (!checker->scan->final && checker->tree)
		outside_worktrees_ask(dir, true);

	/* What the plan locks is not writable, and is passed over. */
	for (size_t i = 0; i < ARRAY_LEN(configs); i++) {
		AUTO_FREE char *config = path_join(dir, configs[i]);

		if (guard_agent_writes(guard, config))
			configs_check(&checked, config);
	}
	AUTO_FREE char *hooks = path_join(dir, "hooks");
	if (!checker->tree) {
		check_hooks_on_entry(&checked, hooks);
		return;
	}
	check_hooks(&checked, hooks, 0);
	if (has_entry(checker->scan, dir, "HEAD") || has_entry(checker->scan, dir, "objects"))
		check_links(checker, &checked);
}

static void check_with_common_dir(const struct checker *checker, const char *dir)
{
	check_git_dir(checker, dir);
	AUTO_FREE char *common = follow(checker->scan, dir, "commondir");
	if (common)
		check_git_dir(checker, common);
}

/* One that was whole at launch needs less, since the user would mend what the agent has broken. */
static bool is_git_dir(const struct checker *checker, const char *dir)
{
	struct checked_dir checked = { checker->scan, dir };

	/* This opens the directory, if the agent has closed it. */
	has_entry(checker->scan, dir, "HEAD");
	enum gitdir_kind kind = gitdir_test(AT_FDCWD, dir);
	return kind == GITDIR_WHOLE || (kind == GITDIR_PARTIAL && baseline_get(&checked, dir).data);
}

static void visit(void *context, struct dirnode *node, const char *dir)
{
	const struct checker *checker = context;
	struct scan_access *scan = checker->scan;

	if (scan->guard->stopping)
		return;
	check_searched(scan, node, dir);
	AUTO_FREE char *target =
		node->marks & DIR_HAS_DOT_GIT ? follow(checker->scan, dir, ".git") : NULL;
	if (target)
		check_with_common_dir(checker, target);
	if ((node->marks & DIR_MAY_BE_GIT_DIR) && is_git_dir(checker, dir))
		check_with_common_dir(checker, dir);
}

void repos_check_entered(struct scan_access *scan, const char *worktree, struct strv *found)
{
	AUTO_JSON json_t *seen = json_object();
	struct checker checker = { scan, NULL, seen, found };
	AUTO_FREE char *git_dir = follow(scan, worktree, ".git");

	if (git_dir)
		check_with_common_dir(&checker, git_dir);
}

void repos_check(struct scan_access *scan, bool changed_only, struct strv *found)
{
	AUTO_JSON json_t *seen = json_object();
	struct checker checker = { scan, scan->guard->tree, seen, found };

	dirtree_each(checker.tree, "", changed_only, visit, &checker);
	if (changed_only)
		return;
	/* One that has lost its HEAD is a git directory again as soon as the user mends that. */
	STRV_EACH(at_launch, &scan->guard->plan->git_dirs) {
		AUTO_FREE char *dir = roots_now(scan->guard, at_launch);

		check_git_dir(&checker, dir);
	}
}
