#include "cli/undo/subject.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define MIN_RUN_PREFIX 4
#define RUN_LEN 12

static bool is_here(const struct subject *subject, const struct save *save)
{
	return save->problem || path_same(save->root, subject->repo.root);
}

static const struct save *find_run(const struct subject *subject, const char *prefix)
{
	for (size_t i = 0; i < subject->saves.len; i++)
		if (text_after(subject->saves.items[i].run, prefix))
			return &subject->saves.items[i];
	return NULL;
}

/* The newest, or with `changed` the newest that is not known to have changed nothing. */
static const struct save *find_latest(const struct subject *subject, bool changed)
{
	for (size_t i = 0; i < subject->saves.len; i++) {
		const struct save *save = &subject->saves.items[i];

		if (is_here(subject, save) && (!changed || save->changed || !id_is_set(&save->end)))
			return save;
	}
	return NULL;
}

static int choose(struct subject *subject, const char *run, struct error *err)
{
	const struct save *latest = find_latest(subject, true);
	bool was_cut_off = latest && latest->undoes && !id_is_set(&latest->end);
	const struct save *undone = was_cut_off ? find_run(subject, latest->undoes) : NULL;
	const struct save *save = run ? find_run(subject, run) : undone ? undone : latest;

	if (!save && run) {
		error_set(err, "this repository has no save of a run '%s'", run);
		return error_hint(err, "for those that it has: projbox changes --list; before a "
				       "path of that name, put --");
	}
	if (!save && !(save = find_latest(subject, false))) {
		error_set(err, "no run in %s has been saved", subject->repo.root);
		return error_hint(err, "each launch saves, unless [undo] keep is 0");
	}
	if (save->problem) {
		*err = *save->problem;
		return -1;
	}
	if (!is_here(subject, save)) {
		AUTO_FREE char *word = text_shell_word(save->root);

		error_set(err, "the run %s was in another worktree", save->run);
		return error_hint(err, "go there first: cd %s", word);
	}
	subject->save = save;
	subject->resumed = save == undone ? latest : NULL;
	return 0;
}

int subject_open(struct subject *subject, struct error *err)
{
	if (state_open_even_if_lost(&subject->state, &subject->repo, err) < 0 ||
	    store_open(&subject->store, &subject->state, SHA1_LEN, err) < 0)
		return -1;
	saves_list(&subject->saves, &subject->store);
	return 0;
}

char **subject_choose(struct subject *subject, char **words, bool are_paths, struct error *err)
{
	size_t len = *words && !are_paths ? strspn(*words, "0123456789abcdef") : 0;
	bool is_run = len >= MIN_RUN_PREFIX && len <= RUN_LEN && !(*words)[len] &&
		      (find_run(subject, *words) || (len == RUN_LEN && !file_exists(*words)));

	return choose(subject, is_run ? *words : NULL, err) < 0 ? NULL : words + is_run;
}

static bool names_ref(const struct changes *changes, const char *word)
{
	for (size_t i = 0; i < changes->ref_count; i++)
		if (!strcmp(word, changes->refs[i].is_stash ? "refs/stash" : changes->refs[i].name))
			return true;
	return false;
}

static int add_word(struct subject *subject, const char *word, struct error *err)
{
	const struct changes *changes = &subject->changes;
	AUTO_FREE char *joined = path_join(subject->repo.cwd, word);
	AUTO_FREE char *path = path_clean(joined);
	const char *name = save_name(subject->save, path);
	AUTO_FREE char *branch = xasprintf("refs/heads/%s", word);
	const struct entry *above = snapshot_above(&changes->before, name);

	if (*word && (!*name || snapshot_find(&changes->before, name) ||
		      snapshot_find(&changes->now, name))) {
		strv_add(&subject->selection.paths, name);
	} else if (names_ref(changes, word) || names_ref(changes, branch)) {
		strv_add(&subject->selection.refs, names_ref(changes, word) ? word : branch);
	} else if (above && above->omission) {
		error_set(err, "%s lies in %s, which was not saved: %s", word, above->path,
			  omission_text(above->omission));
		return error_hint(err, "leave it out");
	} else {
		error_set(err, "'%s' is neither a path of this checkout nor a ref that changed",
			  word);
		if (subject->save->undoes)
			return error_hint(err,
					  "this save is an undo's; for the run that it undid, see: "
					  "projbox changes %s",
					  subject->save->undoes);
		return error_hint(err, "for the names, see: projbox changes %s",
				  subject->save->run);
	}
	return 0;
}

int subject_compare(struct subject *subject, char **words, struct error *err)
{
	changes_init(&subject->changes, &subject->store, subject->save, &subject->state);
	if (changes_find(&subject->changes, subject->resumed, err) < 0)
		return -1;
	for (; *words; words++)
		if (add_word(subject, *words, err) < 0)
			return -1;
	holds_decide(&subject->changes, &subject->selection);
	return 0;
}

void subject_release(struct subject *subject)
{
	strv_release(&subject->selection.paths);
	strv_release(&subject->selection.refs);
	changes_release(&subject->changes);
	saves_release(&subject->saves);
	store_close(&subject->store);
	state_release(&subject->state);
	repo_release(&subject->repo);
}
