/* Finds what has been done in a private copy since it was made, a repository at a time. */
#include <stdlib.h>
#include <string.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/clone/work.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "checkout/undo/snapshot.h"

#define MAX_BRANCHES 100
#define START_MAX (256 * MIB)
#define MESSAGE_TEXT "Uncommitted work in the private copy"

struct collector {
	enum clone_purpose purpose;
	struct strv runs_code; /* patterns */
	struct work work;
	size_t number;
	char *start_file;

	/* As the copy was made: HEAD or nothing, then the ids of refs, and then its changes. */
	const char *start_head;
	struct strv start_ids, start_changes;
	struct buf start;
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
	struct buf *text = &job->start;

	if (file_read_exact(text, job->start_file, START_MAX, err) < 0)
		return -1;
	job->start_head = *buf_str(text) ? text->data : NULL;
	for (size_t at = 0; at < text->len; at += strlen(text->data + at) + 1)
		if (text->data[at])
			strv_add(text->data[at] == ':' ? &job->start_changes : &job->start_ids,
				 text->data + at);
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
		/* The line is ":MODE MODE ID ID STATUS", with HEAD's first. */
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

/* Its date is that of its files, so the same work gives the same commit. The caller frees it. */
static char *commit_changes(struct work *work, struct error *err)
{
	AUTO_FREE char *date = xasprintf("@%lld +0000", (long long)work->newest_s);
	AUTO_STRV struct strv tree = { 0 }, commit = { 0 };

	env_set(&work->undo.git_env, "GIT_AUTHOR_DATE", date);
	env_set(&work->undo.git_env, "GIT_COMMITTER_DATE", date);
	if (work_ask(work, work->view, GIT_ARGS("write-tree", "--missing-ok"), NULL, &tree, err) <
		    0 ||
	    work_ask(work, work->view,
		     GIT_ARGS("commit-tree", *strv_items(&tree), "-m", MESSAGE_TEXT,
			      work->head ? "-p" : NULL, work->head),
		     NULL, &commit, err) < 0)
		return NULL;
	return xstrdup(*strv_items(&commit));
}

/* Lists, sorted, the commits of `tips` that the copy did not start with and `but` does not have. */
static int list_new(const struct collector *job, const struct strv *tips, const char *but,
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
	if (but)
		buf_addf(&range, "^%s\n", but);
	int result =
		work_ask(&job->work, job->work.view,
			 GIT_ARGS("rev-list", "--ignore-missing", "--stdin"), &range, commits, err);
	strv_sort(commits);
	return result;
}

/* Appends the ids and names of the other branches, and of the stash, that have commits of their
 * own. */
static int find_branches(const struct collector *job, const char *tip, struct strv *ids,
			 struct strv *names, struct error *err)
{
	AUTO_STRV struct strv all = { 0 }, sources = { 0 }, commits = { 0 };

	STRV_EACH(ref, &job->work.refs) {
		const char *name = ref + strcspn(ref, " ") + 1;
		const char *source =
			strcmp(name, "refs/stash") ? text_after(name, "refs/heads/") : "stash";

		if (!source)
			continue;
		strv_take(&all, xstrndup(ref, strcspn(ref, " ")));
		strv_add(&sources, source);
	}
	if (list_new(job, &all, tip, &commits, err) < 0)
		return -1;
	for (size_t i = 0; i < all.len; i++) {
		if (!sorted_has(&commits, all.items[i]))
			continue;
		if (ids->len >= MAX_BRANCHES) {
			send_text(CLONE_LEFT_OUT, xasprintf("the branch %s (over %d branches)",
							    sources.items[i], MAX_BRANCHES));
			continue;
		}
		strv_add(ids, all.items[i]);
		strv_add(names, sources.items[i]);
	}
	return 0;
}

static int name_code(const struct collector *job, const char *tip, struct error *err)
{
	const struct work *work = &job->work;
	AUTO_STRV struct strv names = { 0 };

	if (work_ask(work, work->view,
		     job->start_head ? GIT_ARGS("diff-tree", "-z", "-r", "--name-only",
						"--diff-filter=d", job->start_head, tip)
				     : GIT_ARGS("ls-tree", "-z", "-r", "--name-only", tip),
		     NULL, &names, err) < 0)
		return -1;
	STRV_EACH(name, &names) {
		AUTO_FREE char *lower = text_lower(xstrdup(name));

		STRV_EACH(pattern, &job->runs_code)
			if (glob_match(pattern, lower, true)) {
				send_name(work, CLONE_RUNS_CODE, name);
				break;
			}
	}
	return 0;
}

static int return_work(struct collector *job, const char *tip, struct error *err)
{
	const struct strv own = { (char *[]){ (char *)tip, NULL }, tip != NULL };
	AUTO_STRV struct strv commits = { 0 }, ids = { 0 }, names = { 0 }, novel = { 0 };

	if (list_new(job, &own, NULL, &commits, err) < 0)
		return -1;
	if (commits.len) {
		strv_add(&ids, tip);
		strv_add(&names, "");
	}
	if (find_branches(job, tip, &ids, &names, err) < 0 ||
	    (ids.len && work_send(&job->work, &ids, &novel, err) < 0) ||
	    (commits.len && name_code(job, tip, err) < 0))
		return -1;
	for (size_t i = 0; i < ids.len; i++)
		send_text(CLONE_TIPS,
			  xasprintf("%zu %s %d %zu %d %s", job->number, ids.items[i],
				    strv_has(&novel, ids.items[i]), commits.len,
				    !job->work.head || strcmp(ids.items[i], job->work.head) != 0,
				    names.items[i]));
	return 0;
}

static int name_ignored(const struct work *work, struct error *err)
{
	AUTO_STRV struct strv names = { 0 };

	if (work_ask(work, work->view,
		     GIT_ARGS("ls-files", "-z", "--others", "--ignored", "--exclude-standard",
			      "--directory", "--no-empty-directory"),
		     NULL, &names, err) < 0)
		return -1;
	STRV_EACH(name, &names) {
		AUTO_FREE char *whole = xasprintf("%s%s", work->prefix, name);

		if (!path_below_any(whole, work->withheld))
			parent_send_item(CLONE_IGNORED, whole);
	}
	return 0;
}

static int collect(struct collector *job, struct error *err)
{
	struct work *work = &job->work;
	AUTO_STRV struct strv changes = { 0 };
	AUTO_FREE char *tip = NULL;
	int others = 0;

	if (work_open(work, err) < 0 || work_stage(work, &changes, err) < 0)
		return -1;
	if (job->purpose != CLONE_TO_START &&
	    (load_start(job, err) < 0 || (others = unstage_users(job, &changes, err)) < 0))
		return -1;
	tip = others ? commit_changes(work, err) : xstrdup(work->head);
	if (others && !tip)
		return -1;
	if (tip)
		strv_add_all(work->submodules, GIT_ARGS(work->prefix, tip));
	if (job->purpose == CLONE_TO_START)
		return save_start(job, &changes, err);
	if (job->purpose == CLONE_TO_REMOVE && name_ignored(work, err) < 0)
		return -1;
	return return_work(job, tip, err);
}

/* Takes one repository's fields. A submodule that has been removed in the copy has no work. */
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
	if (*name && !file_exists_in(work->undo.root, ".git"))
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
	buf_release(&job.start);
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
