#include "repo/conditions.h"

#include <string.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

/* Starts each component with a newline, since git counts empty ones and glob_match() does not. */
static char *mark_components(const char *text)
{
	AUTO_FREE char *marked = text_replace(text, "/", "/\n");

	return xasprintf("\n%s", marked);
}

/* As in git, a last `**` stands for at least one component. */
static bool matches(const char *pattern, const char *text, bool fold)
{
	AUTO_FREE char *marked = mark_components(pattern), *subject = mark_components(text);

	if (text_ends(marked, "\n**"))
		mem_replace(&marked, xasprintf("%s/*", marked));
	AUTO_FREE char *wanted = text_replace(marked, "\n**/", "**/");
	return fold ? glob_match(text_lower(wanted), text_lower(subject), false)
		    : glob_match(wanted, subject, false);
}

static const char *all_below(const char *pattern)
{
	return text_ends(pattern, "/") ? "**" : "";
}

static bool path_matches(const struct repo *repo, const char *pattern, const char *from,
			 const char *path, bool fold)
{
	AUTO_FREE char *expanded = repo_expand(repo, pattern, "/**");
	AUTO_BUF struct buf full = { 0 };

	if (!text_after(pattern, "./")) {
		buf_adds(&full, expanded ? expanded : pattern);
	} else if (from) {
		AUTO_FREE char *real = path_real(from);

		for (const char *c = real; c < strrchr(real, '/'); c++)
			buf_addf(&full, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
		buf_adds(&full, pattern + 1);
	}
	buf_adds(&full, all_below(buf_str(&full)));
	return matches(buf_str(&full), path, fold);
}

/* git also tries `.git` unresolved, and below $PWD if that is the top of the worktree. */
static bool git_dir_matches(const struct repo *repo, const char *pattern, const char *from,
			    bool fold)
{
	const char *pwd = env_value("PWD");
	AUTO_FREE char *real = pwd && *pwd == '/' ? path_real(pwd) : NULL;
	AUTO_FREE char *spelt =
		path_join(real && path_same(real, repo->root) ? pwd : repo->root, ".git");

	return path_matches(repo, pattern, from, repo->git_dir, fold) ||
	       (file_is_dir(spelt) && path_matches(repo, pattern, from, spelt, fold));
}

static bool has_remote(const struct gitconfig *config, const char *pattern)
{
	GITCONFIG_EACH(entry, config) {
		AUTO_FREE char *remote = gitconfig_subsection(entry->key, "remote", "url");

		if (remote && matches(pattern, entry->value, false))
			return true;
	}
	return false;
}

bool conditions_hold(const char *condition, const char *from, const struct repo *repo,
		     const struct gitconfig *all)
{
	const char *pattern;

	if ((pattern = text_after(condition, "gitdir:")))
		return git_dir_matches(repo, pattern, from, false);
	if ((pattern = text_after(condition, "gitdir/i:")))
		return git_dir_matches(repo, pattern, from, true);
	if ((pattern = text_after(condition, "worktree:")))
		return path_matches(repo, pattern, from, repo->root, false);
	if ((pattern = text_after(condition, "worktree/i:")))
		return path_matches(repo, pattern, from, repo->root, true);
	if ((pattern = text_after(condition, "hasconfig:remote.*.url:")))
		return has_remote(all, pattern);
	if (!(pattern = text_after(condition, "onbranch:")) || !repo->branch)
		return false;
	AUTO_FREE char *full = xasprintf("%s%s", pattern, all_below(pattern));
	return matches(full, repo->branch + strlen("refs/heads/"), false);
}
