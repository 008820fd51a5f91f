#include "plan/saves_process.h"

#include <string.h>

#include "base/embedded.h"
#include "base/os.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "policy/writable.h"

#define MAX_ALTERNATES 1000
#define LOADER_TIMEOUT_MS 10000

static const char *const time_zone_files[] = { "/etc/localtime", "/usr/share/zoneinfo",
					       "/private/var/db/timezone" };

/* The home itself, or what holds it, is never shown. */
static void add_existing(struct strv *paths, const char *path, const struct repo *repo)
{
	AUTO_FREE char *real = file_exists(path) ? path_real(path) : NULL;

	if (real && !path_below(repo->home, real) && !path_below_any(real, paths))
		strv_add(paths, real);
}

/* An agent that could make a link on the way would choose what is shown. */
static void add_excludes(struct strv *paths, const char *excludes,
			 const struct saves_process *saves)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *real = path_resolve(excludes, &links, IGNORE_ERROR);

	if (real && !file_is_dir(real) &&
	    path_steps_are_trusted(&links, &saves->process.roots, saves->state))
		add_existing(paths, real, saves->repo);
}

/* The agent can aim this link anywhere, so only a file that is named for the purpose is granted. */
static void add_linked_exclude(struct strv *paths, const struct repo *repo)
{
	AUTO_FREE char *link = path_join(repo->common_dir, "info/exclude");
	AUTO_FREE char *real = path_real(link);

	if (!file_is_dir(real) &&
	    (strstr(path_base(real), "exclude") || strstr(path_base(real), "ignore")) &&
	    !path_below(real, repo->common_dir))
		add_existing(paths, real, repo);
}

/* A git from Stow, Spack or conda has libraries in places that only the loader knows. */
static void list_libraries(struct strv *paths, const char *git, const struct strv *env)
{
	AUTO_STRV struct strv argv = { 0 }, tracing = { 0 }, words = { 0 };
	AUTO_BUF struct buf said = { 0 };

	strv_add_all(&argv, (const char *[]){ git, "--version", NULL });
	strv_add(&tracing, "LD_TRACE_LOADED_OBJECTS=1");
	strv_add_all(&tracing, strv_items(env));
	if (subprocess_output(&said, &argv, &tracing, LOADER_TIMEOUT_MS, IGNORE_ERROR) == 0)
		strv_split(&words, buf_str(&said), " \t\n");
	STRV_EACH(word, &words)
		if (*word == '/')
			strv_add(paths, word);
}

static void add_git(struct confinement *confinement, const char *git, const struct strv *env,
		    const struct saves_process *saves)
{
	const char *library_path = env_get(env, "LD_LIBRARY_PATH");
	AUTO_FREE char *bin = path_parent(git);
	AUTO_STRV struct strv dirs = { 0 }, libraries = { 0 };

	/* Where systems keep programs and what git needs to start. */
	strv_split(&dirs, embedded_text("templates/system-dirs.txt"), "\n");
	strv_add(&dirs, git);
	strv_take(&dirs, path_join(bin, "../lib"));
	strv_take(&dirs, path_join(bin, "../lib64"));
	strv_split(&dirs, library_path ? library_path : "", ":");
	if (!os_is_macos && !path_below(git, "/usr/bin"))
		list_libraries(&libraries, git, env);
	/* The loader may reach one through a link that lies in another directory. */
	STRV_EACH(library, &libraries) {
		if (!path_is_trusted(library, &saves->process.roots, saves->state))
			continue;
		strv_take(&dirs, path_parent(library));
		strv_add(&dirs, library);
	}
	STRV_EACH(dir, &dirs)
		add_existing(&confinement->programs, dir, saves->repo);
	confinement->runs_git = true;
}

/* git gets no config but that of its view. */
static void add_git_env(struct strv *order, const struct strv *users)
{
	AUTO_STRV struct strv env = { 0 };

	strv_split(
		&env,
		"HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 GIT_NO_REPLACE_OBJECTS=1",
		" ");
	env_set(&env, "LD_LIBRARY_PATH", env_get(users, "LD_LIBRARY_PATH"));
	order_add_list(order, &env);
}

static void add_values(struct strv *order, const struct presets *presets, enum key_id key)
{
	AUTO_STRV struct strv values = { 0 };

	presets_list_values(&values, presets, key);
	order_add_list(order, &values);
}

void saves_process_add_leftovers(struct strv *order, const struct repo *repo,
				 const struct presets *presets)
{
	const char *users = gitconfig_get_users(&repo->config, "core.hookspath");
	const char *own = gitconfig_get(&repo->config, "core.hookspath");
	const char *untracked = gitconfig_get(&repo->config, "status.showuntrackedfiles");
	AUTO_FREE char *file = repo_excludes_file(repo);
	AUTO_STRV struct strv hooks_paths = { 0 };
	AUTO_BUF struct buf excludes = { 0 };
	struct error err;

	add_values(order, presets, KEY_QUARANTINE);
	add_values(order, presets, KEY_QUARANTINE_IGNORED);
	add_values(order, presets, KEY_STOCK);
	strv_add_all(&hooks_paths, (const char *[]){ own, users, NULL });
	order_add_list(order, &hooks_paths);
	buf_adds(&excludes, "\n");
	bool is_read = file_read(&excludes, file, 60 * KIB, &err) == 0 || file_was_missing(&err);
	bool is_hidden = untracked && text_among(untracked, "no false off 0");
	order_add(order, is_read && !is_hidden ? buf_str(&excludes) : NULL);
}

/* An undo's check takes nothing outside the checkout for a worktree. */
static bool serve_check(void *context, struct link *link, const struct message *request)
{
	(void)context;
	if (request->type == ASK_LEADS_BACK || request->type == ASK_OUTSIDE_WORKTREE)
		return confined_reply(link, false);
	if (request->type == JOB_FINDING)
		notice("%s", request->texts[1]);
	return request->type == JOB_FINDING;
}

static int start(struct saves_process *saves, struct error *err)
{
	const struct repo *repo = saves->repo;
	AUTO_FREE char *store = path_join(saves->state->dir, STORE_DIR);
	AUTO_FREE char *scratch = path_join(store, "blobs");
	AUTO_FREE char *aside = path_join(saves->state->dir, "aside");
	AUTO_FREE char *excludes = repo_excludes_file(repo);
	AUTO_STRV struct strv env = { 0 }, order = { 0 };
	AUTO_FREE char *git = saves->runs_git
				      ? writable_find_trusted_git(&env, repo->root,
								  repo->common_dir, saves->state)
				      : NULL;
	AUTO_CONFINEMENT struct confinement confinement = { .is_writer = saves->is_writer,
							    .needs_libgit2 = saves->needs_libgit2,
							    .scratch = scratch,
							    .time_zone = env_value("TZ") };
	struct confined *process = &saves->process;

	if (dir_make_exact(scratch, err) < 0 ||
	    (saves->is_writer && dir_make_exact(aside, err) < 0))
		return -1;
	if (saves->is_writer) {
		strv_add(&confinement.writable, aside);
		process->serve = serve_check;
	}
	strv_add(&process->roots, repo->root);
	strv_add(&process->roots, repo->common_dir);
	process->store = saves->is_writer ? NULL : xstrdup(scratch);
	strv_add_all(saves->is_writer ? &confinement.writable : &confinement.readable,
		     strv_items(&process->roots));
	strv_add(&confinement.writable, store);
	strv_add_all(&confinement.writable, strv_items(&saves->writable));
	strv_add_all(&confinement.readable, strv_items(&saves->readable));
	strv_add_all(&confinement.readable, strv_items(&saves->alternates));
	add_excludes(&confinement.readable, excludes, saves);
	add_linked_exclude(&confinement.readable, repo);
	for (size_t i = 0; saves->fd >= 0 && saves->runs_git && i < ARRAY_LEN(time_zone_files); i++)
		add_existing(&confinement.readable, time_zone_files[i], repo);
	if (git)
		add_git(&confinement, git, &env, saves);
	const char *name = saves->first == CHECKOUT_SAVE ? "projbox-save" : "projbox-read";
	if (confined_start(process, saves->is_writer ? "projbox-undo" : name, &confinement, err) <
	    0)
		return -1;

	repo_add_to_order(&order, repo);
	order_add(&order, store);
	order_add(&order, excludes);
	order_add(&order, git);
	add_git_env(&order, &env);
	order_add_number(&order, saves->has_alternates);
	add_values(&order, saves->presets, KEY_PRECIOUS);
	add_values(&order, saves->presets, KEY_REBUILDABLE);
	strv_add_all(&order, strv_items(&saves->fields));
	confined_send(process, saves->first, &order, saves->fd);
	return 0;
}

int saves_process_start(struct saves_process *saves, enum checkout_order first,
			const struct strv *fields, int fd, struct error *err)
{
	saves->first = first;
	saves->fd = fd;
	strv_add_all(&saves->fields, strv_items(fields));
	return start(saves, err);
}

/* The agent can name any directory as an alternate, so only one of objects is granted. */
static void add_alternate(struct saves_process *saves, const char *dir)
{
	AUTO_FREE char *real = *dir == '/' ? path_real(dir) : NULL;
	AUTO_FREE char *packs = real ? path_join(real, "pack") : NULL;
	AUTO_FREE char *info = real ? path_join(real, "info") : NULL;

	if (!real || saves->alternates.len >= MAX_ALTERNATES)
		return;
	if (!strcmp(path_base(real), "objects") || (file_is_dir(packs) && file_is_dir(info)))
		add_existing(&saves->alternates, real, saves->repo);
}

static void add_alternates(struct saves_process *saves, const struct strv *dirs)
{
	STRV_EACH(dir, dirs)
		add_alternate(saves, dir);
	/* Each may borrow from others in turn. */
	for (size_t i = 0; i < saves->alternates.len; i++) {
		AUTO_FREE char *file = path_join(saves->alternates.items[i], "info/alternates");
		AUTO_STRV struct strv lines = { 0 };
		AUTO_BUF struct buf text = { 0 };

		if (file_read(&text, file, MIB, IGNORE_ERROR) == 0)
			strv_split(&lines, buf_str(&text), "\n");
		STRV_EACH(line, &lines) {
			AUTO_FREE char *dir = path_join(saves->alternates.items[i], line);

			add_alternate(saves, dir);
		}
	}
}

int saves_process_await(struct saves_process *saves, int timeout_ms, struct error *err)
{
	int result = confined_await(&saves->process, timeout_ms, err);

	if (result != NEEDS_ALTERNATES || saves->has_alternates)
		return result;
	add_alternates(saves, saves->process.answer.lists);
	saves->has_alternates = true;
	confined_close(&saves->process);
	return start(saves, err) < 0 ? -1 : confined_await(&saves->process, timeout_ms, err);
}

void saves_process_close(struct saves_process *saves)
{
	confined_close(&saves->process);
	strv_release(&saves->alternates);
	strv_release(&saves->readable);
	strv_release(&saves->writable);
	strv_release(&saves->fields);
}

int saves_process_report_end(struct saves_process *saves, const char *run, struct error *err)
{
	AUTO_STRV struct strv fields = { 0 };

	saves->runs_git = true;
	order_add(&fields, run);
	int result = saves_process_start(saves, CHECKOUT_REPORT_END, &fields, -1, err) < 0
			     ? -1
			     : saves_process_await(saves, -1, err);
	saves_process_close(saves);
	return result;
}
