/* What the user has to add by hand, because projbox never edits a checkout's own files. */

#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/hook/hook.h"
#include "repo/hooks.h"

/* The state directory as any machine's sh would spell it, for lines that a team commits. */
#define PORTABLE_STATE "${XDG_STATE_HOME:-$HOME/.local/state}/projbox"

/* husky runs no reference-transaction hook. */
static const char *const husky_names[] = { "pre-commit", "pre-push" };

static char *shown_path(const struct repo *repo, const char *path)
{
	AUTO_FREE char *pretty = path_pretty(path, repo->home);

	return text_escape(pretty);
}

static char *portable_lines(const char *name)
{
	AUTO_FREE char *lines = hook_file_lines(name, PORTABLE_STATE);

	return text_replace(lines, " ('projbox hook uninstall' removes these lines)", "");
}

void hook_advise_lines(const struct repo *repo, const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_FREE char *shown = shown_path(repo, path);
	AUTO_FREE char *lines = portable_lines(name);

	if (file_exists(path))
		printf("\nAdd this to %s, after its first line, or do the same in its "
		       "language:\n\n%s",
		       shown, lines);
	else
		printf("\nMake an executable file %s that holds:\n\n#!/bin/sh\n%s", shown, lines);
}

bool hook_dir_is_huskys(const struct repo *repo, const char *dir)
{
	return path_below(dir, repo->root) && text_ends(dir, "/.husky/_");
}

bool hook_husky_calls_guard(const struct repo *repo, const char *dir, const char *name)
{
	AUTO_FREE char *script = xasprintf("%s/../%s", dir, name);

	return hook_dir_is_huskys(repo, dir) && file_exists_in(dir, "h") &&
	       file_exists_in(dir, name) && hooks_file_names_guard(script);
}

static void advise_husky(const struct repo *repo, const char *husky)
{
	bool explained = false;

	for (size_t i = 0; i < ARRAY_LEN(husky_names); i++) {
		AUTO_FREE char *path = path_join(husky, husky_names[i]);
		AUTO_FREE char *shown = shown_path(repo, path);
		AUTO_FREE char *lines = portable_lines(husky_names[i]);

		if (hooks_file_names_guard(path))
			continue;
		if (!explained)
			puts("\nhusky's install replaces the hook files, and older git then runs "
			     "no check.\nCommit these lines to keep it. They do nothing for people "
			     "without projbox.");
		explained = true;
		printf("\nPut this at the top of %s, below any #! line:\n\n%s", shown, lines);
	}
}

void hook_advise_upkeep(const struct repo *repo, const char *dir)
{
	const char *named = gitconfig_get(&repo->config, "core.hookspath");
	AUTO_FREE char *husky =
		hook_dir_is_huskys(repo, dir) ? path_parent(dir) : path_join(repo->root, ".husky");

	if (named && *named && !strchr("/~", *named))
		puts("\ncore.hooksPath is relative, so each worktree has its own hook files. Those "
		     "that are not\ncommitted are missing in a new worktree and after 'git clean "
		     "-x', and older git then\nruns no check. Run 'projbox hook install' there "
		     "again.");
	/* Before version 9, husky had git run the committed files themselves. */
	if (file_is_dir(husky) && !path_same(husky, dir))
		advise_husky(repo, husky);
}
