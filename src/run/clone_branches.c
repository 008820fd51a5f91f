#include "run/clone_branches.h"

#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "policy/writable.h"

#define TIMEOUT_MS 60000
#define MAX_NAMES_TRIED 100

/* The words of an item of CLONE_TIPS. */
enum { NUMBER, COMMIT, IS_NOVEL, COMMITS, IS_UNCOMMITTED, SOURCE };

struct repository {
	const char *git;
	const struct strv *env;
	char *dir;
	json_t *given; /* in the record: where each branch was left */
};

static int run_git(const struct repository *repo, const char *const *args, struct buf *output,
		   struct error *err)
{
	AUTO_STRV struct strv argv = { 0 };
	AUTO_CLOSE int errors = os_anonymous_file();
	AUTO_BUF struct buf said = { 0 };

	strv_add_all(&argv, (const char *[]){ repo->git, "-c", "core.hooksPath=/dev/null",
					      "--git-dir", repo->dir, "--work-tree", "/", NULL });
	strv_add_all(&argv, args);
	if (subprocess_run(output,
			   &(struct subprocess_options){
				   .argv = &argv,
				   .env = repo->env,
				   .stdio = { SUBPROCESS_NULL, SUBPROCESS_CAPTURE, errors },
				   .timeout_ms = TIMEOUT_MS },
			   err) == 0)
		return 0;
	if (lseek(errors, 0, SEEK_SET) == 0 && fd_read_all(&said, errors, KIB) == 0 && said.len)
		error_set(err, "git %s failed: %.600s", *args, text_trim(said.data));
	return -1;
}

/* git has HEAD detached meanwhile, and moves the branch at the end. */
static bool is_being_rebased(const char *common_dir, const char *ref)
{
	AUTO_FREE char *worktrees = path_join(common_dir, "worktrees");
	AUTO_STRV struct strv git_dirs = { 0 };

	strv_add(&git_dirs, common_dir);
	dir_list(&git_dirs, worktrees);
	STRV_EACH(dir, &git_dirs) {
		AUTO_FREE char *merging = path_join(dir, "rebase-merge/head-name");
		AUTO_FREE char *applying = path_join(dir, "rebase-apply/head-name");

		if (file_first_line_is(merging, ref) || file_first_line_is(applying, ref))
			return true;
	}
	return false;
}

enum attempt {
	ATTEMPT_FAILED = -1,
	ATTEMPT_TAKEN,	/* the branch is the user's to keep */
	ATTEMPT_NAMED,	/* it has the commit, or had it before the user moved it */
	ATTEMPT_MERGED, /* the user has deleted the branch, and only a removal brings it back */
};

static enum attempt try_branch(const struct repository *repo, const char *ref, const char *commit,
			       bool is_novel, bool must_keep, struct error *err)
{
	static const char format[] = "--format=%(objectname) %(refname) %(worktreepath)";
	const char *given = json_text(repo->given, ref);
	AUTO_BUF struct buf said = { 0 };
	AUTO_STRV struct strv words = { 0 };

	/* On a volume that ignores case, a new branch would be the same file as another. */
	const char *cases = *given ? "--no-ignore-case" : "--ignore-case";
	if (run_git(repo, (const char *[]){ "for-each-ref", "--count=1", cases, format, ref, NULL },
		    &said, err) < 0)
		return ATTEMPT_FAILED;
	strv_split(&words, buf_str(&said), " \n");
	const char *now = words.len ? words.items[0] : "";
	/* The pattern also matches the branches below that name, which rule it out. */
	if (words.len > 1 && strcmp(words.items[1], ref) != 0)
		return ATTEMPT_TAKEN;
	if (!strcmp(now, commit) || (!strcmp(given, commit) && (!is_novel || !must_keep)))
		return *now ? ATTEMPT_NAMED : ATTEMPT_MERGED;
	if ((*now && strcmp(now, given) != 0) || words.len > 2 || is_being_rebased(repo->dir, ref))
		return ATTEMPT_TAKEN;
	if (run_git(repo,
		    (const char *[]){ "update-ref", "--no-deref", "--create-reflog", "-m",
				      "projbox: from the private copy", ref, commit, now, NULL },
		    &said, err) == 0)
		return ATTEMPT_NAMED;
	if (run_git(repo, (const char *[]){ "show-ref", "--verify", "refs/heads/projbox", NULL },
		    &said, IGNORE_ERROR) == 0)
		error_hint(
			err,
			"your branch 'projbox' is in the way; rename it, and run: projbox clones");
	return ATTEMPT_FAILED;
}

static int name_tip(json_t *branch, const struct repository *repo, const char *name,
		    char *const *words, bool must_keep, struct error *err)
{
	const char *other = words[SOURCE] ? text_after(words[SOURCE], "refs/") : NULL;
	const char *source = other ? other : words[SOURCE];
	AUTO_FREE char *wanted =
		xasprintf(CLONE_BRANCHES "%s%s%s", name, source ? "." : "", source ? source : "");

	for (int n = 1; n <= MAX_NAMES_TRIED; n++) {
		AUTO_FREE char *ref = n > 1 ? xasprintf("%s.%d", wanted, n) : xstrdup(wanted);
		enum attempt result = try_branch(repo, ref, words[COMMIT], *words[IS_NOVEL] == '1',
						 must_keep, err);

		if (result == ATTEMPT_TAKEN)
			continue;
		if (result != ATTEMPT_NAMED)
			return result == ATTEMPT_FAILED ? -1 : 0;
		json_set_text(repo->given, ref, words[COMMIT]);
		json_set_text(branch, "branch", ref + strlen("refs/heads/"));
		json_set_text(branch, "instead_of", n > 1 ? wanted + strlen("refs/heads/") : NULL);
		return 0;
	}
	error_set(err, "%d branches that start with %s are in use", MAX_NAMES_TRIED, wanted);
	return error_hint(err, "delete some, and run: projbox clones");
}

static void describe(json_t *branch, char *const *words, const char *submodule)
{
	const char *other = words[SOURCE] ? text_after(words[SOURCE], "refs/") : NULL;
	AUTO_FREE char *from =
		other || !words[SOURCE] ? xstrdup(other) : xasprintf("branch %s", words[SOURCE]);

	json_set_text(branch, "commit", words[COMMIT]);
	json_set_text(branch, "submodule", *submodule ? submodule : NULL);
	json_set_text(branch, "from", from);
	if (from)
		return;
	json_object_set_new(branch, "commits",
			    json_integer(text_number(words[COMMITS], INT32_MAX)));
	json_object_set_new(branch, "uncommitted", json_boolean(*words[IS_UNCOMMITTED] == '1'));
}

int clone_branches_update(json_t *branches, const struct clone *clone, const struct strv *tips,
			  bool must_keep, struct error *err)
{
	AUTO_STRV struct strv env = { 0 };
	AUTO_FREE char *git = tips->len
				      ? writable_find_trusted_git(&env, clone->root,
								  clone->common_dir, &clone->state)
				      : NULL;
	AUTO_FREE char *top = clone_get_path(clone->record, "worktree");

	STRV_EACH(tip, tips) {
		AUTO_STRV struct strv words = { 0 };

		strv_split(&words, tip, " ");
		const json_t *recorded =
			words.len < SOURCE
				? NULL
				: json_array_get(
					  json_object_get(clone->record, "repositories"),
					  (size_t)text_number(words.items[NUMBER], INT32_MAX));
		if (!git || !recorded || !text_made_of(words.items[COMMIT], "0123456789abcdef"))
			return error_set(err, "'%.200s' names no commit", tip);
		AUTO_FREE char *common_dir = clone_get_path(recorded, "common_dir");
		AUTO_FREE char *worktree = clone_get_path(recorded, "worktree");
		AUTO_FREE char *dir = clone_origin(clone, common_dir);
		const struct repository repo = { git, &env, dir,
						 json_object_get(recorded, "branches") };
		AUTO_JSON json_t *branch = json_object();

		describe(branch, words.items, path_below(worktree, top));
		if (name_tip(branch, &repo, clone->name, words.items, must_keep, err) < 0 ||
		    clone_save(clone, err) < 0)
			return -1;
		if (json_object_get(branch, "branch"))
			json_array_append(branches, branch);
	}
	return 0;
}
