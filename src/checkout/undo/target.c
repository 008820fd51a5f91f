#include "checkout/undo/target.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define MIN_RUN_PREFIX 4
#define RUN_LEN 12

static bool is_here(const struct undo_target *target, const struct save *save)
{
	return save->problem || path_same(save->root, target->setup.checkout.root);
}

static const struct save *find_run(const struct undo_target *target, const char *prefix)
{
	for (size_t i = 0; i < target->saves.len; i++)
		if (text_after(target->saves.items[i].run, prefix))
			return &target->saves.items[i];
	return NULL;
}

/* The newest, or with `changed` the newest that is not known to have changed nothing. */
static const struct save *find_latest(const struct undo_target *target, bool changed)
{
	for (size_t i = 0; i < target->saves.len; i++) {
		const struct save *save = &target->saves.items[i];

		if (is_here(target, save) && (!changed || save->changed || !id_is_set(&save->end)))
			return save;
	}
	return NULL;
}

static int choose(struct undo_target *target, const char *run, struct error *err)
{
	const struct save *latest = find_latest(target, true);
	bool was_cut_off = latest && latest->undoes && !id_is_set(&latest->end);
	const struct save *undone = was_cut_off ? find_run(target, latest->undoes) : NULL;
	const struct save *save = run ? find_run(target, run) : undone ? undone : latest;

	if (!save && run) {
		error_set(err, "this repository has no save of a run '%s'", run);
		return error_hint(err, "for those that it has: projbox changes --list; before a "
				       "path of that name, put --");
	}
	if (!save && !(save = find_latest(target, false))) {
		error_set(err, "no run in %s has been saved", target->setup.checkout.root);
		return error_hint(err, "each launch saves, unless [undo] keep is 0");
	}
	if (save->problem) {
		*err = *save->problem;
		return -1;
	}
	if (!is_here(target, save)) {
		AUTO_FREE char *word = text_shell_word(save->root);

		error_set(err, "the run %s was in another worktree", save->run);
		return error_hint(err, "go there first: cd %s", word);
	}
	if (undo_setup_adopt(&target->setup, (struct save *)save, err) < 0)
		return -1;
	target->save = save;
	target->resumed = save == undone ? latest : NULL;
	return 0;
}

int undo_target_open(struct undo_target *target, struct order *order, struct error *err)
{
	undo_setup_from_order(&target->setup, order);
	if (store_open(&target->store, target->setup.store_dir, SHA1_LEN, err) < 0)
		return -1;
	saves_list(&target->saves, &target->store);
	return 0;
}

const char *const *undo_target_choose(struct undo_target *target, const char *const *words,
				      bool are_paths, struct error *err)
{
	size_t len = *words && !are_paths ? strspn(*words, "0123456789abcdef") : 0;
	bool is_run = len >= MIN_RUN_PREFIX && len <= RUN_LEN && !(*words)[len] &&
		      (find_run(target, *words) || (len == RUN_LEN && !file_exists(*words)));

	return choose(target, is_run ? *words : NULL, err) < 0 ? NULL : words + is_run;
}

static bool names_ref(const struct changes *changes, const char *word)
{
	for (size_t i = 0; i < changes->ref_count; i++)
		if (!strcmp(word, changes->refs[i].is_stash ? "refs/stash" : changes->refs[i].name))
			return true;
	return false;
}

static int add_word(struct undo_target *target, const char *word, struct error *err)
{
	const struct changes *changes = &target->changes;
	AUTO_FREE char *joined = path_join(target->cwd, word);
	AUTO_FREE char *path = path_clean(joined);
	const char *name = save_name(target->save, path);
	AUTO_FREE char *branch = xasprintf("refs/heads/%s", word);
	const struct entry *above = snapshot_above(&changes->before, name);

	if (*word && (!*name || snapshot_find(&changes->before, name) ||
		      snapshot_find(&changes->now, name))) {
		strv_add(&target->selection.paths, name);
	} else if (names_ref(changes, word) || names_ref(changes, branch)) {
		strv_add(&target->selection.refs, names_ref(changes, word) ? word : branch);
	} else if (above && above->omission) {
		error_set(err, "%s lies in %s, which was not saved: %s", word, above->path,
			  omission_text(above->omission));
		return error_hint(err, "leave it out");
	} else {
		error_set(err, "'%s' is neither a path of this checkout nor a ref that changed",
			  word);
		if (target->save->undoes)
			return error_hint(err,
					  "this save is an undo's; for the run that it undid, see: "
					  "projbox changes %s",
					  target->save->undoes);
		return error_hint(err, "for the names, see: projbox changes %s", target->save->run);
	}
	return 0;
}

int undo_target_compare(struct undo_target *target, const char *const *words, struct error *err)
{
	if (changes_find(&target->changes, target->resumed, err) < 0)
		return -1;
	for (; *words; words++)
		if (add_word(target, *words, err) < 0)
			return -1;
	keep_reasons_decide(&target->changes, &target->selection);
	return 0;
}
