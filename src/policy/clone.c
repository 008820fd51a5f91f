#include "policy/clone.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define RECORD "clone.json"
#define NAME_MAX_LEN 64

bool clone_is_wanted(const struct project *project, const struct settings *settings)
{
	return project->options->clone || settings_find(settings, KEY_WORKTREE, "private");
}

bool clone_may_nest(const struct project *project, const struct settings *settings)
{
	return settings_is(settings, KEY_NESTED, "yes") && clone_is_wanted(project, settings) &&
	       settings_is(settings, KEY_HOME, "hidden") && !project->options->for_macos &&
	       geteuid() != 0;
}

void clone_set_path(json_t *object, const char *name, const char *path)
{
	AUTO_FREE char *encoded = text_percent_encode(path);

	json_set_text(object, name, encoded);
}

char *clone_get_path(const json_t *object, const char *name)
{
	return text_percent_decode(json_text(object, name));
}

/* The same place below another directory, or NULL. */
static char *move(const char *path, const char *from, const char *to)
{
	return path_below(path, from) ? xasprintf("%s%s", to, path + strlen(from)) : NULL;
}

char *clone_locate(const struct clone *clone, const char *path)
{
	char *found = move(path, clone->common_dir, clone->repo.common_dir);

	return found ? found : move(path, clone->root, clone->repo.root);
}

char *clone_origin(const struct clone *clone, const char *recorded)
{
	AUTO_FREE char *path = xasprintf("%s%s", clone->files, recorded);
	char *found = move(path, clone->repo.common_dir, clone->common_dir);

	return found ? found : move(path, clone->repo.root, clone->root);
}

static int read_record(struct clone *clone, struct error *err)
{
	AUTO_FREE char *file = path_join(clone->dir, RECORD);

	if (!file_exists(file))
		return 0;
	clone->record = json_read_exact(file, 64 * MIB);
	if (json_int(clone->record, "format") == CLONE_FORMAT)
		return 0;
	error_set(err, "%s is damaged, or comes from a later projbox", file);
	return error_hint(err, "upgrade projbox; the copy's files are below %s", clone->files);
}

static char *recorded_or(const struct clone *clone, const char *name, const char *otherwise)
{
	return clone->record ? clone_get_path(clone->record, name) : xstrdup(otherwise);
}

/* State follows a repository that is moved, and a main worktree moves with its git directory. */
static void locate_directories(struct clone *clone)
{
	const struct repo *checkout = clone->checkout;
	AUTO_FREE char *root = recorded_or(clone, "worktree", checkout->root);
	AUTO_FREE char *git_dir = recorded_or(clone, "git_dir", checkout->git_dir);
	AUTO_FREE char *common_dir = recorded_or(clone, "common_dir", checkout->common_dir);
	AUTO_FREE char *usual = path_join(root, ".git");

	clone->common_dir = xstrdup(checkout->common_dir);
	clone->root =
		path_same(usual, common_dir) ? path_parent(checkout->common_dir) : xstrdup(root);
	clone->repo = *checkout;
	clone->repo.root = xasprintf("%s%s", clone->files, root);
	clone->repo.git_dir = xasprintf("%s%s", clone->files, git_dir);
	clone->repo.common_dir = xasprintf("%s%s", clone->files, common_dir);
	clone->repo.cwd = clone_locate(clone, checkout->cwd);
	if (!clone->repo.cwd)
		clone->repo.cwd = clone->repo.root;
}

/* On a volume that ignores case the two would be one copy, and only a listing tells them apart. */
static int check_case(const struct state *state, const char *name, struct error *err)
{
	AUTO_FREE char *parent = path_join(state->dir, CLONES_DIR), *own = path_join(parent, name);
	AUTO_STRV struct strv dirs = { 0 };

	dir_list(&dirs, parent);
	if (strv_has(&dirs, own))
		return 0;
	STRV_EACH(dir, &dirs) {
		if (strcasecmp(path_base(dir), name) != 0)
			continue;
		error_set(err, "'%s' differs only in case from the copy '%s'", name,
			  path_base(dir));
		return error_hint(err, "write %s for that copy, or choose another name",
				  path_base(dir));
	}
	return 0;
}

struct clone *clone_open(const struct repo *checkout, const struct state *state, const char *name,
			 struct error *err)
{
	if (!text_made_of(name, TEXT_WORD "-") || *name == '-' || strlen(name) > NAME_MAX_LEN) {
		error_set(err, "'%.100s' cannot be the name of a copy", name);
		error_hint(err, "use up to %d letters, digits, - and _, as in: --clone=fix-login",
			   NAME_MAX_LEN);
		return NULL;
	}
	if (check_case(state, name, err) < 0)
		return NULL;
	struct clone *clone = xcalloc(1, sizeof(*clone));

	clone->name = xstrdup(name);
	clone->dir = xasprintf("%s/" CLONES_DIR "/%s", state->dir, name);
	clone->files = path_join(clone->dir, "files");
	clone->borrowed = path_join(clone->dir, "borrowed");
	clone->containers = path_join(clone->dir, "containers");
	clone->checkout = checkout;
	clone->state = *state;
	clone->state.dir = clone->dir;
	int result = read_record(clone, err);
	locate_directories(clone);
	return result < 0 ? NULL : clone; /* NOLINT(clang-analyzer-unix.Malloc): never freed */
}

struct clone *clone_find(const struct repo *checkout, const struct state *state, const char *name,
			 struct error *err)
{
	struct clone *clone = clone_open(checkout, state, name, err);

	if (!clone || clone->record)
		return clone;
	error_set(err, "this repository has no copy called '%s'", name);
	error_hint(err, "to list them: projbox clones");
	return NULL;
}

void clone_list(struct strv *names, const struct state *state)
{
	AUTO_FREE char *parent = path_join(state->dir, CLONES_DIR);
	AUTO_STRV struct strv dirs = { 0 };

	dir_list(&dirs, parent);
	STRV_EACH(dir, &dirs)
		if (*path_base(dir) != '.' && file_exists_in(dir, RECORD))
			strv_add(names, path_base(dir));
}

int clone_check_worktree(const struct clone *clone, struct error *err)
{
	if (path_same(clone->root, clone->checkout->root))
		return 0;
	error_set(err, "the copy %s was made from the worktree %s", clone->name, clone->root);
	return error_hint(err, "resume it from there, once that exists; 'projbox clones' brings "
			       "its work back from anywhere");
}

int clone_save(const struct clone *clone, struct error *err)
{
	AUTO_FREE char *file = path_join(clone->dir, RECORD);
	AUTO_BUF struct buf text = { 0 };

	json_add_line(&text, clone->record, JSON_INDENT(1));
	return file_save_exact(file, &text, 0600, err);
}

int clone_lock(const struct clone *clone, struct error *err)
{
	int fd = dir_open_made_exact(clone->dir, err);

	if (fd >= 0 && !state_try_lock(fd)) {
		error_set(err, "the copy %s is in use", clone->name);
		error_hint(err, "a copy has one run at a time; to find it: projbox runs");
		fd_close(&fd);
	}
	return fd;
}

bool clone_is_running(const struct clone *clone)
{
	AUTO_FREE char *parent = path_parent(clone->dir);
	AUTO_STRV struct strv locked = { 0 };

	state_list_locked(&locked, parent);
	return strv_has(&locked, clone->dir);
}

/* The rename makes a removal that is cut short leave no half of a copy. */
int clone_remove(const struct clone *clone, struct error *err)
{
	AUTO_FREE char *parent = path_parent(clone->dir);
	AUTO_FREE char *aside = path_join(parent, ".removed");
	AUTO_FREE char *old = path_join(aside, clone->name);

	if (file_remove_exact(aside, err) < 0 || dir_make_exact(aside, err) < 0)
		return -1;
	if (rename(clone->dir, old) < 0)
		return error_errno(err, "cannot remove %s", clone->dir);
	return file_remove_exact(aside, err);
}
