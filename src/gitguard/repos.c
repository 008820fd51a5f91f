#include "gitguard/repos.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "gitguard/configs.h"
#include "gitguard/elsewhere.h"
#include "gitguard/findings.h"
#include "gitguard/quarantine.h"

#define MAX_HOOK_DEPTH 4
#define LINK_WHAT "a link that git would write through"

/* Other tools keep links of their own in a git directory, and a bare one may hold a worktree. */
#define GIT_WRITES_BELOW                                                                           \
	"logs refs reftable objects info lfs rebase-merge rebase-apply sequencer rr-cache "        \
	"NOTES_MERGE_WORKTREE"
#define GIT_WRITES_IN "modules worktrees"

struct checker {
	struct pass *pass;
	struct dirnode *tree;
	struct baseline *baseline;
	json_t *seen; /* the git directories of this pass, as its keys */
	enum repos_mode mode;
};

static bool has_entry(struct pass *pass, const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);

	return pass_may_exist(pass, path);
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

/* These are judged by what they lead to, or git never uses them. */
static bool is_checked_elsewhere(const char *name)
{
	return text_among(name, "hooks config config.worktree") || quarantine_is_name(name);
}

void repos_check_new_entry(struct pass *pass, const char *git_dir, const char *name)
{
	AUTO_FREE char *path = path_join(git_dir, name);

	/*
	 * git's own names are in one case. Others can wait for the sweep, which lets `ln -sf` give
	 * its temporary link the name that it is meant to have.
	 */
	if (strpbrk(name, "abcdefghijklmnopqrstuvwxyz") &&
	    strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return;
	if (!is_checked_elsewhere(name) && is_harmful_link(pass->guard, path))
		quarantine(pass, path, NULL, LINK_WHAT);
}

static void check_links_in(void *context, struct dirnode *node, const char *dir)
{
	const struct subject *subject = context;
	AUTO_STRV struct strv paths = { 0 };

	if (node->marks & DIR_HAS_SYMLINK)
		pass_list(subject->pass, &paths, dir);
	STRV_EACH(path, &paths)
		if (!(path_same(dir, subject->dir) && is_checked_elsewhere(path_base(path))) &&
		    is_harmful_link(subject->pass->guard, path) &&
		    !baseline_has_link(subject, path))
			quarantine(subject->pass, path, subject->dir, LINK_WHAT);
}

static void check_searched(void *context, struct dirnode *node, const char *dir)
{
	struct pass *pass = context;

	if (!(node->marks & DIR_UNSEARCHED) || !pass->final)
		return;
	/* git, which uses relative paths, gets a little deeper than we can. */
	if (strlen(dir) + strlen("/.") >= PATH_MAX) {
		quarantine(pass, dir, pass->guard->anchors[0].now,
			   "too deep a directory to be searched");
		return;
	}
	AUTO_FREE char *word = text_shell_word(dir);
	findings_add(pass->guard, dir,
		     "%s cannot be searched for git repositories; run no git there before you have "
		     "looked: ls -laR %s",
		     guard_name(pass->guard, dir), word);
}

static void check_links(const struct checker *checker, struct subject *subject)
{
	AUTO(dirtree_release) struct dirnode own_tree = { 0 };
	struct dirnode *node = dirtree_find(checker->tree, subject->dir);

	if (!node) {
		AUTO_STRV struct strv dirs = { 0 };

		strv_add(&dirs, subject->dir);
		dirtree_update(&own_tree, &dirs, &(struct dirwalk){ .pass = checker->pass });
		dirtree_each(&own_tree, "", false, check_searched, checker->pass);
		node = own_tree.children;
	}
	check_links_in(subject, node, subject->dir);
	for (size_t i = 0; i < node->count; i++) {
		struct dirnode *child = &node->children[i];
		AUTO_FREE char *path = path_join(subject->dir, child->name);

		if (text_among(child->name, GIT_WRITES_BELOW))
			dirtree_each(child, path, false, check_links_in, subject);
		else if (text_among(child->name, GIT_WRITES_IN))
			check_links_in(subject, child, path);
	}
}

/* git-lfs installs the same hooks in each clone of a submodule. */
static bool is_copy_of_locked_hook(const struct guard *guard, const char *path)
{
	AUTO_STRV struct strv sources = { 0 };

	elsewhere_list_sources(&sources, guard, path);
	STRV_EACH(source, &sources) {
		AUTO_BUF struct buf locked = { 0 }, text = { 0 };
		struct error ignored;

		if (!access(source, X_OK) && !file_read_exact(&locked, source, MIB, &ignored) &&
		    !file_read_exact(&text, path, MIB, &ignored) && text.len == locked.len &&
		    !memcmp(buf_str(&text), buf_str(&locked), text.len))
			return true;
	}
	return false;
}

/* Hook managers also run names that git does not, such as pre-commit.legacy and pre-commit.d/x. */
static void check_hooks(const struct subject *subject, const char *path, int depth)
{
	AUTO_STRV struct strv entries = { 0 };
	struct stat st;

	if (text_ends(path, ".sample") || !pass_may_exist(subject->pass, path) ||
	    !guard_agent_writes(subject->pass->guard, path))
		return;
	if (!lstat(path, &st) && S_ISDIR(st.st_mode) && depth < MAX_HOOK_DEPTH &&
	    pass_list(subject->pass, &entries, path) == 0) {
		STRV_EACH(entry, &entries)
			check_hooks(subject, entry, depth + 1);
		return;
	}
	if (baseline_has_content(subject, path, MAX_HOOK_DEPTH) ||
	    is_copy_of_locked_hook(subject->pass->guard, path))
		return;
	if (!baseline_has_link(subject, path)) {
		quarantine(subject->pass, path, subject->dir, "a git hook");
	} else if (subject->pass->final) {
		/* The link is the user's, and what it leads to is the agent's to edit. */
		AUTO_FREE char *word = text_shell_word(path);

		findings_add(subject->pass->guard, path,
			     "the target of %s was changed, and can run code outside the sandbox; "
			     "read it first: %s %s",
			     guard_name(subject->pass->guard, path),
			     file_is_dir(path) ? "grep -Rn ''" : "less", word);
	}
}

/* Where git, wherever it runs, would follow a pointer; NULL if we cannot be sure of that. */
static char *plain_target(struct pass *pass, const char *pointer)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = pass_resolve(pass, pointer, &links);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (real && !file_is_dir(real)) {
		/* One that was removed just now is no finding, and a link that leads nowhere is. */
		if (file_read_exact(&text, real, 16 * KIB, &err) < 0)
			return file_was_missing(&err) && !links.len ? mem_take(&real) : NULL;
		AUTO_FREE char *line = xstrndup(buf_str(&text), strcspn(buf_str(&text), "\r\n"));
		if (text.len > strlen(line) + 1)
			return NULL;

		const char *named = strcmp(path_base(pointer), "commondir")
					    ? text_after(line, "gitdir: ")
					    : line;
		AUTO_FREE char *dir = path_parent(pointer);
		AUTO_FREE char *target = named && *named ? path_join(dir, named) : xstrdup(real);
		mem_replace(&real, pass_resolve(pass, target, &links));
	}
	STRV_EACH(link, &links)
		if (path_below(link, "/proc") || path_below(link, "/dev"))
			return NULL;
	return mem_take(&real);
}

/* A `.git` entry or a `commondir` can lead to anywhere that the agent writes, its caches too. */
static char *follow(const struct checker *checker, const char *dir, const char *name)
{
	struct subject subject = { checker->pass, checker->baseline, checker->mode == REPOS_LEARN,
				   dir };
	AUTO_FREE char *pointer = path_join(dir, name);

	if (!guard_agent_writes(checker->pass->guard, pointer) ||
	    !pass_may_exist(checker->pass, pointer))
		return NULL;
	char *target = plain_target(checker->pass, pointer);
	if (target)
		return target;
	if (baseline_has_content(&subject, pointer, 0))
		return file_is_dir(pointer) ? path_real(pointer) : repo_follow_pointer(pointer);
	quarantine(checker->pass, pointer, NULL, "which git would not have written");
	return NULL;
}

/* git follows one `commondir`, and none from the directory that that leads to. */
static void check_git_dir(const struct checker *checker, const char *dir)
{
	static const char *const configs[] = { "config", "config.worktree" };
	const struct guard *guard = checker->pass->guard;
	struct subject subject = { checker->pass, checker->baseline, checker->mode == REPOS_LEARN,
				   dir };

	if (json_object_get(checker->seen, dir) || !guard_agent_writes(guard, dir) ||
	    !pass_may_exist(checker->pass, dir))
		return;
	json_object_set_new_nocheck(checker->seen, dir, json_true());
	if (subject.learning)
		baseline_set(&subject, dir, "", 0);
	if (!checker->pass->final)
		elsewhere_lock(guard, dir);

	/* What the plan locks is not writable, and is passed over. */
	for (size_t i = 0; i < ARRAY_LEN(configs); i++) {
		AUTO_FREE char *config = path_join(dir, configs[i]);

		if (guard_agent_writes(guard, config))
			configs_check(&subject, config);
	}
	AUTO_FREE char *hooks = path_join(dir, "hooks");
	check_hooks(&subject, hooks, 0);
	if (has_entry(checker->pass, dir, "HEAD") || has_entry(checker->pass, dir, "objects"))
		check_links(checker, &subject);
}

static void check_with_common_dir(const struct checker *checker, const char *dir)
{
	check_git_dir(checker, dir);
	AUTO_FREE char *common = follow(checker, dir, "commondir");
	if (common)
		check_git_dir(checker, common);
}

/*
 * git's own test, which any directory can pass, whatever its name. One that passed at launch needs
 * less, since the user would mend what the agent has broken.
 */
static bool is_git_dir(const struct checker *checker, const char *dir)
{
	struct pass *pass = checker->pass;
	struct subject subject = { pass, checker->baseline, false, dir };
	AUTO_FREE char *head = path_join(dir, "HEAD");
	bool has_common = has_entry(pass, dir, "commondir");
	struct stat st;

	if (!has_common && !has_entry(pass, dir, "objects"))
		return false;
	if (baseline_get(&subject, dir))
		return true;
	if (!pass_may_exist(pass, head) || (!lstat(head, &st) && S_ISDIR(st.st_mode)))
		return false;
	return has_common || has_entry(pass, dir, "refs");
}

static void visit(void *context, struct dirnode *node, const char *dir)
{
	const struct checker *checker = context;
	struct pass *pass = checker->pass;

	if (pass->guard->stopping)
		return;
	check_searched(pass, node, dir);
	AUTO_FREE char *target =
		node->marks & DIR_HAS_DOT_GIT ? follow(checker, dir, ".git") : NULL;
	if (target)
		check_with_common_dir(checker, target);
	if ((node->marks & DIR_HAS_HEAD) && is_git_dir(checker, dir))
		check_with_common_dir(checker, dir);
}

void repos_check(struct pass *pass, struct dirnode *tree, struct baseline *baseline,
		 enum repos_mode mode, struct strv *found)
{
	AUTO_JSON json_t *seen = json_object();
	struct checker checker = { pass, tree, baseline, seen, mode };

	dirtree_each(tree, "", mode == REPOS_CHANGED, visit, &checker);
	/* One that has lost its HEAD is a git directory again as soon as the user mends that. */
	STRV_EACH(at_launch, &pass->guard->plan->git_dirs) {
		AUTO_FREE char *dir =
			mode == REPOS_CHANGED ? NULL : anchors_now(pass->guard, at_launch);

		if (dir)
			check_git_dir(&checker, dir);
	}
	for (void *at = json_object_iter(seen); at && found; at = json_object_iter_next(seen, at))
		strv_add(found, json_object_iter_key(at));
}
