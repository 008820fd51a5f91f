/*
 * Which commits a push would take off the remote, and whether they were made here. git's own walk
 * believes grafts, commit graphs and unchecked objects, so this one reads each commit by its id.
 * What it cannot read, or does not reach in time, can only make more commits count as dropped.
 */

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "checkout/git/push.h"
#include "checkout/git/unsigned_commits.h"
#include "checkout/parent.h"
#include "policy/push_rules.h"

#define MAX_COMMITS 200000
/* A commit may be this much older than its parent, by its maker's clock. */
#define SKEW_S 86400

/* What a commit is reachable from. */
enum { FROM_OLD = 1, FROM_BASE = 2, KEPT = 4, ELSEWHERE = 8 };

struct commit {
	char *id;
	enum object_type type;
	int64_t time;
	bool is_users;
	struct strv parents;
	unsigned marks;
};

struct history {
	struct examination *it;
	struct commit *commits;
	size_t count;
	json_t *places; /* in `commits`, by id */
	size_t *queue;	/* of places, the newest commit last */
	size_t queued;
	int64_t horizon; /* the time of the oldest commit that may be dropped */
	json_t *made;	 /* the set of ids that a reflog or an earlier push has as made here */
};

static void read_committer(struct commit *commit, const char *text, const char *email)
{
	const char *start = strstr(text, "\ncommitter ");
	AUTO_FREE char *line = start ? xstrndup(start + 1, strcspn(start + 1, "\n")) : xstrdup("");
	char *open = strchr(line, '<'), *close = open ? strchr(open, '>') : NULL;

	if (!close)
		return;
	*close = '\0';
	commit->time = strtoll(close + 1, NULL, 10);
	commit->is_users = email && !strcasecmp(open + 1, email);
}

static size_t load(struct history *history, const char *id)
{
	const json_t *known = json_object_get(history->places, id);
	AUTO_BUF struct buf content = { 0 };

	if (known && history->commits)
		return (size_t)json_integer_value(known);
	json_object_set_new(history->places, id, json_integer((json_int_t)history->count));
	struct commit *commit = ARRAY_PUSH(history->commits, history->count);
	commit->id = xstrdup(id);
	if (history->count < MAX_COMMITS)
		commit->type = objects_read(history->it, id, &content);
	if (commit->type == OBJECT_COMMIT || commit->type == OBJECT_TAG)
		objects_add_parents(&commit->parents, &content, history->it->undo.store->id_len);
	if (commit->type == OBJECT_COMMIT)
		read_committer(commit, content.data, history->it->email);
	else if (commit->type == OBJECT_TAG)
		commit->time = INT64_MAX;
	return history->count - 1;
}

/* An id of zeros, or none, is passed over. */
static void mark(struct history *history, const char *id, unsigned marks)
{
	if (!id[strspn(id, "0")])
		return;
	size_t place = load(history, id), at = history->queued;
	struct commit *commit = &history->commits[place];

	if ((commit->marks | marks) == commit->marks)
		return;
	commit->marks |= marks;
	if ((commit->marks & (FROM_OLD | FROM_BASE)) && !(commit->marks & KEPT) &&
	    commit->time < history->horizon)
		history->horizon = commit->time < 0 ? INT64_MIN + SKEW_S : commit->time;
	ARRAY_PUSH(history->queue, history->queued);
	for (; at && history->commits[history->queue[at - 1]].time > commit->time; at--)
		history->queue[at] = history->queue[at - 1];
	history->queue[at] = place;
}

/* Passes the marks on to the parents, newest first. Returns whether `old` turned out to be kept. */
static bool spread(struct history *history, size_t old)
{
	while (history->queued && !(history->commits[old].marks & KEPT)) {
		struct commit next = history->commits[history->queue[history->queued - 1]];

		if (next.time < history->horizon - SKEW_S)
			break;
		history->queued--;
		/* A server with receive.shallowUpdate forgets the parents of such a new commit. */
		if (!(next.marks & FROM_OLD) && strstr(history->it->shallow, next.id))
			next.marks &= ~(unsigned)KEPT;
		STRV_EACH(parent, &next.parents)
			mark(history, parent, next.marks);
	}
	return history->commits[old].marks & KEPT;
}

/* Each worktree has a HEAD of its own, and a rebase's commits are in no other reflog. */
static void read_reflogs(struct history *history)
{
	struct examination *it = history->it;
	const char *common_dir = it->undo.common_dir;
	AUTO_FREE char *worktrees = path_join(common_dir, "worktrees");
	AUTO_STRV struct strv dirs = { 0 }, lines = { 0 };

	history->made = json_object();
	STRV_EACH(id, &it->sent)
		json_object_set_new(history->made, id, json_true());
	strv_add(&dirs, common_dir);
	dir_list(&dirs, worktrees);
	STRV_EACH(dir, &dirs)
		reflog_read(history->made, NULL, dir, 0);
	/* These outlast a worktree, and only git reads a reftable's. */
	git_ask(&it->undo, it->view,
		GIT_ARGS("log", "--walk-reflogs", "--format=%H %gs", "--ignore-missing",
			 "--branches", "HEAD"),
		NULL, &lines, IGNORE_ERROR);
	STRV_EACH(line, &lines)
		if (strchr(line, ' ') && reflog_makes_commit(strchr(line, ' ') + 1))
			json_object_setn_new(history->made, line, strcspn(line, " "), json_true());
}

/*
 * The agent can forge a reflog, and pass any commit off as new, so those only prevent accidents.
 * What it cannot change is the committer of a commit that someone else has put on the branch.
 */
static bool may_drop(struct history *history, const struct commit *commit, bool knows_base)
{
	bool sandbox_put_it = knows_base && !(commit->marks & FROM_BASE);

	if (sandbox_put_it && (commit->marks & ELSEWHERE))
		return true;
	if (!history->made)
		read_reflogs(history);
	return (sandbox_put_it || commit->is_users) && json_object_get(history->made, commit->id);
}

static char *find_loss(struct history *history, const struct push_command *command,
		       const char *base)
{
	bool knows_base = true;

	if (command->action == PUSH_CREATE)
		return NULL;
	for (size_t i = 0; i < history->count; i++)
		history->commits[i].marks = 0;
	history->queued = 0;
	history->horizon = INT64_MAX;
	size_t old = load(history, command->old);
	mark(history, command->old, FROM_OLD);
	mark(history, command->new, KEPT);
	if (spread(history, old))
		return NULL;
	mark(history, base, FROM_BASE);
	STRV_EACH(tip, &history->it->fixed_tips)
		mark(history, tip, KEPT);
	STRV_EACH(tip, &history->it->other_tips)
		mark(history, tip, ELSEWHERE);
	if (spread(history, old))
		return NULL;

	for (size_t i = 0; i < history->count; i++)
		if (!history->commits[i].type &&
		    (history->commits[i].marks & (FROM_BASE | KEPT)) == FROM_BASE)
			knows_base = false;
	for (size_t i = 0; i < history->count; i++) {
		const struct commit *commit = &history->commits[i];

		if ((commit->marks & (FROM_OLD | KEPT)) != FROM_OLD)
			continue;
		if (!commit->type)
			return xasprintf("%.12s, which cannot be read here", commit->id);
		if (commit->type == OBJECT_COMMIT && !may_drop(history, commit, knows_base))
			return xasprintf("%.12s, %s", commit->id,
					 json_object_get(history->made, commit->id)
						 ? "whose committer is not your user.email"
						 : "which was not made in this clone");
	}
	return NULL;
}

void push_send_losses(struct examination *it)
{
	static struct history history;

	history = (struct history){ .it = it, .places = json_object() };
	for (size_t i = 0; i < it->commands.len; i++) {
		struct push_command command;

		push_read_command(&command, it->commands.items[i]);
		AUTO_FREE char *loss = find_loss(&history, &command, it->bases.items[i]);
		parent_send_item(PUSH_LOSSES, loss);
	}
}
