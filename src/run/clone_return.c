#include "run/clone_return.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/saves_process.h"
#include "run/clone_branches.h"
#include "run/terminal.h"

#define NOTICE_MS 3000
#define INTERRUPT_POLL_MS 100
#define MAX_NAMES_SHOWN 12
#define MAX_NAMES 1000

/* The copy's own config is the agent's, so git gets these from the user's. */
static void add_config(struct strv *order, const struct repo *repo)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 };

	gitconfig_add(&config, "user.name", "projbox");
	gitconfig_add(&config, "user.email", "projbox@localhost");
	GITCONFIG_EACH(entry, &repo->config)
		if (*entry->value &&
		    text_among(entry->key,
			       "user.name user.email core.autocrlf core.eol core.filemode "
			       "core.symlinks core.ignorecase core.precomposeunicode"))
			gitconfig_add(&config, entry->key, entry->value);
	gitconfig_format(&text, &config);
	order_add(order, text.data);
}

static void add_patterns(struct strv *order, const struct presets *presets,
			 const struct settings *settings)
{
	AUTO_STRV struct strv names = { 0 }, patterns = { 0 };

	presets_list_values(&names, presets, KEY_RUNS_CODE);
	presets_list_values(&names, presets, KEY_WATCH);
	strv_add(&names, POLICY_FILE);
	for (size_t i = 0; settings && i < settings->len; i++)
		if (settings->items[i].key == KEY_WATCH || settings->items[i].key == KEY_READONLY)
			strv_add_new(&names, settings->items[i].value);
	STRV_EACH(name, &names)
		if (!strchr("~/$", *name))
			strv_take(&patterns, text_lower(xasprintf("**/%s", name)));
	order_add_list(order, &patterns);
}

/* It may write the user's objects, and nothing else of theirs. */
static void add_repository(struct strv *order, struct saves_process *writer,
			   const struct clone *clone, const json_t *repository, bool stores)
{
	static const char *const members[] = { "worktree", "git_dir", "common_dir" };
	AUTO_FREE char *recorded = clone_get_path(repository, "common_dir");
	AUTO_FREE char *real = stores ? clone_origin(clone, recorded) : NULL;

	for (size_t i = 0; i < ARRAY_LEN(members); i++) {
		AUTO_FREE char *path = clone_get_path(repository, members[i]);

		strv_take(order, xasprintf("%s%s", clone->files, path));
	}
	if (real && !file_exists_in(real, "HEAD"))
		mem_replace(&real, NULL);
	order_add(order, real);
	if (!real)
		return;
	AUTO_FREE char *copys_lfs = xasprintf("%s%s/lfs", clone->files, recorded);
	AUTO_FREE char *lfs = path_join(real, "lfs");
	if (file_exists(copys_lfs))
		dir_make_exact(lfs, IGNORE_ERROR);
	strv_add(&writer->readable, real);
	strv_add(&writer->writable, lfs);
	strv_take(&writer->writable, path_join(real, "objects"));
}

/* The agent can leave git a named pipe to wait at, so the user may end the wait. */
static int await(struct saves_process *writer, const struct clone *clone, struct error *err)
{
	int result = saves_process_await(writer, NOTICE_MS, err);
	unsigned interrupts = terminal_count_interrupts();

	if (result == JOB_PENDING)
		notice("looking for the work in the copy %s; Ctrl-C stops that", clone->name);
	while (result == JOB_PENDING && terminal_count_interrupts() == interrupts)
		result = saves_process_await(writer, INTERRUPT_POLL_MS, err);
	return result == JOB_PENDING ? error_set(err, "it was interrupted") : result;
}

static int ask(struct saves_process *writer, const struct clone *clone,
	       const struct project *project, const struct settings *settings,
	       enum clone_purpose purpose, struct error *err)
{
	const json_t *repositories = json_object_get(clone->record, "repositories");
	AUTO_STRV struct strv order = { 0 }, withheld = { 0 };

	order_add_number(&order, purpose);
	order_add_number(&order, json_int(clone->record, "made"));
	add_config(&order, &project->repo);
	JSON_EACH(entry, json_object_get(clone->record, "withheld"))
		strv_take(&withheld, clone_get_path(entry, "path"));
	order_add_list(&order, &withheld);
	add_patterns(&order, &project->presets, settings);
	order_add_number(&order, (int64_t)json_array_size(repositories));
	JSON_EACH(repository, repositories)
		add_repository(&order, writer, clone, repository, purpose != CLONE_TO_START);
	strv_add(&writer->readable, clone->borrowed);
	return saves_process_start(writer, CHECKOUT_COLLECT_CLONE, &order, -1, err) < 0
		       ? -1
		       : await(writer, clone, err);
}

static void set_names(json_t *outcome, const char *member, const struct strv *names)
{
	AUTO_STRV struct strv list = { 0 };

	for (size_t i = 0; i < names->len && list.len < MAX_NAMES; i++) {
		AUTO_FREE char *escaped = text_escape(names->items[i]);

		strv_add_new(&list, escaped);
	}
	json_object_set_new(outcome, member, json_from_strv(&list));
}

json_t *clone_collect(struct clone *clone, const struct project *project,
		      const struct settings *settings, enum clone_purpose purpose,
		      struct error *err)
{
	AUTO_SAVES_PROCESS struct saves_process writer = {
		.repo = &clone->repo, .state = &clone->state, .is_writer = true, .runs_git = true
	};
	AUTO_JSON json_t *outcome = json_pack("{ss s[]}", "name", clone->name, "branches");
	const struct strv *lists = writer.process.answer.lists;
	/* `projbox clones` may be doing this too, and have changed the record since it was read. */
	AUTO_CLOSE int lock = dir_open_made_exact(clone->files, err);
	const struct clone *now = clone;

	if (lock >= 0 && flock(lock, LOCK_EX) == 0 && purpose != CLONE_TO_START)
		now = clone_find(clone->checkout, &project->state, clone->name, err);
	if (lock < 0 || !now)
		return NULL;
	clone->record = now->record;
	if (ask(&writer, clone, project, settings, purpose, err) < 0 ||
	    clone_branches_update(json_object_get(outcome, "branches"), clone, &lists[CLONE_TIPS],
				  purpose == CLONE_TO_REMOVE, err) < 0) {
		if (purpose == CLONE_TO_START)
			return NULL;
		AUTO_FREE char *what =
			xasprintf("the work in the copy %s has not come back", clone->name);
		error_at(err, what);
		if (!*err->hint)
			error_hint(
				err,
				"it is all still there; to mend it: projbox --clone=%s sh; to try "
				"again: projbox clones",
				clone->name);
		return NULL;
	}
	set_names(outcome, "runs_code", &lists[CLONE_RUNS_CODE]);
	set_names(outcome, "yours", &lists[CLONE_YOURS]);
	set_names(outcome, "left_out", &lists[CLONE_LEFT_OUT]);
	if (purpose == CLONE_TO_REMOVE) {
		set_names(outcome, "ignored", &lists[CLONE_IGNORED]);
		set_names(outcome, "untouched", &lists[CLONE_UNTOUCHED]);
	}
	return json_incref(outcome);
}

void clone_print_names(const json_t *outcome, const char *member, const char *sentence)
{
	const json_t *names = json_object_get(outcome, member);
	size_t count = json_array_size(names);

	if (count)
		notice("%s", sentence);
	for (size_t i = 0; i < count && i < MAX_NAMES_SHOWN; i++)
		notice("  %s", json_string_value(json_array_get(names, i)));
	if (count > MAX_NAMES_SHOWN)
		notice("  and %s%zu more", count == MAX_NAMES ? "at least " : "",
		       count - MAX_NAMES_SHOWN);
}

static void print_branch(const json_t *branch)
{
	const char *name = json_text(branch, "branch"), *submodule = json_text(branch, "submodule");
	long long commits = json_int(branch, "commits");

	if (*json_text(branch, "instead_of"))
		notice("%s was not used: it is checked out, is not as the copy left it, or differs "
		       "from a branch only in case",
		       json_text(branch, "instead_of"));
	if (*json_text(branch, "from"))
		notice("the copy's %s is on the branch %s%s%s", json_text(branch, "from"), name,
		       *submodule ? " of " : "", submodule);
	else if (*submodule)
		notice("the work in %s is on its branch %s; after a merge: git submodule update",
		       submodule, name);
	else
		notice("the work is on the branch %s, in %lld commit%s%s; to review it: git diff "
		       "HEAD...%s; to merge it: git merge %s",
		       name, commits, commits == 1 ? "" : "s",
		       json_is_true(json_object_get(branch, "uncommitted"))
			       ? " with what was uncommitted"
			       : "",
		       name, name);
}

void clone_print_outcome(const json_t *outcome)
{
	JSON_EACH(branch, json_object_get(outcome, "branches"))
		print_branch(branch);
	clone_print_names(
		outcome, "runs_code",
		"read these changes before you check it out, since editors, builds or agents "
		"run them:");
	clone_print_names(outcome, "yours",
			  "it also has what you had not committed of these; if git refuses the "
			  "merge, stash yours first:");
	clone_print_names(outcome, "left_out", "these are only in the copy:");
}

void clone_print_end(const json_t *outcome, bool is_quiet)
{
	const char *name = json_text(outcome, "name");
	bool has_work = json_array_size(json_object_get(outcome, "branches"));

	clone_print_outcome(outcome);
	if (outcome && !is_quiet)
		notice("the copy %s; to resume it: projbox --clone=%s COMMAND; to remove it: "
		       "projbox clones --remove %s",
		       has_work ? "is kept" : "has no new work for a branch", name, name);
}
