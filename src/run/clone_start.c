#include "run/clone_start.h"

#include <time.h>

#include "base/path.h"
#include "plan/plan_order.h"
#include "policy/clone.h"
#include "repo/confined.h"
#include "run/clone_return.h"

#define LAST_RUN "last-run"
#define FIELDS 3

static void add_names(json_t *record, const struct strv *paths, const struct repo *repo)
{
	json_t *names = json_object_get(record, "withheld");

	STRV_EACH(path, paths) {
		json_t *entry = json_object();

		clone_set_path(entry, "path",
			       path_below(path, repo->root) ? path_below(path, repo->root) : path);
		json_array_append_new(names, entry);
	}
}

/* The supervisor later runs git in these directories, so each must be the checkout's. */
static json_t *make_record(const struct repo *repo, const struct confined *maker, struct error *err)
{
	static const char *const members[FIELDS] = { "worktree", "git_dir", "common_dir" };
	const struct strv *lists = maker->answer.lists, *dirs = &lists[CLONE_REPOSITORIES];
	AUTO_JSON json_t *record = json_pack("{si sI s[] s[]}", "format", CLONE_FORMAT, "made",
					     (json_int_t)time(NULL), "withheld", "repositories");
	const char *const own[FIELDS] = { repo->root, repo->git_dir, repo->common_dir };
	json_t *repositories = json_object_get(record, "repositories");
	bool is_valid = dirs->len && dirs->len % FIELDS == 0;

	for (size_t i = 0; is_valid && i < dirs->len; i++) {
		if (i % FIELDS == 0)
			json_array_append_new(repositories, json_pack("{s{}}", "branches"));
		is_valid = confined_path_is_in(dirs->items[i], &maker->roots) &&
			   (i % FIELDS || path_below(dirs->items[i], repo->root));
		clone_set_path(json_array_get(repositories, i / FIELDS), members[i % FIELDS],
			       dirs->items[i]);
	}
	for (size_t i = 0; i < FIELDS; i++)
		clone_set_path(record, members[i], own[i]);
	add_names(record, &lists[CLONE_WITHHELD], repo);
	add_names(record, &lists[CLONE_UNREADABLE], repo);
	if (is_valid)
		return json_incref(record);
	error_set(err, "the copy of %s is no repository", repo->git_dir);
	return NULL;
}

static int make(const struct project *project, const struct policy *policy, const struct plan *plan,
		struct error *err)
{
	struct clone *clone = plan->clone;
	AUTO_CONFINEMENT struct confinement confinement = { .is_writer = true };
	AUTO_CONFINED struct confined maker = { 0 };
	AUTO_STRV struct strv order = { 0 }, leftovers = { 0 };

	dir_list(&leftovers, clone->dir);
	STRV_EACH(path, &leftovers)
		if (file_remove_exact(path, err) < 0)
			return -1;
	strv_add_all(&maker.roots, (const char *[]){ clone->root, clone->common_dir, NULL });
	/* Landlock lets a file be linked only from where it could be written. */
	strv_add_all(&confinement.writable, strv_items(&maker.roots));
	strv_add(&confinement.writable, clone->dir);
	repo_add_to_order(&order, &project->repo);
	plan_add_to_order(&order, plan->of_checkout);
	order_add(&order, clone->files);
	order_add(&order, clone->borrowed);
	order_add_number(&order, settings_is(&policy->settings, KEY_LEND, "yes"));
	order_add_number(&order, project->options->quiet);
	if (confined_start(&maker, "projbox-copy", &confinement, err) < 0 ||
	    confined_ask(&maker, CHECKOUT_MAKE_CLONE, &order, err) < 0 ||
	    !(clone->record = make_record(&project->repo, &maker, err)))
		return -1;
	const struct strv *unread = &maker.answer.lists[CLONE_UNREADABLE];
	if (unread->len)
		notice("warning: the copy lacks %zu path%s that you cannot read, such as %s",
		       unread->len, unread->len == 1 ? "" : "s", unread->items[0]);
	AUTO_JSON json_t *start = clone_collect(clone, project, NULL, CLONE_TO_START, err);
	return start ? clone_save(clone, err) : -1;
}

int clone_start(struct project *project, const struct policy *policy, const struct plan *plan,
		struct error *err)
{
	struct clone *clone = plan->clone, *now = NULL;
	AUTO_FREE char *last_run = path_join(clone->dir, LAST_RUN);

	if (state_create(&project->state, err) < 0 || clone_lock(clone, err) < 0 ||
	    !(now = clone_open(&project->repo, &project->state, clone->name, err)))
		return -1;
	if (!now->record != !clone->record) {
		error_set(err, "the copy %s was made or removed during the launch", clone->name);
		return error_hint(err, "start projbox again");
	}
	if (!clone->record && make(project, policy, plan, err) < 0) {
		file_remove_exact(clone->dir, IGNORE_ERROR);
		error_at(err, "cannot make the private copy");
		return *err->hint
			       ? -1
			       : error_hint(err, "it needs room in %s, which XDG_STATE_HOME moves",
					    project->state.root);
	}
	/* The directory may be newer than the copy, or the agent may have removed it. */
	if (!file_is_dir(clone->repo.cwd)) {
		error_set(err, "the copy %s has no directory %s", clone->name, project->repo.cwd);
		return error_hint(err, "start it in %s", clone->root);
	}
	project->work = &clone->repo;
	project->store = &clone->state;
	return file_replace_exact(last_run, BUF_OF(plan->run_id), 0600, err);
}

bool clone_had_run(const struct clone *clone, const char *run_id)
{
	AUTO_FREE char *path = path_join(clone->dir, LAST_RUN);

	return file_first_line_is(path, run_id);
}
