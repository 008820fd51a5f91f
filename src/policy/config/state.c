#include "policy/config/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/writable.h"

#define NAME_CHARS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define LOCK_TRIES 20
#define LOCK_PAUSE_US 10000

static char *xdg_dir(const char *variable, const char *home, const char *usual)
{
	const char *base = env_value(variable);

	return base && *base == '/' ? path_join(base, "projbox")
				    : xasprintf("%s/%s/projbox", home, usual);
}

static char *resolve_outside(const char *variable, const char *usual, const struct repo *repo,
			     struct error *err)
{
	AUTO_FREE char *path = xdg_dir(variable, repo->home, usual);
	AUTO_STRV struct strv steps = { 0 };
	AUTO_FREE char *real = path_resolve(path, &steps, err);

	if (!real)
		return NULL;
	strv_add(&steps, real);
	if (path_steps_avoid(&steps,
			     &(struct strv){ (char *[]){ repo->root, repo->common_dir, NULL }, 2 }))
		return mem_take(&real);
	error_set(err, "projbox's own directory %s lies in the checkout", path);
	error_hint(err, "point %s at a directory elsewhere", variable);
	return NULL;
}

/* A name for people to find it by, and a digest to tell repositories apart. */
static char *name_for(const char *common_dir, const char *distinction)
{
	AUTO_FREE char *above = path_parent(common_dir);
	const char *base = path_base(common_dir);
	AUTO_FREE char *name = xstrndup(*base == '.' ? path_base(above) : base, 32);
	AUTO_FREE char *digest = text_digest(distinction);

	for (char *c = text_lower(name); *c; c++)
		if (!strchr(NAME_CHARS, *c))
			*c = '_';
	return xasprintf("%s-%s", name, digest);
}

/* `subject` is a git directory's identity, or its path. */
static char *stored_name(const struct state *state, const char *subject)
{
	AUTO_FREE char *note = state_file_for(state->root, "names", subject);
	AUTO_FREE char *name = file_first_line(note);

	return name && text_made_of(name, NAME_CHARS) ? mem_take(&name) : NULL;
}

/*
 * The first repository at a path is named after the path, and keeps that name wherever it moves.
 * The path is looked up first and stored last, so that no launch finds it alone.
 */
static char *repository_name(const struct state *state)
{
	AUTO_FREE char *last_here = stored_name(state, state->common_dir);
	char *known = state->identity ? stored_name(state, state->identity) : xstrdup(last_here);

	if (known || !last_here)
		return known ? known : name_for(state->common_dir, state->common_dir);
	AUTO_FREE char *note = state_file_for(state->root, "names", state->identity);
	AUTO_FREE char *word = text_shell_word(note);
	notice("another repository was at this path, so its rules, sessions and saves are not "
	       "used; if this is the same one, restored or cloned again: echo %s >%s",
	       last_here, word);
	return name_for(state->common_dir, state->identity);
}

static int write_note(const struct state *state, const char *kind, const char *subject,
		      const char *text, struct error *err)
{
	AUTO_FREE char *note = state_file_for(state->root, kind, subject);
	AUTO_BUF struct buf old = { 0 };

	if (file_read_exact(&old, note, MIB, err) == 0 && buf_equal(&old, BUF_OF(text)))
		return 0;
	return file_replace_exact(note, BUF_OF(text), 0600, err);
}

static int store_name(const struct state *state, const char *identity, struct error *err)
{
	if (identity && write_note(state, "names", identity, path_base(state->dir), err) < 0)
		return -1;
	return write_note(state, "names", state->common_dir, path_base(state->dir), err);
}

char *state_config_dir(const char *home)
{
	return xdg_dir("XDG_CONFIG_HOME", home, ".config");
}

static int open_roots(struct state *state, const struct repo *repo, struct error *err)
{
	state->config_dir = state_config_dir(repo->home);
	if (!(state->root = resolve_outside("XDG_STATE_HOME", ".local/state", repo, err)) ||
	    !(state->cache_root = resolve_outside("XDG_CACHE_HOME", ".cache", repo, err)))
		return -1;

	AUTO_FREE char *path = path_join(state->root, "format");
	AUTO_FREE char *format = file_first_line(path);
	if (format ? text_number(format, 1000000) == STATE_FORMAT : !file_exists(path))
		return 0;
	if (!format) {
		error_set(err, "cannot read %s", path);
		return error_hint(err,
				  "make it a file that you can read; nothing stored was changed");
	}
	error_set(err, "%s says format '%.20s', and this projbox reads format %d", path, format,
		  STATE_FORMAT);
	return error_hint(err, "upgrade projbox; nothing stored was changed");
}

int state_open(struct state *state, const struct repo *repo, struct error *err)
{
	if (open_roots(state, repo, err) < 0)
		return -1;
	state->common_dir = xstrdup(repo->common_dir);
	/* What is left of a git directory that git cannot read may be a failed undo's. */
	state->identity = repo->git_dir ? os_identity(repo->common_dir) : NULL;
	AUTO_FREE char *name = repository_name(state);
	state->dir = xasprintf("%s/repos/%s", state->root, name);
	state->cache = path_join(state->cache_root, name);
	return 0;
}

int state_open_shared(struct state *state, struct error *err)
{
	AUTO_FREE char *home = repo_find_home(err);
	const struct repo none = { .home = home, .root = "/dev/null", .common_dir = "/dev/null" };

	return home ? state_open(state, &none, err) : -1;
}

char *state_file_for(const char *dir, const char *kind, const char *subject)
{
	AUTO_FREE char *digest = text_digest(subject);

	return xasprintf("%s/%s/%s", dir, kind, digest);
}

int state_note_checkout(const struct state *state, const struct repo *repo, struct error *err)
{
	AUTO_FREE char *identity = os_identity(repo->common_dir);

	if (store_name(state, identity, err) < 0)
		return -1;
	return write_note(state, "checkouts", repo->root, repo->common_dir, err);
}

/* The nearest directory that a run has had as its worktree, up to the nearest with a `.git`. */
static bool find_noted(struct repo *found, const struct state *state)
{
	for (found->root = xstrdup(found->cwd); strcmp(found->root, "/") != 0;
	     mem_replace(&found->root, path_parent(found->root))) {
		AUTO_FREE char *note = state_file_for(state->root, "checkouts", found->root);
		AUTO_BUF struct buf text = { 0 };

		if (file_read_exact(&text, note, MIB, IGNORE_ERROR) == 0 && *buf_str(&text) == '/')
			found->common_dir = buf_detach(&text);
		if (found->common_dir || file_exists_in(found->root, ".git"))
			break;
	}
	return found->common_dir;
}

int state_open_even_if_lost(struct state *state, struct repo *repo, struct error *err)
{
	struct state any = { 0 };
	int result = repo_open(repo, state_trusts, err);
	AUTO_REPO struct repo noted = { .home = xstrdup(repo->home), .cwd = xstrdup(repo->cwd) };

	if (noted.home && state_open_shared(&any, IGNORE_ERROR) == 0 && find_noted(&noted, &any) &&
	    (result < 0 || !path_same(noted.root, repo->root))) {
		repo_release(repo);
		*repo = noted;
		noted = (struct repo){ 0 };
		result = 0;
	}
	return result < 0 ? -1 : state_open(state, repo, err);
}

int state_create(const struct state *state, struct error *err)
{
	AUTO_FREE char *path = path_join(state->root, "format");
	AUTO_BUF struct buf format = { 0 };

	buf_addf(&format, "%d\n", STATE_FORMAT);
	if ((file_exists(path) || file_replace(path, &format, 0600, err) == 0) &&
	    dir_make_exact(state->dir, err) == 0 && store_name(state, state->identity, err) == 0)
		return 0;
	return error_hint(err, "make it writable, or point XDG_STATE_HOME elsewhere");
}

static int lock_directory(const char *dir, struct error *err)
{
	int fd = dir_open_made_exact(dir, err);

	while (fd >= 0 && flock(fd, LOCK_EX) < 0) {
		if (errno == EINTR)
			continue;
		error_errno(err, "cannot lock %s", dir);
		fd_close(&fd);
	}
	return fd;
}

int state_lock(const struct state *state, struct error *err)
{
	return state_create(state, err) < 0 ? -1 : lock_directory(state->dir, err);
}

int state_lock_config(const struct state *state, struct error *err)
{
	AUTO_FREE char *real = path_resolve(state->config_dir, NULL, err);

	return real ? lock_directory(real, err) : -1;
}

/*
 * A directory has one note for each path from which a sandbox could write below it. No sandbox can
 * replace its own git directory, so a later repository at that path is not of its making.
 */
int state_note_writable(const struct state *state, const char *dir, struct error *err)
{
	AUTO_FREE char *notes = state_file_for(state->root, "writable", dir);
	AUTO_FREE char *name = name_for(state->common_dir, state->common_dir);
	AUTO_FREE char *note = path_join(notes, name);
	AUTO_BUF struct buf text = { 0 };

	buf_addf(&text, "%s\n", dir);
	return file_exists(note) ? 0 : file_replace_exact(note, &text, 0600, err);
}

static char *find_writable(const struct state *state, const char *path, const char *but_for)
{
	AUTO_FREE char *dir = path_parent(path);

	for (; strcmp(dir, "/") != 0; mem_replace(&dir, path_parent(dir))) {
		AUTO_FREE char *notes = state_file_for(state->root, "writable", dir);
		AUTO_DIR DIR *listing = opendir(notes);

		for (struct dirent *note; (note = dir_next(listing));)
			if (*note->d_name != '.' && strcmp(note->d_name, but_for) != 0)
				return mem_take(&dir);
		if (errno && !file_errno_is_missing())
			return mem_take(&dir);
	}
	return NULL;
}

bool state_was_writable(const struct state *state, const char *path)
{
	AUTO_FREE char *dir = find_writable(state, path, "");

	return dir;
}

char *state_find_maker(const struct state *state)
{
	AUTO_FREE char *own = name_for(state->common_dir, state->common_dir);

	return find_writable(state, state->common_dir, own);
}

void state_explain_writable(const struct state *state, const char *dir)
{
	AUTO_FREE char *notes = state_file_for(state->root, "writable", dir);
	AUTO_FREE char *word = text_shell_word(notes);

	notice("a sandbox was let write %s, so no remote, tool or settings file below it counts as "
	       "yours any more; if you trust what it did there: rm -r %s",
	       dir, word);
}

void state_list_roots(struct strv *roots, const struct state *state, const char *root,
		      const char *common_dir)
{
	strv_add_all(roots, (const char *[]){ root, common_dir, state->root, state->cache_root,
					      MACOS_TMP, NULL });
}

bool state_trusts(const struct repo *repo, const char *path)
{
	struct state state = { 0 };
	AUTO_STRV struct strv writable = { 0 };

	if (open_roots(&state, repo, IGNORE_ERROR) < 0)
		return false;
	state_list_roots(&writable, &state, repo->root, repo->common_dir);
	return path_is_trusted(path, &writable, &state);
}

bool state_try_lock(int fd)
{
	for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
			return false;
		usleep(LOCK_PAUSE_US);
	}
	return true;
}

/* The lock is shared, so that two listings at once do not mistake each other for a run. */
void state_list_locked(struct strv *dirs, const char *parent)
{
	AUTO_STRV struct strv all = { 0 };

	dir_list(&all, parent);
	STRV_EACH(dir, &all) {
		AUTO_CLOSE int fd = os_open_exact(dir, OS_READ_DIR);

		if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)
			strv_add(dirs, dir);
	}
}

void state_list_live(struct strv *dirs, const char *state_dir)
{
	AUTO_FREE char *runs = path_join(state_dir, "runs");

	state_list_locked(dirs, runs);
}
