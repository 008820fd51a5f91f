/* `projbox forget`: shows and removes the caches, tool layers and saves of sandboxes. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/os.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "plan/plan.h"
#include "run/approval.h"

#define DIGEST_LEN 32

/* Each of these, below the caches' root or the state's, has an entry for a repository. */
static const struct {
	bool is_state;
	const char *dir, *below, *what;
} stores[] = { { false, "", "", "CACHES" },
	       { false, PLAN_LAYERS "/", "", "TOOL LAYERS" },
	       { true, "repos/", "/" STORE_DIR, "UNDO" } };

static char *store_path(const struct state *state, size_t store, const char *name)
{
	return xasprintf("%s/%s%s%s", stores[store].is_state ? state->root : state->cache_root,
			 stores[store].dir, name, *name ? stores[store].below : "");
}

static bool is_repository_name(const char *name)
{
	const char *dash = strrchr(name, '-');

	return dash && strlen(dash + 1) == DIGEST_LEN && text_made_of(dash + 1, "0123456789abcdef");
}

static void list_repositories(struct strv *names, const struct state *state)
{
	for (size_t i = 0; i < ARRAY_LEN(stores); i++) {
		AUTO_FREE char *dir = store_path(state, i, "");
		AUTO_DIR DIR *listing = opendir(dir);

		for (struct dirent *entry; (entry = dir_next(listing));)
			if (is_repository_name(entry->d_name))
				strv_add_new(names, entry->d_name);
	}
	strv_sort(names);
}

/* Prints a row for each repository that has something, and the total. Returns how many have. */
static size_t show(const struct state *state, const struct strv *names, size_t store_count)
{
	const char *headings[ARRAY_LEN(stores) + 2] = { 0 };
	AUTO_STRV struct strv cells = { 0 };
	uint64_t total = 0;

	for (size_t i = 0; i <= store_count; i++)
		headings[i] = i < store_count ? stores[i].what : "REPOSITORY";
	STRV_EACH(name, names) {
		AUTO_STRV struct strv row = { 0 };
		bool has_any = false;

		for (size_t i = 0; i < store_count; i++) {
			AUTO_FREE char *path = store_path(state, i, name);
			uint64_t bytes = walk_count_bytes(path);

			has_any |= file_exists(path);
			total += bytes;
			strv_take(&row, xasprintf("%.1f MiB", (double)bytes / MIB));
		}
		strv_add(&row, name);
		if (has_any)
			strv_add_all(&cells, strv_items(&row));
	}
	if (cells.len) {
		output_table(headings, &cells);
		output_line("%.1f MiB in all", (double)total / MIB);
	}
	fflush(stdout);
	return cells.len;
}

static int forget(const struct state *state, const char *name, size_t store_count,
		  struct error *err)
{
	AUTO_FREE char *dir = xasprintf("%s/repos/%s", state->root, name);
	AUTO_STRV struct strv in_use = { 0 };
	AUTO_FREE char *layers = xasprintf("%s/" PLAN_LAYERS "/%s", state->cache_root, name);
	/* Under the repository's lock, no run of it can start. */
	AUTO_CLOSE int lock = os_open_exact(dir, OS_READ_DIR);

	if (lock >= 0 && flock(lock, LOCK_EX) < 0)
		return error_errno(err, "cannot lock %s", dir);
	state_list_live(&in_use, dir);
	state_list_locked(&in_use, layers);
	/* A run in another checkout may be saving this one. */
	AUTO_FREE char *saving = path_join(dir, STORE_DIR "/live");
	state_list_locked(&in_use, saving);
	if (in_use.len) {
		error_set(err, "a sandbox of %s is running, so its files were kept", name);
		return error_hint(err, "end that run, and try again");
	}
	/* An undo holds this while it waits for the repository's lock, so we cannot wait for it. */
	AUTO_FREE char *blobs = path_join(dir, STORE_DIR "/blobs");
	AUTO_CLOSE int store = os_open_exact(blobs, OS_READ_DIR);
	if (store_count == ARRAY_LEN(stores) && store >= 0 && !state_try_lock(store)) {
		error_set(err, "the saves of %s are in use, so its files were kept", name);
		return error_hint(err,
				  "let 'projbox undo' or 'projbox changes' end, and try again");
	}
	for (size_t i = 0; i < store_count; i++) {
		AUTO_FREE char *path = store_path(state, i, name);
		AUTO_FREE char *word = text_shell_word(path);

		if (file_remove_exact(path, err) < 0)
			return error_hint(err,
					  "to remove it yourself: chmod -R u+rwX %s; rm -rf %s",
					  word, word);
	}
	return 0;
}

int command_forget(struct invocation *call, struct error *err)
{
	bool all = args_has(call, "--all");
	/* The saves come last, and cannot be made again. */
	size_t store_count = ARRAY_LEN(stores) - args_has(call, "--caches");
	struct state state = { 0 };
	AUTO_STRV struct strv names = { 0 };
	AUTO_REPO struct repo repo = { 0 };

	if (all ? state_open_shared(&state, err) < 0
		: repo_open(&repo, state_trusts, err) < 0 || state_open(&state, &repo, err) < 0)
		return -1;
	if (all)
		list_repositories(&names, &state);
	else
		strv_add(&names, path_base(state.dir));
	if (!show(&state, &names, store_count)) {
		notice("there is nothing to remove");
		return 0;
	}
	int status =
		args_has(call, "--yes") ? 0 : approval_require("remove these?", "removed", err);
	if (status)
		return status;
	STRV_EACH(name, &names)
		if (forget(&state, name, store_count, err) < 0)
			status = error_print(err);
	if (!status)
		notice("removed");
	return status;
}
