#include "repo/repo.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "ipc/orders.h"
#include "repo/discover.h"
#include "repo/gitdir.h"
#include "repo/reader.h"
#include "repo/scopes.h"

char *repo_find_home(struct error *err)
{
	const char *home = env_value("HOME");
	const struct passwd *user = home ? NULL : getpwuid(getuid());

	if (user)
		home = user->pw_dir;
	if (!home || *home != '/') {
		error_set(err, "cannot tell where your home directory is");
		error_hint(err, "set HOME to its absolute path");
		return NULL;
	}
	return path_resolve(home, NULL, err);
}

char *repo_expand(const struct repo *repo, const char *path, const char *dir)
{
	const char *installed = text_after(path, "%(prefix)/"), *rest = path + strcspn(path, "/");

	if (installed)
		return path_join(repo->git_prefix ? repo->git_prefix : "/usr", installed);
	if (*path != '~')
		return dir || *path == '/' ? path_join(dir, path) : NULL;
	AUTO_FREE char *name = xstrndup(path + 1, (size_t)(rest - path - 1));
	if (!*name)
		return xasprintf("%s%s", repo->home, rest);
	const struct passwd *user = getpwnam(name);
	return user ? xasprintf("%s%s", user->pw_dir, rest) : NULL;
}

/*
 * The git directories become writable, and an earlier run may have written the `.git` file that
 * names them. So each must point back, from a place that only its own repository controls.
 */
static int check_acknowledged(const struct repo *repo, struct error *err)
{
	AUTO_FREE char *entry = path_join(repo->root, ".git");
	AUTO_FREE char *named =
		gitdir_named_worktree(repo->git_dir, repo->common_dir, &repo->config);
	bool points_back = named && path_same(named, repo->root);

	if (!path_same(repo->git_dir, repo->common_dir)) {
		AUTO_FREE char *worktrees = path_join(repo->common_dir, "worktrees");
		AUTO_FREE char *parent = path_parent(repo->git_dir);

		if (path_same(parent, worktrees) && points_back)
			return 0;
		error_set(err, "%s leads to %s, which does not acknowledge this worktree", entry,
			  repo->common_dir);
		return error_hint(err,
				  "if you moved the worktree, run 'git worktree repair'; "
				  "otherwise remove %s or the commondir file behind it",
				  entry);
	}
	if (points_back || path_below(repo->git_dir, repo->root))
		return 0;
	AUTO_FREE char *word = text_shell_word(repo->root);
	error_set(err, "%s leads to %s, which does not acknowledge this worktree", entry,
		  repo->git_dir);
	return error_hint(err, "if you set it up that way, run: git config core.worktree %s", word);
}

static bool declared_safe(const struct repo *repo)
{
	bool safe = false;

	GITCONFIG_EACH(entry, &repo->config) {
		if (entry->local || strcmp(entry->key, "safe.directory") != 0)
			continue;
		if (!*entry->value || !strcmp(entry->value, "*")) {
			safe = *entry->value;
			continue;
		}
		AUTO_FREE char *named = repo_expand(repo, entry->value,
						    strcmp(entry->value, ".") ? NULL : repo->cwd);
		if (!named)
			continue;
		bool tree = text_ends(named, "/*");

		if (tree)
			named[strlen(named) - 1] = '\0';
		AUTO_FREE char *dir = path_real(named);
		if (tree ? path_below(repo->root, dir) != NULL : path_same(repo->root, dir))
			safe = true;
	}
	return safe;
}

static int check_owner(const struct repo *repo, struct error *err)
{
	const char *dirs[] = { repo->root, repo->git_dir, repo->common_dir };
	struct stat st;

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		if (stat(dirs[i], &st) < 0)
			return error_errno(err, "cannot examine %s", dirs[i]);
		if (st.st_uid == geteuid() || declared_safe(repo))
			continue;
		AUTO_FREE char *word = text_shell_word(repo->root);
		error_set(err, "%s is owned by another user", dirs[i]);
		return error_hint(err,
				  "run projbox as its owner, or if you trust it: "
				  "git config --global --add safe.directory %s",
				  word);
	}
	return 0;
}

static char *read_branch(const struct repo *repo)
{
	AUTO_FREE char *head = gitdir_read_head(repo->git_dir);

	if (head && !strcmp(head, GITDIR_HEAD_IN_REFTABLE))
		mem_replace(&head, reader_head(repo));
	return head && text_after(head, "ref: refs/heads/") ? xstrdup(head + strlen("ref: "))
							    : NULL;
}

int repo_open(struct repo *repo, repo_trust *trusts, struct error *err)
{
	AUTO_FREE char *cwd = getcwd(NULL, 0);

	return repo_open_at(repo, cwd, trusts, err);
}

int repo_open_at(struct repo *repo, const char *cwd, repo_trust *trusts, struct error *err)
{
	AUTO_GITCONFIG struct gitconfig urls = { 0 };

	*repo = (struct repo){ 0 };
	if (!cwd)
		return error_errno(err, "cannot tell the working directory");
	repo->cwd = path_real(cwd);
	repo->home = repo_find_home(err);
	if (!repo->home || discover_checkout(repo->cwd, &repo->root, &repo->git_dir, err) < 0)
		return -1;
	repo->common_dir = gitdir_common(repo->git_dir);
	if (path_below(repo->home, repo->root)) {
		error_set(err,
			  "the worktree %s holds your home directory, which would become writable",
			  repo->root);
		return error_hint(err, "run projbox in a project's own checkout");
	}
	reader_open(repo);
	repo->branch = read_branch(repo);
	if (scopes_load(repo, trusts, err) < 0 || check_owner(repo, err) < 0 ||
	    check_acknowledged(repo, err) < 0 || discover_remotes(&urls, &repo->config, err) < 0)
		return -1;
	remotes_resolve(&repo->remotes, &urls, &repo->config);
	return 0;
}

int repo_check_environment(const struct repo *repo, struct error *err)
{
	const char *const places[][2] = { { "GIT_DIR", repo->git_dir },
					  { "GIT_COMMON_DIR", repo->common_dir },
					  { "GIT_WORK_TREE", repo->root } };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		const char *name = places[i][0], *value = env_value(name);
		AUTO_FREE char *path = value ? path_join(repo->cwd, value) : NULL;
		AUTO_FREE char *real = path ? gitdir_follow(path) : NULL;

		if (path && !real)
			real = path_real(path);
		if (!real || path_same(real, places[i][1]))
			continue;
		error_set(err, "%s is set to %s, but the checkout here has %s", name, value,
			  places[i][1]);
		return error_hint(err, "projbox goes by the working directory; run: unset %s",
				  name);
	}
	return 0;
}

void repo_release(struct repo *repo)
{
	free(repo->home);
	free(repo->cwd);
	free(repo->root);
	free(repo->git_dir);
	free(repo->common_dir);
	free(repo->branch);
	free(repo->git_prefix);
	gitconfig_release(&repo->dormant);
	gitconfig_release(&repo->config);
	strv_release(&repo->config_files);
	remotes_release(&repo->remotes);
	*repo = (struct repo){ 0 };
}

char *repo_excludes_file(const struct repo *repo)
{
	const char *named = gitconfig_get(&repo->config, "core.excludesfile");
	const char *config = env_value("XDG_CONFIG_HOME");
	AUTO_FREE char *usual = path_join(config ? config : "~/.config", "git/ignore");

	return path_expand(named ? named : usual, repo->home, repo->root);
}

bool repo_is_in_checkout(const char *dir, const char *top)
{
	for (AUTO_FREE char *at = xstrdup(dir); path_below(at, top) && !path_same(at, top);
	     mem_replace(&at, path_parent(at)))
		if (file_exists_in(at, ".git"))
			return true;
	return false;
}

static size_t id_len(const struct repo *repo)
{
	size_t len = SHA1_LEN;

	GITCONFIG_EACH(entry, &repo->config)
		if (entry->local && !strcmp(entry->key, "extensions.objectformat"))
			len = strcmp(entry->value, "sha256") ? SHA1_LEN : SHA256_LEN;
	return len;
}

void repo_add_to_order(struct strv *order, const struct repo *repo)
{
	order_add(order, repo->root);
	order_add(order, repo->git_dir);
	order_add(order, repo->common_dir);
	order_add_number(order, (int64_t)id_len(repo));
}
