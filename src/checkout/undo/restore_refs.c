/* git takes its own locks, so this is safe beside a run in another worktree. */
#include "checkout/undo/restore.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define REASON "projbox undo"

static bool is_symbolic(const char *value)
{
	return value && text_after(value, "ref: ");
}

/* Only the main worktree's HEAD in a reftable is among the shared files. */
static bool is_for_git(const struct changes *changes, const struct ref_change *ref)
{
	return !ref->fate.kept && !ref->is_stash &&
	       (strcmp(ref->name, "HEAD") != 0 ||
		(changes->refs_now.is_reftable &&
		 path_same(changes->undo->git_dir, changes->undo->common_dir)));
}

/* Each names the value that it expects, so that a commit made just now is not overwritten. */
static int update(const struct changes *changes, const char *view, bool deleting, struct error *err)
{
	AUTO_BUF struct buf input = { 0 };

	for (size_t i = 0; i < changes->ref_count; i++) {
		const struct ref_change *ref = &changes->refs[i];
		const char *expected = ref->now && !is_symbolic(ref->now) ? ref->now : "";

		if (!is_for_git(changes, ref) || deleting != !ref->before ||
		    is_symbolic(ref->before))
			continue;
		buf_adds(&input, "option no-deref\n");
		if (deleting)
			buf_addf(&input, "delete %s", ref->name);
		else
			buf_addf(&input, "%s %s %s", ref->now ? "update" : "create", ref->name,
				 ref->before);
		buf_addf(&input, "%s%s\n", *expected ? " " : "", expected);
	}
	return input.len
		       ? git_ask(changes->undo, view,
				 GIT_ARGS("update-ref", "-m", REASON, "--stdin"), &input, NULL, err)
		       : 0;
}

static int set_each(const struct changes *changes, const char *view, struct error *err)
{
	if (update(changes, view, true, err) < 0 || update(changes, view, false, err) < 0)
		return -1;
	/* The oldest stash entry goes first, so that the newest ends on top. */
	for (size_t i = changes->ref_count; i-- > 0;) {
		const struct ref_change *ref = &changes->refs[i];

		if (is_for_git(changes, ref) && is_symbolic(ref->before) &&
		    git_ask(changes->undo, view,
			    GIT_ARGS("symbolic-ref", "-m", REASON, "--", ref->name,
				     text_after(ref->before, "ref: ")),
			    NULL, NULL, err) < 0)
			return -1;
		if (ref->is_stash && !ref->fate.kept && ref->before &&
		    git_ask(changes->undo, view,
			    GIT_ARGS("update-ref", "--create-reflog", "-m",
				     *ref->before ? ref->before : REASON, "refs/stash", ref->name),
			    NULL, NULL, err) < 0)
			return -1;
	}
	return 0;
}

/* git cannot call chmod() in here, so the tables that it writes are private to the user. */
static void share_new_tables(const char *common_dir)
{
	AUTO_FREE char *dir = path_join(common_dir, "reftable");
	AUTO_STRV struct strv tables = { 0 };
	struct stat st, made;

	if (lstat(dir, &st) == 0 && S_ISDIR(st.st_mode))
		dir_list(&tables, dir);
	STRV_EACH(table, &tables)
		if (lstat(table, &made) == 0 && (made.st_mode & 0777) == 0600)
			file_set_mode_at(AT_FDCWD, table, st.st_mode & 0666);
}

int restore_refs(struct changes *changes, struct error *err)
{
	const char *common = changes->undo->common_dir;
	AUTO_FREE char *logs = path_join(common, "logs");

	if (!changes->ref_count)
		return 0;
	/* Or git would write the stash's reflog into the view. */
	if (!changes->refs_now.is_reftable && dir_make_exact(logs, err) < 0)
		return -1;
	AUTO_FREE char *view = changes_view(changes, common, changes->refs_now.is_reftable, err);
	int result = view ? set_each(changes, view, err) : -1;
	share_new_tables(common);
	return result;
}
