#include "checkout/guard/leftovers.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/status.h"
#include "checkout/guard/configs.h"
#include "checkout/guard/quarantine.h"
#include "repo/gitconfig.h"
#include "repo/gitdir.h"

#define MAX_TEXT_BYTES (4 * MIB)
#define MAX_CONFIGS 64

static const char hook_names[] =
	"applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit commit-msg "
	"prepare-commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive "
	"update proc-receive post-receive post-update reference-transaction push-to-checkout "
	"pre-auto-gc post-rewrite sendemail-validate post-index-change p4-changelist "
	"p4-prepare-changelist p4-post-changelist p4-pre-submit";

struct search {
	struct leftovers *leftovers;
	struct checked_dir checked;
	bool if_ignored;	    /* what git would show may stay */
	const char *harmless;	    /* a regular expression for lines, or NULL */
	json_t *without_hooks_path; /* the set of git directories that are known to have none */
};

void leftovers_from_order(struct leftovers *leftovers, struct order *order)
{
	order_list(order, &leftovers->always);
	order_list(order, &leftovers->if_ignored);
	order_list(order, &leftovers->stock);
	order_list(order, &leftovers->hooks_paths);
	leftovers->excludes = order_optional(order);
}

static bool read_text(struct buf *text, const char *path)
{
	return file_read_exact(text, path, MAX_TEXT_BYTES, IGNORE_ERROR) == 0 &&
	       strlen(buf_str(text)) == text->len;
}

/* husky's scripts run their neighbours, which are all checked only in its own directory, `_`. */
bool leftovers_is_stock(const struct leftovers *leftovers, const char *path)
{
	AUTO_FREE char *dir = path_parent(path);
	AUTO_BUF struct buf text = { 0 };
	AUTO_FREE char *digest =
		text_ends(dir, "/_") && read_text(&text, path) ? text_digest(buf_str(&text)) : NULL;

	return digest && strv_has(&leftovers->stock, digest);
}

/* Appends the lines that are harmless, or that `known` has. Returns whether that is all of them. */
static bool keep_lines(struct buf *kept, const char *text, const char *harmless, const char *known)
{
	AUTO_FREE char *whole = xasprintf("^(%s)$", harmless);
	AUTO_STRV struct strv lines = { 0 }, old = { 0 };
	bool is_all = true;
	regex_t regex;

	if (regcomp(&regex, whole, REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	strv_split(&lines, text, "\n");
	strv_split(&old, known ? known : "", "\n");
	strv_sort(&old);
	STRV_EACH(line, &lines)
		if (!regexec(&regex, line, 0, NULL, 0) ||
		    mem_find(old.items, old.len, sizeof(char *), line))
			buf_addf(kept, "%s\n", line);
		else
			is_all = false;
	regfree(&regex);
	return is_all;
}

/* For a link on the way to a file, and for the file itself. Returns whether it is as at launch. */
static bool check(const struct search *search, const char *path)
{
	const struct checked_dir *checked = &search->checked;
	const struct guard *guard = checked->scan->guard;
	AUTO_FREE char *text_key = xasprintf("%s/.", path);
	AUTO_BUF struct buf text = { 0 }, kept = { 0 };

	if (!guard_agent_writes(guard, path))
		return true;
	bool has_text = read_text(&text, path);
	if (checked->scan->learning && has_text)
		baseline_set(checked, text_key, &text);
	if (file_is_link(path) ? baseline_has_link(checked, path)
			       : baseline_has_content(checked, path, 0))
		return true;

	/* In a to-do list each line stands by itself. In other files, it depends on those above. */
	const char *at_launch = baseline_get(checked, text_key).data;
	bool is_filtered = search->harmless && has_text, is_list = text_ends(path, "todo");
	if (checked->scan->learning || leftovers_is_stock(search->leftovers, path) ||
	    (is_filtered &&
	     keep_lines(&kept, buf_str(&text), search->harmless, is_list ? at_launch : NULL)) ||
	    (search->if_ignored && status_shows(path, checked->dir, search->leftovers->excludes)))
		return false;
	quarantine(checked->scan, path, NULL,
		   is_list ? "for its new commands; the rebase can go on without them"
			   : "which could run commands outside the sandbox");
	if (file_exists(path) || (!at_launch && !(is_list && is_filtered)))
		return false;
	if (!is_list || !is_filtered) {
		buf_resize(&kept, 0);
		buf_adds(&kept, at_launch);
	}
	const char *print = baseline_get(checked, path).data;
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = scan_access_open_dir(checked->scan, parent);
	if (file_replace_exact(path, &kept, 0600, IGNORE_ERROR) == 0 && print &&
	    text_ends(print, FINGERPRINT_EXECUTABLE))
		file_set_mode_at(dir, path_base(path), 0700);
	return false;
}

/* Where a path leads, if each link on the way was there at launch; otherwise NULL. */
static char *follow(const struct search *search, const char *path)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = scan_access_resolve(search->checked.scan, path, &links);

	STRV_EACH(link, &links)
		if (!check(search, link))
			return NULL;
	return real && file_exists(real) ? mem_take(&real) : NULL;
}

/* Checks what a pattern matches at and below some paths. NULL stands for git's names of hooks. */
static void check_matches(const struct search *search, const struct strv *paths,
			  const char *pattern)
{
	const char *rest = pattern ? strchr(pattern, '/') : NULL;
	AUTO_FREE char *first = pattern ? xstrndup(pattern, strcspn(pattern, "/")) : NULL;

	STRV_EACH(path, paths) {
		const char *name = path_base(path);
		AUTO_STRV struct strv below = { 0 };

		if (first ? fnmatch(first, name, FNM_CASEFOLD) != 0 || quarantine_is_name(name)
			  : !text_among(name, hook_names))
			continue;
		AUTO_FREE char *real = follow(search, path);
		if (real && rest && scan_access_list(search->checked.scan, &below, real) == 0)
			check_matches(search, &below, rest + 1);
		else if (real && !rest && !file_is_dir(real))
			check(search, real);
	}
}

static void check_hook_dir(const struct search *search, const char *dir)
{
	AUTO_FREE char *real = follow(search, dir);
	AUTO_STRV struct strv paths = { 0 };

	if (!real || !guard_agent_writes(search->checked.scan->guard, real))
		return;
	scan_access_list(search->checked.scan, &paths, real);
	check_matches(search, &paths, text_ends(real, "/_") ? "*" : NULL);
	if (!path_below(search->checked.dir, real))
		strv_add_new(&search->leftovers->hook_dirs, real);
}

/* Every value counts, since which one holds can depend on the branch. */
static void add_hooks_paths(struct strv *values, const char *git_dir, const struct guard *guard)
{
	AUTO_FREE char *common = gitdir_common(git_dir);
	AUTO_STRV struct strv files = { 0 };

	strv_take(&files, path_join(common, "config"));
	strv_take(&files, path_join(git_dir, "config.worktree"));
	for (size_t i = 0; i < files.len && i < MAX_CONFIGS; i++) {
		AUTO_FREE char *dir = path_parent(files.items[i]);
		AUTO_GITCONFIG struct gitconfig config = { 0 };
		AUTO_BUF struct buf text = { 0 };

		if (file_read(&text, files.items[i], GITCONFIG_MAX_BYTES, IGNORE_ERROR) == 0 &&
		    (strcasestr(buf_str(&text), "hookspath") ||
		     strcasestr(buf_str(&text), "[include")))
			gitconfig_parse(&config, &text, IGNORE_ERROR);
		GITCONFIG_EACH(entry, &config)
			if (!strcmp(entry->key, "core.hookspath"))
				strv_add_new(values, entry->value);
			else if (text_after(entry->key, "include"))
				strv_take(&files, configs_expand(guard, entry->value, dir));
	}
}

/*
 * `git_dir` is `dir` itself, that of the worktree at `dir`, or NULL. git starts a relative
 * core.hooksPath from either: for a push into the repository, from the git directory.
 */
static void check_dir(struct search *search, const char *dir, const char *git_dir)
{
	const struct guard *guard = search->checked.scan->guard;
	AUTO_STRV struct strv paths = { 0 }, values = { 0 };

	search->checked.dir = dir;
	search->if_ignored = false;
	scan_access_list(search->checked.scan, &paths, dir);
	STRV_EACH(rule, &search->leftovers->always) {
		AUTO_FREE char *pattern = xstrndup(rule, strcspn(rule, " "));
		const char *in_git_dir = text_after(pattern, ".git/"), *space = strchr(rule, ' ');

		search->harmless = space ? space + 1 : NULL;
		if ((in_git_dir != NULL) == (git_dir == dir))
			check_matches(search, &paths, in_git_dir ? in_git_dir : pattern);
	}
	if (!git_dir)
		return;
	search->harmless = NULL;
	search->if_ignored = true;
	STRV_EACH(pattern, &search->leftovers->if_ignored)
		check_matches(search, &paths, pattern);
	if (!json_object_get(search->without_hooks_path, git_dir))
		add_hooks_paths(&values, git_dir, guard);
	if (!values.len)
		json_object_set_new_nocheck(search->without_hooks_path, git_dir, json_true());
	STRV_EACH(value, &search->leftovers->hooks_paths)
		strv_add_new(&values, value);
	STRV_EACH(value, &values) {
		AUTO_FREE char *hooks = configs_expand(guard, value, dir);
		AUTO_FREE char *clean = path_clean(hooks);

		/* A new repository may share a directory that the baseline has from before. */
		search->checked.dir = path_below(clean, dir) ? dir : guard->roots.items[0];
		check_hook_dir(search, hooks);
		/* The hooks in husky's `_` run their namesakes beside it, once it is made. */
		AUTO_FREE char *above = path_parent(clean);
		if (text_ends(clean, "/_"))
			check_hook_dir(search, above);
	}
}

static void visit(void *context, struct dirnode *node, const char *dir)
{
	AUTO_FREE char *git_dir = node->marks & DIR_HAS_DOT_GIT ? gitdir_of_worktree(dir) : NULL;

	if (git_dir || (node->marks & DIR_HAS_DOT_NAME))
		check_dir(context, dir, git_dir);
}

void leftovers_check(struct leftovers *leftovers, struct scan_access *scan,
		     const struct strv *git_dirs)
{
	AUTO_JSON json_t *set = json_object();
	struct search search = { leftovers, .checked.scan = scan, .without_hooks_path = set };

	strv_release(&leftovers->hook_dirs);
	dirtree_each(scan->guard->tree, "", false, visit, &search);
	STRV_EACH(dir, git_dirs)
		check_dir(&search, dir, dir);
}
