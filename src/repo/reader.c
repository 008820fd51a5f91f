#include "repo/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "repo/confined.h"

/* Each link out of a checkout that a pattern follows makes one step. */
#define MAX_GLOB_STEPS 20000

static struct confined reader;
static struct strv reach; /* what it may read */

void reader_close(void)
{
	confined_close(&reader);
	strv_release(&reach);
}

static int start(const struct repo *repo, const struct strv *more, struct error *err)
{
	bool suffices = reader.number && path_below_any(repo->root, &reach) &&
			path_below_any(repo->common_dir, &reach);

	STRV_EACH(dir, more)
		suffices = suffices && path_below_any(dir, &reach);
	if (suffices)
		return 0;
	reader_close();
	strv_add(&reach, repo->root);
	strv_add(&reach, repo->common_dir);
	strv_add_all(&reach, strv_items(more));
	return confined_start(&reader, "projbox-read", &(struct confinement){ .readable = reach },
			      err);
}

void reader_open(const struct repo *repo)
{
	start(repo, &(struct strv){ 0 }, IGNORE_ERROR);
}

/* Every order starts with the checkout. `fields` is the rest of it, or NULL. */
static int ask(const struct repo *repo, enum checkout_order which, const struct strv *fields,
	       struct error *err)
{
	AUTO_STRV struct strv order = { 0 };

	if (start(repo, &(struct strv){ 0 }, err) < 0)
		return -1;
	repo_add_to_order(&order, repo);
	if (fields)
		strv_add_all(&order, strv_items(fields));
	return confined_ask(&reader, which, &order, err);
}

static int refuse(const char *answer, struct error *err)
{
	confined_kill(&reader);
	error_set(err, "%s gave an answer that cannot be true: %.300s", reader.who, answer);
	return error_hint(
		err, "look at what the last run left in the checkout, and report this as a bug");
}

/* Appends a list of the answer, all of whose paths must lie in `dirs`. */
static int take_paths(struct strv *paths, unsigned list, const struct strv *dirs, struct error *err)
{
	STRV_EACH(path, &reader.answer.lists[list]) {
		if (!confined_path_is_in(path, dirs))
			return refuse(path, err);
		strv_add(paths, path);
	}
	return 0;
}

char *reader_head(const struct repo *repo)
{
	struct error err;

	if (ask(repo, CHECKOUT_READ_HEAD, NULL, &err) >= 0)
		return xstrdup(*strv_items(reader.answer.lists));
	notice("warning: cannot tell which branch is checked out: %s", err.text);
	return NULL;
}

/* An item is the pattern's number, a space, and a directory or a name in the index. */
static int take_marker(const struct repo *repo, const struct marker_search *search,
		       const char *item, struct error *err)
{
	const struct strv worktree = { (char *[]){ repo->root, NULL }, 1 };
	char *rest = NULL;
	size_t number = strtoul(item, &rest, 10);

	if (number >= search->patterns.len || *rest++ != ' ')
		return refuse(item, err);
	AUTO_FREE char *dir = path_join(repo->root, rest);
	if (!confined_path_is_in(dir, &worktree))
		return refuse(item, err);
	bool is_tracked = *rest != '/';
	for (const char *at = search->patterns.items[number]; is_tracked && at;
	     at = strchr(at + 1, '/'))
		mem_replace(&dir, path_parent(dir));
	if (!path_below(dir, repo->root))
		return refuse(item, err);
	search->found(search->context, number, dir, is_tracked ? rest : NULL);
	return 0;
}

int reader_find_markers(const struct repo *repo, const struct marker_search *search,
			struct error *err)
{
	AUTO_STRV struct strv order = { 0 };

	order_add_list(&order, &search->patterns);
	order_add_list(&order, &search->dirs);
	order_add_number(&order, search->in_index);
	if (ask(repo, CHECKOUT_FIND_MARKERS, &order, err) < 0)
		return -1;
	STRV_EACH(item, reader.answer.lists)
		if (take_marker(repo, search, item, err) < 0)
			return -1;
	return 0;
}

int reader_survey(const struct repo *repo, struct strv *dirs, struct strv *env_files,
		  struct error *err)
{
	const struct strv worktree = { (char *[]){ repo->root, NULL }, 1 };

	if (ask(repo, CHECKOUT_SURVEY, NULL, err) < 0 || take_paths(dirs, 0, &worktree, err) < 0)
		return -1;
	return take_paths(env_files, 1, &worktree, err);
}

/* The result is 0 for none, or counts from 1 through the paths, and again for uncertain ones. */
const char *reader_first_tracked(const struct repo *repo, const struct strv *paths, bool *certain)
{
	AUTO_STRV struct strv order = { 0 };
	struct error err;

	*certain = false;
	if (!paths->len)
		return NULL;
	order_add_list(&order, paths);
	int result = ask(repo, CHECKOUT_FIRST_TRACKED, &order, &err);
	if (result > 0 && (size_t)result > 2 * paths->len)
		result = refuse("a path that it was not given", &err);
	if (result < 0) {
		notice("warning: cannot tell which files git tracks: %s", err.text);
		return paths->items[0];
	}
	*certain = result && (size_t)result <= paths->len;
	return result ? paths->items[(size_t)(result - 1) % paths->len] : NULL;
}

bool reader_is_tracked(const struct repo *repo, const char *path)
{
	AUTO_STRV struct strv paths = { 0 };
	bool certain;

	if (path_below(path, repo->root))
		strv_add(&paths, path);
	return reader_first_tracked(repo, &paths, &certain) && certain;
}

int reader_compare_tracked(const struct repo *repo, const struct strv *paths, size_t max,
			   struct strv *same, struct strv *changed, struct error *err)
{
	AUTO_STRV struct strv order = { 0 };

	if (!paths->len)
		return 0;
	order_add_list(&order, paths);
	order_add_number(&order, (int64_t)max);
	if (ask(repo, CHECKOUT_COMPARE_TRACKED, &order, err) < 0 ||
	    take_paths(same, 0, paths, err) < 0 || take_paths(changed, 1, paths, err) < 0)
		return -1;
	return same->len + changed->len > max ? refuse("too many files", err) : 0;
}

int reader_find_git_dirs(const struct repo *repo, const struct strv *checkouts,
			 const struct strv *linked, const struct strv *nested, struct gitdirs *dirs,
			 struct error *err)
{
	struct strv *lists[] = { [GIT_DIRS_OWN] = &dirs->own,
				 [GIT_DIRS_OTHERS] = &dirs->others,
				 [GIT_DIRS_POINTERS] = &dirs->pointers,
				 [GIT_DIRS_UNSEARCHED] = &dirs->unsearched,
				 [GIT_DIRS_PACKS] = &dirs->packs };
	const struct strv anywhere = { (char *[]){ "/", NULL }, 1 };
	AUTO_STRV struct strv order = { 0 }, places = { 0 };

	strv_add_all(&places, strv_items(checkouts));
	strv_add_all(&places, strv_items(linked));
	order_add_list(&order, checkouts);
	order_add_list(&order, nested);
	if (start(repo, &places, err) < 0 || ask(repo, CHECKOUT_FIND_GIT_DIRS, &order, err) < 0)
		return -1;
	for (unsigned i = 0; i < ARRAY_LEN(lists); i++)
		if (take_paths(lists[i], i, i == GIT_DIRS_UNSEARCHED ? &anywhere : &places, err) <
		    0)
			return -1;
	/* Whatever it says, these two are locked. */
	if (!strv_has(&dirs->own, repo->common_dir) || !strv_has(&dirs->own, repo->git_dir))
		return refuse("that the checkout has no git directory", err);
	return 0;
}

void gitdirs_release(struct gitdirs *dirs)
{
	strv_release(&dirs->own);
	strv_release(&dirs->others);
	strv_release(&dirs->pointers);
	strv_release(&dirs->unsearched);
	strv_release(&dirs->packs);
}

/* Whatever the reader names lies below the directory that it was given, as that was spelt. */
static int expand_in_reader(const struct repo *repo, const struct strv *checkouts,
			    struct glob_result *result, const char *dir, const char *pattern,
			    struct strv *outside, struct error *err)
{
	const struct strv top = { (char *[]){ (char *)dir, NULL }, 1 };
	const struct strv *rests = &reader.answer.lists[3];
	AUTO_STRV struct strv order = { 0 }, dirs = { 0 };

	order_add_list(&order, checkouts);
	order_add(&order, dir);
	order_add(&order, pattern);
	if (start(repo, checkouts, err) < 0 || ask(repo, CHECKOUT_EXPAND_GLOB, &order, err) < 0 ||
	    take_paths(&result->matches, 0, &top, err) < 0 ||
	    take_paths(&result->unsearched, 1, &top, err) < 0 ||
	    take_paths(&dirs, 2, &top, err) < 0)
		return -1;
	for (size_t i = 0; i < dirs.len; i++) {
		if (i >= rests->len || !text_ends(pattern, rests->items[i]))
			return refuse(dirs.items[i], err);
		strv_add(outside, dirs.items[i]);
		strv_add(outside, rests->items[i]);
	}
	return 0;
}

int reader_expand_glob(const struct repo *repo, const struct strv *checkouts,
		       struct glob_result *result, const char *dir, const char *pattern,
		       struct error *err)
{
	AUTO_STRV struct strv outside = { 0 };

	result->border = checkouts;
	result->stays_out = true;
	strv_add(&outside, dir);
	strv_add(&outside, pattern);
	for (size_t next = 0; next < outside.len; next += 2) {
		const struct strv *steps = &result->steps;

		if (outside.len / 2 > MAX_GLOB_STEPS) {
			error_set(err, "'%s' leads through over %d links", pattern, MAX_GLOB_STEPS);
			return error_hint(err, "name the directories that hold its files instead");
		}
		glob_expand(result, outside.items[next], outside.items[next + 1]);
		for (size_t i = 0; i < steps->len; i += 2)
			if (expand_in_reader(repo, checkouts, result, steps->items[i],
					     steps->items[i + 1], &outside, err) < 0)
				return -1;
		strv_release(&result->steps);
	}
	strv_sort(&result->matches);
	return 0;
}

void reader_find_unsigned(const struct repo *repo, long long mark, struct strv *advice)
{
	AUTO_STRV struct strv order = { 0 };
	struct error err;

	order_add_number(&order, mark);
	if (ask(repo, CHECKOUT_FIND_UNSIGNED, &order, &err) < 0)
		strv_take(advice, xasprintf("cannot tell whether the run's commits are signed: %s",
					    err.text));
	else
		strv_add_all(advice, strv_items(reader.answer.lists));
}

void reader_read_env_files(const struct repo *repo, struct strv *entries, struct strv *omissions)
{
	AUTO_STRV struct strv order = { 0 };
	struct error err;

	order_add(&order, repo->cwd);
	if (ask(repo, CHECKOUT_READ_ENV_FILES, &order, &err) < 0) {
		strv_take(omissions, xasprintf("cannot read the .env files: %s", err.text));
		return;
	}
	strv_add_all(entries, strv_items(&reader.answer.lists[0]));
	STRV_EACH(omission, &reader.answer.lists[1])
		strv_add_new(omissions, omission);
}
