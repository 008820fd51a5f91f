/* Finds what has been done in a private copy since it was made, a repository at a time. */
#include <stdlib.h>
#include <string.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "checkout/clone/work.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "checkout/undo/snapshot.h"

#define MAX_BRANCHES 100
#define START_MAX (256 * MIB)

struct collector {
	enum clone_purpose purpose;
	struct strv runs_code; /* patterns */
	struct work work;
	size_t number;
	char *start_file;

	/* As the copy was made: HEAD or nothing, then the ids of refs, and then its changes. */
	char *start_head;
	struct strv start_ids, start_changes;
};

static void send_text(unsigned list, char *text)
{
	parent_send_item(list, text);
	free(text);
}

static void send_name(const struct work *work, unsigned list, const char *name)
{
	send_text(list, xasprintf("%s%s", work->prefix, name));
}

static int save_start(const struct collector *job, const struct strv *changes, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	buf_addf(&text, "%s%c", job->work.head ? job->work.head : "", 0);
	STRV_EACH(ref, &job->work.refs)
		buf_addf(&text, "%.*s%c", (int)strcspn(ref, " "), ref, 0);
	STRV_EACH(change, changes)
		buf_addf(&text, "%s%c", change, 0);
	return file_replace_exact(job->start_file, &text, 0600, err);
}

static int load_start(struct collector *job, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRV struct strv items = { 0 };

	if (file_read_exact(&text, job->start_file, START_MAX, err) < 0)
		return -1;
	job->start_head = *buf_str(&text) ? xstrdup(text.data) : NULL;
	strv_split_nul(&items, text.data, text.len);
	STRV_EACH(item, &items)
		if (*item)
			strv_add(*item == ':' ? &job->start_changes : &job->start_ids, item);
	strv_sort(&job->start_ids);
	return 0;
}

static bool sorted_has(const struct strv *list, const char *text)
{
	return mem_find(list->items, list->len, sizeof(char *), text);
}

/*
 * The user's own uncommitted changes stay out unless the agent has touched them. Otherwise git
 * would refuse to merge the branch into the checkout, which still has them. Returns how many
 * others.
 */
static int unstage_users(const struct collector *job, const struct strv *changes, struct error *err)
{
	const struct work *work = &job->work;
	AUTO_BUF struct buf entries = { 0 };
	int others = 0;

	STRV_EACH(change, changes) {
		const char *name = strchr(change, '\t') + 1;

		if (!sorted_has(&job->start_changes, change)) {
			others++;
			continue;
		}
		buf_addf(&entries, "%.6s %.*s\t%s%c", change + 1,
			 (int)(2 * work->undo.store->id_len), change + strlen(":100644 100644 "),
			 name, 0);
		if (job->purpose == CLONE_TO_REMOVE && name[-2] != 'D')
			send_name(work, CLONE_UNTOUCHED, name);
	}
	if (others && entries.len &&
	    work_ask(work, work->view, GIT_ARGS("update-index", "-z", "--index-info"), &entries,
		     NULL, err) < 0)
		return -1;
	return others;
}

/* Lists, sorted, the commits of `tips` that the copy did not start with and `but` does not have. */
static int list_new(const struct collector *job, const struct strv *tips, const struct strv *but,
		    struct strv *commits, struct error *err)
{
	AUTO_BUF struct buf range = { 0 };

	STRV_EACH(tip, tips)
		if (!sorted_has(&job->start_ids, tip))
			buf_addf(&range, "%s\n", tip);
	if (!range.len)
		return 0;
	STRV_EACH(id, &job->start_ids)
		buf_addf(&range, "^%s\n", id);
	STRV_EACH(id, but)
		buf_addf(&range, "^%s\n", id);
	int result =
		work_ask(&job->work, job->work.view,
			 GIT_ARGS("rev-list", "--ignore-missing", "--stdin"), &range, commits, err);
	strv_sort(commits);
	return result;
}

/*
 * Appends the ids and names of the refs with commits of their own, and adds all that it looks at to
 * `covered`. Branches go first. Any other ref counts only for what no branch has, here or remotely.
 */
static int find_branches(const struct collector *job, bool wants_heads, struct strv *covered,
			 struct strv *ids, struct strv *names, struct error *err)
{
	AUTO_STRV struct strv all = { 0 }, sources = { 0 }, commits = { 0 };

	STRV_EACH(ref, &job->work.refs) {
		const char *name = ref + strcspn(ref, " ") + 1;
		const char *head = text_after(name, "refs/heads/");
		bool is_fetched =
			text_after(name, "refs/remotes/") || text_after(name, "refs/prefetch/");

		if (wants_heads != (head != NULL))
			continue;
		strv_take(is_fetched ? covered : &all, xstrndup(ref, strcspn(ref, " ")));
		if (!is_fetched)
			strv_add(&sources, head ? head : name);
	}
	if (list_new(job, &all, covered, &commits, err) < 0)
		return -1;
	for (size_t i = 0; i < all.len; i++) {
		strv_add(covered, all.items[i]);
		if (!sorted_has(&commits, all.items[i]))
			continue;
		if (ids->len >= MAX_BRANCHES) {
			send_text(CLONE_LEFT_OUT, xasprintf("%s (over %d branches)",
							    sources.items[i], MAX_BRANCHES));
			continue;
		}
		strv_add(ids, all.items[i]);
		strv_add(names, sources.items[i]);
	}
	return 0;
}

/* Names the files of a branch that run code, and those that the user had not committed. */
static int name_files(const struct collector *job, const char *tip, bool is_main, struct error *err)
{
	const struct work *work = &job->work;
	AUTO_STRV struct strv names = { 0 };

	if (work_list_changed(work, job->start_head, tip, &names, err) < 0)
		return -1;
	STRV_EACH(name, &names) {
		AUTO_FREE char *lower = text_lower(xstrdup(name));

		STRV_EACH(pattern, &job->runs_code)
			if (glob_match(pattern, lower, true)) {
				send_name(work, CLONE_RUNS_CODE, name);
				break;
			}
	}
	strv_sort(&names);
	STRV_EACH(change, &job->start_changes)
		if (is_main && sorted_has(&names, strchr(change, '\t') + 1))
			send_name(work, CLONE_YOURS, strchr(change, '\t') + 1);
	return 0;
}

static int return_work(struct collector *job, const char *tip, struct error *err)
{
	const struct strv own = { (char *[]){ (char *)tip, NULL }, tip != NULL };
	AUTO_STRV struct strv commits = { 0 }, ids = { 0 }, names = { 0 }, novel = { 0 };
	AUTO_STRV struct strv covered = { 0 };

	if (list_new(job, &own, &covered, &commits, err) < 0)
		return -1;
	if (commits.len) {
		strv_add(&ids, tip);
		strv_add(&names, "");
	}
	strv_add_all(&covered, strv_items(&own));
	if (find_branches(job, true, &covered, &ids, &names, err) < 0 ||
	    find_branches(job, false, &covered, &ids, &names, err) < 0 ||
	    (ids.len && work_send(&job->work, &ids, &novel, err) < 0))
		return -1;
	for (size_t i = 0; i < ids.len; i++) {
		if (name_files(job, ids.items[i], !*names.items[i], err) < 0)
			return -1;
		send_text(CLONE_TIPS,
			  xasprintf("%zu %s %d %zu %d %s", job->number, ids.items[i],
				    strv_has(&novel, ids.items[i]), commits.len,
				    !job->work.head || strcmp(ids.items[i], job->work.head) != 0,
				    names.items[i]));
	}
	return 0;
}

/* A tag itself does not come back, since it could take the place of a branch or start a release. */
static int name_tags(const struct work *work, struct error *err)
{
	AUTO_FREE char *view = work_view_real(work, err);
	AUTO_STRV struct strv users = { 0 };

	if (!view ||
	    work_ask(work, view,
		     GIT_ARGS("for-each-ref", "--format=" PEELED " %(refname)", "refs/tags"), NULL,
		     &users, err) < 0)
		return -1;
	strv_sort(&users);
	STRV_EACH(ref, &work->refs) {
		const char *tag = text_after(ref + strcspn(ref, " "), " refs/tags/");

		if (tag && !sorted_has(&users, ref))
			send_text(CLONE_LEFT_OUT, xasprintf("%s%s (a tag)", work->prefix, tag));
	}
	return 0;
}

/* A version that was staged and then replaced is in no commit, unless the user has it too. */
static int name_staged(const struct work *work, const struct strv *staged,
		       const struct strv *changes, struct error *err)
{
	AUTO_STRV struct strv names = { 0 }, answers = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	int digits = (int)(2 * work->undo.store->id_len);

	STRV_EACH(line, staged) {
		const char *name = strchr(line, '\t') + 1;

		if (strchr("DU", name[-2]) || text_after(line + strlen(":100644 "), "160000") ||
		    sorted_has(changes, line))
			continue;
		buf_addf(&ids, "%.*s\n", digits, line + strlen(":100644 100644 ") + digits + 1);
		strv_add(&names, name);
	}
	if (!names.len)
		return 0;
	AUTO_FREE char *view = work_view_real(work, err);
	if (!view ||
	    work_ask(work, view, GIT_ARGS("cat-file", "--batch-check"), &ids, &answers, err) < 0)
		return -1;
	for (size_t i = 0; i < names.len && i < answers.len; i++)
		if (text_ends(answers.items[i], " missing"))
			work_leave_out(work, names.items[i], "its staged version");
	return 0;
}

static bool has_changed(const char *path, int64_t since_ns)
{
	AUTO_CLOSE int dir = dir_open_parent(path);
	AUTO_WALK struct walk walk = { 0 };
	struct stat st;

	walk_start(&walk, dir, path_base(path), path);
	do {
		if (!walk_stat(&walk, &st) || os_ctime_ns(&st) >= since_ns ||
		    (S_ISDIR(st.st_mode) && !walk_enter(&walk)))
			return true;
	} while (walk_next(&walk));
	return false;
}

/* What is as it was copied from the checkout is no loss. */
static int name_ignored(const struct collector *job, struct error *err)
{
	const struct work *work = &job->work;
	AUTO_STRV struct strv names = { 0 };
	struct stat start = { 0 };

	stat(job->start_file, &start);
	if (work_ask(work, work->view,
		     GIT_ARGS("ls-files", "-z", "--others", "--ignored", "--exclude-standard",
			      "--directory", "--no-empty-directory"),
		     NULL, &names, err) < 0)
		return -1;
	STRV_EACH(name, &names) {
		AUTO_FREE char *whole = xasprintf("%s%s", work->prefix, name);
		AUTO_FREE char *path = xasprintf("%s/%.*s", work->undo.root,
						 (int)strlen(name) - text_ends(name, "/"), name);

		if (!path_below_any(whole, work->withheld) &&
		    has_changed(path, os_mtime_ns(&start)))
			parent_send_item(CLONE_IGNORED, whole);
	}
	return 0;
}

static int collect(struct collector *job, struct error *err)
{
	struct work *work = &job->work;
	AUTO_STRV struct strv staged = { 0 }, changes = { 0 };
	AUTO_FREE char *tip = NULL;
	AUTO_FREE char *record = xasprintf("%s.commits", job->start_file);

	if (work_open(work, err) < 0 ||
	    (job->purpose == CLONE_TO_REMOVE && work->has_worktree &&
	     work_list_staged(work, &staged, err) < 0) ||
	    (work->has_worktree && work_stage(work, &changes, err) < 0))
		return -1;
	if (job->purpose == CLONE_TO_START) {
		if (work->head)
			strv_add_all(work->submodules, GIT_ARGS(work->prefix, work->head));
		return save_start(job, &changes, err);
	}
	int others = load_start(job, err) < 0 ? -1 : unstage_users(job, &changes, err);
	if (others < 0 || work_commit(work, others, &job->start_ids, record, &tip, err) < 0)
		return -1;
	if (tip)
		strv_add_all(work->submodules, GIT_ARGS(work->prefix, tip));
	if (job->purpose == CLONE_TO_REMOVE &&
	    (name_tags(work, err) < 0 || name_staged(work, &staged, &changes, err) < 0 ||
	     (work->has_worktree && name_ignored(job, err) < 0)))
		return -1;
	return return_work(job, tip, err);
}

/* Takes one repository's fields. A submodule whose git directory has been removed has no work. */
static int collect_next(struct collector job, struct order *order, struct error *err)
{
	const char *top = job.work.undo.root;
	struct work *work = &job.work;
	AUTO_STRV struct strv env = { 0 };

	work->undo.root = order_text(order);
	work->undo.git_dir = order_text(order);
	work->undo.common_dir = order_text(order);
	work->real = order_optional(order);
	const char *name = path_below(work->undo.root, top);
	AUTO_FREE char *prefix = xasprintf("%s%s", name, *name ? "/" : "");
	work->has_worktree = !*name || file_exists_in(work->undo.root, ".git");
	if (!work->has_worktree && !file_exists_in(work->undo.git_dir, "HEAD"))
		return 0;
	if (job.purpose != CLONE_TO_START && !work->real) {
		send_text(CLONE_LEFT_OUT,
			  xasprintf("%s (a submodule that your checkout lacks)", name));
		return 0;
	}
	strv_add_all(&env, strv_items(&work->undo.git_env));
	work->undo.git_env = env;
	work->prefix = prefix;
	job.start_file = xasprintf("%s/start/%zu", work->undo.store->dir, job.number);
	int result = collect(&job, err);
	env = work->undo.git_env;
	free(job.start_file);
	free(work->view);
	free(work->head);
	strv_release(&work->refs);
	strv_release(&job.start_ids);
	strv_release(&job.start_changes);
	free(job.start_head);
	return result < 0 && *name ? error_at(err, name) : result;
}

int do_collect_clone(struct order *order, struct error *err)
{
	AUTO_STRV struct strv withheld = { 0 }, submodules = { 0 };
	struct collector job = { .work = { .withheld = &withheld, .submodules = &submodules } };

	if (undo_open(&job.work.undo, order, err) < 0)
		return -1;
	int result = git_send_alternates(&job.work.undo, &(struct snapshot){ 0 });
	job.purpose = (enum clone_purpose)order_number(order);
	job.work.newest_s = order_number(order);
	job.work.config = order_text(order);
	order_list(order, &withheld);
	order_list(order, &job.runs_code);
	for (size_t count = (size_t)order_number(order); !result && job.number < count;
	     job.number++)
		result = collect_next(job, order, err);
	strv_release(&job.runs_code);
	store_remove_scratch(job.work.undo.store);
	return result;
}
